//! A swept setting as an axis.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::axes::Axis;
use super::canvas::shortened;
use crate::scenario::short_path;
use crate::study::PointRuns;

/// A setting with fewer values makes a line for each, and no axis.
const FEWEST_VALUES: usize = 3;
/// Of more than these, evenly spaced ones are kept.
const MOST_ON_A_LINE: usize = 300;
const MOST_ON_A_MAP: usize = 25;

#[derive(PartialEq, Eq, Hash)]
pub struct Setting {
    pub path: String,
    pub name: String,
    pub is_thinned: bool,
    /// Each with its position.
    values: BTreeMap<String, usize>,
}

impl Setting {
    /// The one or two settings of a variant with most values, in the order of the file.
    pub fn axes_of(points: &[PointRuns]) -> Vec<Self> {
        let paths = points[0].point.sweep.iter().map(|(path, _)| path.as_str());
        let values_of = |path| -> IndexSet<String> {
            points.iter().filter_map(|point| point.point.swept(path)).collect()
        };
        let mut found: Vec<_> =
            paths.clone().enumerate().map(|(order, path)| (order, path, values_of(path))).collect();
        found.retain(|(.., values)| values.len() >= FEWEST_VALUES);
        found.sort_by_key(|(.., values)| Reverse(values.len()));
        found.truncate(2);
        found.sort_by_key(|(order, ..)| *order);
        let most = if found.len() == 1 { MOST_ON_A_LINE } else { MOST_ON_A_MAP };
        let setting = |(_, path, values): (usize, _, IndexSet<String>)| {
            let (last, last_kept) = (values.len() - 1, values.len().min(most) - 1);
            let kept = (0..=last_kept).map(|rank| (values[rank * last / last_kept].clone(), rank));
            Self {
                path: String::from(path),
                name: shortened(short_path(path, paths.clone()), 44),
                is_thinned: last_kept < last,
                values: kept.collect(),
            }
        };
        found.into_iter().map(setting).collect()
    }

    /// `None` if the point's value was not kept.
    pub fn position(&self, point: &PointRuns) -> Option<f64> {
        self.values.get(&point.point.swept(&self.path)?).map(|&position| position as f64)
    }

    pub fn axis(&self) -> Axis {
        let mut values = Vec::from_iter(&self.values);
        values.sort_by_key(|(_, position)| **position);
        Axis::categories(values.into_iter().map(|(value, _)| shortened(value, 12)))
    }
}
