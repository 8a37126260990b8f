//! Reading a hub's partitions, and the store of their owners and checkpoints.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Context, Error, Message, at_most};
use crate::design::{FeedId, Intake, Linger};
use crate::hosted::channel::lock;
use crate::hosted::link::{Command, Link, LongPoll};
use crate::kernel::Unseen;
use crate::protocol::{Body, Call, Fetch, Owner, Position, Replay, Swap};

/// Reads one partition with owner level 0, as processors do: the last to connect wins.
pub struct PartitionReader {
    context: Context,
    poll: LongPoll,
    number: u16,
    next: Fetch,
    /// Fetched for an earlier call, which was cancelled.
    early: VecDeque<Event>,
}

/// The checkpoints and ownership records of the consumer's group.
#[derive(Clone)]
pub struct CheckpointStore {
    link: Arc<Link>,
    feed: FeedId,
}

/// A message and its place in a hub.
#[derive(Clone, Debug)]
pub struct Event {
    message: Message,
    partition: u16,
    sequence: u32,
}

/// The event of a partition after which reading resumes.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    next: u32,
    replay: Unseen<Replay>,
}

/// Where a reader begins.
#[derive(Clone, Copy, Debug)]
pub enum StartPosition {
    Earliest,
    Latest,
    After(Checkpoint),
}

/// Whose a partition is, according to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It has no record, or that has expired.
    Free,
    Mine,
    /// With a number that tells owners apart. The owner may be dead.
    Other(u64),
}

impl Event {
    /// Counted from zero.
    pub fn partition_id(&self) -> u16 {
        self.partition
    }

    /// Counted from zero in each partition.
    pub fn sequence_number(&self) -> u32 {
        self.sequence
    }
}

impl Deref for Event {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

impl AsRef<Message> for Event {
    fn as_ref(&self) -> &Message {
        self
    }
}

impl Context {
    /// For the hub and consumer group that the consumer's `from` names.
    pub fn checkpoint_store(&self) -> Result<CheckpointStore, Error> {
        match (self.link.consumer().map(|spec| &spec.intake), self.link.feed()) {
            (Some(Intake::Log(_)), Some(feed)) => {
                Ok(CheckpointStore { link: self.link.clone(), feed })
            }
            _ => Err(self.link.misuse("reads a hub, but its `from` is no event hub")),
        }
    }

    /// The partitions that the hub has now.
    pub async fn partition_ids(&self) -> Result<Vec<u16>, Error> {
        Ok((0..self.checkpoint_store()?.list_ownership().await?.len() as u16).collect())
    }

    /// It connects at its first receive, and ends any other reader of the partition in this process.
    pub fn partition_reader(
        &self,
        partition: u16,
        start: StartPosition,
    ) -> Result<PartitionReader, Error> {
        let (link, store) = (&self.link, self.checkpoint_store()?);
        store.check(partition)?;
        let (from, replay) = match start {
            StartPosition::Earliest => (Position::At(0), Unseen::default()),
            StartPosition::Latest => (Position::Latest, Unseen::default()),
            StartPosition::After(Checkpoint { next, replay }) => (Position::At(next), replay),
        };
        let number = link.next_number();
        if lock(&self.readers).insert(partition, number).is_some() {
            link.tell(Command::Withdraw(Call::Fetch(partition)));
        }
        let next = Fetch {
            feed: store.feed,
            partition,
            from,
            most: 1,
            open: true,
            epoch: Some(0),
            linger: Linger::default(),
            prefetch: (0, false),
            replay,
        };
        let poll = LongPoll::new(link.clone());
        Ok(PartitionReader { context: self.clone(), poll, number, next, early: VecDeque::new() })
    }
}

impl PartitionReader {
    /// Waits for at least one event. It is safe to cancel. After an error, it reconnects.
    pub async fn receive_events(&mut self, most: usize) -> Result<Vec<Event>, Error> {
        let (link, partition) = (&self.context.link, self.next.partition);
        let hub = link.plan().service_node(link.plan().feed(self.next.feed).service);
        self.next.most = at_most(link, most)?;
        while self.early.is_empty() {
            if !self.is_current() {
                return Err(Error::Disconnected);
            }
            let reply = self.poll.ask(hub, Call::Fetch(partition), Body::Fetch(self.next)).await;
            self.next.open = true;
            let reply = reply?;
            if let Body::Events { first, batch } = reply.body {
                (self.next.open, self.next.from) =
                    (false, Position::At(first + batch.len() as u32));
                let events = (first..).zip(reply.messages);
                self.early.extend(events.map(|(sequence, message)| Event {
                    message,
                    partition,
                    sequence,
                }));
            }
        }
        Ok(self.early.drain(..most.min(self.early.len())).collect())
    }

