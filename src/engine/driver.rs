//! Runs one event to its end: the node's step, then the signals and controls that it caused.

use std::collections::VecDeque;

use super::network::Network;
use super::{Fact, Packet, Signal, Timer};
use crate::kernel::{
    Activity, Chance, Charge, Control, Delay, Env, Input, Label, Lineage, Loss, Lots, Model,
    NodeId, Protocol, Purpose, Time, TimerId, Transport,
};

/// What differs between the engines: how time and chance are resolved.
pub trait Backend<M: Model> {
    /// Where the input of the next event is written, which the following call then puts on its way.
    /// Passing it by value would copy it thrice, and stall the processor each time.
    fn draft(&mut self) -> &mut Input<M::Protocol>;
    fn transmit(&mut self, from: NodeId, to: NodeId, activity: Activity);
    fn schedule(&mut self, node: NodeId, activity: Activity, after: Time) -> TimerId;
    fn schedule_drawn(
        &mut self,
        node: NodeId,
        activity: Activity,
        after: &Delay,
        label: Label,
    ) -> TimerId;
    fn cancel(&mut self, node: NodeId, timer: Timer<M>, id: TimerId);
    /// Voids the events for a node that died, and marks the packets that it had sent.
    fn bury(&mut self, node: NodeId);
    fn pause(&mut self, node: NodeId, length: Option<(Time, Time)>);
    fn resume(&mut self, node: NodeId);

    /// Whether losses need their subjects, which cost a little to find.
    fn labels_losses(&self) -> bool;
    fn loses_packet(&mut self, from: NodeId, subject: Option<u32>) -> bool;
    fn chance(&mut self, label: Label, chance: Chance) -> bool;
    fn chance_once(&mut self, label: Label, chance: Chance) -> bool;
    fn pick(&mut self, label: Label, count: u32) -> u32;
    fn pick_once(&mut self, label: Label, count: u32) -> u32;
    fn rarely(&mut self, label: Label) -> bool;
    fn count(&mut self, label: Label, cap: u32) -> u32;
    fn admit(&mut self, label: Label, charges: &[Charge]) -> bool;
    fn time_to_room(&mut self, charges: &[Charge]) -> Time;
    fn spend_time(&mut self, meter: u32, timer: TimerId);
    fn borrow(&mut self, charges: &[Charge]) -> Time;

    fn record(&mut self, node: NodeId, fact: Fact<M>);
    fn fork(&mut self, node: NodeId, fact: Fact<M>) -> Lineage;
}

/// Where an engine keeps its nodes.
pub trait Nodes<Node> {
    fn count(&self) -> usize;
    fn node_mut(&mut self, id: NodeId) -> &mut Node;
}

impl<Node> Nodes<Node> for Vec<Node> {
    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self[id.index()]
    }
}

enum Order<M: Model> {
    Signal(Signal<M>),
    Control(Control),
}

pub struct Driver<'m, M: Model, B> {
    model: &'m M,
    pub network: Network,
    pub backend: B,
    running: NodeId,
    subject: Option<u32>,
    orders: VecDeque<(NodeId, Order<M>)>,
}

impl<'m, M: Model, B: Backend<M>> Driver<'m, M, B> {
    pub fn new(model: &'m M, network: Network, backend: B) -> Self {
        Self {
            model,
            network,
            backend,
            running: NodeId::GONE,
            subject: None,
            orders: VecDeque::new(),
        }
    }

    pub fn boot(&mut self, nodes: &mut impl Nodes<M::Node>) {
        for id in 0..nodes.count() as u32 {
            self.step(nodes, NodeId(id), Input::Boot);
        }
        self.carry_out_orders(nodes);
    }

    #[inline(always)]
    pub fn deliver(
        &mut self,
        nodes: &mut impl Nodes<M::Node>,
        node: NodeId,
        input: Input<M::Protocol>,
    ) {
        self.step(nodes, node, input);
        if !self.orders.is_empty() {
            self.carry_out_orders(nodes);
        }
    }

