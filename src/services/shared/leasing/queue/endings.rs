//! The ways in which a message leaves a queue: completed, expired, dead-lettered or forwarded.

use super::{Queue, Scope, State};
use crate::design::Place;
use crate::kernel::Unseen;
use crate::protocol::{Cause, Envelope, Fact, Io, Moment, Signal, Timer};
use crate::services::shared::admission::bill;

impl Queue {
    #[inline(always)]
    fn remove(&mut self, scope: &mut Scope<impl Io>, number: u32) -> Option<Envelope> {
        let entry = self.entries.remove(number)?;
        self.active -= u32::from(!entry.is_deferred);
        *scope.bytes -= scope.plan.size_of(entry.envelope.message);
        if let Some(timer) = entry.ttl_timer {
            scope.env.cancel_timer(Timer::TimeToLive { feed: scope.feed, number }, timer);
        }
        Some(entry.envelope)
    }

    #[inline]
    pub fn complete(&mut self, scope: &mut Scope<impl Io>, sequence: u32) {
        if let Some((envelope, origin)) = self.remove(scope, sequence).zip(scope.dead_letters_of) {
            scope.env.drop_copy(envelope, Place::Feed(origin), Cause::DeadLetterConsumed);
        }
    }

    /// Its time to live is over. A lock shields it until the lock ends.
    pub fn outlive(&mut self, scope: &mut Scope<impl Io>, sequence: u32) {
        let Some(entry) = self.entries.get_mut(sequence) else { return };
        (entry.is_expired, entry.ttl_timer) = (true, None);
        if entry.state != State::Free || entry.is_deferred {
            return;
        } else if scope.has_sessions() {
            let envelope = entry.envelope;
            return self.spoil_session(scope, envelope);
        }
        self.ready.remove(sequence);
        self.expire(scope, sequence);
    }

    pub fn expire(&mut self, scope: &mut Scope<impl Io>, sequence: u32) {
        let Some(envelope) = self.remove(scope, sequence) else { return };
        scope.env.tell(envelope.message, Moment::Expired);
        if scope.settings.dead_letter_on_expiry {
            self.bury(scope, envelope, Cause::TtlExpired);
        } else {
            scope.env.drop_copy(envelope, Place::Feed(scope.feed), Cause::TtlExpired);
        }
    }

    pub fn dead_letter(&mut self, scope: &mut Scope<impl Io>, sequence: u32, cause: Cause) {
        self.remove(scope, sequence)
            .into_iter()
            .for_each(|envelope| self.bury(scope, envelope, cause));
    }

    /// Makes a dead letter of a copy that is in no queue.
    pub fn bury(&mut self, scope: &mut Scope<impl Io>, envelope: Envelope, cause: Cause) {
        if !scope.settings.keeps_dead_letters {
            return scope.env.drop_copy(envelope, Place::Feed(scope.feed), cause);
        }
        scope.env.record(Fact::DeadLettered { message: envelope.message, feed: scope.feed, cause });
        *scope.bytes += scope.plan.size_of(envelope.message);
        self.dead_letters.push((envelope, Unseen(cause)));
    }

    /// It is in one place or the other at every moment. If refused, it comes back as a dead letter.
    pub fn forward(&mut self, scope: &mut Scope<impl Io>, service: usize, mut envelope: Envelope) {
        let plan = scope.plan;
        if plan.design.services[scope.service].most_hops.is_some_and(|most| envelope.hops >= most) {
            return self.bury(scope, envelope, Cause::TooManyHops);
        }
        envelope.hops += 1;
        scope.env.tell(envelope.message, Moment::Forwarded { service });
        bill(plan, scope.service, envelope.message, scope.env);
        if let Some(origin) = scope.dead_letters_of {
            scope.env.drop_copy(envelope, Place::Feed(origin), Cause::DeadLetterConsumed);
        }
        scope
            .env
            .signal(plan.service_node(service), Signal::Forward { from: scope.feed, envelope });
    }
}
