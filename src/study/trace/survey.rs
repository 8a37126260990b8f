//! A first look at a run: when messages were published, when faults struck, and what went wrong.

use rustc_hash::FxHashMap;

use super::{Luck, Played, Stage};
use crate::design::{Message, Metric, Plan};
use crate::kernel::{NodeId, Time};
use crate::ledger::Entry;
use crate::protocol::{Cause, Fact, Moment};
use crate::study::Line;

const CULPRITS_PER_CAUSE: usize = 4;

#[derive(Default)]
pub struct Survey {
    pub published: Vec<Option<Time>>,
    pub strikes: Vec<Strike>,
    /// The first few for each metric and cause, and under `LatencyMax` the slowest.
    pub culprits: Vec<Culprit>,
    /// By target, producer and key: the latest message that has had an effect.
    leaders: FxHashMap<(usize, usize, u32), Message>,
    slowest: Option<(Time, Culprit)>,
}

#[derive(Clone, Copy)]
pub struct Strike {
    pub fault: usize,
    /// The first node that it struck.
    pub node: NodeId,
    pub at: Time,
    pub lasts: Option<Time>,
}

#[derive(Clone)]
pub struct Culprit {
    pub metric: Metric,
    pub cause: Option<Cause>,
    /// The message, and for a reordering the one that overtook it.
    pub messages: Vec<Message>,
    pub at: Time,
}

impl Survey {
    /// With a sink, only what goes wrong there counts.
    pub fn of(stage: &Stage, luck: &Luck, sink: Option<usize>) -> (Self, Played) {
        Self::over(&stage.world.plan, sink, |take| stage.play(luck, take, &mut |_| {}))
    }

    /// `play` hands over each line of the run.
    pub fn over<T>(
        plan: &Plan,
        sink: Option<usize>,
        play: impl FnOnce(&mut dyn FnMut(Line)) -> T,
    ) -> (Self, T) {
        let mut survey = Self::default();
        let played = play(&mut |line| survey.take(plan, sink, line));
        survey.culprits.extend(survey.slowest.take().map(|(_, culprit)| culprit));
        (survey, played)
    }

    /// The first message that the metric counts, or for `Processed` lacks. Or else the slowest.
    pub fn first_culprit(&self, metric: Metric) -> Option<&Culprit> {
        let is_unprocessed = |culprit: &&Culprit| {
            matches!(
                culprit.metric,
                Metric::Lost | Metric::Pending | Metric::DeadLettered | Metric::Rejected
            )
        };
        let missing =
            self.culprits.iter().filter(is_unprocessed).filter(|_| metric == Metric::Processed);
        self.culprits_of(metric).chain(missing).chain(self.culprits_of(Metric::LatencyMax)).next()
    }

    pub fn culprits_of(&self, metric: Metric) -> impl Iterator<Item = &Culprit> + Clone {
        let metric = if matches!(metric, Metric::LatencyP50 | Metric::LatencyP99) {
            Metric::LatencyMax
        } else {
            metric
        };
        self.culprits.iter().filter(move |culprit| culprit.metric == metric)
    }

    fn take(&mut self, plan: &Plan, sink: Option<usize>, Line { time: at, entry, .. }: Line) {
        let is_watched = |target: usize| sink.is_none_or(|sink| plan.targets[target].sink == sink);
        let culprit =
            |metric, cause, message| Culprit { metric, cause, messages: vec![message], at };
        match entry {
            Entry::Fact(Fact::Published(message)) => {
                // Not sized in advance, since the run may yet be refused as too large.
                let position = message.0 as usize;
                self.published.resize(self.published.len().max(position + 1), None);
                self.published[position] = Some(at);
            }
            Entry::Fact(Fact::DeadLettered { message, cause, .. }) => {
                self.note(culprit(Metric::DeadLetters, Some(cause), message))
            }
            Entry::Fact(Fact::Moment(_, Moment::FaultBegan { fault, node }))
                if self.strikes.last().is_none_or(|last| (last.fault, last.at) != (fault, at)) =>
            {
                self.strikes.push(Strike { fault, node, at, lasts: None });
            }
            Entry::Fact(Fact::Moment(_, Moment::FaultEnded { fault, node })) => {
                let open = self.strikes.iter_mut().rev().take(1000).filter(|strike| {
                    (strike.fault, strike.node, strike.lasts) == (fault, node, None)
                });
                open.last().into_iter().for_each(|strike| strike.lasts = Some(at - strike.at));
            }
            Entry::Fate { message, target, fate, cause } if is_watched(target) => {
                self.note(culprit(fate.metric(), cause, message))
            }
            Entry::Effect { message, target, duplicate, reordered } if is_watched(target) => {
                let published = self.published.get(message.0 as usize).copied().flatten();
                let latency = at - published.unwrap_or_default();
                if duplicate.is_some() {
                    self.note(culprit(Metric::Duplicates, duplicate, message));
                } else if self.slowest.as_ref().is_none_or(|(longest, _)| latency > *longest) {
                    self.slowest = Some((latency, culprit(Metric::LatencyMax, None, message)));
                }
                let Some(key) = plan.key_of(message) else { return };
                let leader =
                    self.leaders.entry((target, plan.origin(message).0, key)).or_insert(message);
                *leader = message.max(*leader);
                if reordered {
                    let messages = vec![message, *leader];
                    self.note(Culprit { messages, ..culprit(Metric::Reordered, None, message) });
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, culprit: Culprit) {
        let alike = || {
            self.culprits
                .iter()
                .filter(|other| (other.metric, other.cause) == (culprit.metric, culprit.cause))
        };
        if alike().count() < CULPRITS_PER_CAUSE
            && alike().all(|other| other.messages != culprit.messages)
        {
            self.culprits.push(culprit);
        }
    }
}
