//! The keys of a consumer of Service Bus.

use crate::design::{Intake, LeaseIntake, Service, Source};
use crate::kernel::{Chance, Time};
use crate::reading::{Positive, Profile, Quantity, documented};

pub fn read(profile: &Profile, source: Source, service: &Service, batch: Option<u32>) -> Intake {
    let leasing = service.leasing_of(source).expect("what is pulled has locks");
    let (table, lock, sessions) =
        (profile.table, leasing.lock_duration, leasing.sessions && !source.dead_letters);
    let given = table.get("concurrency").map(|Quantity(calls)| calls);
    let fixed = batch
        .and_then(|_| profile.of_host::<Option<Quantity>>("batch_concurrency"))
        .map(|Quantity(calls)| calls);
    if let Some((given, fixed)) = given.zip(fixed) {
        let verdict = format!(
            "does not apply to batches on {}, which runs {fixed} at a time",
            profile.title()
        );
        table.ensure(
            "concurrency",
            given == fixed,
            &verdict,
            "remove it, and add replicas instead",
        );
    }
    let usual = || {
        let name = match (fixed, sessions) {
            (Some(_), _) => "batch_concurrency",
            (None, true) => "session_concurrency",
            (None, false) => "concurrency",
        };
        profile.usual::<Quantity>("concurrency", name).0
    };

    let margin = match lock <= profile.of_host("short_lock") {
        true => {
            Time::from_seconds(lock.as_seconds() * profile.of_host::<Chance>("short_lock_margin").0)
        }
        false => profile.of_host("renewal_margin"),
    };
    let unrenewed =
        batch.map(|_| profile.grounded::<bool>("renews_batches")).filter(|(renews, _)| !renews);
    let budget: Time = match unrenewed {
        Some((_, ground)) => table.get_or("renew_for", Time::ZERO, ground),
        None => profile.get("renew_for"),
    };
    let renews = unrenewed.is_none();
    if !renews && budget > Time::ZERO {
        table.context.warn(format!(
            "renew_for in {} has no effect: the locks of a batch are not renewed, so lower `batch` or raise `lock_duration`",
            table.name
        ));
    }
    // An SDK that stops once the lock reaches the end of the budget leaves out the last renewal.
    let budget = if profile.of_host("renews_past_budget") { budget } else { budget - margin };

    let prefetch = profile.prefetch();
    table.ensure(
        "min_batch",
        !table.has("min_batch") || (prefetch == 0 && !sessions),
        "is not modelled together with prefetch or sessions",
        "remove one of them",
    );
    Intake::Lease(LeaseIntake {
        concurrency: given.unwrap_or_else(usual),
        receive_and_delete: table.word_or(
            "receive_mode",
            &[("peek_lock", false), ("receive_and_delete", true)],
            "peek_lock",
            documented("Message transfers, locks, and settlement"),
        ),
        renew_for: Some(budget).filter(|&budget| renews && budget > Time::ZERO),
        prefetch,
        lock_ages_after: (lock - margin).max(Time(1)),
        linger: profile.linger(batch, Time(lock.0 / 2)),
        release_after: 0,
        session_idle_timeout: sessions.then(|| {
            profile.get::<Positive>("session_idle_timeout").0.min(Time::seconds(30 * 86_400))
        }),
    })
}
