//! Settings that defeat each other.

use crate::design::{
    Action, Client, Consumer, Design, Feature, Intake, LeaseIntake, Leasing, Producer, Service,
};
use crate::kernel::Time;
use crate::reading::Names;

pub fn check(names: &Names, design: &Design) {
    let of_consumers = design.consumers.iter().enumerate().flat_map(|(position, consumer)| {
        let own = [idle_replicas(design, position), stale_prefetch(design, consumer)];
        own.into_iter().flatten().chain(undetected_sends(design, consumer))
    });
    let of_producers =
        design.producers.iter().filter_map(|producer| undetected_publishes(design, producer));
    of_producers.chain(of_consumers).for_each(|warning| names.context.warn(warning));
}

fn idle_replicas(design: &Design, consumer: usize) -> Option<String> {
    let spec = &design.consumers[consumer];
    let source = spec.source.filter(|_| matches!(spec.intake, Intake::Log(_)))?;
    let is_shared =
        design.services[source.service].subscriptions[source.subscription].per_replica_of.is_none();
    let partitions = design.most_partitions(source.service);
    (is_shared && spec.autoscale.is_none() && design.most_replicas(consumer) > partitions).then(|| {
        format!(
            "{} has more replicas than the {partitions} partitions that it reads, so some get nothing: use at most {partitions}, or raise `partitions`",
            spec.name
        )
    })
}

/// The locks that the consumer works under, if it takes any.
fn locks<'a>(design: &'a Design, consumer: &'a Consumer) -> Option<(&'a LeaseIntake, &'a Leasing)> {
    let (Intake::Lease(lease), Some(source)) = (&consumer.intake, consumer.source) else {
        return None;
    };
    let leasing = design.services[source.service].leasing_of(source)?;
    (!lease.receive_and_delete).then_some((lease, leasing))
}

/// How long a full call typically takes, counting the steps that always run.
fn call_time(design: &Design, consumer: &Consumer) -> Time {
    let certain = consumer.handler.steps.iter().filter(|step| step.conditions.is_none());
    let seconds = certain.map(|step| {
        let time = match &step.action {
            Action::Work(time) => time.typical(),
            &(Action::Write { sink } | Action::SkipIfWritten { sink }) => {
                design.sinks[sink].latency.typical()
            }
            _ => Time::ZERO,
        };
        time.as_seconds() * f64::from(if step.per_call { 1 } else { consumer.batch })
    });
    Time::from_seconds(seconds.sum())
}

/// A lock runs from the fetch, and nothing renews it in the buffer. A session has one lock for all.
fn stale_prefetch(design: &Design, consumer: &Consumer) -> Option<String> {
    let (lease, leasing) =
        locks(design, consumer).filter(|(lease, _)| lease.session_idle_timeout.is_none())?;
    let (call, lock) = (call_time(design, consumer).as_seconds(), leasing.lock_duration);
    let at_once = f64::from(lease.concurrency) * f64::from(consumer.batch);
    let gap = (call / at_once).max(consumer.pace.unwrap_or_default().as_seconds());
    let buffered = u64::from(lease.prefetch).min(design.messages()) as f64;
    (buffered * gap > lock.as_seconds()).then(|| {
        // Half the lock, since calls are not all typical.
        let most = ((lock.as_seconds() / 2.0 - call) / gap) as u32;
        format!(
            "the prefetch of {} takes about {} to work through, so with a backlog the {lock} locks run out in the buffer: lower `prefetch` to {most}",
            consumer.name,
            Time::from_seconds((buffered * gap).round())
        )
    })
}

/// From the first send to the last retry, if every answer is lost.
fn retry_span(client: &Client) -> Time {
    let rounds = client.retry.waits.iter().map(|wait| client.timeout.range().1 + wait.range().1);
    Time::from_seconds(rounds.map(Time::as_seconds).sum())
}

/// `span` is how long `sender` can go on repeating a message.
fn short_window(service: &Service, sender: &str, span: Time) -> Option<String> {
    let window = service.duplicate_window.filter(|&window| window < span)?;
    let minutes = (span.as_seconds() / 60.0).ceil();
    Some(format!(
        "the {window} duplicate window of {} can close before {sender} has stopped retrying: raise `duplicate_detection` to \"{minutes}m\" or more",
        service.name
    ))
}

fn undetected_publishes(design: &Design, producer: &Producer) -> Option<String> {
    let (service, name) = (&design.services[producer.to], &producer.name);
    service.duplicate_window?;
    let client = service.client(&producer.sdk);
    // An id that the SDK fills in lasts through its own retries, and no further.
    let unrecognised = match (producer.stable_id, client.fills_in_id) {
        (false, false) => "anything that",
        (false, true) if producer.publish_twice.certain() != Some(false) => "a second publish that",
        _ => return short_window(service, name, retry_span(client)),
    };
    Some(format!(
        "duplicate detection on {} cannot recognise {unrecognised} {name} sends, for want of a MessageId: set stable_id = true on {name}",
        service.name
    ))
}

/// A handler also repeats its send when its own message comes back, a lock later.
fn undetected_sends<'a>(
    design: &'a Design,
    consumer: &'a Consumer,
) -> impl Iterator<Item = String> + 'a {
    let redelivery =
        locks(design, consumer).map_or(Time::ZERO, |(_, leasing)| leasing.lock_duration);
    consumer.handler.all_steps().filter_map(move |step| {
        let Action::Send { service, new_id, .. } = step.action else { return None };
        let is_own_source = consumer.source.is_some_and(|source| source.service == service);
        let (service, name) = (&design.services[service], &consumer.name);
        // A copy that goes back to where it came from needs a new id to get in at all.
        service.duplicate_window.filter(|_| !is_own_source)?;
        let why = if new_id {
            " after a redelivery: remove `new_id`"
        } else if !has_any_id(design) {
            ", for want of a MessageId: set stable_id = true on the producer"
        } else {
            let span = retry_span(service.client(&consumer.sdk)).max(redelivery);
            return short_window(service, name, span);
        };
        Some(format!(
            "duplicate detection on {} cannot recognise what {name} sends again{why}",
            service.name
        ))
    })
}

/// Whether anything in the design gives a message an id that a later send can keep.
fn has_any_id(design: &Design) -> bool {
    let from_producer = |producer: &Producer| {
        producer.stable_id || design.services[producer.to].client(&producer.sdk).fills_in_id
    };
    let mut steps = design.consumers.iter().flat_map(|consumer| consumer.handler.all_steps());
    design.producers.iter().any(from_producer)
        || design.services.iter().any(|service| service.has(Feature::GivesIds))
        || steps.any(|step| {
            matches!(
                step.action,
                Action::Send { new_id: true, .. } | Action::Enlist { new_id: true, .. }
            )
        })
}
