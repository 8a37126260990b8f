//! What each client does beyond the examples.

use std::collections::BTreeMap;
use std::time::Duration;

use brokerlab::hosted::{Cause, Context, Error, Lab, Metric, Ownership, Sender, StartPosition};
use madsim::task::spawn;
use madsim::time::{sleep, timeout};

use super::{counts, run_seed};
use crate::support::QUEUE;

const SECOND: Duration = Duration::from_secs(1);

async fn publish(context: Context, sender: Result<Sender, Error>) -> Result<(), Error> {
    let sender = sender?;
    while let Some(message) = context.next_to_publish().await {
        _ = sender.send(&message).await;
    }
    Ok(())
}

#[test]
fn the_sdk_resends_after_a_lost_answer_on_each_service() {
    type Open = fn(&Context, &str) -> Result<Sender, Error>;
    for (kind, open) in [
        ("service_bus", Context::service_bus_sender as Open),
        ("event_hub", Context::event_hubs_producer),
        ("event_grid", Context::event_grid_publisher),
    ] {
        let text = QUEUE.replace("service_bus", kind) + "[[fault]]\nlose_reply = 'api'\nat = '0s'";
        let lab = Lab::parse(text)
            .host("api", move |context| publish(context.clone(), open(&context, "orders")));
        let outcome = run_seed(&lab, 1);
        assert_eq!(counts(&outcome, [Metric::Processed, Metric::Duplicates]), [10, 1], "{kind}");
        assert_eq!(outcome.causes(Metric::Duplicates), [Cause::SendRetry], "{kind}");
        if kind == "service_bus" {
            let lab = lab.set("service_bus.orders.duplicate_detection='10m'");
            let outcome = run_seed(&lab.set("producer.api.stable_id=true"), 1);
            assert_eq!(counts(&outcome, [Metric::Processed, Metric::Duplicates]), [10, 0]);
        }
    }
}

#[test]
fn what_a_producer_cannot_send_is_rejected() {
    for fault in ["outage = 'orders'", "crash = 'api'"] {
        let lab = Lab::parse(format!("{QUEUE}[[fault]]\n{fault}\nat = '1s'"))
            .set("producer.api.start='2s'")
            .host("api", |context| publish(context.clone(), context.service_bus_sender("orders")));
        assert_eq!(
            counts(&run_seed(&lab, 1), [Metric::Rejected, Metric::Lost]),
            [10, 0],
            "{fault}"
        );
    }
}

#[test]
fn a_worker_abandons_dead_letters_and_sends_on() {
    let text = r#"
        producer.api = { to = "orders", messages = 10 }
        service_bus.orders.max_delivery_count = 3
        event_hub.log = {}
        consumer.relay = { from = "orders", handler = [{ send = "log" }] }
        consumer.writer = { from = "log", handler = [{ write = "db" }] }
        sink.db = {}
    "#;
    let lab = Lab::parse(text).host("relay", async |context: Context| {
        let (mut receiver, log) =
            (context.service_bus_receiver()?, context.event_hubs_producer("log")?);
        while let Some(message) = receiver.receive_messages(1).await?.pop() {
            match (message.number(), message.delivery_count()) {
                (1 | 2, _) => receiver.dead_letter_message(&message).await?,
                (3, _) | (4, 1) => receiver.abandon_message(&message).await?,
                (5, _) => receiver.complete_message(&message).await?,
                _ => {
                    log.send(&message).await?;
                    receiver.complete_message(&message).await?;
                }
            }
        }
        Ok::<_, Error>(())
    });
    let outcome = run_seed(&lab, 1);
    assert_eq!(
        counts(&outcome, [Metric::Processed, Metric::DeadLettered, Metric::Lost]),
        [6, 3, 1]
    );
    assert_eq!(
        outcome.causes(Metric::DeadLettered),
        [Cause::DeadLetteredByHandler, Cause::MaxDeliveryCount]
    );
    assert_eq!(outcome.causes(Metric::Lost), [Cause::ReturnedWithoutEffect]);
}

