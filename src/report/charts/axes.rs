//! Scales with round ticks, and the frame that turns values into pixels.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Drawn, GRID, PANEL_WIDTH, Pixel, QUIET, stroke, width_of, write};
use crate::report::numbers::amount;

/// The room that [`Frame::label_x`] takes.
pub const X_LABELS_HEIGHT: i32 = 44;

#[derive(Clone)]
pub struct Axis {
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

/// Each of the digits times each power of ten, rising.
fn round_numbers(digits: &[f64]) -> impl Iterator<Item = f64> {
    (-6..18).flat_map(move |power| {
        digits.iter().map(move |digit| digit * libm::pow(10.0, f64::from(power)))
    })
}

/// Two or more ticks that enclose these logarithms of seconds: so many of each unit, rising.
fn ticks_around(least: f64, most: f64, counts: [&[u32]; 5]) -> Vec<(f64, String)> {
    let units = [("ms", 0.001), ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];
    let year = ("y", 365.0 * 86_400.0);
    let all = [(("µs", 1e-6), &[1][..])]
        .into_iter()
        .chain(units.into_iter().zip(counts))
        .chain([(year, &[1, 20][..])]);
    let ticks: Vec<_> = all
        .flat_map(|((unit, length), counts)| {
            counts.iter().map(move |&count| {
                (libm::log10(f64::from(count) * length), format!("{count} {unit}"))
            })
        })
        .collect();
    let first = ticks.iter().rposition(|(tick, _)| *tick < least).unwrap_or(0).min(ticks.len() - 2);
    let last = ticks.iter().position(|(tick, _)| *tick > most).unwrap_or(ticks.len() - 1);
    ticks[first..=last.max(first + 1)].to_vec()
}

impl Axis {
    fn stepped(step: f64, most: f64, label: impl Fn(f64) -> String) -> Self {
        let count = (most / step).ceil().max(1.0) as u32;
        let values = (0..=count).map(|tick| f64::from(tick) * step);
        Self {
            range: 0.0..f64::from(count) * step,
            ticks: values.map(|value| (value, label(value))).collect(),
        }
    }

    /// From zero to a round number, in at most `steps` round steps.
    pub fn linear(most: f64, steps: u32, label: impl Fn(f64) -> String) -> Self {
        let step = round_numbers(&[1.0, 2.0, 5.0])
            .find(|step| most > 0.0 && most / step <= f64::from(steps));
        Self::stepped(step.unwrap_or(1.0), most, label)
    }

    /// For a low strip, which has no height to spare: zero and a round number just above `most`.
    pub fn tight(most: f64) -> Self {
        let top = round_numbers(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0])
            .find(|&top| most > 0.0 && top >= most);
        Self::stepped(top.unwrap_or(1.0), most, amount)
    }

    /// From zero to `most` seconds, in steps that a clock would show.
    pub fn time(most: f64) -> Self {
        const SIXTIETHS: &[f64] = &[1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0];
        let units = [
            ("ms", 0.001, &[1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0][..]),
            ("s", 1.0, SIXTIETHS),
            ("min", 60.0, SIXTIETHS),
            ("h", 3600.0, &[1.0, 2.0, 3.0, 6.0, 12.0]),
        ];
        let label = |unit, length| {
            move |seconds: f64| match seconds {
                0.0 => "0".to_owned(),
                _ => format!("{} {unit}", amount(seconds / length)),
            }
        };
        for (unit, length, steps) in units {
            if let Some(step) = steps.iter().find(|&step| most / (step * length) <= 5.0) {
                return Self::stepped(step * length, most, label(unit, length));
            }
        }
        let days = Self::linear((most / 86_400.0).max(3.0), 5, amount).ticks[1].0;
        Self::stepped(days * 86_400.0, most, label("d", 86_400.0))
    }

    /// Its values, and the two given, are logarithms of seconds.
    pub fn logarithmic_time(least: f64, most: f64) -> Self {
        const MOST_FINE_TICKS: usize = 6;
        let fine = [
            &[1, 2, 5, 10, 20, 50, 100, 200, 500][..],
            &[1, 2, 5, 10, 20, 30],
            &[1, 2, 5, 10, 20, 30],
            &[1, 2, 6, 12],
            &[1, 2, 7, 14, 30, 90],
        ];
        let coarse = [&[1, 10, 100][..], &[1, 10], &[1, 10], &[1], &[1, 30]];
        let [fine, coarse] = [fine, coarse].map(|counts| ticks_around(least, most, counts));
        let ticks = if fine.len() <= MOST_FINE_TICKS { fine } else { coarse };
        Self { range: ticks[0].0..ticks[ticks.len() - 1].0, ticks }
    }

