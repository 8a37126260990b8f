//! `[event_hub.NAME]`, and what can be wired to it.

use super::consumers;
use crate::design::{Feature, Log, Quota, Service, Way};
use crate::kernel::{Time, Units};
use crate::reading::{Context, OUR_CHOICE, Positive, Quantity, Size, Table};
use crate::services::kind::{Kind, Objection, Readers, Subscriber};
use crate::services::shared::keys::{bucket, configure, rate, tariff};

pub const KIND: Kind = Kind {
    title: "Event Hubs",
    table: "event_hub",
    model: "event_hubs",
    client: "event_hubs",
    features: &[
        Feature::Batches,
        Feature::Destination,
        Feature::NoDeadLetters,
        Feature::CheaperTiers,
    ],
    readers: Readers::Groups,
    longest_delay: None,
    probes: include_str!("probes.toml"),
    read,
    read_intake: consumers::read,
    objection,
    check_delivery: None,
    cited: |hub| vec![("retention", hub.log.as_ref().map(|log| log.retention))],
};

const CAPACITY_KEYS: [&str; 3] = ["throughput_units", "processing_units", "capacity_units"];

fn read(table: &Table, mut service: Service) -> Service {
    let context = table.context;
    let tier =
        table.word_or("tier", &context.models.names("event_hubs.tier"), "standard", OUR_CHOICE);
    let limit = |name| format!("event_hubs.tier.{tier}.{name}");
    let (has, too_much) = (
        |feature| context.lists(limit("features"), feature),
        format!("is outside what the {tier} tier allows"),
    );

    let (key, Quantity(most)) = (
        context.model_word(limit("capacity_in"), &CAPACITY_KEYS.map(|key| (key, key))),
        context.model(limit("max_units")),
    );
    let mut units = Units::fixed(
        table.within(key, 1..=most, &too_much).unwrap_or_else(|| table.usual(key, 1, OUR_CHOICE)),
    );
    if let Some(most) = table.within("max_throughput_units", units.first..=most, &too_much) {
        table.offers("max_throughput_units", has("auto_inflate"), &format!("the {tier} tier"));
        (units.most, units.delay) = (most, context.model("event_hubs.inflate_delay"));
    }

    let Quantity(max_partitions) = context.model(limit("max_partitions"));
    let retention = table.within(
        "retention",
        Time::millis(1)..=context.model(limit("max_retention")),
        &too_much,
    );
    let log = Log {
        partitions: table.within("partitions", 1..=max_partitions, &too_much).unwrap_or_else(
            || table.modelled::<Quantity>("partitions", &["event_hubs.partitions".into()]).0,
        ),
        may_grow_to: has("add_partitions").then_some(max_partitions),
        retention: retention.unwrap_or_else(|| {
            table.modelled::<Positive>("retention", &["event_hubs.retention".into()]).0
        }),
        most_readers_without_epoch: context.model::<u32>("event_hubs.most_readers_without_epoch")
            as usize,
        refuses_expired_position: context.model("event_hubs.refuses_expired_position"),
        has_kafka: has("kafka"),
    };
    configure(table, &mut service.subscriptions, |_, _| {}, |_, _| {});
    let Size(max_size) = context.model(limit("max_message_size"));
    Service {
        log: Some(log),
        is_partitioned: true,
        transaction_timeout: context.model(limit("transaction_timeout")),
        max_message_size: max_size,
        max_batch_size: max_size,
        max_subscriptions: context.model(limit("max_consumer_groups")),
        quotas: if key == "throughput_units" { quotas(context, units) } else { Vec::new() },
        tariff: tariff(context, "event_hubs", tier, units.first),
        ..service
    }
}

fn quotas(context: &Context, units: Units) -> Vec<Quota> {
    let both = |(way, suffix)| {
        let events = rate(context, format!("event_hubs.throughput_unit.events_{suffix}"));
        let Size(bytes) = context.model(format!("event_hubs.throughput_unit.bytes_{suffix}"));
        [bucket(bytes, units, Some(way), true)]
            .into_iter()
            .chain(events.map(|events| bucket(events, units, Some(way), false)))
    };
    [(Way::In, "in"), (Way::Out, "out")].into_iter().flat_map(both).collect()
}

fn objection(subscriber: &Subscriber) -> Option<Objection> {
    subscriber
        .dead_letters
        .then_some(("an event hub has no dead letters", "send failures to a queue from `on_error`"))
}
