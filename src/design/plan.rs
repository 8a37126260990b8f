//! A design laid out as nodes: who has which address, and which queue each replica reads.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{Action, Design, Facility, Sdk, Subscription, Way};
use crate::kernel::{Charge, Meter, NodeId, PartId};

/// One published message, numbered across all producers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FeedId(pub u16);

/// One stream of deliveries: a queue, a subscription, a consumer group or a dead-letter queue.
#[derive(Clone, Debug)]
pub struct Feed {
    pub service: usize,
    pub subscription: usize,
    /// Its position among the feeds of its service.
    pub position: usize,
    /// Set if it belongs to one replica.
    pub replica: Option<u32>,
    pub readers: Vec<usize>,
    pub destination: Option<usize>,
    /// Where its dead letters go, if someone reads them.
    pub dead_letters: Option<FeedId>,
    pub dead_letters_of: Option<FeedId>,
}

/// Where a copy of a message can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Feed(FeedId),
    Node(NodeId),
}

/// Where an effect can be owed: a sink, or one replica's copy of it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub sink: usize,
    pub replica: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Supervisor,
    Service(usize),
    CheckpointStore(usize),
    Sink(usize),
    LoadBalancer(usize),
    Scaler(usize),
    /// The outside world, whose requests make a producer publish.
    Workload(usize),
    Producer(usize),
    Replica(usize, u32),
}

/// What `routes` has worked out about the wiring.
#[derive(Debug, Default)]
pub(super) struct Routes {
    /// By stop: the stops that a copy there could get to, itself included.
    pub(super) reach: Vec<FixedBitSet>,
    /// By stop: how far downstream it is.
    pub(super) depth: Vec<u32>,
    pub(super) converges: Vec<bool>,
    pub(super) ids_matter: bool,
}

#[derive(Debug)]
pub struct Plan {
    pub design: Design,
    pub roles: Vec<Role>,
    pub feeds: Vec<Feed>,
    pub targets: Vec<Target>,
    pub meters: Vec<Meter>,
    pub part_names: Vec<String>,
    pub(super) routes: Routes,
    /// By producer: the sinks that are owed each of its messages, unless conditions decide.
    pub(super) always_owed: Vec<Option<Vec<usize>>>,
    pub(super) parts: Vec<PartId>,
    pub(super) service_feeds: Vec<Range<u16>>,
    pub(super) sink_targets: Vec<Range<usize>>,
    /// By service: the meter of each of its quotas.
    pub(super) service_meters: Vec<Vec<u32>>,
    /// By sink: the first of its two, if it has any.
    pub(super) sink_meters: Vec<u32>,
    pub(super) first_messages: Vec<u32>,
    pub(super) stores: Vec<NodeId>,
    pub(super) load_balancers: Vec<NodeId>,
    pub(super) replicas: Vec<Range<u32>>,
    pub(super) first_sink: u32,
    pub(super) first_producer: u32,
}

impl Plan {
    pub const SUPERVISOR: NodeId = NodeId(0);

    /// What so many messages of so many bytes cost a service's quotas.
    pub fn charges(
        &self,
        service: usize,
        way: Way,
        count: u64,
        bytes: u64,
    ) -> SmallVec<[Charge; 2]> {
        let quotas = self.design.services[service].quotas.iter().zip(&self.service_meters[service]);
        quotas
            .filter(|(quota, _)| quota.way.is_none_or(|only| only == way))
            .map(|(quota, &meter)| Charge {
                meter,
                cost: if quota.counts_bytes { bytes } else { count },
            })
            .collect()
    }

    /// The meter that keeps the count of a service's units.
    pub fn units_meter(&self, service: usize) -> Option<usize> {
        self.service_meters[service].first().map(|&meter| meter as usize)
    }

    /// One more request to a sink with protection limits. The second meter is its execution time.
    pub fn sink_charges(&self, sink: usize) -> [Charge; 2] {
        [0, 1].map(|offset| Charge { meter: self.sink_meters[sink] + offset, cost: 1 })
    }

