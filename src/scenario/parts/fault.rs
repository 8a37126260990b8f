use super::consumer::MOST_REPLICAS;

use crate::design::{Design, Facility, Fault, FaultKind, Peer, Processes, When, Which};
use crate::kernel::{Delay, Time};
use crate::reading::{DEAD_LETTERS, Names, Part, Problem, ServiceType, Status, Table, Value};

const MOST_FAULTS: usize = 1000;
const VERBS: [&str; 8] =
    ["crash", "stop", "pause", "isolate", "outage", "lose_reply", "scale", "deploy"];

pub fn read(top: &Table, names: &Names, design: &Design) -> Vec<Fault> {
    top.ensure(
        "fault",
        top.list("fault").len() <= MOST_FAULTS,
        &format!("has over {MOST_FAULTS} entries, which is the limit"),
        "use `every` for one that recurs",
    );
    top.listed_tables("fault", "this fault")
        .take(MOST_FAULTS)
        .filter_map(|table| fault(&table, names, design))
        .collect()
}

fn fault(table: &Table, names: &Names, design: &Design) -> Option<Fault> {
    let (verb, target) = table.verb(&VERBS)?;
    let grace = || table.get_or_modelled("grace", &["platform.grace".into()]);
    let from = || {
        table
            .field("from")
            .map(|list| list.items().iter().filter_map(|value| peer(value, names)).collect())
    };
    let kind = match verb {
        "crash" => processes(target, names).map(FaultKind::Crash),
        "stop" => {
            let (grace, status) = (grace(), table.get("status").map(|Status(status)| status));
            processes(target, names).map(|target| FaultKind::Stop { target, grace, status })
        }
        "pause" => processes(target, names)
            .filter(|target| {
                table.ensure(
                    verb,
                    matches!(target, Processes::Replicas(..)),
                    "takes a consumer",
                    "use `isolate` for a producer",
                )
            })
            .map(FaultKind::Pause),
        "isolate" => Some(from())
            .zip(processes(target, names))
            .map(|(from, target)| FaultKind::Isolate { target, from }),
        "lose_reply" => Some(from())
            .zip(processes(target, names))
            .map(|(from, target)| FaultKind::LoseReply { target, from }),
        "outage" => facility(target, names)
            .filter(|&facility| can_fail(table, facility, design))
            .map(FaultKind::Outage),
        "scale" if table.has("partitions") => add_partitions(table, names.service(target), design),
        "scale" => {
            let replicas = table
                .need("replicas", "4")
                .and_then(|_| table.count("replicas", 0..=MOST_REPLICAS));
            names
                .consumer(target)
                .zip(replicas)
                .map(|(consumer, replicas)| FaultKind::Scale { consumer, replicas })
        }
        _ => Some(grace())
            .zip(names.consumer(target))
            .map(|(grace, consumer)| FaultKind::Deploy { consumer, grace }),
    };
    let when = when(table);
    let lasts =
        if verb == "lose_reply" || table.has("partitions") { None } else { table.get("for") };
    table.finish(&[
        (&["for"], "faults that end; lose_reply takes one reply, and partitions stay"),
        (&["grace"], "stop and deploy"),
        (&["status"], "stop"),
        (&["from"], "isolate and lose_reply"),
        (&["replicas"], "scale"),
    ]);
    table.note_unset();
    Some(Fault { kind: kind?, when: when?, lasts })
}

fn can_fail(table: &Table, facility: Facility, design: &Design) -> bool {
    let Facility::DeadLetters(topic) = facility else { return true };
    let is_pulled = design.services[topic].subscriptions.iter().any(|subscription| {
        subscription.pushing.is_none()
            && subscription.leasing.as_ref().is_some_and(|leasing| leasing.keeps_dead_letters)
    });
    table.ensure(
        "outage",
        !is_pulled,
        "of the dead-letter store is not modelled for pull delivery",
        "use delivery = \"push\", or dead_letter = false to see what is lost without the store",
    )
}

