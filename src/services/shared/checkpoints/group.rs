//! A Kafka consumer group. Any change of members takes every partition away, and they are dealt
//! out again once all members have rejoined.

use super::intake_of;
use crate::design::{FeedId, Plan, Sharing};
use crate::kernel::{NodeId, Slots, Time, TimerId, Unseen};
use crate::protocol::{Answer, Body, Call, Cause, GroupRequest, Io, Moment, Timer};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Membership {
    members: Slots<Member>,
    is_rebalancing: bool,
    is_timing: bool,
    /// Why a member last went, if one has since the last assignment.
    departure: Unseen<Option<Cause>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Member {
    node: NodeId,
    /// The coordinator does not know it, until the session times out.
    is_dead: bool,
    /// `None` while it waits for its assignment.
    session: Option<TimerId>,
}

/// The session timeout and the length of a rebalance, if the group is Kafka's.
fn times(plan: &Plan, feed: FeedId) -> Option<(Time, Time)> {
    let intake = intake_of(plan, feed)?;
    if let Sharing::Group { rebalance, .. } = intake.sharing {
        Some((intake.ownership_expiry, rebalance))
    } else {
        None
    }
}

impl Membership {
    pub fn serve(
        &mut self,
        plan: &Plan,
        feed: FeedId,
        (from, call): (NodeId, Call),
        request: GroupRequest,
        env: &mut impl Io,
    ) {
        let found = self
            .members
            .iter()
            .find(|(_, member)| member.node == from && !member.is_dead)
            .map(|(id, _)| id);
        match (request, found) {
            (GroupRequest::Join, _) if from == NodeId::GONE => {}
            (GroupRequest::Join, _) => {
                let member = found.unwrap_or_else(|| {
                    self.members.insert(Member { node: from, is_dead: false, session: None })
                });
                self.set_session(feed, member, None, env);
                self.rebalance(plan, feed, env);
            }
            (GroupRequest::Heartbeat, Some(member)) => {
                if self.members.get(member).is_some_and(|member| member.session.is_some()) {
                    self.set_session(
                        feed,
                        member,
                        times(plan, feed).map(|(timeout, _)| timeout),
                        env,
                    );
                }
                env.answer(from, call, if self.is_rebalancing { Answer::Busy } else { Answer::Ok });
            }
            // A member that leaves of itself and waits for no answer has stopped polling.
            (GroupRequest::Leave, Some(member)) if call == Call::None => {
                self.evict(plan, feed, member, env)
            }
            (GroupRequest::Leave, Some(member)) => {
                self.remove(plan, feed, member, Cause::StopBeforeCheckpoint, env);
                env.answer(from, call, Answer::Ok);
            }
            (_, None) => env.answer(from, call, Answer::LockLost),
        }
    }

    fn set_session(&mut self, feed: FeedId, member: u32, timeout: Option<Time>, env: &mut impl Io) {
        let timer = Timer::MemberTimeout { feed, member };
        if let Some(Member { session, .. }) = self.members.get_mut(member) {
            session.take().into_iter().for_each(|id| env.cancel_timer(timer, id));
            *session = timeout.map(|timeout| env.set_timer(timer, timeout));
        }
    }

    pub fn evict(&mut self, plan: &Plan, feed: FeedId, member: u32, env: &mut impl Io) {
        if let Some(&Member { node, is_dead, .. }) = self.members.get(member) {
            env.tell(None, Moment::MemberEvicted(node));
            self.remove(
                plan,
                feed,
                member,
                if is_dead { Cause::CrashBeforeCheckpoint } else { Cause::EvictedFromGroup },
                env,
            );
        }
    }

    fn remove(&mut self, plan: &Plan, feed: FeedId, member: u32, cause: Cause, env: &mut impl Io) {
        self.set_session(feed, member, None, env);
        self.members.remove(member);
        self.departure = Unseen(Some(cause));
        self.rebalance(plan, feed, env);
    }

    pub fn unsettle(&mut self) {
        self.is_rebalancing |= !self.members.is_empty();
    }

    fn all_wait(&self) -> bool {
        !self.members.is_empty() && self.members.iter().all(|(_, member)| member.session.is_none())
    }

    fn rebalance(&mut self, plan: &Plan, feed: FeedId, env: &mut impl Io) {
        self.is_rebalancing = true;
        if let Some((_, length)) = times(plan, feed).filter(|_| self.all_wait() && !self.is_timing)
        {
            self.is_timing = true;
            env.set_timer(Timer::Rebalance(feed), length);
        }
    }

    /// Gives each member a range of partitions, and says why events may be read again.
    pub fn assign(
        &mut self,
        plan: &Plan,
        feed: FeedId,
        partitions: usize,
        env: &mut impl Io,
    ) -> Option<Cause> {
        self.is_timing = false;
        let (timeout, _) = times(plan, feed).filter(|_| self.all_wait())?;
        self.is_rebalancing = false;
        let members: Vec<(u32, Member)> =
            self.members.iter().map(|(id, member)| (id, *member)).collect();
        let end = |position: usize| (position * partitions).div_ceil(members.len()) as u16;
        for (position, &(id, Member { node, is_dead, .. })) in members.iter().enumerate() {
            let range = end(position)..end(position + 1);
            range
                .clone()
                .for_each(|partition| env.tell(None, Moment::Claimed { partition, by: node }));
            env.post(
                if is_dead { NodeId::GONE } else { node },
                Call::Balance,
                Body::Swapped(range.collect()),
            );
            self.set_session(feed, id, Some(timeout), env);
        }
        Some(self.departure.0.take().unwrap_or(Cause::PartitionMoved))
    }

    pub fn may_commit(&self, plan: &Plan, feed: FeedId, node: NodeId) -> bool {
        times(plan, feed).is_none()
            || self
                .members
                .iter()
                .any(|(_, member)| member.node == node && member.session.is_some())
    }

    pub fn bury(&mut self, node: NodeId) {
        self.members.values_mut().for_each(|member| member.is_dead |= member.node == node);
    }
}
