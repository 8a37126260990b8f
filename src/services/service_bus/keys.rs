//! `[service_bus.NAME]`, and what can be wired to it.

use super::consumers;
use crate::design::{Feature, Leasing, Quota, Service, Subscription};
use crate::kernel::{Meter, Time};
use crate::reading::{
    Context, FromValue, Lifetime, OUR_CHOICE, Positive, Quantity, Size, Table, documented,
};
use crate::services::kind::{Delivery, Kind, Objection, Readers, Subscriber, USE_A_CONSUMER};
use crate::services::shared::keys::{configure, rate, rule, tariff};

pub const KIND: Kind = Kind {
    title: "Service Bus",
    table: "service_bus",
    model: "service_bus",
    client: "service_bus",
    features: &[
        Feature::Batches,
        Feature::Delays,
        Feature::Sessions,
        Feature::Deferral,
        Feature::DuplicateDetection,
        Feature::Transfers,
        Feature::Destination,
        Feature::CheaperTiers,
        Feature::UnthrottledPremium,
    ],
    readers: Readers::QueueOrTopic,
    longest_delay: None,
    probes: include_str!("probes.toml"),
    read,
    read_intake: consumers::read,
    objection,
    check_delivery: Some(check_forwarding),
    cited: |bus| vec![("duplicate_detection", bus.duplicate_window)],
};

struct Tier<'a> {
    context: &'a Context<'a>,
    name: &'a str,
    /// As messages call it.
    title: String,
}

impl Tier<'_> {
    fn limit<T: FromValue>(&self, key: &str) -> T {
        self.context.model(format!("service_bus.tier.{}.{key}", self.name))
    }

    fn has(&self, feature: &str) -> bool {
        self.context.lists(format!("service_bus.tier.{}.features", self.name), feature)
    }
}

fn read(table: &Table, mut service: Service) -> Service {
    let context = table.context;
    let tier =
        table.word_or("tier", &context.models.names("service_bus.tier"), "standard", OUR_CHOICE);
    let tier = &Tier { context, name: tier, title: format!("the {tier} tier") };
    let is_topic = service.subscriptions.iter().any(|subscription| !subscription.is_default());
    table.ensure(
        "tier",
        !is_topic || tier.has("topics"),
        "has no topics, and something reads a subscription",
        "use tier = \"standard\"",
    );
    let forwards = service.subscriptions.iter().any(|subscription| {
        subscription.destination.or(subscription.dead_letter_destination).is_some()
    });
    table.ensure(
        "tier",
        !forwards || tier.has("forwarding"),
        "has no forwarding, and another entity is fed `from` this one",
        "use tier = \"standard\"",
    );

    let is_partitioned = table.get_or("partitioned", false, OUR_CHOICE);
    let partitions =
        if is_partitioned { context.model::<Quantity>("service_bus.partitions").0 } else { 1 };
    let read = |table: &Table, subscription: &mut Subscription| {
        subscription.leasing = Some(leasing(table, tier, subscription.leasing.take(), partitions))
    };
    configure(table, &mut service.subscriptions, read, read_rules);
    for leasing in
        service.subscriptions.iter_mut().filter_map(|subscription| subscription.leasing.as_mut())
    {
        leasing.crash_releases = context.model(if leasing.sessions {
            "service_bus.crash_releases_session"
        } else {
            "service_bus.crash_releases_lock"
        });
    }

    let credits = rate(context, format!("service_bus.tier.{}.credits_per_second", tier.name));
    Service {
        duplicate_window: duplicate_window(table, tier),
        is_partitioned,
        max_size: Some(max_size(table, tier, is_partitioned)),
        most_hops: Some(context.model::<u32>("service_bus.most_hops").min(100) as u8),
        credits_per_settlement: credits
            .map_or(0, |_| context.model::<u32>("service_bus.credits_per_settlement").into()),
        transaction_timeout: tier
            .has("transactions")
            .then(|| context.model("service_bus.transaction_timeout")),
        max_message_size: tier.limit::<Size>("max_message_size").0,
        max_batch_size: tier.limit::<Size>("max_batch_size").0,
        max_subscriptions: context.model("service_bus.max_subscriptions"),
        quotas: credits
            .map(|credits| Quota {
                meter: Meter::EachSecond(credits),
                way: None,
                counts_bytes: false,
                is_shared: true,
            })
            .into_iter()
            .collect(),
        tariff: tariff(context, "service_bus", tier.name, messaging_units(table, tier)),
        ..service
    }
}

fn messaging_units(table: &Table, tier: &Tier) -> u32 {
    let sizes: Vec<u32> = tier.limit("messaging_units");
    let Some(&least) = sizes.first() else { return 0 };
    let units = table.get_or("messaging_units", least, OUR_CHOICE);
    table.ensure(
        "messaging_units",
        sizes.contains(&units),
        "is not a size that Service Bus offers",
        format!("use one of {sizes:?}"),
    );
    units
}

