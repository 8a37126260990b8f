//! What can be judged only once every table has been read.

use super::connections;
use super::producer::MOST_PAIRS;
use crate::design::{
    Action, Design, Expectation, FeedId, Intake, MOST_REPLICAS, Metric, Place, Plan, Which,
};
use crate::reading::{Names, Problem, Table};

const MOST_FEEDS: u32 = 30_000;
const MOST_SLOTS: u64 = 1_000_000;

pub fn design(top: &Table, names: &Names, design: &Design, expectations: &[Expectation]) {
    for (key, present, example) in [
        ("producer", !design.producers.is_empty(), "[producer.api]"),
        ("sink", !design.sinks.is_empty(), "[sink.db]"),
    ] {
        top.ensure(
            key,
            present,
            "is missing",
            format!("a scenario needs at least one, such as {example}"),
        );
    }
    sizes(top, names, design);
    connections::check(names, design);
    references(top, names, design);
    if top.context.is_clean() {
        routes(names, &Plan::new(design.clone()));
    }
    if expectations.iter().any(|expectation| expectation.metric == Metric::Reordered) {
        top.ensure(
            "expect",
            design.has_keys(),
            "names `reordered`, but no message has a key",
            "order is counted per key: add `keys` to a producer",
        );
    }
}

fn sizes(top: &Table, names: &Names, design: &Design) {
    let (mut replicas, mut slots, mut feeds) = (0, 0, 0);
    for (consumer, (spec, (_, table))) in design.consumers.iter().zip(&names.consumers).enumerate()
    {
        let most = design.most_replicas(consumer);
        replicas += most;
        slots += u64::from(most)
            * if let Intake::Lease(lease) = &spec.intake {
                u64::from(lease.concurrency)
            } else {
                0
            };
        table.ensure("replicas", most > 0, "is 0, and no `scale` fault raises it", "use 1 or more");
        table.ensure(
            "replicas",
            replicas <= MOST_REPLICAS,
            &format!("brings the run over its limit of {MOST_REPLICAS} replicas"),
            "use fewer",
        );
        table.ensure(
            "concurrency",
            slots <= MOST_SLOTS,
            &format!("brings the run over its limit of {MOST_SLOTS} handler slots"),
            "use fewer",
        );
    }
    for (service, (_, _, table)) in design.services.iter().zip(&names.services) {
        let copies =
            |owner: Option<usize>| owner.map_or(1, |consumer| design.most_replicas(consumer));
        let count: u32 = service
            .subscriptions
            .iter()
            .map(|subscription| copies(subscription.per_replica_of))
            .sum();
        feeds += count;
        let limit = service.max_subscriptions;
        if count > limit || feeds > MOST_FEEDS {
            let message = format!(
                "{} has {count} subscriptions or consumer groups, which is too many",
                table.name
            );
            let help = format!("its tier allows {limit}, and a run {MOST_FEEDS} in all");
            top.context.report(Problem::new(message).at(&table.value.key_origin).help(help));
        }
    }
    let targets = design.sinks.iter().map(|sink| {
        sink.per_replica_of.map_or(1, |consumer| u64::from(design.most_replicas(consumer)))
    });
    if let Some((_, table)) = names.producers.first() {
        let fits = design.messages() * targets.sum::<u64>() <= u64::from(MOST_PAIRS);
        table.ensure(
            "messages",
            fits,
            "times the sinks is over the limit of 10^9 owed pairs",
            "use fewer",
        );
    }
}

fn references(top: &Table, names: &Names, design: &Design) {
    let most_messages =
        design.producers.iter().map(|producer| producer.numbered).max().unwrap_or(0);
    for (consumer, (name, table)) in design.consumers.iter().zip(&names.consumers) {
        for step in consumer.handler.all_steps() {
            if let Action::Call { consumer: callee } = step.action {
                let callee = &design.consumers[callee];
                let verdict = format!("calls `{}`, which is not an HTTP endpoint", callee.name);
                table.ensure(
                    "handler",
                    matches!(callee.intake, Intake::Push(_)),
                    &verdict,
                    "call a consumer that has no `from`, or `send` to its service",
                );
            }
            if let Some(&last) = step
                .conditions
                .as_ref()
                .and_then(|when| when.messages.as_ref()?.last())
                .filter(|&&last| last > most_messages)
            {
                top.context.warn(format!(
                    "a step of {name} names message {last}, but no producer publishes that many"
                ));
            }
        }
    }
    for (fault, written) in design.faults.iter().zip(top.listed_tables("fault", "")) {
        if let Some((consumer, Which::One(replica))) = fault.replicas() {
            let most = design.most_replicas(consumer);
            let help = format!(
                "`{}` has at most {most}, numbered from 1",
                design.consumers[consumer].name
            );
            written.ensure(fault.verb, replica < most, "names a replica that never exists", help);
        }
    }
}

fn routes(names: &Names, plan: &Plan) {
    let (design, context) = (&plan.design, names.context);
    if let Some(consumer) = plan.endless_loop() {
        let help = "a cycle of unconditional sends never ends: give one of them a condition, or move it to `on_error`";
        names.consumers[consumer].1.ensure(
            "handler",
            false,
            "sends every message back to where it came from",
            help,
        );
    }
    let entrances =
        || (0..design.producers.len()).map(|producer| Place::Node(plan.producer_node(producer)));
    for ((producer, entrance), (_, table)) in
        design.producers.iter().zip(entrances()).zip(&names.producers)
    {
        for (_, service) in design
            .services
            .iter()
            .enumerate()
            .filter(|&(service, _)| plan.reaches_service(entrance, service))
        {
            let (verdict, most) = (
                format!("is more than `{}` accepts", service.name),
                service.max_message_size >> 10,
            );
            table.ensure(
                "size",
                producer.size <= service.max_message_size,
                &verdict,
                format!("the most on its tier is {most}KB"),
            );
        }
    }
    let dead_letter_queues =
        (0..).zip(&plan.feeds).filter(|(_, feed)| feed.dead_letters_of.is_some());
    let starts: Vec<Place> =
        entrances().chain(dead_letter_queues.map(|(id, _)| Place::Feed(FeedId(id)))).collect();
    let (reached, unreached): (Vec<usize>, Vec<usize>) = (0..design.sinks.len())
        .partition(|&sink| starts.iter().any(|&start| plan.reaches_sink(start, sink)));
    if reached.is_empty() {
        let help = "a consumer must read the producer's service with `from`, and its handler must `write` to a sink";
        context.report(
            Problem::new("no message can reach a sink")
                .at(&names.sinks[0].1.value.key_origin)
                .help(help),
        );
    } else if !plan.owes_anything() {
        context.warn("every sink is reached only by luck or after a failure, so nothing is owed and nothing can count as lost".into());
    }
    unreached.into_iter().for_each(|sink| {
        context.warn(format!("no message can reach the sink {}", design.sinks[sink].name))
    });
}
