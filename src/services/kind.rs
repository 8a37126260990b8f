//! What a kind of service has to say about itself.

use super::shared::checkpoints::CheckpointStore;
use super::shared::keys::EXCUSES;
use crate::design::{Feature, Intake, Plan, Service, Source, Subscription};
use crate::kernel::{Input, Time};
use crate::protocol::{Azure, Holding, Io};
use crate::reading::{Profile, Table};

/// Why a `from` cannot read a service so, and what to do instead.
pub type Objection = (&'static str, &'static str);

/// The way round most objections.
pub const USE_A_CONSUMER: &str = "put a consumer with a `send` step between them";

/// A service's node. `store` is the one beside it, if the service has a log.
pub trait Broker {
    const KIND: Kind;

    fn new(plan: &Plan, service: usize) -> Self;

    /// Besides packets and its own timers, it gets the signals `Outage`, `Closed` and `Measure`, and a
    /// log gets `AddPartitions`. `Queues` handles them for a service that lends under a lock.
    fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io);

    /// Visits every copy that it holds. One that it leaves out counts as lost.
    fn audit(&self, plan: &Plan, store: Option<&CheckpointStore>, visit: &mut impl FnMut(Holding));

    /// Whether some message waits for a reader to ask for it.
    fn has_backlog(&self, plan: &Plan, store: Option<&CheckpointStore>) -> bool;
}

pub struct Kind {
    /// As a diagram calls it.
    pub title: &'static str,
    /// In a scenario, as in `[event_hub.NAME]`.
    pub table: &'static str,
    /// Its table in a host's profile, and its name in `reads` and `sends_to`.
    pub model: &'static str,
    /// Its table in an SDK's profile. The `dotnet` profile must have it, and the others inherit it.
    pub client: &'static str,
    pub features: &'static [Feature],
    pub readers: Readers,
    /// The value of the models that limits a message's `delay`.
    pub longest_delay: Option<&'static str>,
    /// Scenarios in which each of its keys is asked for. The schema is made from them.
    pub probes: &'static str,
    /// Fills in a service that has its name, its namespace and the subscriptions that are read.
    pub read: fn(&Table, Service) -> Service,
    /// The keys of a consumer that pulls from it, given that consumer's `batch`.
    pub read_intake: fn(&Profile, Source, &Service, Option<u32>) -> Intake,
    pub objection: fn(&Subscriber) -> Option<Objection>,
    /// Refuses what Azure would. `None` if it delivers into no other service.
    pub check_delivery: Option<fn(&Delivery)>,
    pub cited: fn(&Service) -> Vec<Citation>,
}

/// A key of the service's own that a story may cite, and its value. `None` is off.
pub type Citation = (&'static str, Option<Time>);

/// What its readers share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// One queue. Its `objection` has to refuse the name of a subscription.
    Queue,
    /// One queue, or else each names a subscription.
    QueueOrTopic,
    /// Those that name no group share the default one.
    Groups,
    /// Each that names no subscription gets one of its own.
    Subscriptions,
}

/// What a `from` asks of a service.
pub struct Subscriber {
    /// `None` for a consumer.
    pub service: Option<&'static Kind>,
    pub names_subscription: bool,
    pub dead_letters: bool,
}

/// A subscription that delivers into another service.
pub struct Delivery<'a> {
    pub source: &'a Service,
    pub subscription: &'a Subscription,
    pub dead_letters: bool,
    pub destination: &'a Service,
    pub destination_kind: &'static Kind,
    /// The destination's, which has the `from`.
    pub table: &'a Table<'a>,
}

impl Kind {
    /// `position` is its own in `KINDS`, and `subscriptions` are those that some `from` names.
    pub fn service(
        &self,
        position: usize,
        name: &str,
        table: &Table,
        mut subscriptions: Vec<Subscription>,
    ) -> Service {
        if subscriptions.is_empty()
            && matches!(self.readers, Readers::Queue | Readers::QueueOrTopic)
        {
            // A queue that nobody reads still holds what it is sent.
            subscriptions.push(Subscription::default());
        }
        let wired = Service {
            name: name.into(),
            kind: position,
            features: self.features,
            subscriptions,
            namespace: table.get("namespace"),
            ..Service::default()
        };
        let service = (self.read)(table, wired);
        table.finish(EXCUSES);
        service
    }
}

/// Makes `KINDS`, and an enum of the nodes, since the engines need static dispatch and plain state.
macro_rules! register {
    ($($folder:ident::$node:ident,)*) => {
        use $crate::design::Plan;
        use $crate::kernel::Input;
        use $crate::protocol::{Azure, Holding, Io};
        use $crate::services::kind::Broker;

        pub const KINDS: &[Kind] = &[$($folder::$node::KIND),*];

        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum ServiceNode {
            $($node($folder::$node)),*
        }

        impl ServiceNode {
            pub fn new(plan: &Plan, service: usize) -> Self {
                let makers: &[fn(&Plan, usize) -> Self] =
                    &[$(|plan, service| Self::$node(Broker::new(plan, service))),*];
                makers[plan.design.services[service].kind](plan, service)
            }

            #[inline(always)]
            pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
                match self {
                    $(Self::$node(node) => node.step(plan, input, env)),*
                }
            }

            pub fn audit(
                &self,
                plan: &Plan,
                store: Option<&CheckpointStore>,
                visit: &mut impl FnMut(Holding),
            ) {
                match self {
                    $(Self::$node(node) => node.audit(plan, store, visit)),*
                }
            }

            #[inline]
            pub fn has_backlog(&self, plan: &Plan, store: Option<&CheckpointStore>) -> bool {
                match self {
                    $(Self::$node(node) => node.has_backlog(plan, store)),*
                }
            }
        }
    };
}

pub(super) use register;
