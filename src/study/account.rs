//! The part of one run's history that concerns a few of its messages.

use std::collections::BTreeMap;

use super::{Line, Luck, Played, Stage, Survey};
use crate::design::{FeedId, Message, Metric, Place, Plan};
use crate::ledger::Entry;
use crate::protocol::{Fact, Holding, Moment};

/// A run of up to so many messages is told whole.
const FEW: u64 = 5;
const MOST_LINES: usize = 200_000;
const MOST_NAMED: usize = 5;

#[derive(Clone, Copy)]
pub enum Focus {
    Message(Message),
    /// What makes this metric rise, at one sink or at any.
    Metric(Metric, Option<usize>),
    /// One message for each way in which something went wrong.
    Anomalies,
}

pub struct Account {
    pub focus: Focus,
    pub messages: Vec<Message>,
    /// Theirs, and those that concern no one message.
    pub lines: Vec<Line>,
    /// Their copies at the end.
    pub held: Vec<Holding>,
    /// By feed and whether it is the dead letters: how many copies were left, and the first few.
    pub stores: BTreeMap<(u16, bool), (u64, Vec<Message>)>,
    pub played: Played,
}

fn chosen(stage: &Stage, luck: &Luck, focus: Focus) -> Vec<Message> {
    let count = stage.point.design.messages();
    let mut messages = match focus {
        Focus::Message(message) => vec![message],
        _ if count <= FEW => (0..count as u32).map(Message).collect(),
        Focus::Metric(metric, sink) => {
            let (survey, _) = Survey::of(stage, luck, sink);
            survey
                .first_culprit(metric)
                .map_or(vec![Message(0)], |culprit| culprit.messages.clone())
        }
        Focus::Anomalies => {
            let (mut culprits, mut told) = (Survey::of(stage, luck, None).0.culprits, Vec::new());
            let has_worse = culprits.iter().any(|culprit| culprit.metric != Metric::LatencyMax);
            culprits.retain(|culprit| {
                let is_new = !told.contains(&culprit.cause)
                    && (!has_worse || culprit.metric != Metric::LatencyMax);
                told.push(culprit.cause);
                is_new
            });
            culprits.into_iter().take(3).flat_map(|culprit| culprit.messages).collect()
        }
    };
    messages.sort_unstable();
    messages.dedup();
    messages
}

impl Account {
    pub fn of(stage: &Stage, luck: &Luck, focus: Focus) -> Self {
        let messages = chosen(stage, luck, focus);
        Self::about(&stage.world.plan, focus, messages, |take, held| stage.play(luck, take, held))
    }

    /// `play` hands over each line of the run, and each copy that is left at its end.
    pub fn about(
        plan: &Plan,
        focus: Focus,
        messages: Vec<Message>,
        play: impl FnOnce(&mut dyn FnMut(Line), &mut dyn FnMut(Holding)) -> Played,
    ) -> Self {
        let is_whole = messages.len() as u64 == plan.design.messages();
        let (mut lines, mut held, mut stores) =
            (Vec::new(), Vec::new(), BTreeMap::<_, (u64, Vec<_>)>::new());
        // By hub and partition: the sequence numbers of their events, until a checkpoint passes them.
        let mut unchecked = Vec::new();
        let mut is_kept = |line: &Line| match (line.message(), line.entry) {
            (Some(message), entry) if messages.contains(&message) => {
                if let Entry::Fact(Fact::Moment(_, Moment::Appended { partition, sequence })) =
                    entry
                {
                    unchecked.push((partition, sequence));
                }
                true
            }
            (Some(_), _) => false,
            _ if is_whole => true,
            (
                _,
                Entry::Fact(Fact::Moment(
                    _,
                    Moment::Checkpointed { partition, next, backwards, .. },
                )),
            ) => {
                unchecked
                    .extract_if(.., |&mut (own, sequence)| own == partition && sequence < next)
                    .count()
                    > 0
                    || backwards
            }
            (_, Entry::Fact(Fact::Moment(_, moment))) => !matches!(
                moment,
                Moment::Throttled
                    | Moment::RequestFailed(_)
                    | Moment::PacketLost { .. }
                    | Moment::LockRenewed
            ),
            _ => true,
        };
        let take = &mut |line: Line| {
            if is_kept(&line)
                && (lines.len() < MOST_LINES || matches!(line.entry, Entry::Fate { .. }))
            {
                lines.push(line);
            }
        };
        let note = &mut |holding| {
            let (message, store) = match holding {
                Holding::Live(message, Place::Feed(FeedId(feed))) => (message, Some((feed, false))),
                Holding::Live(message, _) => (message, None),
                Holding::DeadLetter(message, FeedId(feed), _) => (message, Some((feed, true))),
            };
            held.extend(messages.contains(&message).then_some(holding));
            if let Some((count, first)) = store.map(|store| stores.entry(store).or_default()) {
                *count += 1;
                first.extend((first.len() < MOST_NAMED).then_some(message));
            }
        };
        let played = play(take, note);
        Self { focus, messages, lines, held, stores, played }
    }
}
