//! What happens to a message, in plain words.

use super::Beat;
use super::teller::Teller;
use crate::design::{Feature, Intake, Message, Role};
use crate::kernel::{Loss, NodeId};
use crate::ledger::{Entry, Fate};
use crate::protocol::{Answer, Cause, Fact, Moment, Settlement};
use crate::report::document::Tone;
use crate::report::history::answer_text;
use crate::study::Line;

pub fn note(node: NodeId, sentence: String, label: impl Into<String>) -> Beat {
    Beat { time: None, sentence, tone: Tone::Plain, label: label.into(), node, from: None }
}

impl Beat {
    pub fn from(self, from: impl Into<Option<NodeId>>) -> Self {
        Self { from: from.into().filter(|&from| from != self.node && from != NodeId::GONE), ..self }
    }

    /// It is where things begin to go wrong.
    pub fn ominous(self) -> Self {
        Self { tone: Tone::Doubtful, ..self }
    }

    fn bad(self) -> Self {
        Self { tone: Tone::Bad, ..self }
    }
}

fn verb(how: Settlement) -> &'static str {
    match how {
        Settlement::Complete | Settlement::Commit { .. } => "complete",
        Settlement::Abandon => "abandon",
        Settlement::Release(_) => "release",
        Settlement::DeadLetter => "dead-letter",
        Settlement::Defer => "defer",
    }
}

