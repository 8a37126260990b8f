//! Turns a path of classes into one run with exact times, and that into labelled draws.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};

use super::branch::Change;
use super::class::{Move, Trigger};
use super::successors::Desk;
use super::zone::Source;
use super::{Judge, Search};
use crate::engine::EventOf;
use crate::engine::simulate::{Draw, Draws, Recorder, Simulation};
use crate::kernel::{Chance, Delay, Label, Model, Observer, Purpose, Time};

pub struct Schedule<M: Model> {
    steps: Vec<(Time, EventOf<M>)>,
    /// When each of the faults that may strike at any moment did, by its position among those.
    pub strikes: Vec<(Time, usize)>,

    draws: Scripted,
}

/// Gives prepared answers in order.
#[derive(Clone, Default)]
struct Scripted {
    answers: VecDeque<u32>,
    times: VecDeque<Time>,
    answered_once: BTreeMap<Label, u32>,
}

struct Prompter<'a> {
    script: Scripted,
    /// The next event is not the one whose turn it is.
    yields: &'a Cell<bool>,
}

impl Draws for Prompter<'_> {
    fn time(&mut self, _: Label, delay: &Delay) -> Time {
        self.script.times.pop_front().unwrap_or(delay.typical())
    }

    fn chance(&mut self, label: Label, _: Chance) -> bool {
        if label.purpose == Purpose::TIE {
            self.yields.get()
        } else {
            self.script.answers.pop_front() == Some(1)
        }
    }

    fn chance_once(&mut self, label: Label, _: Chance) -> bool {
        self.pick_once(label, 2) == 1
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        let answer = self.pick(label, count);
        *self.script.answered_once.entry(label).or_insert(answer)
    }

    fn pick(&mut self, _: Label, count: u32) -> u32 {
        self.script.answers.pop_front().unwrap_or(0).min(count - 1)
    }
}

impl<M: Model> Schedule<M> {
    /// The draws that lead the simulator through the steps, if it allows them.
    ///
    /// In `model` the strikes are ordinary faults, and `is_same` knows their events for the search's.
    pub fn draws(
        &self,
        model: &M,
        observer: &mut dyn Observer<M::Protocol>,
        is_same: impl Fn(&EventOf<M>, &EventOf<M>) -> bool,
    ) -> Option<Vec<Draw>> {
        const MOST_TIED: usize = 256;
        let yields = &Cell::new(false);
        let mut recorder =
            Recorder::new(Prompter { script: self.draws.clone(), yields }, &|_| true);
        let mut simulation = Simulation::new(model, &mut recorder as &mut dyn Draws, observer);
        for (at, wanted) in &self.steps {
            let mut is_next = false;
            for _ in 0..MOST_TIED {
                let now = simulation.step(|next| {
                    is_next = next.is_some_and(|next| {
                        wanted
                            .link()
                            .map_or_else(|| is_same(next, wanted), |link| next.link() == Some(link))
                    });
                    yields.set(next.is_some() && !is_next);
                })?;
                if is_next || now > *at {
                    break;
                }
            }
            is_next.then_some(())?;
        }
        drop(simulation);
        Some(recorder.draws)
    }
}

/// The life of one event along a path, in step numbers.
struct Life {
    born: usize,
    /// The last step before which it was pending.
    last: usize,
    fired: bool,
    range: (Time, Time),
    /// What pauses have added to the range, at least.
    paused: Time,
    draw: Option<usize>,
}

/// The earliest time of each step that respects every event's range.
fn earliest_times(steps: usize, lives: &[Life]) -> Vec<Time> {
    let mut times = vec![Time::ZERO; steps];
    // Longest paths by relaxation. The zones have shown that a solution exists.
    for _ in 0..=steps {
        let before = times.clone();
        for life in lives {
            if life.fired {
                times[life.last] = times[life.last].max(times[life.born] + life.range.0);
            }
            times[life.born] = times[life.born].max(times[life.last] - life.range.1);
        }
        (1..steps).for_each(|step| times[step] = times[step].max(times[step - 1]));
        if times == before {
            break;
        }
    }
    times
}

impl<M: Model, J: Judge<M>> Search<'_, M, J> {
    /// `None` if no real timing allows the path.
    pub(super) fn schedule(&mut self, path: &[Move]) -> Option<Schedule<M>> {
        let (mut class, mut draws, mut events) =
            (self.origin.clone(), Scripted::default(), Vec::new());
        let (mut lives, mut pending, mut desk): (Vec<Life>, Vec<usize>, Desk) = Default::default();
        for (number, &made) in path.iter().enumerate() {
            let trigger = made.trigger;
            self.triggers(&class).contains(&trigger).then_some(())?;
            self.learn_step(&class, trigger);
            let event = self.event_of(&class, trigger);
            let outcome = self.memo.outcomes(&class, event)?.get(usize::from(made.outcome))?;
            self.step(&class, made, outcome, &mut desk);
            pending.iter().for_each(|&life| lives[life].last = number);
            if let Trigger::Pending(position) = trigger {
                lives[pending[usize::from(position)]].fired = true;
            }
            events.extend(
                self.memo
                    .events
                    .values
                    .get(event as usize)
                    .map(|event| (number, event.clone(), trigger)),
            );
            let before = std::mem::take(&mut pending);
            for event in &desk.agenda {
                let life = match event.source {
                    Source::Kept(position) => before[position],
                    Source::New(earliest, latest) => {
                        let draw = event.draw.map(|draw| draws.times.len() + usize::from(draw));
                        lives.push(Life {
                            born: number,
                            last: number,
                            fired: false,
                            range: (earliest, latest),
                            paused: Time::ZERO,
                            draw,
                        });
                        lives.len() - 1
                    }
                };
                let (Life { range, paused, .. }, (least, most)) =
                    (&mut lives[life], outcome.pause(event).unwrap_or_default());
                (*range, *paused) = ((range.0 + least, range.1 + most), *paused + least);
                pending.push(life);
            }
            draws.answers.extend(&outcome.answers);
            draws.times.extend(outcome.changes.iter().filter_map(|change| {
                if let Change::Add { range, is_drawn: true, .. } = change {
                    Some(range.0)
                } else {
                    None
                }
            }));
            std::mem::swap(&mut class, &mut desk.step.next);
        }
        let times = earliest_times(path.len(), &lives);
        for life in &lives {
            if let Some(draw) = life.draw {
                draws.times[draw] =
                    (times[life.last] - times[life.born]).max(life.range.0) - life.paused;
            }
        }
        let strike = |&(number, _, trigger): &(usize, _, _)| {
            if let Trigger::Fault(fault) = trigger {
                Some((times[number], usize::from(fault)))
            } else {
                None
            }
        };
        Some(Schedule {
            strikes: events.iter().filter_map(strike).collect(),

            steps: events.into_iter().map(|(number, event, _)| (times[number], event)).collect(),
            draws,
        })
    }
}
