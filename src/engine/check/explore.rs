//! The exhaustive search: breadth first, on all cores, with the same result on any number of them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::class::{Class, Move, Trigger};
use super::graph::{self, Edge};
use super::round::{Departure, Leads, Round, View};
use super::shard::{Arrival, Merging};
use super::visited::{VertexId, Visit, Visited, shard_of};
use super::zone::EventSet;
use super::{Confirm, Cutoff, Judge, Limits, Properties, Search, each};
use crate::kernel::Model;

/// How many vertices are expanded between two merges. With more, their steps outgrow the cache.
const VISITS_PER_ROUND: usize = 256;
/// Leads pay only if they are followed closely.
const LED_VISITS_PER_ROUND: usize = 64;

/// After so many runs that only seemed to break a property, no more are tried out.
const MOST_FALSE_ALARMS: u32 = 40;
/// A state that has been tried with other timings counts as so many steps further from the goal for each.
const STEPS_PER_RETRY: u32 = 2;

#[derive(Clone, Copy)]
pub struct Strategy<'a> {
    pub merging: Merging,
    /// If set, only these states are searched, the most promising first.
    pub leads: Option<&'a Leads>,
}

impl Strategy<'_> {
    pub fn breadth_first(merging: Merging) -> Self {
        Self { merging, leads: None }
    }
}

#[derive(Default)]
pub struct Exploration {
    /// Shown to be broken by a confirmed run.
    pub broken: Properties,
    /// Neither proved nor shown to be broken.
    pub doubted: Properties,
    /// Those of the doubted that a cycle casts doubt on.
    pub endless: Properties,
    pub cutoff: Option<Cutoff>,
    pub states: u64,
    /// After a whole search by hulls, for each property that it doubts.
    pub(super) leads: Vec<(Properties, Leads)>,
}

struct Explorer<'a, 'b, M: Model, J: Judge<M>> {
    search: &'a mut Search<'b, M, J>,
    confirm: Confirm<'a, M>,
    wanted: Properties,
    visited: Visited,
    strategy: Strategy<'a>,
    /// Visits, by how unpromising they are.
    waiting: BTreeMap<(u32, bool), VecDeque<u32>>,
    /// Those that leads or cycles could be made of.
    edges: Vec<Edge>,
    false_alarms: [u32; Properties::BITS as usize],
    result: Exploration,
}

impl<M: Model, J: Judge<M>> Search<'_, M, J> {
    pub fn explore(
        &mut self,
        wanted: Properties,
        strategy: Strategy,
        limits: &Limits,
        confirm: Confirm<M>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Exploration {
        let (mut visited, shard) = (Visited::new(strategy.merging), shard_of(&self.origin.state));
        let view = View { search: self, wanted, visits: &[], parent: 0, shard };
        let address = visited.shards[shard].address(&self.origin);
        let vertex =
            VertexId::new(shard, visited.shards[shard].merge(address, &self.origin, &view).vertex);
        visited.add(Visit::new(0, vertex, Move { trigger: Trigger::Boot, outcome: 0 }), 0);
        let explorer = Explorer {
            search: self,
            confirm,
            wanted,
            visited,
            strategy,
            waiting: BTreeMap::from([((0, true), VecDeque::from([0]))]),
            edges: Vec::new(),
            false_alarms: Default::default(),
            result: Exploration::default(),
        };
        // From outside the pool, each round would have to wake a thread and wait for it.
        rayon::scope(|_| explorer.run(limits, progress))
    }
}

impl<M: Model, J: Judge<M>> Explorer<'_, '_, M, J> {
    fn run(mut self, limits: &Limits, progress: &(dyn Fn(u64) + Sync)) -> Exploration {
        let mut round = Round::default();
        while !self.waiting.is_empty() && self.wanted != 0 && self.result.cutoff.is_none() {
            let known = self.visited.len();
            if let Err(cutoff) = self.keeps_to(limits).and_then(|()| self.advance(&mut round)) {
                self.result.cutoff = Some(cutoff);
            }
            progress((self.visited.len() - known) as u64);
        }
        for (number, shard) in self.visited.shards.iter().enumerate() {
            self.edges.extend(shard.replaced.iter().map(|&(narrow, wide)| Edge {
                from: VertexId::new(number, narrow),
                to: VertexId::new(number, wide),
                kept: EventSet::MAX,
            }));
        }
        each(self.wanted).for_each(|property| self.conclude(property));
        let doubted = if self.result.cutoff.is_some() { !0 } else { self.result.doubted };
        Exploration {
            states: self.visited.len() as u64 - 1,
            doubted: self.wanted & doubted,
            ..self.result
        }
    }

