//! What each kind of fault does when it strikes, and when it is mended.

use super::{Phase, Scope, Supervisor};
use crate::design::{Facility, FaultKind, Peer, Plan, Processes, Role, When, Which};
use crate::kernel::{Control, Delay, Label, NodeId, Peers, Purpose, Time};
use crate::protocol::{Io, Moment, Signal, Timer, purpose};

impl<E: Io> Scope<'_, E> {
    fn label(&self, fault: u16, purpose: Purpose) -> Label {
        Label::new(self.plan.fault_part(usize::from(fault)), purpose)
    }
}

impl Supervisor {
    /// Replaces the first running replica from node `first` on.
    pub(super) fn deploy_from(&mut self, scope: &mut Scope<impl Io>, fault: u16, first: u32) {
        let FaultKind::Deploy { consumer, grace } =
            scope.plan.design.faults[usize::from(fault)].kind
        else {
            return;
        };
        for node in scope.plan.replica_nodes(consumer).filter(|node| node.0 >= first) {
            if self.stop(scope, node, grace, None, Some(fault)) {
                self.process(scope.plan, node).holds += 1;
                return;
            }
        }
    }

    pub(super) fn strike(&mut self, scope: &mut Scope<impl Io>, fault: u16) {
        let spec = &scope.plan.design.faults[usize::from(fault)];
        let victim = match spec.kind {
            FaultKind::Scale { consumer, .. } => Some(self.fleets[consumer].size as u16),
            ref kind => match kind.processes() {
                Some(Processes::Replicas(consumer, Which::Any)) => Some(
                    scope.env.pick(scope.label(fault, purpose::REPLICA), self.fleets[consumer].size)
                        as u16,
                ),
                _ => None,
            },
        };
        for node in victims(scope.plan, &spec.kind, victim) {
            scope.env.tell(None, Moment::FaultBegan { fault: usize::from(fault), node });
            self.harm(scope, fault, node);
        }
        if let Some(length) =
            spec.lasts.as_ref().filter(|_| !matches!(spec.kind, FaultKind::Deploy { .. }))
        {
            scope.env.draw_timer(
                Timer::Mend { fault, victim },
                length,
                scope.label(fault, purpose::FAULT_LENGTH),
            );
        }
    }

    fn harm(&mut self, scope: &mut Scope<impl Io>, fault: u16, node: NodeId) {
        let plan = scope.plan;
        match &plan.design.faults[usize::from(fault)].kind {
            FaultKind::Crash(_) => {
                self.process(plan, node).holds += 1;
                self.kill(scope, node);
            }
            &FaultKind::Stop { grace, status, .. } => {
                self.process(plan, node).holds += 1;
                self.stop(scope, node, grace, status, None);
            }
            FaultKind::Pause(_) => {
                let process = self.process(plan, node);
                process.pauses += u32::from(process.phase != Phase::Down);
                // A pause on top of another may end before that one does.
                let (is_first, length) = (
                    process.pauses == 1,
                    plan.design.faults[usize::from(fault)].lasts.as_ref().map(Delay::range),
                );
                if process.pauses > 0 {
                    scope.env.control(
                        node,
                        Control::Pause(length.map(|(least, most)| {
                            (if is_first { least } else { Time::ZERO }, most)
                        })),
                    );
                }
            }
            FaultKind::Isolate { from, .. } => {
                scope.env.control(node, Control::Isolate(peers(plan, node, from)))
            }
            FaultKind::LoseReply { from, .. } => {
                scope.env.control(node, Control::LoseNextReply(peers(plan, node, from)))
            }
            &FaultKind::Outage(facility) => signal_outage(scope, facility, true),
            &FaultKind::Scale { consumer, replicas } => {
                match plan.design.faults[usize::from(fault)].lasts {
                    Some(_) => self.fleets[consumer].passing_faults += 1,
                    None => self.fleets[consumer].usual_size = replicas,
                }
                self.scale(scope, consumer, replicas);
            }
            FaultKind::Deploy { .. } => self.deploy_from(scope, fault, 0),
            &FaultKind::AddPartitions { hub, partitions } => {
                for node in [plan.service_node(hub), plan.store_node(hub)] {
                    scope.env.signal(node, Signal::AddPartitions(partitions as u16));
                }
            }
        }
    }

