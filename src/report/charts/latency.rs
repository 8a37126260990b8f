//! How soon messages take effect, over all runs.

use plotters::prelude::*;

use super::axes::{Axis, Frame, X_LABELS_HEIGHT};
use super::canvas::{COLOURS, Legend, colour, panel, stroke};
use super::{Gallery, selection};
use crate::design::Metric;

use crate::report::comparison::mean;
use crate::report::numbers::amount;
use crate::study::{PointRuns, Runs};

type Curve = Vec<(f64, f64)>;

/// The share is of all owed pairs, so a line that never gets to 100% shows what never arrived.
fn curve(point: &PointRuns) -> Curve {
    let owed: u64 = point.runs.iter().map(|(_, metrics)| metrics.raw(Metric::Owed)).sum();
    let mut arrived = 0;
    let steps = point.latencies.bins().flat_map(|(end, count)| {
        arrived += count;
        [arrived - count, arrived]
            .map(|arrived| (libm::log10(end.as_seconds()), 100.0 * arrived as f64 / owed as f64))
    });
    steps.collect()
}

fn share_at(curve: &Curve, time: f64) -> f64 {
    curve[..curve.partition_point(|&(at, _)| at <= time)].last().map_or(0.0, |&(_, share)| share)
}

/// Whether much of the climb of one line would lie under the other.
fn is_covered(one: &Curve, other: &Curve, x: &Axis) -> bool {
    const SAMPLES: u32 = 300;
    let step = (x.range.end - x.range.start) / f64::from(SAMPLES);
    let times = (0..=SAMPLES).map(|sample| x.range.start + step * f64::from(sample));
    let climb =
        times.filter(|&time| share_at(one, time) > 1.0 && share_at(one, time - step) < 99.0);
    let is_near = |&time: &f64| {
        let near = share_at(other, time - step) - 1.0..=share_at(other, time + step) + 1.0;
        near.contains(&share_at(one, time - step).midpoint(share_at(one, time)))
    };
    2 * climb.clone().filter(is_near).count() > climb.count()
}

/// Whether they stay within about a pixel of each other, and both or neither get to 100%.
fn coincide(one: &Curve, other: &Curve) -> bool {
    let is_complete = |curve| share_at(curve, f64::MAX) == 100.0;
    let is_near =
        |&(time, _): &(f64, f64)| (share_at(one, time) - share_at(other, time)).abs() < 0.5;
    is_complete(one) == is_complete(other) && one.iter().chain(other).all(is_near)
}

/// Lines that coincide would hide one another, so they share a line and a name.
fn lines(runs: &Runs) -> Vec<(String, Curve)> {
    let is_charted =
        |point: &&PointRuns| point.activity.is_some() && mean(point, Metric::Owed) > Some(0.0);
    let charted: Vec<_> = runs.points.iter().filter(is_charted).collect();
    let mut groups: Vec<(Vec<&PointRuns>, Curve)> = Vec::new();
    for (point, line) in charted.iter().map(|&point| (point, curve(point))) {
        match groups.iter_mut().find(|(_, other)| coincide(other, &line)) {
            Some((points, _)) => points.push(point),
            None => groups.push((vec![point], line)),
        }
    }
    let name = |points: &[&PointRuns]| {
        let first = &points[0].point.variant;
        let is_of_variant = |other: &&&PointRuns| other.point.variant == *first;
        let of_variant = runs.points.iter().filter(|other| other.point.variant == *first).count();
        match (first, points.len()) {
            (_, 2..) if points.len() == runs.points.len() => "every design".into(),
            (_, 2..) if points.len() == charted.len() => "every design that is shown".into(),
            (Some(variant), count @ 2..)
                if count == of_variant && points.iter().filter(is_of_variant).count() == count =>
            {
                variant.clone()
            }
            _ => points.iter().map(|point| point.point.label()).collect::<Vec<_>>().join("; "),
        }
    };
    groups.into_iter().map(|(points, line)| (name(&points), line)).collect()
}

pub fn draw(runs: &Runs, gallery: &mut Gallery) {
    let lines = lines(runs);
    let times = lines.iter().flat_map(|(_, points)| points).map(|&(time, _)| time);
    let Some((least, most)) = times.clone().reduce(f64::min).zip(times.reduce(f64::max)) else {
        return;
    };
    let x = Axis::logarithmic_time(least, most);
    let y = Axis::linear(100.0, 5, |share| format!("{}%", amount(share)));
    let frame = Frame { x: &x, y: &y, left: y.margin(), top: 10, bottom: 220 };
    let chart = |(number, lines): (u32, &[(String, Curve)])| {
        let legend: Legend = lines
            .iter()
            .map(|(name, _)| name.clone())
            .zip((0..).map(colour))
            .filter(|_| runs.points.len() > 1)
            .collect();
        let (file, title) =
            (format!("latency-{number}.svg"), "Share processed within a given time");
        panel(file, title, &legend, frame.bottom + X_LABELS_HEIGHT, |area| {
            frame.rule_y(area)?;
            frame.label_x(area, "time since publishing (logarithmic)")?;
            lines.iter().enumerate().try_for_each(|(number, (_, points))| {
                // A line is wider than those drawn over it, so that it still shows.
                let above =
                    lines[number + 1..].iter().filter(|(_, other)| is_covered(points, other, &x));
                let width = 2 + 3 * above.count().min(2) as u32;
                let last = (x.range.end, points.last().map_or(0.0, |&(_, share)| share));
                let path = frame.path(
                    [(x.range.start, 0.0)].into_iter().chain(points.iter().copied()).chain([last]),
                );
                stroke(area, path, colour(number).stroke_width(width))
            })
        })
    };
    let per_panel = lines.len().div_ceil(lines.len().div_ceil(COLOURS.len()));
    gallery.charts.extend((1..).zip(lines.chunks(per_panel)).map(chart));
    let note = "The chart of latency pools all runs, and a line that stops short of 100% shows what never had its effect.";
    gallery.notes.push(note.to_owned() + &selection(runs));
}
