//! The intake of a queue: each slot receives, runs the handler, settles and receives again.

mod prefetch;

mod slot;

use prefetch::Buffer;
use slot::{Slot, Waits};

use super::host::Host;
use super::replica::Intake;
use super::run::{Progress, Run};
use crate::design::{self, Message};
use crate::protocol::{Body, Call, Cause, Io, Timer};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LeaseIntake {
    /// As many as its concurrency, and then one for each deferred message.
    slots: Vec<Slot>,
    /// None without prefetch. With sessions each slot has its own, and otherwise all share one.
    buffers: Vec<Buffer>,
}

#[inline]
fn settings<'a, E>(host: &Host<'a, E>) -> &'a design::LeaseIntake {
    match &host.spec.intake {
        design::Intake::Lease(settings) => settings,
        _ => unreachable!("the intake was chosen by these settings"),
    }
}

impl Intake for LeaseIntake {
    fn start(&mut self, host: &mut Host<impl Io>) {
        let settings = settings(host);
        let slots = settings.concurrency as u16;
        let buffers = if settings.session_idle_timeout.is_some() { slots } else { 1 };
        self.slots = (0..slots).map(Slot::new).collect();
        self.buffers = (0..buffers).filter(|_| settings.prefetch > 0).map(Buffer::new).collect();
        (0..slots).for_each(|number| self.drive(host, number, Slot::receive));
    }

    fn stop(&mut self, host: &mut Host<impl Io>, _: Option<u16>) {
        host.env.post(
            host.broker(),
            Call::None,
            Body::Withdraw { feed: host.feed(), partition: 0 },
        );
    }

    fn has_stopped(&self) -> bool {
        self.slots.iter().all(Slot::is_at_rest) && !self.buffers.iter().any(Buffer::is_asking)
    }

    fn on_death(&self, host: &mut Host<impl Io>) {
        self.slots.iter().for_each(|slot| slot.on_death(host));
        self.buffers
            .iter()
            .flat_map(Buffer::leases)
            .for_each(|lease| slot::interrupt(host, lease, Cause::CrashBeforeAck));
    }

    #[inline]
    fn on_packet(&mut self, host: &mut Host<impl Io>, call: Call, body: Body) {
        match (call, body) {
            (Call::Receive(number), body) if usize::from(number) < self.buffers.len() => {
                self.buffers[usize::from(number)].on_reply(host, &mut self.slots, body);
                self.drive(host, number, |_, _| {});
            }
            (Call::Receive(slot), Body::Leases(leases)) => {
                self.drive(host, slot, |slot, host| slot.begin(host, leases, None))
            }
            (Call::Settle(slot), Body::Answer(answer)) => {
                self.drive(host, slot, |slot, host| slot.on_settled(host, answer))
            }
            (Call::Receive(slot), Body::Answer(answer)) => {
                self.drive(host, slot, |slot, host| slot.on_nothing(host, answer))
            }
            (Call::CloseSession(slot), _) => self.drive(host, slot, Slot::receive),
            (Call::Renew { slot, lock }, Body::Answer(answer)) => {
                self.slots[usize::from(slot)].on_renewed(host, lock, answer)
            }
            _ => {}
        }
    }

    fn on_timer(&mut self, host: &mut Host<impl Io>, timer: Timer) {
        match timer {
            Timer::Retry(Call::Receive(number)) if usize::from(number) < self.buffers.len() => {
                self.buffers[usize::from(number)].end_pause();
                self.drive(host, number, |_, _| {});
            }
            Timer::Retry(Call::Receive(slot)) => self.drive(host, slot, Slot::receive),
            Timer::Retry(Call::Settle(slot)) => self.drive(host, slot, Slot::send_settlement),
            Timer::Recall(slot) => self.drive(host, slot, Slot::recall),
            Timer::RenewalBudget(slot) => self.slots[usize::from(slot)].end_budget(host),
            Timer::Renew(..) => match self.slots.iter_mut().find(|slot| slot.awaits(timer)) {
                Some(slot) => slot.renew(host),
                None => self.buffers.iter_mut().for_each(|buffer| buffer.age(host, timer)),
            },
            _ => {}
        }
    }

    #[inline]
    fn run(&mut self, slot: u32) -> &mut Run {
        self.slots[slot as usize].run.as_mut().expect("only a running call waits for something")
    }

    #[inline]
    fn proceed(&mut self, host: &mut Host<impl Io>, slot: u32, progress: Progress) {
        self.drive(host, slot as u16, |slot, host| slot.proceed(host, progress));
    }

    fn held(&self, visit: &mut impl FnMut(Message)) {
        let leases = self
            .slots
            .iter()
            .flat_map(Slot::held)
            .chain(self.buffers.iter().flat_map(Buffer::leases));
        leases.for_each(|lease| visit(lease.envelope.message));
    }
}

impl LeaseIntake {
    #[inline(always)]
    fn drive<E: Io>(
        &mut self,
        host: &mut Host<E>,
        number: u16,
        act: impl FnOnce(&mut Slot, &mut Host<E>),
    ) {
        let slot = &mut self.slots[usize::from(number)];
        act(slot, host);
        if !slot.deferred.is_empty() || !self.buffers.is_empty() {
            self.follow_up(host, number);
        }
    }

    fn follow_up(&mut self, host: &mut Host<impl Io>, number: u16) {
        let own = settings(host).concurrency as usize;
        for (lease, label, wait) in self.slots[usize::from(number)].take_deferred(host) {
            let spare =
                (own..self.slots.len()).find(|&spare| self.slots[spare].waits == Waits::Nothing);
            let spare = spare.unwrap_or_else(|| {
                self.slots.push(Slot::new(self.slots.len() as u16));
                self.slots.len() - 1
            });
            self.slots[spare].remember(host, lease, wait, label);
        }
        if let Some(last) = self.buffers.len().checked_sub(1) {
            self.buffers[last.min(usize::from(number))].tend(host, &mut self.slots, number);
        }
    }
}
