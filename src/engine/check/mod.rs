//! Tries every order of events that the real durations allow, on a small model.

mod branch;
mod class;
mod explore;
mod graph;
mod memo;
mod pool;
mod refine;
mod round;
mod schedule;
mod shard;
mod shelf;
mod successors;
mod visited;
mod walk;
mod zone;

use std::hash::Hash;
use std::time::Instant;

pub use class::Class;
pub use explore::{Exploration, Strategy};
pub use schedule::Schedule;
pub use shard::Merging;

use super::{EventOf, Fact, Packet};
use crate::kernel::{Model, NodeId};

/// A set of properties, one bit each. Their meaning is the judge's.
pub type Properties = u8;

fn each(set: Properties) -> impl Iterator<Item = Properties> {
    (0..Properties::BITS).map(|bit| 1 << bit).filter(move |property| set & property != 0)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Assessment {
    pub broken: Properties,
    /// Broken if things stay as they are for ever.
    pub unsettled: Properties,
    /// What a later state could still break.
    pub at_stake: Properties,
}

impl Assessment {
    fn is_open(self, wanted: Properties) -> bool {
        self.at_stake & wanted & !self.broken != 0
    }
}

/// Keeps the little of a run's history that the properties depend on.
pub trait Judge<M: Model>: Send + Sync {
    type Summary: Clone + Hash + Send + Sync;

    fn first_summary(&self) -> Self::Summary;

    fn record(&self, summary: &mut Self::Summary, fact: &Fact<M>);
    fn assess<'a>(
        &self,
        summary: &Self::Summary,
        nodes: &[&M::Node],
        packets: impl Iterator<Item = (NodeId, &'a Packet<M>)>,
    ) -> Assessment;
}

/// What may go wrong on top of what the model does by itself.
pub struct Faults<M: Model> {
    pub most: u32,
    pub any_moment: Vec<EventOf<M>>,
    pub lose_packets: bool,
    pub throttle: bool,
}

type Circle<M> = dyn Fn(&EventOf<M>) -> Option<NodeId> + Send + Sync;

/// What is known about a model that lets the search leave equivalent runs out.
pub struct Reductions<M: Model> {
    /// Groups of nodes that are interchangeable once the run has booted. Ids are below 64.
    pub twins: Vec<Vec<NodeId>>,
    /// The one node that an event, and any timer that it sets for the same instant, can signal or
    /// share a count with: mostly the event's own. `None` if there is no telling.
    pub circle: Box<Circle<M>>,
}

impl<M: Model> Default for Reductions<M> {
    fn default() -> Self {
        Self { twins: Vec::new(), circle: Box::new(|_| None) }
    }
}

impl<M: Model> Reductions<M> {
    /// Symmetry reduction: the first twin that something befalls may as well be the lowest.
    fn is_canonical(&self, twins: u64) -> bool {
        twins == 0
            || self
                .twins
                .iter()
                .all(|group| group.iter().map(|twin| twins >> twin.0 & 1).is_sorted())
    }

    /// The last of a group has no twin any more.
    fn twins_left(&self, mut twins: u64) -> u64 {
        for group in &self.twins {
            if let [.., before_last, last] = group[..]
                && twins >> before_last.0 & 1 == 0
            {
                twins &= !(1 << last.0);
            }
        }
        twins
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub deadline: Instant,
    pub bytes: usize,
    pub states: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutoff {
    Time,
    Memory,
    States,
    /// One step has too many outcomes.
    Branching,
}

pub struct Problem<'a, M: Model, J> {
    pub model: &'a M,
    pub judge: J,
    pub faults: &'a Faults<M>,
    pub reductions: &'a Reductions<M>,
}

pub struct Search<'a, M: Model, J: Judge<M>> {
    problem: Problem<'a, M, J>,
    memo: memo::Memo<M, J>,
    /// The class before the run begins. Its successors are the ways to boot.
    pub origin: Class,
    /// The events that may strike at any moment.
    faults: Vec<u32>,
}

/// Is shown a run that seems to break a property, and says whether it really does.
pub type Confirm<'a, M> = &'a mut (dyn FnMut(Properties, &Schedule<M>) -> bool + Send);
