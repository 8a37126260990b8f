//! The parallel part of a search: expand some waiting vertices, then merge what follows them.
//! Its buffers are used again and again, so that a step allocates nothing.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::class::{Class, Move};
use super::pool::Fingerprint;
use super::shard::{Address, Arrival, Outlook};
use super::successors::{Desk, Hitch};
use super::visited::{SHARDS, VertexId, Visit, Visited, ancestry, shard_of};
use super::zone::EventSet;
use super::{Assessment, Cutoff, Judge, Properties, Search};
use crate::kernel::Model;

const VISITS_PER_BATCH: usize = 16;
/// Fewer are not worth waking a thread for.
const STEPS_PER_THREAD: usize = 32;

/// The states from which a coarser search could break a property, and in how many steps.
pub type Leads = FxHashMap<Fingerprint, u32>;

/// A step, apart from the class that it leads to.
#[derive(Clone, Copy)]
pub struct Departure {
    pub visit: u32,
    pub vertex: VertexId,
    pub unsettled: Properties,
    pub made: Move,
    pub kept: EventSet,
    /// How far off its goal seems: the steps to it, or without leads the faults spent.
    pub distance: u32,
    shard: u8,
    address: Address,
}

/// One thread's share of the expanding.
#[derive(Default)]
#[repr(align(128))]
struct Batch {
    /// The visits that are still to be expanded.
    visits: Vec<u32>,
    has_too_many_outcomes: bool,
    departures: Vec<Departure>,
    /// In step with the departures. Those beyond them are spare.
    classes: Vec<Class>,
    class: Class,
    desk: Desk,
}

/// One shard's share of the merging.
#[derive(Default)]
#[repr(align(128))]
struct Tray {
    expanded: Vec<u32>,
    /// By batch and position.
    steps: Vec<(u32, u32)>,
    arrivals: Vec<Arrival>,
}

#[derive(Default)]
pub struct Round {
    batches: Vec<Batch>,
    used: usize,
    trays: Vec<Tray>,
}

/// The search as a shard sees it, while it merges a step from `parent`.
pub struct View<'a, 'b, M: Model, J: Judge<M>> {
    pub search: &'a Search<'b, M, J>,
    pub wanted: Properties,
    pub visits: &'a [Visit],
    pub parent: u32,
    pub shard: usize,
}

impl<M: Model, J: Judge<M>> Outlook for View<'_, '_, M, J> {
    fn wanted(&self) -> Properties {
        self.wanted
    }

    fn visits(&self) -> u32 {
        self.visits.len() as u32
    }

    fn assess(&self, class: &Class) -> Assessment {
        self.search.assess(class)
    }

    fn steps_since(&self, vertex: u32, most_steps: usize, since_visit: u32) -> Option<u32> {
        let vertex = VertexId::new(self.shard, vertex);
        let mut recent = ancestry(self.visits, self.parent)
            .take(most_steps)
            .take_while(|&(id, _)| id >= since_visit);
        recent.position(|(_, visit)| visit.vertex == vertex).map(|steps| steps as u32)
    }
}

impl Round {
    pub fn expand<M: Model, J: Judge<M>>(
        &mut self,
        search: &mut Search<M, J>,
        visited: &Visited,
        leads: Option<&Leads>,
        visits: &[u32],
    ) -> Result<(), Cutoff> {
        self.used = visits.len().div_ceil(VISITS_PER_BATCH);
        self.batches.resize_with(self.used.max(self.batches.len()), Batch::default);
        self.trays.resize_with(SHARDS, Tray::default);
        let batches = &mut self.batches[..self.used];
        for (batch, visits) in batches.iter_mut().zip(visits.chunks(VISITS_PER_BATCH)) {
            batch.visits.extend(visits);
            batch.departures.clear();
        }
        for vertex in visits.iter().map(|&visit| visited.visits[visit as usize].vertex) {
            self.trays[vertex.shard()].expanded.push(vertex.within());
        }
        loop {
            batches.par_iter_mut().for_each(|batch| batch.expand(search, visited, leads));
            if batches.iter().any(|batch| batch.has_too_many_outcomes) {
                return Err(Cutoff::Branching);
            }
            let load = |&visit: &u32| {
                let (vertex, mut class) = (visited.visits[visit as usize].vertex, Class::default());
                visited.load(vertex, &mut class).map(|_| class)
            };
            let unknown: Vec<Class> =
                batches.iter().flat_map(|batch| &batch.visits).filter_map(load).collect();
            if unknown.is_empty() {
                return Ok(());
            }
            search.learn(&unknown);
        }
    }

