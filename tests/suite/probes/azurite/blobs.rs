use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::client::{Client, Response};
use crate::probes::bench::FEED;
use crate::probes::event_hubs::hub;
use brokerlab::protocol::{Body, Swap};

const PROCESSORS: usize = 3;
const PARTITIONS: u16 = 2;

/// The ETags that a processor remembers, by partition, as the SDKs' stores do.
#[derive(Clone, Default)]
struct Memory {
    /// `None` if there was no blob.
    listed: BTreeMap<u16, Option<String>>,
    written: BTreeMap<u16, String>,
}

fn write(client: &Client, blob: &str, value: &str, condition: Option<(&str, &str)>) -> Response {
    let mut headers = vec![("x-ms-blob-type", "BlockBlob"), ("x-ms-meta-value", value)];
    headers.extend(condition);
    client.call("PUT", blob, &headers, "")
}

/// Its ETag, and its value unless that is blank.
fn read(client: &Client, blob: &str) -> (Option<String>, Option<usize>) {
    let response = client.call("HEAD", blob, &[], "");
    response.succeeded(&[404]);
    (
        response.header("etag"),
        response.header("x-ms-meta-value").and_then(|value| value.parse().ok()),
    )
}

#[test]
#[ignore = "needs Azurite: run .ci/checks/azurite.sh"]
fn ownership_and_checkpoints_behave_as_blobs_do() {
    let (client, mut outcomes) = (Client::new("AZURITE_BLOB_PORT"), BTreeSet::new());
    for seed in 0..20 {
        let (mut rng, mut bench) = (SplitMix64::seed_from_u64(seed), hub(PARTITIONS));
        let mut memories = vec![Memory::default(); PROCESSORS];
        client.call("PUT", &format!("store{seed}?restype=container"), &[], "").succeeded(&[]);
        let blob = |kind, partition| format!("store{seed}/{kind}/{partition}");
        for step in 0..100 {
            let (me, partition) =
                (rng.random_range(0..PROCESSORS as u32) as usize, rng.random_range(0..PARTITIONS));
            let (memory, place) = (&mut memories[me], format!("seed {seed}, step {step}"));
            let (swap, etag) = match rng.random_range(0..9) {
                0 | 1 => {
                    for (partition, owner) in (0..).zip(bench.owners(me)) {
                        let (etag, real) = read(&client, &blob("ownership", partition));
                        assert_eq!(owner, real, "{place}");
                        memory.listed.insert(partition, etag);
                    }
                    continue;
                }
                2 => {
                    let (Body::Checkpoint { next, .. }, (_, real)) = (
                        bench.ask_store(me, Body::LoadCheckpoint { feed: FEED, partition }),
                        read(&client, &blob("checkpoint", partition)),
                    ) else {
                        panic!("no checkpoint was loaded")
                    };
                    assert_eq!(next.map(|next| next as usize), real, "{place}");
                    let (next, by) = (rng.random_range(1..100), bench.client(me));
                    bench.ask_store(
                        me,
                        Body::SaveCheckpoint { feed: FEED, partition, next, by, transaction: None },
                    );
                    write(&client, &blob("checkpoint", partition), &next.to_string(), None)
                        .succeeded(&[]);
                    continue;
                }
                3..=5 => (Swap::Claim, memory.listed.get(&partition).cloned()),
                6 | 7 => (Swap::Renew, memory.written.get(&partition).cloned().map(Some)),
                _ => (Swap::Release, memory.written.remove(&partition).map(Some)),
            };
            let Some(etag) = etag else { continue };
            let condition =
                etag.as_deref().map_or(("If-None-Match", "*"), |etag| ("If-Match", etag));
            let owner = if swap == Swap::Release { "nobody".into() } else { me.to_string() };
            let response = write(&client, &blob("ownership", partition), &owner, Some(condition));
            let swapped = response.succeeded(&[409, 412]);
            assert_eq!(bench.swaps(me, swap, partition), swapped, "{place}: {swap:?}");
            if swapped && swap != Swap::Release {
                memory.written.insert(partition, response.header("etag").unwrap());
            }
            outcomes.insert((swap as u8, response.status));
        }
    }
    // Each swap has succeeded and met a stale ETag, and a first claim has lost its race.
    assert_eq!(outcomes.len(), 7, "{outcomes:?}");
}
