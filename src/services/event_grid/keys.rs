//! `[event_grid.NAME]`, and what can be wired to it.

use super::consumers;
use super::filters::fits_event_grid;
use super::rules::{Health, Rules, StatusRules};
use crate::design::{Feature, Leasing, Opaque, Pushing, Quota, Service, Subscription, Way};
use crate::kernel::{Chance, Time, Units};
use crate::reading::{
    Context, FromValue, Ground, OUR_CHOICE, Positive, Quantity, Several, Size, Status, Table,
    documented,
};
use crate::services::kind::{Delivery, Kind, Objection, Readers, Subscriber, USE_A_CONSUMER};
use crate::services::shared::keys::{bucket, configure, rate, rule, tariff};

pub const KIND: Kind = Kind {
    title: "Event Grid",
    table: "event_grid",
    model: "event_grid",
    client: "event_grid",
    features: &[Feature::Batches, Feature::GivesIds, Feature::DeadLetterStore],
    readers: Readers::Subscriptions,
    longest_delay: None,
    probes: include_str!("probes.toml"),
    read,
    read_intake: consumers::read,
    objection,
    check_delivery: Some(check_destination),
    cited: |topic| vec![("answer_timeout", Some(Rules::of(topic).answer_timeout))],
};

const TOO_MUCH: &str = "is outside what Event Grid allows";
const DELIVERY_AND_RETRY: Ground = documented("Event Grid message delivery and retry");

#[derive(Clone, Copy)]
struct Tier<'a> {
    context: &'a Context<'a>,
    name: &'a str,
}

impl Tier<'_> {
    fn paths(self, key: &str) -> [String; 2] {
        [format!("event_grid.tier.{}.{key}", self.name), format!("event_grid.{key}")]
    }

    fn get<T: FromValue>(self, key: &str) -> T {
        self.context.layered(&self.paths(key))
    }

    fn statuses(self, key: &str) -> Vec<u16> {
        self.get::<Vec<Status>>(key).into_iter().map(|Status(status)| status).collect()
    }
}

fn read(table: &Table, mut service: Service) -> Service {
    let context = table.context;
    let tier = Tier {
        context,
        name: table.word_or("tier", &context.models.names("event_grid.tier"), "basic", OUR_CHOICE),
    };
    let most_units = tier.get::<Option<Quantity>>("max_units");
    let units = most_units.map_or(1, |Quantity(most)| {
        let given = table.within("throughput_units", 1..=most, TOO_MUCH);
        given.unwrap_or_else(|| table.usual("throughput_units", 1, OUR_CHOICE))
    });
    configure(
        table,
        &mut service.subscriptions,
        |table, subscription| read_delivery(table, tier, most_units.is_some(), subscription),
        read_filter,
    );

    let events = |way, key| {
        rate(context, format!("event_grid.tier.{}.{key}", tier.name))
            .map(|count| bucket(count, Units::fixed(units), Some(way), false))
    };
    let bytes = bucket(tier.get::<Size>("bytes_in").0, Units::fixed(units), Some(Way::In), true);
    let quotas = [Some(bytes), events(Way::In, "events_in"), events(Way::Out, "events_out")]
        .into_iter()
        .flatten();
    let Size(max_size) = tier.get("max_message_size");
    let rules = rules(tier);
    Service {
        push_patience: Some(rules.late_answer_window),
        own: Some(Opaque::new(rules)),
        max_message_size: max_size,
        max_batch_size: max_size,
        max_subscriptions: tier.get("max_subscriptions"),
        quotas: quotas.map(|quota| Quota { is_shared: most_units.is_some(), ..quota }).collect(),
        tariff: tariff(context, "event_grid", tier.name, units),
        ..service
    }
}

