//! The messages of one queue or subscription, and the receivers that wait for them.

mod endings;
mod locks;
mod sessions;

use std::collections::VecDeque;

use sessions::Sessions;

use crate::design::{FeedId, Leasing, Place, Plan, Way};
use crate::kernel::{Label, NodeId, TimerId, Unseen, Window};
use crate::protocol::{
    Answer, Batch, Body, Call, Cause, Envelope, Holding, Io, Lease, Receive, Timer, Wish, purpose,
};
use crate::services::shared::admission::time_to_live;

/// What a queue's rules need to know and to act through.
pub struct Scope<'a, E> {
    pub plan: &'a Plan,
    pub feed: FeedId,
    pub service: usize,
    pub settings: &'a Leasing,
    /// Set if this is a dead-letter queue, which has no sessions, no expiry and no delivery limit.
    pub dead_letters_of: Option<FeedId>,
    /// False during an outage.
    pub open: bool,
    pub bytes: &'a mut u64,
    pub env: &'a mut E,
}

impl<'a, E: Io> Scope<'a, E> {
    #[inline(always)]
    pub fn new(
        plan: &'a Plan,
        feed: FeedId,
        open: bool,
        bytes: &'a mut u64,
        env: &'a mut E,
    ) -> Self {
        let (spec, settings) = (plan.feed(feed), plan.subscription(feed).leasing.as_ref());
        let settings = settings.expect("only leasing subscriptions have queues");
        Self {
            plan,
            feed,
            service: spec.service,
            settings,
            dead_letters_of: spec.dead_letters_of,
            open,
            bytes,
            env,
        }
    }

    #[inline]
    pub fn has_sessions(&self) -> bool {
        self.settings.sessions && self.dead_letters_of.is_none()
    }

    /// The receive has paid for one message, and the rest are charged now.
    #[inline(always)]
    pub fn hand_over(&mut self, credit: Credit, leases: Batch<Lease>) {
        if leases.len() > 1 {
            self.env.spend(&self.plan.charges(self.service, Way::Out, leases.len() as u64 - 1, 0));
        }
        self.env.post(credit.node, Call::Receive(credit.slot), Body::Leases(leases));
    }
}

/// A receive that waits for its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Credit {
    pub node: NodeId,
    pub slot: u16,
    pub receive: Receive,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub envelope: Envelope,
    pub deliveries: u16,
    pub state: State,
    pub is_deferred: bool,
    /// Its time to live is over, but a lock, a deferral or a session has kept it so far.
    pub is_expired: bool,
    pub lock_timer: TimerId,
    pub ttl_timer: Option<TimerId>,
    /// In a dead-letter queue, why it is there.
    pub cause: Unseen<Option<Cause>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Free,
    /// Names the holder only where its death would matter.
    Locked(NodeId),
    /// Released with a delay.
    Resting,
}

/// The sequence numbers of the messages that can be delivered, lowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line(pub VecDeque<u32>);

impl Line {
    /// A message that comes back takes its old place.
    #[inline]
    pub fn insert(&mut self, sequence: u32) {
        match self.0.back() {
            Some(&last) if last > sequence => {
                self.0.insert(self.0.partition_point(|&other| other < sequence), sequence)
            }
            _ => self.0.push_back(sequence),
        }
    }

