//! The copy that `check` searches keeps what can go wrong at full size, or says what it leaves out.

use serde_json::Value;

use crate::support::Desk;

/// The crash duplicates an order only within the hop between its write and its completion, which
/// is 5 ms in each minute. One seed does not find that.
const LATE_CRASH: &str = r#"
seeds = 1
producer.api = { to = "orders", messages = 100, rate = "1/m" }
service_bus.orders = {}
consumer.writer = { from = "orders", handler = [{ work = "10ms" }, { write = "db" }] }
sink.db = {}
fault = [{ crash = "writer", at = "30m", for = "10s" }]
check.faults = 0
"#;

const ONE_EVENT: &str = r#"
seeds = 1
producer.api = { to = "orders", messages = 1 }
event_hub.orders.partitions = 1
consumer.writer = { from = "orders", handler = [{ write = "db" }] }
sink.db = {}
"#;

fn checked(scenario: &str, options: &str) -> Value {
    Desk::with(scenario).run(&format!("check s.toml --json {options}")).json()["points"][0].take()
}

#[test]
fn a_fault_late_in_the_load_still_meets_a_message() {
    let all_at_once = LATE_CRASH.replace(r#", rate = "1/m""#, "").replace("10ms", "25s");
    let scheduled = LATE_CRASH
        .replace(r#"messages = 100, rate = "1/m""#, r#"schedule = ["0s", "1s", "2s", "30m"]"#);
    let cases = [
        (LATE_CRASH, ""),
        (LATE_CRASH, "--set producer.api.arrivals=even"),
        (&all_at_once, ""),
        (&scheduled, ""),
    ];
    for (scenario, options) in cases {
        let run =
            Desk::with(scenario).run(&format!("run s.toml --set expect.duplicates=0 {options}"));
        assert_eq!(run.code, 0, "the seed shows it by itself: {scenario} {options}");
        let duplicates = &checked(scenario, options)["guarantees"]["duplicates"];
        assert_eq!(duplicates["verdict"], "violated", "{scenario} {options}");
        assert_eq!(duplicates["causes"][0], "crash_before_ack");
    }
}

#[test]
fn a_fault_after_the_load_is_left_where_it_is_and_named() {
    for arrivals in ["even", "poisson"] {
        let point = checked(
            LATE_CRASH,
            &format!("--set fault[0].at=10h --set producer.api.arrivals={arrivals}"),
        );
        assert_eq!(point["guarantees"]["duplicates"]["verdict"], "holds", "{arrivals}");
        let unreached = point["bounds"]["out_of_reach"].to_string();
        assert!(unreached.contains("the crash at 10h"), "{unreached}");
    }
}

/// One call at a time keeps the order, until a second reader joins the first.
#[test]
fn a_consumer_that_starts_late_in_the_load_still_meets_messages() {
    let scenario = r#"
        seeds = 1
        producer.api = { to = "orders", messages = 100, rate = "1/m", keys = 1 }
        service_bus.orders = {}
        consumer.old = { from = "orders", handler = [{ work = "10ms..50ms" }, { write = "db" }] }
        consumer.new = { from = "orders", start = "30m", handler = [{ write = "db" }] }
        sink.db = {}
        check.faults = 0
    "#;
    for (start, verdict) in [("30m", "violated"), ("10h", "holds")] {
        let point = checked(scenario, &format!("--set consumer.new.start={start}"));
        assert_eq!(point["guarantees"]["reordered"]["verdict"], verdict, "{start}");
    }
}

#[test]
fn a_crash_can_take_a_producers_buffer() {
    let scenario = &format!("{ONE_EVENT}check.kinds = ['crash']\n");
    assert_eq!(checked(scenario, "")["guarantees"]["lost"]["verdict"], "holds");
    let buffered = checked(scenario, "--set producer.api.buffered=true");
    assert_eq!(buffered["guarantees"]["lost"]["causes"][0], "buffer_lost");
}

/// The second message is published 11 ms after the first. Its three hops to the sink can be 12 ms quicker.
#[test]
fn a_race_between_hops_is_found_though_the_copy_fixes_them() {
    let scenario = r#"
        seeds = 1
        producer.api = { to = "orders", schedule = ["1s", "1011ms"], keys = 1 }
        service_bus.orders = {}
        consumer.writer = { from = "orders", replicas = 2, handler = [{ work = "1s" }, { write = "db" }] }
        sink.db = {}
        check.faults = 0
    "#;
    for (latency, verdict) in [("1ms..5ms", "violated"), ("5ms", "holds")] {
        let options = format!("--set network.latency={latency}");
        assert_eq!(
            Desk::with(scenario)
                .run(&format!("run s.toml --set expect.reordered=0 {options}"))
                .code,
            0
        );
        assert_eq!(checked(scenario, &options)["guarantees"]["reordered"]["verdict"], verdict);
    }
}

/// The last of 40 messages is taken after 117 s, so the 10 s that a crash costs make it too late.
#[test]
fn a_fault_that_harms_only_a_backlog_is_found() {
    let scenario = r#"
        seeds = 3
        producer.api = { to = "orders", messages = 40 }
        service_bus.orders.ttl = "2m"
        consumer.writer = { from = "orders", handler = [{ work = "3s" }, { write = "db" }] }
        sink.db = {}
    "#;
    let lost =
        |kind| checked(scenario, &format!("--set check.kinds={kind}"))["guarantees"]["lost"].take();
    assert_eq!(lost("crash")["causes"][0], "ttl_expired");
    assert_eq!(lost("throttle")["verdict"], "holds");
}

#[test]
fn hubs_alone_need_no_search_to_rule_out_dead_letters() {
    let scenario = &format!("{ONE_EVENT}check.time_limit = '1ns'\n");
    let behind_a_topic =
        format!("{scenario}event_grid.first = {{}}\nevent_hub.orders.from = 'first'");
    let verdict = |scenario, options| {
        checked(scenario, options)["guarantees"]["dead_lettered"]["verdict"].take()
    };
    assert_eq!(verdict(scenario, ""), "holds");
    assert_eq!(verdict(&behind_a_topic, "--set producer.api.to=first"), "inconclusive");
}
