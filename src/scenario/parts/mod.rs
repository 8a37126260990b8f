//! Reads the tables of one design point. Each file has the keys and defaults of one kind of table.

mod bodies;
mod bounds;
mod code;
mod connections;
mod consumer;
mod expect;
mod fault;
mod producer;
mod sdk;
mod sink;
mod steps;
mod validate;
mod warnings;
mod wiring;

use wiring::Wiring;

use crate::design::{Arrivals, Bounds, Design, Expectation, PlatformRules, When};
use crate::kernel::{Chance, Delay, Time};
use crate::reading::{Context, Names, OUR_CHOICE, Status, Table, Value};
use crate::services::KINDS;

/// How long a run may go on after the last thing that is scheduled.
const OVERTIME: Time = Time::seconds(3 * 86_400);

/// `None` if the context has been told of a problem.
pub fn read(context: &Context, document: &Value) -> Option<(Design, Vec<Expectation>, Bounds)> {
    let top = context.top(document);
    top.field("model");
    context.check_overrides();
    let names = Names::read(&top, KINDS.iter().map(|kind| kind.table));
    let wiring = Wiring::read(&names);
    let services: Vec<_> = names
        .services
        .iter()
        .zip(wiring.subscriptions)
        .map(|((kind, name, table), subscriptions)| {
            KINDS[*kind].service(*kind, name, table, subscriptions)
        })
        .collect();
    let producers = names
        .producers
        .iter()
        .map(|(name, table)| producer::read(name, table, &names, &services))
        .collect();
    let consumers = names
        .consumers
        .iter()
        .zip(wiring.sources)
        .map(|((name, table), source)| consumer::read(name, table, source, &services, &names));
    let consumers: Vec<_> = consumers.collect();
    let sinks = (0..)
        .zip(&names.sinks)
        .map(|(sink, (name, table))| sink::read(sink, name, table, &consumers))
        .collect();
    let (latency, loss) = network(&top);
    let mut design = Design {
        until: Time::ZERO,
        latency,
        loss,
        platform: platform(context),
        producers,
        services,
        consumers,
        sinks,
        faults: Vec::new(),
    };
    design.faults = fault::read(&top, &names, &design);
    design.until = top.get("until").unwrap_or_else(|| {
        let described = format!("{OVERTIME} after the last publish, one-off fault and expiry");
        top.usual("until", described, OUR_CHOICE);
        usual_end(&design)
    });
    names.tables().for_each(Table::note_unset);
    let (expectations, bounds) = (expect::read(&top, &names), bounds::read(&top));
    top.finish(&[
        (
            &["title", "description", "seeds", "variant", "sweep"],
            "the top of the file, not for a variant or a sweep",
        ),
        (&["remove"], "variants"),
    ]);
    if context.is_clean() {
        validate::design(&top, &names, &design, &expectations);
        warnings::check(&names, &design);
    }
    context.is_clean().then_some((design, expectations, bounds))
}

fn network(top: &Table) -> (Delay, Chance) {
    let empty = Value::empty_table("[network]");
    let network = top.inner("network", top.field("network").unwrap_or(&empty), "[network]");
    let latency: Delay = network.get_or_modelled("latency", &["platform.latency".into()]);
    // A reply is never late, only lost, and that must stay far from every SDK's timeout.
    network.ensure(
        "latency",
        latency.range().1 <= Time::seconds(10),
        "can be over 10s, which is the limit",
        "lower it, and model stalls with `isolate` or `loss`",
    );
    let loss = network.get_or("loss", Chance(0.0), OUR_CHOICE);
    network.finish(&[]);
    (latency, loss)
}

fn platform(context: &Context) -> PlatformRules {
    PlatformRules {
        restart_delay: context.model("platform.restart_delay"),
        grace: context.model("platform.grace"),
        status_without_replica: context
            .model::<Status>("platform.load_balancer.status_without_replica")
            .0,
        status_on_crash: context.model::<Status>("platform.load_balancer.status_on_crash").0,
    }
}

fn usual_end(design: &Design) -> Time {
    let publishing = design.producers.iter().map(|producer| {
        let count = u64::from(producer.messages);
        producer.start
            + producer.delay.unwrap_or_default()
            + match &producer.arrivals {
                Arrivals::AllAtOnce => Time::ZERO,
                Arrivals::Even(gap) => gap.times(count),
                Arrivals::At(times) => times.last().copied().unwrap_or_default(),
                // The range is nine means, so this is far beyond the last arrival of any seed.
                Arrivals::Poisson(gap) => gap.range().1.times(count / 8 + 8),
            }
    });
    let faults = design.faults.iter().filter_map(|fault| match &fault.when {
        When::At(time) => Some(
            time.range().1 + fault.lasts.as_ref().map_or(Time::ZERO, |length| length.range().1),
        ),
        _ => None,
    });
    let expiries = design.services.iter().flat_map(|service| {
        let leased = service.subscriptions.iter().filter_map(|one| one.leasing.as_ref()?.ttl);
        leased.chain(service.ttl).chain(service.log.as_ref().map(|log| log.retention))
    });
    let expiries = expiries.chain(design.producers.iter().filter_map(|producer| producer.ttl));
    let starts = design.consumers.iter().map(|consumer| consumer.start);
    publishing.chain(faults).chain(starts).max().unwrap_or_default()
        + expiries.max().unwrap_or_default()
        + OVERTIME
}