    #[inline(always)]
    fn step(&mut self, nodes: &mut impl Nodes<M::Node>, id: NodeId, input: Input<M::Protocol>) {
        self.running = id;
        if self.backend.labels_losses() {
            self.subject = if let Input::Packet(_, packet) = &input {
                M::Protocol::subject(packet)
            } else {
                None
            };
        }
        self.model.step(nodes.node_mut(id), input, self);
    }

    fn carry_out_orders(&mut self, nodes: &mut impl Nodes<M::Node>) {
        while let Some((node, order)) = self.orders.pop_front() {
            match order {
                Order::Signal(signal) => self.step(nodes, node, Input::Signal(signal)),
                Order::Control(Control::Start) => {
                    self.network.set_alive(node, true);
                    self.step(nodes, node, Input::Start);
                }
                Order::Control(Control::Kill) => {
                    // Peers must hear of the death before a restart that is already ordered.
                    let earlier = self.orders.len();
                    self.step(nodes, node, Input::Kill);
                    self.orders.rotate_left(earlier);
                    self.network.set_alive(node, false);
                    self.backend.bury(node);
                }
                Order::Control(Control::Pause(length)) => self.backend.pause(node, length),
                Order::Control(Control::Resume) => self.backend.resume(node),
                Order::Control(Control::Isolate(peers)) => self.network.isolate(node, peers),
                Order::Control(Control::Reconnect(peers)) => self.network.reconnect(node, peers),
                Order::Control(Control::LoseNextReply(peers)) => {
                    self.network.lose_next_reply(node, peers);
                }
            }
        }
    }

    #[cold]
    pub fn mourn(&mut self, from: NodeId, to: NodeId, packet: &Packet<M>, loss: Loss) {
        self.model.facts_of_loss(to, packet, loss, |fact| self.backend.record(from, fact));
    }

    #[inline(always)]
    fn write(&mut self, input: Input<M::Protocol>) {
        // No packet is ever left there, so there is nothing to drop.
        std::mem::forget(std::mem::replace(self.backend.draft(), input));
    }

    #[inline(never)]
    fn dispatch(&mut self, to: NodeId, transport: Transport, activity: Activity) {
        let is_safe =
            self.network.is_alive(to) && self.network.is_sound() && !self.backend.labels_losses();
        if is_safe || self.survives(to, transport) {
            self.backend.transmit(self.running, to, activity);
        }
    }

    /// Whether the drafted packet gets on its way.
    #[inline(never)]
    fn survives(&mut self, to: NodeId, transport: Transport) -> bool {
        let Input::Packet(from, packet) = std::mem::replace(self.backend.draft(), Input::Boot)
        else {
            unreachable!("a packet was drafted")
        };
        if !self.network.is_alive(to) {
            self.mourn(from, to, &packet, Loss::ReceiverDied);
        } else if transport != Transport::Notice
            && (self.network.swallows(from, to, transport) || self.loses(&packet))
        {
            self.lose(to, &packet);
        } else {
            self.write(Input::Packet(from, packet));
            return true;
        }
        false
    }

    fn loses(&mut self, packet: &Packet<M>) -> bool {
        self.backend.labels_losses()
            && self
                .backend
                .loses_packet(self.running, M::Protocol::subject(packet).or(self.subject))
    }

    fn wait(&mut self, timer: Timer<M>, wait: Time) -> Option<TimerId> {
        (wait > Time::ZERO).then(|| self.set_timer(timer, wait))
    }

    #[cold]
    fn lose(&mut self, to: NodeId, packet: &Packet<M>) {
        let from = self.running;
        self.mourn(from, to, packet, Loss::InTransit);
        if let Some(timeout) = self.model.timeout(from, to, packet) {
            let silent = if timeout.node == from { to } else { from };
            let activity = M::Protocol::packet_activity(&timeout.packet);
            let label = Label {
                subject: M::Protocol::subject(packet),
                ..Label::new(self.model.part_of(timeout.node), Purpose::TIMEOUT)
            };
            self.write(Input::Packet(silent, timeout.packet));
            self.draw(timeout.node, activity, timeout.after, label);
        }
    }

