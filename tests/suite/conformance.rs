//! Runs the cases in `tests/conformance/`.
//!
//! Each file is a scenario, and each variant a case. Besides its `expect`, a case may have
//! - `history`: for `"EVENT | WORDS | WORDS"`, the seconds at which the event happens with those
//!   words in its node, message or detail;
//! - `counts`: for such a pattern, how often;
//! - `order`: for such a pattern, the messages that it happens to;
//! - `causes`: every cause that the run names, with its count.

use std::collections::BTreeMap;

use brokerlab::report::Row;
use brokerlab::scenario::{Point, Scenario};
use brokerlab::study::{self, Verdict};
use brokerlab::world::World;
use serde::Deserialize;

use crate::support::{Desk, load, load_cases, project, seeds, try_load};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    history: BTreeMap<String, Vec<f64>>,
    #[serde(default)]
    counts: BTreeMap<String, usize>,
    #[serde(default)]
    order: BTreeMap<String, Vec<String>>,
    causes: Option<BTreeMap<String, u64>>,
}

impl Case {
    const KEYS: [&str; 4] = ["history", "counts", "order", "causes"];

    fn reads_history(&self) -> bool {
        self.history.len() + self.counts.len() + self.order.len() > 0 || self.causes.is_some()
    }
}

fn matches(row: &Row, pattern: &str) -> bool {
    let mut parts = pattern.split('|').map(str::trim);
    parts.next() == Some(row.event)
        && parts.all(|words| {
            row.node == words || row.message == words || format!("{},", row.detail).contains(words)
        })
}

fn complaints(case: &Case, point: &Point) -> Vec<String> {
    if !case.reads_history() {
        return Vec::new();
    }
    let (world, mut rows) = (World::new(point.design.clone()), Vec::new());
    let books =
        study::history(point, &world, 1, |line| rows.extend(Row::new(&world.plan, &line))).unwrap();
    let mut found = Vec::new();
    let matching =
        |pattern: &str| -> Vec<&Row> { rows.iter().filter(|row| matches(row, pattern)).collect() };
    for (pattern, expected) in &case.history {
        let times: Vec<f64> = matching(pattern).iter().map(|row| row.time.as_seconds()).collect();
        if times != *expected {
            found.push(format!(
                "`{pattern}` at {:?}, not {expected:?}",
                &times[..times.len().min(40)]
            ));
        }
    }
    for (pattern, &expected) in &case.counts {
        let count = matching(pattern).len();
        if count != expected {
            found.push(format!("`{pattern}` {count} times, not {expected}"));
        }
    }
    for (pattern, expected) in &case.order {
        let messages: Vec<&str> = matching(pattern).iter().map(|row| &*row.message).collect();
        if messages != *expected {
            found.push(format!("`{pattern}` to {messages:?}, not {expected:?}"));
        }
    }
    let causes: BTreeMap<String, u64> =
        books.causes.iter().map(|((_, cause), &count)| (cause.name().into(), count)).collect();
    if case.causes.as_ref().is_some_and(|expected| *expected != causes) {
        found.push(format!("the causes are {causes:?}"));
    }
    found
}

fn load_file(name: &str) -> (Scenario, Vec<Case>) {
    load_cases(&format!("conformance/{name}.toml"), &Case::KEYS)
}

fn run_cases(name: &str) {
    let (scenario, cases) = load_file(name);
    let runs = study::run(&scenario, seeds(1), &|_| {});
    let mut failures = Vec::new();
    for (case, runs) in cases.iter().zip(&runs.points) {
        let name = runs.point.label();
        assert!(case.reads_history() || !runs.outcomes.is_empty(), "{name} asserts nothing");
        let unmet =
            runs.outcomes.iter().filter(|outcome| outcome.verdict(false) != Verdict::Pass).map(
                |outcome| {
                    format!(
                        "{:?} is {:?}, not {}",
                        outcome.expectation.metric,
                        outcome.first_failure.map(|(_, value)| value),
                        outcome.expectation.text
                    )
                },
            );
        failures.extend(
            unmet
                .chain(complaints(case, runs.point))
                .map(|complaint| format!("{name}: {complaint}")),
        );
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

macro_rules! files {
    ($($name:ident)*) => {
        #[cfg(madsim)]
        pub fn scenarios() -> Vec<Scenario> {
            vec![$(load_file(stringify!($name)).0),*]
        }

        $(
            #[test]
            fn $name() {
                run_cases(stringify!($name));
            }
        )*
    };
}

files!(faults handlers metrics scaling service_bus event_hubs kafka event_grid storage_queue hosts cost);

/// Each variant's `expect` holds in every simulated run, and is broken by a choice that Azure leaves open.
#[test]
fn check_explores_what_azure_leaves_open() {
    let desk = Desk::with(std::fs::read(project("tests/conformance/open_choices.toml")).unwrap());
    assert_eq!(desk.run("run s.toml").code, 0);
    let scenario = load(&desk.read("s.toml"), &[]);
    let checked = desk.run("check s.toml --json").json();
    for (position, point) in scenario.points.iter().enumerate() {
        let guarantee =
            &checked["points"][position]["guarantees"][point.expectations[0].metric.name()];
        assert_eq!(guarantee["verdict"], "violated", "{}", point.label());
    }
}

#[test]
fn what_is_not_modelled_is_refused() {
    let cases = [
        (
            "service_bus = { q = {}, next = {} }\nconsumer.w.handler = [{ write = 'db' }, { ack = true }, { send = 'next', transaction = true }]",
            "nothing to commit the send with",
        ),
        (
            "event_grid.q = { tier = 'standard', delivery = 'pull', dead_letter = true }\nconsumer.w.handler = [{ write = 'db' }]\nfault = [{ outage = 'q/$dead_letter', at = '0s' }]",
            "not modelled for pull delivery",
        ),
    ];
    for (parts, reason) in cases {
        let text = format!(
            "producer.api = {{ to = 'q', messages = 1 }}\nconsumer.w.from = 'q'\nsink.db = {{}}\n{parts}"
        );
        assert!(try_load(&text, &[]).is_err_and(|problems| problems.contains(reason)), "{reason}");
    }
}
