//! The charts of a report. Each is a panel narrow enough for a phone, and two fit side by side.

mod axes;
mod bars;
pub(super) mod canvas;
mod heat_map;
mod latency;
mod outline;
mod over_time;
mod setting;
mod sweep;
mod topology;

use super::document::Chart;
use crate::study::Runs;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Sweep,
    Designs,
    Outcomes,
    OverTime,
}

/// Charts, and the small print that goes under them.
#[derive(Default)]
pub struct Gallery {
    pub charts: Vec<Chart>,
    pub notes: Vec<String>,
}

/// It adds nothing if the runs have nothing to show in its kind of chart.
type Draw = fn(&Runs, &mut Gallery);

/// Every kind of chart, in the order of the page.
const KINDS: &[(Section, Draw)] = &[
    (Section::Sweep, sweep::draw),
    (Section::Designs, topology::draw),
    (Section::Outcomes, bars::draw_fates),
    (Section::Outcomes, bars::draw_causes),
    (Section::Outcomes, latency::draw),
    (Section::OverTime, over_time::draw),
];

pub fn draw(section: Section, runs: &Runs) -> Gallery {
    let mut gallery = Gallery::default();
    KINDS.iter().filter(|(own, _)| *own == section).for_each(|(_, draw)| draw(runs, &mut gallery));
    gallery
}

/// For charts that have a line or a panel for each point: a sentence, if they leave some out.
fn selection(runs: &Runs) -> String {
    let charted = runs.points.iter().filter(|point| point.activity.is_some()).count();
    match runs.points.len() {
        all if charted < all => format!(
            " Of the {}, {charted} are shown.",
            super::numbers::counted(all, "design point")
        ),
        _ => String::new(),
    }
}
