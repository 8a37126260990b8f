//! The API at the root of the crate, and handlers written in Rust.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use brokerlab::{
    Call, Failure, Fault, FaultKind, Metric, Operation, Scenario, Transacted, Verdict, strategies,
};
use proptest::prelude::*;
use proptest::test_runner::{TestError, TestRunner};
use serde_json::{Value, json};

use crate::support::seeded;

const ORDERS: &str = r#"
seeds = 3
producer.api = { to = "orders", messages = 2 }
service_bus.orders.lock_duration = "30s"
consumer.writer = { from = "orders", replicas = 2, renew_for = "0s", handler = { writes = ["db"] } }
sink.db = {}
check.messages = 1
expect = { lost = 0, duplicates = 0 }
"#;
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn orders(handler: impl Fn(&Call) -> Result<(), Failure> + Send + Sync + 'static) -> Scenario {
    Scenario::parse(ORDERS).handler("writer", handler)
}

fn check_then_put(longest: Duration) -> Scenario {
    orders(move |call| {
        for order in call.messages() {
            let db = call.sink("db").effect_of(order);
            if db.get(&order.name())?.is_none() {
                call.work_between(SECOND, longest)?;
                db.put(&order.name(), true)?;
            }
        }
        Ok(())
    })
}

fn insert(call: &Call) -> Result<(), Failure> {
    for order in call.messages() {
        call.work_between(SECOND, 40 * SECOND)?;
        call.sink("db").effect_of(order).insert(&order.name(), true)?;
    }
    Ok(())
}

fn write(call: &Call) -> Result<(), Failure> {
    call.messages().try_for_each(|order| call.sink("db").effect_of(order).write())
}

#[test]
fn a_failure_tells_the_story_and_its_trace_replays_until_the_code_is_fixed() {
    let checks = check_then_put(40 * SECOND).check().unwrap();
    let panic = std::panic::catch_unwind(|| checks.assert_passed()).unwrap_err();
    let (printed, trace) = (panic.downcast_ref::<String>().unwrap(), checks.trace().unwrap());
    for words in [
        "and does not find it",
        "again: a duplicate",
        "lock_expired",
        &format!(".replay({trace:?})"),
    ] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
    assert_eq!(check_then_put(40 * SECOND).replay(trace).unwrap().verdict(), Verdict::Fail);
    orders(insert).replay(trace).unwrap().assert_passed();
    orders(insert).check().unwrap().assert_passed();
}

/// Two calls overlap only if one outlasts its 30 s lock, which one seed is unlikely to show.
#[test]
fn the_search_covers_the_whole_range_of_the_work_or_any_if_asked() {
    let races = |scenario: Scenario| {
        scenario.seeds(1).set("check.faults", 0).check().unwrap().can_happen(Metric::Duplicates)
    };
    assert_eq!(races(check_then_put(29 * SECOND)), Some(false));
    assert_eq!(races(check_then_put(Duration::from_millis(30_100))), Some(true));
    assert_eq!(races(check_then_put(SECOND).set("check.timing", "any")), Some(true));
    assert_eq!(races(orders(write)), Some(false));
    assert_eq!(races(orders(write).set("check.timing", "any")), Some(true));
}

#[test]
fn a_crash_between_the_inbox_and_the_effect_loses_the_message() {
    let checks = orders(|call| {
        for order in call.messages() {
            if call.sink("db").insert(&order.name(), true)? {
                call.sink("db").effect_of(order).write()?;
            }
        }
        Ok(())
    })
    .check()
    .unwrap();
    assert_eq!(
        [Metric::Lost, Metric::Duplicates].map(|metric| checks.can_happen(metric)),
        [Some(true), Some(false)]
    );
    assert!(checks.to_string().contains("returned_without_effect"), "{checks}");
}

/// The first step of either handler names the same draws, so the runs must be the very same.
#[test]
fn code_and_the_same_steps_give_the_same_runs_on_every_service() {
    let code = |call: &Call| {
        call.work_between(SECOND, 40 * SECOND)?;
        call.messages().try_for_each(|order| call.ack(order))?;
        write(call)
    };
    for service in ["service_bus", "event_hub", "event_grid", "storage_queue"] {
        let scenario = |handler: &str| {
            Scenario::parse(format!(
                "producer.api = {{ to = 'q', messages = 40, rate = '1/s' }}\n{service}.q = {{}}\nsink.db.latency = '1s..9s'
                consumer.w = {{ from = 'q', replicas = 2, handler = {handler} }}
                fault = [{{ crash = 'w/any', every = '1m', for = '5s' }}]\nseeds = 5"
            ))
        };
        let steps =
            scenario("[{ work = '1s..40s' }, { ack = true }, { write = 'db' }]").run().unwrap();
        let code = scenario("{ writes = 'db' }").handler("w", code).run().unwrap();
        assert!(steps.max(Metric::Effects) > Some(0.0));
        for &metric in Metric::ALL {
            assert!(
                steps.values(metric).eq(code.values(metric)),
                "{metric:?} on {service}:\n{steps}\n{code}"
            );
        }
    }
}

