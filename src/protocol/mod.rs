//! The packets, timers and facts that services, apps and the ledger share.

mod answer;
mod cause;
mod envelope;
mod fact;
mod moment;
mod outages;
mod packet;
pub mod purpose;
mod timer;
mod transaction;

pub use answer::Answer;
pub use cause::Cause;
pub use envelope::{Batch, Envelope, MessageId, batch_of};
pub use fact::{Fact, Holding};
pub use moment::Moment;
pub use outages::Outages;
pub use packet::{
    Body, Call, Fetch, GroupRequest, Lease, Onward, Owner, Packet, Position, Posting, Receive,
    Replay, Settlement, Swap, Wish,
};
pub use timer::{Signal, Timer};
pub use transaction::{Access, KeyExcerpt, Operation, Results, Stored, Transaction};

use crate::design::{Backoff, Client, Message, Place, Plan};
use crate::kernel::{Activity, Env, Label, NodeId, Protocol, Transport};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Azure;

impl Protocol for Azure {
    type Packet = Packet;
    type Timer = Timer;
    type Signal = Signal;
    type Fact = Fact;

    #[inline(always)]
    fn transport(packet: &Packet) -> Transport {
        packet.body.transport()
    }

    fn subject(packet: &Packet) -> Option<u32> {
        packet.body.envelopes().next().map(|envelope| envelope.message.0)
    }

    #[inline(always)]
    fn packet_activity(packet: &Packet) -> Activity {
        match packet.body {
            Body::Leases(_) | Body::Events { .. } => Activity::Busy,
            _ => packet.call.activity(),
        }
    }

    #[inline(always)]
    fn timer_activity(timer: Timer) -> Activity {
        timer.activity()
    }
}

/// A node's environment, with shorthands for what many nodes do.
pub trait Io: Env<Azure> {
    #[inline(always)]
    fn post(&mut self, to: NodeId, call: Call, body: Body) {
        self.send(to, Packet { call, body });
    }

    #[inline(always)]
    fn answer(&mut self, to: NodeId, call: Call, answer: Answer) {
        self.post(to, call, Body::Answer(answer));
    }

    #[inline(always)]
    fn tell(&mut self, message: impl Into<Option<Message>>, moment: Moment) {
        self.record(Fact::Moment(message.into(), moment));
    }

    /// Makes the envelope a repeat of what it was.
    fn repeat(&mut self, envelope: &mut Envelope, place: Place, cause: Cause) {
        envelope.lineage = self.fork(Fact::Repeated { envelope: *envelope, place, cause });
    }

    fn drop_copy(&mut self, envelope: Envelope, place: Place, cause: Cause) {
        self.record(Fact::Dropped { message: envelope.message, place, cause });
    }

    /// An id that no other copy of the message has.
    fn fresh_id(&mut self, plan: &Plan, message: Message) -> MessageId {
        if !plan.ids_matter() {
            return MessageId::NONE;
        }
        let label = Label::new(plan.part(Plan::SUPERVISOR), purpose::FRESH_ID).about(message.0);
        MessageId::fresh(self.count(label, MessageId::MOST_FRESH))
    }

    /// Tells one send of a message from the next, whatever their ids.
    fn nonce(&mut self, plan: &Plan, message: Message) -> u16 {
        let label = Label::new(plan.part(Plan::SUPERVISOR), purpose::NONCE).about(message.0);
        self.count(label, u32::from(u16::MAX)) as u16
    }

    /// Sets [`Timer::Retry`] for the call, unless the retries are used up.
    fn back_off(&mut self, backoff: &Backoff, retries: &mut u32, call: Call, label: Label) -> bool {
        backoff.next(retries).map(|wait| self.draw_timer(Timer::Retry(call), wait, label)).is_some()
    }

    /// Backs off as the SDK does, if the answer is one that it retries.
    fn sdk_retries(
        &mut self,
        client: &Client,
        answer: Answer,
        retries: &mut u32,
        call: Call,
        label: Label,
    ) -> bool {
        let backoff = answer.backoff(client);
        if backoff.is_some() && !matches!(call, Call::Send(_) | Call::Step(_)) {
            self.tell(None, Moment::RequestFailed(answer));
        }
        backoff.is_some_and(|backoff| self.back_off(backoff, retries, call, label))
    }
}

impl<E: Env<Azure> + ?Sized> Io for E {}
