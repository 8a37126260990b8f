//! The tables that set design points side by side.

use indexmap::IndexSet;

use super::document::{Cell, Table, Tone};
use super::numbers;
use crate::design::{Expectation, Metric, Test, Unit};
use crate::protocol::Cause;
use crate::scenario::{Point, short_path};
use crate::study::{Outcome, PointRuns, Runs, Statistic, Verdict};

/// What should not happen. All but the first two get a column only if some point has any.
pub const TROUBLES: [Metric; 6] = [
    Metric::Duplicates,
    Metric::Lost,
    Metric::DeadLettered,
    Metric::Pending,
    Metric::Rejected,
    Metric::Reordered,
];

pub fn swept_paths(points: &[Point]) -> IndexSet<&str> {
    points.iter().flat_map(|point| &point.sweep).map(|(path, _)| path.as_str()).collect()
}

/// The columns that tell points apart: the variant, and each swept setting.
pub struct Identities<'a> {
    has_variants: bool,
    /// Each swept path, and its heading.
    paths: Vec<(&'a str, &'a str)>,
}

impl<'a> Identities<'a> {
    pub fn of(points: &'a [Point]) -> Self {
        let paths = swept_paths(points);
        let heading = |&path: &&'a str| (path, short_path(path, paths.iter().copied()));
        Self {
            has_variants: points.iter().any(|point| point.variant.is_some()),
            paths: paths.iter().map(heading).collect(),
        }
    }

    pub fn table(&self) -> Table {
        Table::default().text_columns(
            self.has_variants
                .then_some("design")
                .into_iter()
                .chain(self.paths.iter().map(|&(_, heading)| heading)),
        )
    }

    pub fn row(&self, point: &Point, rest: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
        let value =
            |&(path, _): &(&str, &str)| point.swept(path).map_or(Tone::Quiet.on("-"), Cell::from);
        point
            .variant
            .clone()
            .map(Cell::from)
            .into_iter()
            .chain(self.paths.iter().map(value))
            .chain(rest)
            .collect()
    }
}

pub fn heading(metric: Metric) -> String {
    match metric {
        Metric::DeadLettered => "dead-lettered".into(),
        Metric::Cost => "cost a month".into(),
        _ => metric.name().replace('_', " "),
    }
}

/// The title of a chart of the metric.
pub fn caption(metric: Metric) -> String {
    let heading = heading(metric);
    let unit = if metric.unit() == Unit::Count { " per run" } else { "" };
    format!("{}{}{unit}", heading[..1].to_uppercase(), &heading[1..])
}

/// The points of each variant.
pub fn variants<'a>(runs: &'a Runs<'a>) -> impl Iterator<Item = &'a [PointRuns<'a>]> {
    runs.points.chunk_by(|one, other| one.point.variant == other.point.variant)
}

/// Such as ` at db`, for what concerns one sink.
pub fn at_sink(point: &Point, sink: Option<usize>) -> String {
    sink.map(|sink| format!(" at {}", point.design.sinks[sink].name)).unwrap_or_default()
}

/// For the end of a heading: which design it is about, if there are several.
pub fn of_design(point: &Point, points: usize) -> String {
    if points > 1 { format!(" ({})", point.label()) } else { String::new() }
}

pub fn stop_of(point: &PointRuns) -> Option<String> {
    point.stopped.as_ref().map(|(seed, why)| format!("seed {seed} was stopped, because {why}"))
}

pub fn verdict_cell(verdict: Verdict) -> Cell {
    match verdict {
        Verdict::Pass => Tone::Good.on("met"),
        Verdict::Inconclusive => Tone::Doubtful.on("inconclusive"),
        Verdict::Fail => Tone::Bad.on("BROKEN"),
    }
}

pub fn mean(point: &PointRuns, metric: Metric) -> Option<f64> {
    point.statistic(None, metric).mean()
}

/// What the scenario has an expectation about is what it was written to show.
pub fn expected_metrics<'a>(runs: &'a Runs<'a>) -> impl Iterator<Item = Metric> {
    let expectations = runs.points.iter().flat_map(|point| &point.point.expectations);
    expectations.filter(|expectation| !expectation.implied).map(|expectation| expectation.metric)
}

/// Whether its times leave out messages, since those never had an effect.
pub fn is_partial(point: &PointRuns) -> bool {
    mean(point, Metric::LatencyP50).is_some()
        && mean(point, Metric::Processed) < mean(point, Metric::Owed)
}

pub fn overview_metrics(runs: &Runs) -> Vec<Metric> {
    let occurs = |&metric: &Metric| {
        let repeats = |point: &PointRuns| {
            metric == Metric::DeadLetters
                && mean(point, metric) == mean(point, Metric::DeadLettered)
        };
        runs.points.iter().any(|point| point.statistic(None, metric).max > 0.0 && !repeats(point))
    };
    let rarer =
        TROUBLES.into_iter().chain([Metric::DeadLetters, Metric::Throttled, Metric::Filtered]);
    let has_cost = runs.points.iter().any(|point| mean(point, Metric::Cost).is_some());
    let asked = expected_metrics(runs).filter(|metric| *metric != Metric::Processed).filter(occurs);
    let metrics: IndexSet<Metric> = [Metric::Duplicates, Metric::Lost]
        .into_iter()
        .chain(rarer.filter(occurs))
        .chain([Metric::LatencyP50, Metric::LatencyP99])
        .chain(asked)
        .chain(has_cost.then_some(Metric::Cost))
        .collect();
    metrics.into_iter().collect()
}

