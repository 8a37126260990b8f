//! The checked, immutable description of one design point. Parts refer to each other by position.

mod bounds;
mod consumer;
mod expectation;
mod fault;
mod filter;
mod handler;
mod key_hash;
mod layout;
mod lookup;
mod metric;
mod opaque;
mod owed;
mod plan;
mod producer;
mod retry;
mod routes;
mod sdk;
mod service;
mod sink;
mod tariff;

pub use bounds::{Bounds, FaultClass};
pub use consumer::{
    Autoscale, Balancing, CheckpointEvery, CheckpointUnit, Consumer, Intake, LeaseIntake, Linger,
    LogIntake, MOST_REPLICAS, OnFailure, PollIntake, PushIntake, Sharing, Source, StartPosition,
};
pub use expectation::{Comparison, Expectation, Test};
pub use fault::{Facility, Fault, Processes, Victim, When, Which};
pub use filter::{Expression, Filter, Literal, Wildcard};
pub use handler::{Action, Conditions, Handler, Step};
pub use key_hash::KeyHash;
pub use metric::{Metric, Unit};
pub use opaque::Opaque;
pub use plan::{Feed, FeedId, Message, Place, Plan, Role, Target};
pub use producer::{Arrivals, Batching, Bodies, Producer};
pub use retry::Backoff;
pub use sdk::{Client, Sdk};
pub use service::{Feature, Leasing, Log, Pushing, Quota, Rule, Service, Subscription, Way};
pub use sink::{Idempotence, Protection, RateLimit, Sink};
pub use tariff::Tariff;

use crate::kernel::{Chance, Delay, Time};

#[derive(Clone, Debug)]
pub struct Design {
    pub until: Time,
    pub latency: Delay,
    pub loss: Chance,
    pub platform: PlatformRules,
    pub producers: Vec<Producer>,
    pub services: Vec<Service>,
    pub consumers: Vec<Consumer>,
    pub sinks: Vec<Sink>,
    pub faults: Vec<Fault>,
}

/// Of what runs the replicas and balances HTTP requests among them.
#[derive(Clone, Debug)]
pub struct PlatformRules {
    pub restart_delay: Time,
    pub grace: Time,
    pub status_without_replica: u16,
    pub status_on_crash: u16,
}

impl Design {
    pub fn messages(&self) -> u64 {
        self.producers.iter().map(|producer| u64::from(producer.messages)).sum()
    }

    /// Whether some step reads the sink.
    pub fn is_read(&self, sink: usize) -> bool {
        let mut steps = self.consumers.iter().flat_map(|consumer| consumer.handler.all_steps());
        steps
            .any(|step| matches!(step.action, Action::SkipIfWritten { sink: read } if read == sink))
    }

    /// The most replicas that the consumer ever has.
    pub fn most_replicas(&self, consumer: usize) -> u32 {
        let scaled = self.faults.iter().filter_map(|fault| fault.resizes(Victim::Fleet(consumer)));
        let spec = &self.consumers[consumer];
        scaled
            .chain(spec.autoscale.as_ref().map(|autoscale| autoscale.max))
            .fold(spec.replicas, u32::max)
    }

    /// The most partitions that the service ever has.
    pub fn most_partitions(&self, service: usize) -> u32 {
        let added =
            self.faults.iter().filter_map(|fault| fault.resizes(Victim::Partitions(service)));
        added.fold(self.services[service].log.as_ref().map_or(0, |log| log.partitions), u32::max)
    }

    pub fn has_code(&self) -> bool {
        self.consumers.iter().any(|consumer| consumer.handler.code.is_some())
    }

    pub fn has_keys(&self) -> bool {
        self.producers.iter().any(|producer| producer.keys.is_some())
    }
}
