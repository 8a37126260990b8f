//! Simulates every point over the seeds, in parallel, and sums up in a fixed order.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::simulate::simulate;
use super::{Finished, Progress, Seeds, Statistic, Verdict};
use crate::design::{Expectation, Metric, Test};
use crate::ledger::{Activity, Books, Causes, Histogram, Metrics};
use crate::scenario::{Point, Scenario};
use crate::world::World;

/// Bounds the memory that finished runs take while they wait to be summed.
const RUNS_PER_ROUND: usize = 2048;
/// More charts over time than this would go unread.
const MOST_CHARTED: usize = 12;

pub struct Runs<'a> {
    pub scenario: &'a Scenario,
    pub seeds: Seeds,
    pub points: Vec<PointRuns<'a>>,
}

pub struct PointRuns<'a> {
    pub point: &'a Point,
    /// Each run's seed and metrics.
    pub runs: Vec<(u64, Metrics)>,
    /// One for each sink and then one for all together, each by metric.
    statistics: Vec<[Statistic; Metric::ALL.len()]>,
    pub causes: Causes,
    /// A bit for each kind of moment that occurred in some run.
    pub moments: u64,
    pub latencies: Histogram,
    /// Of the first run, if the point is one of those that are charted.
    pub activity: Option<Box<Activity>>,
    pub outcomes: Vec<Outcome<'a>>,
    /// The first seed whose run had to be stopped, and why. Later seeds are left out.
    pub stopped: Option<(u64, String)>,
}

/// How an expectation fared.
pub struct Outcome<'a> {
    pub expectation: &'a Expectation,
    pub passed: u32,
    pub failed: u32,
    /// The first seed that failed, and its value.
    pub first_failure: Option<(u64, Option<f64>)>,
}

impl Outcome<'_> {
    pub fn verdict(&self, cut_short: bool) -> Verdict {
        match (self.expectation.test, cut_short) {
            (Test::Some, _) if self.passed > 0 => Verdict::Pass,
            (Test::Each { .. }, _) if self.failed > 0 => Verdict::Fail,
            (_, true) => Verdict::Inconclusive,
            (Test::Some, false) => Verdict::Fail,
            (Test::Each { .. }, false) => Verdict::Pass,
        }
    }
}

impl<'a> PointRuns<'a> {
    fn new(point: &'a Point) -> Self {
        let outcome =
            |expectation| Outcome { expectation, passed: 0, failed: 0, first_failure: None };
        Self {
            point,
            runs: Vec::new(),
            statistics: vec![Default::default(); point.design.sinks.len() + 1],
            causes: Causes::new(),
            moments: 0,
            latencies: Histogram::default(),
            activity: None,
            outcomes: point.expectations.iter().map(outcome).collect(),
            stopped: None,
        }
    }

    fn add(&mut self, seed: u64, books: Books) {
        for (statistics, metrics) in
            self.statistics.iter_mut().zip(books.sinks.iter().chain([&books.total]))
        {
            for (statistic, &metric) in statistics.iter_mut().zip(Metric::ALL) {
                metrics.get(metric).into_iter().for_each(|value| statistic.add(value));
            }
        }
        for outcome in &mut self.outcomes {
            if books.meets(outcome.expectation) {
                outcome.passed += 1;
            } else {
                outcome.failed += 1;
                let value = books.metrics_for(outcome.expectation).get(outcome.expectation.metric);
                outcome.first_failure.get_or_insert((seed, value));
            }
        }
        books
            .causes
            .into_iter()
            .for_each(|(cause, count)| *self.causes.entry(cause).or_default() += count);
        self.moments |= books.moments;
        self.latencies.merge(&books.latencies);
        self.activity = self.activity.take().or(books.activity);
        self.runs.push((seed, books.total));
    }

    /// For one sink, or with `None` for all together.
    pub fn statistic(&self, sink: Option<usize>, metric: Metric) -> &Statistic {
        &self.statistics[sink.unwrap_or(self.statistics.len() - 1)][metric as usize]
    }

    pub fn verdict(&self) -> Verdict {
        let least = if self.stopped.is_some() { Verdict::Inconclusive } else { Verdict::Pass };
        self.outcomes
            .iter()
            .map(|outcome| outcome.verdict(self.stopped.is_some()))
            .fold(least, Verdict::max)
    }
}

impl Runs<'_> {
    pub fn verdict(&self) -> Verdict {
        self.points.iter().map(PointRuns::verdict).fold(Verdict::Pass, Verdict::max)
    }
}

