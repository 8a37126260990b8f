//! The lines of a run's history, in words.

use crate::design::{Message, Plan};
use crate::kernel::{Loss, NodeId, Time};
use crate::ledger::{Entry, Fate};
use crate::protocol::{Access, Answer, Fact, Moment, Settlement};
use crate::study::Line;

pub struct Row {
    pub time: Time,
    pub node: String,
    pub event: &'static str,
    /// Empty if it concerns no one message.
    pub message: String,
    pub detail: String,
}

type Words = (Option<Message>, &'static str, String);

impl Row {
    /// `None` for what is mere bookkeeping.
    pub fn new(plan: &Plan, line: &Line) -> Option<Self> {
        let (message, event, detail) = match line.entry {
            Entry::Fact(fact) => of_fact(plan, fact)?,
            Entry::Effect { message, target, duplicate, reordered } => {
                let copy = plan.targets[target]
                    .replica
                    .map(|replica| format!("at {}", plan.node_name(replica)));
                let remarks = [
                    copy,
                    duplicate.map(|cause| format!("duplicate: {}", cause.name())),
                    reordered.then(|| "reordered".into()),
                ];
                (
                    Some(message),
                    "effect",
                    remarks.into_iter().flatten().collect::<Vec<_>>().join("; "),
                )
            }
            // The moment of dead-lettering has its own line, under that name.
            Entry::Fate { fate: Fate::DeadLettered, .. } => return None,
            Entry::Fate { message, fate, cause, .. } => (
                Some(message),
                fate.metric().name(),
                cause.map(|cause| cause.name().into()).unwrap_or_default(),
            ),
        };
        let node = match line.entry {
            Entry::Fact(Fact::Moment(
                _,
                Moment::FaultBegan { node, .. } | Moment::FaultEnded { node, .. },
            )) => node,
            _ => line.node,
        };
        let message = message.map(|message| plan.message_name(message)).unwrap_or_default();
        Some(Self { time: line.time, node: plan.node_name(node), event, message, detail })
    }
}

fn of_fact(plan: &Plan, fact: Fact) -> Option<Words> {
    let plain = |message, event| (Some(message), event, String::new());
    Some(match fact {
        Fact::Published(message) => (
            Some(message),
            "published",
            plan.key_of(message).map(|key| format!("key {key}")).unwrap_or_default(),
        ),
        Fact::Acknowledged(message) => plain(message, "send_acknowledged"),
        Fact::GivenUp(message) => plain(message, "send_given_up"),
        Fact::HandlerStarted { message, .. } => plain(message, "handler_started"),
        Fact::Dropped { message, cause, .. } => (Some(message), "dropped", cause.name().into()),
        Fact::DeadLettered { message, feed, cause } => (
            Some(message),
            "dead_lettered",
            format!("{} in {}", cause.name(), plan.feed_name(feed)),
        ),
        Fact::Alive { alive, .. } => {
            (None, if alive { "started" } else { "exited" }, String::new())
        }
        Fact::Moment(message, moment) => {
            let (event, detail) = of_moment(plan, moment);
            (message, event, detail)
        }
        Fact::Owed { .. }
        | Fact::Filtered { .. }
        | Fact::Billed(_)
        | Fact::Effect { .. }
        | Fact::Repeated { .. }
        | Fact::Interrupted { .. } => return None,
    })
}

pub fn access_text(access: Access) -> &'static str {
    match access {
        Access::Found => "found",
        Access::Missing => "not found",
        Access::Put => "put",
        Access::Deleted => "deleted",
        Access::Inserted => "inserted",
        Access::Swapped => "swapped",
        Access::Taken => "not inserted",
        Access::Changed => "not swapped",
    }
}

pub fn answer_text(answer: Answer) -> String {
    match answer {
        Answer::TimedOut => "no answer in time".into(),
        Answer::Unavailable => "unavailable".into(),
        Answer::Busy => "busy".into(),
        Answer::Full => "the entity is full".into(),
        Answer::TooLarge => "too large".into(),
        Answer::LockLost => "the lock is lost".into(),
        _ => format!("status {}", answer.status()),
    }
}

fn of_moment(plan: &Plan, moment: Moment) -> (&'static str, String) {
    let name = |node: NodeId| plan.node_name(node);
    let settlement = |how| match how {
        Settlement::Complete | Settlement::Commit { .. } => "completed",
        Settlement::Abandon | Settlement::Release(_) => "abandoned",
        Settlement::DeadLetter => "rejected_by_handler",
        Settlement::Defer => "deferred",
    };
    let detail = match moment {
        Moment::Settled(how) => return (settlement(how), String::new()),
        Moment::SettlementRefused(how) => format!("not {}", settlement(how)),
        Moment::Appended { partition, sequence } => {
            format!("partition {partition}, sequence {sequence}")
        }
        Moment::Scheduled(time) | Moment::Hidden(time) | Moment::ProbationBegan(time) => {
            format!("for {time}")
        }
        Moment::Forwarded { service } => format!("to {}", plan.design.services[service].name),
        Moment::SendFailed(answer)
        | Moment::RequestFailed(answer)
        | Moment::PushAnswered(answer)
        | Moment::PushFailed(answer) => answer_text(answer),
        Moment::Delivered { to, delivery } => format!("to {}, delivery {delivery}", name(to)),
        Moment::SessionAccepted { key, by } => format!("session {key}, by {}", name(by)),
        Moment::SessionLockExpired { key } | Moment::SessionClosed { key } => {
            format!("session {key}")
        }
        Moment::HandlerFailed { status } => format!("status {status}"),
        Moment::Claimed { partition, by }
        | Moment::ClaimRefused { partition, by }
        | Moment::CommitRefused { partition, by } => {
            format!("partition {partition}, by {}", name(by))
        }
        Moment::OwnershipExpired { partition } | Moment::Released { partition } => {
            format!("partition {partition}")
        }
        Moment::ReaderOpened { partition, by, from }
        | Moment::ReaderRefused { partition, by, from } => {
            format!("partition {partition}, by {}, from sequence {from}", name(by))
        }
        Moment::ReaderDisconnected { partition, reader } => {
            format!("partition {partition}, {}", name(reader))
        }
        Moment::MemberEvicted(node) | Moment::Restarting(node) => name(node),
        Moment::Checkpointed { partition, next, by, backwards } => {
            format!(
                "partition {partition}, sequence {}, by {}{}",
                next.saturating_sub(1),
                name(by),
                if backwards { ", backwards" } else { "" }
            )
        }
        Moment::Accessed { by, access, key } => {
            format!("{key} {}, by {}", access_text(access), name(by))
        }
        Moment::Pushed { attempt } => format!("attempt {attempt}"),
        Moment::LateAnswer { counted } => if counted { "counted" } else { "ignored" }.into(),
        Moment::Scaled { replicas } => format!("to {replicas}"),
        Moment::PacketLost { to, loss: Loss::InTransit, what } => {
            format!("{what}, on its way to {}", name(to))
        }
        Moment::PacketLost { to, loss: Loss::ReceiverDied, what } => {
            format!("{what}, since {} had died", name(to))
        }
        Moment::FaultBegan { fault, .. } | Moment::FaultEnded { fault, .. } => {
            plan.design.faults[fault].verb.into()
        }
        _ => String::new(),
    };
    (Moment::NAMES[moment.kind()], detail)
}
