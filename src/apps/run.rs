//! One call of a handler. Every intake runs its handlers through this.

mod dialogue;
mod item;

use std::ops::Range;

use dialogue::Dialogue;
use item::{Item, ItemState};

use super::host::Host;
use crate::code::Code;
use crate::design::{Action, Handler, Plan, Step};
use crate::kernel::{Label, TimerId};
use crate::protocol::{
    Answer, Batch, Body, Call, Cause, Envelope, Fact, Io, Lease, MessageId, Moment, Posting,
    Settlement, Signal, Timer, batch_of, purpose,
};

const UNHANDLED_EXCEPTION: u16 = 500;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    slot: u32,
    pub items: Batch<Item>,
    at: Cursor,
    /// While `on_error` runs: the step that threw.
    threw_at: Option<Cursor>,
    step_retries: u32,
    sdk_retries: u32,
    /// Of the current step, if it is a send.
    posting: Posting,
    transaction: Transaction,
    timeout: TimerId,
    /// If the handler is code.
    dialogue: Option<Box<Dialogue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Transaction {
    None,
    Open(TimerId),
    TimedOut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Cursor {
    step: u16,
    item: u16,
}

/// What a run needs from its intake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    Waiting,
    /// Settle the chosen items, then call [`Run::settled`].
    Settle(Settlement),
    /// With the status of the throw, if there was one.
    Finished(Result<(), u16>),
}

/// How a step ended, if it did.
enum Outcome {
    Done,
    Threw(u16),
    Open(Progress),
}

impl Run {
    #[inline]
    pub fn new(slot: u32, envelopes: impl Iterator<Item = Envelope>) -> Self {
        Self::of_items(slot, batch_of(envelopes.map(Item::new)))
    }

    #[inline(always)]
    fn of_items(slot: u32, items: Batch<Item>) -> Self {
        Self {
            slot,
            items,
            at: Cursor::default(),
            threw_at: None,
            step_retries: 0,
            sdk_retries: 0,
            posting: Posting::Plain,
            transaction: Transaction::None,
            timeout: TimerId::default(),
            dialogue: None,
        }
    }

    /// Like [`Run::new`], for messages that have a delivery count.
    #[inline(always)]
    pub fn leased(slot: u32, leases: &[Lease]) -> Self {
        let item = |lease: &Lease| Item { delivery: lease.delivery, ..Item::new(lease.envelope) };
        Self::of_items(slot, batch_of(leases.iter().map(item)))
    }

    #[inline]
    pub fn start(&mut self, host: &mut Host<impl Io>) -> Progress {
        if host.keeps_pace(self.slot, self.items.len() as u32) {
            self.begin(host)
        } else {
            Progress::Waiting
        }
    }

    #[inline]
    pub fn begin(&mut self, host: &mut Host<impl Io>) -> Progress {
        let counted = host.spec.handler.runs_that_matter;
        for item in &mut self.items {
            let message = item.envelope.message;
            host.env.record(Fact::HandlerStarted { message, consumer: host.me.consumer });
            if counted > 0 {
                item.earlier_runs = host
                    .env
                    .count(Label::new(host.part(), purpose::RUNS).about(message.0), counted);
            }
        }
        if let Some(limit) = host.spec.timeout {
            self.timeout = host.env.set_timer(Timer::CallTimeout(self.slot), limit);
        }
        self.advance(host, None)
    }

    #[inline]
    pub fn work_done(&mut self, host: &mut Host<impl Io>) -> Progress {
        self.advance(host, Some(Outcome::Done))
    }

    /// As in the SDKs, a settlement that fails throws.
    pub fn settled(&mut self, host: &mut Host<impl Io>, succeeded: bool) -> Progress {
        let step = self.step(&host.spec.handler);
        if succeeded && matches!(step.action, Action::DeadLetter | Action::Defer(_)) {
            self.chosen(step).for_each(|item| item.state = ItemState::Done);
        }
        self.advance(
            host,
            Some(if succeeded { Outcome::Done } else { Outcome::Threw(UNHANDLED_EXCEPTION) }),
        )
    }

