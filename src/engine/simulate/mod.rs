//! Runs a model once, at full size, on a virtual clock.

mod agenda;
mod clock;
mod draws;
mod guide;
mod meters;
mod order;

pub use draws::{Draws, Seeded};
pub use guide::{Draw, Guide, Outcome, Recorder};

use clock::{Clock, Due};

use super::driver::Driver;
use super::network::Network;
use super::{EventOf, Packet};
use crate::kernel::{Activity, Input, Loss, Model, NodeId, Observer, Time};

/// A run is spinning after this many steps in which no message got further.
pub const MOST_STEPS_WITHOUT_PROGRESS: u64 = 10_000_000;
/// Idle ticks are expected to go on for days, so this many count as one step.
const IDLE_STEPS_PER_STEP: u64 = 16;
/// About 3 GB of agenda.
pub const MOST_PENDING_EVENTS: usize = 30_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing is left that could touch a message.
    AtRest,
    TimeUp,
    /// Names one of the nodes that kept running.
    Spinning(NodeId),
    OutOfMemory,
}

pub struct Simulation<'m, M: Model, D, O> {
    model: &'m M,
    nodes: Vec<M::Node>,
    driver: Driver<'m, M, Clock<'m, M, D, O>>,
}

impl<'m, M: Model, D: Draws, O: Observer<M::Protocol>> Simulation<'m, M, D, O> {
    pub fn new(model: &'m M, draws: D, observer: O) -> Self {
        let mut nodes = model.nodes();
        let clock = Clock::new(model, nodes.len(), draws, observer);
        let mut driver = Driver::new(model, Network::new(nodes.len()), clock);
        driver.boot(&mut nodes);
        Self { model, nodes, driver }
    }

    pub fn run(&mut self, until: Time) -> Ending {
        const EFFORT_BETWEEN_LOOKS: u64 = 4096 * IDLE_STEPS_PER_STEP;
        let settling_time = self.model.settling_time();
        let mut last_busy = self.now();
        let (mut effort, mut wasted, mut progress) = (0, 0, 0);
        loop {
            let clock = &mut self.driver.backend;
            let Some((at, slot)) = clock.agenda.next(until) else {
                return if clock.agenda.values().next().is_none() {
                    Ending::AtRest
                } else {
                    Ending::TimeUp
                };
            };
            if !clock.has(Activity::Busy)
                && !clock.has(Activity::Aftermath)
                && at > last_busy + settling_time
            {
                if !self.model.has_backlog(&self.nodes) {
                    return Ending::AtRest;
                }
                last_busy = at;
            }
            clock.now = at;
            let (node, activity) = self.fire(slot);
            if activity != Activity::Idle {
                last_busy = at;
                effort += IDLE_STEPS_PER_STEP;
            } else {
                effort += 1;
            }
            if effort >= EFFORT_BETWEEN_LOOKS {
                let clock = &self.driver.backend;
                let before = std::mem::replace(&mut progress, clock.observer.progress());
                wasted = if before == progress { wasted + effort } else { 0 };
                effort = 0;
                if wasted >= MOST_STEPS_WITHOUT_PROGRESS * IDLE_STEPS_PER_STEP {
                    return Ending::Spinning(node);
                } else if clock.agenda.peak() > MOST_PENDING_EVENTS {
                    return Ending::OutOfMemory;
                }
            }
        }
    }

    #[inline(always)]
    fn fire(&mut self, slot: u32) -> (NodeId, Activity) {
        if self.driver.backend.draws.is_guided() && self.driver.backend.yields(slot) {
            return (NodeId::GONE, Activity::Idle);
        }
        let due = self.driver.backend.take(slot);
        let scheduled = self.driver.backend.agenda.value_mut(slot);
        let (node, sender, activity) =
            (scheduled.event.node, scheduled.event.sender, scheduled.activity);
        if due == Due::Held {
            return (node, activity);
        }
        let input = std::mem::replace(&mut scheduled.event.input, Input::Boot);
        if due == Due::ReceiverDied {
            if let (Some(from), Input::Packet(_, packet)) = (sender, input) {
                self.driver.mourn(from, node, &packet, Loss::ReceiverDied);
            }
        } else if activity != Activity::Recurring || self.has_work() {
            let packet = if let Input::Packet(from, packet) = &input {
                Some((sender.unwrap_or(*from), packet))
            } else {
                None
            };
            self.driver.backend.observer.begin(node, packet);
            self.driver.deliver(&mut self.nodes, node, input);
        }
        (node, activity)
    }

    fn has_work(&self) -> bool {
        self.driver.backend.has(Activity::Busy) || self.model.has_backlog(&self.nodes)
    }

    /// Fires the next event. `prepare` first sees it, unless its node has died.
    pub fn step(&mut self, prepare: impl FnOnce(Option<&EventOf<M>>)) -> Option<Time> {
        let clock = &mut self.driver.backend;
        let (at, slot) = clock.agenda.next(Time(u64::MAX))?;
        let next = clock.agenda.get(slot).filter(|next| clock.is_current(next));
        prepare(next.map(|next| &next.event));
        clock.now = at;
        self.fire(slot);
        Some(at)
    }

    pub fn now(&self) -> Time {
        self.driver.backend.now
    }

    /// The packets that would still arrive.
    pub fn packets(&self) -> impl Iterator<Item = (NodeId, &Packet<M>)> {
        let clock = &self.driver.backend;
        let current = clock.agenda.values().filter(|scheduled| clock.is_current(scheduled));
        current.filter_map(|scheduled| Some((scheduled.event.node, scheduled.event.packet()?)))
    }

    /// By meter: how many units it has grown by.
    pub fn added_units(&self) -> Vec<u32> {
        self.driver.backend.meters.added_units()
    }

    pub fn into_parts(self) -> (Vec<M::Node>, O) {
        (self.nodes, self.driver.backend.observer)
    }
}

/// For a caller that keeps the time itself, and acts between events.
impl<M: Model, D: Draws, O: Observer<M::Protocol>> Simulation<'_, M, D, O> {
    /// Fires all that is due by `now`, and says whether any of it was more than idle.
    pub fn advance_to(&mut self, now: Time) -> bool {
        let mut was_busy = false;
        while let Some((at, slot)) = self.driver.backend.agenda.next(now) {
            self.driver.backend.now = at;
            was_busy |= self.fire(slot).1 != Activity::Idle;
        }
        self.driver.backend.now = now;
        was_busy
    }

    /// Gives a node an input from outside, now.
    pub fn prompt(&mut self, node: NodeId, input: Input<M::Protocol>) {
        self.driver.backend.observer.begin(node, None);
        self.driver.deliver(&mut self.nodes, node, input);
    }

    pub fn next_due(&mut self) -> Option<Time> {
        let agenda = &mut self.driver.backend.agenda;
        let (at, first) = agenda.next(Time(u64::MAX))?;
        // Putting one event back would place it behind those that are due with it.
        let tied: Vec<_> = std::iter::from_fn(|| Some(agenda.next(at)?.1)).collect();
        [first].into_iter().chain(tied).for_each(|slot| agenda.reschedule(slot, Some(at)));
        Some(at)
    }

    /// Whether only idle events are left, and no message waits for them.
    pub fn is_quiet(&self) -> bool {
        !self.driver.backend.has(Activity::Aftermath) && !self.has_work()
    }

    pub fn observer(&self) -> &O {
        &self.driver.backend.observer
    }
}
