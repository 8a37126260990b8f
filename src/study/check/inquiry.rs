//! Decides guarantees for one design point: from its runs at full size, then by ever finer searches.

use std::collections::BTreeMap;

use std::time::Instant;

use super::judge::{Auditor, GUARANTEES, property};
use super::miniature::Miniature;
use super::{Decision, Guarantee, sampling};
use crate::design::{Expectation, Feature, Idempotence, Metric, Test};
use crate::engine::check::{
    Cutoff, Exploration, Faults, Limits, Problem, Properties, Schedule, Search,
};
use crate::study::{PointRuns, Progress, Stage, Trace, shrink};
use crate::world::World;

/// A trace of more messages is worth looking for a shorter one.
const SHORT_STORY: u64 = 3;
/// For finding a run without faults where one with them is known.
const STATES_FOR_A_BETTER_STORY: usize = 20_000;

pub struct Inquiry<'a> {
    pub runs: &'a PointRuns<'a>,
    pub miniature: &'a Result<Miniature<'a>, String>,
    pub limits: Limits,
    pub progress: Progress<'a>,
    pub states: u64,
}

/// The traces found so far, for one sink or for all.
struct Evidence {
    sink: Option<usize>,
    traces: BTreeMap<Metric, Trace>,
}

impl Evidence {
    fn never(&self, metric: Metric) -> Expectation {
        Expectation { metric, sink: self.sink, test: Test::ZERO, text: "0".into(), implied: false }
    }

    fn broken(&self) -> Properties {
        self.traces.keys().map(|&metric| property(metric)).sum()
    }

