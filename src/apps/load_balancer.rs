//! Passes each HTTP request to one living replica, and its answer back.

use crate::design::{Intake, Place, Plan, Role};
use crate::kernel::{Input, Label, NodeId, Time, TimerId, Window};
use crate::protocol::{
    Answer, Azure, Batch, Body, Call, Envelope, Holding, Io, Moment, Packet, Signal, Timer, purpose,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoadBalancer {
    node: NodeId,
    consumer: usize,
    /// Sorted.
    replicas: Vec<NodeId>,
    /// What the endpoint answers while it is stopped, if a fault said so.
    stopped_status: Option<u16>,
    /// Numbers are not used twice, since an answer may come long after its caller gave up.
    requests: Window<Request>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Request {
    caller: NodeId,
    call: Call,
    replica: NodeId,
    replica_died: bool,
    /// What it carries, while it waits for a replica to be scaled out.
    held: Batch<Envelope>,
    patience: TimerId,
}

/// How long an answer is of any use to the caller.
fn patience_of(plan: &Plan, caller: NodeId) -> Option<Time> {
    match *plan.roles.get(caller.index())? {
        Role::Service(service) => plan.design.services[service].push_patience,
        _ => plan.sdk_of(caller)?.http_timeout.as_fixed(),
    }
}

/// The replica that a request is addressed to, if it comes from that replica's own subscription.
fn own_endpoint(plan: &Plan, call: Call) -> Option<NodeId> {
    let Call::Push { feed, .. } = call else { return None };
    let feed = plan.feed(feed);
    plan.replica_nodes(feed.readers[0]).nth(feed.replica? as usize)
}

impl LoadBalancer {
    pub fn new(node: NodeId, consumer: usize) -> Self {
        Self {
            node,
            consumer,
            replicas: Vec::new(),
            stopped_status: None,
            requests: Window::default(),
        }
    }

    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(caller, Packet { call, body }) => match (call, body) {
                (_, Body::Http(batch)) => self.forward(plan, caller, call, batch, env),
                (Call::Forward(number), Body::Answer(answer)) => self.finish(number, answer, env),
                (_, Body::HangUp(node)) => {
                    for number in
                        self.numbers(|request| request.replica == node && request.replica_died)
                    {
                        self.finish(
                            number,
                            Answer::Status(plan.design.platform.status_on_crash),
                            env,
                        );
                    }
                }
                _ => {}
            },
            Input::Timer(Timer::Patience(number)) => self.finish(number, Answer::TimedOut, env),
            Input::Signal(Signal::Ready(node)) => {
                self.replicas.insert(self.replicas.partition_point(|&other| other < node), node);
                self.stopped_status = None;
                for number in self.numbers(|request| !request.held.is_empty()) {
                    if let Some(request) = self.requests.get_mut(number) {
                        request.replica = node;
                        env.post(
                            node,
                            Call::Forward(number),
                            Body::Http(std::mem::take(&mut request.held)),
                        );
                    }
                }
            }
            Input::Signal(Signal::Leaving { node, status }) => {
                self.replicas.retain(|&other| other != node);
                self.stopped_status = status;
            }
            Input::Signal(Signal::Measure { scaler, .. }) => {
                env.signal(
                    scaler,
                    Signal::Backlog {
                        messages: self.requests.iter().count() as u32,
                        partitions: 0,
                    },
                );
            }
            Input::Signal(Signal::Closed(node)) => {
                self.replicas.retain(|&other| other != node);
                for request in self.requests.values_mut() {
                    request.replica_died |= request.replica == node;
                    if request.caller == node {
                        request.caller = NodeId::GONE;
                    }
                }
            }
            _ => {}
        }
    }

    fn forward(
        &mut self,
        plan: &Plan,
        caller: NodeId,
        call: Call,
        batch: Batch<Envelope>,
        env: &mut impl Io,
    ) {
        let candidates = match own_endpoint(plan, call) {
            Some(owner) => self
                .replicas
                .binary_search(&owner)
                .map_or(&[][..], |found| &self.replicas[found..=found]),
            None => &self.replicas,
        };
        let spec = &plan.design.consumers[self.consumer];
        if candidates.is_empty() && (spec.autoscale.is_none() || self.stopped_status.is_some()) {
            env.tell(batch[0].message, Moment::NoReplica);
            let status = self.stopped_status.unwrap_or(plan.design.platform.status_without_replica);
            return env.answer(caller, call, Answer::Status(status));
        }
        let label = Label::new(plan.part(self.node), purpose::REPLICA).about(batch[0].message.0);
        let replica = candidates
            .get(env.pick(label, candidates.len() as u32) as usize)
            .copied()
            .unwrap_or(NodeId::GONE);
        let limit = if let Intake::Push(push) = &spec.intake { push.answer_limit } else { None };
        let (number, wait) =
            (self.requests.next_number(), patience_of(plan, caller).into_iter().chain(limit).min());
        let patience =
            wait.map(|wait| env.set_timer(Timer::Patience(number), wait)).unwrap_or_default();
        let mut request =
            Request { caller, call, replica, replica_died: false, held: batch, patience };
        if replica != NodeId::GONE {
            env.post(replica, Call::Forward(number), Body::Http(std::mem::take(&mut request.held)));
        }
        self.requests.push(request);
    }

    pub fn audit(&self, visit: &mut impl FnMut(Holding)) {
        let held = self.requests.iter().flat_map(|(_, request)| &request.held);
        held.for_each(|envelope| visit(Holding::Live(envelope.message, Place::Node(self.node))));
    }

    fn finish(&mut self, number: u32, answer: Answer, env: &mut impl Io) {
        if let Some(request) = self.requests.remove(number) {
            env.cancel_timer(Timer::Patience(number), request.patience);
            env.answer(request.caller, request.call, answer);
        }
    }

    fn numbers(&self, wanted: impl Fn(&Request) -> bool) -> Vec<u32> {
        self.requests
            .iter()
            .filter(|(_, request)| wanted(request))
            .map(|(number, _)| number)
            .collect()
    }
}
