//! A consumer's table. What it reads from decides its intake, and so which keys apply.

mod autoscale;

use super::{code, sdk, steps};
use crate::design::{
    Backoff, Consumer, Feature, Intake, MOST_REPLICAS, PushIntake, Service, Source,
};
use crate::kernel::Time;
use crate::reading::{
    Excuses, Names, OUR_CHOICE, Positive, Profile, Quantity, Rate, Status, Table,
};
use crate::services::kind_of;

const EXCUSES: Excuses = &[
    (&["concurrency"], "queues and webhooks; Event Hubs runs one call at a time per partition"),
    (&["receive_mode"], "consumers of Service Bus"),
    (&["renew_for"], "consumers of Service Bus and of Event Grid's pull delivery"),
    (&["release_after"], "consumers of Event Grid's pull delivery"),
    (&["session_idle_timeout"], "consumers of Service Bus sessions"),
    (&["prefetch"], "consumers of Service Bus and Event Hubs"),
    (
        &["checkpoint_every", "start_position", "balancing", "retry", "stored_checkpoint"],
        "consumers of Event Hubs; a step has a `retry` of its own",
    ),
    (&["max_waiting", "respond"], "consumers that are called over HTTP"),
    (&["batch"], "consumers that pull; over HTTP the caller decides"),
    (
        &["min_batch", "max_wait"],
        "consumers with a `batch`, on hosts that wait for one to fill; `max_wait` needs `min_batch`",
    ),
    (
        &["visibility_timeout", "max_dequeue_count", "per_poll", "max_poll_wait"],
        "consumers of a Storage Queue",
    ),
    (&["plan"], "the functions and logic_app hosts"),
    (&["extension"], "the functions host"),
];

pub fn read(
    name: &str,
    table: &Table,
    source: Option<Source>,
    services: &[Service],
    names: &Names,
) -> Consumer {
    let context = table.context;
    let is_pulled = |source: &Source| {
        source.dead_letters
            || services[source.service].subscriptions[source.subscription].pushing.is_none()
    };
    let pulled = source.filter(is_pulled).map(|source| (source, &services[source.service]));
    let profile =
        &Profile::new(table, pulled.map_or("http", |(_, service)| kind_of(service).model));
    // With a `from` that is wrong, nobody can tell which keys and steps apply.
    let is_wired = source.is_some() || !table.has("from");
    let can_read =
        profile.of_host::<Vec<String>>("reads").iter().any(|section| section == profile.section);
    let reads_blobs = pulled.is_some_and(|(source, service)| {
        source.dead_letters && service.has(Feature::DeadLetterStore)
    });
    table.ensure(
        "host",
        can_read || reads_blobs || !is_wired,
        &format!("has no way to take messages from {}", profile.section),
        "use another host, such as \"dotnet\"",
    );

    let batch =
        pulled.and_then(|_| table.get::<Option<Quantity>>("batch")?).map(|Quantity(most)| most);
    let intake = match pulled {
        None => Intake::Push(push(profile)),
        Some((source, service)) => (kind_of(service).read_intake)(profile, source, service, batch),
    };
    // Event Hubs' checkpoints are blobs.
    let is_used = |client: &str| {
        services.iter().any(|service| kind_of(service).client == client)
            || (client == "storage" && matches!(intake, Intake::Log(_)))
    };
    let sdk = sdk::read(
        context,
        profile.word_of_host("sdk", &context.models.names("sdks")),
        false,
        is_used,
    );
    let (waits, ground) = profile.grounded("step_retry");
    let usual_retry = (
        Backoff { only_transient: true, honours_retry_after: true, ..sdk::backoff(waits) },
        ground,
    );
    let site = steps::Site {
        names,
        services,
        sdk: &sdk,
        usual_retry,
        input: Some((&intake, source)).filter(|_| is_wired),
    };
    let autoscale = autoscale::read(profile, &intake, batch);
    let limit = format!("is out of range: a run has at most {MOST_REPLICAS} replicas");
    let sizes = autoscale.as_ref().map(|autoscale| autoscale.min..=autoscale.max);
    let replicas = match sizes.clone() {
        Some(sizes) => table.within("replicas", sizes, "is outside the range of `autoscale`"),
        None => table.within("replicas", 0..=MOST_REPLICAS, &limit),
    };
    let consumer = Consumer {
        name: name.into(),
        source,
        replicas: replicas.unwrap_or_else(|| {
            table.usual("replicas", sizes.map_or(1, |sizes| *sizes.start()), OUR_CHOICE)
        }),
        start: table.get_or("start", Time::ZERO, OUR_CHOICE),
        handler: code::handler(name, table, &site).unwrap_or_else(|| steps::handler(table, &site)),
        batch: batch.unwrap_or(1),
        pace: table.get::<Option<Rate>>("pace").flatten().map(Rate::gap),
        timeout: timeout(profile),
        one_call_at_a_time: matches!(intake, Intake::Log(_))
            && profile.of_host("one_call_at_a_time"),
        cancel_on_stop: profile.get("cancel_on_stop"),
        drain: profile.of_host("drain"),
        is_durable: profile.of_host("is_durable"),
        autoscale,
        intake,
        sdk,
    };
    if is_wired {
        table.finish(EXCUSES);
    }
    consumer
}

fn timeout(profile: &Profile) -> Option<Time> {
    let timeout = profile.get::<Option<Positive>>("timeout").map(|Positive(time)| time);
    if profile.table.has("timeout")
        && let Some(most) = profile.of_host::<Option<Time>>("max_timeout")
    {
        let help = format!("the maximum is \"{most}\"; another `plan` may allow more");
        profile.table.ensure(
            "timeout",
            timeout.is_some_and(|time| time <= most),
            &format!("is longer than {} allows", profile.title()),
            help,
        );
    }
    timeout
}

fn push(profile: &Profile) -> PushIntake {
    let concurrency = profile.get::<Option<Quantity>>("concurrency").map(|Quantity(calls)| calls);
    let usual_waiting = || {
        let tied = profile
            .of_host::<Option<u32>>("waiting_beyond_concurrency")
            .zip(concurrency)
            .map(|(extra, calls)| calls.saturating_add(extra));
        let (most, ground) = profile.grounded::<Option<u32>>("max_waiting");
        let most = tied.into_iter().chain(most).min();
        profile.table.usual(
            "max_waiting",
            most.map_or(toml::Value::from(false), Into::into),
            ground,
        );
        most
    };
    PushIntake {
        concurrency,
        max_waiting: profile.table.get("max_waiting").unwrap_or_else(usual_waiting),
        success_status: profile.of_host::<Status>("success_status").0,
        answers_at_once: !profile.get::<bool>("respond"),
        splits_batches: profile.of_host("splits_batches"),
        answer_limit: profile.of_host("answer_limit"),
    }
}
