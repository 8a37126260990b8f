//! What the ledger keeps for charts, and what it tells the simulator.

use brokerlab::design::{Message, Metric, Place};
use brokerlab::kernel::{NodeId, Observer, Time};
use brokerlab::ledger::{Activity, Histogram, Ledger, Timeline};
use brokerlab::protocol::{Cause, Envelope, Fact, MessageId, Moment};
use brokerlab::study;
use brokerlab::world::World;
use proptest::prelude::*;

use crate::support::{QUEUE, load, seeded, seeds};

const HUB: &str = "
network.latency = '0s'
producer.api = { to = 'h', messages = 1, start = '5s' }
event_hub.h.partitions = 2
consumer.a = { from = 'h', host = 'js', start = '1s', handler = [{ write = 'db' }] }
sink.db = {}
";

fn activity(text: &str, sets: &[&str]) -> Activity {
    *study::run(&load(text, sets), seeds(1), &|_| {}).points.remove(0).activity.unwrap()
}

fn in_seconds<T: Copy>(steps: &[(Time, T)]) -> Vec<(f64, T)> {
    steps.iter().map(|&(time, value)| (time.as_seconds(), value)).collect()
}

/// JavaScript claims a partition every 10 s, and a stop frees it for the next tick.
#[test]
fn replicas_and_owners_are_charted_as_they_change() {
    let sets = [
        "consumer.a.replicas=2",
        "fault=[{stop='a/2',at='25s'},{stop='a',at='50s',for='1h'}]",
        "until=1m",
    ];
    let activity = activity(HUB, &sets);
    assert_eq!(in_seconds(&activity.replicas.0), [(1.0, 2), (25.0, 1), (50.0, 0)]);
    let mut owners = Vec::from_iter(activity.owners.values().map(|owner| {
        in_seconds(&owner.0)
            .into_iter()
            .map(|(time, owner)| (time.max(11.0), owner))
            .collect::<Vec<_>>()
    }));
    owners.sort_by_key(Vec::len);
    assert_eq!(owners[0], [(11.0, Some(0)), (50.0, None)]);
    assert_eq!(owners[1], [(11.0, Some(1)), (25.0, None), (31.0, Some(0)), (50.0, None)]);
    assert_eq!(activity.cut_at, None);
}

#[test]
fn owners_are_charted_only_where_few_partitions_are_shared() {
    let cases = [
        ("event_hub.h={tier='premium',partitions=32}", true),
        ("event_hub.h={tier='premium',partitions=33}", false),
        ("consumer.a.from='h/{replica}'", false),
    ];
    for (set, is_charted) in cases {
        assert_eq!(activity(HUB, &[set]).owners.is_empty(), !is_charted, "{set}");
    }
}

#[test]
fn each_strike_is_charted_once_with_its_own_end() {
    let faults = "fault=[{pause='writer',every='10s',for='15s'},{outage='db',at='12s',for='1s'}]";
    let sets = ["consumer.writer.replicas=2", "producer.api.start=1m", "until=38s", faults];
    let strikes = activity(QUEUE, &sets).faults.into_iter();
    let strikes = strikes.map(|strike| {
        (strike.fault, strike.began.as_seconds(), strike.ended.map(Time::as_seconds))
    });
    assert_eq!(
        Vec::from_iter(strikes),
        [(0, 10.0, Some(25.0)), (1, 12.0, Some(13.0)), (0, 20.0, Some(35.0)), (0, 30.0, None)]
    );
}

/// The chart has room for 600 changes.
#[test]
fn too_many_changes_cut_the_chart_off() {
    let cut_at = |text, fault| {
        let activity = activity(text, &["producer.api.start=1d", fault]);
        let owners = activity.owners.values().map(|owner| owner.0.len());
        assert_eq!(activity.replicas.0.len() + activity.faults.len() + owners.sum::<usize>(), 600);
        activity.cut_at.unwrap().as_seconds()
    };
    // The start is one change, and so is each outage.
    assert_eq!(cut_at(QUEUE, "fault=[{outage='db',every='10s',for='1s'}]"), 5991.0);
    // The start is two, and each stop five: the fault, and a replica and an owner that go and come.
    let one_partition = HUB.replace("partitions = 2", "partitions = 1");
    assert_eq!(cut_at(&one_partition, "fault=[{stop='a',every='100s',for='1s'}]"), 12_001.0);
}

