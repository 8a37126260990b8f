//! A plan brought to life: its nodes, its network and its faults, as one model for the engines.

mod losses;
mod supervisor;

use crate::apps::{
    LeaseIntake, LoadBalancer, LogIntake, PollIntake, Producer, PushIntake, Replica, Scaler, Sink,
    Workload,
};
use crate::design::{Balancing, Design, Intake, Place, Plan, Role, Sharing};
use crate::faults::Roster;
use crate::kernel::{Chance, Delay, Env, Input, Loss, Meter, Model, NodeId, PartId, Time, Timeout};
use crate::protocol::{Azure, Fact, Holding, Packet};
use crate::services::{CheckpointStore, ServiceNode};

#[derive(Debug)]
pub struct World {
    pub plan: Plan,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Supervisor(Roster),
    Service(ServiceNode),
    CheckpointStore(CheckpointStore),
    LoadBalancer(LoadBalancer),
    Scaler(Scaler),
    Sink(Sink),
    Workload(Workload),
    Producer(Producer),
    LeaseReplica(Replica<LeaseIntake>),
    LogReplica(Replica<LogIntake>),
    PushReplica(Replica<PushIntake>),
    PollReplica(Replica<PollIntake>),
}

impl World {
    pub fn new(design: Design) -> Self {
        Self { plan: Plan::new(design) }
    }

    fn node(&self, id: NodeId, role: Role) -> Node {
        let plan = &self.plan;
        match role {
            Role::Supervisor => Node::Supervisor(Roster::new(plan)),
            Role::Service(service) => Node::Service(ServiceNode::new(plan, service)),
            Role::CheckpointStore(service) => {
                Node::CheckpointStore(CheckpointStore::new(plan, service))
            }
            Role::LoadBalancer(consumer) => Node::LoadBalancer(LoadBalancer::new(id, consumer)),
            Role::Scaler(consumer) => Node::Scaler(Scaler::new(plan, id, consumer)),
            Role::Sink(sink) => Node::Sink(Sink::new(plan, sink)),
            Role::Workload(producer) => Node::Workload(Workload::new(id, producer)),
            Role::Producer(producer) => Node::Producer(Producer::new(id, producer)),
            Role::Replica(consumer, replica) => match plan.design.consumers[consumer].intake {
                Intake::Lease(_) => Node::LeaseReplica(Replica::new(plan, id, consumer, replica)),
                Intake::Log(_) => Node::LogReplica(Replica::new(plan, id, consumer, replica)),
                Intake::Push(_) => Node::PushReplica(Replica::new(plan, id, consumer, replica)),
                Intake::Poll(_) => Node::PollReplica(Replica::new(plan, id, consumer, replica)),
            },
        }
    }

    #[inline]
    fn store_beside<'a>(
        &self,
        id: usize,
        node_at: impl Fn(usize) -> &'a Node,
    ) -> Option<&'a CheckpointStore> {
        let Role::Service(service) = self.plan.roles[id] else { return None };
        let store = Some(self.plan.store_node(service)).filter(|&store| store != NodeId::GONE)?;
        if let Node::CheckpointStore(store) = node_at(store.index()) { Some(store) } else { None }
    }

    #[inline]
    pub fn has_backlog_at<'a>(&self, node_at: impl Fn(usize) -> &'a Node + Copy) -> bool {
        (0..self.plan.roles.len()).any(|id| match node_at(id) {
            Node::Service(service) => {
                service.has_backlog(&self.plan, self.store_beside(id, node_at))
            }
            // A deferred message waits for a receive, and the queue no longer counts it.
            Node::LeaseReplica(replica) => replica.holds_a_message(),
            Node::Supervisor(_)
            | Node::CheckpointStore(_)
            | Node::LoadBalancer(_)
            | Node::Scaler(_)
            | Node::Sink(_)
            | Node::Workload(_)
            | Node::Producer(_)
            | Node::LogReplica(_)
            | Node::PushReplica(_)
            | Node::PollReplica(_) => false,
        })
    }

    /// Visits every copy that a node or a packet holds.
    ///
    /// Checkpoints can move backwards, so what is pending cannot be tracked as a run goes.
    pub fn audit<'a, 'p>(
        &self,
        node_at: impl Fn(usize) -> &'a Node + Copy,
        packets: impl Iterator<Item = (NodeId, &'p Packet)>,
        visit: &mut impl FnMut(Holding),
    ) {
        let plan = &self.plan;
        for id in 0..plan.roles.len() {
            match node_at(id) {
                Node::Service(service) => {
                    service.audit(plan, self.store_beside(id, node_at), visit)
                }
                Node::Sink(sink) => sink.audit(plan, visit),
                Node::Producer(producer) => producer.audit(visit),
                Node::LeaseReplica(replica) => replica.audit(visit),
                Node::LogReplica(replica) => replica.audit(visit),
                Node::PushReplica(replica) => replica.audit(visit),
                Node::PollReplica(replica) => replica.audit(visit),
                Node::LoadBalancer(balancer) => balancer.audit(visit),
                Node::Supervisor(_)
                | Node::CheckpointStore(_)
                | Node::Scaler(_)
                | Node::Workload(_) => {}
            }
        }
        for (to, packet) in packets.filter(|(_, packet)| packet.body.carries()) {
            packet
                .body
                .envelopes()
                .for_each(|envelope| visit(Holding::Live(envelope.message, Place::Node(to))));
        }
    }
}

