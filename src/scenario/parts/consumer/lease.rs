use crate::design::{LeaseIntake, Leasing, Linger, Service, Source};
use crate::kernel::{Chance, Time};
use crate::reading::{OUR_CHOICE, Positive, Profile, Quantity, documented};

pub fn read(
    profile: &Profile,
    source: Source,
    service: &Service,
    batch: Option<u32>,
) -> LeaseIntake {
    let leasing = service.subscriptions[source.subscription]
        .leasing
        .as_ref()
        .expect("what is pulled has locks");
    if service.bus().is_some() {
        service_bus(profile, source, leasing, batch)
    } else {
        event_grid(profile, source, leasing, batch)
    }
}

fn service_bus(
    profile: &Profile,
    source: Source,
    leasing: &Leasing,
    batch: Option<u32>,
) -> LeaseIntake {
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
    LeaseIntake {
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
    }
}

fn event_grid(
    profile: &Profile,
    source: Source,
    leasing: &Leasing,
    batch: Option<u32>,
) -> LeaseIntake {
    let (table, context) = (profile.table, profile.table.context);
    let Quantity(most) = context.model("event_grid.pull.max_batch");
    table.ensure(
        "batch",
        batch.is_none_or(|batch| batch <= most),
        "is more than Event Grid allows",
        format!("the maximum is {most}"),
    );
    table.ensure(
        "from",
        !source.dead_letters || leasing.keeps_dead_letters,
        "reads dead letters that are not kept",
        "set dead_letter = true on the topic",
    );
    let (release_after, delays) = (
        table.get_or("release_after", Time::ZERO, OUR_CHOICE),
        context.model::<Vec<Time>>("event_grid.pull.release_delays"),
    );
    let help = format!(
        "use one of: {}",
        delays.iter().map(Time::to_string).collect::<Vec<_>>().join(", ")
    );
    table.ensure(
        "release_after",
        delays.contains(&release_after),
        "is not a delay that Event Grid offers",
        help,
    );
    LeaseIntake {
        concurrency: profile.get::<Quantity>("concurrency").0,
        receive_and_delete: false,
        renew_for: Some(profile.get("renew_for")).filter(|&budget| budget > Time::ZERO),
        prefetch: 0,
        lock_ages_after: Time(leasing.lock_duration.0.div_ceil(2)),
        linger: Linger::default(),
        release_after: release_after.as_seconds() as u16,
        session_idle_timeout: None,
    }
}
