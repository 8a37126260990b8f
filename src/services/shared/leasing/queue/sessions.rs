//! Sessions: one receiver holds all messages of a key under one lock, and gets them in order.

use std::collections::{BTreeMap, VecDeque};

use super::{Credit, Line, Queue, Scope};
use crate::kernel::{NodeId, TimerId};
use crate::protocol::{Answer, Batch, Call, Cause, Envelope, Io, Lease, Moment, Timer};

/// A replica and one of its slots.
pub type Receiver = (NodeId, u16);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sessions {
    by_key: BTreeMap<u32, Session>,
    /// The unlocked sessions that have messages, longest waiting first.
    free: VecDeque<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Session {
    ready: Line,
    hold: Option<Hold>,
    /// One of its messages has expired, which expires them all once a receiver is there.
    is_spoiled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Hold {
    receiver: Receiver,
    lock_timer: TimerId,
    unsettled: Batch<u32>,
    /// A receive that waits for the session's next message, and its idle timer.
    waiting: Option<(Credit, TimerId)>,
}

impl Sessions {
    pub fn held_by(&self, node: NodeId) -> Vec<u32> {
        let held = self.by_key.iter().filter(|(_, session)| {
            session.hold.as_ref().is_some_and(|hold| hold.receiver.0 == node)
        });
        held.map(|(&key, _)| key).collect()
    }

    pub fn ready(&self) -> u32 {
        self.by_key.values().map(|session| session.ready.0.len() as u32).sum()
    }

    fn hold(&mut self, key: u32) -> Option<&mut Hold> {
        self.by_key.get_mut(&key)?.hold.as_mut()
    }

    fn hold_of(&mut self, receiver: Receiver, key: u32) -> Option<&mut Hold> {
        self.hold(key).filter(|hold| hold.receiver == receiver && receiver.0 != NodeId::GONE)
    }
}

fn key_of<E>(scope: &Scope<E>, envelope: Envelope) -> u32 {
    scope.plan.key_of(envelope.message).expect("only messages with keys are wired to sessions")
}

impl Queue {
    pub fn make_ready_in_session(
        &mut self,
        scope: &mut Scope<impl Io>,
        sequence: u32,
        envelope: Envelope,
    ) {
        let key = key_of(scope, envelope);
        let session = self.sessions.by_key.entry(key).or_default();
        if session.hold.is_none() && session.ready.0.is_empty() {
            self.sessions.free.push_back(key);
        }
        session.ready.insert(sequence);
        self.serve_session(scope, key);
    }

    pub fn offer_sessions(&mut self, scope: &mut Scope<impl Io>) {
        while let Some(&credit) = self.credits.front()
            && let Some(key) = self.sessions.free.pop_front()
        {
            if self.purge(scope, key) {
                self.sessions.by_key.remove(&key);
                continue;
            }
            self.credits.pop_front();
            let lock_timer = scope.env.set_timer(
                Timer::SessionLock { feed: scope.feed, key },
                scope.settings.lock_duration,
            );
            let hold = Hold {
                receiver: (credit.node, credit.slot),
                lock_timer,
                unsettled: Batch::new(),
                waiting: None,
            };
            self.sessions.by_key.entry(key).or_default().hold = Some(hold);
            scope.env.tell(None, Moment::SessionAccepted { key, by: credit.node });
            self.deliver_from_session(scope, credit, key);
        }
    }

    pub fn spoil_session(&mut self, scope: &mut Scope<impl Io>, envelope: Envelope) {
        let key = key_of(scope, envelope);
        self.sessions
            .by_key
            .get_mut(&key)
            .into_iter()
            .for_each(|session| session.is_spoiled = true);
        if self.sessions.hold(key).is_some() {
            self.purge(scope, key);
        }
    }

    /// Says whether the session was spoiled, and so is empty now.
    fn purge(&mut self, scope: &mut Scope<impl Io>, key: u32) -> bool {
        let Some(session) = self.sessions.by_key.get_mut(&key).filter(|session| session.is_spoiled)
        else {
            return false;
        };
        session.is_spoiled = false;
        std::mem::take(&mut session.ready.0)
            .into_iter()
            .for_each(|sequence| self.expire(scope, sequence));
        true
    }

    pub fn receive_in_session(&mut self, scope: &mut Scope<impl Io>, credit: Credit, key: u32) {
        match self.sessions.hold_of((credit.node, credit.slot), key) {
            Some(hold) => {
                let timer = scope.env.set_timer(
                    Timer::SessionIdle { feed: scope.feed, key },
                    credit.receive.linger.wait(),
                );
                hold.waiting = Some((credit, timer));
                self.serve_session(scope, key);
            }
            None => scope.env.answer(credit.node, Call::Receive(credit.slot), Answer::LockLost),
        }
    }

    pub fn serve_held_sessions(&mut self, scope: &mut Scope<impl Io>) {
        for key in self.sessions.by_key.keys().copied().collect::<Vec<_>>() {
            self.serve_session(scope, key);
        }
    }

    fn serve_session(&mut self, scope: &mut Scope<impl Io>, key: u32) {
        let has_message =
            self.sessions.by_key.get(&key).is_some_and(|session| !session.ready.0.is_empty());
        if scope.open
            && has_message
            && let Some(credit) = self.take_wait(scope, key)
        {
            self.deliver_from_session(scope, credit, key);
        }
    }

    fn deliver_from_session(&mut self, scope: &mut Scope<impl Io>, credit: Credit, key: u32) {
        let session = self.sessions.by_key.get_mut(&key).expect("the session is held");
        let count = session.ready.0.len().min(usize::from(credit.receive.most));
        let taken: Batch<u32> = session.ready.0.drain(..count).collect();
        if let Some(hold) = session.hold.as_mut().filter(|_| !credit.receive.delete) {
            hold.unsettled.extend_from_slice(&taken);
        }
        let leases =
            taken.into_iter().map(|sequence| self.deliver(scope, credit, sequence)).collect();
        scope.hand_over(credit, leases);
    }

    fn take_wait(&mut self, scope: &mut Scope<impl Io>, key: u32) -> Option<Credit> {
        let (credit, timer) = self.sessions.hold(key)?.waiting.take()?;
        scope.env.cancel_timer(Timer::SessionIdle { feed: scope.feed, key }, timer);
        Some(credit)
    }

    pub fn end_wait(&mut self, scope: &mut Scope<impl Io>, key: u32, answer: Answer) {
        if let Some(credit) = self.take_wait(scope, key) {
            scope.env.answer(credit.node, Call::Receive(credit.slot), answer);
        }
    }

    /// Whether the receiver held the message, which it then no longer does.
    pub fn take_from_session(
        &mut self,
        scope: &mut Scope<impl Io>,
        receiver: Receiver,
        lease: Lease,
    ) -> bool {
        let hold = self.sessions.hold_of(receiver, key_of(scope, lease.envelope));
        hold.and_then(|hold| {
            let position =
                hold.unsettled.iter().position(|&sequence| sequence == lease.sequence)?;
            Some(hold.unsettled.remove(position))
        })
        .is_some()
    }

    pub fn renew_session(
        &mut self,
        scope: &mut Scope<impl Io>,
        receiver: Receiver,
        key: u32,
    ) -> bool {
        let Some(hold) = self.sessions.hold_of(receiver, key) else { return false };
        let timer = Timer::SessionLock { feed: scope.feed, key };
        scope.env.cancel_timer(timer, hold.lock_timer);
        hold.lock_timer = scope.env.set_timer(timer, scope.settings.lock_duration);
        scope.env.tell(None, Moment::LockRenewed);
        true
    }

    pub fn expire_session(&mut self, scope: &mut Scope<impl Io>, key: u32) {
        scope.env.tell(None, Moment::SessionLockExpired { key });
        self.release_session(scope, key, Cause::LockExpired);
    }

    pub fn close_session(&mut self, scope: &mut Scope<impl Io>, receiver: Receiver, key: u32) {
        if self.sessions.hold_of(receiver, key).is_some() {
            scope.env.tell(None, Moment::SessionClosed { key });
            self.release_session(scope, key, Cause::SessionClosed);
        }
    }

    pub fn orphan_sessions(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        for key in self.sessions.held_by(node) {
            scope.env.tell(None, Moment::ReceiverLost);
            if scope.settings.crash_releases {
                scope.env.tell(None, Moment::SessionClosed { key });
                self.release_session(scope, key, Cause::CrashBeforeAck);
            } else if let Some(hold) = self.sessions.hold(key) {
                hold.receiver = (NodeId::GONE, 0);
            }
        }
    }

    /// Only an expired lock counts as a delivery of the unsettled messages.
    fn release_session(&mut self, scope: &mut Scope<impl Io>, key: u32, cause: Cause) {
        self.end_wait(scope, key, Answer::LockLost);
        let Some(session) = self.sessions.by_key.get_mut(&key) else { return };
        let Some(hold) = session.hold.take() else { return };
        scope.env.cancel_timer(Timer::SessionLock { feed: scope.feed, key }, hold.lock_timer);
        if session.ready.0.is_empty() {
            self.sessions.by_key.remove(&key);
        } else {
            self.sessions.free.push_back(key);
        }
        for sequence in hold.unsettled {
            if cause == Cause::LockExpired {
                self.unlock(scope, sequence, cause)
            } else {
                self.give_back(scope, sequence, cause)
            }
        }
    }
}
