//! A cause that nothing reaches is either dead or wrongly put down to another.

use std::collections::BTreeSet;

use brokerlab::hosted::{Context, Error, Lab, Metric};
use brokerlab::protocol::Cause;
use brokerlab::study::{self, Decision};

use crate::support::{QUEUE, load, seeds};
use crate::{conformance, hosted};

fn of_conformance_cases() -> Vec<Cause> {
    let scenarios = conformance::scenarios();
    let points =
        scenarios.iter().flat_map(|scenario| study::run(scenario, seeds(1), &|_| {}).points);
    points.flat_map(|point| point.causes.into_keys().map(|(_, cause)| cause)).collect()
}

/// Only `check` has Event Grid deliver again after a success.
fn of_a_check() -> Vec<Cause> {
    let scenario =
        load(&QUEUE.replace("service_bus", "event_grid"), &["check={faults=0,messages=1}"]);
    let guarantees = study::check(&scenario, seeds(1), &|_| {}).points.remove(0).guarantees;
    let causes = |decision| {
        if let Decision::Violated { causes, .. } = decision { causes } else { Vec::new() }
    };
    guarantees.into_iter().flat_map(|guarantee| causes(guarantee.decision)).collect()
}

/// Users' own code can return without its write, or close a session with a message in hand.
fn of_code() -> Vec<Cause> {
    let lazy =
        brokerlab::Scenario::parse(QUEUE).set("consumer.writer.handler", "{ writes = 'db' }");
    let lazy = lazy.handler("writer", |_| Ok(())).run().unwrap();
    let hasty = |context: Context| async move {
        for _ in 0..2 {
            let mut session = context.accept_next_session().await?;
            context.sink("db")?.write(&session.receive_messages(1).await?[0]).await?;
            session.close().await?;
        }
        std::future::pending::<Result<(), Error>>().await
    };
    let lab = Lab::parse(QUEUE)
        .set("producer.api.keys=1")
        .set("service_bus.orders.sessions=true")
        .set("until=1m");
    let mut causes = hosted::run_seed(&lab.host("writer", hasty), 1).causes(Metric::Duplicates);
    causes.extend(
        Some(Cause::ReturnedWithoutEffect).filter(|cause| lazy.to_string().contains(cause.name())),
    );
    causes
}

#[test]
fn each_is_reached_but_the_lack_of_one() {
    let reached = BTreeSet::from_iter([of_conformance_cases(), of_a_check(), of_code()].concat());
    let unreached = Vec::from_iter(Cause::ALL.iter().filter(|cause| !reached.contains(cause)));
    assert_eq!(unreached, [&Cause::Unexplained]);
}
