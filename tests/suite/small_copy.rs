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

fn checked(scenario: &str, options: &str) -> Value {
    Desk::with(scenario).run(&format!("check s.toml --json {options}")).json()["points"][0].take()
}

#[test]
fn a_fault_late_in_the_load_still_meets_a_message() {
    let duplicates = &checked(LATE_CRASH, "")["guarantees"]["duplicates"];
    assert_eq!(duplicates["verdict"], "violated");
    assert_eq!(duplicates["causes"][0], "crash_before_ack");
}

#[test]
fn a_fault_that_no_message_of_the_copy_meets_is_named() {
    for (option, at) in [("producer.api.arrivals=even", "30m"), ("fault[0].at=10h", "10h")] {
        let point = checked(LATE_CRASH, &format!("--set {option}"));
        assert_eq!(point["guarantees"]["duplicates"]["verdict"], "holds", "{option}");
        let unreached = point["bounds"]["out_of_reach"].to_string();
        assert!(unreached.contains(&format!("the crash at {at}")), "{unreached}");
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
    let scenario = r#"
        seeds = 1
        producer.api = { to = "orders", messages = 1 }
        event_hub.orders.partitions = 1
        consumer.writer = { from = "orders", handler = [{ write = "db" }] }
        sink.db = {}
        check.kinds = ["crash"]
    "#;
    assert_eq!(checked(scenario, "")["guarantees"]["lost"]["verdict"], "holds");
    let buffered = checked(scenario, "--set producer.api.buffered=true");
    assert_eq!(buffered["guarantees"]["lost"]["causes"][0], "buffer_lost");
}
