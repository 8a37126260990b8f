//! What must be true of every run of every scenario.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use brokerlab::design::{Action, Fault, Idempotence, Intake, Metric, Victim};
use brokerlab::protocol::Cause;
use brokerlab::report;
use brokerlab::scenario::Scenario;
use brokerlab::study::{self, PointRuns, Seeds};
use brokerlab::{faults, services};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{TestError, TestRunner};

use crate::generator::{self, Temper};
use crate::support::{load, project, seeded, seeds};

fn total(point: &PointRuns, metric: Metric) -> u64 {
    point.runs.iter().map(|(_, metrics)| metrics.raw(metric)).sum()
}

fn fates_add_up_and_every_anomaly_has_a_cause(point: &PointRuns) {
    assert_eq!(point.stopped, None);
    let fates =
        [Metric::Processed, Metric::Pending, Metric::DeadLettered, Metric::Rejected, Metric::Lost];
    for (_, metrics) in &point.runs {
        assert_eq!(
            fates.map(|fate| metrics.raw(fate)).iter().sum::<u64>(),
            metrics.raw(Metric::Owed)
        );
    }
    for metric in [Metric::Duplicates, Metric::Lost, Metric::DeadLettered, Metric::DeadLetters] {
        let named = point
            .causes
            .iter()
            .filter(|((caused, cause), _)| *caused == metric && *cause != Cause::Unexplained);
        assert_eq!(
            named.map(|(_, count)| count).sum::<u64>(),
            total(point, metric),
            "{:?}",
            point.causes
        );
    }
}

/// Returns those that apply.
fn theorems_hold(temper: Temper, point: &PointRuns) -> Vec<&'static str> {
    let mut applied = Vec::new();
    for (position, sink) in point.point.design.sinks.iter().enumerate() {
        let statistic = |metric| point.statistic(Some(position), metric).max;
        let remembers = sink.idempotence == Idempotence::Always && sink.per_replica_of.is_none();
        if remembers && statistic(Metric::Effects) > 0.0 {
            assert_eq!(statistic(Metric::Duplicates), 0.0, "at {}", sink.name);
            applied = vec!["an idempotent sink never shows a duplicate"];
        }
    }
    let (theorem, never): (_, &[Metric]) = match temper {
        Temper::Any => return applied,
        Temper::Recovers => {
            assert!(!point.causes.contains_key(&(Metric::Lost, Cause::RetentionExpired)));
            ("nothing stays pending once the faults are over", &[Metric::Pending])
        }
        Temper::Careful => {
            ("a lock with write before ack and no expiry never loses", &[Metric::Lost])
        }
        Temper::Calm => (
            "a fault-free design within its limits shows nothing",
            &[
                Metric::Lost,
                Metric::Duplicates,
                Metric::DeadLetters,
                Metric::Rejected,
                Metric::Pending,
                Metric::Throttled,
            ],
        ),
    };
    for &metric in never {
        assert_eq!(total(point, metric), 0, "{theorem}: {metric:?} {:?}", point.causes);
    }
    applied.push(theorem);
    applied
}

/// With `--nocapture` it says how many scenarios each theorem applied to, and each cause showed in.
#[test]
fn generated_scenarios_keep_their_books_and_obey_the_theorems() {
    let tempers = [Temper::Any, Temper::Any, Temper::Recovers, Temper::Careful, Temper::Calm];
    let cases = prop::sample::select(tempers.to_vec())
        .prop_flat_map(|temper| (Just(temper), generator::written(temper), 0..1_000_000u64));
    let [theorems, causes] = [(); 2].map(|()| RefCell::new(BTreeMap::<&str, u32>::new()));
    let outcome = TestRunner::new(seeded(800)).run(&cases, |(temper, text, first)| {
        let scenario = load(&text, &[]);
        let [once, again] = [(); 2]
            .map(|()| study::run(&scenario, Seeds { first, count: 2 }, &|_| {}).points.remove(0));
        assert!(
            (&once.runs, &once.causes, &once.latencies)
                == (&again.runs, &again.causes, &again.latencies)
        );
        fates_add_up_and_every_anomaly_has_a_cause(&once);
        for theorem in theorems_hold(temper, &once) {
            *theorems.borrow_mut().entry(theorem).or_default() += 1;
        }
        for cause in BTreeSet::from_iter(once.causes.keys().map(|(_, cause)| cause.name())) {
            *causes.borrow_mut().entry(cause).or_default() += 1;
        }
        Ok(())
    });
    println!("{:#?}\n{:#?}", theorems.borrow(), causes.borrow());
    if let Err(TestError::Fail(why, (_, text, seed))) = &outcome {
        panic!("{why}, from seed {seed} of\n{text}");
    }
    outcome.unwrap();
    assert_eq!(theorems.borrow().len(), 4);
}

