//! A Service Bus queue, or a topic with its subscriptions: what it accepts, and when it stores it.

mod consumers;
mod duplicates;
mod keys;

use duplicates::History;

use crate::design::{Place, Plan, Service};
use crate::kernel::{Input, Slots, Time, Unseen};
use crate::protocol::{
    Answer, Azure, Body, Cause, Envelope, Holding, Io, MessageId, Moment, Packet, Signal, Timer,
};
use crate::services::kind::{Broker, Kind};
use crate::services::shared::admission;
use crate::services::shared::checkpoints::CheckpointStore;
use crate::services::shared::leasing::Queues;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServiceBus {
    service: usize,
    /// What a sent message costs in credits: one, and one for each filter.
    weight: u64,
    history: History,
    scheduled: Slots<Envelope>,
    queues: Queues,
}

impl Broker for ServiceBus {
    const KIND: Kind = keys::KIND;

    fn new(plan: &Plan, service: usize) -> Self {
        let filters =
            plan.feeds_of(service).filter(|&feed| plan.feed(feed).dead_letters_of.is_none());
        let weight =
            1 + filters.map(|feed| plan.subscription(feed).rules.len() as u64).sum::<u64>();
        Self {
            service,
            weight,
            history: History::default(),
            scheduled: Slots::default(),
            queues: Queues::new(plan, service),
        }
    }

    #[inline]
    fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(from, Packet { call, body: Body::Publish(batch, posting) }) => {
                let refusal = self
                    .refusal(plan, &batch)
                    .or_else(|| admission::refusal(plan, self.service, &batch, self.weight, env));
                env.answer(from, call, refusal.unwrap_or(Answer::Ok));
                for &envelope in batch.iter().filter(|_| refusal.is_none()) {
                    self.accept(plan, envelope, posting.delay(), env);
                }
            }
            Input::Signal(Signal::Forward { from, envelope }) => {
                match self.refusal(plan, &[envelope]) {
                    None => self.accept(plan, envelope, None, env),
                    Some(_) => {
                        let bounce = Signal::Bounced {
                            feed: from,
                            envelope,
                            cause: Unseen(Cause::ForwardingFailed),
                        };
                        env.signal(plan.service_node(plan.feed(from).service), bounce);
                    }
                }
            }
            Input::Timer(Timer::Scheduled(slot)) => {
                if let Some(envelope) = self.scheduled.remove(slot) {
                    self.queues.bytes -= plan.size_of(envelope.message);
                    self.store(plan, envelope, env);
                }
            }
            Input::Timer(Timer::DuplicateWindow) => self.history.forget_oldest(),
            other => self.queues.step(plan, other, env),
        }
    }

    fn audit(&self, plan: &Plan, _: Option<&CheckpointStore>, visit: &mut impl FnMut(Holding)) {
        for (_, envelope) in self.scheduled.iter() {
            visit(Holding::Live(envelope.message, Place::Node(plan.service_node(self.service))));
        }
        self.queues.audit(plan, visit);
    }

    fn has_backlog(&self, plan: &Plan, _: Option<&CheckpointStore>) -> bool {
        self.queues.has_backlog(plan)
    }
}

impl ServiceBus {
    #[inline(always)]
    fn settings<'a>(&self, plan: &'a Plan) -> &'a Service {
        &plan.design.services[self.service]
    }

    #[inline(always)]
    fn refusal(&self, plan: &Plan, batch: &[Envelope]) -> Option<Answer> {
        let bus = self.settings(plan);
        let needs_session = matches!(&bus.subscriptions[..], [only] if only.is_default() && only.leasing.as_ref().is_some_and(|leasing| leasing.sessions));
        let needs_route = bus.is_partitioned && bus.duplicate_window.is_some();
        let is_invalid = |one: &Envelope| {
            !one.keyed && (needs_session || (needs_route && one.id == MessageId::NONE))
        };
        if self.queues.outages.is_down() {
            Some(Answer::Unavailable)
        } else if batch.iter().any(is_invalid) {
            Some(Answer::Invalid)
        } else {
            let size = self.queues.bytes + admission::size_of(plan, batch);
            bus.max_size.is_some_and(|most| size > most).then_some(Answer::Full)
        }
    }

    #[inline(always)]
    fn accept(
        &mut self,
        plan: &Plan,
        mut envelope: Envelope,
        delay: Option<Time>,
        env: &mut impl Io,
    ) {
        admission::bill(plan, self.service, envelope.message, env);
        // The broker fills in a missing id, so a resend without one never matches.
        if envelope.id == MessageId::NONE {
            envelope.id = env.fresh_id(plan, envelope.message);
        }
        if self
            .settings(plan)
            .duplicate_window
            .is_some_and(|window| !self.history.admit(envelope, window, env))
        {
            env.tell(envelope.message, Moment::DiscardedAsDuplicate);
            env.drop_copy(
                envelope,
                Place::Node(plan.service_node(self.service)),
                Cause::DiscardedAsDuplicate,
            );
        } else if let Some(delay) = delay {
            env.tell(envelope.message, Moment::Scheduled(delay));
            self.queues.bytes += plan.size_of(envelope.message);
            env.set_timer(Timer::Scheduled(self.scheduled.insert(envelope)), delay);
        } else {
            self.store(plan, envelope, env);
        }
    }

    #[inline]
    fn store(&mut self, plan: &Plan, envelope: Envelope, env: &mut impl Io) {
        env.tell(envelope.message, Moment::Stored);
        admission::fan_out(plan, self.service, envelope, env, |env, feed, copy| {
            self.queues.enqueue(plan, feed, copy, None, env)
        });
    }
}