/// Each letter is a step: look for the message, work, ack, put.
#[test]
fn code_and_the_same_steps_get_the_same_verdicts_on_every_service() {
    let mut seen = Vec::new();
    for letters in ["wp", "awp", "lwp", "lpw"] {
        let code = move |call: &Call| {
            let order = call.messages().next().unwrap();
            let db = call.sink("db").effect_of(order);
            for letter in letters.chars() {
                match letter {
                    'l' if db.get(&order.name())?.is_some() => break,
                    'l' => {}
                    'w' => call.work_between(SECOND, 40 * SECOND)?,
                    'a' => call.ack(order)?,
                    _ => db.put(&order.name(), true)?,
                }
            }
            Ok(())
        };
        let steps = letters.chars().map(|letter| match letter {
            'l' => "{ skip_if_written = 'db' },",
            'w' => "{ work = '1s..40s' },",
            'a' => "{ ack = true },",
            _ => "{ write = 'db' },",
        });
        let steps = format!("[{}]", steps.collect::<String>());
        for service in ["service_bus", "event_hub", "event_grid", "storage_queue"] {
            let scenario = |handler: &str| {
                Scenario::parse(format!(
                    "producer.api = {{ to = 'q', messages = 1 }}\n{service}.q = {{}}\nsink.db = {{}}
                    consumer.w = {{ from = 'q', handler = {handler} }}\nseeds = 1"
))
            };
            let [steps, code] =
                [scenario(&steps), scenario("{ writes = 'db' }").handler("w", code)].map(
                    |scenario| {
                        let checks = scenario.check().unwrap();
                        [Metric::Lost, Metric::Duplicates, Metric::DeadLettered]
                            .map(|metric| checks.can_happen(metric).unwrap())
                    },
                );
            assert_eq!(steps, code, "{letters} on {service}");
            seen.push(code);
        }
    }
    // An early ack can lose, a plain write can repeat, and a write right after its look is safe.
    for verdict in [[true, true, false], [false, true, false], [false; 3]] {
        assert!(seen.contains(&verdict), "{verdict:?}");
    }
}

#[test]
fn a_transaction_writes_all_or_nothing_and_counts_once() {
    let runs = orders(|call| {
        let db = call.sink("db").effect_of(call.messages().next().unwrap());
        let books = call.sink("db");
        books.put("a", json!({ "x": 1, "y": 2 }))?;
        let refused =
            db.transact([Operation::put("b", 1), Operation::insert("a", 1), Operation::get("b")])?;
        assert_eq!(refused, Transacted { committed: false, values: vec![None] });
        assert_eq!(db.get("b")?, None);
        let swap = Operation::swap("a", json!({ "y": 2, "x": 1 }), Value::Null);
        assert!(db.transact([Operation::put("b", 2), Operation::put("c", 3), swap])?.committed);
        assert!(!db.swap("b", 1, 5)?);
        let after = db.transact(["a", "b", "c"].map(Operation::get))?;
        assert_eq!(after.values, [None, Some(json!(2)), Some(json!(3))]);
        Ok(())
    });
    let runs = runs.set("producer.api.messages", 1).run().unwrap();
    assert!(runs.values(Metric::Effects).eq([1.0; 3]), "{runs}");
}

#[test]
fn one_request_can_be_the_effect_of_a_whole_batch() {
    let scenario = orders(|call| {
        call.messages().fold(call.sink("db"), |db, order| db.effect_of(order)).put("last", 1)
    });
    let runs = scenario
        .set("producer.api.messages", 12)
        .set("consumer.writer.batch", 5)
        .set("consumer.writer.start", "1s")
        .run()
        .unwrap();
    assert!(runs.values(Metric::Effects).eq([12.0; 3]), "{runs}");
}

