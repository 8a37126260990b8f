//! What the services' tables have in common.

use crate::design::{Expression, Filter, Quota, Rule, Subscription, Tariff, Way};
use crate::kernel::{Meter, Units};
use crate::reading::{Context, Excuses, Problem, Size, Table, expected};

pub const EXCUSES: Excuses = &[
    (&["from"], "what Event Grid delivers into; publish to a topic with `to` or a `send` step"),
    (
        &["lock_duration", "max_delivery_count"],
        "Service Bus, and Event Grid with delivery = \"pull\"",
    ),
    (
        &[
            "sessions",
            "duplicate_detection",
            "dead_letter_on_expiry",
            "max_size",
            "partitioned",
            "rules",
        ],
        "Service Bus, where the topic has the sizes and the duplicate window",
    ),
    (&["messaging_units"], "premium Service Bus"),
    (&["partitions", "retention"], "Event Hubs"),
    (
        &["throughput_units", "max_throughput_units"],
        "basic and standard Event Hubs, and Event Grid namespaces",
    ),
    (&["processing_units", "capacity_units"], "premium and dedicated Event Hubs, in that order"),
    (
        &["max_attempts", "dead_letter", "max_batch", "map_id", "map_key"],
        "Event Grid's push delivery",
    ),
    (&["delivery"], "Event Grid with tier = \"standard\""),
    (
        &["filter"],
        "a subscription of Service Bus or Event Grid, as in [service_bus.NAME.subscription.NAME]",
    ),
    (&["ttl"], "queues and topics; an event hub has `retention`"),
    (&["visibility_timeout", "max_dequeue_count"], "the consumer of a Storage Queue"),
    (&["tier", "namespace"], "the service as a whole"),
];

/// Gives each subscription the service's settings, under those of its own table if it has one.
pub fn configure(
    service: &Table,
    subscriptions: &mut [Subscription],
    read: impl Fn(&Table, &mut Subscription),
    read_own: impl Fn(&Table, &mut Subscription),
) {
    let mut shared = Subscription::default();
    read(service, &mut shared);
    for subscription in subscriptions.iter_mut() {
        (subscription.leasing, subscription.pushing) =
            (shared.leasing.clone(), shared.pushing.clone());
    }
    for (name, table) in service.tables("subscription") {
        let known: Vec<String> =
            subscriptions.iter().filter_map(|subscription| subscription.name.clone()).collect();
        let Some(subscription) = subscriptions
            .iter_mut()
            .find(|subscription| subscription.name.as_deref() == Some(name))
        else {
            let problem = Problem::new(format!("nothing reads the subscription `{name}`"))
                .at(&table.value.key_origin);
            service.context.report(
                problem
                    .help("name it in a `from`, after the service and a slash")
                    .suggest(name, &known),
            );
            continue;
        };
        read(&table, subscription);
        read_own(&table, subscription);
        table.finish(EXCUSES);
    }
}

pub fn rule(expression: Expression, is_event_grid: bool, has_action: bool) -> Rule {
    Rule { filter: Filter { expression, is_event_grid }, has_action }
}

pub fn bucket(per_second: u64, units: Units, way: Option<Way>, counts_bytes: bool) -> Quota {
    Quota {
        meter: Meter::Bucket { per_second: per_second as f64, units },
        way,
        counts_bytes,
        is_shared: true,
    }
}

/// A rate of the models that must let something through.
pub fn rate(context: &Context, path: impl Into<String>) -> Option<u64> {
    context.layered_with(&[path.into()], |value| {
        let count = context.read::<Option<u32>>(value)?;
        context.accept(if count == Some(0) {
            Err(expected("a number above zero", "1000, or false for no limit", value))
        } else {
            Ok(count.map(u64::from))
        })
    })
}

pub fn tariff(context: &Context, service: &str, tier: &str, units: u32) -> Tariff {
    let name = format!("prices.{service}.{tier}");
    let per_million = context.layered_with(&[format!("{name}.per_million")], |value| {
        let bands = context.read::<Vec<Vec<f64>>>(value)?;
        let pairs: Option<Vec<_>> = bands
            .iter()
            .map(|band| if let [from, price] = band[..] { Some((from, price)) } else { None })
            .collect();
        let example =
            "[[0, 0.8], [100, 0.5]]: from how many millions a month, and the price per million";
        context.accept(
            pairs
                .filter(|pairs| pairs.is_sorted())
                .ok_or_else(|| expected("bands in rising order", example, value)),
        )
    });
    Tariff {
        per_month: context.model(format!("{name}.per_month")),
        per_unit_hour: context.model(format!("{name}.per_unit_hour")),
        block_size: context.model::<Size>(format!("prices.{service}.block_size")).0,
        units,
        per_million,
        name,
    }
}
