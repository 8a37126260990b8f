//! One metric over two swept settings.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Frame, X_LABELS_HEIGHT};
use super::canvas::{INK, QUIET, fill, panel, width_of, write};
use super::setting::Setting;
use crate::design::Metric;
use crate::report::comparison::{caption, mean};
use crate::report::document::Chart;
use crate::report::numbers;
use crate::study::PointRuns;

const NONE: RGBColor = RGBColor(244, 246, 249);
const LIGHTEST: RGBColor = RGBColor(208, 226, 242);
const DARKEST: RGBColor = RGBColor(8, 62, 125);

/// One hue from light to dark, which needs no colour vision. Zero stands apart.
fn shade(share: f64) -> RGBColor {
    let mix = |light: u8, dark: u8| {
        (f64::from(light) + share * (f64::from(dark) - f64::from(light))) as u8
    };
    match share > 0.0 {
        true => RGBColor(
            mix(LIGHTEST.0, DARKEST.0),
            mix(LIGHTEST.1, DARKEST.1),
            mix(LIGHTEST.2, DARKEST.2),
        ),
        false => NONE,
    }
}

/// `most` gets the darkest shade, so that maps side by side share their scale.
pub fn heat_map(
    file: String,
    name: &str,
    metric: Metric,
    [rows, columns]: [&Setting; 2],
    points: &[&PointRuns],
    most: f64,
) -> Chart {
    let (x, y) = (columns.axis(), rows.axis());

    let row_height = if y.ticks.len() > 10 { 16 } else { 30 };
    let frame = Frame {
        x: &x,
        y: &y,
        left: y.margin(),
        top: 24,
        bottom: 24 + row_height * y.ticks.len() as i32,
    };
    let figure = |value| numbers::value(metric.unit(), Some(value));
    let legend = [0.0, 0.5, 1.0].map(|share| (figure(share * most), shade(share)));
    let title =
        if name.is_empty() { caption(metric) } else { format!("{}: {name}", caption(metric)) };
    panel(file, &title, &legend, frame.bottom + X_LABELS_HEIGHT, |area| {
        write(area, &rows.name, (4, 12), HPos::Left, QUIET)?;
        frame.label_y(area)?;
        frame.label_x(area, &columns.name)?;
        points.iter().try_for_each(|point| {
            let cell = columns.position(point).zip(rows.position(point));
            let Some(((column, row), value)) = cell.zip(mean(point, metric)) else { return Ok(()) };
            let share = value / most;
            let (from, to) = (frame.at(column - 0.5, row + 0.5), frame.at(column + 0.5, row - 0.5));
            fill(area, from, (to.0 - 1, to.1 - 1), shade(share))?;
            if width_of(&figure(value)) < to.0 - from.0 {
                let ink = if share > 0.52 { WHITE } else { INK };
                write(area, &figure(value), frame.at(column, row), HPos::Center, ink)?;
            }
            Ok(())
        })
    })
}
