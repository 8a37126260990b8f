//! The simulator's answers to the driver: one clock, and one draw for each question.

use super::agenda::Agenda;
use super::draws::{Draws, Occurrences, grown};
use super::meters::Meters;
use crate::engine::driver::Backend;
use crate::engine::{Event, EventOf, Fact, Timer};
use crate::kernel::{
    Activity, Chance, Charge, Delay, Input, Label, Lineage, Model, NodeId, Observer, PartId,
    Protocol, Purpose, Time, TimerId, Unseen,
};

pub struct Scheduled<M: Model> {
    pub event: EventOf<M>,
    pub activity: Activity,
    /// How many deaths the run had seen when the event was made.
    era: u32,
}

#[derive(Default)]
struct Host {
    part: PartId,
    /// The era that its last death began.
    reborn: u32,
    /// While paused: the events that are off the clock, and how long each still has to wait.
    frozen: Option<Vec<(u32, Time)>>,
    /// The latest arrival from and at each node with a lower id. Many replicas share few peers,
    /// which come first, so the rows are short.
    links: Vec<[Time; 2]>,
}

impl<M: Model> Default for Scheduled<M> {
    fn default() -> Self {
        let event = Event { node: NodeId::GONE, sender: None, input: Input::Boot };
        Self { event, activity: Activity::Idle, era: 0 }
    }
}

/// What becomes of an event that falls due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Due {
    Deliver,
    ReceiverDied,
    Held,
}

pub struct Clock<'m, M: Model, D, O> {
    latency: &'m Delay,
    loss: Chance,
    /// While no node has died since an event was made and none is paused, it needs no second look.
    era: u32,
    paused: u32,
    pub now: Time,
    pub agenda: Agenda<Scheduled<M>>,
    /// How many events of each [`Activity`] are on the clock.
    counts_by_activity: [u64; 4],
    pub draws: D,
    pub observer: O,
    hosts: Vec<Host>,
    pub meters: Meters<'m>,
    counts: Occurrences,
}

impl<'m, M: Model, D, O> Clock<'m, M, D, O> {
    pub fn new(model: &'m M, nodes: usize, draws: D, observer: O) -> Self {
        let host = |id| Host { part: model.part_of(NodeId(id)), ..Host::default() };
        Self {
            latency: model.latency(),
            loss: model.loss(),
            era: 0,
            paused: 0,
            now: Time::ZERO,
            agenda: Agenda::new(),
            counts_by_activity: [0; 4],
            draws,
            observer,
            hosts: (0..nodes as u32).map(host).collect(),
            meters: Meters::new(model.meters()),
            counts: Occurrences::default(),
        }
    }

    /// Frees the slot, unless its node is paused. The event stays readable until the next is drafted.
    #[inline(always)]
    pub fn take(&mut self, slot: u32) -> Due {
        let scheduled = self.agenda.value_mut(slot);
        self.counts_by_activity[scheduled.activity as usize] -= 1;
        if scheduled.era != self.era || self.paused > 0 {
            return self.take_after_trouble(slot);
        }
        self.agenda.release(slot);
        Due::Deliver
    }

    fn take_after_trouble(&mut self, slot: u32) -> Due {
        let Scheduled { event, era, .. } = self.agenda.value_mut(slot);
        if event.sender.is_some_and(|sender| *era < self.hosts[sender.index()].reborn) {
            event.orphan();
        }
        let host = &mut self.hosts[event.node.index()];
        let due = if *era < host.reborn { Due::ReceiverDied } else { Due::Deliver };
        if let (Some(frozen), Due::Deliver) = (&mut host.frozen, due) {
            frozen.push((slot, Time::ZERO));
            self.agenda.reschedule(slot, None);
            return Due::Held;
        }
        self.agenda.release(slot);
        due
    }

    /// Whether the event lets the others that are due now go first. Its link keeps its order.
    pub fn yields(&mut self, slot: u32) -> bool
    where
        D: Draws,
    {
        let Some(event) = self.agenda.get(slot).map(|scheduled| &scheduled.event) else {
            return false;
        };
        let label = Label::new(self.hosts[event.node.index()].part, Purpose::TIE);
        let (subject, link) = (event.packet().and_then(M::Protocol::subject), event.link());
        if !self.draws.chance(Label { subject, ..label }, Chance(0.0)) {
            return false;
        }
        self.agenda.reschedule(slot, Some(self.now));
        let behind = self.agenda.find(|other| link.is_some() && other.event.link() == link);
        for (at, other) in behind.into_iter().filter(|&(at, other)| at == self.now && other != slot)
        {
            self.agenda.reschedule(other, Some(at));
        }
        true
    }

    /// Whether the node that the event was meant for is still the one alive.
    pub fn is_current(&self, scheduled: &Scheduled<M>) -> bool {
        scheduled.era >= self.hosts[scheduled.event.node.index()].reborn
    }

    #[inline(always)]
    fn stamp(&mut self, node: NodeId, sender: Option<NodeId>, activity: Activity) {
        self.counts_by_activity[activity as usize] += 1;
        let draft = self.agenda.draft();
        (draft.event.node, draft.event.sender, draft.activity, draft.era) =
            (node, sender, activity, self.era);
    }

    #[inline(always)]
    pub fn has(&self, activity: Activity) -> bool {
        self.counts_by_activity[activity as usize] > 0
    }

    #[inline]
    fn count_of(&mut self, slot: u32) -> &mut u64 {
        let activity = self.agenda.get(slot).expect("the slot holds an event").activity;
        &mut self.counts_by_activity[activity as usize]
    }

