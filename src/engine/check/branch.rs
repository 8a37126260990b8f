//! The checker's answers to the driver: every timer is a range, and every choice a branch.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use super::{Judge, Problem};
use crate::engine::driver::Backend;
use crate::engine::network::Network;
use crate::engine::{Event, EventOf, Fact, Timer};
use crate::kernel::{
    Activity, Chance, Charge, Delay, Input, Label, Lineage, Model, NodeId, Time, TimerId,
};

/// Walks through every combination of the choices that one step makes.
#[derive(Default)]
pub struct Choices {
    /// Each answer, and how many there were to choose from.
    made: Vec<(u32, u32)>,
    asked: usize,
}

impl Choices {
    fn choose(&mut self, count: u32) -> u32 {
        if self.asked == self.made.len() {
            self.made.push((0, count));
        }
        self.asked += 1;
        self.made[self.asked - 1].0
    }

    /// Moves on to the next combination, if there is one.
    pub fn advance(&mut self) -> bool {
        self.asked = 0;
        while let Some((answer, count)) = self.made.pop() {
            if answer + 1 < count {
                self.made.push((answer + 1, count));
                return true;
            }
        }
        false
    }
}

/// All of a state but its nodes and its pending events.
pub struct Context<M: Model, Summary> {
    pub network: Network,
    pub summary: Summary,
    /// The answers of `chance_once` and `count`.
    pub memory: BTreeMap<Label, u32>,
    pub faults_left: u32,
    /// A bit for each twin that nothing has told from the others yet.
    pub twins: u64,
    pub paused: Vec<NodeId>,
    /// The events that wait for a paused node, in order of arrival.
    pub held: Vec<EventOf<M>>,
}

impl<M: Model, Summary: Clone> Clone for Context<M, Summary> {
    fn clone(&self) -> Self {
        let Self { network, summary, memory, paused, held, .. } = self;
        Self {
            network: network.clone(),
            summary: summary.clone(),
            memory: memory.clone(),
            paused: paused.clone(),
            held: held.clone(),
            ..*self
        }
    }
}

impl<M: Model, Summary: Hash> Hash for Context<M, Summary> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self { network, summary, memory, faults_left, twins, paused, held } = self;
        (network, summary, memory, faults_left, twins, paused, held).hash(hasher);
    }
}

/// What a step does to the pending events, whichever they are.
pub enum Change<E> {
    Add {
        event: E,
        range: (Time, Time),
        is_drawn: bool,
    },
    /// Due now, and ahead of the packets that are still on their way.
    Release(E),
    Cancel(E),
    Bury(NodeId),
    Pause(NodeId, Option<(Time, Time)>),
}

impl<E> Change<E> {
    pub fn map<T>(self, convert: impl FnOnce(E) -> T) -> Change<T> {
        match self {
            Self::Add { event, range, is_drawn } => {
                Change::Add { event: convert(event), range, is_drawn }
            }
            Self::Release(event) => Change::Release(convert(event)),
            Self::Cancel(event) => Change::Cancel(convert(event)),
            Self::Bury(node) => Change::Bury(node),
            Self::Pause(node, length) => Change::Pause(node, length),
        }
    }
}

pub struct Branch<'a, M: Model, J: Judge<M>> {
    pub problem: &'a Problem<'a, M, J>,
    pub choices: &'a mut Choices,
    pub context: Context<M, J::Summary>,
    pub draft: Input<M::Protocol>,
    pub changes: Vec<Change<EventOf<M>>>,
    /// What the simulator must be told when it repeats the step, in order.
    pub answers: Vec<u32>,
}

impl<M: Model, J: Judge<M>> Branch<'_, M, J> {
    fn add(&mut self, node: NodeId, sender: Option<NodeId>, range: (Time, Time), is_drawn: bool) {
        let event = Event { node, sender, input: std::mem::replace(&mut self.draft, Input::Boot) };
        self.changes.push(Change::Add { event, range, is_drawn });
    }

    fn answer(&mut self, answer: u32) -> u32 {
        self.answers.push(answer);
        answer
    }

    fn spend_fault(&mut self, allowed: bool) -> bool {
        let struck = allowed && self.context.faults_left > 0 && self.choices.choose(2) == 1;
        self.context.faults_left -= u32::from(struck);
        self.answer(u32::from(struck)) == 1
    }

    /// The node can now be told from its twins.
    pub fn single_out(&mut self, node: NodeId) {
        self.context.twins &= !1u64.checked_shl(node.0).unwrap_or(0);
    }
}