    #[inline(always)]
    pub fn subscription(&self, feed: FeedId) -> &Subscription {
        let feed = self.feed(feed);
        &self.design.services[feed.service].subscriptions[feed.subscription]
    }

    #[inline]
    pub fn service_node(&self, service: usize) -> NodeId {
        NodeId(1 + service as u32)
    }

    pub fn store_node(&self, service: usize) -> NodeId {
        self.stores[service]
    }

    #[inline]
    pub fn sink_node(&self, sink: usize) -> NodeId {
        NodeId(self.first_sink + sink as u32)
    }

    pub fn load_balancer_node(&self, consumer: usize) -> NodeId {
        self.load_balancers[consumer]
    }

    pub fn producer_node(&self, producer: usize) -> NodeId {
        NodeId(self.first_producer + producer as u32)
    }

    pub fn replica_nodes(
        &self,
        consumer: usize,
    ) -> impl ExactSizeIterator<Item = NodeId> + Clone + use<> {
        self.replicas[consumer].clone().map(NodeId)
    }

    pub fn facility_node(&self, facility: Facility) -> NodeId {
        match facility {
            Facility::Service(service) | Facility::DeadLetters(service) => {
                self.service_node(service)
            }
            Facility::Checkpoints(service) => self.store_node(service),
            Facility::Sink(sink) => self.sink_node(sink),
        }
    }

    /// The producers and replicas, which are the nodes that can die.
    pub fn process_nodes(&self) -> Range<u32> {
        self.first_producer..self.roles.len() as u32
    }

    /// The nodes that a replica has connections to, and that notice when it dies.
    pub fn peers_of(&self, consumer: usize) -> Vec<NodeId> {
        let spec = &self.design.consumers[consumer];
        let mut peers = vec![self.load_balancer_node(consumer)];
        peers.extend(
            spec.source
                .iter()
                .flat_map(|from| [self.service_node(from.service), self.store_node(from.service)]),
        );
        peers.extend(spec.handler.all_steps().filter_map(|step| match step.action {
            Action::Write { sink } | Action::SkipIfWritten { sink } => Some(self.sink_node(sink)),
            Action::Call { consumer } => Some(self.load_balancer_node(consumer)),
            _ => None,
        }));
        peers.retain(|&peer| peer != NodeId::GONE);
        peers.sort_unstable();
        peers.dedup();
        peers
    }

    pub fn sdk_of(&self, node: NodeId) -> Option<&Sdk> {
        match *self.roles.get(node.index())? {
            Role::Producer(producer) => Some(&self.design.producers[producer].sdk),
            Role::Replica(consumer, _) => Some(&self.design.consumers[consumer].sdk),
            _ => None,
        }
    }

    #[inline]
    pub fn part(&self, node: NodeId) -> PartId {
        self.parts[node.index()]
    }

    pub fn fault_part(&self, fault: usize) -> PartId {
        PartId(fault as u32)
    }

    pub fn consumer_part(&self, consumer: usize) -> PartId {
        self.parts[self.replicas[consumer].start as usize]
    }

    #[inline]
    pub fn feed(&self, feed: FeedId) -> &Feed {
        &self.feeds[usize::from(feed.0)]
    }

    #[inline]
    pub fn feeds_of(
        &self,
        service: usize,
    ) -> impl ExactSizeIterator<Item = FeedId> + Clone + use<> {
        self.service_feeds[service].clone().map(FeedId)
    }

    pub fn feed_of_replica(&self, consumer: usize, replica: u32) -> Option<FeedId> {
        self.feeds_of(self.design.consumers[consumer].source?.service).find(|&id| {
            let feed = self.feed(id);
            feed.replica.is_none_or(|owner| owner == replica) && feed.readers.contains(&consumer)
        })
    }

    #[inline]
    pub fn targets_of(&self, sink: usize) -> Range<usize> {
        self.sink_targets[sink].clone()
    }
}