    fn keeps_to(&self, limits: &Limits) -> Result<(), Cutoff> {
        let bytes = self.visited.bytes() + self.search.memo.bytes() + size_of_val(&*self.edges) * 3;
        let reached = [
            (self.visited.visits.len() > limits.states || self.visited.is_full(), Cutoff::States),
            (bytes > limits.bytes, Cutoff::Memory),
            (Instant::now() > limits.deadline, Cutoff::Time),
        ];
        reached
            .into_iter()
            .find(|(is_reached, _)| *is_reached)
            .map_or(Ok(()), |(_, cutoff)| Err(cutoff))
    }

    fn advance(&mut self, round: &mut Round) -> Result<(), Cutoff> {
        let size =
            if self.strategy.leads.is_some() { LED_VISITS_PER_ROUND } else { VISITS_PER_ROUND };
        let mut visits = Vec::with_capacity(size);
        while visits.len() < size
            && let Some(mut best) = self.waiting.first_entry()
        {
            let count = best.get().len().min(size - visits.len());
            visits.extend(best.get_mut().drain(..count));
            if best.get().is_empty() {
                best.remove();
            }
        }
        round.expand(self.search, &self.visited, self.strategy.leads, &visits)?;
        // What is wanted may shrink below, but the shards have settled by now who waits.
        let wanted = self.wanted;
        round.merge(self.search, &mut self.visited, wanted);
        round.steps().for_each(|(departure, class, to, arrival)| {
            self.note(departure, class, to, arrival, wanted)
        });
        Ok(())
    }

    #[inline]
    fn note(
        &mut self,
        departure: &Departure,
        class: &Class,
        to: VertexId,
        arrival: Arrival,
        wanted: Properties,
    ) {
        let &Departure { visit: parent, vertex: from, made, kept, .. } = departure;
        let visit = Visit::new(parent, to, made);
        if self.strategy.merging == Merging::Hull
            || departure.unsettled & arrival.assessment.unsettled & wanted != 0
        {
            self.edges.push(Edge { from, to, kept });
        }
        if let Some(length) = arrival.cycle {
            self.visited.widen(&visit, kept, &class.zone, length);
        }
        if !arrival.is_visit {
            return;
        }
        let id = self.visited.add(visit, kept);
        if arrival.assessment.is_open(wanted) {
            // The timings before a fault settle first, and those of known states before those of new
            // ones, or each change to them would ripple through all that follows.
            let retries = if self.strategy.leads.is_some() { arrival.rivals } else { 0 };
            let rank = (departure.distance + retries * STEPS_PER_RETRY, arrival.is_new);
            self.waiting.entry(rank).or_default().push_back(id);
        }
        if arrival.assessment.broken & self.wanted != 0 {
            each(arrival.assessment.broken & self.wanted)
                .for_each(|property| self.try_out(property, id));
        }
    }

    fn try_out(&mut self, property: Properties, visit: u32) {
        let alarms = &mut self.false_alarms[property.ilog2() as usize];
        *alarms += 1;
        self.result.doubted |= property;
        if *alarms <= MOST_FALSE_ALARMS
            && self
                .search
                .schedule(&self.visited.path_to(visit))
                .is_some_and(|schedule| (self.confirm)(property, &schedule))
        {
            self.result.broken |= property;
            self.wanted &= !property;
        } else if *alarms > MOST_FALSE_ALARMS && self.strategy.leads.is_some() {
            self.result.cutoff = Some(Cutoff::States);
        }
    }

    /// Looks for cycles on which the property never settles, and leaves leads if it is in doubt.
    fn conclude(&mut self, property: Properties) {
        const MOST_TRIED: usize = 4;
        let cycles = graph::endless(&self.visited, &self.edges, property);
        for &visit in cycles.iter().take(MOST_TRIED) {
            if self.wanted & property != 0 {
                self.result.endless |= property;
                self.try_out(property, visit);
            }
        }
        if self.wanted & self.result.doubted & property != 0
            && self.result.cutoff.is_none()
            && self.strategy.merging == Merging::Hull
        {
            let visited = &self.visited;
            let broken = visited
                .vertices()
                .filter(|&vertex| visited.assessment(vertex).broken & property != 0);
            let circling = cycles.iter().map(|&visit| visited.visits[visit as usize].vertex);
            let distances = graph::distances(&mut self.edges, broken.chain(circling));
            let leads = distances
                .into_iter()
                .map(|(vertex, distance)| (visited.state(vertex).fingerprint, distance));
            self.result.leads.push((property, leads.collect()));
        }
    }
}
