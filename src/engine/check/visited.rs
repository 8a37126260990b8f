//! All that a search has met, and the paths that led there.
//!
//! States are dealt to a fixed number of shards, which merge side by side. Each takes its steps in
//! one order, so the result is the same on any number of threads.

use smallvec::SmallVec;

use super::Assessment;
use super::class::{Class, Move, State};
use super::shard::{Merging, Shard};
use super::zone::{EventSet, Zone};

pub const SHARDS: usize = 16;

/// The number within a shard, and in the low bits the shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VertexId(pub u32);

impl VertexId {
    pub fn new(shard: usize, within: u32) -> Self {
        Self(within * SHARDS as u32 + shard as u32)
    }

    pub fn shard(self) -> usize {
        self.0 as usize % SHARDS
    }

    pub fn within(self) -> u32 {
        self.0 / SHARDS as u32
    }
}

pub fn shard_of(state: &State) -> usize {
    (state.fingerprint >> 64) as usize % SHARDS
}

/// A step that found a vertex, or made it grow.
pub struct Visit {
    pub parent: u32,
    pub vertex: VertexId,
    /// As a [`Move::code`].
    made: u32,
}

impl Visit {
    pub fn new(parent: u32, vertex: VertexId, made: Move) -> Self {
        Self { parent, vertex, made: made.code() }
    }
}

/// From a visit back to the one after the origin, each with its number.
pub fn ancestry(visits: &[Visit], visit: u32) -> impl Iterator<Item = (u32, &Visit)> {
    let ids = std::iter::successors(Some(visit), |&visit| Some(visits[visit as usize].parent));
    ids.take_while(|&visit| visit != 0).map(|visit| (visit, &visits[visit as usize]))
}

pub struct Visited {
    pub shards: Vec<Shard>,
    pub visits: Vec<Visit>,
    /// By visit: the parent's events that its step left as they were. `None` if no zone ever grows.
    kept: Option<Vec<EventSet>>,
}

impl Visited {
    pub fn new(merging: Merging) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Shard::new(merging)).collect(),
            visits: Vec::new(),
            kept: merging.makes_hulls().then(Vec::new),
        }
    }

    #[inline]
    pub fn add(&mut self, visit: Visit, kept: EventSet) -> u32 {
        self.kept.iter_mut().for_each(|all| all.push(kept));
        self.visits.push(visit);
        self.visits.len() as u32 - 1
    }

    pub fn state(&self, vertex: VertexId) -> &State {
        &self.shards[vertex.shard()].state(vertex.within()).0
    }

    pub fn assessment(&self, vertex: VertexId) -> Assessment {
        self.shards[vertex.shard()].state(vertex.within()).1
    }

    /// See [`Shard::load`].
    #[inline]
    pub fn load(&self, vertex: VertexId, class: &mut Class) -> Option<Assessment> {
        self.shards[vertex.shard()].load(vertex.within(), class)
    }

    pub fn vertices(&self) -> impl Iterator<Item = VertexId> {
        self.shards.iter().enumerate().flat_map(|(number, shard)| {
            (0..shard.len() as u32).map(move |within| VertexId::new(number, within))
        })
    }

    pub fn len(&self) -> usize {
        self.shards.iter().map(Shard::len).sum()
    }

    /// Whether the 32 bits that number visits and vertices could soon run out.
    pub fn is_full(&self) -> bool {
        const MOST: usize = 1 << 31;
        self.visits.len() > MOST || self.shards.iter().any(|shard| shard.len() > MOST / SHARDS)
    }

    /// Takes in the zone of a step that has closed a cycle of `length` other steps.
    pub fn widen(&mut self, step: &Visit, mut kept: EventSet, zone: &Zone, length: u32) {
        let (mut ended, all_kept) =
            (SmallVec::<[u32; 64]>::new(), self.kept.as_ref().expect("a hull grows"));
        for (id, visit) in ancestry(&self.visits, step.parent).take(length as usize + 1) {
            ended.extend(
                self.state(visit.vertex).ended(std::mem::replace(&mut kept, all_kept[id as usize])),
            );
        }
        let lasting = (0..EventSet::BITS)
            .zip(&self.state(step.vertex).events)
            .filter(|(_, event)| !ended.contains(event))
            .map(|(position, _)| 1 << position)
            .sum();
        self.shards[step.vertex.shard()].widen(step.vertex.within(), zone, lasting);
    }

    pub fn path_to(&self, visit: u32) -> Vec<Move> {
        let mut path: Vec<Move> =
            ancestry(&self.visits, visit).map(|(_, visit)| Move::of_code(visit.made)).collect();
        path.reverse();
        path
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().map(Shard::bytes).sum::<usize>() + size_of_val(&*self.visits) * 3
    }
}
