//! The settings that each cause depends on, with their values in a design.

use crate::design::{CheckpointEvery, Consumer, Idempotence, Intake, Plan, Service, StartPosition};
use crate::kernel::Time;
use crate::protocol::Cause;
use crate::services::kind_of;

type Settings = Vec<(&'static str, String)>;

fn keys(cause: Cause) -> &'static [&'static str] {
    use Cause::*;
    match cause {
        SendRetry | PublishedTwice | DiscardedAsDuplicate => {
            &["stable_id", "duplicate_detection", "idempotent"]
        }
        LockExpired | RenewalEnded | PrefetchExpired => {
            &["lock_duration", "renew_for", "prefetch", "visibility_timeout", "idempotent"]
        }
        CrashBeforeAck
        | AckFailed
        | HandlerFailed
        | StepRetry
        | Deferred
        | SessionClosed
        | RedeliveredAfterSuccess
        | MultiplePaths => &["idempotent"],
        CrashBeforeCheckpoint
        | StopBeforeCheckpoint
        | PartitionMoved
        | OwnershipExpired
        | CheckpointRewound
        | EvictedFromGroup
        | ReaderRestarted => &["checkpoint_every", "idempotent"],
        AnswerTimeout => &["answer_timeout", "idempotent"],
        DeletedOnReceive => &["receive_mode", "prefetch"],
        CheckpointPastFailure => &["retry", "checkpoint_every"],
        SkippedAtStart => &["start_position"],
        RetentionExpired => &["retention"],
        MaxDeliveryCount => &["max_delivery_count", "lock_duration"],
        MaxDequeueCount => &["max_dequeue_count"],
        MaxAttempts | NotRetried | Probation | DeadLetterStoreDown => {
            &["max_attempts", "dead_letter"]
        }
        TtlExpired => &["ttl", "dead_letter"],
        _ => &[],
    }
}

fn or_off(time: Option<Time>) -> String {
    time.map_or("off".into(), |time| time.to_string())
}

fn of_service(service: &Service) -> Settings {
    let own = (kind_of(service).cited)(service).into_iter();
    let mut settings: Settings = own.map(|(key, time)| (key, or_off(time))).collect();
    for subscription in &service.subscriptions {
        match (&subscription.pushing, &subscription.leasing) {
            (Some(push), _) => settings.extend([
                ("max_attempts", push.max_attempts.to_string()),
                ("ttl", push.ttl.to_string()),
                ("dead_letter", push.dead_letter.to_string()),
            ]),
            (_, Some(lease)) => settings.extend([
                ("lock_duration", lease.lock_duration.to_string()),
                ("max_delivery_count", lease.max_delivery_count.to_string()),
                ("ttl", or_off(lease.ttl)),
            ]),
            _ => {}
        }
    }
    settings
}

fn of_consumer(consumer: &Consumer) -> Settings {
    match &consumer.intake {
        Intake::Lease(lease) => {
            let mode = if lease.receive_and_delete { "receive_and_delete" } else { "peek_lock" };
            let prefetch = (lease.prefetch > 0).then(|| ("prefetch", lease.prefetch.to_string()));
            [
                ("renew_for", lease.renew_for.unwrap_or_default().to_string()),
                ("receive_mode", mode.into()),
            ]
            .into_iter()
            .chain(prefetch)
            .collect()
        }
        Intake::Log(log) => {
            let every = match log.checkpoint_every {
                CheckpointEvery::Count(count) => count.to_string(),
                CheckpointEvery::Interval(time) => time.to_string(),
                CheckpointEvery::Never => "never".into(),
            };
            let retries = if log.retry.waits.is_empty() {
                "off".into()
            } else {
                log.retry.count.map_or("forever".into(), |count| format!("{count} times"))
            };
            vec![
                ("checkpoint_every", every),
                ("retry", retries),
                (
                    "start_position",
                    if log.start_position == StartPosition::Latest { "latest" } else { "earliest" }
                        .into(),
                ),
            ]
        }
        Intake::Poll(poll) => {
            let hidden = poll
                .retry_after
                .is_none()
                .then(|| ("visibility_timeout", poll.hide_for.to_string()));
            hidden
                .into_iter()
                .chain(poll.max_dequeue_count.map(|count| ("max_dequeue_count", count.to_string())))
                .collect()
        }
        Intake::Push(_) => Vec::new(),
    }
}

/// Each is such as `orders has lock_duration = 1m`.
pub fn involved(plan: &Plan, causes: &[Cause]) -> Vec<String> {
    let design = &plan.design;
    let memory = |idempotence| {
        if let Idempotence::For(time) = idempotence {
            time.to_string()
        } else {
            (idempotence == Idempotence::Always).to_string()
        }
    };
    let parts = (design
        .producers
        .iter()
        .map(|producer| (&producer.name, vec![("stable_id", producer.stable_id.to_string())])))
    .chain(design.services.iter().map(|service| (&service.name, of_service(service))))
    .chain(design.consumers.iter().map(|consumer| (&consumer.name, of_consumer(consumer))))
    .chain(
        design
            .sinks
            .iter()
            .map(|sink| (&sink.name, vec![("idempotent", memory(sink.idempotence))])),
    );
    let describe = |(name, settings): (&String, Settings)| {
        let wanted = settings
            .into_iter()
            .filter(|(key, _)| causes.iter().any(|&cause| keys(cause).contains(key)));
        let words: indexmap::IndexSet<String> =
            wanted.map(|(key, value)| format!("{key} = {value}")).collect();
        (!words.is_empty()).then(|| format!("{name} has {}", Vec::from_iter(words).join(", ")))
    };
    parts.filter_map(describe).collect()
}
