use std::sync::Arc;

use crate::design::{Backoff, Client, KeyHash, Sdk};
use crate::kernel::{Delay, Time};
use crate::reading::{Context, Positive};
use crate::services::KINDS;

const KEY_HASHES: [(&str, KeyHash); 3] = [
    ("lookup3", KeyHash::Lookup3),
    ("lookup3_of_code_points", KeyHash::Lookup3OfCodePoints),
    ("murmur2", KeyHash::Murmur2),
];

/// One retry after each wait.
pub fn backoff(waits: Vec<Delay>) -> Backoff {
    Backoff { count: Some(waits.len() as u32), waits, ..Backoff::default() }
}

/// `is_used` is asked of each client by its name, so that a report lists only those that are.
pub fn read(
    context: &Context,
    name: &str,
    is_buffered: bool,
    is_used: impl Fn(&str) -> bool,
) -> Arc<Sdk> {
    let read_client = |service: &str| {
        let paths = |key| {
            let layers = ["buffered.", ""].into_iter().skip(usize::from(!is_buffered));
            layers.map(|layer| format!("sdks.{name}.{service}.{layer}{key}")).collect::<Vec<_>>()
        };
        let (Positive(timeout), retry) =
            (context.layered(&paths("timeout")), backoff(context.layered(&paths("waits"))));
        Client {
            timeout: Delay::fixed(timeout),
            poll_timeout: Delay::uniform(Time::ZERO, timeout),
            retry_when_busy: context
                .layered::<Option<_>>(&paths("waits_when_busy"))
                .map_or_else(|| retry.clone(), backoff),
            retry,
            busy_pause: context.layered(&paths("busy_pause")),
            fills_in_id: context.layered(&paths("fills_in_id")),
        }
    };
    let client = |service| context.models.used_if(is_used(service), || read_client(service));
    let path = |key| format!("sdks.{name}.{key}");
    Arc::new(Sdk {
        clients: KINDS.iter().map(|kind| client(kind.client)).collect(),
        storage: client("storage"),
        http_timeout: Delay::fixed(context.model::<Positive>(path("http_timeout")).0),
        key_hash: context.model_word(path("key_hash"), &KEY_HASHES),
        speaks_kafka: context.model(path("speaks_kafka")),
        has_transactions: context.model(path("has_transactions")),
    })
}