fn add_partitions(table: &Table, hub: Option<usize>, design: &Design) -> Option<FaultKind> {
    table.field("partitions");
    let range = design.services[hub?].hub().and_then(|hub| Some(hub.partitions..=hub.may_grow_to?));
    table.ensure(
        "scale",
        range.is_some(),
        "cannot add partitions there",
        "it takes an event hub on the premium or dedicated tier",
    );
    Some(FaultKind::AddPartitions {
        hub: hub?,
        partitions: table.within(
            "partitions",
            range?,
            "is fewer than the hub has, or more than its tier allows",
        )?,
    })
}

fn when(table: &Table) -> Option<When> {
    if !table.has("every") {
        table.field("every");
        return table.context.read(table.need("at", "\"30s\", or every = \"5m\"")?).map(When::At);
    }
    table.ensure(
        "at",
        table.field("at").is_none(),
        "and `every` both say when",
        "keep one of them",
    );
    let gap = table.get::<Delay>("every")?;
    table
        .ensure("every", gap.range().1 > Time::ZERO, "must not be zero", "use a longer time")
        .then_some(When::Every(gap))
}

/// Splits `name/detail`.
fn address(value: &Value, names: &Names) -> Option<(String, Option<String>)> {
    let written: String = names.context.read(value)?;
    Some(match written.split_once('/') {
        Some((name, detail)) => (name.trim().into(), Some(detail.trim().into())),
        None => (written, None),
    })
}

fn processes(value: &Value, names: &Names) -> Option<Processes> {
    let (name, detail) = address(value, names)?;
    let part = names.find(&name, value, "consumer or producer", |part| {
        matches!(part, Part::Producer(_) | Part::Consumer(_)).then_some(part)
    })?;
    let which = match detail.as_deref() {
        None => Some(Which::All),
        Some(word) if word.eq_ignore_ascii_case("any") => Some(Which::Any),
        Some(number) => {
            number.parse::<u32>().ok().and_then(|number| number.checked_sub(1)).map(Which::One)
        }
    };
    let found = match (part, which) {
        (Part::Consumer(consumer), Some(which)) => Ok(Processes::Replicas(consumer, which)),
        (Part::Producer(producer), Some(Which::All)) => Ok(Processes::Producer(producer)),
        (Part::Producer(_), _) => Err(format!("a producer has no replicas: write \"{name}\"")),
        _ => Err(format!(
            "write \"{name}\" for every replica, \"{name}/1\" for the first, or \"{name}/any\""
        )),
    };
    names.context.accept(
        found.map_err(|help| Problem::new("this names no replica").at(&value.origin).help(help)),
    )
}

fn facility(value: &Value, names: &Names) -> Option<Facility> {
    let (name, detail) = address(value, names)?;
    let part = names.find(&name, value, "service or sink", |part| {
        matches!(part, Part::Service(_) | Part::Sink(_)).then_some(part)
    })?;
    let is = |service: usize, kind| names.services[service].0 == kind;
    match (part, detail.as_deref()) {
        (Part::Sink(sink), None) => Some(Facility::Sink(sink)),
        (Part::Service(service), None) => Some(Facility::Service(service)),
        (Part::Service(hub), Some("checkpoints")) if is(hub, ServiceType::Hub) => {
            Some(Facility::Checkpoints(hub))
        }
        (Part::Service(grid), Some(DEAD_LETTERS)) if is(grid, ServiceType::Grid) => {
            Some(Facility::DeadLetters(grid))
        }
        _ => {
            let help = "an event hub has \"NAME/checkpoints\", \
                        and an Event Grid topic has \"NAME/$dead_letter\"";
            let problem = Problem::new(format!("`{name}` has no such store"));
            names.context.accept(Err(problem.at(&value.origin).help(help)))
        }
    }
}

fn peer(value: &Value, names: &Names) -> Option<Peer> {
    let (name, detail) = address(value, names)?;
    match names.find(&name, value, "service, sink or consumer", |part| {
        (!matches!(part, Part::Producer(_))).then_some(part)
    })? {
        Part::Consumer(consumer) if detail.is_none() => Some(Peer::Consumer(consumer)),
        _ => facility(value, names).map(Peer::Facility),
    }
}