/// The names of an enum's variants, and how to get a value's. It compiles only if none is left out.
macro_rules! variants {
    ($kind:ident: $($variant:ident)*) => {
        (
            BTreeSet::from([$(stringify!($variant)),*]),
            |value: &$kind| match value { $($kind::$variant { .. } => stringify!($variant)),* },
        )
    };
}

fn samples(count: usize) -> impl Iterator<Item = String> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(move |_| generator::scenario().new_tree(&mut runner).unwrap().current())
}

#[test]
fn the_generator_writes_every_host_and_step_and_chains_every_pair_of_services() {
    let (mut intakes, intake) = variants!(Intake: Lease Log Push Poll);
    let (mut steps, step) = variants!(Action: Work Write SkipIfWritten Send Enlist Defer Call Ack Throw DeadLetter Crash);
    let mut hosts: toml::Table =
        std::fs::read_to_string(project("models/hosts.toml")).unwrap().parse().unwrap();
    hosts.retain(|_, host| host.is_table());
    let mut pairs = BTreeSet::new();
    for text in samples(200) {
        let design = load(&text, &[]).points.remove(0).design;
        let mut chain = Vec::from_iter(&design.services);
        chain.sort_by_key(|service| &service.name);
        pairs.extend(chain.windows(2).map(|pair| (pair[0].kind, pair[1].kind)));
        hosts.retain(|host, _| !text.contains(&format!("host = '{host}'")));
        for consumer in &design.consumers {
            intakes.remove(intake(&consumer.intake));
            consumer
                .handler
                .all_steps()
                .for_each(|written| _ = steps.remove(step(&written.action)));
        }
    }
    assert_eq!(pairs.len(), services::KINDS.len().pow(2), "{pairs:?}");
    assert!(
        intakes.is_empty() && steps.is_empty() && hosts.is_empty(),
        "{intakes:?} {steps:?} {:?}",
        Vec::from_iter(hosts.keys())
    );
}

/// Each node has to heed the signal by itself.
#[test]
fn every_service_lets_nothing_through_during_an_outage() {
    for kind in services::KINDS {
        let text = format!(
            "producer.api = {{ to = 'q', messages = 5, start = '1s' }}\n{}.q = {{}}\n\
             consumer.w = {{ from = 'q', handler = [{{ write = 'db' }}] }}\nsink.db = {{}}",
            kind.table
        );
        let effects = |sets| {
            total(&study::run(&load(&text, sets), seeds(1), &|_| {}).points[0], Metric::Effects)
        };
        let outage = ["fault=[{outage='q',at='0s'}]"];
        assert_eq!((effects(&[]), effects(&outage)), (5, 0), "{}", kind.title);
    }
}

/// A fault has taken effect if the messages fare otherwise without it. The last is taken away, since
/// the draws of a fault go by its number.
#[test]
fn each_kind_of_fault_takes_effect_in_a_generated_scenario() {
    // `scale` does two things, to replicas and to partitions.
    let kind = |fault: &Fault| match fault.victim {
        Victim::Partitions(_) => "partitions",
        _ => fault.verb,
    };
    let mut idle: BTreeSet<_> =
        faults::KINDS.iter().map(|kind| kind.verb).chain(["partitions"]).collect();
    let outcome = |scenario: &Scenario| {
        let point = &study::run(scenario, seeds(2), &|_| {}).points[0];
        [Metric::Effects, Metric::HandlerRuns, Metric::LatencyMax]
            .map(|metric| total(point, metric))
    };
    for text in samples(3000) {
        let mut scenario = load(&text, &[]);
        let last = scenario.points[0].design.faults.last().map(kind);
        if let Some(last) = last.filter(|last| idle.contains(last)) {
            let struck = outcome(&scenario);
            scenario.points[0].design.faults.pop();
            if outcome(&scenario) != struck && idle.remove(last) && idle.is_empty() {
                return;
            }
        }
    }
    panic!("{idle:?} changed nothing");
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn reports_are_the_same_for_any_number_of_threads(text in generator::scenario()) {
        let [one, three] = [1, 3].map(|threads| {
            let scenario = load(&text, &[]);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let runs = pool.install(|| study::run(&scenario, seeds(20), &|_| {}));
            (report::json::runs(&runs), report::run_files(&runs, ""))
        });
        prop_assert!(one == three);
    }
}
