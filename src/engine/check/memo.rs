//! What each event does to each node, worked out once.
//!
//! A few hundred values of each node combine into millions of states, so nearly every step of a
//! search has been taken before, with the other nodes in other states.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::branch::{Branch, Change, Choices, Context};
use super::class::Class;
use super::pool::{Pool, fingerprint};
use super::{Judge, Problem};
use crate::engine::EventOf;
use crate::engine::driver::{Driver, Nodes};
use crate::kernel::{Input, Model, NodeId};

/// As many as the code of a move has room for.
const MOST_OUTCOMES: usize = 1 << 14;
/// Of a node, a context or a step, roughly.
const BYTES_PER_ENTRY: usize = 600;
/// Stands for the event that boots a run.
pub const BOOT: u32 = u32::MAX;

/// What a search asks about an event again and again.
pub struct Traits {
    /// Equal for the packets of one link.
    pub order: u64,
    pub node: NodeId,
    pub sender: Option<NodeId>,
    /// The same event once its sender has died.
    pub orphaned: u32,
    pub circle: Option<NodeId>,
}

pub struct Outcome<Node = u32, Context = u32, Event = u32> {
    pub nodes: SmallVec<[(NodeId, Node); 1]>,
    pub context: Context,
    pub changes: Vec<Change<Event>>,
    pub answers: Vec<u32>,
}

type Fresh<M, J> = Outcome<<M as Model>::Node, Context<M, <J as Judge<M>>::Summary>, EventOf<M>>;

/// The event, the context, and each node that the event has ever been seen to reach.
pub type Key = SmallVec<[u32; 6]>;

pub struct Memo<M: Model, J: Judge<M>> {
    pub nodes: Pool<M::Node>,
    pub contexts: Pool<Context<M, J::Summary>>,
    pub events: Pool<EventOf<M>>,
    pub traits: Vec<Traits>,
    /// By event. It only grows, so keys of one length name the same nodes.
    reach: Vec<SmallVec<[NodeId; 2]>>,
    /// Empty where there were too many.
    outcomes: FxHashMap<Key, Box<[Outcome]>>,
}

/// The nodes of a state, copied as a step reaches them.
struct Reached<'a, Node> {
    pool: &'a Pool<Node>,
    ids: &'a [u32],
    copies: SmallVec<[(NodeId, Node); 1]>,
}

impl<Node: Clone> Nodes<Node> for Reached<'_, Node> {
    fn count(&self) -> usize {
        self.ids.len()
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        let position =
            self.copies.iter().position(|(other, _)| *other == id).unwrap_or_else(|| {
                self.copies.push((id, self.pool[self.ids[id.index()]].clone()));
                self.copies.len() - 1
            });
        &mut self.copies[position].1
    }
}

impl<M: Model, J: Judge<M>> Default for Memo<M, J> {
    fn default() -> Self {
        Self {
            nodes: Pool::default(),
            contexts: Pool::default(),
            events: Pool::default(),
            traits: Vec::new(),
            reach: Vec::new(),
            outcomes: FxHashMap::default(),
        }
    }
}

impl<M: Model, J: Judge<M>> Memo<M, J> {
    pub fn bytes(&self) -> usize {
        (self.nodes.values.len() + self.contexts.values.len() + self.outcomes.len())
            * BYTES_PER_ENTRY
    }

    #[inline]
    pub fn key(&self, class: &Class, event: u32) -> Key {
        let mut key = Key::from_buf_and_len([event, class.state.context, 0, 0, 0, 0], 2);
        self.reach
            .get(event as usize)
            .into_iter()
            .flatten()
            .for_each(|node| key.push(class.state.nodes[node.index()]));
        key
    }

    #[inline]
    pub fn outcomes(&self, class: &Class, event: u32) -> Option<&[Outcome]> {
        self.outcomes.get(&self.key(class, event)).map(|outcomes| &**outcomes)
    }

