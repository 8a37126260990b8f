//! One run, told in sentences and drawn as a sequence diagram.

mod diagram;
mod ending;
mod keys;
mod mermaid;
mod relevance;
mod sentences;
mod settings;
mod surroundings;
mod teller;

use super::comparison::{heading, meanings};
use super::document::{Block, Cell, Chart, Table, Tone};
use super::numbers::{amount, counted};
use crate::design::{Metric, Plan};
use crate::kernel::{NodeId, Time};
use crate::ledger::Books;
use crate::study::{Account, Focus, GUARANTEES, Luck, NamedDraw, Stage};

pub struct Story {
    beats: Vec<Beat>,
    bars: Vec<Bar>,
    /// Those that have a lifeline, in the order of the wiring.
    cast: Vec<(NodeId, String)>,
    ending: Vec<String>,
    causes: Vec<String>,
    settings: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct Beat {
    /// `None` once the run is over.
    time: Option<Time>,
    sentence: String,
    tone: Tone,
    /// The few words that the diagram has room for.
    label: String,
    node: NodeId,
    /// If set, the beat is an arrow from there to its node.
    from: Option<NodeId>,
}

/// Something that lasts from one beat to another.
struct Bar {
    kind: BarKind,
    node: NodeId,
    /// A message or a partition, and whose it is.
    subject: (u32, NodeId),
    first: usize,
    /// `None` if it outlasts the story.
    last: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BarKind {
    Run,
    Lock,
    Ownership,
}

impl Story {
    pub fn new(plan: &Plan, account: &Account) -> Self {
        let lines = relevance::lines(plan, account);
        let causes = relevance::causes(&lines);
        let (beats, bars) = teller::tell(plan, &lines);
        Self {
            cast: teller::cast(plan, &beats),
            beats,
            bars,
            ending: ending::sentences(plan, account),
            settings: settings::involved(plan, &causes),
            causes: meanings(causes.into_iter()),
        }
    }

    /// Up to the moment at which the trace's expectation is broken.
    pub fn of_trace(stage: &Stage, luck: &Luck) -> Self {
        Self::new(&stage.world.plan, &Account::of(stage, luck, Self::focus(stage)))
    }

    pub fn focus(stage: &Stage) -> Focus {
        stage.expectation().map_or(Focus::Anomalies, |expectation| {
            Focus::Metric(expectation.metric, expectation.sink)
        })
    }

    /// Each with its time, as in `60.005 s: the lock expires`.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.beats.iter().map(|beat| format!("{}: {}", clock(beat.time), beat.sentence))
    }

    /// How a replay differs from the trace: from its story `before` a change, and from its draws.
    pub fn divergence(&self, before: Option<&Self>, unused: &[NamedDraw]) -> Vec<String> {
        let (old, mut new) = (before.into_iter().flat_map(Self::sentences), self.sentences());
        let fork = old.map(|old| (old, new.next())).find(|(old, new)| Some(old) != new.as_ref());
        let fork = fork.map(|(old, new)| {
            let new = new.as_deref().unwrap_or("nothing more");
            format!(
                "The run diverges from the trace. \
                 The trace has \"{old}\" where this run has \"{new}\"."
            )
        });
        let luck = unused.first().map(|NamedDraw { part, what, message, .. }| {
            let about = message.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
            let draws = counted(unused.len(), "draw");
            format!(
                "The run diverges from the trace's luck: {draws} no longer came about as \
                 recorded, first \"{what}\" of {part}{about}."
            )
        });
        fork.into_iter().chain(luck).collect()
    }

    pub fn words(&self) -> Vec<Block> {
        let row = |beat: &Beat| vec![Cell::from(clock(beat.time)), beat.tone.on(&beat.sentence)];
        let mut blocks = vec![Block::Table(
            Table::default()
                .number_columns(["time"])
                .text_columns(["what happens"])
                .rows(self.beats.iter().map(row)),
        )];
        let causes = self.causes.iter().map(|cause| format!("Cause: {cause}."));
        let settings = (!self.settings.is_empty())
            .then(|| format!("Settings involved: {}.", self.settings.join("; ")));
        let remarks: Vec<String> =
            self.ending.iter().cloned().chain(causes).chain(settings).collect();
        blocks.extend((!remarks.is_empty()).then_some(Block::List(remarks)));
        blocks
    }

    pub fn diagram(&self, file: impl Into<String>) -> Chart {
        Chart { file: file.into(), title: "Sequence diagram".into(), svg: diagram::svg(self) }
    }

    pub fn mermaid(&self) -> String {
        mermaid::source(self)
    }
}

/// What the whole run came to, for a story that follows only some of its messages.
pub fn totals(books: &Books) -> String {
    let anomalies = GUARANTEES
        .into_iter()
        .chain([Metric::Rejected])
        .filter(|&metric| books.total.raw(metric) > 0);
    let counts: Vec<String> = anomalies
        .map(|metric| format!("{} {}", heading(metric), amount(books.total.raw(metric) as f64)))
        .collect();
    let summary = if counts.is_empty() {
        "nothing went wrong, so this is the slowest".into()
    } else {
        format!("{}. This is one for each cause", counts.join(", "))
    };
    format!(
        "Of {} in all, {summary}. Follow any with --message.",
        counted(books.total.raw(Metric::Published) as usize, "message")
    )
}

/// Seconds with milliseconds for the first ten minutes, and then as a clock shows them.
fn clock(time: Option<Time>) -> String {
    let Some(millis) = time.map(|time| time.0 / Time::millis(1).0) else {
        return "in the end".into();
    };
    let (seconds, millis) = (millis / 1000, millis % 1000);
    match seconds {
        0..600 => format!("{seconds}.{millis:03} s"),
        _ => format!("{}:{:02}:{:02}.{millis:03}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