    /// The `n`th label stands at `n`.
    pub fn categories(labels: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(labels).collect();
        Self { range: -0.5..ticks.len() as f64 - 0.5, ticks }
    }

    /// The room that its labels take on the left of a frame.
    pub fn margin(&self) -> i32 {
        14 + self.ticks.iter().map(|(_, label)| width_of(label)).max().unwrap_or(0)
    }
}

pub struct Frame<'a> {
    pub x: &'a Axis,
    pub y: &'a Axis,
    pub left: i32,
    pub top: i32,
    pub bottom: i32,
}

impl Frame<'_> {
    pub const RIGHT: i32 = PANEL_WIDTH - 26;

    /// What lies outside the frame is put on its edge.
    pub fn at(&self, x: f64, y: f64) -> Pixel {
        let scale = |value: f64, range: &Range<f64>, from: i32, to: i32| {
            let share = ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0);
            from + (share * f64::from(to - from)).round() as i32
        };
        (
            scale(x, &self.x.range, self.left, Self::RIGHT),
            scale(y, &self.y.range, self.bottom, self.top),
        )
    }

    /// Leaves out the points that add nothing at this size.
    pub fn path(&self, points: impl IntoIterator<Item = (f64, f64)>) -> Vec<Pixel> {
        let mut path: Vec<Pixel> = Vec::new();
        for next in points.into_iter().map(|(x, y)| self.at(x, y)) {
            if let [.., first, middle] = path[..] {
                let heading =
                    |from: Pixel, to: Pixel| ((to.0 - from.0).signum(), (to.1 - from.1).signum());
                let is_straight = first.0 == next.0 || first.1 == next.1;
                if is_straight && heading(first, middle) == heading(middle, next) {
                    path.pop();
                }
            }
            if path.last() != Some(&next) {
                path.push(next);
            }
        }
        path
    }

    pub fn label_y(&self, area: &Area) -> Drawn {
        self.y.ticks.iter().try_for_each(|(value, label)| {
            write(area, label, (self.left - 6, self.at(0.0, *value).1), HPos::Right, QUIET)
        })
    }

    pub fn rule_y(&self, area: &Area) -> Drawn {
        for (value, _) in &self.y.ticks {
            let (_, y) = self.at(0.0, *value);
            stroke(area, [(self.left, y), (Self::RIGHT, y)], GRID)?;
        }
        self.label_y(area)
    }

    /// A label that would touch the one before it is left out.
    pub fn label_x(&self, area: &Area, name: &str) -> Drawn {
        let mut taken = i32::MIN;
        for (value, label) in &self.x.ticks {
            let ((x, _), half) = (self.at(*value, 0.0), width_of(label) / 2);
            if x - half > taken {
                stroke(area, [(x, self.bottom), (x, self.bottom + 4)], QUIET)?;
                write(area, label, (x, self.bottom + 14), HPos::Center, QUIET)?;
                taken = x + half + 3;
            }
        }
        write(area, name, ((self.left + Self::RIGHT) / 2, self.bottom + 32), HPos::Center, QUIET)
    }

    /// Shades what lies between the outline and zero. Its edge keeps a narrow peak in sight.
    pub fn shade(&self, area: &Area, outline: &[(f64, f64)], colour: RGBColor) -> Drawn {
        let [first, last] =
            [outline.first(), outline.last()].map(|end| end.map(|&(x, _)| (x, 0.0)));
        let path = self.path(first.into_iter().chain(outline.iter().copied()).chain(last));
        area.draw(&Polygon::new(path.clone(), colour.filled()))?;
        stroke(area, path, colour)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_ticked_as_a_clock_would_be() {
        let labels = |most| {
            Axis::time(most)
                .ticks
                .into_iter()
                .map(|(_, label)| label)
                .collect::<Vec<_>>()
                .join(", ")
        };
        assert_eq!(labels(70.0), "0, 15 s, 30 s, 45 s, 60 s, 75 s");
        assert_eq!(labels(500.0), "0, 2 min, 4 min, 6 min, 8 min, 10 min");
        assert_eq!(labels(7.0 * 86_400.0), "0, 2 d, 4 d, 6 d, 8 d");
    }
}