    pub fn intern_event(&mut self, problem: &Problem<M, J>, event: EventOf<M>) -> u32 {
        let id = self.events.intern(event);
        if id as usize == self.traits.len() {
            let mut event = self.events[id].clone();
            // Ids depend on what was met first, so the order comes from the values.
            let order = event.link().map_or_else(
                || fingerprint(&event) as u64 | 1 << 63,
                |(from, to)| u64::from(from.0) << 32 | u64::from(to.0),
            );
            self.traits.push(Traits {
                order,
                node: event.node,
                sender: event.sender,
                orphaned: id,
                circle: (problem.reductions.circle)(&event),
            });
            self.reach.push(SmallVec::new());
            event.orphan();
            self.traits[id as usize].orphaned = self.intern_event(problem, event);
        }
        id
    }

    /// Runs the event in every way that it can go.
    pub fn work_out(&self, problem: &Problem<M, J>, class: &Class, event: u32) -> Vec<Fresh<M, J>> {
        let (mut choices, mut found) = (Choices::default(), Vec::new());
        while found.len() < MOST_OUTCOMES {
            found.push(self.run(problem, class, event, &mut choices));
            if !choices.advance() {
                return found;
            }
        }
        Vec::new()
    }

    fn run(
        &self,
        problem: &Problem<M, J>,
        class: &Class,
        id: u32,
        choices: &mut Choices,
    ) -> Fresh<M, J> {
        let (before, event) =
            (&self.contexts[class.state.context], self.events.values.get(id as usize));
        let mut nodes =
            Reached { pool: &self.nodes, ids: &class.state.nodes, copies: SmallVec::new() };
        let mut branch = Branch {
            problem,
            choices,
            context: before.clone(),
            draft: Input::Boot,
            changes: Vec::new(),
            answers: Vec::new(),
        };
        branch.context.faults_left -=
            u32::from(event.is_some_and(|event| problem.faults.any_moment.contains(event)));
        let mut driver = Driver::new(problem.model, before.network.clone(), branch);
        match event {
            Some(event) if before.paused.contains(&event.node) => {
                driver.backend.context.held.push(event.clone())
            }
            Some(event) => driver.deliver(&mut nodes, event.node, event.input.clone()),
            None => driver.boot(&mut nodes),
        }
        if let Some(event) = event {
            let (reached, circle) =
                (nodes.copies.iter().map(|&(node, _)| node), self.traits[id as usize].circle);
            assert!(
                reached
                    .clone()
                    .all(|node| node == event.node || circle.is_none_or(|circle| circle == node)),
                "{event:?} reached beyond its circle, which would make a reduction unsound"
            );
            reached.chain(event.sender).for_each(|node| driver.backend.single_out(node));
        }
        let Branch { context, changes, answers, .. } = driver.backend;
        let twins = if event.is_some() {
            problem.reductions.twins_left(context.twins)
        } else {
            before.twins
        };
        Outcome {
            nodes: nodes.copies,
            context: Context { network: driver.network, twins, ..context },
            changes,
            answers,
        }
    }

    pub fn learn(
        &mut self,
        problem: &Problem<M, J>,
        class: &Class,
        event: u32,
        fresh: Vec<Fresh<M, J>>,
    ) {
        if let Some(reach) = self.reach.get_mut(event as usize) {
            let own = [self.traits[event as usize].node];
            for node in
                fresh.iter().flat_map(|outcome| &outcome.nodes).map(|&(node, _)| node).chain(own)
            {
                reach.extend((!reach.contains(&node)).then_some(node));
            }
        }
        let intern = |Outcome { nodes, context, changes, answers }: Fresh<M, J>| Outcome {
            nodes: nodes.into_iter().map(|(id, node)| (id, self.nodes.intern(node))).collect(),
            context: self.contexts.intern(context),
            changes: changes
                .into_iter()
                .map(|change| change.map(|event| self.intern_event(problem, event)))
                .collect(),
            answers,
        };
        let outcomes = fresh.into_iter().map(intern).collect();
        self.outcomes.insert(self.key(class, event), outcomes);
    }
}
