//! Delivering, locking and settling one message.

use smallvec::smallvec;

use super::sessions::Receiver;
use super::{Credit, Queue, Scope, State};
use crate::design::Place;
use crate::kernel::{Label, NodeId, Time};
use crate::protocol::{
    Answer, Call, Cause, Envelope, Io, Lease, Moment, Settlement, Timer, purpose,
};
use crate::services::shared::admission::bill;

/// A dead letter may be delivered without end, so its count wraps. It only tells tokens apart.
const DEAD_LETTER_COUNT_WRAPS_AT: u16 = 16;

impl Queue {
    #[inline]
    pub fn deliver(&mut self, scope: &mut Scope<impl Io>, credit: Credit, sequence: u32) -> Lease {
        let entry = self.entries.get_mut(sequence).expect("a ready message has an entry");
        if scope.dead_letters_of.is_some() {
            entry.deliveries %= DEAD_LETTER_COUNT_WRAPS_AT;
        }
        entry.deliveries += 1;
        let lease = Lease {
            envelope: entry.envelope,
            sequence,
            delivery: entry.deliveries,
            updates: 0,
            enlisted: false,
        };
        scope.env.tell(
            lease.envelope.message,
            Moment::Delivered { to: credit.node, delivery: lease.delivery },
        );
        bill(scope.plan, scope.service, lease.envelope.message, scope.env);
        if credit.receive.delete {
            self.complete(scope, sequence);
        } else {
            entry.state = State::Locked(if scope.settings.crash_releases {
                credit.node
            } else {
                NodeId::GONE
            });
            if !scope.has_sessions() {
                self.hold_for(scope, sequence, scope.settings.lock_duration);
            }
        }
        lease
    }

    #[inline(always)]
    fn hold_for(&mut self, scope: &mut Scope<impl Io>, sequence: u32, time: Time) {
        if let Some(entry) = self.entries.get_mut(sequence) {
            entry.lock_timer =
                scope.env.set_timer(Timer::MessageLock { feed: scope.feed, sequence }, time);
        }
    }

    /// A deferred message expires only when it is asked for.
    pub fn recall(&mut self, scope: &mut Scope<impl Io>, credit: Credit, sequence: u32) {
        let answer = match self.entries.get(sequence).filter(|entry| entry.is_deferred) {
            None => Answer::Empty,
            Some(entry) if !scope.open || entry.state != State::Free => Answer::Unavailable,
            Some(entry) if entry.is_expired => {
                self.expire(scope, sequence);
                Answer::Empty
            }
            Some(_) => {
                let lease = self.deliver(scope, credit, sequence);
                return scope.hand_over(credit, smallvec![lease]);
            }
        };
        scope.env.answer(credit.node, Call::Receive(credit.slot), answer);
    }

    /// Stops the lock's timer, if the lease still holds the lock.
    #[inline]
    fn take_lock(
        &mut self,
        scope: &mut Scope<impl Io>,
        Lease { sequence, delivery, .. }: Lease,
    ) -> bool {
        let held = self.entries.get(sequence).filter(|entry| {
            matches!(entry.state, State::Locked(_)) && entry.deliveries == delivery
        });
        held.map(|entry| {
            scope
                .env
                .cancel_timer(Timer::MessageLock { feed: scope.feed, sequence }, entry.lock_timer)
        })
        .is_some()
    }