    pub(super) fn mend(&mut self, scope: &mut Scope<impl Io>, fault: u16, victim: Option<u16>) {
        let (plan, kind) = (scope.plan, &scope.plan.design.faults[usize::from(fault)].kind);
        for node in victims(plan, kind, victim) {
            scope.env.tell(None, Moment::FaultEnded { fault: usize::from(fault), node });
            match kind {
                FaultKind::Crash(_) | FaultKind::Stop { .. } => self.release(scope, node),
                FaultKind::Pause(_) => {
                    let process = self.process(plan, node);
                    if process.pauses == 1 {
                        scope.env.control(node, Control::Resume);
                    }
                    process.pauses = process.pauses.saturating_sub(1);
                    self.pass_on_stop(scope, node);
                }
                FaultKind::Isolate { from, .. } => {
                    scope.env.control(node, Control::Reconnect(peers(plan, node, from)))
                }
                &FaultKind::Outage(facility) => signal_outage(scope, facility, false),
                &FaultKind::Scale { consumer, .. } => {
                    let fleet = &mut self.fleets[consumer];
                    fleet.passing_faults -= 1;
                    let size = victim
                        .filter(|_| fleet.passing_faults > 0)
                        .map_or(fleet.usual_size, u32::from);
                    self.scale(scope, consumer, size);
                }
                FaultKind::LoseReply { .. }
                | FaultKind::Deploy { .. }
                | FaultKind::AddPartitions { .. } => {}
            }
        }
    }
}

pub(super) fn schedule(scope: &mut Scope<impl Io>, fault: u16) {
    let (timer, wait) = match &scope.plan.design.faults[usize::from(fault)].when {
        When::At(time) => (Timer::Strike(fault), time),
        When::Every(gap) => (Timer::StrikeAgain(fault), gap),
        When::AnyMoment => return,
    };
    scope.env.draw_timer(timer, wait, scope.label(fault, purpose::FAULT_START));
}

pub(super) fn start_replacement(scope: &mut Scope<impl Io>, fault: u16, node: NodeId) {
    let usual = Delay::fixed(scope.plan.design.platform.restart_delay);
    let gap = scope.plan.design.faults[usize::from(fault)].lasts.as_ref().unwrap_or(&usual);
    scope.env.tell(None, Moment::Restarting(node));
    scope.env.draw_timer(
        Timer::Replaced { fault, node },
        gap,
        scope.label(fault, purpose::FAULT_LENGTH),
    );
}

fn signal_outage(scope: &mut Scope<impl Io>, facility: Facility, begins: bool) {
    let dead_letters = matches!(facility, Facility::DeadLetters(_));
    scope.env.signal(scope.plan.facility_node(facility), Signal::Outage { begins, dead_letters });
}

/// The nodes that a fault acts on. One that concerns a whole consumer acts on the supervisor.
fn victims(plan: &Plan, kind: &FaultKind, drawn: Option<u16>) -> Vec<NodeId> {
    match (kind, kind.processes()) {
        (_, Some(Processes::Producer(producer))) => vec![plan.producer_node(producer)],
        (_, Some(Processes::Replicas(consumer, which))) => {
            let mut replicas = plan.replica_nodes(consumer);
            match which {
                Which::All => replicas.collect(),
                Which::Any => replicas.nth(drawn.map_or(0, usize::from)).into_iter().collect(),
                Which::One(replica) => replicas.nth(replica as usize).into_iter().collect(),
            }
        }
        (&FaultKind::Outage(facility), _) => vec![plan.facility_node(facility)],
        _ => vec![Plan::SUPERVISOR],
    }
}

/// An endpoint's callers all reach it through its load balancer, so that stands in for them.
fn peers(plan: &Plan, node: NodeId, from: &Option<Vec<Peer>>) -> Peers {
    let own_balancer = match plan.roles[node.index()] {
        Role::Replica(consumer, _) => plan.load_balancer_node(consumer),
        _ => NodeId::GONE,
    };
    let is_caller = |peer: Peer| match (plan.roles[node.index()], peer) {
        (Role::Replica(me, _), Peer::Facility(Facility::Service(service))) => {
            plan.design.consumers[me].source.is_some_and(|source| source.service == service)
        }
        (Role::Replica(..), Peer::Consumer(other)) => plan.peers_of(other).contains(&own_balancer),
        _ => false,
    };
    let nodes = from.as_ref()?.iter().flat_map(|&peer| {
        let direct = match peer {
            Peer::Facility(facility) => plan.facility_node(facility),
            Peer::Consumer(consumer) => plan.load_balancer_node(consumer),
        };
        [direct, if is_caller(peer) { own_balancer } else { NodeId::GONE }]
    });
    Some(nodes.filter(|&peer| peer != NodeId::GONE).collect())
}
