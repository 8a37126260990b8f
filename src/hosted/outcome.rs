//! What a hosted run came to, and the story of what went wrong in it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::design::{Expectation, Metric, Test};
use crate::kernel::NodeId;
use crate::ledger::Books;
use crate::protocol::{Cause, Holding};
use crate::report::story::Story;
use crate::report::{claim, numbers};
use crate::study::{self, Account, Culprit, Focus, Line, Played, Stage, Survey};

/// How often a service returned each error.
pub type Exits = BTreeMap<(NodeId, String), usize>;

/// One run, as the ledger judged it.
#[must_use = "a run fails a test only through an assertion, such as `assert_expectations`"]
pub struct Outcome {
    pub(super) stage: Arc<Stage>,
    pub(super) seed: u64,
    pub(super) books: Books,
    pub(super) lines: Vec<Line>,
    pub(super) held: Vec<Holding>,
    pub(super) exits: Exits,
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metrics = Metric::ALL.iter().filter_map(|&one| Some((one.name(), self.metric(one)?)));
        f.debug_map().entries(metrics).finish()
    }
}

impl Outcome {
    /// Over all sinks, with times in seconds. `None` for a time or a rate if nothing was processed.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        self.books.total.get(metric)
    }

    /// What was behind the duplicates, losses or dead letters, commonest first.
    pub fn causes(&self, metric: Metric) -> Vec<Cause> {
        study::causes(&self.books, metric)
    }

    /// Each expectation that the run broke, the story of the first, and how to replay it.
    ///
    /// One run cannot break an expectation of `"some"`.
    pub fn failure(&self) -> Option<String> {
        let broken: Vec<_> = self.decidable().filter(|one| !self.books.meets(one)).collect();
        let mut lines: Vec<String> = broken.iter().map(|one| self.complaint(one)).collect();
        lines.extend(self.story(broken.first()?));
        for ((node, error), &count) in &self.exits {
            let name = self.stage.world.plan.node_name(*node);
            lines.push(format!("{name} exited {}: {error}", numbers::counted(count, "time")));
        }
        lines.push(format!("Replay it with MADSIM_TEST_SEED={}", self.seed));
        Some(lines.join("\n"))
    }

    /// Panics with the [`failure`](Self::failure), or if the scenario expects nothing.
    #[track_caller]
    pub fn assert_expectations(&self) {
        assert!(
            self.decidable().next().is_some(),
            "the scenario has no [expect] table, so there is nothing to assert"
        );
        if let Some(failure) = self.failure() {
            panic!("{failure}");
        }
    }

    fn decidable(&self) -> impl Iterator<Item = &Expectation> {
        self.stage.point.expectations.iter().filter(|one| one.test != Test::Some)
    }

    fn complaint(&self, expectation: &Expectation) -> String {
        let metric = expectation.metric;
        let found = numbers::value(metric.unit(), self.books.metrics_for(expectation).get(metric));
        format!("Expected {}, but it was {found}.", claim(&self.stage.point, expectation))
    }

    /// It names no settings, since most of a consumer's are up to the service.
    fn story(&self, &Expectation { metric, sink, .. }: &Expectation) -> Vec<String> {
        let plan = &self.stage.world.plan;
        let (survey, ()) =
            Survey::over(plan, sink, |take| self.lines.iter().copied().for_each(take));
        let Some(Culprit { messages, cause, .. }) = survey.first_culprit(metric).cloned() else {
            return Vec::new();
        };
        let account = Account::about(plan, Focus::Metric(metric, sink), messages, |take, held| {
            self.lines.iter().copied().for_each(take);
            self.held.iter().copied().for_each(held);
            Played { books: Ok(self.books.clone()), unused: Vec::new() }
        });
        let story = Story::new(plan, &account);
        let cause = cause.map(|cause| format!("Cause: {}: {}.", cause.name(), cause.meaning()));
        story.sentences().map(|sentence| format!("  {sentence}")).chain(cause).collect()
    }
}
