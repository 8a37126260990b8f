//! Looks for what the small copy is too small to show: a backlog, a full batch, a race between hops.
//! It can find a violation, and never prove that there is none.

use std::path::Path;

use super::cut::strikes_at_full_size;
use crate::design::{Bounds, Metric};
use crate::kernel::{Delay, Time};
use crate::scenario::{Point, edit};
use crate::study::runs::run_points;
use crate::study::{PointRuns, Seeds};

/// So many are simulated with added faults, unless one seed for each fault takes more.
const MOST_MESSAGES: u64 = 1_000_000;
const MORE_MESSAGES: u32 = 2;

/// The point with bounds that no search could exhaust, for random walks.
pub fn widened(point: &Point) -> Point {
    let mut wide = point.clone();
    wide.bounds =
        Bounds { messages: point.bounds.messages + MORE_MESSAGES, any_hops: true, ..wide.bounds };
    wide
}

/// The design at full size, once for each fault that the bounds allow, which strikes during the load.
pub fn struck(runs: &PointRuns) -> Vec<Point> {
    let point = runs.point;
    let end = Time::from_seconds(runs.statistic(None, Metric::DrainTime).max);
    let document = point.portable_document(&edit::samples);
    let add = |mut fault| {
        let mut document = document.clone();
        edit::set(&mut fault, "at", edit::range(&Delay::uniform(Time::ZERO, end)));
        edit::list(&mut document, "fault").push(fault.into());
        let mut struck = edit::read_with(&point.runtime, Path::new(""), &document, &[]).ok()?;
        (struck.variant, struck.sweep) = (point.variant.clone(), point.sweep.clone());
        Some(struck)
    };
    strikes_at_full_size(&point.design, &point.bounds).into_iter().filter_map(add).collect()
}

/// Runs the struck points with the seeds of `runs`, or with the first of them if the design is large.
pub fn run_again<'a>(runs: &PointRuns, struck: &'a [Point]) -> Vec<PointRuns<'a>> {
    let affordable = MOST_MESSAGES / (runs.point.design.messages() * struck.len() as u64).max(1);
    let Some(&(first, _)) = runs.runs.first() else { return Vec::new() };
    let count = affordable.clamp(1, runs.runs.len() as u64) as u32;
    run_points(struck, Seeds { first, count }, &|_| {})
}
