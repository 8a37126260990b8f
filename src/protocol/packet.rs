//! What nodes say to each other.

use std::sync::Arc;

use super::{Answer, Batch, Cause, Envelope, Results, Transaction};
use crate::design::{FeedId, KeyHash, Linger, Message};
use crate::kernel::{Activity, NodeId, Time, Transport, Unseen};

/// What a send asks for, beyond storing its messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Posting {
    #[default]
    Plain,
    /// They become visible after so many milliseconds.
    Delayed(u32),
    /// The SDK hashes keys in its own way. With a nonce, the hub recognises a resend.
    Routed { hash: KeyHash, nonce: Option<u16> },
}

impl Posting {
    pub fn after(delay: Option<Time>) -> Self {
        delay.map_or(Self::Plain, |delay| Self::Delayed((delay.0 / Time::millis(1).0) as u32))
    }

    #[inline]
    pub fn delay(self) -> Option<Time> {
        if let Self::Delayed(millis) = self { Some(Time::millis(u64::from(millis))) } else { None }
    }
}

/// Says what a request is for. Its reply carries it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// A producer's send.
    Send(u32),
    /// The current step of the handler in a slot.
    Step(u32),
    Receive(u16),
    Settle(u16),
    /// The slot may have moved on by the time of the answer, so this names the lock too.
    Renew {
        slot: u16,
        lock: u32,
    },
    /// What a call on a Storage Queue asks of that queue.
    Job(u32),
    Heartbeat,
    CloseSession(u16),
    Fetch(u16),
    LoadCheckpoint(u16),
    SaveCheckpoint(u16),
    Balance,
    Push {
        feed: FeedId,
        attempt: u8,
        number: u32,
    },
    /// From a load balancer to a replica.
    Forward(u32),
    /// Nobody waits for a reply.
    None,
}

