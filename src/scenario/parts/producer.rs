use std::collections::BTreeMap;

use super::{bodies, sdk};
use crate::design::{Arrivals, Batching, Feature, Literal, Producer, Service};
use crate::kernel::{Chance, Delay, Shape, Time};
use crate::reading::{
    Kind, Lifetime, Names, OUR_CHOICE, Positive, Quantity, Rate, Size, Table, Value, assumed,
    expected, observed,
};
use crate::services::kind_of;

pub const MOST_PAIRS: u32 = 1_000_000_000;

pub fn read(name: &str, table: &Table, names: &Names, services: &[Service]) -> Producer {
    let context = table.context;
    let to = table.need("to", "\"orders\"").and_then(|to| names.service(to));
    let service = to.map(|to| &services[to]);
    let sdk = table.word_or("sdk", &context.models.names("sdks"), "dotnet", OUR_CHOICE);
    let schedule = table.field("schedule").and_then(|value| schedule(table, value));
    let last = schedule.as_ref().and_then(|schedule| schedule.keys().last().copied());
    if !table.has("schedule") {
        table.need("messages", "1000");
    }
    let limit =
        "is out of range: a run has at most 10^9 owed pairs, and `schedule` must lie within";
    let numbered =
        table.within("messages", last.unwrap_or(1)..=MOST_PAIRS, limit).unwrap_or_else(|| {
            table.usual("messages", last.unwrap_or(1), assumed("the last of its schedule"))
        });
    let Size(size) = table.get_or("size", Size(1024), OUR_CHOICE);
    let is_log = service.is_none_or(|service| service.log.is_some());
    let is_buffered = is_log && table.get_or("buffered", false, OUR_CHOICE);
    let can_delay = service.is_none_or(|service| service.has(Feature::Delays));
    let mut producer = Producer {
        name: name.into(),
        to: to.unwrap_or_default(),
        messages: schedule.as_ref().map_or(numbered, |schedule| schedule.len() as u32),
        numbers: schedule.as_ref().map(|schedule| schedule.keys().copied().collect()),
        numbered,
        start: if table.has("schedule") {
            Time::ZERO
        } else {
            table.get_or("start", Time::ZERO, OUR_CHOICE)
        },
        arrivals: schedule.map_or_else(
            || arrivals(table, numbered),
            |schedule| Arrivals::At(schedule.into_values().collect()),
        ),
        keys: table.count("keys", 1..=MOST_PAIRS),
        key_prefix: table
            .has("keys")
            .then(|| table.get("key_prefix"))
            .flatten()
            .unwrap_or_default(),
        send_key: if table.has("keys") { table.get_or("send_key", true, OUR_CHOICE) } else { true },
        size,
        stable_id: table.get_or("stable_id", false, assumed("the application sets no MessageId")),
        publish_twice: table.get_or("publish_twice", Chance(0.0), OUR_CHOICE),
        properties: properties(table),
        bodies: bodies::read(table),
        ttl: can_delay.then(|| table.get("ttl")).flatten().and_then(|Lifetime(ttl)| ttl),
        delay: can_delay.then(|| delay(table, service)).flatten(),
        batching: batching(table, service, sdk, size, is_buffered),
        idempotent: false,
        sdk: sdk::read(context, sdk, is_buffered, |client| {
            service.is_some_and(|service| kind_of(service).client == client)
        }),
    };
    if is_buffered || producer.sdk.speaks_kafka {
        let is_offered = context.model(format!("sdks.{sdk}.has_idempotent_sends"));
        producer.idempotent = table
            .switch("idempotent", is_offered, &format!("the {sdk} SDK"))
            .unwrap_or_else(|| match producer.sdk.speaks_kafka {
                true => table.usual("idempotent", true, assumed("a Kafka producer is idempotent")),
                false => table.usual(
                    "idempotent",
                    false,
                    observed("the buffered producers for .NET and JavaScript"),
                ),
            });
    }
    if let Some(service) = service {
        let can_send = context.lists(format!("sdks.{sdk}.sends_to"), kind_of(service).model)
            && (!producer.sdk.speaks_kafka
                || service.log.as_ref().is_some_and(|log| log.has_kafka));
        table.ensure(
            "sdk",
            can_send,
            &format!("cannot send to `{}`", service.name),
            "Kafka clients need an event hub, on the standard tier or above",
        );
    }
    table.finish(&[
        (&["send_key", "key_prefix"], "producers with `keys`"),
        (&["buffered"], "producers of Event Hubs"),
        (
            &["idempotent"],
            "buffered and Kafka producers; Service Bus has `stable_id` and `duplicate_detection`",
        ),
        (&["ttl", "delay"], "producers of Service Bus and Storage Queues"),
        (&["batch"], "services that take batches, which a Storage Queue does not"),
        (&["max_wait"], "producers with `batch` or `buffered`"),
        (&["start", "rate", "over", "arrivals"], "producers without a `schedule`"),
    ]);
    producer
}

