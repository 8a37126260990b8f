//! What any service does with a message that it is sent: quotas, bills, copies and lifetimes.

use crate::design::{FeedId, Message, Place, Plan, Way};
use crate::kernel::Time;
use crate::protocol::{Answer, Cause, Envelope, Fact, Io, Moment};

/// Gives each subscription of a service the copies that its rules make.
#[inline(always)]
pub fn fan_out<E: Io>(
    plan: &Plan,
    service: usize,
    envelope: Envelope,
    env: &mut E,
    mut deliver: impl FnMut(&mut E, FeedId, Envelope),
) {
    for feed in plan.feeds_of(service).filter(|&feed| plan.feed(feed).dead_letters_of.is_none()) {
        for extra in 0..plan.copies(feed, envelope.message, env) {
            let mut copy = copy_for(plan, feed, envelope, env);
            if extra > 0 {
                env.repeat(
                    &mut copy,
                    Place::Node(plan.service_node(service)),
                    Cause::MultiplePaths,
                );
            }
            deliver(env, feed, copy);
        }
    }
}

/// Marks the copy if another subscription leads to the same sink, so that the duplicate is put
/// down to the wiring.
#[inline(always)]
pub fn copy_for(plan: &Plan, feed: FeedId, mut envelope: Envelope, env: &mut impl Io) -> Envelope {
    let service = plan.feed(feed).service;
    if plan.converges(service) {
        env.repeat(&mut envelope, Place::Node(plan.service_node(service)), Cause::MultiplePaths);
    }
    envelope
}

#[inline(always)]
pub fn size_of(plan: &Plan, batch: &[Envelope]) -> u64 {
    batch.iter().map(|envelope| plan.size_of(envelope.message)).sum()
}

/// Whether the service's quotas let so much through.
#[inline(always)]
pub fn admits(
    plan: &Plan,
    service: usize,
    way: Way,
    (count, bytes): (u64, u64),
    env: &mut impl Io,
) -> bool {
    let admitted = plan.design.services[service].quotas.is_empty()
        || env.admit(&plan.charges(service, way, count, bytes));
    if !admitted {
        env.tell(None, Moment::Throttled);
    }
    admitted
}

/// Why a send is refused, if it is. Each message costs the quota `weight`.
#[inline(always)]
pub fn refusal(
    plan: &Plan,
    service: usize,
    batch: &[Envelope],
    weight: u64,
    env: &mut impl Io,
) -> Option<Answer> {
    let (spec, bytes) = (&plan.design.services[service], size_of(plan, batch));
    if bytes > if batch.len() > 1 { spec.max_batch_size } else { spec.max_message_size } {
        return Some(Answer::TooLarge);
    }
    (!admits(plan, service, Way::In, (batch.len() as u64 * weight, bytes), env))
        .then_some(Answer::Busy)
}

/// Bills the carrying of one message.
#[inline(always)]
pub fn bill(plan: &Plan, service: usize, message: Message, env: &mut impl Io) {
    let (size, block) = (plan.size_of(message), plan.design.services[service].tariff.block_size);
    env.record(Fact::Billed(if size <= block { 1 } else { size.div_ceil(block) }));
}

/// The lesser of the entity's time to live and the one that the producer gave the message.
#[inline(always)]
pub fn time_to_live(
    plan: &Plan,
    service: usize,
    message: Message,
    entity: Option<Time>,
) -> Option<Time> {
    let producer = plan.producer_of(message);
    producer.ttl.filter(|_| producer.to == service).into_iter().chain(entity).min()
}
