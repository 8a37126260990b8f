//! `[storage_queue.NAME]`, and what can be wired to it.

use super::consumers;
use crate::design::{Feature, Quota, Service};
use crate::kernel::Units;
use crate::reading::{Lifetime, Size, Table};
use crate::services::kind::{Kind, Objection, Readers, Subscriber};
use crate::services::shared::keys::{bucket, rate, tariff};

pub const KIND: Kind = Kind {
    title: "Storage Queue",
    table: "storage_queue",
    model: "storage_queue",
    client: "storage",
    features: &[Feature::Delays, Feature::Polling, Feature::Destination],
    readers: Readers::Queue,
    longest_delay: Some("storage_queue.max_invisibility"),
    probes: include_str!("probes.toml"),
    read,
    read_intake: consumers::read,
    objection,
    check_delivery: None,
    cited: |queue| vec![("ttl", queue.ttl)],
};

fn read(table: &Table, service: Service) -> Service {
    let context = table.context;
    let Lifetime(ttl) = table.get_or_modelled("ttl", &["storage_queue.ttl".into()]);
    let quota = |(path, is_shared)| {
        Some(Quota { is_shared, ..bucket(rate(context, path)?, Units::fixed(1), None, false) })
    };
    let Size(max_size) = context.model("storage_queue.max_message_size");
    Service {
        ttl,
        max_message_size: max_size,
        max_batch_size: max_size,
        max_subscriptions: 1,
        quotas: [
            ("storage_queue.messages_per_second", false),
            ("storage_queue.account_messages_per_second", true),
        ]
        .into_iter()
        .filter_map(quota)
        .collect(),
        tariff: tariff(context, "storage_queue", "standard", 0),
        ..service
    }
}

fn objection(subscriber: &Subscriber) -> Option<Objection> {
    subscriber.names_subscription.then_some((
        "a Storage Queue has no subscriptions",
        "name the queue alone, or use a Service Bus topic",
    ))
}
