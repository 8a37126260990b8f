//! One run that breaks an expectation, as a value that can be shrunk, stored and run again.

mod file;
mod shrink;
mod sketch;
mod survey;

use std::path::Path;

pub use file::NamedDraw;
pub use shrink::shrink;
pub use survey::{Culprit, Survey};

use super::Verdict;
use super::simulate::{Line, chronicle};
use crate::code::Runtime;
use crate::design::{Expectation, Metric};
use crate::engine::simulate::{Draw, Guide, Seeded};
use crate::kernel::Model;
use crate::ledger::Books;
use crate::protocol::{Cause, Holding};
use crate::reading::{Problem, Problems};
use crate::scenario::{Point, edit};
use crate::world::World;

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// The design point that it comes from, as reports call it.
    pub label: String,
    /// One design point, whose one expectation the run breaks.
    pub scenario: toml::Table,
    pub luck: Luck,
    /// No file holds it, so one that is loaded may run no code until it is given this.
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Luck {
    Seed(u64),
    /// Those that differ from their defaults.
    Draws(Vec<NamedDraw>),
}

/// A design, ready to be run.
pub struct Stage {
    pub point: Point,
    pub world: World,
}

pub struct Played {
    /// The error says why the run was stopped.
    pub books: Result<Books, String>,
    /// The draws that the run did not ask for, or could not take as they are.
    pub unused: Vec<NamedDraw>,
}

impl Trace {
    /// `scenario` must not refer to other files.
    pub fn new(
        point: &Point,
        mut scenario: toml::Table,
        expectation: &Expectation,
        luck: Luck,
    ) -> Self {
        scenario.retain(|key, _| !["expect", "check"].contains(&key));
        let sink = expectation.sink.map(|sink| ["sink", &point.design.sinks[sink].name]);
        let path: Vec<&str> = ["expect"].into_iter().chain(sink.into_iter().flatten()).collect();
        edit::set(
            edit::table(&mut scenario, &path),
            expectation.metric.name(),
            expectation.text.as_str(),
        );
        Self { label: point.label(), scenario, luck, runtime: point.runtime.clone() }
    }

    /// The run of one seed at full size.
    pub fn of_seed(point: &Point, expectation: &Expectation, seed: u64) -> Self {
        Self::new(point, point.portable_document(&edit::samples), expectation, Luck::Seed(seed))
    }

    /// `name` is what errors call the scenario, and each of `sets` is `PATH=VALUE`.
    pub fn stage(&self, name: &Path, sets: &[String]) -> Result<Stage, Problems> {
        edit::read_with(&self.runtime, name, &self.scenario, sets).map(Stage::new)
    }

    /// The design as recorded. A trace must not pass just because an edit has orphaned its bad luck.
    pub fn original_stage(&self, name: &Path) -> Result<Stage, Problems> {
        let stage = self.stage(name, &[])?;
        if let Luck::Draws(draws) = &self.luck
            && let Some(orphan) =
                draws.iter().find(|draw| draw.resolve(&stage.world.plan).is_none())
            && self.violation().is_none()
        {
            let NamedDraw { part, what, message, .. } = orphan;
            let about = message.as_ref().map(|name| format!(" for {name:?}")).unwrap_or_default();
            let why = format!(
                "{} has no {what:?} of {part:?}{about}, which a draw names",
                name.display()
            );
            return Err(Problem::new(why)
                .help("rename the draw too, or make the trace anew")
                .into());
        }
        Ok(stage)
    }

    /// For when nobody is there to be told what is wrong with its scenario.
    pub fn try_stage(&self) -> Option<Stage> {
        self.stage(Path::new(""), &[]).ok()
    }

    /// The causes of the violation, if the run shows it.
    pub fn violation(&self) -> Option<Vec<Cause>> {
        let stage = self.try_stage()?;
        let books = stage.play(&self.luck, &mut |_| {}, &mut |_| {}).books.ok()?;
        stage.is_broken(&books).then(|| {
            causes(
                &books,
                stage.expectation().map_or(Metric::Lost, |expectation| expectation.metric),
            )
        })
    }

    /// `None` for the run of a seed at full size.
    pub fn messages(&self) -> Option<u64> {
        matches!(self.luck, Luck::Draws(_))
            .then(|| self.try_stage())?
            .map(|stage| stage.point.design.messages())
    }
}

/// Commonest first.
pub fn causes(books: &Books, metric: Metric) -> Vec<Cause> {
    let mut found: Vec<_> =
        books.causes.iter().filter(|((caused, _), _)| *caused == metric).collect();
    found.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
    found.into_iter().map(|(&(_, cause), _)| cause).collect()
}

impl Stage {
    pub fn new(point: Point) -> Self {
        Self { world: World::new(point.design.clone()), point }
    }

    /// Of a trace: the one that it breaks.
    pub fn expectation(&self) -> Option<&Expectation> {
        self.point.expectations.first()
    }

    pub fn is_broken(&self, books: &Books) -> bool {
        self.expectation().is_some_and(|expectation| !books.meets(expectation))
    }

    /// Of a trace: whether its violation shows.
    pub fn verdict(&self, played: &Played) -> Verdict {
        match &played.books {
            Ok(books) if self.is_broken(books) => Verdict::Fail,
            Ok(_) => Verdict::Pass,
            Err(_) => Verdict::Inconclusive,
        }
    }

    pub fn play(
        &self,
        luck: &Luck,
        take: &mut dyn FnMut(Line),
        held: &mut dyn FnMut(Holding),
    ) -> Played {
        let Self { point, world } = self;
        match luck {
            &Luck::Seed(seed) => Played {
                books: chronicle(
                    point,
                    world,
                    &mut Seeded::new(seed, world.part_names()),
                    take,
                    held,
                ),
                unused: Vec::new(),
            },
            Luck::Draws(named) => {
                let resolved: Vec<Option<Draw>> =
                    named.iter().map(|draw| draw.resolve(&world.plan)).collect();
                let mut guide = Guide::new(&resolved.iter().flatten().copied().collect::<Vec<_>>());
                let books = chronicle(point, world, &mut guide, take, held);
                let unused = named
                    .iter()
                    .zip(resolved)
                    .filter(|(_, draw)| !draw.is_some_and(|draw| guide.has_given(&draw)));
                Played { unused: unused.map(|(named, _)| named.clone()).collect(), books }
            }
        }
    }
}
