use super::{bucket, rate, tariff};
use crate::design::{Quota, Service, ServiceKind, Subscription};
use crate::kernel::Units;
use crate::reading::{Lifetime, Size, Table};

pub fn read(name: &str, table: &Table, subscriptions: Vec<Subscription>) -> Service {
    let context = table.context;
    let Lifetime(ttl) = table.get_or_modelled("ttl", &["storage_queue.ttl".into()]);
    let quota = |(path, is_shared)| {
        Some(Quota { is_shared, ..bucket(rate(context, path)?, Units::fixed(1), None, false) })
    };
    let Size(max_size) = context.model("storage_queue.max_message_size");
    Service {
        name: name.into(),
        kind: ServiceKind::Storage { ttl },
        subscriptions,
        max_message_size: max_size,
        max_batch_size: max_size,
        max_subscriptions: 1,
        namespace: table.get("namespace"),
        quotas: [
            ("storage_queue.messages_per_second", false),
            ("storage_queue.account_messages_per_second", true),
        ]
        .into_iter()
        .filter_map(quota)
        .collect(),
        tariff: tariff(context, "storage_queue", "standard", 0),
    }
}
