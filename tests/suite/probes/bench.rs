//! A world in which only the services run. A test plays the clients and the network.

use std::collections::BTreeMap;
use std::path::Path;

use brokerlab::design::{FeedId, Message, Plan};
use brokerlab::kernel::{
    Chance, Charge, Control, Delay, Env, Input, Label, Lineage, Lots, Model, NodeId, Time, TimerId,
};
use brokerlab::protocol::{
    Answer, Azure, Body, Call, Envelope, Fact, Lease, MessageId, Packet, Posting, Signal, Timer,
};
use brokerlab::scenario::{Scenario, Selection};
use brokerlab::world::{Node, World};

pub const FEED: FeedId = FeedId(0);
pub const OK: Option<Body> = Some(Body::Answer(Answer::Ok));

pub struct Bench {
    world: World,
    nodes: Vec<Node>,
    desk: Desk,
}

/// Takes the least of every time and the first of every choice, and has no quotas.
#[derive(Default)]
struct Desk {
    now: Time,
    running: NodeId,
    timers: Vec<(Time, NodeId, Timer)>,
    /// With the sender and the receiver.
    mail: Vec<(NodeId, NodeId, Packet)>,
    counts: BTreeMap<Label, u32>,
    facts: Vec<(Time, Fact)>,
    is_unlucky: bool,
}

impl Bench {
    /// `parts` has the services, and a consumer `w` whose replicas lend the test their addresses.
    pub fn new(parts: &str) -> Self {
        let text = format!(
            "{parts}\nconsumer.w.replicas = 8\nconsumer.w.handler = [{{ write = 'db' }}]\nsink.db = {{}}"
        );
        let scenario = Scenario::parse(Path::new("probe.toml"), &text, &Selection::default())
            .unwrap_or_else(|problems| panic!("{problems}"));
        let world = World::new(scenario.points[0].design.clone());
        Self { nodes: world.nodes(), world, desk: Desk::default() }
    }

    pub fn plan(&self) -> &Plan {
        &self.world.plan
    }

    pub fn client(&self, number: usize) -> NodeId {
        self.plan().replica_nodes(0).nth(number).unwrap()
    }

    pub fn service(&self, number: usize) -> NodeId {
        self.plan().service_node(number)
    }

    pub fn facts(&self) -> &[(Time, Fact)] {
        &self.desk.facts
    }

    fn step(&mut self, node: NodeId, input: Input<Azure>) {
        self.desk.running = node;
        self.world.step(&mut self.nodes[node.index()], input, &mut self.desk);
    }

    /// From now on, what Azure rarely does it always does.
    pub fn turn_unlucky(&mut self) {
        self.desk.is_unlucky = true;
    }

    pub fn signal(&mut self, node: NodeId, signal: Signal) {
        self.step(node, Input::Signal(signal));
    }

    /// Fires the timers that are due by that second.
    pub fn at(&mut self, second: u64) -> &mut Self {
        let end = Time::seconds(second);
        while let Some(next) = (0..self.desk.timers.len())
            .min_by_key(|&timer| self.desk.timers[timer].0)
            .filter(|&timer| self.desk.timers[timer].0 <= end)
        {
            let (due, node, timer) = self.desk.timers.remove(next);
            self.desk.now = due;
            self.step(node, Input::Timer(timer));
        }
        self.desk.now = end;
        self
    }

    /// The oldest packet on its way to the node, with its sender.
    pub fn intercept(&mut self, to: NodeId) -> Option<(NodeId, Packet)> {
        let position = self.desk.mail.iter().position(|(_, receiver, _)| *receiver == to)?;
        let (from, _, packet) = self.desk.mail.remove(position);
        Some((from, packet))
    }

    pub fn reply_to(&mut self, client: NodeId) -> Option<Body> {
        self.intercept(client).map(|(_, packet)| packet.body)
    }

    /// `None` if the request has to wait for its answer.
    pub fn ask(&mut self, from: NodeId, to: NodeId, call: Call, body: Body) -> Option<Body> {
        self.step(to, Input::Packet(from, Packet { call, body }));
        self.reply_to(from)
    }

    pub fn publish(&mut self, service: usize, message: u32, posting: Posting) -> Option<Body> {
        let message = Message(message);
        let keyed = self.plan().producer_of(message).sends_keys();
        let envelope =
            Envelope { message, lineage: Lineage::default(), id: MessageId::NONE, keyed, hops: 0 };
        self.ask(
            self.plan().producer_node(0),
            self.service(service),
            Call::Send(0),
            Body::Publish([envelope].into(), posting),
        )
    }
}

pub fn answer(answer: Answer) -> Option<Body> {
    Some(Body::Answer(answer))
}

pub fn leases(reply: Option<Body>) -> Vec<Lease> {
    match reply {
        Some(Body::Leases(leases)) => leases.to_vec(),
        None | Some(Body::Answer(Answer::Empty)) => Vec::new(),
        other => panic!("a receive was answered with {other:?}"),
    }
}

impl Lots for Desk {
    fn chance_once(&mut self, _: Label, _: Chance) -> bool {
        false
    }

    fn pick_once(&mut self, _: Label, _: u32) -> u32 {
        0
    }
}

impl Env<Azure> for Desk {
    fn send(&mut self, to: NodeId, packet: Packet) {
        self.mail.push((self.running, to, packet));
    }

    fn signal(&mut self, _: NodeId, signal: Signal) {
        panic!("no probe expects {signal:?}");
    }

    fn control(&mut self, _: NodeId, control: Control) {
        panic!("no probe expects {control:?}");
    }

    fn set_timer(&mut self, timer: Timer, after: Time) -> TimerId {
        self.timers.push((self.now + after, self.running, timer));
        TimerId::default()
    }

    fn draw_timer(&mut self, timer: Timer, after: &Delay, _: Label) -> TimerId {
        self.set_timer(timer, after.range().0)
    }

    fn cancel_timer(&mut self, timer: Timer, _: TimerId) {
        self.timers.retain(|&(_, node, other)| (node, other) != (self.running, timer));
    }

    fn chance(&mut self, _: Label, _: Chance) -> bool {
        false
    }

    fn pick(&mut self, _: Label, _: u32) -> u32 {
        0
    }

    fn rarely(&mut self, _: Label) -> bool {
        self.is_unlucky
    }

    fn count(&mut self, label: Label, cap: u32) -> u32 {
        let count = self.counts.entry(label).or_default();
        std::mem::replace(count, cap.min(*count + 1))
    }

    fn admit(&mut self, _: &[Charge]) -> bool {
        true
    }

    fn must_wait(&mut self, _: &[Charge], _: Timer) -> Option<TimerId> {
        None
    }

    fn spend(&mut self, _: &[Charge]) {}

    fn spend_time(&mut self, _: u32, _: TimerId) {}

    fn awaits_room(&mut self, _: &[Charge], _: Timer) -> bool {
        false
    }

    fn concerns(&mut self, _: u32) {}

    fn record(&mut self, fact: Fact) {
        self.facts.push((self.now, fact));
    }

    fn fork(&mut self, fact: Fact) -> Lineage {
        self.record(fact);
        Lineage::default()
    }
}