    #[inline]
    pub fn on_reply(&mut self, host: &mut Host<impl Io>, reply: Body) -> Progress {
        let step = self.step(&host.spec.handler);
        let outcome = match reply {
            Body::Answer(answer) if answer.is_success() => Outcome::Done,
            Body::Answer(answer) => self.on_failure(host, step, answer),
            Body::Found(written) => {
                for item in
                    self.chosen(step).filter(|item| !written.contains(&item.envelope.message))
                {
                    host.env.tell(item.envelope.message, Moment::FoundUnwritten);
                }
                for item in
                    self.chosen(step).filter(|item| written.contains(&item.envelope.message))
                {
                    item.state = ItemState::Done;
                    host.env.tell(item.envelope.message, Moment::FoundWritten);
                    host.env.drop_copy(item.envelope, host.place(), Cause::SkippedAsWritten);
                }
                Outcome::Done
            }
            Body::Results(results) => return self.on_results(host, results),
            _ => unreachable!("a step is answered with a status or with what it read"),
        };
        self.advance(host, Some(outcome))
    }

    pub fn abort_transaction(&mut self) {
        self.transaction = Transaction::TimedOut;
        self.items.iter_mut().for_each(|item| item.enlisted = false);
    }

    pub fn retry_step(&mut self, host: &mut Host<impl Io>) {
        self.request(host, self.step(&host.spec.handler));
    }

    fn on_failure(&mut self, host: &mut Host<impl Io>, step: &Step, answer: Answer) -> Outcome {
        let (call, label) = (Call::Step(self.slot), self.label(host, step));
        let client = match step.action {
            Action::Send { service, .. } => {
                Some(host.plan.design.services[service].client(&host.spec.sdk))
            }
            _ => None,
        };
        for item in self.chosen(step) {
            host.env.tell(
                item.envelope.message,
                if client.is_some() {
                    Moment::SendFailed(answer)
                } else {
                    Moment::RequestFailed(answer)
                },
            );
        }
        if !client.is_some_and(|client| {
            host.env.sdk_retries(client, answer, &mut self.sdk_retries, call, label)
        }) {
            let may_retry = answer.is_transient() || !step.retry.only_transient;
            let Some(wait) = step.retry.next(&mut self.step_retries).filter(|_| may_retry) else {
                let is_code = self.dialogue.is_some();
                return Outcome::Threw(if is_code {
                    self.give_up(host, step, answer)
                } else {
                    UNHANDLED_EXCEPTION
                });
            };
            if !(answer == Answer::Busy && awaits_retry_after(host, step, call)) {
                host.env.draw_timer(Timer::Retry(call), wait, label);
            }
            self.sdk_retries = 0;
            self.choose_ids(host, step);
        }
        // A refused request had no effect, but an endpoint may fail halfway.
        if answer == Answer::TimedOut || matches!(step.action, Action::Call { .. }) {
            let cause = if client.is_some() { Cause::SendRetry } else { Cause::StepRetry };
            self.chosen(step)
                .for_each(|item| host.env.repeat(&mut item.envelope, host.place(), cause));
        }
        Outcome::Open(Progress::Waiting)
    }

    /// Runs steps until one has to wait. `ended` is how the current step ended, if it has begun.
    #[inline]
    fn advance(&mut self, host: &mut Host<impl Io>, mut ended: Option<Outcome>) -> Progress {
        let handler = &host.spec.handler;
        if let Some(code) = Code::of(handler) {
            return self.converse(host, code, ended);
        }
        loop {
            match ended {
                None => {}
                Some(Outcome::Open(progress)) => return progress,
                Some(Outcome::Done) => self.move_on(self.steps(handler)),
                Some(Outcome::Threw(status))
                    if self.threw_at.is_some() || handler.on_error.is_empty() =>
                {
                    return self.finish(host, Err(status));
                }
                Some(Outcome::Threw(status)) => {
                    for item in self.chosen(self.step(handler)) {
                        item.state = ItemState::Failed;
                        host.env.tell(item.envelope.message, Moment::HandlerFailed { status });
                    }
                    self.threw_at = Some(std::mem::take(&mut self.at));
                }
            }
            (self.step_retries, self.sdk_retries) = (0, 0);
            ended = Some(match self.steps(handler).get(usize::from(self.at.step)) {
                Some(_) if host.stopping && host.spec.cancel_on_stop => {
                    return self.finish(host, Err(UNHANDLED_EXCEPTION));
                }
                Some(step) if self.choose(host, step) => self.perform(host, step),
                Some(_) => Outcome::Done,
                None if self.threw_at.is_some() => self.leave_on_error(host),
                None if self.transaction == Transaction::TimedOut => {
                    return self.finish(host, Err(UNHANDLED_EXCEPTION));
                }
                None => return self.finish(host, Ok(())),
            });
        }
    }