impl Teller<'_> {
    pub fn name(&self, node: impl Into<Option<NodeId>>) -> String {
        node.into().map_or("a replica".into(), |node| self.plan.node_name(node))
    }

    fn intake(&self, node: NodeId) -> Option<&Intake> {
        if let Role::Replica(consumer, _) = self.plan.roles.get(node.index())? {
            Some(&self.plan.design.consumers[*consumer].intake)
        } else {
            None
        }
    }

    pub fn deletes_on_receive(&self, node: NodeId) -> bool {
        matches!(self.intake(node), Some(Intake::Lease(lease)) if lease.receive_and_delete)
    }

    fn is_polled(&self, node: NodeId) -> bool {
        matches!(self.plan.roles[node.index()], Role::Service(service) if self.plan.design.services[service].has(Feature::Polling))
    }

    /// The latest line about the message that `wanted` accepts.
    fn earlier(&self, message: Message, wanted: impl Fn(&Line, Fact) -> bool) -> Option<&Line> {
        self.past.iter().rfind(|line| {
            line.message() == Some(message)
                && matches!(line.entry, Entry::Fact(fact) if wanted(line, fact))
        })
    }

    /// A load balancer has no lifeline, so its packets are drawn from whoever stands behind it.
    fn behind(&self, peer: Option<NodeId>, me: NodeId, message: Message) -> Option<NodeId> {
        let Role::LoadBalancer(consumer) = self.plan.roles[peer?.index()] else { return peer };
        let is_its = |node: NodeId| matches!(self.plan.roles[node.index()], Role::Replica(own, _) if own == consumer);
        let acts = |line: &Line, fact| {
            is_its(line.node) != is_its(me)
                && matches!(
                    fact,
                    Fact::HandlerStarted { .. }
                        | Fact::Moment(
                            _,
                            Moment::Pushed { .. }
                                | Moment::HandlerFinished
                                | Moment::HandlerFailed { .. }
                        )
                )
        };
        self.earlier(message, acts).map(|line| line.node)
    }

    fn still_working(&self, message: Message, me: NodeId) -> String {
        let is_alike = |&other: &NodeId| {
            self.intake(me).is_none() || self.plan.part(other) == self.plan.part(me)
        };
        match self.runners(message).into_iter().find(is_alike) {
            Some(other) if other == me => " while its earlier run is still going".into(),
            Some(other) => format!(" while {} is still working on it", self.name(other)),
            None => String::new(),
        }
    }

    pub fn beat(&self, line: &Line) -> Option<Beat> {
        let node = match self.plan.roles[line.node.index()] {
            Role::Workload(producer) => self.plan.producer_node(producer),
            _ => line.node,
        };
        let line = &Line { node, ..*line };
        let beat = match line.message() {
            _ if matches!(line.entry, Entry::Fact(Fact::Moment(_, Moment::Accessed { .. }))) => {
                self.about_key(line)
            }
            Some(message) => self.about_message(line, message),
            None => self.about_surroundings(line),
        };
        beat.map(|beat| Beat {
            time: Some(line.time).filter(|_| !matches!(line.entry, Entry::Fate { .. })),
            ..beat
        })
    }

    fn about_message(&self, line: &Line, message: Message) -> Option<Beat> {
        let (node, peer) = (line.node, self.behind(line.peer, line.node, message));
        let (me, it) = (self.name(node), self.plan.message_name(message));
        Some(match line.entry {
            Entry::Effect { duplicate, reordered, .. } => {
                let peer = self.committer(line).or(peer);
                let beat = |remark: &str, label: &str| {
                    note(
                        node,
                        format!("{} writes {it} to {me}{remark}", self.name(peer)),
                        format!("write {it}{label}"),
                    )
                    .from(peer)
                };
                match (duplicate, reordered) {
                    (Some(_), true) => {
                        beat(" again: a duplicate, and out of order", ": duplicate, out of order")
                            .bad()
                    }
                    (Some(_), false) => beat(" again: a duplicate", ": duplicate").bad(),
                    (None, true) => {
                        beat(", after a later message of its key: out of order", ": out of order")
                            .bad()
                    }
                    (None, false) => beat("", ""),
                }
            }
            Entry::Fate { fate, .. } => {
                let (words, label) = match fate {
                    Fate::Lost => ("is lost: it never reached", "lost"),
                    Fate::Pending => ("is still waiting, and has not reached", "still waiting"),
                    Fate::DeadLettered => {
                        ("lies among the dead letters, and never reached", "dead-lettered")
                    }
                    Fate::Rejected => {
                        ("was not accepted, as its producer knows, and never reached", "rejected")
                    }
                };
                note(node, format!("{it} {words} {me}"), format!("{it} {label}")).bad()
            }
            Entry::Fact(Fact::Published(_)) => {
                let key = self
                    .plan
                    .key_of(message)
                    .map(|key| format!(" with key {key}"))
                    .unwrap_or_default();
                note(node, format!("{me} publishes {it}{key}"), format!("publish {it}"))
            }
            Entry::Fact(Fact::GivenUp(_)) => {
                note(node, format!("{me} gives up sending {it}"), format!("gives up {it}"))
                    .ominous()
            }
            Entry::Fact(Fact::HandlerStarted { .. }) => {
                let brings_it = matches!(self.intake(node), Some(Intake::Log(_) | Intake::Push(_)))
                    && peer.is_some_and(|peer| {
                        !matches!(
                            self.plan.roles[peer.index()],
                            Role::Sink(_) | Role::CheckpointStore(_)
                        )
                    });
                let overlap = self.still_working(message, node);
                let beat = note(
                    node,
                    format!("{me} starts handling {it}{overlap}"),
                    format!("handle {it}"),
                )
                .from(peer.filter(|_| brings_it));
                if overlap.is_empty() { beat } else { beat.ominous() }
            }
            Entry::Fact(Fact::DeadLettered { feed, cause, .. }) => note(
                node,
                format!("{} dead-letters {it}: {}", self.plan.feed_name(feed), cause.meaning()),
                format!("dead-letter {it}"),
            )
            .bad(),
            Entry::Fact(Fact::Dropped { cause, .. }) => {
                let label = if cause == Cause::CheckpointPastFailure {
                    "checkpoint passes"
                } else {
                    "drop"
                };
                note(
                    node,
                    format!("nothing will deliver {it} again: {}", cause.meaning()),
                    format!("{label} {it}"),
                )
                .ominous()
            }
            Entry::Fact(Fact::Moment(_, moment)) => self
                .at_broker(node, peer, message, moment)
                .or_else(|| self.at_client(node, peer, message, moment))?,
            Entry::Fact(_) => return None,
        })
    }

    fn at_broker(
        &self,
        node: NodeId,
        peer: Option<NodeId>,
        message: Message,
        moment: Moment,
    ) -> Option<Beat> {
        let (me, it, them) = (self.name(node), self.plan.message_name(message), self.name(peer));
        let copy = || {
            let is_again = self
                .earlier(message, |line, fact| {
                    line.node == node
                        && matches!(fact, Fact::Moment(_, Moment::Stored | Moment::Appended { .. }))
                })
                .is_some();
            if is_again { format!("a second copy of {it}") } else { it.clone() }
        };
        Some(match moment {
            Moment::Stored => {
                note(node, format!("{me} stores {}", copy()), format!("send {it}")).from(peer)
            }
            Moment::Appended { partition, sequence } => note(
                node,
                format!("{me} appends {} to partition {partition} as event {sequence}", copy()),
                format!("send {it}"),
            )
            .from(peer),
            Moment::Scheduled(delay) => {
                note(node, format!("{me} holds {it} back for {delay}"), format!("schedule {it}"))
                    .from(peer)
            }
            Moment::Forwarded { service } => note(
                self.plan.service_node(service),
                format!("{me} passes {it} on to {}", self.plan.design.services[service].name),
                format!("forward {it}"),
            )
            .from(node),
            Moment::DiscardedAsDuplicate => note(
                node,
                format!("{me} knows the id of {it}, and discards the copy"),
                format!("send {it}: discarded"),
            )
            .from(peer),
            Moment::Delivered { to, delivery } => {
                let fate = if self.deletes_on_receive(to) {
                    "deletes"
                } else if self.is_polled(node) {
                    "hides"
                } else {
                    "locks"
                };
                let count =
                    if delivery > 1 { format!(" (delivery {delivery})") } else { String::new() };
                note(
                    to,
                    format!("{me} hands {it} to {}{count} and {fate} it", self.name(to)),
                    format!("deliver {it}{count}"),
                )
                .from(node)
            }
            Moment::Settled(how) => {
                let verb = if self.is_polled(node) { "delete" } else { verb(how) };
                note(node, format!("{them} {verb}s {it}"), format!("{verb} {it}")).from(peer)
            }
            Moment::SettlementRefused(how) => note(
                node,
                format!("{them} tries to {} {it}, but no longer holds it", verb(how)),
                format!("{} {it}: lock lost", verb(how)),
            )
            .from(peer)
            .ominous(),
            Moment::LockRenewed => {
                note(node, format!("{them} renews the lock on {it}"), "renew").from(peer)
            }
            Moment::Hidden(time) => {
                note(node, format!("{them} hides {it} for {time}"), format!("hide for {time}"))
                    .from(peer)
            }
            Moment::LockExpired => note(
                node,
                format!("the lock on {it} expires{}", self.still_working(message, node)),
                format!("lock on {it} expires"),
            )
            .ominous(),
            Moment::Visible if self.holder(node, message).is_none() => {
                note(node, format!("{it} becomes visible"), format!("{it} visible"))
            }
            Moment::Visible => note(
                node,
                format!("{it} becomes visible again{}", self.still_working(message, node)),
                format!("{it} visible again"),
            )
            .ominous(),
            Moment::Expired => {
                note(node, format!("{it} expires in {me}"), format!("{it} expires")).ominous()
            }
            Moment::Pushed { attempt } => note(
                node,
                format!("{me} pushes {it} (attempt {attempt})"),
                format!("attempt {attempt} of {it}"),
            ),
            Moment::PushAnswered(answer) => note(
                node,
                format!("{me} is answered {} for {it}", answer.status()),
                format!("{} for {it}", answer.status()),
            )
            .from(peer),
            Moment::PushFailed(Answer::TimedOut) => note(
                node,
                format!(
                    "{me} stops waiting for an answer about {it}{}",
                    self.still_working(message, node)
                ),
                "no answer in time",
            )
            .ominous(),
            Moment::PushFailed(answer) => note(
                node,
                format!("{me} is answered {} for {it}", answer.status()),
                format!("{} for {it}", answer.status()),
            )
            .from(peer)
            .ominous(),
            Moment::LateAnswer { counted: true } => note(
                node,
                format!("{me} gets a late success for {it}, and tries no more"),
                "late success",
            )
            .from(peer),
            Moment::LateAnswer { counted: false } => note(
                node,
                format!("{me} gets a late success for {it}, and ignores it"),
                "late success, ignored",
            )
            .from(peer)
            .ominous(),
            _ => return None,
        })
    }

    fn at_client(
        &self,
        node: NodeId,
        peer: Option<NodeId>,
        message: Message,
        moment: Moment,
    ) -> Option<Beat> {
        let (me, it, them) = (self.name(node), self.plan.message_name(message), self.name(peer));
        Some(match moment {
            Moment::SendFailed(answer) => note(
                node,
                format!("for {me}, sending {it} has failed: {}", answer_text(answer)),
                format!("send failed: {}", answer_text(answer)),
            )
            .ominous(),
            Moment::RequestFailed(answer) => note(
                node,
                format!("{me}'s request about {it} fails: {}", answer_text(answer)),
                answer_text(answer),
            )
            .from(peer.filter(|_| answer != Answer::TimedOut))
            .ominous(),
            Moment::HandlerFinished => {
                note(node, format!("{me} finishes {it}"), format!("done with {it}"))
            }
            Moment::HandlerFailed { status } => {
                let status = if matches!(self.intake(node), Some(Intake::Push(_))) {
                    format!(" ({status})")
                } else {
                    String::new()
                };
                note(
                    node,
                    format!("the handler of {me} throws on {it}{status}"),
                    format!("throws on {it}"),
                )
                .ominous()
            }
            Moment::HandlerTimedOut => note(
                node,
                format!("{me} has worked on {it} for longer than its timeout"),
                "timeout",
            )
            .ominous(),
            Moment::WriteAbsorbed => Beat {
                tone: Tone::Good,
                ..note(
                    node,
                    format!("{me} has {it} already, and ignores another write"),
                    format!("write {it}: ignored"),
                )
                .from(peer)
            },
            Moment::FoundWritten => note(
                node,
                format!("{me} finds {it} in {them}, and skips it"),
                format!("{it} is there"),
            )
            .from(peer),
            Moment::FoundUnwritten => note(
                node,
                format!("{me} looks for {it} in {them}, and does not find it"),
                format!("{it} is not there"),
            )
            .from(peer),

            other => self.in_network(node, other, &format!(" about {it}"))?,
        })
    }

    pub fn in_network(&self, node: NodeId, moment: Moment, about: &str) -> Option<Beat> {
        let Moment::PacketLost { to, loss, what } = moment else { return None };
        let why = if loss == Loss::InTransit {
            format!("on its way to {}", self.name(to))
        } else {
            "because its receiver has died".into()
        };
        Some(
            note(node, format!("{what}{about} is lost {why}"), format!("{what} is lost")).ominous(),
        )
    }
}