#[test]
fn an_inbox_on_the_message_id_fails_unless_the_id_is_stable() {
    let scenario = orders(|call| {
        for order in call.messages() {
            call.sink("db").effect_of(order).insert(&order.id().unwrap(), true)?;
        }
        Ok(())
    });
    let scenario =
        scenario.set("producer.api.sdk", "python").set("producer.api.publish_twice", "100%");
    assert_eq!(scenario.run().unwrap().mean(Metric::Duplicates), Some(2.0));
    scenario.set("producer.api.stable_id", true).run().unwrap().assert_passed();
}

#[test]
fn code_is_told_of_a_failed_step_and_may_try_again() {
    static STATUSES: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let outage = Fault {
        kind: FaultKind::Outage,
        target: "db".into(),
        at: Duration::ZERO,
        lasts: 10 * SECOND,
    };
    let runs = orders(|call| {
        while let Err(Failure { status }) = write(call) {
            STATUSES.lock().unwrap().push(status);
            call.work(3 * SECOND)?;
        }
        Ok(())
    });
    let runs = runs.faults([outage]).run().unwrap();
    assert_eq!(runs.max(Metric::HandlerRuns), Some(2.0));
    assert!(
        runs.values(Metric::LatencyMax).all(|latency| (12.0..13.0).contains(&latency)),
        "{runs}"
    );
    assert!(STATUSES.lock().unwrap().iter().all(|&status| status == 503));
}

#[test]
fn the_delivery_count_rises_with_each_delivery_of_one_copy() {
    let on_the_third = |call: &Call| match call.messages().next().unwrap().delivery_count().unwrap()
    {
        3 => write(call),
        _ => Err(Failure { status: 500 }),
    };
    for text in [
        ORDERS.into(),
        ORDERS
            .replace("service_bus.orders.lock_duration = \"30s\"", "storage_queue.orders = {}")
            .replace("renew_for = \"0s\",", ""),
    ] {
        let runs = Scenario::parse(text)
            .set("producer.api.publish_twice", "100%")
            .handler("writer", on_the_third)
            .run()
            .unwrap();
        assert_eq!(
            [Metric::HandlerRuns, Metric::Effects].map(|metric| runs.mean(metric)),
            [Some(12.0), Some(4.0)]
        );
    }
}

#[test]
fn only_what_is_declared_as_owed_can_be_lost() {
    let lost = |wiring: &str| {
        let scenario = Scenario::parse(format!("{ORDERS}sink.audit = {{}}"))
            .handler("writer", write)
            .set("consumer.writer.handler", wiring);
        scenario.run().unwrap().mean(Metric::Lost)
    };
    assert_eq!(lost("{ writes = ['db', 'audit'] }"), Some(2.0));
    assert_eq!(lost("{ writes = 'db', uses = 'audit' }"), Some(0.0));
}

