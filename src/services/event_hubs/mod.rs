//! An event hub: append-only partitions, and the readers of each consumer group.

mod consumers;
mod keys;
mod partition;

use std::collections::BTreeSet;

use partition::{Partition, Scope};

use crate::design::{FeedId, KeyHash, Message, Place, Plan};
use crate::kernel::{Input, Label, NodeId};
use crate::protocol::{
    Answer, Azure, Batch, Body, Envelope, Holding, Io, Moment, Outages, Packet, Posting, Signal,
    Timer, purpose,
};
use crate::services::kind::{Broker, Kind};
use crate::services::shared::admission;
use crate::services::shared::checkpoints::{CheckpointStore, log_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EventHub {
    service: usize,
    outages: Outages,
    partitions: Vec<Partition>,
    /// The sends of idempotent producers: the first message of each, and its nonce.
    sends: BTreeSet<(Message, u16)>,
}

impl Broker for EventHub {
    const KIND: Kind = keys::KIND;

    fn new(plan: &Plan, service: usize) -> Self {
        let mut hub = Self {
            service,
            outages: Outages::default(),
            partitions: Vec::new(),
            sends: BTreeSet::new(),
        };
        hub.grow(plan, log_of(plan, service).partitions as u16);
        hub
    }

    fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        let scope =
            &mut Scope { plan, service: self.service, log: log_of(plan, self.service), env };
        match input {
            Input::Packet(from, Packet { call, body }) => match body {
                Body::Withdraw { feed, partition } => {
                    self.partition(partition)
                        .disconnect(scope, feed, Answer::Empty, |reader| reader == from);
                }
                _ if self.outages.is_down() => scope.env.answer(from, call, Answer::Unavailable),
                Body::Publish(batch, posting) => {
                    let refusal = admission::refusal(plan, self.service, &batch, 1, scope.env);
                    scope.env.answer(from, call, refusal.unwrap_or(Answer::Ok));
                    if refusal.is_none() {
                        self.store(scope, &batch, posting);
                    }
                }
                Body::Fetch(fetch) if from != NodeId::GONE => {
                    self.partition(fetch.partition).fetch(scope, from, fetch)
                }
                _ => {}
            },
            Input::Timer(Timer::Retention { partition }) => {
                self.partition(partition).expire_oldest(scope)
            }
            Input::Timer(
                timer @ (Timer::Egress { feed, partition, reader }
                | Timer::FetchLinger { feed, partition, reader }),
            ) => self.partition(partition).end_wait(scope, feed, reader, timer),
            Input::Signal(Signal::Forward { from, envelope }) => {
                let hash = plan.design.consumers[plan.feed(from).readers[0]].sdk.key_hash;
                self.store(scope, &[envelope], Posting::Routed { hash, nonce: None })
            }
            Input::Signal(Signal::AddPartitions(count)) => self.grow(plan, count),
            Input::Signal(Signal::Measure { scaler, done, .. }) => {
                let (stored, retained) = self
                    .partitions
                    .iter()
                    .map(Partition::extent)
                    .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
                let messages = u32::saturating_sub(stored, done).min(retained);
                scope.env.signal(
                    scaler,
                    Signal::Backlog { messages, partitions: self.partitions.len() as u16 },
                );
            }
            Input::Signal(Signal::Outage { begins, .. }) => {
                self.outages.change(begins);
                if begins {
                    self.disconnect_all(scope, |_| true);
                }
            }
            Input::Signal(Signal::Closed(node)) => {
                self.disconnect_all(scope, |reader| reader == node)
            }
            _ => {}
        }
    }

    /// What a group would still be given depends on its checkpoints, which are in the store.
    fn audit(&self, plan: &Plan, store: Option<&CheckpointStore>, visit: &mut impl FnMut(Holding)) {
        for (feed, partition, checkpoint) in self.read_partitions(plan, store) {
            partition
                .unread(plan, feed, checkpoint)
                .for_each(|event| visit(Holding::Live(event.message, Place::Feed(feed))));
        }
    }

    fn has_backlog(&self, plan: &Plan, store: Option<&CheckpointStore>) -> bool {
        self.read_partitions(plan, store)
            .any(|(feed, partition, checkpoint)| partition.has_backlog(plan, feed, checkpoint))
    }
}

impl EventHub {
    /// Old events stay where they are, and keys are hashed anew.
    fn grow(&mut self, plan: &Plan, count: u16) {
        let added = self.partitions.len() as u16..count;
        self.partitions
            .extend(added.map(|number| Partition::new(number, plan.feeds_of(self.service).len())));
    }

    fn partition(&mut self, number: u16) -> &mut Partition {
        &mut self.partitions[usize::from(number)]
    }

    fn disconnect_all(&mut self, scope: &mut Scope<impl Io>, wanted: impl Fn(NodeId) -> bool) {
        for partition in &mut self.partitions {
            for feed in scope.plan.feeds_of(self.service) {
                partition.disconnect(scope, feed, Answer::Unavailable, &wanted);
            }
        }
    }

    /// A send is stored whole or not at all, and message ids are not looked at.
    fn store(&mut self, scope: &mut Scope<impl Io>, batch: &[Envelope], posting: Posting) {
        let (plan, count) = (scope.plan, self.partitions.len() as u32);
        let (mut unkeyed, mut touched) = (None, Batch::new());
        let (hash, nonce) = if let Posting::Routed { hash, nonce } = posting {
            (hash, nonce)
        } else {
            (KeyHash::Lookup3, None)
        };
        if nonce.is_some_and(|nonce| !self.sends.insert((batch[0].message, nonce))) {
            return batch.iter().for_each(|envelope| {
                scope.env.tell(envelope.message, Moment::DiscardedAsDuplicate)
            });
        }
        for &envelope in batch {
            let hashed =
                envelope.keyed.then(|| plan.partition_of(envelope.message, hash, count)).flatten();
            let partition = hashed.unwrap_or_else(|| {
                *unkeyed.get_or_insert_with(|| {
                    let label =
                        Label::new(plan.part(plan.service_node(self.service)), purpose::PARTITION);
                    scope.env.pick(label.about(envelope.message.0), count)
                })
            });
            admission::bill(plan, self.service, envelope.message, scope.env);
            self.partitions[partition as usize].append(scope, envelope);
            touched.push(partition);
        }
        touched.dedup();
        touched
            .into_iter()
            .for_each(|partition| self.partitions[partition as usize].serve_all(scope));
    }

    fn read_partitions<'a>(
        &'a self,
        plan: &'a Plan,
        store: Option<&'a CheckpointStore>,
    ) -> impl Iterator<Item = (FeedId, &'a Partition, Option<u32>)> {
        let store = store.expect("every log has a checkpoint store");
        plan.feeds_of(self.service).filter(|&feed| !plan.feed(feed).readers.is_empty()).flat_map(
            move |feed| {
                (0..).zip(&self.partitions).map(move |(number, partition)| {
                    (feed, partition, store.checkpoint(plan, feed, number))
                })
            },
        )
    }
}
