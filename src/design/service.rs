use super::{Client, Filter, Opaque, Sdk, Source, Tariff};
use crate::kernel::{Meter, Time};

/// The default has no features, and turns off all that can be off.
#[derive(Clone, Debug, Default)]
pub struct Service {
    pub name: String,
    /// Its position in `services::KINDS`.
    pub kind: usize,
    pub features: &'static [Feature],
    /// A queue has one.
    pub subscriptions: Vec<Subscription>,
    pub max_message_size: u64,
    pub max_batch_size: u64,
    pub max_subscriptions: u32,
    pub namespace: Option<String>,
    pub quotas: Vec<Quota>,
    pub tariff: Tariff,
    /// Of all that it holds.
    pub max_size: Option<u64>,
    /// For a service whose subscriptions have none of their own.
    pub ttl: Option<Time>,
    pub duplicate_window: Option<Time>,
    /// A batch goes to one partition, and so takes one key.
    pub is_partitioned: bool,
    /// How often a message may be forwarded.
    pub most_hops: Option<u8>,
    pub credits_per_settlement: u64,
    /// `None` on a tier without transactions.
    pub transaction_timeout: Option<Time>,
    /// How long the answer to a push is of any use to it.
    pub push_patience: Option<Time>,
    pub log: Option<Log>,
    /// The settings that only its own node reads.
    pub own: Option<Opaque>,
}

/// What one kind of service offers and another does not. Code outside its folder asks for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A send can hold several messages.
    Batches,
    /// A message can ask to be delayed, or to expire.
    Delays,
    /// A read is answered at once, and hides what it returns. Otherwise it waits for messages.
    Polling,
    Sessions,
    Deferral,
    DuplicateDetection,
    /// A settlement and a send to another of its kind can be one transaction.
    Transfers,
    /// Another service can deliver into it.
    Destination,
    /// What it delivers has an id, even if the producer gave none.
    GivesIds,
    /// Its dead letters are blobs, which any host can read, in a store that fails by itself.
    DeadLetterStore,
    /// It never gives up on a message, so `check` need not search for dead letters.
    NoDeadLetters,
    /// Its basic and standard tiers are the same product at lower prices.
    CheaperTiers,
    /// Its premium tier has no quotas.
    UnthrottledPremium,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub meter: Meter,
    /// `None` is both ways.
    pub way: Option<Way>,
    pub counts_bytes: bool,
    /// Whether it belongs to the namespace.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    In,
    Out,
}

#[derive(Clone, Debug, Default)]
pub struct Subscription {
    /// `None` for a queue, and for the default group or subscription.
    pub name: Option<String>,
    /// The consumer each of whose replicas gets its own copy of this subscription.
    pub per_replica_of: Option<usize>,
    /// The service that Event Grid delivers into, or that Service Bus forwards to.
    pub destination: Option<usize>,
    pub dead_letter_destination: Option<usize>,
    /// Without any, it gets every message.
    pub rules: Vec<Rule>,
    pub leasing: Option<Leasing>,
    pub pushing: Option<Pushing>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub filter: Filter,
    /// A rule with an action makes a copy of its own.
    pub has_action: bool,
}

impl Subscription {
    pub fn is_default(&self) -> bool {
        self.name.is_none() && self.per_replica_of.is_none()
    }
}

/// How a subscription lends its messages out under a lock: Service Bus, and Event Grid's pull.
#[derive(Clone, Debug)]
pub struct Leasing {
    pub lock_duration: Time,
    pub max_delivery_count: u16,
    pub sessions: bool,
    /// Otherwise what a dead receiver had locked stays so until it expires.
    pub crash_releases: bool,
    pub ttl: Option<Time>,
    pub dead_letter_on_expiry: bool,
    /// Otherwise what would be a dead letter is dropped.
    pub keeps_dead_letters: bool,
    /// Order holds within each of these.
    pub partitions: u32,
}

/// How a service keeps partitions for readers, who note their progress in a checkpoint store.
#[derive(Clone, Debug)]
pub struct Log {
    /// At the start. A `scale` fault can add more.
    pub partitions: u32,
    /// `None` on tiers where they cannot be added.
    pub may_grow_to: Option<u32>,
    pub retention: Time,
    pub most_readers_without_epoch: usize,
    /// Otherwise reading resumes silently at the oldest event.
    pub refuses_expired_position: bool,
    pub has_kafka: bool,
}

/// How an Event Grid subscription pushes.
#[derive(Clone, Debug)]
pub struct Pushing {
    pub max_attempts: u8,
    pub ttl: Time,
    pub dead_letter: bool,
    pub max_batch: u32,
    /// The destination sees the event's own id, and not Event Grid's internal one.
    pub map_id: bool,
    /// The destination gets the event's key as session id or partition key.
    pub map_key: bool,
}

impl Service {
    #[inline]
    pub fn client<'a>(&self, sdk: &'a Sdk) -> &'a Client {
        &sdk.clients[self.kind]
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn leasing_of(&self, source: Source) -> Option<&Leasing> {
        self.subscriptions[source.subscription].leasing.as_ref()
    }

    pub fn has_sessions(&self) -> bool {
        self.subscriptions
            .iter()
            .any(|one| one.leasing.as_ref().is_some_and(|leasing| leasing.sessions))
    }

    /// Whether the two share their quotas and their capacity.
    pub fn shares_namespace(&self, other: &Self) -> bool {
        self.kind == other.kind && self.namespace.is_some() && self.namespace == other.namespace
    }
}