#[test]
fn code_can_send_on_and_dead_letter() {
    let relay =
        "service_bus.next = {}\nconsumer.last = { from = 'next', handler = [{ write = 'db' }] }";
    let scenario = Scenario::parse(ORDERS.to_owned() + relay).handler("writer", |call| {
        call.messages().try_for_each(|order| {
            if order.body() == "bad" { call.dead_letter(order) } else { call.send("next", order) }
        })
    });
    let runs = scenario
        .set("producer.api.bodies", r#"['"good"', '"bad"']"#)
        .set("consumer.writer.handler", "{ sends = 'next' }")
        .run()
        .unwrap();
    assert_eq!(
        [Metric::Processed, Metric::DeadLettered].map(|metric| runs.mean(metric)),
        [Some(1.0); 2]
    );
}

#[test]
fn a_shrunk_trace_keeps_the_body_that_goes_wrong() {
    let scenario =
        orders(
            |call| {
                if call.messages().any(|order| order.body() == 7) { Ok(()) } else { write(call) }
            },
        );
    let bodies: Vec<String> = (1..=20).map(|number| number.to_string()).collect();
    let scenario =
        scenario.set("producer.api.messages", 20).set("producer.api.bodies", format!("{bodies:?}"));
    let checks = scenario.check().unwrap();
    let trace: Value =
        serde_json::from_str(&std::fs::read_to_string(checks.trace().unwrap()).unwrap()).unwrap();
    assert_eq!(trace["scenario"]["producer"]["api"]["bodies"], json!({ "7": "7" }));
    assert_eq!(scenario.replay(checks.trace().unwrap()).unwrap().verdict(), Verdict::Fail);
}

#[test]
fn a_handler_that_misbehaves_is_an_error_and_never_a_result() {
    let counter = AtomicU64::new(0);
    let cases = [
        (
            orders(move |call| {
                call.work(Duration::from_millis(counter.fetch_add(1, Ordering::Relaxed)))
            }),
            "is not deterministic",
        ),
        (orders(|_| panic!("no such column")), "panicked: no such column"),
        (
            orders(|call| {
                loop {
                    _ = call.work(Duration::ZERO);
                }
            }),
            "steps in one call",
        ),
        (orders(|call| call.sink("cache").put("a", 1)), "`cache`"),
        (orders(|call| call.sink("db").write()), "the effect of no message"),
        (orders(write).handler("reader", write), "no consumer has that name"),
        (orders(write).set("consumer.writer.handler", "[{ write = 'db' }]"), "is steps"),
        (Scenario::load("absent.toml"), "cannot read absent.toml"),
    ];
    for (scenario, words) in cases {
        for error in [scenario.run().unwrap_err(), scenario.check().unwrap_err()] {
            assert!(error.to_string().contains(words), "{words}: {error}");
        }
    }
}

const FAULTS: [(FaultKind, &str); 5] = [
    (FaultKind::Crash, "writer"),
    (FaultKind::Stop, "writer/1"),
    (FaultKind::Pause, "writer/2"),
    (FaultKind::Isolate, "writer/any"),
    (FaultKind::Outage, "db"),
];

#[test]
fn the_strategies_find_an_early_ack_and_shrink_to_one_message_and_one_crash() {
    let scenario = orders(|call| {
        call.messages().try_for_each(|order| call.ack(order))?;
        call.work(20 * SECOND)?;
        write(call)
    });
    let inputs =
        (strategies::workload("api", 5, MINUTE), strategies::faults(&FAULTS[..1], 3, MINUTE));
    let result = TestRunner::new(seeded(50)).run(&inputs, |(workload, faults)| {
        let runs = scenario
            .clone()
            .set("expect", "{}")
            .workload(workload)
            .faults(faults)
            .seeds(1)
            .run()?;
        prop_assert_eq!(runs.max(Metric::Lost), Some(0.0));
        Ok(())
    });
    let Err(TestError::Fail(_, (workload, faults))) = result else { panic!("{result:?}") };
    assert_eq!((workload.times.len(), faults.len()), (1, 1));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn an_insert_is_safe_under_any_workload_and_faults(
        workload in strategies::workload("api", 8, MINUTE),
        faults in strategies::faults(&FAULTS, 4, MINUTE),
    ) {
        let messages = workload.times.len() as f64;
        let runs = orders(insert).workload(workload).faults(faults).run()?;
        runs.assert_passed();
        prop_assert_eq!(runs.mean(Metric::Owed), Some(messages));
    }
}

#[test]
fn a_workload_and_faults_reach_a_variant_that_has_its_own() {
    let variants = r#"
        [variant.plain]
        [variant.own]
        fault = [{ crash = "writer", at = "1h", for = "1s" }]
        producer.api.messages = 50
        [variant.without]
        remove = "fault"
    "#;
    let text = format!(
        "{}{variants}[[fault]]\npause = 'writer'\nat = '1h'\nfor = '1s'",
        crate::support::QUEUE
    );
    let workload = brokerlab::Workload { producer: "api".into(), times: vec![SECOND] };
    let fault =
        Fault { kind: FaultKind::Crash, target: "writer".into(), at: SECOND / 2, lasts: MINUTE };
    let runs = Scenario::parse(text).workload(workload).faults([fault]).seeds(1).run().unwrap();
    assert_eq!(runs.values(Metric::Published).collect::<Vec<_>>(), [1.0; 3]);
    assert!(runs.values(Metric::DrainTime).all(|seconds| seconds > 60.5), "{runs}");
}

#[test]
fn a_send_with_a_new_id_gets_past_duplicate_detection() {
    let scenario = Scenario::parse(
        r#"
        seeds = 1
        producer.api = { to = "orders", messages = 3, stable_id = true }
        service_bus = { orders = {}, next = { duplicate_detection = "10m" } }
        consumer.relay = { from = "orders", handler = { sends = ["next"] } }
        consumer.writer = { from = "next", handler = [{ write = "db" }] }
        sink.db = {}
    "#,
    );
    for (is_new, duplicates) in [(false, 0.0), (true, 3.0)] {
        let send_twice = move |call: &Call| {
            let send = if is_new { Call::send_with_new_id } else { Call::send };
            call.messages().try_for_each(|order| (0..2).try_for_each(|_| send(call, "next", order)))
        };
        let runs = scenario.clone().handler("relay", send_twice).run().unwrap();
        assert_eq!(runs.max(Metric::Duplicates), Some(duplicates));
    }
}