    #[inline(always)]
    fn draw(&mut self, node: NodeId, activity: Activity, after: &Delay, label: Label) -> TimerId {
        match after.as_fixed() {
            Some(time) => self.backend.schedule(node, activity, time),
            None => self.backend.schedule_drawn(node, activity, after, label),
        }
    }
}

impl<M: Model, B: Backend<M>> Lots for Driver<'_, M, B> {
    fn chance_once(&mut self, label: Label, chance: Chance) -> bool {
        chance.certain().unwrap_or_else(|| self.backend.chance_once(label, chance))
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        if count > 1 { self.backend.pick_once(label, count) } else { 0 }
    }
}

impl<M: Model, B: Backend<M>> Env<M::Protocol> for Driver<'_, M, B> {
    /// Most senders know what kind of packet it is, which saves two jumps that are hard to predict.
    #[inline(always)]
    fn send(&mut self, to: NodeId, packet: Packet<M>) {
        let (transport, activity) =
            (M::Protocol::transport(&packet), M::Protocol::packet_activity(&packet));
        self.write(Input::Packet(self.running, packet));
        self.dispatch(to, transport, activity);
    }

    #[inline]
    fn signal(&mut self, to: NodeId, signal: Signal<M>) {
        self.orders.push_back((to, Order::Signal(signal)));
    }

    fn control(&mut self, node: NodeId, control: Control) {
        self.orders.push_back((node, Order::Control(control)));
    }

    #[inline(always)]
    fn set_timer(&mut self, timer: Timer<M>, after: Time) -> TimerId {
        self.write(Input::Timer(timer));
        self.backend.schedule(self.running, M::Protocol::timer_activity(timer), after)
    }

    #[inline(always)]
    fn draw_timer(&mut self, timer: Timer<M>, after: &Delay, label: Label) -> TimerId {
        self.write(Input::Timer(timer));
        self.draw(self.running, M::Protocol::timer_activity(timer), after, label)
    }

    #[inline(always)]
    fn cancel_timer(&mut self, timer: Timer<M>, id: TimerId) {
        self.backend.cancel(self.running, timer, id);
    }

    #[inline]
    fn chance(&mut self, label: Label, chance: Chance) -> bool {
        chance.certain().unwrap_or_else(|| self.backend.chance(label, chance))
    }

    fn pick(&mut self, label: Label, count: u32) -> u32 {
        if count > 1 { self.backend.pick(label, count) } else { 0 }
    }

    fn rarely(&mut self, label: Label) -> bool {
        self.backend.rarely(label)
    }

    fn count(&mut self, label: Label, cap: u32) -> u32 {
        self.backend.count(label, cap)
    }

    fn admit(&mut self, charges: &[Charge]) -> bool {
        let label = Label::new(self.model.part_of(self.running), Purpose::THROTTLE);
        self.backend.admit(Label { subject: self.subject, ..label }, charges)
    }

    fn must_wait(&mut self, charges: &[Charge], timer: Timer<M>) -> Option<TimerId> {
        let wait = self.backend.borrow(charges);
        self.wait(timer, wait)
    }

    fn spend(&mut self, charges: &[Charge]) {
        self.backend.borrow(charges);
    }

    fn spend_time(&mut self, meter: u32, timer: TimerId) {
        self.backend.spend_time(meter, timer);
    }

    fn awaits_room(&mut self, charges: &[Charge], timer: Timer<M>) -> bool {
        let wait = self.backend.time_to_room(charges);
        self.wait(timer, wait).is_some()
    }

    #[inline(always)]
    fn concerns(&mut self, subject: u32) {
        self.subject = Some(subject);
    }

    #[inline(always)]
    fn record(&mut self, fact: Fact<M>) {
        self.backend.record(self.running, fact);
    }

    fn fork(&mut self, fact: Fact<M>) -> Lineage {
        self.backend.fork(self.running, fact)
    }
}
