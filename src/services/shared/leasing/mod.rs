//! Queues that lend messages out under a lock: all of Service Bus, and Event Grid's pull delivery.

mod queue;

pub use queue::Line;
use queue::{Credit, Queue, Scope};

use crate::design::{FeedId, Plan, Way};
use crate::kernel::{Input, NodeId};
use crate::protocol::{
    Answer, Azure, Body, Call, Cause, Envelope, Fact, Holding, Io, Outages, Packet, Signal, Timer,
};
use crate::services::shared::admission;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Queues {
    service: usize,
    pub outages: Outages,
    /// Of all that they hold, dead letters too.
    pub bytes: u64,
    /// One for each feed of the service.
    queues: Vec<Queue>,
}

impl Queues {
    pub fn new(plan: &Plan, service: usize) -> Self {
        let queues = plan.feeds_of(service).map(|_| Queue::default()).collect();
        Self { service, outages: Outages::default(), bytes: 0, queues }
    }

    /// `cause` is why a dead letter is one.
    #[inline(always)]
    pub fn enqueue(
        &mut self,
        plan: &Plan,
        feed: FeedId,
        envelope: Envelope,
        cause: Option<Cause>,
        env: &mut impl Io,
    ) {
        self.with(plan, feed, env, |queue, scope| queue.enqueue(scope, envelope, cause));
    }