pub fn overview(runs: &Runs) -> Table {
    let (identities, metrics) = (Identities::of(&runs.scenario.points), overview_metrics(runs));
    let has_verdict = |point: &PointRuns| !point.outcomes.is_empty() || point.stopped.is_some();
    // When all pass the headline says so, and the table has no width to spare.
    let is_judged = runs.points.iter().any(|point| point.verdict() != Verdict::Pass);
    let row = |point: &PointRuns| {
        let owed = mean(point, Metric::Owed).filter(|&owed| owed > 0.0);
        let processed = mean(point, Metric::Processed)
            .zip(owed)
            .map_or(Tone::Quiet.on("-"), |(done, owed)| numbers::percent(done, owed).into());
        let figure = |&metric: &Metric| {
            let text = numbers::value(metric.unit(), mean(point, metric));
            match mean(point, metric) {
                None => Tone::Quiet.on("-"),
                Some(0.0) => Tone::Quiet.on(text),
                _ if metric.unit() == Unit::Seconds && is_partial(point) => (text + "*").into(),
                _ => text.into(),
            }
        };
        let verdict = is_judged.then(|| {
            if has_verdict(point) { verdict_cell(point.verdict()) } else { Tone::Quiet.on("-") }
        });
        identities.row(
            point.point,
            [processed].into_iter().chain(metrics.iter().map(figure)).chain(verdict),
        )
    };
    (identities.table().number_columns(["processed"]))
        .number_columns(metrics.iter().map(|&metric| heading(metric)))
        .text_columns(is_judged.then_some("expectations"))
        .rows(runs.points.iter().map(row))
}

/// The causes of one point, commonest first within each metric.
pub fn causes_of(point: &PointRuns) -> Vec<(Metric, Cause, f64)> {
    // An entry for a message that had no effect is told as its fate already.
    let is_told = |metric, cause, count| {
        metric == Metric::DeadLetters
            && point.causes.get(&(Metric::DeadLettered, cause)) == Some(count)
    };
    let mut found: Vec<_> = point
        .causes
        .iter()
        .filter(|&(&(metric, cause), count)| !is_told(metric, cause, count))
        .collect();
    found.sort_by_key(|&(&(metric, _), &count)| (metric, std::cmp::Reverse(count)));
    found
        .into_iter()
        .map(|(&(metric, cause), &count)| (metric, cause, count as f64 / point.runs.len() as f64))
        .collect()
}

pub fn causes(runs: &Runs) -> Table {
    let identities = &Identities::of(&runs.scenario.points);
    let rows = runs.points.iter().flat_map(|point| {
        causes_of(point).into_iter().map(|(metric, cause, mean)| {
            identities.row(
                point.point,
                [heading(metric).into(), cause.name().into(), numbers::amount(mean).into()],
            )
        })
    });
    identities.table().text_columns(["what", "cause"]).number_columns(["per run"]).rows(rows)
}

pub fn meanings(causes: impl Iterator<Item = Cause>) -> Vec<String> {
    causes
        .collect::<IndexSet<_>>()
        .into_iter()
        .map(|cause| format!("{}: {}", cause.name(), cause.meaning()))
        .collect()
}

/// Such as `lost = 0` or `latency_p99 < 3m at db`.
pub fn claim(point: &Point, expectation: &Expectation) -> String {
    let sign = if expectation.text.starts_with(['<', '>', '=', '≤', '≥']) { "" } else { "= " };
    let place = at_sink(point, expectation.sink);
    format!(
        "{} {sign}{}{place}{}",
        expectation.metric.name(),
        expectation.text,
        if expectation.implied { " (implied)" } else { "" }
    )
}

/// Zero in every run is no proof, and this says how little it proves.
fn never_seen(statistic: &Statistic) -> String {
    let [_, most] = statistic.share_above_zero();
    format!(
        "none in {} (true share of runs at most {})",
        numbers::counted(statistic.runs as usize, "run"),
        numbers::share(most)
    )
}

pub fn evidence(point: &PointRuns, outcome: &Outcome) -> String {
    let Expectation { metric, sink, test, .. } = *outcome.expectation;
    let runs = numbers::counted(point.runs.len(), "run");
    let statistic = point.statistic(sink, metric);
    let [min, max] =
        [statistic.min, statistic.max].map(|value| numbers::value(metric.unit(), Some(value)));
    match (test, outcome.first_failure) {
        (Test::Some, _) => format!("seen in {} of {runs}", outcome.passed),
        (_, Some((seed, value))) => format!(
            "fails in {} of {runs}; seed {seed} has {}",
            outcome.failed,
            numbers::value(metric.unit(), value)
        ),
        _ if point.runs.is_empty() => "no run finished".into(),
        _ if statistic.max == 0.0 && TROUBLES.contains(&metric) => never_seen(statistic),
        _ if min == max => {
            format!("{max} in {}{runs}", if point.runs.len() > 1 { "all " } else { "" })
        }
        _ => format!("from {min} to {max} in {runs}"),
    }
}

pub fn expectations(runs: &Runs, wanted: impl Fn(Verdict) -> bool) -> Table {
    let (identities, wanted) = (&Identities::of(&runs.scenario.points), &wanted);
    let rows = runs.points.iter().flat_map(|point| {
        point.outcomes.iter().filter_map(move |outcome| {
            let verdict = Some(outcome.verdict(point.stopped.is_some()))
                .filter(|&verdict| wanted(verdict))?;
            let cells = [
                claim(point.point, outcome.expectation).into(),
                verdict_cell(verdict),
                evidence(point, outcome).into(),
            ];
            Some(identities.row(point.point, cells))
        })
    });
    identities.table().text_columns(["expectation", "result", "measured"]).rows(rows)
}
