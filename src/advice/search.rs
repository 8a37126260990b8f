//! Pulls each lever as far as needed, and several together where one is not enough.
//!
//! Every step depends only on what simulations returned, so threads change nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::change::{self, Edit, Lever, Pick};
use super::goal::TROUBLES;
use super::levers;
use super::trial::{Bench, Fared, Summary};
use crate::design::{Metric, Test};
use crate::scenario::Point;
use crate::study::{Seeds, Verdict};

/// The most rounds of pulling, and so the most ideas in one fix.
const DEPTH: usize = 4;
/// How many changes that fall short are built on.
const BREADTH: usize = 3;
/// If more parts than this have a lever of one idea, they are only pulled together.
const MOST_PULLED_ALONE: usize = 4;
/// Most changes that survive one seed but not all fail within these.
const FEW_SEEDS: u32 = 8;
/// Of a lever with no more rungs than this, none is skipped.
const MOST_TRIED_IN_FULL: usize = 5;
const MOST_CONFIRMATIONS: u64 = 4;

pub struct Found {
    pub picks: Vec<Pick>,
    pub point: Point,
    /// On the seeds of the design as it was.
    pub after: Summary,
    pub fresh: Seeds,
    /// The rungs just below, which were tried and failed.
    pub not_enough: Vec<Edit>,
}

impl Found {
    pub fn needs_code(&self) -> bool {
        self.picks.iter().any(|pick| pick.lever.needs_code)
    }
}

#[derive(Default)]
pub struct Search {
    /// The best first.
    pub found: Vec<Found>,
    /// The ideas that were simulated.
    pub tried: IndexSet<&'static str>,
    /// Changes that meet the goal only by getting rid of messages, with the metric that shows it.
    pub dodges: Vec<(Vec<Pick>, Metric)>,
    /// Without any fix: the change that came nearest, and its runs.
    pub nearest: Option<(Vec<Pick>, Summary)>,
}

/// A design that still falls short, from which the search goes on.
struct Stand {
    picks: Vec<Pick>,
    point: Point,
    runs: Summary,
    /// The run of a seed that breaks it, which is the cheapest way to rule a change out.
    witness: Summary,
}

#[derive(Clone)]
struct Probe {
    picks: Vec<Pick>,
    /// What was broken holds, though something else may not.
    is_enough: bool,
    works: bool,
    dodge: Option<Metric>,
    /// Zero if it works, and `UNCHANGED` if it does as the stand did.
    shortfall: f64,
}

const UNCHANGED: f64 = 1.0;

impl Stand {
    fn new(bench: &Bench, picks: Vec<Pick>, point: Point, runs: Summary) -> Self {
        let first =
            runs.broken().find_map(|result| result.first_failure).unwrap_or(runs.seeds.first);
        Self { witness: bench.run(&point, Seeds { first, count: 1 }), picks, point, runs }
    }
}

/// A few runs cannot break an expectation of "some".
fn fails(result: &Fared) -> bool {
    result.is_broken && result.expectation.test != Test::Some
}

/// How much of the distance to the goal is left, on the seed of `before`.
fn shortfall(after: &Summary, before: &Summary) -> f64 {
    let left = |(after, before): (&Fared, &Fared)| match (after.gap, before.gap) {
        _ if !fails(after) => 0.0,
        _ if !fails(before) => 0.5,
        (Some(after), Some(before)) if after != before => 2.0 * after / (after + before),
        _ => UNCHANGED,
    };
    let broken = before.results.iter().filter(|result| fails(result)).count();
    after.results.iter().zip(&before.results).map(left).sum::<f64>() / broken.max(1) as f64
}

fn probe(bench: &Bench, stand: &Stand, picks: Vec<Pick>) -> Probe {
    let failure =
        Probe { picks, is_enough: false, works: false, dodge: None, shortfall: f64::INFINITY };
    let Some(point) = bench.changed(change::edits(&failure.picks)) else { return failure };
    let mends = |after: &Summary, before: &Summary| {
        let mut results = after.results.iter().zip(&before.results);
        after.stopped.is_none() && results.all(|(after, before)| !(fails(before) && fails(after)))
    };
    let falls_short = |runs: &Summary| runs.stopped.is_some() || runs.results.iter().any(fails);
    let mut runs = bench.run(&point, stand.witness.seeds);
    if runs.stopped.is_some() {
        return failure;
    } else if falls_short(&runs) {
        let shortfall = shortfall(&runs, &stand.witness);
        return Probe { is_enough: mends(&runs, &stand.runs), shortfall, ..failure };
    }
    let all = bench.request.seeds;
    if all.count > 2 * FEW_SEEDS {
        runs = bench.run(&point, Seeds { count: FEW_SEEDS, ..all });
    }
    if all.count > 1 && !falls_short(&runs) {
        runs = bench.run(&point, all);
    }
    let dodge = (runs.verdict == Verdict::Pass).then(|| runs.dodge(bench.before)).flatten();
    let failed = runs.broken().map(|result| result.failed).max().unwrap_or(0);
    Probe {
        is_enough: mends(&runs, &stand.runs),
        works: runs.verdict == Verdict::Pass && dodge.is_none(),
        dodge,
        // To get past the witness is to have come most of the way.
        shortfall: 0.4 * f64::from(failed) / f64::from(runs.seeds.count),
        ..failure
    }
}