    #[inline(always)]
    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(from, packet) => self.on_packet(plan, from, packet, env),
            Input::Timer(timer) => self.on_timer(plan, timer, env),
            Input::Signal(signal) => self.on_signal(plan, signal, env),
            _ => {}
        }
    }

    fn on_timer(&mut self, plan: &Plan, timer: Timer, env: &mut impl Io) {
        let (Timer::MessageLock { feed, .. }
        | Timer::TimeToLive { feed, .. }
        | Timer::SessionLock { feed, .. }
        | Timer::SessionIdle { feed, .. }
        | Timer::Linger(feed)) = timer
        else {
            return;
        };
        self.with(plan, feed, env, |queue, scope| match timer {
            Timer::MessageLock { sequence, .. } => queue.expire_lock(scope, sequence),
            Timer::TimeToLive { number, .. } => queue.outlive(scope, number),
            Timer::SessionLock { key, .. } => queue.expire_session(scope, key),
            Timer::SessionIdle { key, .. } => queue.end_wait(scope, key, Answer::Empty),
            _ => queue.send_batch(scope),
        });
    }

    fn on_signal(&mut self, plan: &Plan, signal: Signal, env: &mut impl Io) {
        let feeds =
            plan.feeds_of(self.service).filter(|&feed| plan.subscription(feed).leasing.is_some());
        match signal {
            Signal::Outage { begins, dead_letters: false } => {
                self.outages.change(begins);
                feeds.for_each(|feed| {
                    self.with(plan, feed, env, |queue, scope| queue.serve_held_sessions(scope))
                });
            }
            Signal::Closed(node) => {
                feeds.for_each(|feed| {
                    self.with(plan, feed, env, |queue, scope| queue.forget_receiver(scope, node))
                });
            }
            Signal::Bounced { feed, envelope, cause } => {
                self.with(plan, feed, env, |queue, scope| queue.bury(scope, envelope, cause.0));
            }
            Signal::Measure { scaler, feed: Some(feed), counts_in_flight, .. } => {
                let messages = self.queues[plan.feed(feed).position].backlog(counts_in_flight);
                env.signal(scaler, Signal::Backlog { messages, partitions: 0 });
            }
            _ => {}
        }
    }

    /// Why a request that names messages or locks is refused, if it is.
    #[inline(always)]
    fn refusal(&self, plan: &Plan, count: usize, env: &mut impl Io) -> Option<Answer> {
        if self.outages.is_down() {
            return Some(Answer::Unavailable);
        }
        let credits = plan.design.services[self.service].credits_per_settlement;
        if credits > 0
            && !admission::admits(plan, self.service, Way::Out, (credits * count as u64, 0), env)
        {
            return Some(Answer::Busy);
        }
        env.record(Fact::Billed(count as u64));
        None
    }

    #[inline]
    fn on_packet(
        &mut self,
        plan: &Plan,
        from: NodeId,
        Packet { call, body }: Packet,
        env: &mut impl Io,
    ) {
        let reply = |held| if held { Answer::Ok } else { Answer::LockLost };
        match (call, body) {
            // The SDKs repeat a receive through an outage without end, which comes to waiting.
            (Call::Receive(slot), Body::Receive(receive)) if from != NodeId::GONE => {
                if !admission::admits(plan, self.service, Way::Out, (1, 0), env) {
                    return env.answer(from, call, Answer::Busy);
                }
                let credit = Credit { node: from, slot, receive };
                self.with(plan, receive.feed, env, |queue, scope| queue.receive(scope, credit));
            }
            (_, Body::Withdraw { feed, .. }) => {
                self.with(plan, feed, env, |queue, scope| queue.withdraw(scope, from))
            }
            (Call::Settle(slot), Body::Settle { feed, how, leases }) => {
                if let Some(answer) = self.refusal(plan, leases.len(), env) {
                    for lease in leases {
                        env.record(Fact::Interrupted {
                            envelope: lease.envelope,
                            feed,
                            cause: Cause::AckFailed,
                        });
                    }
                    return env.answer(from, call, answer);
                }
                self.with(plan, feed, env, |queue, scope| {
                    let settled = leases
                        .iter()
                        .filter(|&&lease| queue.settle(scope, (from, slot), lease, how));
                    let answer = reply(settled.count() == leases.len());
                    scope.env.answer(from, call, answer);
                });
            }
            (Call::Renew { slot, .. }, Body::Renew { feed, session, leases }) => {
                if let Some(answer) = self.refusal(plan, leases.len().max(1), env) {
                    return env.answer(from, call, answer);
                }
                self.with(plan, feed, env, |queue, scope| {
                    let renewed = match session {
                        Some(key) => queue.renew_session(scope, (from, slot), key),
                        None => {
                            leases.iter().filter(|&&lease| queue.renew_lock(scope, lease)).count()
                                > 0
                        }
                    };
                    scope.env.answer(from, call, reply(renewed));
                });
            }
            _ if self.outages.is_down() => env.answer(from, call, Answer::Unavailable),
            (Call::CloseSession(slot), Body::CloseSession { feed, key }) => {
                env.answer(from, call, Answer::Ok);
                self.with(plan, feed, env, |queue, scope| {
                    queue.close_session(scope, (from, slot), key)
                });
            }
            _ => {}
        }
    }

    /// Acts on one queue, then hands out whatever that has made deliverable.
    #[inline(always)]
    fn with<E: Io>(
        &mut self,
        plan: &Plan,
        feed: FeedId,
        env: &mut E,
        act: impl FnOnce(&mut Queue, &mut Scope<E>),
    ) {
        let scope = &mut Scope::new(plan, feed, !self.outages.is_down(), &mut self.bytes, env);
        let queue = &mut self.queues[plan.feed(feed).position];
        act(queue, scope);
        queue.dispatch(scope);
        if plan.feed(feed).dead_letters.is_some() {
            self.pass_on_dead_letters(plan, feed, env);
        }
    }

    #[inline(never)]
    fn pass_on_dead_letters(&mut self, plan: &Plan, feed: FeedId, env: &mut impl Io) {
        for (envelope, cause) in
            std::mem::take(&mut self.queues[plan.feed(feed).position].dead_letters)
        {
            self.bytes -= plan.size_of(envelope.message);
            plan.feed(feed)
                .dead_letters
                .into_iter()
                .for_each(|reader| self.enqueue(plan, reader, envelope, Some(cause.0), env));
        }
    }

    pub fn audit(&self, plan: &Plan, visit: &mut impl FnMut(Holding)) {
        for (feed, queue) in plan.feeds_of(self.service).zip(&self.queues) {
            queue.audit(plan, feed, visit);
        }
    }

    pub fn has_backlog(&self, plan: &Plan) -> bool {
        let mut queues = plan.feeds_of(self.service).zip(&self.queues);
        queues.any(|(feed, queue)| queue.backlog(true) > 0 && !plan.feed(feed).readers.is_empty())
    }
}