impl<M: Model, J: Judge<M>> Backend<M> for Branch<'_, M, J> {
    fn draft(&mut self) -> &mut Input<M::Protocol> {
        &mut self.draft
    }

    fn transmit(&mut self, from: NodeId, to: NodeId, _: Activity) {
        let latency = self.problem.model.latency();
        self.single_out(to);
        self.add(to, Some(from), latency.range(), latency.as_fixed().is_none());
    }

    fn schedule(&mut self, node: NodeId, _: Activity, after: Time) -> TimerId {
        self.add(node, None, (after, after), false);
        TimerId::default()
    }

    fn schedule_drawn(&mut self, node: NodeId, _: Activity, after: &Delay, _: Label) -> TimerId {
        self.add(node, None, after.range(), true);
        TimerId::default()
    }

    fn cancel(&mut self, node: NodeId, timer: Timer<M>, _: TimerId) {
        let cancelled = Event::timer(node, timer);
        self.context.held.retain(|held| *held != cancelled);
        self.changes.push(Change::Cancel(cancelled));
    }

    fn bury(&mut self, node: NodeId) {
        self.context.paused.retain(|&paused| paused != node);
        self.context.held.retain(|held| held.node != node);
        self.context
            .held
            .iter_mut()
            .filter(|held| held.sender == Some(node))
            .for_each(Event::orphan);
        self.changes.push(Change::Bury(node));
    }

    fn pause(&mut self, node: NodeId, length: Option<(Time, Time)>) {
        if let Err(position) = self.context.paused.binary_search(&node) {
            self.context.paused.insert(position, node);
        }
        self.single_out(node);
        self.changes.push(Change::Pause(node, length));
    }

    fn resume(&mut self, node: NodeId) {
        self.context.paused.retain(|&paused| paused != node);
        let released: Vec<_> = self.context.held.extract_if(.., |held| held.node == node).collect();
        self.changes.extend(released.into_iter().rev().map(Change::Release));
    }

    fn labels_losses(&self) -> bool {
        true
    }

    fn loses_packet(&mut self, _: NodeId, _: Option<u32>) -> bool {
        self.spend_fault(self.problem.faults.lose_packets)
    }

    fn chance(&mut self, label: Label, _: Chance) -> bool {
        self.pick(label, 2) == 1
    }

    fn chance_once(&mut self, label: Label, _: Chance) -> bool {
        self.pick_once(label, 2) == 1
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        let answer =
            *self.context.memory.entry(label).or_insert_with(|| self.choices.choose(count));
        self.answer(answer)
    }

    fn pick(&mut self, _: Label, count: u32) -> u32 {
        let answer = self.choices.choose(count);
        self.answer(answer)
    }

    fn rarely(&mut self, _: Label) -> bool {
        self.spend_fault(true)
    }

    fn count(&mut self, label: Label, cap: u32) -> u32 {
        let count = self.context.memory.entry(label).or_insert(0);
        std::mem::replace(count, cap.min(*count + 1))
    }

    fn admit(&mut self, _: Label, _: &[Charge]) -> bool {
        !self.spend_fault(self.problem.faults.throttle)
    }

    fn time_to_room(&mut self, _: &[Charge]) -> Time {
        Time::ZERO
    }

    fn spend_time(&mut self, _: u32, _: TimerId) {}

    fn borrow(&mut self, _: &[Charge]) -> Time {
        Time::ZERO
    }

    fn record(&mut self, _: NodeId, fact: Fact<M>) {
        self.problem.judge.record(&mut self.context.summary, &fact);
    }

    fn fork(&mut self, _: NodeId, _: Fact<M>) -> Lineage {
        Lineage::default()
    }
}
