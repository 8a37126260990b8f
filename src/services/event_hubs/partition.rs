//! One partition: its log, its retention, and who may read it.

use std::collections::{VecDeque, vec_deque};

use rustc_hash::FxHashMap;

use crate::design::{FeedId, Linger, Log, Place, Plan, Way};
use crate::kernel::{Label, Lineage, NodeId, TimerId, Unseen};
use crate::protocol::{
    Answer, Batch, Body, Call, Cause, Envelope, Fetch, Io, Moment, Position, Replay, Timer, purpose,
};
use crate::services::shared::admission::copy_for;
use crate::services::shared::checkpoints::intake_of;

pub struct Scope<'a, E> {
    pub plan: &'a Plan,
    pub service: usize,
    pub log: &'a Log,
    pub env: &'a mut E,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Partition {
    number: u16,
    /// The sequence number of the oldest event that is retained.
    first: u32,
    events: VecDeque<Envelope>,
    groups: Vec<Group>,
}

/// The hub keeps no position for a group, only its connected readers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Group {
    readers: Batch<Reader>,
    /// Readers that have been disconnected, and where what they had prefetched ends.
    stale: Vec<(Reader, u32)>,
    /// Where a reader last started "at the end". For the audit alone.
    skipped_to: u32,
    /// Events from here on have never been read.
    read_up_to: Unseen<u32>,
    /// For events that were read more than once, the lineage of the last reading.
    reread: Unseen<FxHashMap<u32, Lineage>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Reader {
    node: NodeId,
    epoch: Option<u8>,
    cursor: u32,
    /// The size of the fetch that waits for an answer.
    wants: Option<u16>,
    wait: Wait,
    linger: Linger,
    prefetch: (u16, bool),
    replay: Unseen<Replay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Wait {
    None,
    /// For a fuller batch.
    Lingering(TimerId),
    Lingered,
    /// Egress is over its quota, and the fetch has been charged already.
    Throttled(TimerId),
}

impl Partition {
    pub fn new(number: u16, groups: usize) -> Self {
        Self { number, first: 0, events: VecDeque::new(), groups: vec![Group::default(); groups] }
    }

    fn end(&self) -> u32 {
        self.first + self.events.len() as u32
    }

    /// How many events it has stored, and how many it still has.
    pub fn extent(&self) -> (u32, u32) {
        (self.end(), self.events.len() as u32)
    }

    pub fn append(&mut self, scope: &mut Scope<impl Io>, envelope: Envelope) {
        scope.env.tell(
            envelope.message,
            Moment::Appended { partition: self.number, sequence: self.end() },
        );
        scope.env.set_timer(Timer::Retention { partition: self.number }, scope.log.retention);
        self.events.push_back(envelope);
        // Once the log has grown up to a checkpoint from before the run, that skips all of it.
        for feed in scope.plan.feeds_of(scope.service) {
            if intake_of(scope.plan, feed).is_some_and(|intake| {
                intake.stored_checkpoints.contains(&(self.number, self.end()))
            }) {
                self.events.iter().for_each(|&event| {
                    scope.env.drop_copy(event, Place::Feed(feed), Cause::CheckpointPastEnd)
                });
            }
        }
    }

    /// An event goes when its time is up, read or not.
    pub fn expire_oldest(&mut self, scope: &mut Scope<impl Io>) {
        if let Some(envelope) = self.events.pop_front() {
            if self.groups.iter().any(|group| group.read_up_to.0 <= self.first) {
                scope.env.tell(envelope.message, Moment::Expired);
            }
            for (feed, group) in scope.plan.feeds_of(scope.service).zip(&mut self.groups) {
                group.reread.0.remove(&self.first);
                scope.env.drop_copy(envelope, Place::Feed(feed), Cause::RetentionExpired);
            }
            self.first += 1;
        }
    }

    pub fn fetch(&mut self, scope: &mut Scope<impl Io>, node: NodeId, fetch: Fetch) {
        let (group, partition) = (scope.plan.feed(fetch.feed).position, self.number);
        let stale =
            self.groups[group].stale.extract_if(.., |(reader, _)| reader.node == node).last();
        if fetch.open
            && let Err(answer) = self.open(scope, node, fetch)
        {
            let from = if let Position::At(sequence) = fetch.from { sequence } else { self.end() };
            scope.env.tell(None, Moment::ReaderRefused { partition, by: node, from });
            return scope.env.answer(node, Call::Fetch(partition), answer);
        }
        if let Some(reader) =
            self.groups[group].readers.iter().position(|reader| reader.node == node)
        {
            self.groups[group].readers[reader].wants = Some(fetch.most);
            return self.serve(scope, fetch.feed, reader);
        }
        match stale.filter(|(reader, end)| reader.cursor.max(self.first) < *end) {
            Some((reader, end)) => {
                let wants =
                    Some((end - reader.cursor.max(self.first)).min(u32::from(fetch.most)) as u16);
                let reader = self.deliver(scope, fetch.feed, Reader { wants, ..reader });
                self.groups[group].stale.push((reader, end));
            }
            None => scope.env.answer(node, Call::Fetch(partition), Answer::Disconnected),
        }
    }

    /// A reader with an epoch disconnects all others, unless one of them has a higher epoch.
    fn open(
        &mut self,
        scope: &mut Scope<impl Io>,
        node: NodeId,
        fetch: Fetch,
    ) -> Result<(), Answer> {
        let Fetch { feed, epoch, from, replay, linger, prefetch, .. } = fetch;
        let (group, end, partition) = (scope.plan.feed(feed).position, self.end(), self.number);
        self.groups[group]
            .readers
            .iter_mut()
            .filter(|reader| reader.node == node)
            .for_each(|reader| reader.wants = None);
        self.disconnect(scope, feed, Answer::Disconnected, |reader| reader == node);
        let Group { readers, stale, .. } = &mut self.groups[group];
        if readers.iter().any(|reader| reader.epoch > epoch)
            || (epoch.is_none() && readers.len() >= scope.log.most_readers_without_epoch)
        {
            return Err(Answer::Disconnected);
        } else if matches!(from, Position::At(at) if at > end || (scope.log.refuses_expired_position && (1..self.first).contains(&at)))
        {
            return Err(Answer::Invalid);
        }
        if epoch.is_some() {
            for &old in readers.iter() {
                scope.env.tell(None, Moment::ReaderDisconnected { partition, reader: old.node });
                let (prefetched, label) = (
                    end.min(old.cursor + u32::from(old.prefetch.0)),
                    Label::new(scope.plan.part(old.node), purpose::HANDLES_PREFETCHED),
                );
                if old.wants.is_none()
                    && old.cursor < prefetched
                    && (old.prefetch.1 || scope.env.rarely(label))
                {
                    stale.push((Reader { replay: Unseen::default(), ..old }, prefetched));
                }
            }
            self.disconnect(scope, feed, Answer::Disconnected, |_| true);
        }
        let cursor = match from {
            Position::At(sequence) => sequence,
            Position::Latest => {
                let skipped = std::mem::replace(&mut self.groups[group].skipped_to, end);
                self.since(skipped).for_each(|&event| {
                    scope.env.drop_copy(event, Place::Feed(feed), Cause::SkippedAtStart)
                });
                end
            }
        };
        scope.env.tell(None, Moment::ReaderOpened { partition, by: node, from: cursor });
        self.groups[group].readers.push(Reader {
            node,
            epoch,
            cursor,
            wants: None,
            wait: Wait::None,
            linger,
            prefetch,
            replay,
        });
        Ok(())
    }

    pub fn disconnect(
        &mut self,
        scope: &mut Scope<impl Io>,
        feed: FeedId,
        answer: Answer,
        wanted: impl Fn(NodeId) -> bool,
    ) {
        let (readers, partition) =
            (&mut self.groups[scope.plan.feed(feed).position].readers, self.number);
        for &Reader { node, wants, wait, .. } in readers.iter().filter(|reader| wanted(reader.node))
        {
            match wait {
                Wait::Lingering(id) => {
                    scope.env.cancel_timer(Timer::FetchLinger { feed, partition, reader: node }, id)
                }
                Wait::Throttled(id) => {
                    scope.env.cancel_timer(Timer::Egress { feed, partition, reader: node }, id)
                }
                Wait::None | Wait::Lingered => {}
            }
            wants.into_iter().for_each(|_| scope.env.answer(node, Call::Fetch(partition), answer));
        }
        readers.retain(|reader| !wanted(reader.node));
    }

    pub fn serve_all(&mut self, scope: &mut Scope<impl Io>) {
        for (group, feed) in scope.plan.feeds_of(scope.service).enumerate() {
            (0..self.groups[group].readers.len())
                .for_each(|reader| self.serve(scope, feed, reader));
        }
    }

    /// Egress beyond the quota is slowed, never refused.
    fn serve(&mut self, scope: &mut Scope<impl Io>, feed: FeedId, position: usize) {
        let (plan, group, partition) = (scope.plan, scope.plan.feed(feed).position, self.number);
        let mut reader = self.groups[group].readers[position];
        let events = self.since(reader.cursor).take(usize::from(reader.wants.unwrap_or(0)));
        let (count, linger) =
            (events.len() as u16, Timer::FetchLinger { feed, partition, reader: reader.node });
        match reader.wait {
            _ if count == 0 => return,
            Wait::Throttled(_) => return,
            Wait::Lingering(_) if count < reader.linger.least => return,
            Wait::Lingering(id) => scope.env.cancel_timer(linger, id),
            Wait::None if count < reader.linger.least => {
                self.groups[group].readers[position].wait =
                    Wait::Lingering(scope.env.set_timer(linger, reader.linger.wait()));
                return;
            }
            Wait::None | Wait::Lingered => {}
        }
        let bytes = events.map(|event| plan.size_of(event.message)).sum();
        let timer = Timer::Egress { feed, partition, reader: reader.node };
        match scope
            .env
            .must_wait(&plan.charges(scope.service, Way::Out, u64::from(count), bytes), timer)
        {
            Some(id) => (reader.wants, reader.wait) = (Some(count), Wait::Throttled(id)),
            None => reader = self.deliver(scope, feed, reader),
        }
        self.groups[group].readers[position] = reader;
    }

    pub fn end_wait(
        &mut self,
        scope: &mut Scope<impl Io>,
        feed: FeedId,
        node: NodeId,
        timer: Timer,
    ) {
        let group = scope.plan.feed(feed).position;
        let Some(position) =
            self.groups[group].readers.iter().position(|reader| reader.node == node)
        else {
            return;
        };
        if let Timer::Egress { .. } = timer {
            self.groups[group].readers[position] =
                self.deliver(scope, feed, self.groups[group].readers[position]);
        } else {
            self.groups[group].readers[position].wait = Wait::Lingered;
            self.serve(scope, feed, position);
        }
    }

    /// A reader behind the retention resumes silently at the oldest event.
    fn deliver(&mut self, scope: &mut Scope<impl Io>, feed: FeedId, mut reader: Reader) -> Reader {
        let group = &mut self.groups[scope.plan.feed(feed).position];

        let first = reader.cursor.max(self.first);
        let events = self
            .events
            .iter()
            .skip((first - self.first) as usize)
            .take(usize::from(reader.wants.unwrap_or(0)));
        let mut batch = Batch::with_capacity(events.len());
        for (sequence, &(mut envelope)) in (first..).zip(events) {
            if let Some(&lineage) = group.reread.0.get(&sequence) {
                envelope.lineage = lineage;
            } else if sequence >= group.read_up_to.0 {
                envelope = copy_for(scope.plan, feed, envelope, scope.env);
            }
            if sequence < group.read_up_to.0 {
                let Replay { cause, rewound_below } = reader.replay.0;
                scope.env.repeat(
                    &mut envelope,
                    Place::Feed(feed),
                    if sequence < rewound_below { Cause::CheckpointRewound } else { cause },
                );
            }
            if envelope.lineage.0 != self.events[(sequence - self.first) as usize].lineage.0 {
                group.reread.0.insert(sequence, envelope.lineage);
            }
            batch.push(envelope);
        }
        if !batch.is_empty() {
            (reader.cursor, reader.wants) = (first + batch.len() as u32, None);
            group.read_up_to.0 = group.read_up_to.0.max(reader.cursor);
            scope.env.post(reader.node, Call::Fetch(self.number), Body::Events { first, batch });
        }
        Reader { wait: Wait::None, ..reader }
    }

    fn since(&self, sequence: u32) -> vec_deque::Iter<'_, Envelope> {
        self.events.range((sequence.clamp(self.first, self.end()) - self.first) as usize..)
    }

    /// The events that a connected reader, or the next one to start, would be given. Behind a
    /// checkpoint past the end they all wait, since no reader starts.
    pub fn unread(
        &self,
        plan: &Plan,
        feed: FeedId,
        checkpoint: Option<u32>,
    ) -> impl Iterator<Item = &Envelope> {
        let group = &self.groups[plan.feed(feed).position];
        self.since(group.readers.iter().map(|reader| reader.cursor).fold(
            checkpoint.map_or(group.skipped_to, |next| if next > self.end() { 0 } else { next }),
            u32::min,
        ))
    }

    /// False once a reader waits at the end, even if the checkpoint lags behind it.
    pub fn has_backlog(&self, plan: &Plan, feed: FeedId, checkpoint: Option<u32>) -> bool {
        let is_waiting = |reader: &Reader| reader.wants.is_some() && reader.cursor >= self.end();
        !self.groups[plan.feed(feed).position].readers.iter().any(is_waiting)
            && self.unread(plan, feed, checkpoint).next().is_some()
    }
}