#[test]
fn effects_and_the_backlog_are_charted_when_they_happen() {
    let handler =
        "consumer.writer.handler=[{work='1s'},{write='db'},{throw=500,messages=[3],first_runs=1}]";
    let activity = activity(QUEUE, &["network.latency=0s", "producer.api.messages=3", handler]);
    let effects = (0..).zip(&activity.effects.counts).filter(|(_, counts)| **counts != [0, 0]);
    let second = |index: u64| activity.effects.interval.times(index + 1).as_seconds() as u64;
    assert_eq!(
        Vec::from_iter(effects.map(|(index, &counts)| (second(index), counts))),
        [(1, [1, 0]), (2, [1, 0]), (3, [1, 0]), (4, [0, 1])]
    );
    let mut levels = Vec::from_iter(
        activity.backlog.points().map(|(time, level)| (time.as_seconds() as u64, level)),
    );
    levels.dedup_by_key(|(_, level)| *level);
    assert_eq!(levels, [(0, 3), (1, 2), (2, 1), (3, 0)]);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_timeline_keeps_the_peak_of_each_interval(mut changes in prop::collection::vec((0..3000u64, 0..50u64), 1..60)) {
        changes.sort_by_key(|&(millis, _)| millis);
        let mut timeline = Timeline::default();
        changes.iter().for_each(|&(millis, level)| timeline.set(Time::millis(millis), level));
        // The least power of two milliseconds that needs no more than 256 intervals.
        let (end, last) = changes[changes.len() - 1];
        let length = (0..).map(|power| 1 << power).find(|length| end / length < 256).unwrap();
        let peak = |index: u64| {
            let before = changes.iter().rfind(|&&(millis, _)| millis / length < index);
            let within = changes.iter().filter(|&&(millis, _)| millis / length == index);
            before.into_iter().chain(within).map(|&(_, level)| level).max().unwrap_or(0)
        };
        let peaks = (0..=end / length).map(peak).chain([last]);
        let expected = (0..).zip(peaks).map(|(index, peak)| (Time::millis(index * length), peak));
        prop_assert_eq!(Vec::from_iter(timeline.points()), Vec::from_iter(expected));
    }

    #[test]
    fn merged_histograms_are_that_of_all_their_times(times in prop::collection::vec((1..1u64 << 40, 1..4u64, 0..2usize), 0..20)) {
        let (mut halves, mut whole) = ([<Histogram>::default(), Histogram::default()], <Histogram>::default());
        for &(time, count, half) in &times {
            halves[half].add(Time(time), count);
            whole.add(Time(time), count);
        }
        let [mut merged, other] = halves;
        merged.merge(&other);
        prop_assert_eq!(&merged, &whole);
        prop_assert!(whole.bins().all(|(_, count)| count > 0));
        prop_assert_eq!(whole.bins().map(|(_, count)| count).sum::<u64>(), times.iter().map(|time| time.1).sum::<u64>());
    }
}

/// Past 131,072 messages, latencies are kept in bins. Those of a chart end at 1/16 of a power of two.
#[test]
fn many_latencies_are_charted_in_the_bin_that_holds_them() {
    let sets = [
        "network.latency=0s",
        "service_bus.orders.tier=premium",
        "producer.api={to='orders',messages=140000,rate='1/s',arrivals='even'}",
        "consumer.writer.handler[0].work=0.570425s",
    ];
    let scenario = load(QUEUE, &sets);
    let point = &study::run(&scenario, seeds(1), &|_| {}).points[0];
    assert_eq!(Vec::from_iter(point.latencies.bins()), [(Time((1 << 29) + (1 << 25)), 140_000)]);
}

#[test]
fn nothing_has_a_rate_or_a_time_without_a_sample() {
    let values = |sets: &[&str]| {
        let scenario = load(QUEUE, sets);
        let point = &study::run(&scenario, seeds(1), &|_| {}).points[0];
        [Metric::LatencyMax, Metric::Throughput, Metric::Cost]
            .map(|metric| point.runs[0].1.get(metric))
    };
    assert_eq!(values(&["until=0.5s"]), [None, None, None]);
    assert_eq!(
        values(&["network.latency=0s", "consumer.writer.handler=[{write='db'}]"]),
        [Some(0.0), None, None]
    );
}

/// A run that makes none for long is stopped as spinning.
#[test]
fn progress_is_a_message_that_gets_further() {
    let world = World::new(load(QUEUE, &[]).points.remove(0).design);
    let (mut ledger, [first, second]) = (Ledger::new(&world.plan), [Message(0), Message(1)]);
    let envelope = Envelope {
        message: first,
        lineage: Default::default(),
        id: MessageId::NONE,
        keyed: false,
        hops: 0,
    };
    let place = Place::Node(world.plan.service_node(0));
    let (effect, dropped) = (
        Fact::Effect { envelope, target: 0 },
        Fact::Dropped { message: second, place, cause: Cause::TtlExpired },
    );
    let facts = [
        (Fact::Owed { message: first, sink: 0 }, false),
        (Fact::Owed { message: second, sink: 0 }, false),
        (Fact::Published(first), true),
        (Fact::Published(second), true),
        (Fact::HandlerStarted { message: first, consumer: 0 }, false),
        (effect, true),
        (effect, false),
        (dropped, true),
        (dropped, false),
    ];
    for (fact, is_progress) in facts {
        let before = ledger.progress();
        ledger.record(Time::ZERO, NodeId(0), fact);
        assert_eq!(ledger.progress(), before + u64::from(is_progress), "{fact:?}");
    }
}

/// Reports go by these to say which assumptions a run has used.
#[test]
fn the_kinds_of_moment_that_occurred_are_noted() {
    let scenario = load(QUEUE, &[]);
    let moments = study::run(&scenario, seeds(1), &|_| {}).points[0].moments;
    let noted = Moment::NAMES.iter().enumerate().filter(|(kind, _)| moments >> kind & 1 == 1);
    assert_eq!(
        Vec::from_iter(noted.map(|(_, &name)| name)),
        ["stored", "delivered", "settled", "handler_finished"]
    );
}