    fn leave_on_error(&mut self, host: &mut Host<impl Io>) -> Outcome {
        for item in self.items.iter_mut().filter(|item| item.state == ItemState::Failed) {
            item.state = ItemState::Done;
            host.env.drop_copy(item.envelope, host.place(), Cause::ErrorSwallowed);
        }
        self.at = self.threw_at.take().unwrap_or_default();
        Outcome::Done
    }

    #[inline]
    fn finish(&mut self, host: &mut Host<impl Io>, result: Result<(), u16>) -> Progress {
        if host.spec.timeout.is_some() {
            host.env.cancel_timer(Timer::CallTimeout(self.slot), self.timeout);
        }
        if let Transaction::Open(timer) = self.transaction {
            host.env.cancel_timer(Timer::Transaction(self.slot), timer);
        }
        host.end_turn();
        for item in &self.items {
            let moment = result.map_or_else(
                |status| Moment::HandlerFailed { status },
                |()| Moment::HandlerFinished,
            );
            host.env.tell(item.envelope.message, moment);
            if item.is_unprotected() && result.is_err() {
                host.env.drop_copy(item.envelope, host.place(), Cause::FailedAfterAck);
            }
        }
        Progress::Finished(result)
    }

    /// Each message goes through a whole row of per-message steps before the next one does.
    #[inline]
    fn move_on(&mut self, steps: &[Step]) {
        let step = &steps[usize::from(self.at.step)];
        let scope = self.scope(step);
        self.items[scope].iter_mut().for_each(|item| item.chosen = false);
        let row_goes_on =
            steps.get(usize::from(self.at.step) + 1).is_some_and(|next| !next.per_call);
        self.at = if !step.per_call && row_goes_on {
            Cursor { step: self.at.step + 1, item: self.at.item }
        } else if !step.per_call && usize::from(self.at.item) + 1 < self.items.len() {
            Cursor { step: step.row_start, item: self.at.item + 1 }
        } else {
            Cursor { step: self.at.step + 1, item: 0 }
        };
    }

    /// Marks the items that the step applies to, and says whether there are any.
    #[inline]
    fn choose(&mut self, host: &mut Host<impl Io>, step: &Step) -> bool {
        let wanted = if self.threw_at.is_some() { ItemState::Failed } else { ItemState::Active };
        let settles = matches!(step.action, Action::Ack | Action::DeadLetter | Action::Defer(_));
        let (scope, mut any) = (self.scope(step), false);
        for item in &mut self.items[scope] {
            item.chosen = item.state == wanted
                && !(settles && item.acked)
                && (step.conditions.is_none() || item.meets(host, step));
            any |= item.chosen;
        }
        if let Some(chance) = step.conditions.as_ref().and_then(|when| when.chance).filter(|_| any)
        {
            let message = self.label(host, step).subject.unwrap_or_default();
            return host.env.chance(step.chance_label(host.part(), message), chance);
        }
        any
    }

    #[inline]
    fn perform(&mut self, host: &mut Host<impl Io>, step: &Step) -> Outcome {
        match &step.action {
            Action::Work(time) => {
                let label = self.label(host, step);
                host.env.draw_timer(Timer::Work(self.slot), time, label);
            }
            Action::Write { .. } | Action::SkipIfWritten { .. } | Action::Call { .. } => {
                self.request(host, step)
            }
            Action::Send { .. } => {
                self.choose_ids(host, step);
                self.request(host, step);
            }
            &Action::Enlist { service, .. } => {
                if self.transaction == Transaction::None
                    && let Some(limit) = host.plan.design.services[service].transaction_timeout
                {
                    self.transaction =
                        Transaction::Open(host.env.set_timer(Timer::Transaction(self.slot), limit));
                }
                let is_open = self.transaction != Transaction::TimedOut;
                self.chosen(step).for_each(|item| item.enlisted = is_open);
                return Outcome::Done;
            }
            Action::Ack if self.transaction == Transaction::TimedOut => {
                return Outcome::Threw(UNHANDLED_EXCEPTION);
            }
            Action::Defer(_) => return Outcome::Open(Progress::Settle(Settlement::Defer)),
            Action::Ack => return Outcome::Open(Progress::Settle(Settlement::Complete)),
            Action::DeadLetter => return Outcome::Open(Progress::Settle(Settlement::DeadLetter)),
            Action::Throw { status } => return Outcome::Threw(*status),
            Action::Crash => host.env.signal(Plan::SUPERVISOR, Signal::Crashed(host.me.node)),
        }
        Outcome::Open(Progress::Waiting)
    }