    /// Puts a paused node's events back on the clock. With `at_once`, they are due now.
    fn thaw(&mut self, node: NodeId, at_once: bool) {
        // Packets on their way go back in too, so that they stay behind those that were held.
        let on_the_way =
            self.agenda.find(|found| found.event.node == node && found.event.link().is_some());
        let Some(frozen) = self.hosts[node.index()].frozen.take() else { return };
        self.paused -= 1;
        for (slot, wait) in frozen {
            *self.count_of(slot) += 1;
            self.agenda.reschedule(slot, Some(if at_once { self.now } else { self.now + wait }));
        }
        for (at, slot) in on_the_way.into_iter().filter(|&(at, _)| at == self.now) {
            self.agenda.reschedule(slot, Some(at));
        }
    }
}

impl<M: Model, D: Draws, O: Observer<M::Protocol>> Backend<M> for Clock<'_, M, D, O> {
    #[inline(always)]
    fn draft(&mut self) -> &mut Input<M::Protocol> {
        &mut self.agenda.draft().event.input
    }

    #[inline(always)]
    fn transmit(&mut self, from: NodeId, to: NodeId, activity: Activity) {
        let hop = match self.latency.as_fixed() {
            Some(hop) => hop,
            None => self.draws.hop(self.hosts[from.index()].part, self.latency),
        };
        let links = &mut self.hosts[from.max(to).index()].links;
        let latest = &mut grown(links, from.min(to).index())[usize::from(from < to)];
        let arrival = (self.now + hop).max(*latest);
        *latest = arrival;
        self.stamp(to, Some(from), activity);
        self.agenda.add(arrival);
    }

    #[inline(never)]
    fn schedule(&mut self, node: NodeId, activity: Activity, after: Time) -> TimerId {
        self.stamp(node, None, activity);
        Unseen(self.agenda.add_after(self.now, after))
    }

    #[inline(never)]
    fn schedule_drawn(
        &mut self,
        node: NodeId,
        activity: Activity,
        after: &Delay,
        label: Label,
    ) -> TimerId {
        let at = self.now + self.draws.time(label, after);
        self.stamp(node, None, activity);
        Unseen(self.agenda.add(at))
    }

    #[inline(always)]
    fn cancel(&mut self, node: NodeId, timer: Timer<M>, Unseen(slot): TimerId) {
        let is_it = |Scheduled { event, .. }: &Scheduled<M>| {
            event.node == node && matches!(event.input, Input::Timer(set) if set == timer)
        };
        if self.agenda.get(slot).is_some_and(is_it) {
            *self.count_of(slot) -= 1;
            self.agenda.release(slot);
        }
    }

    fn bury(&mut self, node: NodeId) {
        self.era += 1;
        self.hosts[node.index()].reborn = self.era;
        if self.hosts[node.index()].frozen.is_some() {
            self.thaw(node, true);
        }
    }

    fn pause(&mut self, node: NodeId, _: Option<(Time, Time)>) {
        if self.hosts[node.index()].frozen.is_some() {
            return;
        }
        let is_timer =
            |found: &Scheduled<M>| found.event.node == node && found.event.link().is_none();
        let mut frozen = Vec::new();
        for (at, slot) in self.agenda.find(is_timer) {
            *self.count_of(slot) -= 1;
            self.agenda.reschedule(slot, None);
            frozen.push((slot, at - self.now));
        }
        self.hosts[node.index()].frozen = Some(frozen);
        self.paused += 1;
    }

    fn resume(&mut self, node: NodeId) {
        self.thaw(node, false);
    }

    #[inline(always)]
    fn labels_losses(&self) -> bool {
        self.draws.is_guided() || self.loss.0 > 0.0
    }

    fn loses_packet(&mut self, from: NodeId, subject: Option<u32>) -> bool {
        let label = Label::new(self.hosts[from.index()].part, Purpose::LOSS);
        self.draws.chance(Label { subject, ..label }, self.loss)
    }

    fn chance(&mut self, label: Label, chance: Chance) -> bool {
        self.draws.chance(label, chance)
    }

    fn chance_once(&mut self, label: Label, chance: Chance) -> bool {
        self.draws.chance_once(label, chance)
    }

    fn pick(&mut self, label: Label, count: u32) -> u32 {
        self.draws.pick(label, count)
    }

    fn rarely(&mut self, label: Label) -> bool {
        self.draws.chance(label, Chance(0.0))
    }

    fn count(&mut self, label: Label, cap: u32) -> u32 {
        self.counts.next(label).min(u64::from(cap)) as u32
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        self.draws.pick_once(label, count)
    }

    fn admit(&mut self, label: Label, charges: &[Charge]) -> bool {
        !self.rarely(label) && self.meters.admit(self.now, charges)
    }

    fn time_to_room(&mut self, charges: &[Charge]) -> Time {
        self.meters.time_to_room(self.now, charges)
    }

    fn spend_time(&mut self, meter: u32, Unseen(slot): TimerId) {
        self.borrow(&[Charge { meter, cost: (self.agenda.time_of(slot) - self.now).0 }]);
    }

    fn borrow(&mut self, charges: &[Charge]) -> Time {
        self.meters.borrow(self.now, charges)
    }

    // Inlined, each fact keeps only its own part of the ledger. That is slow to compile.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn record(&mut self, node: NodeId, fact: Fact<M>) {
        self.observer.record(self.now, node, fact);
    }

    fn fork(&mut self, node: NodeId, fact: Fact<M>) -> Lineage {
        self.observer.fork(self.now, node, fact)
    }
}
