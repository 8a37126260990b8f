//! The life of one request's events in one subscription: attempts, retries, giving up and
//! dead-lettering. A batch succeeds or fails whole.

use smallvec::smallvec;

use super::Scope;
use super::health::{Standing, Suspension};
use crate::design::{FeedId, Place};
use crate::kernel::{Delay, Label, Purpose, Time, TimerId, Unseen, Window};
use crate::protocol::{
    Answer, Batch, Body, Call, Cause, Envelope, Fact, Holding, Io, Moment, Posting, Timer, purpose,
};
use crate::services::shared::admission::bill;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Subscription {
    deliveries: Window<Delivery>,
    /// The deliveries that an outage or a probation holds up.
    stalled: Vec<u32>,
    standing: Standing,
    pub dead_letters: Vec<(Envelope, Unseen<Cause>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Delivery {
    number: u32,
    events: Batch<Envelope>,
    attempts: u8,
    stage: Stage,
    expired: bool,
    timer: TimerId,
    ttl_timer: TimerId,
    /// Runs from the start of an attempt, where the schedule is one of offsets.
    gap: Option<TimerId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Waiting,
    /// Its attempt is due, but something holds it up.
    Overdue,
    InFlight,
    GivenUp(Unseen<Cause>),
    /// Its dead letter is due, but the store is down.
    Unstored(Unseen<Cause>),
}

impl<E: Io> Scope<'_, E> {
    fn label(&self, purpose: Purpose, delivery: &Delivery) -> Label {
        let node = self.plan.service_node(self.plan.feed(self.feed).service);
        Label::new(self.plan.part(node), purpose).about(delivery.events[0].message.0)
    }

    fn wait(&mut self, delivery: &mut Delivery, stage: Stage, wait: &Delay) {
        let (timer, label) = (
            Timer::Delivery { feed: self.feed, number: delivery.number },
            self.label(purpose::BACKOFF, delivery),
        );
        self.env.cancel_timer(timer, delivery.timer);
        (delivery.stage, delivery.timer) = (stage, self.env.draw_timer(timer, wait, label));
    }

    fn tell(&mut self, delivery: &Delivery, moment: Moment) {
        delivery.events.iter().for_each(|event| self.env.tell(event.message, moment));
    }

    fn repeat(&mut self, delivery: &mut Delivery, cause: Cause) {
        delivery
            .events
            .iter_mut()
            .for_each(|event| self.env.repeat(event, Place::Feed(self.feed), cause));
    }

    fn step_after(&self, attempt: u8) -> Time {
        let steps = &self.rules.retry_steps;
        steps[usize::from(attempt - 1).min(steps.len() - 1)]
    }

    fn push(&mut self, delivery: &mut Delivery) {
        let (plan, feed, number) = (self.plan, self.plan.feed(self.feed), delivery.number);
        delivery.attempts += 1;
        self.tell(delivery, Moment::Pushed { attempt: delivery.attempts });
        delivery.events.iter().for_each(|event| bill(plan, feed.service, event.message, self.env));
        self.wait(delivery, Stage::InFlight, &Delay::fixed(self.rules.answer_timeout));
        if self.rules.gaps_include_attempt {
            delivery.gap = Some(self.env.set_timer(
                Timer::Gap { feed: self.feed, number },
                self.step_after(delivery.attempts),
            ));
        }
        let (to, body) = match feed.destination {
            Some(service) => {
                (plan.service_node(service), Body::Publish(delivery.events.clone(), Posting::Plain))
            }
            None => (plan.load_balancer_node(feed.readers[0]), Body::Http(delivery.events.clone())),
        };
        self.env.post(to, Call::Push { feed: self.feed, attempt: delivery.attempts, number }, body);
    }
}

impl Subscription {
    /// It joins a batch that has not left yet, but no batch waits to fill.
    pub fn add(&mut self, scope: &mut Scope<impl Io>, envelope: Envelope) {
        let number = self.deliveries.next_number();
        let most = scope.settings.max_batch as usize;
        if let Some(last) = self.deliveries.get_mut(number.wrapping_sub(1))
            && last.attempts == 0
            && matches!(last.stage, Stage::Waiting | Stage::Overdue)
            && last.events.len() < most
        {
            return last.events.push(envelope);
        }
        let ttl_timer =
            scope.env.set_timer(Timer::TimeToLive { feed: scope.feed, number }, scope.settings.ttl);
        let (stage, timer) = (Stage::Waiting, TimerId::default());
        let mut delivery = Delivery {
            number,
            events: smallvec![envelope],
            attempts: 0,
            stage,
            expired: false,
            timer,
            ttl_timer,
            gap: None,
        };
        // No order is promised, however far apart two events were published.
        if scope.plan.key_of(envelope.message).is_some()
            && scope.env.rarely(scope.label(purpose::HOLD_BACK, &delivery))
        {
            let longest = scope.rules.longest_hold_back.min(Time(scope.settings.ttl.0 / 2));
            scope.wait(&mut delivery, stage, &Delay::uniform(Time::ZERO, longest));
        } else {
            scope.wait(&mut delivery, stage, &scope.rules.dispatch_delay);
        }
        self.deliveries.push(delivery);
    }

    pub fn on_timer(&mut self, scope: &mut Scope<impl Io>, timer: Timer) {
        match timer {
            // The time to live is looked at only when the next attempt is due.
            Timer::TimeToLive { number, .. } => self
                .deliveries
                .get_mut(number)
                .into_iter()
                .for_each(|delivery| delivery.expired = true),
            Timer::Delivery { number, .. } => self.advance(scope, number),
            Timer::Gap { number, .. } => {
                let Some(delivery) = self.deliveries.get_mut(number) else { return };
                delivery.gap = None;
                if delivery.stage == Stage::Overdue {
                    self.advance(scope, number);
                }
            }
            _ => {
                self.standing.suspension = None;
                self.catch_up(scope);
            }
        }
    }

    fn advance(&mut self, scope: &mut Scope<impl Io>, number: u32) {
        let Some(delivery) = self.deliveries.get_mut(number) else { return };
        match delivery.stage {
            Stage::Waiting | Stage::Overdue => {
                delivery.stage = Stage::Overdue;
                match self.standing.suspension {
                    _ if delivery.gap.is_some() => {}
                    _ if !scope.open => self.stalled.push(number),
                    _ if delivery.expired => self.give_up(scope, number, Cause::TtlExpired),
                    Some(Suspension::Holds) => self.stalled.push(number),
                    Some(Suspension::GivesUp) => self.give_up(scope, number, Cause::Probation),
                    None => scope.push(delivery),
                }
            }
            Stage::InFlight => self.fail(scope, number, Answer::TimedOut),
            Stage::GivenUp(cause) | Stage::Unstored(cause) if scope.store_is_open => {
                for &envelope in &delivery.events {
                    scope.env.record(Fact::DeadLettered {
                        message: envelope.message,
                        feed: scope.feed,
                        cause: cause.0,
                    });
                    self.dead_letters.push((envelope, cause));
                }
                self.remove(scope, number, None);
            }
            Stage::GivenUp(cause) => {
                self.stalled.push(number);
                scope.wait(
                    delivery,
                    Stage::Unstored(cause),
                    &Delay::fixed(scope.rules.dead_letter_patience),
                );
            }
            Stage::Unstored(_) => self.remove(scope, number, Some(Cause::DeadLetterStoreDown)),
        }
    }

    /// Does what has been held up, as far as it now can be.
    pub fn catch_up(&mut self, scope: &mut Scope<impl Io>) {
        for number in std::mem::take(&mut self.stalled) {
            match self.deliveries.get(number).map(|delivery| delivery.stage) {
                Some(Stage::Unstored(_)) if !scope.store_is_open => self.stalled.push(number),
                _ => self.advance(scope, number),
            }
        }
    }

    /// A late success may still end the delivery. A late failure has been counted already.
    pub fn on_answer(
        &mut self,
        scope: &mut Scope<impl Io>,
        number: u32,
        attempt: u8,
        answer: Answer,
    ) {
        let Some(delivery) = self.deliveries.get_mut(number) else { return };
        let is_current = delivery.stage == Stage::InFlight && delivery.attempts == attempt;
        if !scope.rules.success.contains(&answer.status()) {
            return if is_current {
                self.fail(scope, number, answer)
            };
        }
        let ends = (is_current || scope.rules.late_success_counts)
            && !scope.env.rarely(scope.label(purpose::IGNORE_SUCCESS, delivery));
        scope.tell(
            delivery,
            if is_current {
                Moment::PushAnswered(answer)
            } else {
                Moment::LateAnswer { counted: ends }
            },
        );
        self.standing.succeed();
        if ends {
            self.remove(scope, number, None);
        } else if is_current {
            scope.repeat(delivery, Cause::RedeliveredAfterSuccess);
            scope.wait(delivery, Stage::Waiting, &Delay::fixed(scope.rules.least_wait));
        }
    }

    fn fail(&mut self, scope: &mut Scope<impl Io>, number: u32, answer: Answer) {
        let Some(delivery) = self.deliveries.get_mut(number) else { return };
        scope.tell(delivery, Moment::PushFailed(answer));
        let rules = scope.rules;
        let statuses = if scope.plan.feed(scope.feed).destination.is_some() {
            &rules.azure_resource
        } else {
            &rules.webhook
        };
        let status = Some(answer.status()).filter(|_| answer != Answer::TimedOut);
        let is_final = status
            .map_or(!rules.retries_timeouts, |status| statuses.never_retried.contains(&status));
        self.standing.fail(scope, answer, is_final);
        if is_final {
            return self.give_up(scope, number, Cause::NotRetried);
        } else if delivery.attempts >= scope.settings.max_attempts {
            return self.give_up(scope, number, Cause::MaxAttempts);
        }
        let cause = match status {
            None => Cause::AnswerTimeout,
            Some(status) if status == scope.plan.design.platform.status_on_crash => {
                Cause::CrashBeforeAck
            }
            Some(_) => Cause::HandlerFailed,
        };
        scope.repeat(delivery, cause);
        let least = status
            .and_then(|status| statuses.least_wait.get(&status).copied())
            .unwrap_or(rules.least_wait);
        let gap = if rules.gaps_include_attempt {
            least
        } else {
            least.max(scope.step_after(delivery.attempts))
        };
        scope.wait(
            delivery,
            Stage::Waiting,
            &Delay::uniform(gap, gap + Time::from_seconds(gap.as_seconds() * rules.jitter)),
        );
    }

    fn give_up(&mut self, scope: &mut Scope<impl Io>, number: u32, cause: Cause) {
        match self.deliveries.get_mut(number).filter(|_| scope.settings.dead_letter) {
            Some(delivery) => scope.wait(
                delivery,
                Stage::GivenUp(Unseen(cause)),
                &Delay::fixed(scope.rules.dead_letter_delay),
            ),
            None => self.remove(scope, number, Some(cause)),
        }
    }

    fn remove(&mut self, scope: &mut Scope<impl Io>, number: u32, dropped: Option<Cause>) {
        let (feed, Some(delivery)) = (scope.feed, self.deliveries.remove(number)) else { return };
        scope.env.cancel_timer(Timer::Delivery { feed, number }, delivery.timer);
        scope.env.cancel_timer(Timer::TimeToLive { feed, number }, delivery.ttl_timer);
        delivery
            .gap
            .into_iter()
            .for_each(|gap| scope.env.cancel_timer(Timer::Gap { feed, number }, gap));
        if let Some(cause) = dropped {
            delivery
                .events
                .iter()
                .for_each(|&event| scope.env.drop_copy(event, Place::Feed(feed), cause));
        }
    }

    pub fn audit(&self, feed: FeedId, visit: &mut impl FnMut(Holding)) {
        for event in self.deliveries.iter().flat_map(|(_, delivery)| &delivery.events) {
            visit(Holding::Live(event.message, Place::Feed(feed)));
        }
        for (envelope, cause) in &self.dead_letters {
            visit(Holding::DeadLetter(envelope.message, feed, cause.0));
        }
    }
}