    /// Changes nothing if the lock is lost.
    #[inline]
    pub fn settle(
        &mut self,
        scope: &mut Scope<impl Io>,
        receiver: Receiver,
        lease: Lease,
        how: Settlement,
    ) -> bool {
        let held = if scope.has_sessions() {
            self.take_from_session(scope, receiver, lease)
        } else {
            self.take_lock(scope, lease)
        };
        let (message, sequence) = (lease.envelope.message, lease.sequence);
        scope.env.tell(
            message,
            if held { Moment::Settled(how) } else { Moment::SettlementRefused(how) },
        );
        let Some(entry) = self.entries.get_mut(sequence).filter(|_| held) else { return false };
        match how {
            Settlement::Complete => self.complete(scope, sequence),
            Settlement::Abandon => self.unlock(scope, sequence, Cause::HandlerFailed),
            Settlement::Release(seconds) => {
                entry.state = State::Resting;
                self.hold_for(scope, sequence, Time::seconds(u64::from(seconds)));
            }
            Settlement::DeadLetter => {
                self.dead_letter(scope, sequence, Cause::DeadLetteredByHandler)
            }
            Settlement::Defer => {
                self.active -= u32::from(!std::mem::replace(&mut entry.is_deferred, true));
                self.unlock(scope, sequence, Cause::Deferred);
            }
            Settlement::Commit { service, new_id } => {
                self.complete(scope, sequence);
                if lease.enlisted {
                    let id = if new_id {
                        scope.env.fresh_id(scope.plan, message)
                    } else {
                        lease.envelope.id
                    };
                    let keyed = scope.plan.producer_of(message).sends_keys();
                    self.forward(
                        scope,
                        usize::from(service),
                        Envelope { id, keyed, hops: 0, ..lease.envelope },
                    );
                }
            }
        }
        true
    }

    /// The lock then runs its full duration from now.
    pub fn renew_lock(&mut self, scope: &mut Scope<impl Io>, lease: Lease) -> bool {
        let held = self.take_lock(scope, lease);
        if held {
            self.hold_for(scope, lease.sequence, scope.settings.lock_duration);
            scope.env.tell(lease.envelope.message, Moment::LockRenewed);
        }
        held
    }

    /// The broker does not stop the handler, so two may overlap from here on.
    pub fn expire_lock(&mut self, scope: &mut Scope<impl Io>, sequence: u32) {
        match self.entries.get(sequence) {
            Some(entry) if entry.state == State::Resting => {
                self.unlock(scope, sequence, Cause::HandlerFailed)
            }
            Some(entry) => {
                scope.env.tell(entry.envelope.message, Moment::LockExpired);
                self.unlock(scope, sequence, Cause::LockExpired);
            }
            None => {}
        }
    }

    /// Unless it is assumed otherwise, locks outlive the connection and run out in their own time.
    pub fn orphan_locks(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        scope.env.tell(None, Moment::ReceiverLost);
        if !scope.settings.crash_releases {
            return;
        }
        let held = self.entries.iter().filter(|(_, entry)| entry.state == State::Locked(node));
        for (sequence, timer) in
            held.map(|(sequence, entry)| (sequence, entry.lock_timer)).collect::<Vec<_>>()
        {
            scope.env.cancel_timer(Timer::MessageLock { feed: scope.feed, sequence }, timer);
            self.give_back(scope, sequence, Cause::CrashBeforeAck);
        }
    }

    /// Ends a delivery without counting it.
    pub fn give_back(&mut self, scope: &mut Scope<impl Io>, sequence: u32, cause: Cause) {
        self.entries.get_mut(sequence).into_iter().for_each(|entry| entry.deliveries -= 1);
        self.unlock(scope, sequence, cause);
    }

    /// Ends a delivery that did not complete. The last allowed one dead-letters the message.
    pub fn unlock(&mut self, scope: &mut Scope<impl Io>, sequence: u32, cause: Cause) {
        let entry = self.entries.get_mut(sequence).expect("a locked message has an entry");
        entry.state = State::Free;
        scope.env.repeat(&mut entry.envelope, Place::Feed(scope.feed), cause);
        if entry.is_expired && !entry.is_deferred {
            self.expire(scope, sequence);
        } else if entry.deliveries >= scope.settings.max_delivery_count
            && scope.dead_letters_of.is_none()
        {
            self.dead_letter(scope, sequence, Cause::MaxDeliveryCount);
        } else if !entry.is_deferred {
            let envelope = entry.envelope;
            self.make_ready(scope, sequence, envelope);
            // It is promised a place "at or near the front", and no more.
            if self.ready.0.len() > 1 && scope.plan.key_of(envelope.message).is_some() {
                let part = scope.plan.part(scope.plan.service_node(scope.service));
                self.is_overtaken |= scope
                    .env
                    .rarely(Label::new(part, purpose::HOLD_BACK).about(envelope.message.0));
            }
        }
    }
}