impl Model for World {
    type Protocol = Azure;
    type Node = Node;

    fn nodes(&self) -> Vec<Node> {
        (0..).zip(&self.plan.roles).map(|(id, &role)| self.node(NodeId(id), role)).collect()
    }

    #[inline]
    fn step(&self, node: &mut Node, input: Input<Azure>, env: &mut impl Env<Azure>) {
        let plan = &self.plan;
        match node {
            Node::Supervisor(roster) => supervisor::step(roster, plan, input, env),
            Node::Service(node) => node.step(plan, input, env),
            Node::CheckpointStore(node) => node.step(plan, input, env),
            Node::LoadBalancer(node) => node.step(plan, input, env),
            Node::Sink(node) => node.step(plan, input, env),
            Node::Workload(node) => node.step(plan, input, env),
            Node::Producer(node) => node.step(plan, input, env),
            Node::LeaseReplica(node) => node.step(plan, input, env),
            Node::LogReplica(node) => node.step(plan, input, env),
            Node::PushReplica(node) => node.step(plan, input, env),
            Node::PollReplica(node) => node.step(plan, input, env),
            Node::Scaler(node) => node.step(plan, input, env),
        }
    }

    fn part_names(&self) -> &[String] {
        &self.plan.part_names
    }

    fn part_of(&self, node: NodeId) -> PartId {
        self.plan.part(node)
    }

    #[inline]
    fn latency(&self) -> &Delay {
        &self.plan.design.latency
    }

    #[inline]
    fn loss(&self) -> Chance {
        self.plan.design.loss
    }

    fn meters(&self) -> &[Meter] {
        &self.plan.meters
    }

    fn timeout(&self, from: NodeId, to: NodeId, lost: &Packet) -> Option<Timeout<'_, Azure>> {
        losses::timeout(&self.plan, from, to, lost)
    }

    fn facts_of_loss(&self, to: NodeId, packet: &Packet, loss: Loss, record: impl FnMut(Fact)) {
        losses::facts(&self.plan, to, packet, loss, record);
    }

    fn has_backlog(&self, nodes: &[Node]) -> bool {
        self.has_backlog_at(|id| &nodes[id])
    }

    /// Long enough for a dead owner's records to expire and for every partition to change hands.
    fn settling_time(&self) -> Time {
        let design = &self.plan.design;
        let times = design.consumers.iter().filter_map(|consumer| {
            let (Intake::Log(intake), Some(source)) = (&consumer.intake, consumer.source) else {
                return None;
            };
            let is_swift =
                intake.balancing == Balancing::Greedy && intake.sharing != Sharing::StealOne;
            let claims =
                if is_swift { 0 } else { u64::from(design.most_partitions(source.service)) };
            Some(intake.ownership_expiry + intake.tick.range().1.times(2 + claims))
        });
        times.max().unwrap_or_default()
    }
}
