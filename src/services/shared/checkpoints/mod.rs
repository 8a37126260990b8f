//! The blob container beside a hub. Ownership changes by compare-and-swap on an ETag, but a
//! checkpoint is written with no condition at all, so a former owner can move it backwards.
//!
//! For Kafka clients the same node is the group coordinator, which does check who commits.

mod group;

use std::collections::BTreeSet;

use group::Membership;
use smallvec::SmallVec;

use crate::design::{FeedId, Intake, Log, LogIntake, Plan, Role};
use crate::kernel::{Input, NodeId, TimerId, Unseen};
use crate::protocol::{
    Answer, Azure, Body, Cause, Io, Moment, Onward, Outages, Owner, Packet, Replay, Signal, Swap,
    Timer,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CheckpointStore {
    service: usize,
    outages: Outages,
    /// By group.
    memberships: Vec<Membership>,
    /// By group, then by partition.
    records: Vec<Vec<Record>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Record {
    owner: Option<Owner>,
    /// Written within the expiry time.
    active: bool,
    expiry: TimerId,
    /// Stands for the ETag: who has seen the present version. A counter would never repeat. Sorted.
    seen_by: SmallVec<[NodeId; 4]>,
    checkpoint: Option<u32>,
    /// Why the owner last changed, and the highest checkpoint ever.
    replay: Unseen<Replay>,
    owner_died: Unseen<bool>,
}

pub fn log_of(plan: &Plan, service: usize) -> &Log {
    plan.design.services[service].log.as_ref().expect("only a log has partitions")
}

/// The settings of the group's first reader.
pub fn intake_of(plan: &Plan, feed: FeedId) -> Option<&LogIntake> {
    if let Intake::Log(intake) = &plan.design.consumers[*plan.feed(feed).readers.first()?].intake {
        Some(intake)
    } else {
        None
    }
}

impl CheckpointStore {
    pub fn new(plan: &Plan, service: usize) -> Self {
        let group = |feed| {
            let mut records = vec![Record::default(); log_of(plan, service).partitions as usize];
            for &(partition, next) in
                intake_of(plan, feed).iter().flat_map(|intake| &intake.stored_checkpoints)
            {
                records
                    .get_mut(usize::from(partition))
                    .into_iter()
                    .for_each(|record| record.checkpoint = Some(next));
            }
            records
        };
        let memberships = vec![Membership::default(); plan.feeds_of(service).len()];
        Self {
            service,
            outages: Outages::default(),
            memberships,
            records: plan.feeds_of(service).map(group).collect(),
        }
    }

    pub fn checkpoint(&self, plan: &Plan, feed: FeedId, partition: u16) -> Option<u32> {
        self.records[plan.feed(feed).position][usize::from(partition)].checkpoint
    }

    fn record(&mut self, plan: &Plan, feed: FeedId, partition: u16) -> &mut Record {
        &mut self.records[plan.feed(feed).position][usize::from(partition)]
    }

    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Packet(from, Packet { call, .. }) if self.outages.is_down() => {
                env.answer(from, call, Answer::Unavailable)
            }
            Input::Packet(from, Packet { call, body: Body::Group { feed, request } }) => self
                .memberships[plan.feed(feed).position]
                .serve(plan, feed, (from, call), request, env),
            Input::Timer(Timer::MemberTimeout { feed, member }) => {
                self.memberships[plan.feed(feed).position].evict(plan, feed, member, env)
            }
            Input::Timer(Timer::Rebalance(feed)) => {
                let (group, records) = (plan.feed(feed).position, &mut self.records);
                if let Some(cause) =
                    self.memberships[group].assign(plan, feed, records[group].len(), env)
                {
                    records[group].iter_mut().for_each(|record| record.replay.0.cause = cause);
                }
            }
            Input::Signal(Signal::AddPartitions(count)) => {
                self.records.iter_mut().for_each(|group| {
                    group.resize(group.len().max(usize::from(count)), Record::default())
                });
                self.memberships.iter_mut().for_each(Membership::unsettle);
            }
            Input::Signal(Signal::Measure {
                scaler, feed: Some(feed), counts_in_flight, ..
            }) => {
                let done = self.records[plan.feed(feed).position]
                    .iter()
                    .filter_map(|record| record.checkpoint)
                    .fold(0, u32::saturating_add);
                env.signal(
                    plan.service_node(self.service),
                    Signal::Measure { scaler, feed: Some(feed), counts_in_flight, done },
                );
            }
            Input::Packet(from, Packet { call, body }) => {
                let reply = self.serve(plan, from, body, env);
                env.post(from, call, reply);
            }
            Input::Timer(Timer::OwnershipExpiry { feed, partition }) => {
                env.tell(None, Moment::OwnershipExpired { partition });
                let record = self.record(plan, feed, partition);
                record.active = false;
                record.owner = record.owner.filter(|owner| matches!(owner, Owner::Live(_)));
            }
            Input::Signal(Signal::Outage { begins, .. }) => self.outages.change(begins),
            Input::Signal(Signal::Closed(node)) => {
                self.records.iter_mut().for_each(|group| bury(group, node));
                self.memberships.iter_mut().for_each(|membership| membership.bury(node));
            }
            _ => {}
        }
    }

    fn serve(&mut self, plan: &Plan, from: NodeId, request: Body, env: &mut impl Io) -> Body {
        match request {
            Body::ListOwners { feed } => {
                let list = |record: &mut Record| {
                    if let Err(place) = record.seen_by.binary_search(&from)
                        && from != NodeId::GONE
                    {
                        record.seen_by.insert(place, from);
                    }
                    record.owner.filter(|_| record.active)
                };
                Body::Owners(self.records[plan.feed(feed).position].iter_mut().map(list).collect())
            }
            Body::Swap { feed, swap, partitions } => {
                let swapped = partitions
                    .iter()
                    .filter(|&&partition| self.swap(plan, from, feed, partition, swap, env));
                Body::Swapped(swapped.copied().collect())
            }
            Body::LoadCheckpoint { feed, partition } => {
                let record = self.record(plan, feed, partition);
                Body::Checkpoint { next: record.checkpoint, replay: record.replay }
            }
            Body::SaveCheckpoint { feed, partition, by, .. }
                if !self.memberships[plan.feed(feed).position].may_commit(plan, feed, by) =>
            {
                env.tell(None, Moment::CommitRefused { partition, by });
                Body::Answer(Answer::LockLost)
            }
            Body::SaveCheckpoint { feed, partition, next, by, transaction } => {
                let record = self.record(plan, feed, partition);
                // A commit that is sent again has been carried out already.
                if let Some(Onward { service, batch }) =
                    transaction.as_deref().filter(|_| record.checkpoint < Some(next))
                {
                    for &envelope in batch {
                        env.tell(envelope.message, Moment::Forwarded { service: *service });
                        env.signal(
                            plan.service_node(*service),
                            Signal::Forward { from: feed, envelope },
                        );
                    }
                }
                env.tell(
                    None,
                    Moment::Checkpointed {
                        partition,
                        next,
                        by,
                        backwards: record.checkpoint > Some(next),
                    },
                );
                record.checkpoint = Some(next);
                record.replay.0.rewound_below = record.replay.0.rewound_below.max(next);
                Body::Answer(Answer::Ok)
            }
            _ => Body::Answer(Answer::Invalid),
        }
    }

    /// A swap whose sender has died since is taken not to have left it.
    fn swap(
        &mut self,
        plan: &Plan,
        from: NodeId,
        feed: FeedId,
        partition: u16,
        swap: Swap,
        env: &mut impl Io,
    ) -> bool {
        let record = self.record(plan, feed, partition);
        let is_owner = record.owner == Some(Owner::Live(from));
        if !(if swap == Swap::Claim { record.seen_by.contains(&from) } else { is_owner }) {
            if swap == Swap::Claim {
                env.tell(None, Moment::ClaimRefused { partition, by: from });
            }
            return false;
        }
        let timer = Timer::OwnershipExpiry { feed, partition };
        env.cancel_timer(timer, record.expiry);
        record.seen_by.clear();
        if swap == Swap::Release {
            env.tell(None, Moment::Released { partition });
            (record.owner, record.active) = (None, false);
            return true;
        }
        if !is_owner {
            env.tell(None, Moment::Claimed { partition, by: from });
            record.replay.0.cause =
                match (std::mem::take(&mut record.owner_died.0), record.owner, record.active) {
                    (true, ..) => Cause::CrashBeforeCheckpoint,
                    (false, None, _) => Cause::StopBeforeCheckpoint,
                    (false, Some(_), true) => Cause::PartitionMoved,
                    (false, Some(_), false) => Cause::OwnershipExpired,
                };
        }
        (record.owner, record.active) = (Some(Owner::Live(from)), true);
        if let Role::Replica(consumer, _) = plan.roles[from.index()]
            && let Intake::Log(intake) = &plan.design.consumers[consumer].intake
        {
            record.expiry = env.set_timer(timer, intake.ownership_expiry);
        }
        true
    }
}

/// A restarted replica has a new id, so its old records belong to an owner that never renews.
fn bury(group: &mut [Record], node: NodeId) {
    let taken: BTreeSet<Owner> = group.iter().filter_map(|record| record.owner).collect();
    let ghost = (0..=u16::MAX).map(Owner::Dead).find(|ghost| !taken.contains(ghost));
    for record in group {
        record.seen_by.retain(|&mut seer| seer != node);
        if record.owner == Some(Owner::Live(node)) {
            record.owner = ghost.filter(|_| record.active);
            record.owner_died.0 = true;
        }
    }
}
