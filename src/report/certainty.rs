//! How far the figures of a report can be trusted.

use super::comparison::{Identities, TROUBLES, heading, is_partial, overview_metrics};
use super::document::{Block, Cell};
use super::numbers::{self, counted, share};
use crate::design::{Metric, Unit};
use crate::study::{PointRuns, Runs};

pub fn partial_latency_note(runs: &Runs) -> Option<Block> {
    let note = "* Times cover only what was processed. The rest never had its effect.";
    runs.points.iter().any(is_partial).then(|| Block::Note(note.into()))
}

pub fn cost_note(runs: &Runs) -> Option<Block> {
    let note = "Cost is for the messaging services alone, if this load went on all month.";
    overview_metrics(runs).contains(&Metric::Cost).then(|| Block::Note(note.into()))
}

pub fn zero_note(runs: &Runs) -> Option<Block> {
    let statistics = runs.points.iter().flat_map(|point| {
        [Metric::Duplicates, Metric::Lost].map(|metric| point.statistic(None, metric))
    });
    let weakest =
        statistics.filter(|one| one.runs > 0 && one.max == 0.0).min_by_key(|one| one.runs)?;
    Some(Block::Note(format!(
        "A 0 means none in {}: with 95% confidence, it happens in at most {} of runs. Use brokerlab check to learn whether it ever can.",
        counted(weakest.runs as usize, "run"),
        share(weakest.share_above_zero()[1])
    )))
}

fn figures(point: &PointRuns, metric: Metric) -> [String; 5] {
    let (statistic, show) =
        (point.statistic(None, metric), |value| numbers::value(metric.unit(), Some(value)));
    let range =
        |[low, high]: [String; 2]| if low == high { low } else { format!("{low} to {high}") };
    let affected = match metric.unit() {
        Unit::Count if TROUBLES.contains(&metric) => {
            format!(
                "{} of {} ({})",
                statistic.runs_above_zero,
                statistic.runs,
                range(statistic.share_above_zero().map(share))
            )
        }
        _ => String::new(),
    };
    [
        heading(metric),
        numbers::value(metric.unit(), statistic.mean()),
        statistic.interval().map_or("-".into(), |ends| range(ends.map(show))),
        range([statistic.min, statistic.max].map(show)),
        affected,
    ]
}

/// A figure that reads the same in every run needs no interval. A trouble has its share of runs.
fn is_uncertain(point: &PointRuns, metric: Metric) -> bool {
    let statistic = point.statistic(None, metric);
    let show = |value| numbers::value(metric.unit(), Some(value));
    statistic.runs > 1
        && statistic.max > 0.0
        && (TROUBLES.contains(&metric) || show(statistic.min) != show(statistic.max))
}

/// How sure each figure of the overview is, apart from its zeros.
pub fn spread(runs: &Runs) -> Option<Block> {
    let (identities, metrics) = (&Identities::of(&runs.scenario.points), &overview_metrics(runs));
    let rows = runs.points.iter().flat_map(|point| {
        let seen = metrics.iter().filter(|&&metric| is_uncertain(point, metric));
        seen.map(|&metric| identities.row(point.point, figures(point, metric).map(Cell::from)))
    });
    let mut table = (identities.table().text_columns(["metric"]))
        .number_columns(["mean", "95% interval", "least to most", "runs with any (95%)"])
        .rows(rows);
    if table.rows.iter().all(|row| row.last().is_some_and(|affected| affected.text.is_empty())) {
        table.columns.pop();
        table.rows.iter_mut().for_each(|row| _ = row.pop());
    }
    let note = "The interval is Student's for the mean, and is too narrow for what few runs show; the share of runs has Wilson's. Both cover chance alone, and no error in a model. A figure that is not here is the same in every run.";
    (!table.rows.is_empty()).then(|| {
        Block::folded(
            "From run to run: intervals and extremes",
            [Block::Note(note.into()), Block::Table(table)],
        )
    })
}
