//! Simulates a changed design, and judges it against the goal and against the design as it was.

use toml::{Table, Value};

use super::Request;
use super::change::{self, Edit};
use crate::design::{Expectation, Metric, Test};
use crate::kernel::Delay;
use crate::ledger::Causes;
use crate::protocol::Moment;
use crate::reading::Problems;
use crate::scenario::{Point, Scenario, edit};
use crate::study::{self, Progress, Seeds, Statistic, Verdict};

/// The fates in which a message gets no effect. Moving it from one to another fixes nothing.
const DEAD_ENDS: [Metric; 4] =
    [Metric::Lost, Metric::DeadLettered, Metric::Rejected, Metric::Pending];

/// What the runs of one design came to.
#[derive(Clone)]
pub struct Summary {
    pub seeds: Seeds,
    pub verdict: Verdict,
    /// One for each expectation.
    pub results: Vec<Fared>,
    pub causes: Causes,
    pub stopped: Option<String>,
    statistics: Vec<Statistic>,
    moments: u64,
}

#[derive(Clone)]
pub struct Fared {
    pub expectation: Expectation,
    pub is_broken: bool,
    pub failed: u32,
    pub first_failure: Option<u64>,
    pub mean: Option<f64>,
    /// How far the mean is from the limit.
    pub gap: Option<f64>,
}

pub fn alone(point: &Point) -> Scenario {
    Scenario {
        title: String::new(),
        description: None,
        seeds: 1,
        points: vec![point.clone()],
        warnings: Vec::new(),
    }
}

/// Reads an edited document of `point`, without opening its files of measured times again.
pub fn read(request: &Request, point: &Point, document: Table) -> Result<Point, Problems> {
    read_spelled(request, point, document, &edit::samples)
}

fn read_spelled(
    request: &Request,
    point: &Point,
    document: Table,
    spell: &dyn Fn(&Delay) -> Value,
) -> Result<Point, Problems> {
    let mut point = point.clone();
    point.document = document;
    let name = format!("{}, with the goal in place", request.file.display());
    edit::read_with(&point.runtime, name.as_ref(), &point.portable_document(spell), &[])
}

impl Summary {
    pub fn of(point: &Point, seeds: Seeds, progress: Progress) -> Self {
        let scenario = alone(point);
        let runs = study::run(&scenario, seeds, progress).points.swap_remove(0);
        let results = runs.outcomes.iter().map(|outcome| {
            let Expectation { metric, sink, test, .. } = *outcome.expectation;
            let mean = runs.statistic(sink, metric).mean();
            let limit = match test {
                Test::Each { limit, share_of_owed: false, .. } => limit,
                Test::Each { limit, .. } => limit / 100.0 * runs.statistic(sink, Metric::Owed).max,
                Test::Some => 0.0,
            };
            Fared {
                expectation: outcome.expectation.clone(),
                is_broken: outcome.verdict(runs.stopped.is_some()) == Verdict::Fail,
                failed: outcome.failed,
                first_failure: outcome.first_failure.map(|(seed, _)| seed),
                mean,
                gap: mean.map(|mean| (mean - limit).abs()),
            }
        });
        Self {
            seeds,
            verdict: runs.verdict(),
            results: results.collect(),
            statistics: Metric::ALL.iter().map(|&metric| *runs.statistic(None, metric)).collect(),
            stopped: runs
                .stopped
                .as_ref()
                .map(|(seed, why)| format!("seed {seed} was stopped: {why}")),
            causes: runs.causes.clone(),
            moments: runs.moments,
        }
    }

    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.statistics[metric as usize].mean()
    }

    pub fn shows(&self, metric: Metric) -> bool {
        self.statistics[metric as usize].max > 0.0
    }

    /// Whether some run had a moment of this name.
    pub fn saw(&self, moment: &str) -> bool {
        debug_assert!(Moment::NAMES.contains(&moment), "{moment}");
        (0..).zip(Moment::NAMES).any(|(bit, name)| *name == moment && self.moments >> bit & 1 == 1)
    }

    pub fn broken(&self) -> impl Iterator<Item = &Fared> {
        self.results.iter().filter(|result| result.is_broken)
    }

    /// The range of means that luck could explain.
    fn usual(&self, metric: Metric) -> [f64; 2] {
        let statistic = &self.statistics[metric as usize];
        statistic.interval().unwrap_or([statistic.min, statistic.max])
    }

    pub fn has_more(&self, metric: Metric, than: &Self) -> bool {
        self.mean(metric).is_some_and(|mean| mean > than.usual(metric)[1])
    }

    /// The metric that shows that messages were got rid of, and not handled. A dead end that the
    /// goal puts a limit on is left to that limit.
    pub fn dodge(&self, before: &Self) -> Option<Metric> {
        let is_limited = |metric| {
            let mut goals = self.results.iter().map(|result| &result.expectation);
            goals.any(|goal| goal.metric == metric && goal.sink.is_none())
        };
        let owes_less =
            self.mean(Metric::Owed).is_some_and(|owed| owed < before.usual(Metric::Owed)[0]);
        let mut dead_ends = DEAD_ENDS.into_iter().filter(|&metric| !is_limited(metric));
        dead_ends
            .find(|&metric| self.has_more(metric, before))
            .or(owes_less.then_some(Metric::Owed))
    }
}

/// One design point under repair.
pub struct Bench<'a> {
    pub request: &'a Request<'a>,
    pub point: &'a Point,
    /// The point, with the goal as its expectations.
    pub aim: &'a Point,
    pub before: &'a Summary,
}

impl Bench<'_> {
    /// `None` if the reader refuses the result.
    pub fn changed<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Option<Point> {
        read(self.request, self.point, change::applied(&self.aim.document, edits)).ok()
    }

    /// Whether the reader takes the result. The range of measured times is enough to tell, and far quicker to read.
    pub fn allows<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> bool {
        read_spelled(
            self.request,
            self.point,
            change::applied(&self.aim.document, edits),
            &edit::range,
        )
        .is_ok()
    }

    pub fn run(&self, point: &Point, seeds: Seeds) -> Summary {
        Summary::of(point, seeds, self.request.progress)
    }
}
