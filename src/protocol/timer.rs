use super::{Call, Cause, Envelope};
use crate::design::{FeedId, Message};
use crate::kernel::{Activity, NodeId, Unseen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timer {
    Arrival,
    /// The wait before a call is made again.
    Retry(Call),

    Work(u32),
    CallTimeout(u32),
    Transaction(u32),
    Pace,
    /// A client stops minding ServerBusy.
    Calm,
    /// A producer's batch has waited long enough.
    Dispatch(u32),
    /// A lock is about to run out: a sequence number and its delivery, or a session and its slot.
    Renew(u32, u16),
    RenewalBudget(u16),
    /// A slot asks for its deferred message.
    Recall(u16),
    /// A Storage Queue call must hide its message for longer.
    Extend(u32),
    PollInterval(u16),
    Rollback(u32),
    Scheduled(u32),
    Probation(FeedId),
    /// The gap since the start of an Event Grid attempt is over.
    Gap {
        feed: FeedId,
        number: u32,
    },
    FetchLinger {
        feed: FeedId,
        partition: u16,
        reader: NodeId,
    },
    MemberTimeout {
        feed: FeedId,
        member: u32,
    },
    Rebalance(FeedId),
    Tick,
    CheckpointDue(u16),
    Flush(u16),
    /// The wait before a failed call of a partition is run again.
    Rerun(u16),

    /// A sink has served a request.
    Served(u32),
    /// The caller of a sink or an endpoint gives up.
    Patience(u32),
    RateWindow,
    Forget {
        copy: u16,
        message: Message,
    },

    MessageLock {
        feed: FeedId,
        sequence: u32,
    },
    SessionLock {
        feed: FeedId,
        key: u32,
    },
    SessionIdle {
        feed: FeedId,
        key: u32,
    },
    Linger(FeedId),
    DuplicateWindow,

    Retention {
        partition: u16,
    },
    Egress {
        feed: FeedId,
        partition: u16,
        reader: NodeId,
    },
    OwnershipExpiry {
        feed: FeedId,
        partition: u16,
    },

    /// Ends whatever an Event Grid delivery is waiting for.
    Delivery {
        feed: FeedId,
        number: u32,
    },
    TimeToLive {
        feed: FeedId,
        number: u32,
    },

    Launch(u16),
    Strike(u16),
    StrikeAgain(u16),
    /// `note` is the replica that was drawn, or what the fault has to remember.
    Mend {
        fault: u16,
        note: Option<u16>,
    },
    Grace(NodeId),
    Restart(NodeId),
    /// The replica's replacement is ready, and the deployment moves on.
    Replaced {
        fault: u16,
        node: NodeId,
    },
}

impl Timer {
    #[inline(always)]
    pub fn activity(self) -> Activity {
        match self {
            Self::Retry(call) => call.activity(),
            Self::StrikeAgain(_) => Activity::Recurring,
            Self::Tick
            | Self::CheckpointDue(_)
            | Self::Calm
            | Self::TimeToLive { .. }
            | Self::MemberTimeout { .. }
            | Self::RateWindow
            | Self::Forget { .. }
            | Self::DuplicateWindow
            | Self::Retention { .. }
            | Self::OwnershipExpiry { .. } => Activity::Idle,
            Self::Flush(_)
            | Self::Rebalance(_)
            | Self::Probation(_)
            | Self::Mend { .. }
            | Self::Grace(_)
            | Self::Restart(_)
            | Self::Replaced { .. } => Activity::Aftermath,
            _ => Activity::Busy,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// From a workload to its producer.
    Publish(Envelope),
    /// An outage begins or ends, of the node itself or of its dead-letter store.
    Outage {
        begins: bool,
        dead_letters: bool,
    },
    /// Asks a process to shut down. `status` is what its endpoint answers meanwhile.
    Stop {
        status: Option<u16>,
    },
    Stopped(NodeId),
    /// The process has killed itself.
    Crashed(NodeId),
    /// A replica joins or leaves its load balancer.
    Ready(NodeId),
    Leaving {
        node: NodeId,
        status: Option<u16>,
    },
    /// A process has died, and its connections with it.
    Closed(NodeId),
    /// A message goes on to another service, atomically: by forwarding or in a transaction.
    Forward {
        from: FeedId,
        envelope: Envelope,
    },
    /// That service has refused it.
    Bounced {
        feed: FeedId,
        envelope: Envelope,
        cause: Unseen<Cause>,
    },
    /// A scaler asks for the backlog. A checkpoint store passes it on to its hub with what is `done`.
    Measure {
        scaler: NodeId,
        feed: Option<FeedId>,
        counts_in_flight: bool,
        done: u32,
    },
    Backlog {
        messages: u32,
        partitions: u16,
    },
    Scale {
        consumer: u16,
        replicas: u16,
    },
    AddPartitions(u16),
}