    fn choose_ids(&mut self, host: &mut Host<impl Io>, step: &Step) {
        let Action::Send { service, new_id, delay } = step.action else { return };
        let new_id = new_id || self.asks_for_new_id();
        let (sdk, first) =
            (&host.spec.sdk, self.chosen(step).next().map(|item| item.envelope.message));
        self.posting = match first
            .filter(|_| sdk.speaks_kafka && host.plan.design.services[service].log.is_some())
        {
            Some(message) => Posting::Routed {
                hash: sdk.key_hash,
                nonce: Some(host.env.nonce(host.plan, message)),
            },
            None => Posting::after(delay),
        };
        let fills_in_id = host.plan.design.services[service].client(&host.spec.sdk).fills_in_id;
        for item in self.chosen(step) {
            let Envelope { id, message, .. } = item.envelope;
            let is_fresh = new_id || (fills_in_id && id == MessageId::NONE);
            item.outgoing_id = if is_fresh { host.env.fresh_id(host.plan, message) } else { id };
        }
    }

    #[inline]
    fn request(&mut self, host: &mut Host<impl Io>, step: &Step) {
        let (plan, replica) = (host.plan, host.me.replica);
        let is_send = matches!(step.action, Action::Send { .. });
        let batch = batch_of(
            self.chosen(step).map(|item| if is_send { item.outgoing(plan) } else { item.envelope }),
        );
        let call = Call::Step(self.slot);
        match step.action {
            Action::Write { sink } if self.dialogue.is_some() => {
                let body = self.write_or_transact(host, batch);
                host.env.post(plan.sink_node(sink), call, body)
            }
            Action::Write { sink } => {
                host.env.post(plan.sink_node(sink), call, Body::Write { replica, batch })
            }
            Action::SkipIfWritten { sink } => {
                host.env.post(plan.sink_node(sink), call, Body::Read { replica, batch })
            }
            Action::Send { service, .. } => {
                host.env.post(plan.service_node(service), call, Body::Publish(batch, self.posting))
            }
            Action::Call { consumer } => {
                host.env.post(plan.load_balancer_node(consumer), call, Body::Http(batch))
            }
            _ => unreachable!("only these steps make requests"),
        }
    }

    /// Reports what dies with the replica.
    pub fn on_death(&self, host: &mut Host<impl Io>) {
        for item in self.items.iter().filter(|item| item.is_unprotected()) {
            host.env.drop_copy(item.envelope, host.place(), Cause::CrashAfterAck);
        }
    }

    #[inline]
    fn steps<'a>(&self, handler: &'a Handler) -> &'a [Step] {
        if self.threw_at.is_some() { &handler.on_error } else { &handler.steps }
    }

    #[inline]
    pub fn step<'a>(&self, handler: &'a Handler) -> &'a Step {
        &self.steps(handler)[usize::from(self.at.step)]
    }

    #[inline]
    fn scope(&self, step: &Step) -> Range<usize> {
        let item = usize::from(self.at.item);
        if step.per_call { 0..self.items.len() } else { item..item + 1 }
    }

    #[inline]
    fn chosen<'a>(&'a mut self, step: &Step) -> impl Iterator<Item = &'a mut Item> + use<'a> {
        let scope = self.scope(step);
        self.items[scope].iter_mut().filter(|item| item.chosen)
    }

    /// A step's draws are named after the first message that it applies to.
    #[inline]
    fn label(&mut self, host: &Host<impl Io>, step: &Step) -> Label {
        let message = self.chosen(step).next().map_or(0, |item| item.envelope.message.0);
        step.time_label(host.part(), message)
    }
}

/// Says whether the sink has named a time, which the retry then waits for.
fn awaits_retry_after(host: &mut Host<impl Io>, step: &Step, call: Call) -> bool {
    let Action::Write { sink } = step.action else { return false };
    step.retry.honours_retry_after
        && host.plan.design.sinks[sink].protection.is_some()
        && host.env.awaits_room(&host.plan.sink_charges(sink), Timer::Retry(call))
}
