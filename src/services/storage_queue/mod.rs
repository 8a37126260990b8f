//! A Storage Queue. A get hides messages for a time, and nothing else protects them.

mod consumers;
mod keys;

use smallvec::smallvec;

use crate::design::{FeedId, Place, Plan, Way};
use crate::kernel::{Input, Label, NodeId, Time, TimerId, Unseen, Window};
use crate::protocol::{
    Answer, Azure, Batch, Body, Cause, Envelope, Fact, Holding, Io, Lease, Moment, Outages, Packet,
    Settlement, Signal, Timer, purpose,
};
use crate::services::kind::{Broker, Kind};
use crate::services::shared::admission;
use crate::services::shared::checkpoints::CheckpointStore;
use crate::services::shared::leasing::Line;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StorageQueue {
    service: usize,
    outages: Outages,
    /// The queue, and then its poison queue.
    piles: [Pile; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Pile {
    entries: Window<Entry>,
    count: u32,
    visible: Line,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry {
    /// Its latest pop receipt, which stays good until the next get even once it is visible again.
    lease: Lease,
    hidden: Option<TimerId>,
    ttl: Option<TimerId>,
    /// In the poison queue, why it is there.
    cause: Unseen<Option<Cause>>,
}

impl Broker for StorageQueue {
    const KIND: Kind = keys::KIND;

    fn new(_: &Plan, service: usize) -> Self {
        Self { service, outages: Outages::default(), piles: Default::default() }
    }

    fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(from, Packet { call, body }) => {
                let reply = self.serve(plan, from, body, env);
                env.post(from, call, reply);
            }
            Input::Timer(Timer::MessageLock { feed, sequence }) => {
                self.pile(plan, feed).reveal(feed, sequence, env)
            }
            Input::Timer(Timer::TimeToLive { feed, number }) => {
                if let Some(envelope) = self.pile(plan, feed).remove(feed, number, env) {
                    env.tell(envelope.message, Moment::Expired);
                    env.drop_copy(envelope, Place::Feed(feed), Cause::TtlExpired);
                }
            }
            Input::Signal(Signal::Outage { begins, .. }) => self.outages.change(begins),
            Input::Signal(Signal::Measure {
                scaler, feed: Some(feed), counts_in_flight, ..
            }) => {
                let pile = self.pile(plan, feed);
                let messages =
                    if counts_in_flight { pile.count } else { pile.visible.0.len() as u32 };
                env.signal(scaler, Signal::Backlog { messages, partitions: 0 });
            }
            _ => {}
        }
    }

    fn audit(&self, plan: &Plan, _: Option<&CheckpointStore>, visit: &mut impl FnMut(Holding)) {
        for (feed, pile) in plan.feeds_of(self.service).zip(&self.piles) {
            pile.entries.iter().for_each(|(_, entry)| {
                visit(Holding::Live(entry.lease.envelope.message, Place::Feed(feed)))
            });
        }
        for (_, Entry { lease, cause, .. }) in self.piles[1].entries.iter() {
            cause.0.into_iter().for_each(|cause| {
                visit(Holding::DeadLetter(lease.envelope.message, self.queue(plan), cause))
            });
        }
    }

    fn has_backlog(&self, plan: &Plan, _: Option<&CheckpointStore>) -> bool {
        plan.feeds_of(self.service)
            .zip(&self.piles)
            .any(|(feed, pile)| pile.count > 0 && !plan.feed(feed).readers.is_empty())
    }
}

impl StorageQueue {
    fn queue(&self, plan: &Plan) -> FeedId {
        plan.feeds_of(self.service).next().expect("a queue has a feed")
    }

    fn pile(&mut self, plan: &Plan, feed: FeedId) -> &mut Pile {
        &mut self.piles[plan.feed(feed).position]
    }

    fn serve(&mut self, plan: &Plan, from: NodeId, request: Body, env: &mut impl Io) -> Body {
        let refusal = match &request {
            _ if self.outages.is_down() => Some(Answer::Unavailable),
            Body::Publish(batch, _) => {
                batch.chunks(1).find_map(|one| admission::refusal(plan, self.service, one, 1, env))
            }
            Body::Get { .. } => (!admission::admits(plan, self.service, Way::Out, (1, 0), env))
                .then_some(Answer::Busy),
            _ => None,
        };
        if let Some(answer) = refusal {
            if let Body::Settle { feed, leases, .. } = request {
                env.record(Fact::Interrupted {
                    envelope: leases[0].envelope,
                    feed,
                    cause: Cause::AckFailed,
                });
            }
            return Body::Answer(answer);
        }
        env.record(Fact::Billed(request.envelopes().count().max(1) as u64));
        Body::Answer(match request {
            Body::Publish(batch, posting) => self.put(plan, &batch, posting.delay(), env),
            Body::Get { feed, most, hide_for } => {
                return self.get(plan, from, feed, most, hide_for, env);
            }
            Body::Settle { feed, leases, .. } => self.delete(plan, feed, leases[0], env),
            Body::Hide { feed, lease, time } => {
                let pile = self.pile(plan, feed);
                let Some(entry) = pile.receipted(lease) else {
                    return Body::Answer(Answer::LockLost);
                };
                entry.lease.updates = entry.lease.updates.wrapping_add(1);
                env.tell(lease.envelope.message, Moment::Hidden(time));
                let lease = Lease { updates: entry.lease.updates, ..lease };
                pile.hide(feed, lease.sequence, time, env);
                return Body::Leases(smallvec![lease]);
            }
            Body::Poison { feed, lease, cause } => {
                env.record(Fact::DeadLettered {
                    message: lease.envelope.message,
                    feed,
                    cause: cause.0,
                });
                let mut envelope = lease.envelope;
                env.repeat(&mut envelope, Place::Feed(feed), Cause::HandlerFailed);
                let sequence = self.piles[1].add(envelope, Some(cause.0), None);
                self.piles[1].visible.insert(sequence);
                Answer::Ok
            }
            _ => Answer::Invalid,
        })
    }

    fn put(
        &mut self,
        plan: &Plan,
        batch: &[Envelope],
        delay: Option<Time>,
        env: &mut impl Io,
    ) -> Answer {
        let ttl = plan.design.services[self.service].ttl;
        let (feed, pile) = (self.queue(plan), &mut self.piles[0]);
        for &envelope in batch {
            let ttl = admission::time_to_live(plan, self.service, envelope.message, ttl);
            if delay.zip(ttl).is_some_and(|(delay, ttl)| delay >= ttl) {
                return Answer::Invalid;
            }
            env.tell(envelope.message, delay.map_or(Moment::Stored, Moment::Scheduled));
            let timer = Timer::TimeToLive { feed, number: pile.entries.next_number() };
            let sequence = pile.add(envelope, None, ttl.map(|ttl| env.set_timer(timer, ttl)));
            pile.hide(feed, sequence, delay.unwrap_or_default(), env);
        }
        Answer::Ok
    }

    fn get(
        &mut self,
        plan: &Plan,
        to: NodeId,
        feed: FeedId,
        most: u16,
        hide_for: Option<Time>,
        env: &mut impl Io,
    ) -> Body {
        let label = Label::new(plan.part(plan.service_node(self.service)), purpose::HOLD_BACK);
        let pile = self.pile(plan, feed);
        // No order is promised, so the oldest may be passed over.
        let skipped =
            usize::from(pile.visible.0.len() > 1 && plan.design.has_keys() && env.rarely(label));
        let taken: Batch<u32> =
            pile.visible.0.iter().skip(skipped).take(usize::from(most)).copied().collect();
        let Some(time) = hide_for else {
            let entries = taken.iter().filter_map(|&sequence| pile.entries.get(sequence));
            return Body::Found(entries.map(|entry| entry.lease.envelope.message).collect());
        };
        let mut leases = Batch::new();
        for sequence in taken {
            let lease =
                &mut pile.entries.get_mut(sequence).expect("a visible message has an entry").lease;
            if lease.delivery > 0 {
                env.repeat(&mut lease.envelope, Place::Feed(feed), Cause::LockExpired);
            }
            (lease.delivery, lease.updates) = (lease.delivery % u16::MAX + 1, 0);
            env.tell(lease.envelope.message, Moment::Delivered { to, delivery: lease.delivery });
            leases.push(*lease);
            pile.hide(feed, sequence, time, env);
        }
        if leases.len() > 1 {
            env.spend(&plan.charges(self.service, Way::Out, leases.len() as u64 - 1, 0));
        }
        if leases.is_empty() { Body::Answer(Answer::Empty) } else { Body::Leases(leases) }
    }

    fn delete(&mut self, plan: &Plan, feed: FeedId, lease: Lease, env: &mut impl Io) -> Answer {
        let pile = self.pile(plan, feed);
        if pile.receipted(lease).is_none() {
            env.tell(lease.envelope.message, Moment::SettlementRefused(Settlement::Complete));
            return Answer::LockLost;
        }
        env.tell(lease.envelope.message, Moment::Settled(Settlement::Complete));
        pile.remove(feed, lease.sequence, env);
        if let Some(origin) = plan.feed(feed).dead_letters_of {
            env.drop_copy(lease.envelope, Place::Feed(origin), Cause::DeadLetterConsumed);
        }
        Answer::Ok
    }
}

impl Pile {
    fn add(&mut self, envelope: Envelope, cause: Option<Cause>, ttl: Option<TimerId>) -> u32 {
        let lease = Lease {
            envelope,
            sequence: self.entries.next_number(),
            delivery: 0,
            updates: 0,
            enlisted: false,
        };
        self.count += 1;
        self.entries.push(Entry { lease, hidden: None, ttl, cause: Unseen(cause) })
    }

    fn receipted(&mut self, lease: Lease) -> Option<&mut Entry> {
        self.entries.get_mut(lease.sequence).filter(|entry| entry.lease == lease)
    }

    fn hide(&mut self, feed: FeedId, sequence: u32, time: Time, env: &mut impl Io) {
        let (timer, Some(entry)) =
            (Timer::MessageLock { feed, sequence }, self.entries.get_mut(sequence))
        else {
            return;
        };
        match entry.hidden.take() {
            Some(id) => env.cancel_timer(timer, id),
            None => self.visible.remove(sequence),
        }
        match time {
            Time::ZERO => self.visible.insert(sequence),
            _ => entry.hidden = Some(env.set_timer(timer, time)),
        }
    }

    fn reveal(&mut self, feed: FeedId, sequence: u32, env: &mut impl Io) {
        if let Some(entry) = self.entries.get(sequence) {
            env.tell(entry.lease.envelope.message, Moment::Visible);
            self.hide(feed, sequence, Time::ZERO, env);
        }
    }

    fn remove(&mut self, feed: FeedId, sequence: u32, env: &mut impl Io) -> Option<Envelope> {
        let entry = self.entries.remove(sequence)?;
        self.count -= 1;
        match entry.hidden {
            Some(id) => env.cancel_timer(Timer::MessageLock { feed, sequence }, id),
            None => self.visible.remove(sequence),
        }
        entry
            .ttl
            .into_iter()
            .for_each(|id| env.cancel_timer(Timer::TimeToLive { feed, number: sequence }, id));
        Some(entry.lease.envelope)
    }
}
