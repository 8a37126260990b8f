//! Questions about the whole graph that a search has found.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use fixedbitset::FixedBitSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Properties;
use super::visited::{VertexId, Visited};
use super::zone::EventSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: VertexId,
    pub from: VertexId,
    /// The events of `from` that the step left as they were.
    pub kept: EventSet,
}

/// The first visit to each cycle that a run might follow for ever with the property unsettled.
///
/// Every real run is a path of the graph, and time passes on an endless one, so it cannot leave an
/// event pending throughout. The converse does not hold: merging closes cycles that no run follows.
pub fn endless(visited: &Visited, edges: &[Edge], property: Properties) -> Vec<u32> {
    let unsettled: FixedBitSet = visited
        .vertices()
        .filter(|&vertex| visited.assessment(vertex).unsettled & property != 0)
        .map(|vertex| vertex.0 as usize)
        .collect();
    let is_unsettled = |vertex: VertexId| unsettled.contains(vertex.0 as usize);
    let mut edges: Vec<Edge> = edges
        .iter()
        .filter(|edge| is_unsettled(edge.from) && is_unsettled(edge.to))
        .copied()
        .collect();
    edges.par_sort_unstable();
    edges.dedup();

    let graph = DiGraph::<(), ()>::from_edges(edges.iter().map(|edge| (edge.from.0, edge.to.0)));
    let mut component_of = vec![0; graph.node_count()];
    for (component, members) in (0u32..).zip(kosaraju_scc(&graph)) {
        members.iter().for_each(|member| component_of[member.index()] = component);
    }
    let component = |vertex: VertexId| component_of.get(vertex.0 as usize);
    // For each component that has an edge: the events that none of its edges ends.
    let mut cycles = FxHashMap::default();
    for edge in edges.iter().filter(|edge| component(edge.from) == component(edge.to)) {
        let from = visited.state(edge.from);
        let lasting = cycles.entry(component(edge.from)).or_insert_with(|| from.events.to_vec());
        from.ended(edge.kept).for_each(|ended| lasting.retain(|&event| event != ended));
    }
    cycles.retain(|_, lasting| lasting.is_empty());
    let count = cycles.len();
    let first_visits = (0..)
        .zip(&visited.visits)
        .filter(|(_, visit)| cycles.remove(&component(visit.vertex)).is_some());
    first_visits.map(|(id, _)| id).take(count).collect()
}

/// For each vertex that leads to one of the goals: how many steps it is from the nearest.
pub fn distances(
    edges: &mut Vec<Edge>,
    goals: impl Iterator<Item = VertexId>,
) -> FxHashMap<VertexId, u32> {
    edges.par_sort_unstable();
    edges.dedup();
    let (mut distances, mut waiting): (_, VecDeque<_>) =
        (FxHashMap::default(), goals.map(|goal| (goal, 0)).collect());
    while let Some((vertex, distance)) = waiting.pop_front() {
        if let Entry::Vacant(unknown) = distances.entry(vertex) {
            unknown.insert(distance);
            let into = edges[edges.partition_point(|edge| edge.to < vertex)..]
                .iter()
                .take_while(|edge| edge.to == vertex);
            waiting.extend(into.map(|edge| (edge.from, distance + 1)));
        }
    }
    distances
}