impl Call {
    #[inline(always)]
    pub fn activity(self) -> Activity {
        match self {
            Self::Receive(_)
            | Self::Fetch(_)
            | Self::LoadCheckpoint(_)
            | Self::Balance
            | Self::Heartbeat
            | Self::None => Activity::Idle,
            _ => Activity::Busy,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packet {
    pub call: Call,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Answer(Answer),
    Publish(Batch<Envelope>, Posting),
    Http(Batch<Envelope>),
    /// A replica's last word to its load balancer, behind every answer that it still sent.
    HangUp(NodeId),

    /// `replica` picks the copy of a per-replica sink.
    Write {
        replica: u16,
        batch: Batch<Envelope>,
    },
    Read {
        replica: u16,
        batch: Batch<Envelope>,
    },
    /// The messages of a read that were written before.
    Found(Batch<Message>),
    /// Answered with [`Answer::Ok`] if it commits and has read nothing.
    Transact(Arc<Transaction>),
    Results(Arc<Results>),

    Receive(Receive),
    Leases(Batch<Lease>),
    Settle {
        feed: FeedId,
        how: Settlement,
        leases: Batch<Lease>,
    },
    /// The lock of the session, or else those of the leases.
    Renew {
        feed: FeedId,
        session: Option<u32>,
        leases: Batch<Lease>,
    },
    /// Takes messages of a Storage Queue, and hides them. With `None` it only looks.
    Get {
        feed: FeedId,
        most: u16,
        hide_for: Option<Time>,
    },
    /// Hides a message anew, and is answered with its new lease.
    Hide {
        feed: FeedId,
        lease: Lease,
        time: Time,
    },
    Poison {
        feed: FeedId,
        lease: Lease,
        cause: Unseen<Cause>,
    },
    /// A join is answered with [`Body::Swapped`] once the group has rebalanced.
    Group {
        feed: FeedId,
        request: GroupRequest,
    },
    CloseSession {
        feed: FeedId,
        key: u32,
    },
    /// Asks for an answer now to the sender's waiting receives, or to its fetch of one partition.
    Withdraw {
        feed: FeedId,
        partition: u16,
    },

    Fetch(Fetch),
    Events {
        first: u32,
        batch: Batch<Envelope>,
    },

    ListOwners {
        feed: FeedId,
    },
    /// By partition: the owner, if its record has not expired.
    Owners(Arc<[Option<Owner>]>),
    Swap {
        feed: FeedId,
        swap: Swap,
        partitions: Arc<[u16]>,
    },
    /// The partitions whose swap succeeded.
    Swapped(Arc<[u16]>),
    LoadCheckpoint {
        feed: FeedId,
        partition: u16,
    },
    /// A checkpoint is the number of the next event to read.
    Checkpoint {
        next: Option<u32>,
        replay: Unseen<Replay>,
    },
    /// It names its sender, which may have died by the time that it arrives.
    SaveCheckpoint {
        feed: FeedId,
        partition: u16,
        next: u32,
        by: NodeId,
        transaction: Option<Arc<Onward>>,
    },
}

/// The sends of a Kafka transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Onward {
    pub service: usize,
    pub batch: Vec<Envelope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GroupRequest {
    Join,
    Heartbeat,
    Leave,
}

impl Body {
    /// The copies that it carries or concerns.
    pub fn envelopes(&self) -> impl Iterator<Item = Envelope> {
        let (plain, leased): (&[Envelope], &[Lease]) = match self {
            Self::Publish(batch, _)
            | Self::Http(batch)
            | Self::Write { batch, .. }
            | Self::Read { batch, .. }
            | Self::Events { batch, .. } => (batch, &[]),
            Self::Transact(transaction) => (&transaction.effect_of, &[]),
            Self::Leases(leases) | Self::Settle { leases, .. } | Self::Renew { leases, .. } => {
                (&[], leases)
            }
            Self::Hide { lease, .. } | Self::Poison { lease, .. } => {
                (&[], std::slice::from_ref(lease))
            }
            _ => (&[], &[]),
        };
        plain.iter().copied().chain(leased.iter().map(|lease| lease.envelope))
    }

    /// Whether it moves the copies that it names, and is not merely about them.
    pub fn carries(&self) -> bool {
        matches!(
            self,
            Self::Publish(..)
                | Self::Http(_)
                | Self::Write { .. }
                | Self::Transact(_)
                | Self::Events { .. }
                | Self::Leases(_)
        )
    }

    #[inline(always)]
    pub fn transport(&self) -> Transport {
        match self {
            Self::Answer(_)
            | Self::Found(_)
            | Self::Results(_)
            | Self::Leases(_)
            | Self::Events { .. }
            | Self::Owners(_)
            | Self::Swapped(_)
            | Self::Checkpoint { .. } => Transport::Reply,
            Self::Withdraw { .. } | Self::HangUp(_) => Transport::Notice,
            _ => Transport::Request,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Receive {
    pub feed: FeedId,
    pub most: u16,
    pub delete: bool,
    pub wish: Wish,
    /// In a held session, its wait is how long to wait at all.
    pub linger: Linger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wish {
    /// Any message, or with sessions any free session.
    Any,
    Held(u32),
    Deferred {
        sequence: u32,
    },
}

/// A delivered message. The sequence number and the delivery count together are its lock token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    pub envelope: Envelope,
    pub sequence: u32,
    pub delivery: u16,
    /// In a Storage Queue, each update makes a new receipt.
    pub updates: u8,
    /// The handler has sent it on within its transaction.
    pub enlisted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Settlement {
    Complete,
    Abandon,
    /// Abandons it after so many seconds.
    Release(u16),
    DeadLetter,
    Defer,
    /// Completes, and in the same instant sends the enlisted messages on.
    Commit {
        service: u16,
        new_id: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    pub feed: FeedId,
    pub partition: u16,
    pub from: Position,
    pub most: u16,
    /// Opens a reader first, which may disconnect others.
    pub open: bool,
    pub epoch: Option<u8>,
    pub linger: Linger,
    /// How many events the reader would hold beyond this fetch, and whether it uses them once cut off.
    pub prefetch: (u16, bool),
    pub replay: Unseen<Replay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    At(u32),
    Latest,
}

/// Why events that a group has read before would be read again.
#[derive(Clone, Copy, Debug)]
pub struct Replay {
    pub cause: Cause,
    /// Events before this had been checkpointed once.
    pub rewound_below: u32,
}

impl Default for Replay {
    fn default() -> Self {
        Self { cause: Cause::PartitionMoved, rewound_below: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    Live(NodeId),
    /// The id of a process that has died. To the others it is an owner like any other.
    Dead(u16),
}

/// A compare-and-swap on an ownership record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Swap {
    /// With the ETag of the sender's last listing.
    Claim,
    /// With the ETag of the sender's last write.
    Renew,
    Release,
}