#[test]
fn a_session_keeps_its_order_while_its_lock_is_renewed() {
    let lab = |renews| {
        let main = move |context: Context| async move {
            let db = context.sink("db")?;
            while let Ok(mut session) = context.accept_next_session().await {
                while let Some(message) = session.receive_messages(1).await?.pop() {
                    assert_eq!(message.key(), session.session_id());
                    sleep(25 * SECOND).await;
                    db.write(&message).await?;
                    session.complete_message(&message).await?;
                    if renews {
                        session.renew_session_lock().await?;
                    }
                }
                session.close().await?;
            }
            Ok::<_, Error>(())
        };
        Lab::parse(QUEUE)
            .set("producer.api.messages=15")
            .set("producer.api.keys=3")
            .set("service_bus.orders.sessions=true")
            .set("consumer.writer.replicas=2")
            .set("consumer.writer.session_idle_timeout='1s'")
            .host("writer", main)
    };
    let outcome = run_seed(&lab(true), 1);
    assert_eq!(
        counts(&outcome, [Metric::Processed, Metric::Duplicates, Metric::Reordered]),
        [15, 0, 0]
    );
    // The third session waits until one of the others has had its five messages, idled and closed.
    assert_eq!(counts(&outcome, [Metric::DrainTime]), [125 + 1 + 125]);
    assert_eq!(run_seed(&lab(false), 1).causes(Metric::Duplicates), [Cause::LockExpired]);
}

#[test]
fn a_service_sees_the_bodies_and_the_properties_that_filters_see() {
    let text = QUEUE.replace("write = \"db\"", "write = 'db', where = \"kind = 'card'\"");
    let lab = Lab::parse(text)
        .set("producer.api.messages=40")
        .set("producer.api.properties={ kind = ['card', 'cash'] }")
        .set("producer.api.bodies=['1', '0']")
        .host("writer", async |context: Context| {
            let (mut receiver, db) = (context.service_bus_receiver()?, context.sink("db")?);
            while let Some(message) = receiver.receive_messages(1).await?.pop() {
                assert_eq!(*message.body(), message.number() % 2);
                if message.properties()["kind"] == "card" {
                    db.write(&message).await?;
                }
                receiver.complete_message(&message).await?;
            }
            Ok::<_, Error>(())
        });
    let metrics = [Metric::Owed, Metric::Processed, Metric::Effects, Metric::HandlerRuns];
    let [owed, processed, effects, runs] = counts(&run_seed(&lab, 1), metrics);
    assert!((1..40).contains(&owed), "{owed}");
    assert_eq!([processed, effects, runs], [owed, owed, 40]);
}

#[test]
fn a_cancelled_receive_loses_nothing() {
    let main = async |context: Context| {
        let (mut receiver, db) = (context.service_bus_receiver()?, context.sink("db")?);
        while !context.is_stopping() {
            if let Ok(batch) = timeout(Duration::from_millis(2), receiver.receive_messages(3)).await
            {
                db.write_batch(&batch?).await?;
            }
            sleep(SECOND).await;
        }
        Ok::<_, Error>(())
    };
    let lab = Lab::parse(QUEUE).set("consumer.writer.receive_mode='receive_and_delete'");
    let outcome = run_seed(&lab.set("producer.api.rate='1/s'").host("writer", main), 1);
    assert_eq!(counts(&outcome, [Metric::Processed, Metric::HandlerRuns]), [10, 10]);
}

#[test]
fn a_write_that_is_retried_is_repeated_unless_the_sink_is_asked_first() {
    let text = QUEUE.replace("{ work = \"1s\" }", "{ skip_if_written = 'db' }")
        + "[[fault]]\nlose_reply = 'writer'\nfrom = ['db']\nat = '0s'";
    for (asks, causes) in [(false, vec![Cause::StepRetry]), (true, vec![])] {
        let lab = Lab::parse(&text).host("writer", move |context: Context| async move {
            let (mut receiver, db) = (context.service_bus_receiver()?, context.sink("db")?);
            while let Some(message) = receiver.receive_messages(1).await?.pop() {
                while db.write(&message).await.is_err() && !(asks && db.contains(&message).await?) {
                }
                receiver.complete_message(&message).await?;
            }
            Ok::<_, Error>(())
        });
        let outcome = run_seed(&lab.set("service_bus.orders.lock_duration='5m'"), 1);
        assert_eq!(counts(&outcome, [Metric::Processed]), [10]);
        assert_eq!(outcome.causes(Metric::Duplicates), causes);
    }
}

