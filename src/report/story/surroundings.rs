//! The sentences that concern no one message: faults, replicas, sessions and partitions.

use super::Beat;
use super::sentences::note;
use super::teller::Teller;
use crate::design::{Fault, Victim};
use crate::faults::harm_of;
use crate::kernel::NodeId;
use crate::ledger::Entry;
use crate::protocol::{Fact, Moment};
use crate::study::Line;

impl Teller<'_> {
    pub fn about_surroundings(&self, &Line { node, peer, entry, .. }: &Line) -> Option<Beat> {
        let (me, them) = (self.name(node), self.name(peer));
        let moment = match entry {
            Entry::Fact(Fact::Alive { alive: true, .. }) => {
                return Some(note(node, format!("{me} starts"), "starts"));
            }
            Entry::Fact(Fact::Alive { .. })
                if self
                    .beats
                    .iter()
                    .rev()
                    .take(8)
                    .any(|beat| beat.node == node && beat.label == "crashes") =>
            {
                return None;
            }
            Entry::Fact(Fact::Alive { .. }) => {
                return Some(note(node, format!("{me} exits"), "exits").ominous());
            }
            Entry::Fact(Fact::Moment(_, moment)) => moment,
            _ => return None,
        };
        Some(match moment {
            Moment::FaultBegan { fault, node } => {
                self.fault(&self.plan.design.faults[fault], node, true)?.ominous()
            }
            Moment::FaultEnded { fault, node } => {
                self.fault(&self.plan.design.faults[fault], node, false)?
            }
            Moment::Throttled => note(
                node,
                format!("{me} is over its limit, and refuses a request of {them}"),
                "throttled",
            )
            .ominous(),
            Moment::LockRenewed => {
                note(node, format!("{them} renews its session lock"), "renew").from(peer)
            }
            Moment::SessionAccepted { key, by } => note(
                by,
                format!("{} takes session {key}", self.name(by)),
                format!("takes session {key}"),
            ),
            Moment::SessionLockExpired { key } => {
                note(node, format!("the lock on session {key} expires"), "session lock expires")
                    .ominous()
            }
            Moment::SessionClosed { key } => {
                note(node, format!("session {key} is free again"), format!("session {key} free"))
            }
            Moment::ProbationBegan(time) => note(
                node,
                format!("{me} finds the endpoint unhealthy, and sends it nothing for {time}"),
                format!("probation for {time}"),
            )
            .ominous(),
            Moment::Scaled { replicas } => note(
                node,
                format!("{me} asks for {replicas} replicas"),
                format!("scale to {replicas}"),
            ),
            Moment::MemberEvicted(member) => note(
                node,
                format!("{} is dropped from its group", self.name(member)),
                format!("evicts {}", self.name(member)),
            )
            .ominous(),
            other => {
                self.about_partition(node, other).or_else(|| self.in_network(node, other, ""))?
            }
        })
    }

    fn about_partition(&self, node: NodeId, moment: Moment) -> Option<Beat> {
        Some(match moment {
            Moment::Claimed { partition, by } => match self.owner(node, partition) {
                Some(owner) if owner != by => note(
                    node,
                    format!(
                        "{} takes partition {partition} from {}",
                        self.name(by),
                        self.name(owner)
                    ),
                    format!("take partition {partition}"),
                )
                .from(by)
                .ominous(),
                _ => note(
                    node,
                    format!("{} claims partition {partition}", self.name(by)),
                    format!("claim partition {partition}"),
                )
                .from(by),
            },
            Moment::OwnershipExpired { partition } => note(
                node,
                format!(
                    "{}'s ownership of partition {partition} expires",
                    self.name(self.owner(node, partition))
                ),
                "ownership expires",
            )
            .ominous(),
            Moment::Released { partition } => note(
                node,
                format!(
                    "{} gives partition {partition} up",
                    self.name(self.owner(node, partition))
                ),
                format!("release partition {partition}"),
            )
            .from(self.owner(node, partition)),
            Moment::ReaderOpened { partition, by, from } => note(
                node,
                format!("{} reads partition {partition} from event {from}", self.name(by)),
                format!("read from event {from}"),
            )
            .from(by),
            Moment::ReaderRefused { partition, by, from } => note(
                node,
                format!("{} may not read partition {partition} from event {from}", self.name(by)),
                "reader refused",
            )
            .from(by)
            .ominous(),
            Moment::ReaderDisconnected { partition, reader } => note(
                node,
                format!("{} is disconnected from partition {partition}", self.name(reader)),
                format!("disconnects {}", self.name(reader)),
            ),
            Moment::Checkpointed { partition, next, by, backwards } => {
                let (me, event) = (self.name(by), next.saturating_sub(1));
                let beat = if backwards {
                    let words = format!("moves the checkpoint of partition {partition} back");
                    note(
                        node,
                        format!("{me} {words} to event {event}"),
                        format!("checkpoint back to {event}"),
                    )
                    .ominous()
                } else {
                    let sentence =
                        format!("{me} checkpoints partition {partition} at event {event}");
                    note(node, sentence, format!("checkpoint event {event}"))
                };
                beat.from(by)
            }
            Moment::CommitRefused { partition, by } => note(
                node,
                format!(
                    "the group refuses the commit of {} for partition {partition}",
                    self.name(by)
                ),
                "commit refused",
            )
            .from(by)
            .ominous(),
            _ => return None,
        })
    }

    fn fault(&self, fault: &Fault, node: NodeId, begins: bool) -> Option<Beat> {
        let words = harm_of(fault).words(begins)?;
        let node = match fault.victim {
            Victim::Fleet(consumer) => {
                // The note sits on one replica's lifeline, so it too must name the whole consumer.
                let sentence = format!("{} {words}", self.plan.design.consumers[consumer].name);
                return Some(note(
                    self.plan.replica_nodes(consumer).next()?,
                    sentence.clone(),
                    sentence,
                ));
            }
            Victim::Partitions(service) => self.plan.service_node(service),
            Victim::Processes(_) | Victim::Facility(_) => node,
        };
        Some(note(node, format!("{} {words}", self.name(node)), words))
    }
}
