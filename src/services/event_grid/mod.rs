//! An Event Grid topic. It pushes each event to each subscription's endpoint until one attempt
//! succeeds or it gives up. In a namespace, a subscription can be pulled instead.

mod consumers;
mod delivery;
mod filters;
mod health;
mod keys;
mod rules;

use delivery::Subscription;
use rules::Rules;

use crate::design::{FeedId, Plan, Pushing};
use crate::kernel::Input;
use crate::protocol::{
    Answer, Azure, Body, Call, Envelope, Fact, Holding, Io, Moment, Outages, Packet, Signal, Timer,
};
use crate::services::kind::{Broker, Kind};
use crate::services::shared::admission;
use crate::services::shared::checkpoints::CheckpointStore;
use crate::services::shared::leasing::Queues;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EventGrid {
    service: usize,
    dead_letter_outages: Outages,
    /// One for each feed of the service.
    subscriptions: Vec<Subscription>,
    /// For the subscriptions that are pulled, and for dead letters that someone reads.
    queues: Queues,
}

/// What a subscription's rules need to know and to act through.
struct Scope<'a, E> {
    plan: &'a Plan,
    feed: FeedId,
    rules: &'a Rules,
    settings: &'a Pushing,
    open: bool,
    store_is_open: bool,
    env: &'a mut E,
}

fn is_pushed(plan: &Plan, feed: FeedId) -> bool {
    plan.subscription(feed).pushing.is_some() && plan.feed(feed).dead_letters_of.is_none()
}

impl Broker for EventGrid {
    const KIND: Kind = keys::KIND;

    fn new(plan: &Plan, service: usize) -> Self {
        let subscriptions = plan.feeds_of(service).map(|_| Subscription::default()).collect();
        Self {
            service,
            dead_letter_outages: Outages::default(),
            subscriptions,
            queues: Queues::new(plan, service),
        }
    }

    fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(
                _,
                Packet { call: Call::Push { feed, attempt, number }, body: Body::Answer(answer) },
            ) => {
                self.with(plan, feed, env, |subscription, scope| {
                    subscription.on_answer(scope, number, attempt, answer)
                });
            }
            Input::Packet(from, Packet { call, body: Body::Publish(batch, _) }) => {
                let down = self.queues.outages.is_down().then_some(Answer::Unavailable);
                let refusal =
                    down.or_else(|| admission::refusal(plan, self.service, &batch, 1, env));
                env.answer(from, call, refusal.unwrap_or(Answer::Ok));
                batch
                    .iter()
                    .filter(|_| refusal.is_none())
                    .for_each(|&envelope| self.store(plan, envelope, env));
            }
            Input::Timer(
                timer @ (Timer::Delivery { feed, .. }
                | Timer::Gap { feed, .. }
                | Timer::TimeToLive { feed, .. }
                | Timer::Probation(feed)),
            ) if is_pushed(plan, feed) => {
                self.with(plan, feed, env, |subscription, scope| {
                    subscription.on_timer(scope, timer)
                });
            }
            Input::Signal(Signal::Outage { begins, dead_letters }) => {
                if dead_letters {
                    self.dead_letter_outages.change(begins);
                }
                self.queues.step(plan, input, env);
                for feed in plan.feeds_of(self.service).filter(|&feed| is_pushed(plan, feed)) {
                    self.with(plan, feed, env, |subscription, scope| subscription.catch_up(scope));
                }
            }
            other => self.queues.step(plan, other, env),
        }
    }

    fn audit(&self, plan: &Plan, _: Option<&CheckpointStore>, visit: &mut impl FnMut(Holding)) {
        for (feed, subscription) in plan.feeds_of(self.service).zip(&self.subscriptions) {
            subscription.audit(feed, visit);
        }
        self.queues.audit(plan, visit);
    }

    fn has_backlog(&self, plan: &Plan, _: Option<&CheckpointStore>) -> bool {
        self.queues.has_backlog(plan)
    }
}

impl EventGrid {
    fn store(&mut self, plan: &Plan, envelope: Envelope, env: &mut impl Io) {
        env.tell(envelope.message, Moment::Stored);
        admission::bill(plan, self.service, envelope.message, env);
        // Redeliveries share it, and republications do not.
        let internal_id = env.fresh_id(plan, envelope.message);
        admission::fan_out(plan, self.service, envelope, env, |env, feed, mut copy| {
            let subscription = plan.subscription(feed);
            env.record(Fact::Billed(subscription.rules.len() as u64));
            let Some(pushing) = &subscription.pushing else {
                return self.queues.enqueue(plan, feed, copy, None, env);
            };
            if subscription.destination.is_some() {
                copy.id = if pushing.map_id { copy.id } else { internal_id };
                copy.keyed &= pushing.map_key;
            }
            self.with(plan, feed, env, |subscription, scope| subscription.add(scope, copy));
        });
    }

    fn with<E: Io>(
        &mut self,
        plan: &Plan,
        feed: FeedId,
        env: &mut E,
        act: impl FnOnce(&mut Subscription, &mut Scope<E>),
    ) {
        let rules = Rules::of(&plan.design.services[self.service]);
        let Some(settings) = &plan.subscription(feed).pushing else {
            unreachable!("only pushed subscriptions have deliveries");
        };
        let (open, store_is_open) =
            (!self.queues.outages.is_down(), !self.dead_letter_outages.is_down());
        let subscription = &mut self.subscriptions[plan.feed(feed).position];
        act(subscription, &mut Scope { plan, feed, rules, settings, open, store_is_open, env });
        if let Some(reader) = plan.feed(feed).dead_letters {
            for (envelope, cause) in std::mem::take(&mut subscription.dead_letters) {
                self.queues.enqueue(plan, reader, envelope, Some(cause.0), env);
            }
        }
    }
}
