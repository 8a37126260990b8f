use crate::design::{Action, Consumer, Idempotence, Protection, RateLimit, Sink};
use crate::kernel::{Delay, Meter, Time};
use crate::reading::{Context, Kind, OUR_CHOICE, Positive, Quantity, Rate, Table};

pub fn read(sink: usize, name: &str, table: &Table, consumers: &[Consumer]) -> Sink {
    let idempotence = match table.field("idempotent").map(|value| &value.kind) {
        Some(Kind::Bool(true)) => Idempotence::Always,
        Some(Kind::Bool(false)) => Idempotence::None,
        None => {
            table.usual("idempotent", false, OUR_CHOICE);
            Idempotence::None
        }
        Some(_) => table
            .get("idempotent")
            .map_or(Idempotence::None, |Positive(memory)| Idempotence::For(memory)),
    };
    let rate_limit = table.get::<Option<Rate>>("rate_limit").flatten().map(|rate| {
        // "2.5/s" is two in any 0.8 s, and "0.5/s" one in any 2 s.
        let requests = rate.count.floor().max(1.0);
        RateLimit {
            requests: requests as u32,
            window: Time::from_seconds(requests / rate.per_second()),
        }
    });
    let uses_it = |consumer: &Consumer| {
        consumer.handler.all_steps().any(|step| matches!(step.action, Action::Write { sink: used } | Action::SkipIfWritten { sink: used } if used == sink))
    };
    let per_replica_of =
        table.get_or("per_replica", false, OUR_CHOICE).then_some(()).and_then(|()| {
            let users = consumers.iter().filter(|consumer| uses_it(consumer)).count();
            table.ensure(
                "per_replica",
                users <= 1,
                "makes it one consumer's own memory, but several use it",
                "give each its own sink",
            );
            consumers.iter().position(uses_it)
        });
    let kind = table.word("kind", &table.context.models.names("sinks"));
    let path = |key| kind.map(|kind| [format!("sinks.{kind}.{key}")]);
    let servers = path("web_servers").map_or(1, |path| table.context.layered::<Quantity>(&path).0);
    let sink = Sink {
        name: name.into(),
        latency: table
            .get("latency")
            .or_else(|| Some(table.modelled("latency", &path("latency")?)))
            .unwrap_or_else(|| Delay::fixed(table.usual("latency", Time::ZERO, OUR_CHOICE))),
        idempotence,
        per_replica_of,
        max_concurrent: table.count("max_concurrent", 1..=u32::MAX).or_else(|| {
            let (Quantity(each), ground) = table.context.grounded(&path("max_concurrent")?);
            Some(table.usual("max_concurrent", servers * each, ground))
        }),
        rate_limit,
        protection: kind.map(|kind| protection(table.context, kind, servers)),
    };
    if sink.max_concurrent.is_some() && sink.latency == Delay::ZERO {
        table.context.warn(format!("max_concurrent on {name} refuses nothing, because its requests take no time: give it a latency"));
    }
    table.finish(&[]);
    sink
}

fn protection(context: &Context, kind: &str, servers: u32) -> Protection {
    let time = |key| context.model::<Positive>(format!("sinks.{kind}.{key}")).0;
    let meter = |amount: u64| Meter::Sliding {
        amount: amount.max(1).saturating_mul(u64::from(servers)),
        window: time("window"),
    };
    Protection {
        requests: meter(context.model::<u32>(format!("sinks.{kind}.requests")).into()),
        execution_time: meter(time("execution_time").0),
        timeout: time("timeout"),
    }
}
