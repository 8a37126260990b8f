//! Azurite runs on the real clock. So operations come in bursts at even seconds, and every time
//! that they name is odd: nothing falls due within a second of the start of a burst.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::client::{Client, encoded};
use crate::probes::bench::{Bench, OK};
use crate::probes::storage_queue::{MESSAGES_EACH, queue};
use brokerlab::design::Message;
use brokerlab::protocol::Lease;

const BURSTS: u64 = 7;
const OPERATIONS_PER_BURST: usize = 10;
const QUEUES_AT_ONCE: u64 = 12;
const LEAST_COMPARED: usize = 1500;
const LONGEST_BURST: Duration = Duration::from_millis(950);

/// One queue, in the model and in Azurite.
struct Twins<'a> {
    client: &'a Client,
    path: String,
    bench: Bench,
    rng: SplitMix64,
    puts: u32,
    /// Every receipt so far, dead ones too: the model's, and Azurite's with the message's id.
    receipts: Vec<(Lease, String, String)>,
}

/// An operation, and what the model and Azurite made of it: success, or messages with their counts.
type Comparison = (&'static str, [Result<Vec<(u32, u16)>, ()>; 2]);

fn verdicts(successes: [bool; 2]) -> [Result<Vec<(u32, u16)>, ()>; 2] {
    successes.map(|succeeded| succeeded.then(Vec::new).ok_or(()))
}

fn text_of(message: u32) -> String {
    format!("<QueueMessage><MessageText>{message}</MessageText></QueueMessage>")
}

impl<'a> Twins<'a> {
    fn new(client: &'a Client, seed: u64) -> Self {
        client.call("PUT", &format!("queue{seed}"), &[], "").succeeded(&[]);
        let (path, rng) = (format!("queue{seed}/messages"), SplitMix64::seed_from_u64(seed));
        Self { client, path, bench: queue(), rng, puts: 0, receipts: Vec::new() }
    }

    fn operate(&mut self) -> Comparison {
        let hidden = *[0, 0, 1, 3, 5].choose(&mut self.rng).unwrap();
        let recent = &self.receipts[self.receipts.len().saturating_sub(6)..];
        match (self.rng.random_range(0..10), recent.choose(&mut self.rng).cloned()) {
            // Azurite has an order of its own, so a get must be able to take all there is.
            (0..=2, _) if self.puts < 32 => self.put(hidden),
            (3 | 4, _) => self.get(hidden.max(1)),
            (5 | 6, Some((lease, id, receipt))) => {
                let path = format!("{}/{id}?popreceipt={}", self.path, encoded(&receipt));
                let deleted = self.client.call("DELETE", &path, &[], "").succeeded(&[400, 404]);
                ("delete", verdicts([self.bench.deletes(lease), deleted]))
            }
            (7 | 8, Some((lease, id, receipt))) => {
                let path = format!(
                    "{}/{id}?popreceipt={}&visibilitytimeout={hidden}",
                    self.path,
                    encoded(&receipt)
                );
                let response =
                    self.client.call("PUT", &path, &[], &text_of(lease.envelope.message.0));
                let renewed = self.bench.update(lease, hidden);
                self.receipts.extend(
                    renewed
                        .zip(response.header("x-ms-popreceipt"))
                        .map(|(lease, receipt)| (lease, id, receipt)),
                );
                ("update", verdicts([renewed.is_some(), response.succeeded(&[400, 404])]))
            }
            _ => {
                let mut modelled: Vec<_> =
                    self.bench.peek().into_iter().map(|message| (message, 0)).collect();
                modelled.sort_unstable();
                let real = self.list("peekonly=true").into_keys().map(|message| (message, 0));
                ("peek", [Ok(modelled), Ok(real.collect())])
            }
        }
    }

    fn put(&mut self, hidden: u64) -> Comparison {
        let message = self.rng.random_range(0..3) * MESSAGES_EACH + self.puts;
        self.puts += 1;
        let ttl = self
            .bench
            .plan()
            .producer_of(Message(message))
            .ttl
            .map_or(604_800.0, |ttl| ttl.as_seconds());
        let path = format!("{}?visibilitytimeout={hidden}&messagettl={ttl}", self.path);
        let stored = self.client.call("POST", &path, &[], &text_of(message)).succeeded(&[400]);
        ("put", verdicts([self.bench.put(message, hidden) == OK, stored]))
    }

    fn get(&mut self, hidden: u64) -> Comparison {
        let (real, mut modelled) = (self.list(&format!("visibilitytimeout={hidden}")), Vec::new());
        for lease in self.bench.get(hidden) {
            let Message(message) = lease.envelope.message;
            modelled.push((message, lease.delivery));
            self.receipts.extend(
                real.get(&message).map(|(_, id, receipt)| (lease, id.clone(), receipt.clone())),
            );
        }
        modelled.sort_unstable();
        (
            "get",
            [
                Ok(modelled),
                Ok(real.into_iter().map(|(message, (count, ..))| (message, count)).collect()),
            ],
        )
    }

    /// By message: its dequeue count, id and receipt.
    fn list(&self, query: &str) -> BTreeMap<u32, (u16, String, String)> {
        let response =
            self.client.call("GET", &format!("{}?numofmessages=32&{query}", self.path), &[], "");
        response.succeeded(&[]);
        let document = roxmltree::Document::parse(&response.body).unwrap();
        let entry = |message: roxmltree::Node| {
            let field = |name| {
                message
                    .children()
                    .find(|child| child.has_tag_name(name))
                    .and_then(|child| child.text())
                    .unwrap_or_default()
                    .to_owned()
            };
            (
                field("MessageText").parse().unwrap(),
                (field("DequeueCount").parse().unwrap(), field("MessageId"), field("PopReceipt")),
            )
        };
        document.descendants().filter(|node| node.has_tag_name("QueueMessage")).map(entry).collect()
    }
}

fn round(client: &Client, number: u64, compared: &mut BTreeMap<(&str, bool), usize>) {
    let seeds = number * QUEUES_AT_ONCE..(number + 1) * QUEUES_AT_ONCE;
    let (mut queues, start): (Vec<_>, _) =
        (seeds.map(|seed| Twins::new(client, seed)).collect(), Instant::now());
    for second in (0..BURSTS).map(|burst| burst * 2) {
        let due = start + Duration::from_secs(second);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        // The queues that a slow burst has not served in time drop out.
        queues.retain_mut(|twins| {
            twins.bench.at(second);
            (0..OPERATIONS_PER_BURST).all(|_| {
                let Some((operation, [modelled, real])) = (due.elapsed() < LONGEST_BURST)
                    .then(|| twins.operate())
                    .filter(|_| due.elapsed() < LONGEST_BURST)
                else {
                    return false;
                };
                assert_eq!(modelled, real, "{operation} on {} at {second} s", twins.path);
                *compared.entry((operation, real.is_ok())).or_default() += 1;
                true
            })
        });
    }
}

#[test]
#[ignore = "needs Azurite: run .ci/checks/azurite.sh"]
fn the_storage_queue_behaves_as_azurite_does() {
    let (client, mut compared) = (Client::new("AZURITE_QUEUE_PORT"), BTreeMap::new());
    let is_enough = (0..10).any(|number| {
        round(&client, number, &mut compared);
        compared.values().sum::<usize>() >= LEAST_COMPARED
    });
    println!("operations compared, by whether they succeeded: {compared:?}");
    assert!(is_enough, "the machine is too slow to keep to Azurite's clock");
    // Each of the five has succeeded, and a put, an update and a delete have been refused.
    assert_eq!(compared.len(), 8);
}