    fn search<'a>(
        &self,
        miniature: &'a Miniature,
        faults: &'a Faults<World>,
        wanted: Properties,
    ) -> Search<'a, World, Auditor<'a>> {
        let (model, reductions) = (&miniature.world, &miniature.reductions);
        Search::new(Problem {
            model,
            judge: Auditor { world: model, wanted, sink: self.sink },
            faults,
            reductions,
        })
    }

    /// Returns those that it broke.
    fn walk(
        &mut self,
        miniature: &Miniature,
        faults: &Faults<World>,
        wanted: Properties,
    ) -> Properties {
        self.search(miniature, faults, wanted)
            .walk(wanted, &mut |broken, schedule| self.confirm(miniature, broken, schedule))
    }

    /// No counterexample is kept unless the simulator and its full ledger agree with it.
    fn confirm(
        &mut self,
        miniature: &Miniature,
        broken: Properties,
        schedule: &Schedule<World>,
    ) -> bool {
        let metric = GUARANTEES[broken.ilog2() as usize];
        let trace = miniature
            .trace(schedule, &self.never(metric))
            .filter(|trace| trace.violation().is_some());
        trace.map(|trace| self.traces.insert(metric, trace)).is_some()
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(
        runs: &'a PointRuns<'a>,
        miniature: &'a Result<Miniature<'a>, String>,
        progress: Progress<'a>,
    ) -> Self {
        let bounds = &runs.point.bounds;
        let limits = Limits {
            deadline: Instant::now() + bounds.time_limit,
            bytes: bounds.memory_limit as usize,
            states: usize::MAX,
        };
        Self { runs, miniature, limits, progress, states: 0 }
    }

    pub fn decide(&mut self, sink: Option<usize>, metrics: &[Metric]) -> Vec<Guarantee> {
        let (mut seen, mut found) = (
            Evidence { sink, traces: BTreeMap::new() },
            Evidence { sink, traces: BTreeMap::new() },
        );
        for &metric in metrics {
            seen.traces
                .extend(shown_by(self.runs, &seen.never(metric)).map(|trace| (metric, trace)));
        }
        let is_told = |metric: &&Metric| {
            seen.traces
                .get(metric)
                .and_then(Trace::messages)
                .is_some_and(|messages| messages <= SHORT_STORY)
        };
        let wanted: Properties = metrics
            .iter()
            .filter(|metric| !is_told(metric) && self.can_happen(sink, **metric))
            .map(|&metric| property(metric))
            .sum();
        let outcome = self
            .miniature
            .as_ref()
            .map(|miniature| self.search(miniature, wanted, wanted & !seen.broken(), &mut found));

        self.sample(wanted, &mut found, &mut seen);
        let shown = seen.broken() | found.broken();

        let mut decide = |metric: Metric| {
            let searched = found
                .traces
                .remove(&metric)
                .and_then(|trace| Some(shrink(&trace, &trace.try_stage()?, &found.never(metric))));
            let violation = searched
                .into_iter()
                .chain(seen.traces.remove(&metric))
                .find_map(|trace| Some((trace.violation()?, trace)));
            match (violation, &outcome, &self.runs.stopped) {
                (Some((causes, trace)), ..) => Decision::Violated { causes, trace },
                _ if shown & property(metric) != 0 => Decision::Inconclusive(
                    "a run showed it, but its trace does not: please report this".into(),
                ),
                _ if wanted & property(metric) == 0 => Decision::Holds,
                (_, Err(why), _) => Decision::Inconclusive((*why).clone()),
                (_, Ok(search), _) if search.doubted & property(metric) != 0 => {
                    Decision::Inconclusive(reason(search, property(metric)))
                }
                (.., Some((seed, why))) => {
                    Decision::Inconclusive(format!("seed {seed} was stopped at full size: {why}"))
                }
                _ => Decision::Holds,
            }
        };
        metrics.iter().map(|&metric| Guarantee { metric, decision: decide(metric) }).collect()
    }

    /// Order is counted per key, hubs have no dead letters, and a sink that remembers every id
    /// takes each message once.
    fn can_happen(&self, sink: Option<usize>, metric: Metric) -> bool {
        let design = &self.runs.point.design;
        let mut sinks = design
            .sinks
            .iter()
            .enumerate()
            .filter(|&(other, _)| sink.is_none_or(|sink| sink == other));
        match metric {
            Metric::Reordered => design.has_keys(),
            Metric::DeadLettered => {
                design.services.iter().any(|service| !service.has(Feature::NoDeadLetters))
            }
            Metric::Duplicates => sinks.any(|(_, sink)| {
                sink.idempotence != Idempotence::Always || sink.per_replica_of.is_some()
            }),
            _ => true,
        }
    }

    /// Looks beyond the copy for those of `wanted` that it has not shown to be broken.
    fn sample(&self, wanted: Properties, found: &mut Evidence, seen: &mut Evidence) {
        let open = |found: &Evidence, seen: &Evidence| wanted & !found.broken() & !seen.broken();
        if open(found, seen) != 0
            && let Ok(wide) = Miniature::new(&sampling::widened(self.runs.point))
        {
            found.walk(&wide, &wide.faults, open(found, seen));
        }
        let rest = open(found, seen);
        let struck = if rest == 0 { Vec::new() } else { sampling::struck(self.runs) };
        let runs = sampling::run_again(self.runs, &struck);
        for metric in GUARANTEES.into_iter().filter(|&metric| rest & property(metric) != 0) {
            let trace = runs.iter().find_map(|runs| shown_by(runs, &seen.never(metric)));
            seen.traces.extend(trace.map(|trace| (metric, trace)));
        }
    }

    /// Walks for all that are `wanted`, and searches for those that are `undecided` too. What the
    /// result doubts is neither broken nor proved.
    fn search(
        &mut self,
        miniature: &Miniature,
        wanted: Properties,
        undecided: Properties,
        found: &mut Evidence,
    ) -> Exploration {
        let calm =
            &Faults { most: 0, any_moment: Vec::new(), lose_packets: false, throttle: false };
        let explore = |faults, wanted, limits: Limits, found: &mut Evidence| {
            found.search(miniature, faults, wanted).decide(
                wanted,
                &limits,
                &mut |broken, schedule| found.confirm(miniature, broken, schedule),
                self.progress,
            )
        };
        // A run without faults tells more about a design than one with them.
        let rest = wanted & !found.walk(miniature, calm, wanted);
        found.walk(miniature, &miniature.faults, rest);
        explore(
            calm,
            rest & found.broken(),
            Limits { states: STATES_FOR_A_BETTER_STORY, ..self.limits },
            found,
        );

        let result = explore(&miniature.faults, undecided & !found.broken(), self.limits, found);
        self.states += result.states;
        result
    }
}

fn shown_by(runs: &PointRuns, never: &Expectation) -> Option<Trace> {
    let (seed, _) = runs.runs[runs.statistic(never.sink, never.metric).first_above_zero?];
    Some(shrink(&Trace::of_seed(runs.point, never, seed), &Stage::new(runs.point.clone()), never))
}

fn reason(search: &Exploration, property: Properties) -> String {
    const LOWER: &str = "lower messages, replicas or faults";
    match search.cutoff {
        _ if search.endless & property != 0 => "a message may go round in circles for ever, which the search could neither show nor rule out: limit the retries".into(),
        Some(Cutoff::Time) => format!("the search reached its time_limit: raise it, or {LOWER}, under [check]"),
        Some(Cutoff::Memory | Cutoff::States) => format!("the search reached its memory_limit: raise it, or {LOWER}, under [check]"),
        Some(Cutoff::Branching) => "one step has too many outcomes: lower messages under [check], or name fewer in steps".into(),
        None => "the search found runs that the simulator did not confirm; fixed lengths for pauses may help".into(),
    }
}