/// How long a sent message stays invisible.
pub fn delay(table: &Table, service: Option<&Service>) -> Option<Time> {
    // A packet carries it as 32 bits of milliseconds.
    const LONGEST: Time = Time::seconds(49 * 86_400);
    let limit =
        service.and_then(|service| kind_of(service).longest_delay).filter(|_| table.has("delay"));
    let most = limit.map_or(LONGEST, |path| LONGEST.min(table.context.model(path)));
    table.within("delay", Time::ZERO..=most, "is too long").filter(|&delay| delay > Time::ZERO)
}

fn batching(
    table: &Table,
    service: Option<&Service>,
    sdk: &str,
    size: u64,
    is_buffered: bool,
) -> Option<Batching> {
    if service.is_some_and(|service| !service.has(Feature::Batches)) {
        return None;
    }
    let path = |key| [format!("sdks.{sdk}.{key}")];
    let buffer = || {
        let fitting = service.map_or(1, |service| service.max_batch_size / size);
        let (Quantity(most), ground) = table.context.grounded(&path("buffer_size"));
        table.usual("batch", u64::from(most).min(fitting.max(1)) as u32, ground)
    };
    let most = table
        .get::<Option<Quantity>>("batch")
        .flatten()
        .map(|Quantity(most)| most)
        .or_else(|| is_buffered.then(buffer))?;
    let usual_wait = path(if is_buffered { "buffer_wait" } else { "batch_wait" });
    Some(Batching { most, linger: table.get_or_modelled("max_wait", &usual_wait), is_buffered })
}

/// A list of times, or a table of them by message number.
fn schedule(table: &Table, value: &Value) -> Option<BTreeMap<u32, Time>> {
    let context = table.context;
    let entry = |(number, time): (&String, &Value)| {
        let number = number.parse().ok().filter(|number| (1..=MOST_PAIRS).contains(number));
        Some((
            context.accept(number.ok_or_else(|| {
                expected(
                    "a message's number before this time",
                    "{ 1 = \"0s\", 7 = \"2.5s\" }",
                    time,
                )
            }))?,
            context.read(time)?,
        ))
    };
    let times: BTreeMap<u32, Time> = match value.entries() {
        Some(entries) => entries.iter().map(entry).collect::<Option<_>>()?,
        None => (1..).zip(context.read::<Vec<Time>>(value)?).collect(),
    };
    let is_usable = !times.is_empty() && times.values().is_sorted();
    table
        .ensure(
            "schedule",
            is_usable,
            "must have times, in the order of the messages",
            "write it like [\"0s\", \"2.5s\"]",
        )
        .then_some(times)
}

fn properties(table: &Table) -> Vec<(String, Vec<Literal>)> {
    const MOST: usize = 100;
    let Some(value) = table.field("properties") else { return Vec::new() };
    let literal = |value: &Value| {
        table.context.accept(match &value.kind {
            Kind::Text(text) => Ok(Literal::Text(text.clone())),
            Kind::Integer(number) => Ok(Literal::Number(*number as f64)),
            Kind::Float(number) => Ok(Literal::Number(*number)),
            Kind::Bool(flag) => Ok(Literal::Bool(*flag)),
            _ => Err(expected(
                "text, a number, true or false",
                "kind = [\"card\", \"cash\"]; put a name with a dot in quotes",
                value,
            )),
        })
    };
    let entries = table.context.table(value, "`properties`").value.entries().into_iter().flatten();
    let found: Vec<(String, Vec<Literal>)> = entries
        .map(|(name, values)| {
            (name.to_lowercase(), values.items().iter().filter_map(literal).collect())
        })
        .collect();
    let is_usable = found.len() <= MOST && found.iter().all(|(_, values)| !values.is_empty());
    table.ensure(
        "properties",
        is_usable,
        &format!("takes up to {MOST} names, each with at least one value"),
        "write it like { kind = [\"card\", \"cash\"] }",
    );
    found
}

fn arrivals(table: &Table, messages: u32) -> Arrivals {
    const SPACINGS: [(&str, bool); 2] = [("poisson", false), ("even", true)];
    let over = table.get("over").map(|Positive(per)| Rate { count: f64::from(messages), per });
    let rate = table.get::<Rate>("rate");
    table.ensure(
        "over",
        over.is_none() || rate.is_none(),
        "and `rate` both set the pace",
        "keep one of them",
    );

    let Some(rate) = rate.or(over) else {
        table.word("arrivals", &SPACINGS);
        let is_paced = table.has("rate") || table.has("over");
        table.ensure(
            "arrivals",
            !table.has("arrivals") || is_paced,
            "has no effect when everything is published at once",
            "add `rate` or `over`",
        );
        return Arrivals::AllAtOnce;
    };
    let fits = f64::from(messages) / rate.per_second() <= Time::LONGEST.as_seconds();
    table.ensure(
        "rate",
        fits,
        "is so low that publishing takes over ten years, which is the limit",
        "raise it",
    );
    match table.word_or("arrivals", &SPACINGS, "poisson", OUR_CHOICE) {
        true => Arrivals::Even(rate.gap()),
        false => {
            Arrivals::Poisson(Delay::clamped(Shape::Exponential { mean: rate.gap() }, None, None))
        }
    }
}
