use super::bench::{Bench, OK, answer};
use brokerlab::kernel::Time;
use brokerlab::protocol::{Answer, Body, Fact, Packet, Posting, Settlement};

const QUEUE: usize = 0;
const TOPIC: usize = 1;

fn into_queue(window: &str) -> Bench {
    let mut bench = Bench::new(&format!(
        "producer.api = {{ to = 't', messages = 1 }}\nevent_grid.t = {{}}\nconsumer.w.from = 'q'\n\
         service_bus.q = {{ from = 't', duplicate_detection = '{window}' }}"
    ));
    bench.publish(TOPIC, 0, Posting::Plain);
    bench
}

/// The attempt that is made at that second, and not before.
fn attempt_at(bench: &mut Bench, second: u64) -> Packet {
    let queue = bench.service(QUEUE);
    assert!(second == 0 || bench.at(second - 1).intercept(queue).is_none());
    bench.at(second).intercept(queue).expect("an attempt is due").1
}

#[test]
fn eg_c6_an_azure_resource_is_tried_again_five_minutes_after_a_401() {
    let mut bench = into_queue("10m");
    let (queue, topic) = (bench.service(QUEUE), bench.service(TOPIC));
    for (second, status) in [(0, 401), (300, 200)] {
        let call = attempt_at(&mut bench, second).call;
        bench.ask(queue, topic, call, Body::Answer(Answer::Status(status)));
    }
    assert!(bench.at(100_000).intercept(queue).is_none());
}

#[test]
fn eg_c10_duplicate_detection_catches_a_retry_only_within_its_window() {
    for (window, messages) in [("600s", 1), ("20s", 2)] {
        let mut bench = into_queue(window);
        for second in [0, 40] {
            let Packet { call, body } = attempt_at(&mut bench, second);
            // The answer comes here, so the topic never gets it.
            assert_eq!(bench.ask(bench.service(TOPIC), bench.service(QUEUE), call, body), OK);
        }
        assert_eq!((0..3).filter_map(|client| bench.receive(client)).count(), messages, "{window}");
    }
}

#[test]
fn eg_c15_a_pulled_event_is_dead_lettered_when_its_last_lock_runs_out() {
    let mut bench = Bench::new(
        "producer.api = { to = 't', messages = 1 }\nconsumer.w.from = 't'\n\
         event_grid.t = { tier = 'standard', delivery = 'pull', max_delivery_count = 2, dead_letter = true }",
    );
    bench.publish(0, 0, Posting::Plain);
    let [first, second] = [0, 61].map(|second| bench.at(second).receive(0).unwrap());
    assert_eq!([first.delivery, second.delivery], [1, 2]);
    assert_eq!(bench.at(62).settle(0, first, Settlement::Complete), answer(Answer::LockLost));
    assert_eq!(bench.at(122).receive(0), None);
    let dead_letters =
        bench.facts().iter().filter(|(_, fact)| matches!(fact, Fact::DeadLettered { .. }));
    assert_eq!(dead_letters.map(|(time, _)| *time).collect::<Vec<_>>(), [Time::seconds(121)]);
}
