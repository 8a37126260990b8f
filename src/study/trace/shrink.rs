//! Brings a violation down to the few messages, faults and draws that it needs, with the same cause.

use std::collections::BTreeSet;

use super::sketch::Sketch;
use super::survey::{Culprit, Survey};
use super::{Luck, NamedDraw, Played, Stage, Trace, causes};
use crate::design::{Comparison, Design, Expectation, Message, Plan, Role, Test};
use crate::engine::simulate::{Outcome, Recorder, Seeded};
use crate::kernel::{Label, Model, NodeId, Purpose, Time};
use crate::protocol::{Cause, purpose};
use crate::scenario::edit;
use crate::study::Line;
use crate::study::simulate::chronicle;
use crate::world::World;

/// How many neighbours on each side of a culprit are tried, in turn.
const WINDOWS: [u32; 7] = [0, 1, 4, 16, 64, 256, 2048];
const MOST_STRIKES: usize = 100;
/// Up to this size every hop is recorded too, so that the run itself is among the candidates.
const SMALL_RUN: u64 = 256;
/// Effort is counted, not timed, so that the result is the same on every machine.
const MOST_LINES: u64 = 3_000_000;
const LINES_PER_RUN: u64 = 1500;

struct Shrinker<'a> {
    original: &'a Trace,
    plan: &'a Plan,
    expectation: &'a Expectation,
    cause: Option<Cause>,
    lines_left: u64,
}

/// `stage` is the trace's own, or for a seed the design point that it comes from.
pub fn shrink(trace: &Trace, stage: &Stage, expectation: &Expectation) -> Trace {
    let is_ceiling = matches!(
        expectation.test,
        Test::Each { comparison: Comparison::Below | Comparison::AtMost, .. }
    ) || expectation.test == Test::ZERO;
    let shrunk = is_ceiling.then(|| {
        let (survey, played) = Survey::of(stage, &trace.luck, expectation.sink);
        let causes = causes(&played.books.ok()?, expectation.metric);
        let cause = causes.into_iter().find(|&cause| {
            survey.culprits_of(expectation.metric).any(|culprit| culprit.cause == Some(cause))
        });
        let culprits: Vec<&Culprit> = survey
            .culprits_of(expectation.metric)
            .filter(|culprit| culprit.cause == cause)
            .collect();
        // With every draw written down, the range of measured times is all that is needed.
        let mut plain = Trace::new(
            &stage.point,
            stage.point.portable_document(&edit::range),
            expectation,
            trace.luck.clone(),
        );
        // Each sketch gets the few bodies that it needs from the plan.
        for producer in &stage.point.design.producers {
            edit::table(&mut plain.scenario, &["producer", &producer.name]).remove("bodies");
        }
        let original = &Trace { label: trace.label.clone(), ..plain };
        let mut shrinker = Shrinker {
            original,
            plan: &stage.world.plan,
            expectation,
            cause,
            lines_left: MOST_LINES,
        };
        let sketch = shrinker.first_sketch(stage, &survey, &culprits)?;
        Some(shrinker.simplify(sketch).trace(original, shrinker.plan))
    });
    shrunk.flatten().unwrap_or_else(|| trace.clone())
}

/// Leaves out runs of items, ever shorter, for as long as `shows` accepts the rest. `None` gives up.
fn reduce<T: Clone>(mut items: Vec<T>, mut shows: impl FnMut(&[T]) -> Option<bool>) -> Vec<T> {
    let mut length = items.len();
    while length > 0 {
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(length);
            let rest = [&items[..start], &items[end..]].concat();
            match shows(&rest) {
                Some(true) => items = rest,
                Some(false) => {}
                None => return items,
            }
            end = start;
        }
        length = (length / 2).min(items.len());
    }
    items
}

fn is_near(culprit: &Culprit, message: Message, window: u32) -> bool {
    culprit.messages.iter().any(|own| own.0.abs_diff(message.0) <= window)
}

fn is_draw(draw: &NamedDraw, wanted: Purpose) -> bool {
    purpose::NAMED.contains(&(&draw.what, wanted))
}