    pub fn remove(&mut self, sequence: u32) {
        if let Ok(position) = self.0.binary_search(&sequence) {
            self.0.remove(position);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queue {
    pub entries: Window<Entry>,
    /// How many of the entries are not deferred.
    pub active: u32,
    pub ready: Line,
    /// The first of them has come back, and lets the next one go ahead.
    pub is_overtaken: bool,
    pub credits: VecDeque<Credit>,
    /// A batch that is locked already and waits a moment for more.
    lingering: Option<(Credit, Batch<Lease>, TimerId)>,
    pub sessions: Sessions,
    pub dead_letters: Vec<(Envelope, Unseen<Cause>)>,
}

impl Queue {
    #[inline]
    pub fn enqueue(
        &mut self,
        scope: &mut Scope<impl Io>,
        envelope: Envelope,
        cause: Option<Cause>,
    ) {
        if let Some(service) = scope.plan.feed(scope.feed).destination {
            return self.forward(scope, service, envelope);
        } else if scope.has_sessions() && !envelope.keyed {
            return self.bury(scope, envelope, Cause::SessionIdMissing);
        }
        let timer = Timer::TimeToLive { feed: scope.feed, number: self.entries.next_number() };
        let ttl = time_to_live(scope.plan, scope.service, envelope.message, scope.settings.ttl);
        let sequence = self.entries.push(Entry {
            envelope,
            deliveries: 0,
            state: State::Free,
            is_deferred: false,
            is_expired: false,
            lock_timer: TimerId::default(),
            ttl_timer: ttl
                .filter(|_| scope.dead_letters_of.is_none())
                .map(|ttl| scope.env.set_timer(timer, ttl)),
            cause: Unseen(cause),
        });
        self.active += 1;
        *scope.bytes += scope.plan.size_of(envelope.message);
        self.make_ready(scope, sequence, envelope);
    }

    #[inline]
    pub fn make_ready(&mut self, scope: &mut Scope<impl Io>, sequence: u32, envelope: Envelope) {
        if scope.has_sessions() {
            self.make_ready_in_session(scope, sequence, envelope);
        } else {
            self.ready.insert(sequence);
        }
    }

    #[inline]
    pub fn receive(&mut self, scope: &mut Scope<impl Io>, credit: Credit) {
        match credit.receive.wish {
            Wish::Any => self.credits.push_back(credit),
            Wish::Held(key) => self.receive_in_session(scope, credit, key),
            Wish::Deferred { sequence } => self.recall(scope, credit, sequence),
        }
    }

    #[inline(always)]
    fn take_ready(&mut self, scope: &mut Scope<impl Io>) -> Option<u32> {
        if scope.settings.partitions > 1 {
            self.take_from_any_partition(scope)
        } else if self.is_overtaken {
            self.is_overtaken = false;
            self.ready.0.remove(1).or_else(|| self.ready.0.pop_front())
        } else {
            self.ready.0.pop_front()
        }
    }

    /// Messages without a key are dealt round the partitions, and no order holds between those.
    fn take_from_any_partition(&mut self, scope: &mut Scope<impl Io>) -> Option<u32> {
        let (plan, count) = (scope.plan, scope.settings.partitions);
        let partition = |&sequence: &u32| {
            let envelope = self
                .entries
                .get(sequence)
                .map(|entry| entry.envelope)
                .filter(|envelope| envelope.keyed);
            envelope.and_then(|envelope| plan.key_of(envelope.message)).unwrap_or(sequence) % count
        };
        let label = Label::new(plan.part(plan.service_node(scope.service)), purpose::PARTITION);
        let drawn = scope.env.pick(label, count.min(self.ready.0.len() as u32));
        let wanted = partition(self.ready.0.get(drawn as usize)?);
        let first = self.ready.0.iter().position(|sequence| partition(sequence) == wanted)?;
        self.ready.0.remove(first)
    }

    /// Pairs the oldest messages with the oldest receives.
    #[inline]
    pub fn dispatch(&mut self, scope: &mut Scope<impl Io>) {
        if !scope.open {
            return;
        } else if scope.has_sessions() {
            return self.offer_sessions(scope);
        }
        while !self.ready.0.is_empty() {
            let (credit, mut batch, timer) = match self.lingering.take() {
                Some((credit, batch, timer)) => (credit, batch, Some(timer)),
                None => match self.credits.pop_front() {
                    Some(credit) => (credit, Batch::new(), None),
                    None => return,
                },
            };
            let Receive { most, linger, .. } = credit.receive;
            while batch.len() < usize::from(most)
                && let Some(sequence) = self.take_ready(scope)
            {
                batch.push(self.deliver(scope, credit, sequence));
            }
            if batch.len() >= usize::from(linger.least) {
                timer
                    .into_iter()
                    .for_each(|timer| scope.env.cancel_timer(Timer::Linger(scope.feed), timer));
                scope.hand_over(credit, batch);
            } else {
                let timer = timer.unwrap_or_else(|| {
                    scope.env.set_timer(Timer::Linger(scope.feed), linger.wait())
                });
                self.lingering = Some((credit, batch, timer));
            }
        }
    }

    pub fn send_batch(&mut self, scope: &mut Scope<impl Io>) {
        if let Some((credit, batch, timer)) = self.lingering.take() {
            scope.env.cancel_timer(Timer::Linger(scope.feed), timer);
            scope.hand_over(credit, batch);
        }
    }

    /// Answers the waiting receives of a replica that is shutting down.
    pub fn withdraw(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        for credit in self.credits.iter().filter(|credit| credit.node == node) {
            scope.env.answer(node, Call::Receive(credit.slot), Answer::Empty);
        }
        self.credits.retain(|credit| credit.node != node);
        if self.lingering.as_ref().is_some_and(|(credit, ..)| credit.node == node) {
            self.send_batch(scope);
        }
        for key in self.sessions.held_by(node) {
            self.end_wait(scope, key, Answer::Empty);
        }
    }

    pub fn forget_receiver(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        self.withdraw(scope, node);
        if scope.has_sessions() {
            self.orphan_sessions(scope, node)
        } else {
            self.orphan_locks(scope, node)
        }
    }

    pub fn backlog(&self, counts_in_flight: bool) -> u32 {
        if counts_in_flight {
            self.active
        } else {
            self.ready.0.len() as u32 + self.sessions.ready()
        }
    }

    /// A deferred message is held by whoever remembers its number.
    pub fn audit(&self, plan: &Plan, feed: FeedId, visit: &mut impl FnMut(Holding)) {
        let origin = plan.feed(feed).dead_letters_of.unwrap_or(feed);
        for (_, entry) in self.entries.iter() {
            if !entry.is_deferred || entry.state != State::Free {
                visit(Holding::Live(entry.envelope.message, Place::Feed(feed)));
            }
            entry.cause.0.into_iter().for_each(|cause| {
                visit(Holding::DeadLetter(entry.envelope.message, origin, cause))
            });
        }
        for lease in self.lingering.iter().flat_map(|(_, batch, _)| batch) {
            visit(Holding::Live(lease.envelope.message, Place::Feed(feed)));
        }
        for (envelope, cause) in &self.dead_letters {
            visit(Holding::DeadLetter(envelope.message, origin, cause.0));
        }
    }
}
