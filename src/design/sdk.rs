use super::{Backoff, KeyHash};
use crate::kernel::{Delay, Time};

/// How an SDK talks to one kind of service.
#[derive(Clone, Debug)]
pub struct Client {
    pub timeout: Delay,
    /// A long poll has used up some of its time when its answer is lost.
    pub poll_timeout: Delay,
    pub retry: Backoff,
    pub retry_when_busy: Backoff,
    /// After ServerBusy, each request begun within this time first sleeps for as long.
    pub busy_pause: Option<Time>,
    /// Whether it gives each message object an id, which its own retries keep.
    pub fills_in_id: bool,
}

#[derive(Clone, Debug)]
pub struct Sdk {
    /// By kind of service.
    pub clients: Vec<Client>,
    /// For checkpoints, which are blobs.
    pub storage: Client,
    /// For sinks and `call` steps.
    pub http_timeout: Delay,
    /// How it picks a key's partition, when it does not leave that to the hub.
    pub key_hash: KeyHash,
    /// It always picks the partition, and the hub recognises its resends.
    pub speaks_kafka: bool,
    pub has_transactions: bool,
}