    pub fn merge<M: Model, J: Judge<M>>(
        &mut self,
        search: &Search<M, J>,
        Visited { shards, visits, .. }: &mut Visited,
        wanted: Properties,
    ) {
        let batches = &self.batches[..self.used];
        for (number, batch) in (0..).zip(batches) {
            for (position, departure) in (0..).zip(&batch.departures) {
                self.trays[usize::from(departure.shard)].steps.push((number, position));
            }
        }
        let steps: usize = batches.iter().map(|batch| batch.departures.len()).sum();
        let work = shards.par_iter_mut().zip(&mut self.trays).enumerate();
        work.with_min_len(SHARDS * STEPS_PER_THREAD / steps.max(1)).for_each(
            |(number, (shard, tray))| {
                tray.expanded.drain(..).for_each(|vertex| shard.stop_waiting(vertex));
                shard.warm(tray.steps.iter().map(|&(batch, position)| {
                    batches[batch as usize].departures[position as usize].address
                }));
                tray.arrivals.clear();
                tray.arrivals.extend(tray.steps.drain(..).map(|(batch, position)| {
                    let batch = &batches[batch as usize];
                    let Departure { visit: parent, address, .. } =
                        batch.departures[position as usize];
                    shard.merge(
                        address,
                        &batch.classes[position as usize],
                        &View { search, wanted, visits, parent, shard: number },
                    )
                }));
            },
        );
    }

    /// What was merged, in the order in which it was found.
    pub fn steps(&self) -> impl Iterator<Item = (&Departure, &Class, VertexId, Arrival)> {
        let mut told = [0; SHARDS];
        let steps = self.batches[..self.used]
            .iter()
            .flat_map(|batch| batch.departures.iter().zip(&batch.classes));
        steps.map(move |(departure, class)| {
            let shard = usize::from(departure.shard);
            let arrival = self.trays[shard].arrivals[told[shard]];
            told[shard] += 1;
            (departure, class, VertexId::new(shard, arrival.vertex), arrival)
        })
    }
}

impl Batch {
    /// Leaves the visits from which some step must be learned first.
    fn expand<M: Model, J: Judge<M>>(
        &mut self,
        search: &Search<M, J>,
        visited: &Visited,
        leads: Option<&Leads>,
    ) {
        let Self { visits, has_too_many_outcomes, departures, classes, class, desk } = self;
        visits.retain(|&visit| {
            let vertex = visited.visits[visit as usize].vertex;
            let Some(Assessment { unsettled, .. }) = visited.load(vertex, class) else {
                return false;
            };
            // The leads come from a search that has put ties in one order already, perhaps another than ours.
            let expanded = search.expand(class, leads.is_none(), desk, |step| {
                let state = &step.next.state;
                let distance = match leads {
                    Some(leads) => leads.get(&state.fingerprint).copied(),
                    None => Some(
                        search.problem.faults.most
                            - search.memo.contexts[state.context].faults_left,
                    ),
                };
                let Some(distance) = distance else { return };
                let shard = shard_of(state);
                let (address, shard) = (visited.shards[shard].address(&step.next), shard as u8);
                classes.resize_with(classes.len().max(departures.len() + 1), Class::default);
                std::mem::swap(&mut classes[departures.len()], &mut step.next);
                departures.push(Departure {
                    visit,
                    vertex,
                    unsettled,
                    made: step.made,
                    kept: step.kept,
                    distance,
                    shard,
                    address,
                });
            });
            *has_too_many_outcomes |= matches!(expanded, Err(Hitch::TooManyOutcomes));
            expanded.is_err()
        });
    }
}
