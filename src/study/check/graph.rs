//! The graph that `check` searches, laid open so that tests and other checkers can search it too.

use std::sync::{LazyLock, RwLock};
use std::time::{Duration, Instant};

use super::judge::{Auditor, property};
use super::miniature::Miniature;
use crate::design::Metric;
pub use crate::engine::check::Class as Vertex;
use crate::engine::check::{
    Exploration, Limits, Merging, Problem, Properties, Reductions, Search, Strategy,
};
use crate::world::World;

static NO_REDUCTIONS: LazyLock<Reductions<World>> = LazyLock::new(Reductions::default);
const UNPOISONED: &str = "no search panics";

pub struct Graph<'a> {
    search: RwLock<Search<'a, World, Auditor<'a>>>,
    wanted: Properties,
    is_reduced: bool,
}

impl<'a> Graph<'a> {
    /// It ends where the guarantee about `metric` is broken, or no longer can be.
    pub fn new(miniature: &'a Miniature<'a>, metric: Metric, is_reduced: bool) -> Self {
        let (model, wanted) = (&miniature.world, property(metric));
        let reductions = if is_reduced { &miniature.reductions } else { &NO_REDUCTIONS };
        let problem = Problem {
            model,
            judge: Auditor { world: model, wanted, sink: None },
            faults: &miniature.faults,
            reductions,
        };
        Self { search: RwLock::new(Search::new(problem)), wanted, is_reduced }
    }

    pub fn origin(&self) -> Vertex {
        self.search.read().expect(UNPOISONED).origin.clone()
    }

    pub fn successors(&self, vertex: &Vertex) -> Vec<Vertex> {
        loop {
            if let Some(found) =
                self.search.read().expect(UNPOISONED).successors(vertex, self.wanted)
            {
                return found;
            }
            self.search.write().expect(UNPOISONED).learn(std::slice::from_ref(vertex));
        }
    }

    /// With `accepts`, it ends at the first run that breaks the guarantee.
    fn explore(&self, states: usize, accepts: bool) -> Exploration {
        let limits = &Limits {
            deadline: Instant::now() + Duration::from_secs(86_400),
            bytes: usize::MAX,
            states,
        };
        let (mut search, confirm) =
            (self.search.write().expect(UNPOISONED), &mut |_, _: &_| accepts);
        match self.is_reduced {
            true => search.decide(self.wanted, limits, confirm, &|_| {}),
            false => search.explore(
                self.wanted,
                Strategy::breadth_first(Merging::None),
                limits,
                confirm,
                &|_| {},
            ),
        }
    }

    /// How many vertices it has, the origin too. `None` if over `most`.
    pub fn size(&self, most: usize) -> Option<u64> {
        Some(self.explore(most, false))
            .filter(|found| found.cutoff.is_none())
            .map(|found| found.states + 1)
    }

    /// Whether some run breaks the guarantee. `None` if `most` states are too few to tell.
    pub fn can_break(&self, most: usize) -> Option<bool> {
        Some(self.explore(most, true))
            .filter(|found| found.doubted == 0)
            .map(|found| found.broken != 0)
    }
}
