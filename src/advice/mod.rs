//! Fixes for broken expectations, each of them tried.
//!
//! `goal` says what must hold, `levers` what might help, and `search` what does. Then `proof` asks
//! the checker about each fix, and `patch` writes it into the user's file.

mod azure;
mod change;
mod goal;
mod json;
mod levers;
mod patch;
mod proof;
mod search;
mod trial;
mod words;

use std::path::Path;
use std::time::Duration;

use change::Pick;
pub use json::json;
use patch::Patch;
use proof::Proof;
use search::{Found, Search};
use trial::{Bench, Summary};
pub use words::words;

use crate::design::Metric;
use crate::reading::{Problem, Problems};
use crate::report::File;
use crate::scenario::{Point, Scenario, Selection};
use crate::study::{Progress, Seeds, Verdict};

/// Each takes hundreds of simulations, and the points of a sweep mostly share their fixes.
const MOST_POINTS: usize = 3;
const MOST_FIXES: usize = 5;

pub struct Request<'a> {
    pub file: &'a Path,
    /// The file as it is on disk, byte-order mark and line ends included.
    pub text: &'a str,
    pub selection: &'a Selection,
    /// The variant whose expectations stand in for each point's own.
    pub goal_of: Option<&'a str>,
    pub seeds: Seeds,
    /// How long the checker may search for each fix. Zero leaves it out.
    pub check_for: Duration,
    pub progress: Progress<'a>,
}

pub struct Advice<'a> {
    scenario: &'a Scenario,
    request: &'a Request<'a>,
    /// Of the scenario as it is, whatever could be done about it.
    pub verdict: Verdict,
    cases: Vec<Case<'a>>,
    /// The points that need advice too, beyond the limit.
    left_out: Vec<&'a Point>,
    /// The points whose runs had to be stopped before anything broke, and why.
    stopped: Vec<(&'a Point, String)>,
    /// If no run shows anything to fix: what the checker says of the first points.
    unseen: Vec<(&'a Point, Proof)>,
}

/// The advice on one design point.
struct Case<'a> {
    point: &'a Point,
    /// The point, with the goal as its expectations.
    aim: Point,
    is_goal_assumed: bool,
    before: Summary,
    /// The best first.
    fixes: Vec<Fix>,
    search: Search,
}

struct Fix {
    found: Found,
    patch: Patch,
    /// `None` if the checker was left out.
    proof: Option<Proof>,
}

pub fn advise<'a>(scenario: &'a Scenario, request: &'a Request) -> Result<Advice<'a>, Problems> {
    if request.goal_of.is_some() && scenario.points[0].variant.is_none() {
        let problem = Problem::new("--goal-of names a variant, and the scenario has none");
        return Err(problem.help("state the goal as in --set expect.lost=0").into());
    }
    let borrowed = request
        .goal_of
        .map(|name| goal::of_variant(request, &scenario.points[0].runtime, name))
        .transpose()?;
    let mut states = Vec::new();
    for point in &scenario.points {
        let aim = match &borrowed {
            Some(expect) => goal::with(request, point, expect.clone())?,
            None => point.clone(),
        };
        let before = Summary::of(&aim, request.seeds, request.progress);
        states.push((point, aim, before));
    }
    let verdict = states.iter().map(|(.., before)| before.verdict).max().unwrap_or(Verdict::Pass);
    let stopped = states.extract_if(.., |(.., before)| before.verdict == Verdict::Inconclusive);
    let stopped = stopped.filter_map(|(point, _, before)| Some((point, before.stopped?))).collect();

    let is_goal_assumed = verdict != Verdict::Fail;
    let is_sound = |(_, aim, before): &mut (_, Point, Summary)| match is_goal_assumed {
        true => borrowed.is_some() || goal::against_trouble(aim, before).is_none(),
        false => before.verdict != Verdict::Fail,
    };
    let sound: Vec<_> = states.extract_if(.., is_sound).collect();
    let asked = sound
        .iter()
        .take(MOST_POINTS)
        .filter(|(_, aim, _)| states.is_empty() && !aim.expectations.is_empty());
    let unseen = asked
        .filter_map(|(point, aim, _)| Some((*point, proof::check(request, aim, &[])?)))
        .collect();
    let left_out = states.iter().skip(MOST_POINTS).map(|(point, ..)| *point).collect();
    let mut cases = Vec::new();
    for (point, mut aim, mut before) in states.into_iter().take(MOST_POINTS) {
        if let Some(expect) = goal::against_trouble(&aim, &before).filter(|_| is_goal_assumed) {
            aim = goal::with(request, point, expect)?;
            before = Summary::of(&aim, request.seeds, request.progress);
        }
        let bench = Bench { request, point, aim: &aim, before: &before };
        let mut search = search::search(&bench);
        // Settings rank first but seldom survive a crash, so they must not crowd out every change of code.
        if let Some(at) =
            search.found.iter().position(Found::needs_code).filter(|&at| at >= MOST_FIXES)
        {
            search.found[MOST_FIXES - 1..=at].rotate_right(1);
        }
        let best = search.found.drain(..search.found.len().min(MOST_FIXES));
        let fixes = best.map(|found| fix(&bench, found)).collect();
        cases.push(Case { point, aim, is_goal_assumed, before, fixes, search });
    }
    scenario.vouch()?;
    Ok(Advice { scenario, request, verdict, cases, left_out, stopped, unseen })
}

fn fix(bench: &Bench, found: Found) -> Fix {
    let mut restored = goal::TROUBLES.to_vec();
    restored.retain(|&metric| bench.before.shows(metric) && !found.after.shows(metric));
    Fix {
        patch: patch::patch(bench, &found.picks),
        proof: proof::check(bench.request, &found.point, &restored),
        found,
    }
}

impl Advice<'_> {
    /// Each fix as a diff.
    pub fn files(&self) -> Vec<File> {
        let files = self
            .numbered()
            .map(|(number, fix)| File::new(diff_name(number), fix.patch.diff.clone()));
        files.collect()
    }

    /// Fixes are numbered through all the points.
    fn numbered(&self) -> impl Iterator<Item = (usize, &Fix)> {
        (1..).zip(self.cases.iter().flat_map(|case| &case.fixes))
    }
}

fn diff_name(number: usize) -> String {
    format!("fix-{number}.diff")
}

impl Case<'_> {
    /// The metrics that the goal is about, if they change at all, and others that change by a tenth.
    fn effects(&self, after: &Summary) -> Vec<(Metric, [Option<f64>; 2])> {
        use Metric::*;
        const MINOR: [Metric; 8] =
            [Published, Owed, Processed, Filtered, Effects, LatencyMax, Throughput, Operations];
        let is_named = |metric| self.aim.expectations.iter().any(|goal| goal.metric == metric);
        let is_notable = |&(metric, means): &(Metric, [Option<f64>; 2])| match means {
            _ if metric == Cost => false,
            [before, after] if is_named(metric) => before != after,
            _ if MINOR.contains(&metric) => false,
            [Some(before), Some(after)] => (before - after).abs() > 0.1 * before,
            [before, after] => before != after,
        };
        let all = Metric::ALL
            .iter()
            .map(|&metric| (metric, [&self.before, after].map(|runs| runs.mean(metric))));
        all.filter(is_notable).collect()
    }

    /// Where each edit is made in a real system.
    fn in_azure(&self, picks: &[Pick]) -> Vec<String> {
        let names = change::edits(picks).filter_map(|edit| azure::name(self.point, edit));
        names.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}