/// The least of `low..=high` that passes, given that `high` does.
fn bisect(mut low: usize, mut high: usize, mut passes: impl FnMut(usize) -> bool) -> usize {
    while low < high {
        let middle = (low + high) / 2;
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    high
}

/// Pulls the levers together in growing strides, since too much can be as bad as too little, and
/// then narrows down. Returns the least pull that works, or else the one that came nearest.
fn climb(bench: &Bench, stand: &Stand, levers: &[Arc<Lever>]) -> Option<Probe> {
    let height = levers.iter().map(|lever| lever.rungs.len()).max()?;
    let mut probes = BTreeMap::new();
    let mut pull = |step: usize| {
        // Levers of one idea end in the same rungs, and a shorter one starts further up.
        let picks = levers.iter().filter_map(|lever| {
            let rung = (step + lever.rungs.len()).checked_sub(height)?;
            Some(Pick { lever: Arc::clone(lever), rung })
        });
        let picks: Vec<Pick> = picks.collect();
        let is_pulled_again = |old: &Pick| {
            change::edits(std::slice::from_ref(old))
                .all(|old| change::edits(&picks).any(|new| new.path() == old.path()))
        };
        let kept = stand.picks.iter().filter(|old| !is_pulled_again(old));
        let picks = kept.chain(&picks).cloned().collect();
        let probe: &Probe = probes.entry(step).or_insert_with(|| probe(bench, stand, picks));
        (probe.is_enough, probe.works)
    };
    let (mut low, mut step) = (0, 0);
    while low < height {
        if pull(step).0 {
            let least = bisect(low, step, |step| pull(step).0);
            // Just enough for what was broken may be too tight for something else.
            if least + 1 < height && !pull(least).1 {
                pull(least + 1);
            }
            break;
        }
        let next = if height <= MOST_TRIED_IN_FULL { step + 1 } else { 2 * step + 1 };
        (low, step) = (step + 1, next.min(height - 1));
    }
    let least = probes.values().find(|probe| probe.works).cloned();
    least.or_else(|| probes.into_values().rev().min_by(|a, b| a.shortfall.total_cmp(&b.shortfall)))
}

/// Tries every lever that the stand's runs suggest.
fn advance(bench: &Bench, stand: &Stand) -> Vec<Probe> {
    let taken: Vec<&Edit> = change::edits(&stand.picks).collect();
    // One bottleneck hides another, so a lever may be pulled further. It may not undo a different one.
    let is_free = |idea, edit: &Edit| {
        let others = stand.picks.chunks(1).filter(|pick| pick[0].lever.idea != idea);
        others.flat_map(change::edits).all(|other| other.path() != edit.path())
    };
    let document = change::applied(&bench.aim.document, taken.iter().copied());
    let mut ideas = indexmap::IndexMap::<_, Vec<Lever>>::new();
    for lever in levers::suggest(&stand.point.design, &document, &stand.runs) {
        ideas.entry(lever.idea).or_default().push(lever);
    }
    let usable = |mut lever: Lever| {
        lever.rungs.retain(|rung| {
            rung.iter().all(|edit| is_free(lever.idea, edit))
                && bench.allows(taken.iter().copied().chain(rung))
        });
        (!lever.rungs.is_empty()).then(|| Arc::new(lever))
    };
    let try_idea = |levers: Vec<Lever>| {
        let levers: Vec<_> = levers.into_iter().filter_map(usable).collect();
        let alone = levers.chunks(1).filter(|_| levers.len() <= MOST_PULLED_ALONE);
        let mut probes: Vec<Probe> = alone.filter_map(|lever| climb(bench, stand, lever)).collect();
        if levers.len() > 1 && !probes.iter().any(|probe| probe.works) {
            probes.extend(climb(bench, stand, &levers));
        }
        probes
    };
    Vec::from_iter(ideas.into_values()).into_par_iter().flat_map_iter(try_idea).collect()
}

/// Lets go of each lever as far as the others allow.
fn loosen(bench: &Bench, root: &Stand, mut picks: Vec<Pick>) -> Vec<Pick> {
    for at in (0..picks.len()).rev() {
        let mut without = picks.clone();
        without.remove(at);
        if !without.is_empty() && probe(bench, root, without.clone()).works {
            picks = without;
        }
    }
    for at in 0..picks.len() {
        let works = |rung| {
            let mut picks = picks.clone();
            picks[at].rung = rung;
            probe(bench, root, picks).works
        };
        if let Some(lower) = picks[at].rung.checked_sub(1).filter(|&lower| works(lower)) {
            picks[at].rung = bisect(0, lower, works);
        }
    }
    picks
}

/// A threshold is fitted to its seeds, so it must hold on others that the search never saw. If it
/// does not, the next rung is tried on yet others.
fn confirm(bench: &Bench, mut picks: Vec<Pick>) -> Option<Found> {
    let seeds = bench.request.seeds;
    for attempt in 1..=MOST_CONFIRMATIONS {
        let point = bench.changed(change::edits(&picks))?;
        let fresh =
            Seeds { first: seeds.first.wrapping_add(attempt * u64::from(seeds.count)), ..seeds };
        let runs = bench.run(&point, fresh);
        let is_sound =
            |runs: &Summary| runs.verdict == Verdict::Pass && runs.dodge(bench.before).is_none();
        // What looks like a dodge beside other seeds may be these seeds' luck.
        if is_sound(&runs)
            || (runs.verdict == Verdict::Pass && runs.dodge(&bench.run(bench.aim, fresh)).is_none())
        {
            let after = bench.run(&point, seeds);
            let below = picks.iter().filter(|_| attempt == 1 || picks.len() == 1);
            let below =
                below.filter_map(|pick| pick.lever.rungs[pick.rung.checked_sub(1)?].first());
            let not_enough = below.cloned().collect();
            return is_sound(&after).then_some(Found { picks, point, after, fresh, not_enough });
        }
        let raised = picks.iter_mut().filter(|pick| pick.rung + 1 < pick.lever.rungs.len());
        if raised.map(|pick| pick.rung += 1).count() == 0 {
            break;
        }
    }
    None
}

/// Fewer new troubles come first, then a bill no higher, then settings before code, fewer changes,
/// and no slowing down. Ties keep the order of the levers.
fn rank(found: &Found, before: &Summary) -> impl Ord + use<> {
    let after = &found.after;
    let growth =
        |metric| after.mean(metric).zip(before.mean(metric)).map(|(after, before)| after / before);
    (
        TROUBLES.iter().filter(|&&metric| after.has_more(metric, before)).count(),
        growth(Metric::Cost).is_some_and(|growth| growth > 1.2),
        found.needs_code(),
        found.picks.len(),
        growth(Metric::LatencyP99).is_some_and(|growth| growth > 2.0),
    )
}

fn same(one: &[Pick], other: &[Pick]) -> bool {
    let covers =
        |one, other| change::edits(one).all(|edit| change::edits(other).any(|own| own == edit));
    covers(one, other) && covers(other, one)
}

pub fn search(bench: &Bench) -> Search {
    // No lever is there to make more go wrong.
    if !bench.before.results.iter().any(fails) {
        return Search::default();
    }
    let root = Stand::new(bench, Vec::new(), bench.aim.clone(), bench.before.clone());
    let (mut search, mut stands) = (Search::default(), Vec::new());
    for depth in 1..=DEPTH {
        let from = if depth == 1 { std::slice::from_ref(&root) } else { &stands[..] };
        let mut probes: Vec<Probe> = from.iter().flat_map(|stand| advance(bench, stand)).collect();
        search
            .tried
            .extend(probes.iter().flat_map(|probe| &probe.picks).map(|pick| pick.lever.idea));
        if depth == 1 {
            search.dodges.extend(
                probes.iter().filter_map(|probe| Some((probe.picks.clone(), probe.dodge?))),
            );
        }
        let working = probes.par_iter().filter(|probe| probe.works);
        let confirmed =
            working.filter_map(|probe| confirm(bench, loosen(bench, &root, probe.picks.clone())));
        for found in confirmed.collect::<Vec<_>>() {
            if !search.found.iter().any(|other| same(&other.picks, &found.picks)) {
                search.found.push(found);
            }
        }
        if !search.found.is_empty() {
            search.found.sort_by_key(|found| rank(found, bench.before));
            search.nearest = None;
            break;
        }
        // A first change that does nothing alone may still be half of a pair.
        let helps = |probe: &Probe| probe.shortfall < 0.95 * UNCHANGED;
        probes.retain(|probe| {
            !probe.works
                && probe.dodge.is_none()
                && (helps(probe) || (depth == 1 && probe.shortfall <= UNCHANGED))
        });
        probes.sort_by(|a, b| a.shortfall.total_cmp(&b.shortfall));
        stands.clear();
        for probe in probes {
            let is_new = !stands.iter().any(|stand: &Stand| same(&stand.picks, &probe.picks));
            let point = (is_new && stands.len() < BREADTH)
                .then(|| bench.changed(change::edits(&probe.picks)));
            let Some(point) = point.flatten() else { continue };
            let runs = bench.run(&point, bench.request.seeds);
            let best = search
                .nearest
                .as_ref()
                .map_or(UNCHANGED, |(_, best)| shortfall(best, bench.before));
            if runs.dodge(bench.before).is_none()
                && runs.stopped.is_none()
                && shortfall(&runs, bench.before) < 0.9 * best
            {
                search.nearest = Some((probe.picks.clone(), runs.clone()));
            }
            stands.push(Stand::new(bench, probe.picks, point, runs));
        }
    }
    search
}
