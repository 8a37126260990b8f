//! Decides each guarantee: by simulation at full size, then by searching a cut-down copy.

mod cut;
mod graph;
mod inquiry;
mod judge;
mod miniature;
mod reductions;
mod sampling;

pub use graph::{Graph, Vertex};
use inquiry::Inquiry;
pub use judge::GUARANTEES;
pub use miniature::Miniature;

use super::runs::{PointRuns, run_points};
use super::{Progress, Seeds, Trace, Verdict};
use crate::design::{Expectation, Metric, Test};
use crate::protocol::Cause;
use crate::scenario::{Point, Scenario};

pub struct Checks<'a> {
    pub scenario: &'a Scenario,
    pub points: Vec<CheckedPoint<'a>>,
}

pub struct CheckedPoint<'a> {
    pub point: &'a Point,
    pub cuts: Vec<String>,
    pub out_of_reach: Vec<String>,
    pub states: u64,
    pub guarantees: Vec<Guarantee>,
    /// `None` for an expectation that `check` cannot decide.
    pub expectations: Vec<(&'a Expectation, Option<Verdict>)>,
    /// Each with its sink, where an expectation about that sink needed a search of its own.
    pub by_sink: Vec<(usize, Guarantee)>,
}

#[derive(Clone)]
pub struct Guarantee {
    pub metric: Metric,
    pub decision: Decision,
}

#[derive(Clone)]
pub enum Decision {
    Holds,
    Violated { causes: Vec<Cause>, trace: Trace },
    Inconclusive(String),
}

impl CheckedPoint<'_> {
    pub fn verdict(&self) -> Verdict {
        let undecided = self
            .guarantees
            .iter()
            .any(|guarantee| matches!(guarantee.decision, Decision::Inconclusive(_)));
        let expected = self.expectations.iter().filter_map(|(_, verdict)| *verdict).max();
        expected.unwrap_or(if undecided { Verdict::Inconclusive } else { Verdict::Pass })
    }

    /// What decides an expectation, and the sink that it is about if it is not about all.
    pub fn guarantee_of(&self, expectation: &Expectation) -> Option<(Option<usize>, &Guarantee)> {
        let own = self
            .by_sink
            .iter()
            .filter(|(sink, _)| Some(*sink) == expectation.sink)
            .map(|(sink, guarantee)| (Some(*sink), guarantee));
        own.chain(self.guarantees.iter().map(|guarantee| (None, guarantee)))
            .find(|(_, guarantee)| guarantee.metric == expectation.metric)
    }

    /// Only "never" and "sometimes" can be decided, and only about a guarantee.
    fn judge(&mut self, expectation: &Expectation, inquiry: &mut Inquiry) -> Option<Verdict> {
        let Expectation { metric, sink, test, .. } = *expectation;
        let is_never =
            test != Test::Some && test.passes(Some(0.0), 1) && !test.passes(Some(1.0), u64::MAX);
        let (_, overall) =
            self.guarantee_of(expectation).filter(|_| is_never || test == Test::Some)?;
        if let Some(sink) = sink.filter(|_| {
            self.point.design.sinks.len() > 1 && !matches!(overall.decision, Decision::Holds)
        }) {
            self.by_sink.push((sink, inquiry.decide(Some(sink), &[metric]).pop()?));
        }
        Some(match &self.guarantee_of(expectation)?.1.decision {
            Decision::Inconclusive(_) => Verdict::Inconclusive,
            decision if matches!(decision, Decision::Holds) == is_never => Verdict::Pass,
            _ => Verdict::Fail,
        })
    }
}

impl Checks<'_> {
    pub fn verdict(&self) -> Verdict {
        self.points.iter().map(CheckedPoint::verdict).fold(Verdict::Pass, Verdict::max)
    }
}

pub fn check<'a>(scenario: &'a Scenario, seeds: Seeds, progress: Progress) -> Checks<'a> {
    let runs = run_points(&scenario.points, seeds, &|_| {});
    Checks { scenario, points: runs.iter().map(|runs| check_point(runs, progress)).collect() }
}

pub fn check_point<'a>(runs: &PointRuns<'a>, progress: Progress) -> CheckedPoint<'a> {
    let (point, miniature) = (runs.point, Miniature::new(runs.point));
    let mut inquiry = Inquiry::new(runs, &miniature, progress);
    let (cuts, out_of_reach) = miniature
        .as_ref()
        .map(|small| (small.cut.cuts.clone(), small.cut.out_of_reach.clone()))
        .unwrap_or_default();
    let guarantees = inquiry.decide(None, &GUARANTEES);
    let mut checked = CheckedPoint {
        point,
        cuts,
        out_of_reach,
        states: 0,
        guarantees,
        expectations: Vec::new(),
        by_sink: Vec::new(),
    };
    for expectation in &point.expectations {
        let verdict = checked.judge(expectation, &mut inquiry);
        checked.expectations.push((expectation, verdict));
    }
    CheckedPoint { states: inquiry.states, ..checked }
}
