//! Stacked bars, one for each design: what became of messages, and why.

use indexmap::IndexMap;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Gallery;
use super::canvas::{
    BLUE, COLOURS, INK, Legend, PANEL_WIDTH, QUIET, VERMILION, fill, panel, width_of, wrapped,
    write,
};
use crate::design::Metric;
use crate::report::comparison::{causes_of, heading, mean, variants};
use crate::report::document::Chart;
use crate::report::numbers::{amount, percent};
use crate::study::{PointRuns, Runs};

/// Beyond this, the points of a sweep share their variant's bar.
const MOST_BARS: usize = 16;
const FATES: [(Metric, RGBColor); 5] = [
    (Metric::Processed, RGBColor(176, 203, 222)),
    (Metric::Pending, BLUE),
    (Metric::DeadLettered, COLOURS[1]),
    (Metric::Rejected, COLOURS[6]),
    (Metric::Lost, VERMILION),
];

struct Bar {
    name: String,
    /// One for each entry of the legend.
    lengths: Vec<f64>,
    figure: String,
}

fn groups<'a>(runs: &'a Runs<'a>) -> Option<Vec<(String, &'a [PointRuns<'a>])>> {
    let groups: Vec<_> = if runs.points.len() <= MOST_BARS {
        runs.points.chunks(1).map(|one| (one[0].point.label(), one)).collect()
    } else {
        let name = |points: &[PointRuns]| match points.len() {
            1 => points[0].point.label(),
            count => format!("{}, mean of {count} settings", points[0].point.variant_name()),
        };
        variants(runs).map(|points| (name(points), points)).collect()
    };
    (groups.len() <= 2 * MOST_BARS).then_some(groups)
}

fn chart(file: &str, title: &str, legend: &Legend, bars: &[Bar]) -> Chart {
    let names: Vec<_> = bars.iter().map(|bar| wrapped(&bar.name, 58, 2)).collect();
    let height = names.iter().map(|lines| 24 + 15 * lines.len() as i32).sum::<i32>() + 6;
    let longest = bars.iter().map(|bar| bar.lengths.iter().sum()).fold(0.0, f64::max);
    let room = PANEL_WIDTH - 28 - bars.iter().map(|bar| width_of(&bar.figure)).max().unwrap_or(0);
    panel(file, title, legend, height, |area| {
        let mut y = 0;
        for (bar, lines) in bars.iter().zip(&names) {
            for line in lines {
                y += 15;
                write(area, line, (4, y - 3), HPos::Left, INK)?;
            }
            let mut x = 4;
            for (length, (_, colour)) in
                bar.lengths.iter().zip(legend).filter(|(length, _)| **length > 0.0)
            {
                // One loss in a million must still show.
                let width = ((length / longest * f64::from(room)).round() as i32).max(2);
                fill(area, (x, y + 6), (x + width, y + 20), *colour)?;
                x += width;
            }
            write(area, &bar.figure, (if x > 4 { x + 6 } else { x }, y + 13), HPos::Left, QUIET)?;
            y += 24;
        }
        Ok(())
    })
}

pub fn draw_fates(runs: &Runs, gallery: &mut Gallery) {
    let Some(chart) = fates(runs) else { return };
    gallery.charts.push(chart);
    // These two have no causes to explain them.
    let meanings = [
        (Metric::Pending, "Pending: still held, at the end, by something that would deliver it."),
        (Metric::Rejected, "Rejected: the producer never learned that its send succeeded."),
    ];
    let occurs = |fate| runs.points.iter().any(|point| mean(point, fate) > Some(0.0));
    let notes = meanings.into_iter().filter(|&(fate, _)| occurs(fate));
    gallery.notes.extend(notes.map(|(_, meaning)| meaning.into()));
}

pub fn draw_causes(runs: &Runs, gallery: &mut Gallery) {
    gallery.charts.extend(causes(runs));
}

/// A cause is coloured like its fate in the chart beside it, for as long as such colours last.
fn colours_of(metrics: impl Iterator<Item = Metric>) -> Vec<RGBColor> {
    let mut free = COLOURS.to_vec();
    let take = |metric| {
        let [blue, orange, green, pink, vermilion, sky, black, yellow] = COLOURS;
        let liked = match metric {
            Metric::Lost => [vermilion, pink, black],
            Metric::Duplicates => [blue, green, sky],
            _ => [orange, yellow, black],
        };
        let best = liked.iter().find_map(|liked| free.iter().position(|other| other == liked));
        free.remove(best.unwrap_or(free.len() - 1))
    };
    metrics.take(COLOURS.len()).map(take).collect()
}

/// `None` if everything was processed.
fn fates(runs: &Runs) -> Option<Chart> {
    let total = |points: &[PointRuns], metric| {
        points.iter().filter_map(|point| mean(point, metric)).sum::<f64>()
    };
    let met: Vec<_> =
        FATES.into_iter().filter(|&(fate, _)| total(&runs.points, fate) > 0.0).collect();
    met.iter().find(|(fate, _)| *fate != Metric::Processed)?;
    let bar = |(name, points)| {
        let owed = total(points, Metric::Owed);
        let lengths =
            met.iter().map(|&(fate, _)| total(points, fate) / owed.max(f64::MIN_POSITIVE));
        let figure =
            if owed > 0.0 { percent(total(points, Metric::Processed), owed) } else { "-".into() };
        Bar { name, lengths: lengths.collect(), figure }
    };
    let bars: Vec<Bar> = groups(runs)?.into_iter().map(bar).collect();
    let legend = met.iter().map(|&(fate, colour)| (heading(fate), colour)).collect();
    Some(chart("fates.svg", "Fates, and the share processed", &legend, &bars))
}

fn causes(runs: &Runs) -> Option<Chart> {
    let mut kinds: IndexMap<_, f64> = IndexMap::new();
    for (metric, cause, mean) in runs.points.iter().flat_map(causes_of) {
        *kinds.entry((metric, cause)).or_default() += mean;
    }
    kinds.first()?;
    kinds.sort_by(|_, one, _, other| other.total_cmp(one));
    let mut names: Vec<String> = kinds
        .keys()
        .map(|&(metric, cause)| format!("{}: {}", heading(metric), cause.name()))
        .collect();
    if names.len() > COLOURS.len() {
        names.splice(COLOURS.len() - 1.., ["other causes".into()]);
    }
    let bar = |(name, points): (String, &[PointRuns])| {
        let mut lengths = vec![0.0; names.len()];
        for (metric, cause, mean) in points.iter().flat_map(causes_of) {
            let series = kinds.get_index_of(&(metric, cause)).unwrap_or(0).min(names.len() - 1);
            lengths[series] += mean / points.len() as f64;
        }
        Bar { name, figure: amount(lengths.iter().sum()), lengths }
    };
    let bars: Vec<Bar> = groups(runs)?.into_iter().map(bar).collect();
    let legend =
        names.into_iter().zip(colours_of(kinds.keys().map(|&(metric, _)| metric))).collect();
    Some(chart("causes.svg", "Causes, in messages per run", &legend, &bars))
}