fn max_size(table: &Table, tier: &Tier, is_partitioned: bool) -> u64 {
    let Some(Size(size)) = table.get("max_size") else {
        return table.modelled::<Size>("max_size", &["service_bus.max_size".into()]).0;
    };
    let Size(most) =
        tier.limit(if is_partitioned { "largest_partitioned_size" } else { "largest_size" });
    table.ensure(
        "max_size",
        size <= most,
        &format!("is more than {} allows", tier.title),
        format!("the maximum is \"{}GB\"", most >> 30),
    );
    size
}

fn duplicate_window(table: &Table, tier: &Tier) -> Option<Time> {
    let Some(window) = table.get::<Option<Time>>("duplicate_detection") else {
        table.usual("duplicate_detection", "off", documented("Service Bus duplicate detection"));
        return None;
    };
    window?;
    table.offers("duplicate_detection", tier.has("duplicate_detection"), &tier.title);
    let [min, max] = ["min", "max"]
        .map(|end| table.context.model::<Time>(format!("service_bus.{end}_duplicate_window")));
    table.within("duplicate_detection", min..=max, "is outside what Service Bus allows")
}

/// `shared` is the topic's, when the table is a subscription's.
fn leasing(table: &Table, tier: &Tier, shared: Option<Leasing>, partitions: u32) -> Leasing {
    let (context, shared) = (table.context, shared.as_ref());
    let lock_duration = table.get("lock_duration").map(|Positive(lock)| lock);
    let longest: Time = context.model("service_bus.max_lock_duration");
    let help =
        format!("the maximum is \"{longest}\"; for longer work, raise `renew_for` on the consumer");
    table.ensure(
        "lock_duration",
        lock_duration.is_none_or(|lock| lock <= longest),
        "is longer than Service Bus allows",
        help,
    );

    let max_ttl = [format!("service_bus.tier.{}.max_ttl", tier.name)];
    let ttl = match table.get("ttl") {
        Some(Lifetime(ttl)) => ttl,
        None => shared.map_or_else(|| table.modelled("ttl", &max_ttl), |shared| shared.ttl),
    };
    let max_ttl: Option<Time> = context.layered(&max_ttl);
    if let Some((ttl, most)) = ttl.zip(max_ttl) {
        table.ensure(
            "ttl",
            ttl <= most,
            &format!("is longer than {} allows", tier.title),
            format!("the maximum is \"{most}\""),
        );
    }
    let max_delivery_count =
        table.count("max_delivery_count", 1..=u32::from(u16::MAX)).map(|count| count as u16);
    Leasing {
        lock_duration: lock_duration.or(shared.map(|shared| shared.lock_duration)).unwrap_or_else(
            || table.modelled::<Positive>("lock_duration", &["service_bus.lock_duration".into()]).0,
        ),
        max_delivery_count: max_delivery_count
            .or(shared.map(|shared| shared.max_delivery_count))
            .unwrap_or_else(|| {
                let path = "service_bus.max_delivery_count".into();
                table.modelled::<Quantity>("max_delivery_count", &[path]).0 as u16
            }),
        sessions: table
            .switch("sessions", tier.has("sessions"), &tier.title)
            .or(shared.map(|shared| shared.sessions))
            .unwrap_or_else(|| table.usual("sessions", false, OUR_CHOICE)),
        crash_releases: false,
        ttl: [ttl, max_ttl, shared.and_then(|shared| shared.ttl)].into_iter().flatten().min(),
        dead_letter_on_expiry: table
            .get("dead_letter_on_expiry")
            .or(shared.map(|shared| shared.dead_letter_on_expiry))
            .unwrap_or_else(|| {
                table.usual(
                    "dead_letter_on_expiry",
                    false,
                    documented("Service Bus message expiration"),
                )
            }),
        keeps_dead_letters: true,
        partitions,
    }
}

fn read_rules(table: &Table, subscription: &mut Subscription) {
    subscription.rules.extend(table.get("filter").map(|filter| rule(filter, false, false)));
    for own in table.listed_tables("rules", "this rule") {
        let (filter, has_action) =
            (own.need("filter", "\"kind = 'card'\""), own.get_or("action", false, OUR_CHOICE));
        subscription.rules.extend(
            filter
                .and_then(|filter| table.context.read(filter))
                .map(|filter| rule(filter, false, has_action)),
        );
        own.finish(&[]);
    }
}

fn objection(subscriber: &Subscriber) -> Option<Objection> {
    let leaves = subscriber.service.is_some_and(|kind| kind.table != KIND.table);
    leaves.then_some(("Service Bus forwards only to Service Bus", USE_A_CONSUMER))
}

fn check_forwarding(
    &Delivery { source, subscription, dead_letters, destination, table, .. }: &Delivery,
) {
    let has_sessions =
        subscription.leasing.as_ref().is_some_and(|leasing| leasing.sessions) && !dead_letters;
    table.ensure(
        "from",
        !has_sessions,
        "forwards from an entity with sessions, which Service Bus refuses",
        "turn `sessions` off there",
    );
    table.ensure(
        "from",
        source.namespace == destination.namespace,
        "forwards between namespaces, which Service Bus refuses",
        "give both the same `namespace`",
    );
}
