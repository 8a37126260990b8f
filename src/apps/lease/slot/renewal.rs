//! Keeping a lock alive, for as long as the budget lasts.

use super::Slot;
use crate::apps::host::Host;
use crate::apps::lease::settings;
use crate::kernel::TimerId;
use crate::protocol::{Answer, Batch, Body, Call, Cause, Io, Moment, Timer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Renewer {
    /// A sequence number and its delivery, or a session and its slot.
    lock: (u32, u16),
    /// `None` if it only watches a prefetched lock run out.
    budget: Option<TimerId>,
    /// `None` while a renewal is on its way.
    next: Option<TimerId>,
    has_slept: bool,
    retries: u32,
}

impl Renewer {
    fn timer(self) -> Timer {
        Timer::Renew(self.lock.0, self.lock.1)
    }
}

impl Slot {
    #[inline]
    pub fn start_renewing(
        &mut self,
        host: &mut Host<impl Io>,
        lock: (u32, u16),
        aging: Option<Option<TimerId>>,
    ) {
        let settings = settings(host);
        if settings.renew_for.is_none() && aging.is_none() {
            return;
        }
        // The budget is set first, so that it wins a tie with a renewal.
        let budget = settings
            .renew_for
            .map(|budget| host.env.set_timer(Timer::RenewalBudget(self.number), budget));
        let next = aging.unwrap_or_else(|| {
            Some(host.env.set_timer(Timer::Renew(lock.0, lock.1), settings.lock_ages_after))
        });
        self.renewer = Some(Renewer { lock, budget, next, has_slept: false, retries: 0 });
        if next.is_none() {
            self.renew(host);
        }
    }

    pub fn awaits(&self, timer: Timer) -> bool {
        self.renewer.is_some_and(|renewer| renewer.next.is_some() && renewer.timer() == timer)
    }

    pub fn renew(&mut self, host: &mut Host<impl Io>) {
        let Some(renewer) = self.renewer.as_mut().filter(|renewer| renewer.budget.is_some()) else {
            self.renewer = None;
            return self.interrupt(host, Cause::PrefetchExpired);
        };
        renewer.next =
            if renewer.has_slept { None } else { host.caution.delays(renewer.timer(), host.env) };
        renewer.has_slept = renewer.next.is_some();
        if renewer.next.is_none() {
            let leases = if self.session.is_some() { Batch::new() } else { self.leases.clone() };
            let call = Call::Renew { slot: self.number, lock: renewer.lock.0 };
            host.env.post(
                host.broker(),
                call,
                Body::Renew { feed: host.feed(), session: self.session, leases },
            );
        }
    }

    pub fn on_renewed(&mut self, host: &mut Host<impl Io>, lock: u32, answer: Answer) {
        let Some(renewer) = self
            .renewer
            .as_mut()
            .filter(|renewer| renewer.next.is_none() && renewer.lock.0 == lock)
        else {
            return;
        };
        if answer == Answer::Ok {
            (renewer.next, renewer.retries) =
                (Some(host.env.set_timer(renewer.timer(), settings(host).lock_ages_after)), 0);
            return;
        }
        host.env.tell(None, Moment::RequestFailed(answer));
        host.caution.note(host.client(), answer, host.env);
        let (label, wait) = (
            host.backoff_label(),
            answer.backoff(host.client()).and_then(|backoff| backoff.next(&mut renewer.retries)),
        );
        (renewer.next, renewer.has_slept) =
            (wait.map(|wait| host.env.draw_timer(renewer.timer(), wait, label)), true);
        if renewer.next.is_none() {
            self.stop_renewing(host);
        }
    }

    /// It ends the renewals, not the lock.
    pub fn end_budget(&mut self, host: &mut Host<impl Io>) {
        self.stop_renewing(host);
        self.interrupt(host, Cause::RenewalEnded);
    }

    #[inline]
    pub fn stop_renewing(&mut self, host: &mut Host<impl Io>) {
        if let Some(renewer) = self.renewer.take() {
            renewer.budget.into_iter().for_each(|budget| {
                host.env.cancel_timer(Timer::RenewalBudget(self.number), budget)
            });
            renewer.next.into_iter().for_each(|next| host.env.cancel_timer(renewer.timer(), next));
        }
    }
}