impl Shrinker<'_> {
    fn play(
        &mut self,
        sketch: &Sketch,
        mut take: impl FnMut(&Plan, Line),
    ) -> Option<(Stage, Played)> {
        self.lines_left = self.lines_left.saturating_sub(LINES_PER_RUN + sketch.draws.len() as u64);
        if self.lines_left == 0 {
            return None;
        }
        let (trace, mut lines) = (sketch.trace(self.original, self.plan), 0);
        let stage = trace.try_stage()?;
        let count = &mut |line| {
            lines += 1;
            take(&stage.world.plan, line);
        };
        let played = stage.play(&trace.luck, count, &mut |_| {});
        self.lines_left = self.lines_left.saturating_sub(if played.books.is_ok() {
            lines
        } else {
            MOST_LINES / 2
        });
        Some((stage, played))
    }

    fn shows(&mut self, sketch: &Sketch) -> bool {
        let Some((stage, Played { books: Ok(books), .. })) = self.play(sketch, |_, _| {}) else {
            return false;
        };
        let metric = self.expectation.metric;
        stage.is_broken(&books)
            && books.total.get(metric).is_some()
            && self.cause.is_none_or(|cause| books.causes.contains_key(&(metric, cause)))
    }

    /// `None` once the effort is spent, since even making a large sketch takes time.
    fn judge(&mut self, sketch: &Sketch) -> Option<bool> {
        (self.lines_left > 0).then(|| self.shows(sketch))
    }

    fn adopt(&mut self, sketch: &mut Sketch, change: impl FnOnce(&mut Sketch)) -> bool {
        let mut changed = sketch.clone();
        change(&mut changed);
        self.shows(&changed).then(|| *sketch = changed).is_some()
    }

    /// Each draw with the message that it is about.
    fn draws(&self, stage: &Stage, culprits: &[&Culprit]) -> Vec<(Option<Message>, NamedDraw)> {
        let (plan, is_small) = (self.plan, self.plan.design.messages() <= SMALL_RUN);
        let draws = match &self.original.luck {
            Luck::Draws(draws) => draws.iter().filter_map(|draw| draw.resolve(plan)).collect(),
            &Luck::Seed(seed) => {
                let keeps = |label: Label| match label.subject {
                    Some(message) => culprits.iter().any(|culprit| {
                        is_near(culprit, Message(message), WINDOWS[WINDOWS.len() - 1])
                    }),
                    None => is_small || ![Purpose::HOP, purpose::ARRIVAL].contains(&label.purpose),
                };
                let mut recorder =
                    Recorder::new(Seeded::new(seed, stage.world.part_names()), &keeps);
                // What is drawn after the last culprit cannot matter, and polling may go on for days.
                let until = culprits.iter().map(|culprit| culprit.at).max().unwrap_or_default();
                let world = World::new(Design { until, ..plan.design.clone() });
                _ = chronicle(&stage.point, &world, &mut recorder, &mut |_| {}, &mut |_| {});
                recorder.draws
            }
        };
        // A sketch spells out what these decide.
        let is_spelled_out = |label: Label| {
            label.purpose == purpose::ARRIVAL || (label.part.0 as usize) < plan.design.faults.len()
        };
        draws
            .into_iter()
            .filter(|draw| !is_spelled_out(draw.label))
            .map(|draw| (draw.label.subject.map(Message), NamedDraw::new(plan, draw)))
            .collect()
    }

    /// The culprit alone if that will do, and otherwise among more and more of its neighbours.
    fn first_sketch(
        &mut self,
        stage: &Stage,
        survey: &Survey,
        culprits: &[&Culprit],
    ) -> Option<Sketch> {
        let draws = self.draws(stage, culprits);
        let sketch = |culprit: &Culprit, window: u32, has_hops: bool| {
            let published = (0..)
                .map(Message)
                .zip(&survey.published)
                .filter_map(|(message, time)| Some((message, (*time)?)));
            let strikes =
                &survey.strikes[..survey.strikes.partition_point(|strike| strike.at <= culprit.at)];
            let is_kept = |(message, draw): &&(Option<Message>, NamedDraw)| {
                message.is_none_or(|message| is_near(culprit, message, window))
                    && (has_hops || !is_draw(draw, Purpose::HOP))
            };
            Sketch {
                messages: published
                    .filter(|&(message, _)| is_near(culprit, message, window))
                    .collect(),
                strikes: strikes[strikes.len().saturating_sub(MOST_STRIKES)..].to_vec(),
                draws: draws.iter().filter(is_kept).map(|(_, draw)| draw.clone()).collect(),
                replicas: vec![None; stage.point.design.consumers.len()],
            }
        };
        let exact = culprits
            .first()
            .filter(|_| self.plan.design.messages() <= SMALL_RUN)
            .map(|culprit| sketch(culprit, u32::MAX, true))
            .filter(|exact| self.shows(exact));
        for window in WINDOWS.into_iter().take(if exact.is_some() { 3 } else { WINDOWS.len() }) {
            for culprit in culprits {
                let sketch = sketch(culprit, window, false);
                if self.shows(&sketch) {
                    return Some(sketch);
                } else if window <= 1
                    && let Some(aimed) = self.aim(sketch, culprit)
                {
                    return Some(aimed);
                }
            }
        }
        exact
    }

    /// Without the others in its way the culprit moves sooner, so a fault that hit it must move too.
    fn aim(&mut self, sketch: Sketch, culprit: &Culprit) -> Option<Sketch> {
        const MOST_MOMENTS: usize = 16;
        let (plan, name) = (self.plan, self.plan.message_name(culprit.messages[0]));
        for position in (0..sketch.strikes.len()).rev().take(3) {
            let (strike, mut calm) = (sketch.strikes[position], sketch.clone());
            calm.strikes.truncate(position);
            let (mut moments, mut handlers) =
                (BTreeSet::new(), BTreeSet::from([plan.node_name(strike.node)]));
            self.play(&calm, |own, line| {
                if line.message().is_some_and(|message| own.message_name(message) == name) {
                    moments.insert(line.time);
                    handlers.insert(own.node_name(line.node));
                }
            })?;
            let victims: Vec<NodeId> = match plan.roles[strike.node.index()] {
                Role::Replica(consumer, _) => plan
                    .replica_nodes(consumer)
                    .filter(|&node| handlers.contains(&plan.node_name(node)))
                    .collect(),
                _ => vec![strike.node],
            };
            for (moment, &node) in moments
                .into_iter()
                .take(MOST_MOMENTS)
                .flat_map(|moment| victims.iter().map(move |node| (moment, node)))
            {
                let mut aimed = sketch.clone();
                let at = (moment.0 + 1).next_multiple_of(Time::millis(1).0 / 10);
                (aimed.strikes[position].at, aimed.strikes[position].node) = (Time(at), node);
                if self.shows(&aimed) {
                    return Some(aimed);
                }
            }
        }
        None
    }

    fn simplify(&mut self, mut sketch: Sketch) -> Sketch {
        for _ in 0..2 {
            sketch.strikes = reduce(sketch.strikes.clone(), |rest| {
                self.judge(&Sketch { strikes: rest.to_vec(), ..sketch.clone() })
            });
            sketch.messages = reduce(sketch.messages.clone(), |rest| {
                self.judge(&Sketch { messages: rest.to_vec(), ..sketch.clone() })
            });
            if let Some((_, played)) = self.play(&sketch, |_, _| {}) {
                let unused: BTreeSet<_> = played.unused.iter().map(NamedDraw::identity).collect();
                self.adopt(&mut sketch, |sketch| {
                    sketch.draws.retain(|draw| !unused.contains(&draw.identity()))
                });
            }
            self.avoid_ties(&mut sketch);
            sketch.draws = reduce(sketch.draws.clone(), |rest| {
                self.judge(&Sketch { draws: rest.to_vec(), ..sketch.clone() })
            });
            for (consumer, spec) in self.plan.design.consumers.iter().enumerate() {
                let mut fewer = 1..sketch.replicas[consumer].unwrap_or(spec.replicas).min(4);
                fewer.any(|replicas| {
                    self.adopt(&mut sketch, |sketch| sketch.replicas[consumer] = Some(replicas))
                });
            }
            [1, 60, 600].map(Time::seconds).into_iter().any(|start| {
                let lead = sketch.start() - start;
                lead > Time::ZERO
                    && self.adopt(&mut sketch, |sketch| *sketch = sketch.advanced(lead))
            });
            self.round(&mut sketch);
        }
        sketch
    }

    /// A fault that strikes a moment after an event is easier to follow than one that wins a tie.
    fn avoid_ties(&mut self, sketch: &mut Sketch) {
        if sketch.draws.iter().any(|draw| is_draw(draw, Purpose::TIE)) {
            self.adopt(sketch, |sketch| {
                sketch.draws.retain(|draw| !is_draw(draw, Purpose::TIE));
                sketch
                    .strikes
                    .iter_mut()
                    .for_each(|strike| strike.at = strike.at + Time::millis(1));
            });
        }
    }

    fn round(&mut self, sketch: &mut Sketch) {
        const MOST_ROUNDED: usize = 12;
        fn times(sketch: &mut Sketch) -> impl Iterator<Item = &mut Time> {
            let drawn = sketch.draws.iter_mut().filter_map(|draw| {
                if let Outcome::Time(time) = &mut draw.value { Some(time) } else { None }
            });
            let published = sketch.messages.iter_mut().map(|(_, time)| time);
            drawn.chain(published).chain(
                sketch
                    .strikes
                    .iter_mut()
                    .flat_map(|strike| [&mut strike.at].into_iter().chain(&mut strike.lasts)),
            )
        }
        for (position, time) in times(sketch)
            .map(|time| *time)
            .take(MOST_ROUNDED)
            .collect::<Vec<_>>()
            .into_iter()
            .enumerate()
        {
            for unit in [1000, 100, 1]
                .map(|millis| Time::millis(millis).0)
                .into_iter()
                .take_while(|&unit| !time.0.is_multiple_of(unit))
            {
                let mut changed = sketch.clone();
                times(&mut changed)
                    .nth(position)
                    .into_iter()
                    .for_each(|own| *own = Time(time.0.next_multiple_of(unit)));
                // A time beyond its range would be cut back, and replay would call that a divergence.
                if self.shows(&changed)
                    && self
                        .play(&changed, |_, _| {})
                        .is_some_and(|(_, played)| played.unused.is_empty())
                {
                    *sketch = changed;
                    break;
                }
            }
        }
    }
}