pub fn run<'a>(scenario: &'a Scenario, seeds: Seeds, progress: Progress) -> Runs<'a> {
    run_rest(scenario, seeds, &Finished::default(), progress)
}

/// Makes only the runs that are not finished, and those that charts are drawn from.
pub fn run_rest<'a>(
    scenario: &'a Scenario,
    seeds: Seeds,
    finished: &Finished,
    progress: Progress,
) -> Runs<'a> {
    Runs {
        scenario,
        seeds,
        points: sum_up(&scenario.points, seeds, &charted(&scenario.points), finished, progress),
    }
}

pub fn run_points<'a>(points: &'a [Point], seeds: Seeds, progress: Progress) -> Vec<PointRuns<'a>> {
    sum_up(points, seeds, &[], &Finished::default(), progress)
}

/// Every point if there are few; else both ends of each variant's sweep, or just its last point.
fn charted(points: &[Point]) -> Vec<usize> {
    let differs = |one: usize, other: usize| {
        points.get(other).is_none_or(|other| other.variant != points[one].variant)
    };
    let (is_first, is_last) =
        (|at: usize| differs(at, at.wrapping_sub(1)), |at| differs(at, at + 1));
    let mut chosen: Vec<usize> = (0..points.len()).collect();
    if chosen.len() > MOST_CHARTED {
        chosen.retain(|&at| is_first(at) || is_last(at));
    }
    if chosen.len() > MOST_CHARTED {
        chosen.retain(|&at| is_last(at));
    }
    chosen.truncate(MOST_CHARTED);
    chosen
}

fn sum_up<'a>(
    points: &'a [Point],
    seeds: Seeds,
    charted: &[usize],
    finished: &Finished,
    progress: Progress,
) -> Vec<PointRuns<'a>> {
    let mut summaries: Vec<PointRuns> = points.iter().map(PointRuns::new).collect();
    let one_run = |point: usize, world: &World, offset: u64| {
        let is_charted = offset == 0 && charted.contains(&point);
        let run = || {
            simulate(&points[point], world, seeds.nth(offset), |ledger| {
                if is_charted { ledger.with_activity() } else { ledger }
            })
        };
        finished.get(point, offset).filter(|_| !is_charted).unwrap_or_else(run)
    };
    each_run(
        points,
        tasks(points.len(), seeds),
        &one_run,
        progress,
        &mut |point, offset, books| match (&mut summaries[point], books) {
            (PointRuns { stopped: Some(_), .. }, _) => {}
            (summary, Ok(books)) => summary.add(seeds.nth(offset), books),
            (summary, Err(why)) => summary.stopped = Some((seeds.nth(offset), why)),
        },
    );
    summaries
}

/// Each point with each position among the seeds.
pub(super) fn tasks(points: usize, seeds: Seeds) -> impl Iterator<Item = (usize, u64)> {
    (0..points)
        .flat_map(move |point| (0..u64::from(seeds.count)).map(move |offset| (point, offset)))
}

/// Runs the tasks in parallel, and hands their results over in order.
pub(super) fn each_run(
    points: &[Point],
    tasks: impl Iterator<Item = (usize, u64)>,
    run: &(impl Fn(usize, &World, u64) -> Result<Books, String> + Sync),
    progress: Progress,
    take: &mut (impl FnMut(usize, u64, Result<Books, String>) + Send),
) {
    let worlds: Vec<World> =
        points.par_iter().map(|point| World::new(point.design.clone())).collect();
    // Skipping the seeds after a stopped run saves time and changes nothing, since they are left out.
    let first_stopped: Vec<AtomicU64> = points.iter().map(|_| AtomicU64::new(u64::MAX)).collect();
    let one_run = |(point, offset): (usize, u64)| {
        let books = (offset < first_stopped[point].load(Ordering::Relaxed))
            .then(|| run(point, &worlds[point], offset));
        if let Some(Err(_)) = books {
            first_stopped[point].fetch_min(offset, Ordering::Relaxed);
        }
        progress(1);
        Some((point, offset, books?))
    };
    let (mut tasks, mut done) = (tasks.peekable(), Vec::new());
    while tasks.peek().is_some() || !done.is_empty() {
        let round: Vec<_> = tasks.by_ref().take(RUNS_PER_ROUND).collect();
        let hand_over =
            || done.into_iter().for_each(|(point, offset, books)| take(point, offset, books));
        (_, done) = rayon::join(hand_over, || {
            round.into_par_iter().with_max_len(8).filter_map(one_run).collect()
        });
    }
}