    fn is_current(&self) -> bool {
        lock(&self.context.readers).get(&self.next.partition) == Some(&self.number)
    }
}

impl Drop for PartitionReader {
    fn drop(&mut self) {
        if self.is_current() {
            lock(&self.context.readers).remove(&self.next.partition);
            self.context.link.tell(Command::Withdraw(Call::Fetch(self.next.partition)));
        }
    }
}

impl CheckpointStore {
    /// `None` if the partition has never been checkpointed.
    pub async fn get_checkpoint(&self, partition: u16) -> Result<Option<Checkpoint>, Error> {
        self.check(partition)?;
        let body = Body::LoadCheckpoint { feed: self.feed, partition };
        Ok(match self.ask(Call::LoadCheckpoint(self.link.next_number()), body).await? {
            Body::Checkpoint { next, replay } => next.map(|next| Checkpoint { next, replay }),
            _ => None,
        })
    }

    /// Declares this event and all before it done. It has no condition, so it can move backwards.
    pub async fn update_checkpoint(&self, event: &Event) -> Result<(), Error> {
        event.check_owner(&self.link)?;
        let body = Body::SaveCheckpoint {
            feed: self.feed,
            partition: event.partition,
            next: event.sequence + 1,
            by: self.link.node,
            transaction: None,
        };
        self.ask(Call::SaveCheckpoint(self.link.next_number()), body).await.map(drop)
    }

    /// One for each partition.
    pub async fn list_ownership(&self) -> Result<Vec<Ownership>, Error> {
        let reply = self.ask(Call::Balance, Body::ListOwners { feed: self.feed }).await?;
        let Body::Owners(owners) = reply else { return Err(Error::Invalid) };
        let describe = |owner: &Option<Owner>| match *owner {
            None => Ownership::Free,
            Some(Owner::Live(node)) if node == self.link.node => Ownership::Mine,
            Some(Owner::Live(node)) => Ownership::Other(u64::from(node.0) * 2),
            Some(Owner::Dead(ghost)) => Ownership::Other(u64::from(ghost) * 2 + 1),
        };
        Ok(owners.iter().map(describe).collect())
    }

    /// Takes or renews records that are unchanged since this process listed them, and names those.
    pub async fn claim_ownership(&self, partitions: &[u16]) -> Result<Vec<u16>, Error> {
        self.swap(Swap::Claim, partitions).await
    }

    /// Frees those that are still this process's.
    pub async fn release_ownership(&self, partitions: &[u16]) -> Result<(), Error> {
        self.swap(Swap::Release, partitions).await.map(drop)
    }

    async fn swap(&self, swap: Swap, partitions: &[u16]) -> Result<Vec<u16>, Error> {
        partitions.iter().try_for_each(|&partition| self.check(partition))?;
        let body = Body::Swap { feed: self.feed, swap, partitions: partitions.into() };
        let Body::Swapped(won) = self.ask(Call::Balance, body).await? else {
            return Err(Error::Invalid);
        };
        Ok(won.to_vec())
    }

    async fn ask(&self, call: Call, body: Body) -> Result<Body, Error> {
        let plan = self.link.plan();
        let store = plan.store_node(plan.feed(self.feed).service);
        let reply = self.link.ask(store, call, body, &[]).reply().await?.body;
        if let Body::Owners(owners) = &reply {
            self.link.partitions.fetch_max(owners.len() as u32, Ordering::Relaxed);
        }
        Ok(reply)
    }

    /// A partition that is added during the run can be used once a listing has shown it.
    fn check(&self, partition: u16) -> Result<(), Error> {
        let plan = self.link.plan();
        let hub = &plan.design.services[plan.feed(self.feed).service];
        let listed = self.link.partitions.load(Ordering::Relaxed);
        let count = hub.log.as_ref().map_or(0, |log| log.partitions).max(listed);
        if u32::from(partition) < count {
            return Ok(());
        }
        Err(self.link.misuse(format_args!(
            "names partition {partition}, but those of `{}` end at {}",
            hub.name,
            count - 1
        )))
    }
}
