//! How `check` comes to each verdict, and what it makes of expectations.

use brokerlab::design::Metric;
use brokerlab::scenario::Scenario;
use brokerlab::study::{
    self, CheckedPoint, Decision, GUARANTEES, Graph, Miniature, Trace, Verdict,
};
use serde::Deserialize;

use crate::support::{QUEUE, load, load_cases, seeds};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    violated: Vec<String>,
}

fn check(scenario: &Scenario) -> CheckedPoint<'_> {
    study::check(scenario, seeds(1), &|_| {}).points.remove(0)
}

fn decision<'a>(checked: &'a CheckedPoint, metric: Metric) -> &'a Decision {
    &checked.guarantees.iter().find(|guarantee| guarantee.metric == metric).unwrap().decision
}

/// `decide` says of each guarantee whether it can be broken.
fn run_cases(decide: impl Fn(&Scenario) -> Vec<[Option<bool>; 5]>) {
    let (scenario, cases) = load_cases::<Case>("checking/verdicts.toml", &["violated"]);
    let mut failures = Vec::new();
    for ((point, case), found) in scenario.points.iter().zip(cases).zip(decide(&scenario)) {
        for (metric, found) in GUARANTEES.map(Metric::name).into_iter().zip(found) {
            let is_wrong = found != Some(case.violated.iter().any(|violated| violated == metric));
            failures.extend(is_wrong.then(|| format!("{}: {metric} is {found:?}", point.label())));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn each_case_gets_its_verdicts() {
    let can_break = |decision: &Decision| match decision {
        Decision::Holds => Some(false),
        Decision::Violated { .. } => Some(true),
        Decision::Inconclusive(_) => None,
    };
    run_cases(|scenario| {
        let points = study::check(scenario, seeds(1), &|_| {}).points;
        points
            .iter()
            .map(|point| GUARANTEES.map(|metric| can_break(decision(point, metric))))
            .collect()
    });
}

#[test]
fn and_gets_them_from_the_search_alone() {
    run_cases(|scenario| {
        let copies = scenario.points.iter().map(|point| Miniature::new(point).unwrap());
        copies
            .map(|small| {
                GUARANTEES.map(|metric| Graph::new(&small, metric, true).can_break(50_000))
            })
            .collect()
    });
}

/// A crash can repeat the write to `db`. `log` is written after the completion, so it can be lost.
fn two_sinks(sets: &[&str]) -> Scenario {
    let own = [
        "producer.api.messages=1",
        "consumer.writer.handler=[{write='db'},{ack=true},{write='log'}]",
    ];
    load(&format!("{QUEUE}[sink.log]\n[check]\nkinds = ['crash']"), &[&own, sets].concat())
}

#[test]
fn only_never_and_sometimes_are_decided_and_each_for_its_own_sink() {
    let (pass, fail) = (Some(Verdict::Pass), Some(Verdict::Fail));
    let cases = [
        ("lost=0", fail),
        ("lost='some'", pass),
        ("lost='< 1'", fail),
        ("lost='<= 0%'", fail),
        ("dead_lettered='some'", fail),
        ("dead_lettered=0", pass),
        ("lost='<= 1'", None),
        ("lost='<= 1%'", None),
        ("lost=1", None),
        ("lost='>= 2'", None),
        ("rejected=0", None),
        ("sink.db.lost=0", pass),
        ("sink.log.lost=0", fail),
        ("sink.db.duplicates=0", fail),
        ("sink.log.duplicates=0", pass),
        ("sink.log.dead_lettered=0", pass),
    ];
    for (expectation, verdict) in cases {
        let scenario = two_sinks(&[&format!("expect.{expectation}")]);
        let checked = check(&scenario);
        let (_, found) = checked.expectations.iter().find(|(written, _)| !written.implied).unwrap();
        assert_eq!(
            (*found, checked.verdict()),
            (verdict, verdict.unwrap_or(Verdict::Pass)),
            "{expectation}"
        );
        // What holds for all sinks holds for each.
        assert_eq!(
            checked.by_sink.len(),
            usize::from(expectation.starts_with("sink") && !expectation.contains("dead"))
        );
    }
}

#[test]
fn an_expectation_is_as_undecided_as_its_guarantee() {
    for expectation in
        ["dead_lettered=0", "dead_lettered='some'", "sink.db.dead_lettered=0", "sink.db.lost=0"]
    {
        let scenario = two_sinks(&[&format!("expect.{expectation}"), "check.memory_limit=1KB"]);
        let checked = check(&scenario);
        let (_, found) = checked.expectations.iter().find(|(written, _)| !written.implied).unwrap();
        assert_eq!(*found, Some(Verdict::Inconclusive), "{expectation}");
    }
}

#[test]
fn an_idempotent_sink_vouches_only_for_itself() {
    for (idempotent, verdict) in [("db", Verdict::Pass), ("log", Verdict::Fail)] {
        let sets = [&format!("sink.{idempotent}.idempotent=true"), "expect.sink.db.duplicates=0"];
        assert_eq!(check(&two_sinks(&sets)).verdict(), verdict);
    }
}

#[test]
fn what_the_design_rules_out_needs_no_search() {
    let scenario = load(QUEUE, &["sink.db.idempotent=true", "check.memory_limit=1KB"]);
    let checked = check(&scenario);
    let holds = GUARANTEES.map(|metric| matches!(decision(&checked, metric), Decision::Holds));
    assert_eq!(
        holds,
        GUARANTEES.map(|metric| matches!(metric, Metric::Duplicates | Metric::Reordered))
    );
}

/// Nothing can be lost once all is written, but the completion that follows can still fail.
#[test]
fn a_search_goes_only_as_far_as_its_guarantee_is_at_stake() {
    let scenario = load(QUEUE, &["producer.api.messages=1", "check.faults=0"]);
    let small = Miniature::new(&scenario.points[0]).unwrap();
    let size = |metric| Graph::new(&small, metric, false).size(1000).unwrap();
    assert!(size(Metric::Lost) < size(Metric::Duplicates));
}

#[test]
fn what_cannot_be_decided_says_why() {
    let rescue = "[consumer.rescue]\nfrom = 'orders/$dead_letter'\n\
                  handler = [{ work = '1s' }, { throw = 500, chance = '50%' }, { write = 'db' }]";
    // Four messages that are sent together have 16^4 ways to draw a property.
    let lottery = format!(
        "producer.api={{to='orders',messages=4,batch=4,properties.a={:?}}}",
        Vec::from_iter(0..16)
    );
    let cases: [(&str, &[&str], Metric, &str); 3] = [
        (
            "",
            &["producer.api.messages=10000000", "check.memory_limit=100MB"],
            Metric::Lost,
            "seed 1 was stopped at full size",
        ),
        (
            "[service_bus.orders.subscription.s]\nfilter = 'a = 1'",
            &[&lottery, "check.messages=4", "consumer.writer.from=orders/s"],
            Metric::Lost,
            "too many outcomes",
        ),
        // A dead letter that is retried without limit gets through with certainty, yet not in every run.
        (
            rescue,
            &[
                "producer.api.messages=1",
                "consumer.writer.handler=[{dead_letter=true},{write='db'}]",
            ],
            Metric::Pending,
            "round in circles",
        ),
    ];
    for (parts, sets, metric, reason) in cases {
        let scenario = load(&format!("{QUEUE}{parts}"), &[sets, &["check.faults=0"]].concat());
        let checked = check(&scenario);
        assert!(
            matches!(decision(&checked, metric), Decision::Inconclusive(why) if why.contains(reason)),
            "{reason}"
        );
        assert_eq!(checked.verdict(), Verdict::Inconclusive);
    }
}

fn trace_of(sets: &[&str], metric: Metric) -> Trace {
    match decision(&check(&load(QUEUE, sets)), metric) {
        Decision::Violated { trace, .. } => trace.clone(),
        _ => panic!("{sets:?} was not found"),
    }
}

#[test]
fn the_search_finds_what_walks_do_not_and_prefers_a_story_without_faults() {
    // Sixteen throws in a row are beyond seeds and walks.
    let handler = "consumer.writer.handler=[{throw=500,chance='1%'},{write='db'}]";
    let sets = [
        "producer.api.messages=1",
        handler,
        "service_bus.orders.max_delivery_count=16",
        "check.faults=0",
    ];
    assert_eq!(trace_of(&sets, Metric::DeadLettered).messages(), Some(1));
    // Here a crash repeats the write at once, and bad luck only in the sixteenth run.
    let sets = [
        "producer.api.messages=1",
        "consumer.writer.handler=[{throw=500,chance='1%',first_runs=15},{write='db'},{throw=500,after_runs=15}]",
        "service_bus.orders.max_delivery_count=17",
        "check.kinds=['crash']",
    ];
    let faults = trace_of(&sets, Metric::Duplicates).scenario.remove("fault");
    assert!(faults.is_none_or(|faults| faults.as_array().unwrap().is_empty()));
}

#[test]
fn a_long_story_from_the_full_size_gives_way_to_a_short_one() {
    // The sixth message waits for too long, but a crash loses a single one.
    let sets = ["service_bus.orders.ttl=4.5s", "check.kinds=['crash']"];
    assert_eq!(trace_of(&sets, Metric::Lost).messages(), Some(1));
    // The third is few enough.
    let sets = ["service_bus.orders.ttl=1.5s", "check.kinds=['crash']"];
    assert_eq!(trace_of(&sets, Metric::Lost).messages(), Some(3));
}

/// A search that went round the cycle of polls until the message was due would take 10,000 rounds.
#[test]
fn a_far_timer_beside_a_cycle_costs_few_states() {
    let scenario = load(
        "producer.api = { to = 'q', messages = 1, start = '3h' }\nstorage_queue.q = {}\nsink.db = {}\n\
         consumer.w = { from = 'q', handler = [{ write = 'db' }] }\ncheck.faults = 0",
        &[],
    );
    let small = Miniature::new(&scenario.points[0]).unwrap();
    assert_eq!(Graph::new(&small, Metric::Pending, true).can_break(500), Some(false));
    assert!((1..200).contains(&check(&scenario).states));
}

/// Each replica takes its last message after 117 s, so a few seconds' delay outlasts the time to live.
#[test]
fn each_kind_of_fault_is_tried_on_the_whole_backlog_if_it_is_allowed() {
    let backlog = [
        "producer.api.messages=80",
        "service_bus.orders={ttl='2m',tier='premium'}",
        "consumer.writer.replicas=2",
        "consumer.writer.handler[0].work=3s",
        "sink.db.idempotent=true",
        "check={messages=1,pause_for='10s'}",
    ];
    for kind in ["stop", "pause", "scale", "lose_packet"] {
        for (faults, is_lost) in [("check.faults=1", true), ("check.faults=0", false)] {
            let scenario =
                load(QUEUE, &[&backlog[..], &[&format!("check.kinds={kind}"), faults]].concat());
            let checked = check(&scenario);
            assert_eq!(
                matches!(decision(&checked, Metric::Lost), Decision::Violated { .. }),
                is_lost,
                "{kind}"
            );
        }
    }
}

/// The nth message waits for up to 10 s for each one before it, and is lost if that outlasts its ttl.
#[test]
fn walks_try_two_messages_more_than_the_search() {
    let handler = "consumer.writer.handler=[{work='10s',chance='0.01%'},{write='db'}]";
    for (messages, ttl, is_lost) in [(2, 25, true), (1, 25, false), (1, 15, true)] {
        let (messages, ttl) =
            (format!("check.messages={messages}"), format!("service_bus.orders.ttl={ttl}s"));
        let scenario = load(QUEUE, &[handler, &ttl, "check.faults=0", &messages]);
        let checked = check(&scenario);
        assert_eq!(
            matches!(decision(&checked, Metric::Lost), Decision::Violated { .. }),
            is_lost,
            "{messages} {ttl}"
        );
    }
}