/// A pushed subscription has leasing too, for whoever reads its dead letters.
fn read_delivery(table: &Table, tier: Tier, is_namespace: bool, subscription: &mut Subscription) {
    const DELIVERIES: [(&str, bool); 2] = [("push", false), ("pull", true)];
    let (shared, pushing) = (subscription.leasing.take(), subscription.pushing.take());
    let (shared, pushing) = (shared.as_ref(), pushing.as_ref());
    let is_pulled = is_namespace
        && match shared {
            Some(_) => table.word("delivery", &DELIVERIES).unwrap_or(pushing.is_none()),
            None => table.word_or("delivery", &DELIVERIES, "push", OUR_CHOICE),
        };
    let (Quantity(most_attempts), ground) = tier.context.grounded(&tier.paths("max_attempts"));
    let most_attempts = most_attempts.min(u32::from(u8::MAX));
    let key = if is_pulled { "max_delivery_count" } else { "max_attempts" };
    let attempts = table
        .within(key, 1..=most_attempts, TOO_MUCH)
        .or(shared.map(|shared| shared.max_delivery_count.into()))
        .unwrap_or_else(|| table.usual(key, most_attempts, ground));
    let ttl = table
        .within("ttl", tier.get("min_ttl")..=tier.get::<Time>("max_ttl"), TOO_MUCH)
        .or(shared.and_then(|shared| shared.ttl))
        .unwrap_or_else(|| table.modelled("ttl", &tier.paths("ttl")));
    let flag = |key, inherited: Option<bool>, ground| {
        table.get(key).or(inherited).unwrap_or_else(|| table.usual(key, false, ground))
    };
    let ground = if is_namespace { OUR_CHOICE } else { DELIVERY_AND_RETRY };
    let dead_letter = flag("dead_letter", shared.map(|shared| shared.keeps_dead_letters), ground);
    let inherited_lock = shared.filter(|_| pushing.is_none()).map(|shared| shared.lock_duration);
    subscription.leasing = Some(Leasing {
        lock_duration: lock_duration(table, tier, is_pulled, inherited_lock),
        max_delivery_count: attempts as u16,
        sessions: false,
        crash_releases: false,
        ttl: Some(ttl),
        dead_letter_on_expiry: true,
        keeps_dead_letters: dead_letter,
        partitions: 1,
    });
    subscription.pushing = (!is_pulled).then(|| Pushing {
        max_attempts: attempts as u8,
        ttl,
        dead_letter,
        max_batch: table
            .within("max_batch", 1..=tier.get::<Quantity>("max_batch").0, TOO_MUCH)
            .or(pushing.map(|shared| shared.max_batch))
            .unwrap_or_else(|| table.usual("max_batch", 1, ground)),
        map_id: flag("map_id", pushing.map(|shared| shared.map_id), OUR_CHOICE),
        map_key: flag("map_key", pushing.map(|shared| shared.map_key), OUR_CHOICE),
    });
}

fn lock_duration(table: &Table, tier: Tier, is_pulled: bool, inherited: Option<Time>) -> Time {
    let (Positive(least), ground) = tier.context.grounded(&tier.paths("pull.lock_duration"));
    if !is_pulled {
        return inherited.unwrap_or(least);
    }
    let given = table.within("lock_duration", least..=tier.get("pull.max_lock_duration"), TOO_MUCH);
    given.or(inherited).unwrap_or_else(|| table.usual("lock_duration", least, ground))
}

fn read_filter(table: &Table, subscription: &mut Subscription) {
    let help = "join tests with AND, each of one property: =, <>, IN, <, >, IS NULL, or LIKE with % at its ends";
    let filter = table.get("filter").filter(|filter| {
        table.ensure(
            "filter",
            fits_event_grid(filter),
            "says more than Event Grid's filters can",
            help,
        )
    });
    subscription.rules.extend(filter.map(|filter| rule(filter, true, false)));
}

fn rules(tier: Tier) -> Rules {
    let status_rules = |endpoint| StatusRules {
        never_retried: tier.statuses(&format!("{endpoint}.never_retried")),
        least_wait: tier.get(&format!("{endpoint}.least_wait")),
    };
    let health =
        tier.get::<Option<Quantity>>("health.failures_in_a_row").map(|Quantity(failures)| Health {
            failures_in_a_row: failures as u16,
            delays: tier.get::<Several<_>>("health.delays").0,
            probation: tier.get("health.probation"),
        });
    Rules {
        dispatch_delay: tier.get("dispatch_delay"),
        longest_hold_back: tier.get("longest_hold_back"),
        answer_timeout: tier.get::<Positive>("answer_timeout").0,
        retries_timeouts: tier.get("retries_timeouts"),
        late_answer_window: tier.get::<Positive>("late_answer_window").0,
        late_success_counts: tier.get("late_success_counts"),
        success: tier.statuses("success"),
        retry_steps: tier.get::<Several<_>>("retry_steps").0,
        gaps_include_attempt: tier.get("gaps_include_attempt"),
        jitter: tier.get::<Chance>("jitter").0,
        least_wait: tier.get("least_wait"),
        webhook: status_rules("webhook"),
        azure_resource: status_rules("azure_resource"),
        health,
        dead_letter_delay: tier.get("dead_letter_delay"),
        dead_letter_patience: tier.get("dead_letter_patience"),
    }
}

fn objection(subscriber: &Subscriber) -> Option<Objection> {
    (subscriber.service.is_some() && subscriber.dead_letters)
        .then_some(("Event Grid's dead letters are blobs, which nothing forwards", USE_A_CONSUMER))
}

fn check_destination(
    &Delivery { subscription, destination, destination_kind, table, .. }: &Delivery,
) {
    let Some(pushing) = &subscription.pushing else {
        table.ensure(
            "from",
            false,
            "names a subscription that is pulled",
            "use delivery = \"push\" there",
        );
        return;
    };
    let maps_both = pushing.map_id && pushing.map_key && destination_kind.table == "service_bus";
    table.ensure(
        "from",
        !maps_both,
        "has both `map_id` and `map_key`, and Event Grid sets only one for Service Bus",
        "keep one of them",
    );
    if destination.has_sessions() {
        table.ensure(
            "from",
            pushing.map_key,
            "brings events without a session id, which sessions refuse",
            "set map_key = true on the topic, or turn `sessions` off",
        );
        table.context.warn(format!("Azure has refused subscriptions into an entity with sessions such as {}, and sessions cannot undo Event Grid's reordering", destination.name));
    }
}