/// Skips message 5, and checkpoints every other.
async fn pump(context: Context, partition: u16) -> Result<(), Error> {
    let (store, db) = (context.checkpoint_store()?, context.sink("db")?);
    let checkpoint = store.get_checkpoint(partition).await?;
    let start = checkpoint.map_or(StartPosition::Earliest, StartPosition::After);
    let mut reader = context.partition_reader(partition, start)?;
    loop {
        for event in reader.receive_events(1).await?.into_iter().filter(|event| event.number() != 5)
        {
            db.write(&event).await?;
            sleep(SECOND).await;
            store.update_checkpoint(&event).await?;
        }
    }
}

#[test]
fn a_survivor_claims_the_partitions_of_a_dead_owner() {
    let main = async |context: Context| {
        let (store, mut pumps) = (context.checkpoint_store()?, BTreeMap::new());
        sleep(5 * SECOND * context.replica_index() as u32).await;
        while !context.is_stopping() {
            let owners = (0..).zip(store.list_ownership().await?);
            let wanted = owners.filter(|(_, owner)| !matches!(owner, Ownership::Other(_)));
            for won in store.claim_ownership(&Vec::from_iter(wanted.map(|(id, _)| id))).await? {
                pumps.entry(won).or_insert_with(|| spawn(pump(context.clone(), won)));
            }
            sleep(10 * SECOND).await;
        }
        Ok::<_, Error>(())
    };
    let text =
        QUEUE.replace("service_bus", "event_hub") + "[[fault]]\ncrash = 'writer/1'\nat = '7500ms'";
    let lab = Lab::parse(text)
        .set("event_hub.orders.partitions=2")
        .set("producer.api.messages=100")
        .set("consumer.writer.replicas=2");
    let outcome = run_seed(&lab.host("writer", main), 1);
    // Each partition had one event written and not yet checkpointed.
    assert_eq!(counts(&outcome, [Metric::Processed, Metric::Duplicates, Metric::Lost]), [99, 2, 1]);
    assert_eq!(outcome.causes(Metric::Duplicates), [Cause::CrashBeforeCheckpoint]);
    assert_eq!(outcome.causes(Metric::Lost), [Cause::CheckpointPastFailure]);
}

#[test]
fn a_second_reader_of_a_partition_disconnects_the_first() {
    let lab = Lab::parse(QUEUE.replace("service_bus", "event_hub") + "[expect]\nduplicates = 0")
        .set("event_hub.orders.partitions=1")
        .set("consumer.writer.replicas=2")
        .host("writer", async |context: Context| {
            sleep(SECOND * 5 / 2 * context.replica_index() as u32).await;
            pump(context, 0).await
        });
    let outcome = run_seed(&lab.set("until='12s'"), 1);
    assert_eq!(outcome.causes(Metric::Duplicates), [Cause::PartitionMoved]);
    assert!(outcome.failure().unwrap().contains("another reader has taken the partition"));
}

#[test]
fn a_service_lists_partitions_reads_them_in_order_and_gives_them_up() {
    let main = async |context: Context| {
        let (store, db) = (context.checkpoint_store()?, context.sink("db")?);
        let ids = context.partition_ids().await?;
        assert_eq!(store.claim_ownership(&ids).await?, [0]);
        assert_eq!(store.list_ownership().await?, [Ownership::Mine]);
        store.release_ownership(&ids).await?;
        assert_eq!(store.list_ownership().await?, [Ownership::Free]);
        let mut reader = context.partition_reader(0, StartPosition::Earliest)?;
        for sequence in 0.. {
            let event = reader.receive_events(1).await?.remove(0);
            assert_eq!((event.partition_id(), event.sequence_number()), (0, sequence));
            db.write(&event).await?;
        }
        Ok::<_, Error>(())
    };
    let lab =
        Lab::parse(QUEUE.replace("service_bus", "event_hub")).set("event_hub.orders.partitions=1");
    assert_eq!(counts(&run_seed(&lab.host("writer", main), 1), [Metric::Processed]), [10]);
}
