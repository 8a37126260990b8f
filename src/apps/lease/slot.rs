//! One handler slot, from a receive to its settlement.

mod renewal;

use renewal::Renewer;

use super::settings;
use crate::apps::host::Host;
use crate::apps::run::{Progress, Run};
use crate::design::Linger;
use crate::kernel::{Delay, Label, Time, TimerId};
use crate::protocol::{
    Answer, Batch, Body, Call, Cause, Fact, Io, Lease, Moment, Receive, Settlement, Timer, Wish,
    batch_of,
};

/// How long a slot waits before it asks again for a deferred message that it did not get.
const RECALL_AGAIN_AFTER: Time = Time::seconds(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub number: u16,
    /// In step with the items of the run.
    pub leases: Batch<Lease>,
    pub run: Option<Run>,
    settling: Option<Settling>,
    pub session: Option<u32>,
    pub renewer: Option<Renewer>,
    pub waits: Waits,
    /// What its handler has just deferred, until another slot takes that over.
    pub deferred: Vec<(Lease, u16)>,
    /// The deferred message that this slot is there for.
    remembered: Option<Lease>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waits {
    /// It has stopped, or has no use.
    Nothing,
    /// For the broker or its handler.
    Work,
    /// For the prefetch buffer, which does not know yet.
    Buffer,
    Recall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Settling {
    how: Settlement,
    /// The handler has returned. Otherwise a step asked, and waits for the result.
    is_final: bool,
    retries: u32,
}

/// Says why a message will not be completed in time.
pub fn interrupt(host: &mut Host<impl Io>, &Lease { envelope, .. }: &Lease, cause: Cause) {
    if !settings(host).receive_and_delete {
        host.env.record(Fact::Interrupted { envelope, feed: host.feed(), cause });
    } else if cause != Cause::RenewalEnded {
        host.env.drop_copy(envelope, host.place(), Cause::DeletedOnReceive);
    }
}

/// Asks for the session's next messages, or without one for any.
#[inline(always)]
pub fn ask(host: &mut Host<impl Io>, number: u16, session: Option<u32>, most: u32, linger: Linger) {
    let settings = settings(host);
    let (wish, linger) = match session.zip(settings.session_idle_timeout) {
        Some((key, idle)) => {
            (Wish::Held(key), Linger { least: 0, wait_millis: (idle.0 / Time::millis(1).0) as u32 })
        }
        None => (Wish::Any, linger),
    };
    let receive = Receive {
        feed: host.feed(),
        most: most as u16,
        delete: settings.receive_and_delete,
        wish,
        linger,
    };
    host.env.post(host.broker(), Call::Receive(number), Body::Receive(receive));
}

/// A throttled receive is made again for as long as it takes.
pub fn pause_receiving(host: &mut Host<impl Io>, number: u16) {
    let (client, call) = (host.client(), Call::Receive(number));
    host.caution.note(client, Answer::Busy, host.env);
    if !host.env.sdk_retries(client, Answer::Busy, &mut 0, call, host.backoff_label()) {
        host.env.set_timer(Timer::Retry(call), Time::seconds(1));
    }
}

impl Slot {
    pub fn new(number: u16) -> Self {
        let (leases, deferred) = Default::default();
        Self {
            number,
            leases,
            run: None,
            settling: None,
            session: None,
            renewer: None,
            waits: Waits::Nothing,
            deferred,
            remembered: None,
        }
    }

    pub fn is_at_rest(&self) -> bool {
        matches!(self.waits, Waits::Nothing | Waits::Recall)
    }

    pub fn held(&self) -> impl Iterator<Item = &Lease> {
        let is_running = self.settling.is_none_or(|settling| !settling.is_final);
        self.leases.iter().filter(move |_| is_running).chain(&self.remembered)
    }

    pub fn on_death(&self, host: &mut Host<impl Io>) {
        self.run.iter().for_each(|run| run.on_death(host));
        self.interrupt(host, Cause::CrashBeforeAck);
        let deferring = self.settling.is_some_and(|settling| settling.how == Settlement::Defer);
        for lease in self.leases.iter().filter(|_| deferring).chain(&self.remembered) {
            host.env.drop_copy(lease.envelope, host.place(), Cause::DeferralForgotten);
        }
    }

    pub fn interrupt(&self, host: &mut Host<impl Io>, cause: Cause) {
        self.leases.iter().for_each(|lease| interrupt(host, lease, cause));
    }

    #[inline]
    pub fn receive(&mut self, host: &mut Host<impl Io>) {
        let settings = settings(host);
        self.waits = Waits::Work;
        if host.stopping && self.session.is_some() {
            self.leave_session(host, Answer::Empty);
        } else if self.remembered.is_some() {
            self.waits = Waits::Recall;
            host.env.set_timer(Timer::Recall(self.number), RECALL_AGAIN_AFTER);
        } else if host.stopping || u32::from(self.number) >= settings.concurrency {
            self.waits = Waits::Nothing;
        } else if settings.prefetch > 0 {
            self.waits = Waits::Buffer;
        } else {
            ask(host, self.number, self.session, host.spec.batch, settings.linger);
        }
    }

    pub fn take_deferred<'a>(
        &mut self,
        host: &Host<'a, impl Io>,
    ) -> Vec<(Lease, Label, &'a Delay)> {
        let describe = |(lease, step): (Lease, u16)| {
            let step = host.spec.handler.all_steps().nth(usize::from(step))?;
            Some((lease, step.time_label(host.part(), lease.envelope.message.0), step.deferral()?))
        };
        self.deferred.drain(..).filter_map(describe).collect()
    }

    pub fn remember(&mut self, host: &mut Host<impl Io>, lease: Lease, wait: &Delay, label: Label) {
        (self.remembered, self.waits) = (Some(lease), Waits::Recall);
        host.env.draw_timer(Timer::Recall(self.number), wait, label);
    }

    pub fn recall(&mut self, host: &mut Host<impl Io>) {
        if let Some(Lease { sequence, .. }) = self.remembered.filter(|_| !host.stopping) {
            self.waits = Waits::Work;
            let receive = Receive {
                feed: host.feed(),
                most: 1,
                delete: false,
                wish: Wish::Deferred { sequence },
                linger: Linger::default(),
            };
            host.env.post(host.broker(), Call::Receive(self.number), Body::Receive(receive));
        }
    }

    /// A receive has ended without a message.
    pub fn on_nothing(&mut self, host: &mut Host<impl Io>, answer: Answer) {
        self.remembered.take_if(|_| answer == Answer::Empty);
        if answer == Answer::Busy {
            pause_receiving(host, self.number)
        } else {
            self.leave_session(host, answer)
        }
    }

    /// Closes the session if it merely ran dry. After any failure its link is gone, and so is it.
    pub fn leave_session(&mut self, host: &mut Host<impl Io>, answer: Answer) {
        self.stop_renewing(host);
        match self.session.take().filter(|_| answer == Answer::Empty) {
            Some(key) => host.env.post(
                host.broker(),
                Call::CloseSession(self.number),
                Body::CloseSession { feed: host.feed(), key },
            ),
            None => self.receive(host),
        }
    }

    /// Takes up the session that the lease belongs to, if the entity has sessions.
    #[inline]
    pub fn join_session(&mut self, host: &mut Host<impl Io>, lease: Lease) {
        if self.session.is_none() && settings(host).session_idle_timeout.is_some() {
            self.session = host.plan.key_of(lease.envelope.message);
            self.start_renewing(host, (self.session.unwrap_or_default(), self.number), None);
        }
    }

    /// `aging` is set for leases that have been prefetched: their timer, unless it has run out.
    #[inline]
    pub fn begin(
        &mut self,
        host: &mut Host<impl Io>,
        leases: Batch<Lease>,
        aging: Option<Option<TimerId>>,
    ) {
        let first = leases[0];
        self.leases = leases;
        self.join_session(host, first);
        if self.session.is_none() && !settings(host).receive_and_delete {
            self.start_renewing(host, (first.sequence, first.delivery), aging);
        }
        let progress =
            self.run.insert(Run::leased(u32::from(self.number), &self.leases)).start(host);
        self.proceed(host, progress);
    }

    #[inline]
    pub fn proceed(&mut self, host: &mut Host<impl Io>, progress: Progress) {
        let settings = settings(host);
        let (mut how, is_final) = match progress {
            Progress::Waiting => return,
            Progress::Settle(how) => (how, false),
            Progress::Finished(Ok(())) => (Settlement::Complete, true),
            Progress::Finished(Err(_)) if settings.release_after > 0 => {
                (Settlement::Release(settings.release_after), true)
            }
            Progress::Finished(Err(_)) => (Settlement::Abandon, true),
        };
        if settings.receive_and_delete {
            if how == Settlement::Abandon {
                self.interrupt(host, Cause::HandlerFailed);
            }
            return self.end_settlement(host, is_final, Answer::Ok);
        }
        let (mut any, mut enlisted) = (false, false);
        for item in self.run.iter_mut().flat_map(|run| &mut run.items) {
            item.chosen = if is_final { !item.acked } else { item.chosen };
            item.acked |= item.chosen && !is_final;
            any |= item.chosen;
            enlisted |= item.chosen && item.enlisted;
        }
        if !any {
            return self.end_settlement(host, is_final, Answer::Ok);
        } else if enlisted
            && how == Settlement::Complete
            && let Some((service, new_id)) = host.spec.handler.transaction()
        {
            how = Settlement::Commit { service: service as u16, new_id };
        }
        self.settling = Some(Settling { how, is_final, retries: 0 });
        if host.caution.delays(Timer::Retry(Call::Settle(self.number)), host.env).is_none() {
            self.send_settlement(host);
        }
    }

    #[inline]
    pub fn send_settlement(&mut self, host: &mut Host<impl Io>) {
        let Some((run, Settling { how, .. })) = self.run.as_ref().zip(self.settling) else {
            return;
        };
        let chosen = self.leases.iter().zip(&run.items).filter(|(_, item)| item.chosen);
        let leases =
            batch_of(chosen.map(|(lease, item)| Lease { enlisted: item.enlisted, ..*lease }));
        host.env.post(
            host.broker(),
            Call::Settle(self.number),
            Body::Settle { feed: host.feed(), how, leases },
        );
    }

    #[inline]
    pub fn on_settled(&mut self, host: &mut Host<impl Io>, answer: Answer) {
        if answer != Answer::Ok && self.settles_again(host, answer) {
            return;
        }
        let Some(Settling { how, is_final, .. }) = self.settling.take() else { return };
        if answer == Answer::Ok && (how == Settlement::Defer || self.remembered.is_some()) {
            self.update_memory(host, how);
        }
        self.end_settlement(host, is_final, answer);
    }

    /// An abandoned message stays deferred, so only then does its slot keep it in mind.
    fn update_memory(&mut self, host: &mut Host<impl Io>, how: Settlement) {
        self.remembered.take_if(|_| how != Settlement::Abandon);
        if let Some(run) = self.run.as_ref().filter(|_| how == Settlement::Defer) {
            let chosen = self.leases.iter().zip(&run.items).filter(|(_, item)| item.chosen);
            self.deferred
                .extend(chosen.map(|(&lease, _)| (lease, run.step(&host.spec.handler).number)));
        }
    }

    /// The SDK never retries inside a transaction.
    #[cold]
    fn settles_again(&mut self, host: &mut Host<impl Io>, answer: Answer) -> bool {
        let Some(Settling { how, is_final, retries }) = &mut self.settling else { return false };
        let (client, call) = (host.client(), Call::Settle(self.number));
        host.caution.note(client, answer, host.env);
        if !matches!(how, Settlement::Commit { .. })
            && host.env.sdk_retries(client, answer, retries, call, host.backoff_label())
        {
            return true;
        }
        for item in self
            .run
            .iter_mut()
            .flat_map(|run| &mut run.items)
            .filter(|item| item.chosen && !*is_final)
        {
            // An earlier try may have settled it, and then this throw loses it.
            item.acked = false;
            host.env.tell(item.envelope.message, Moment::RequestFailed(answer));
            let cause = if *how == Settlement::Defer {
                Cause::DeferralForgotten
            } else {
                Cause::FailedAfterAck
            };
            host.env.drop_copy(item.envelope, host.place(), cause);
        }
        false
    }

    #[inline]
    fn end_settlement(&mut self, host: &mut Host<impl Io>, is_final: bool, answer: Answer) {
        if let Some(run) = self.run.as_mut().filter(|_| !is_final) {
            let progress = run.settled(host, answer == Answer::Ok);
            return self.proceed(host, progress);
        }
        self.run = None;
        self.leases.clear();
        if self.session.is_some() && answer == Answer::Ok {
            self.receive(host)
        } else {
            self.leave_session(host, answer)
        }
    }
}
