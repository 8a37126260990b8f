//! A sweep as lines with confidence bands for one setting, and as heat maps for two.

use indexmap::{IndexMap, IndexSet};
use plotters::prelude::*;

use super::Gallery;
use super::axes::{Axis, Frame, X_LABELS_HEIGHT};
use super::canvas::{COLOURS, Legend, colour, panel, stroke};
use super::heat_map::heat_map;
use super::setting::Setting;
use crate::design::{Metric, Unit};
use crate::report::comparison::{TROUBLES, caption, expected_metrics, mean, variants};
use crate::report::document::Chart;
use crate::report::numbers::{self, amount};

use crate::study::{PointRuns, Runs};

const MOST_HEAT_MAPS: usize = 8;
const MOST_METRICS: usize = 4;
const MOST_CHARTS: usize = 16;

/// By name: the points that differ only along the axes.
type Series<'a> = IndexMap<String, Vec<&'a PointRuns<'a>>>;

fn families<'a>(runs: &'a Runs<'a>) -> IndexMap<Vec<Setting>, Series<'a>> {
    let mut families: IndexMap<_, Series> = IndexMap::new();
    for points in variants(runs) {
        let settings = Setting::axes_of(points);
        let paths: Vec<&str> = settings.iter().map(|setting| setting.path.as_str()).collect();
        let names: Vec<String> =
            points.iter().map(|point| point.point.label_without(&paths)).collect();
        let family = families.entry(settings).or_default();
        for (name, point) in names.into_iter().zip(points) {
            family.entry(name).or_default().push(point);
        }
    }
    families
}

/// What the scenario expects comes first. A metric that never changes makes no chart.
fn metrics(runs: &Runs, family: &Series) -> Vec<Metric> {
    let wanted: IndexSet<Metric> =
        expected_metrics(runs).chain(TROUBLES).chain([Metric::LatencyP99]).collect();
    let changes = |&metric: &Metric| {
        family
            .values()
            .any(|points| points.iter().any(|point| mean(point, metric) != mean(points[0], metric)))
    };
    wanted.into_iter().filter(changes).take(MOST_METRICS).collect()
}

fn lines(
    file: String,
    metric: Metric,
    setting: &Setting,
    series: &[(&String, &Vec<&PointRuns>)],
) -> Chart {
    let statistics =
        series.iter().flat_map(|(_, points)| *points).map(|point| point.statistic(None, metric));
    let least = statistics.clone().filter_map(|one| one.mean()).fold(f64::MAX, f64::min);
    let most = statistics
        .filter_map(|one| one.interval().map(|[_, high]| high).or(one.mean()))
        .fold(0.0, f64::max);
    let is_logarithmic = metric.unit() == Unit::Seconds && least > 0.0 && most > 100.0 * least;
    let scaled = |value: f64| if is_logarithmic { libm::log10(value) } else { value };
    let y = match metric.unit() {
        _ if is_logarithmic => Axis::logarithmic_time(scaled(least), scaled(most)),
        Unit::Seconds => Axis::time(most),
        Unit::Count => Axis::linear(most, 5, amount),
        unit => Axis::linear(most, 5, |value| numbers::value(unit, Some(value))),
    };
    let x = setting.axis();
    let frame = Frame { x: &x, y: &y, left: y.margin(), top: 10, bottom: 210 };
    let names = series.iter().map(|(name, _)| (*name).clone());
    let legend: Legend =
        names.zip((0..).map(colour)).filter(|(name, _)| !name.is_empty()).collect();
    let title = caption(metric) + if is_logarithmic { " (logarithmic)" } else { "" };
    panel(file, &title, &legend, frame.bottom + X_LABELS_HEIGHT, |area| {
        frame.rule_y(area)?;
        frame.label_x(area, &setting.name)?;
        for (number, (_, points)) in series.iter().enumerate() {
            let trace = |value: &dyn Fn(&PointRuns) -> Option<f64>| -> Vec<_> {
                let pixel = |point: &&PointRuns| {
                    Some(frame.at(setting.position(point)?, scaled(value(point)?)))
                };
                points.iter().filter_map(pixel).collect()
            };
            let [low, high] = [0, 1]
                .map(|end| trace(&|point| Some(point.statistic(None, metric).interval()?[end])));
            let band: Vec<_> = low.into_iter().chain(high.into_iter().rev()).collect();
            area.draw(&Polygon::new(band, colour(number).mix(0.2)))?;
            let means = trace(&|point| mean(point, metric));
            stroke(area, means.clone(), colour(number).stroke_width(2))?;
            // Later dots are smaller, so that lines which coincide can all be seen.
            let radius = 2 + (series.len() - 1 - number).min(4) as i32;
            for &pixel in means.iter().filter(|_| means.len() <= 20) {
                area.draw(&Circle::new(
                    pixel,
                    radius.max(3 - number as i32),
                    colour(number).filled(),
                ))?;
            }
        }
        Ok(())
    })
}

pub fn draw(runs: &Runs, gallery: &mut Gallery) {
    let charts = &mut gallery.charts;
    let (mut has_bands, mut is_thinned) = (false, false);
    let file = |charts: &[Chart]| format!("sweep-{}.svg", charts.len() + 1);
    for (settings, family) in &families(runs) {
        let (metrics, series) = (metrics(runs, family), family.iter().collect::<Vec<_>>());
        is_thinned |= settings.iter().any(|setting| setting.is_thinned);
        has_bands |= settings.len() == 1 && !metrics.is_empty();
        match &settings[..] {
            [setting] => {
                for metric in metrics {
                    for some in
                        series.chunks(COLOURS.len()).take(MOST_CHARTS.saturating_sub(charts.len()))
                    {
                        charts.push(lines(file(charts), metric, setting, some));
                    }
                }
            }
            [rows, columns] => {
                for &metric in metrics.iter().take((MOST_HEAT_MAPS / series.len()).clamp(1, 2)) {
                    let means = family.values().flatten().filter_map(|point| mean(point, metric));
                    let most = means.fold(0.0, f64::max);
                    for (name, points) in
                        series.iter().take(MOST_CHARTS.saturating_sub(charts.len()))
                    {
                        charts.push(heat_map(
                            file(charts),
                            name,
                            metric,
                            [rows, columns],
                            points,
                            most,
                        ));
                    }
                }
            }
            _ => {}
        }
    }
    let sentences = [
        Some("Means over the runs."),
        has_bands.then_some("A band is the 95% interval of its line."),
        Some("Swept values are evenly spaced, whatever their size."),
        is_thinned.then_some("There are too many to show, so an even sample stands for them."),
    ];
    gallery.notes.push(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "));
}
