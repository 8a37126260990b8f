//! The graph that is searched: its first class, and the classes that follow each.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::branch::{Change, Context};
use super::class::{Class, Move, State, Trigger};
use super::memo::{BOOT, Memo, Outcome};
use super::pool;
use super::zone::{EventSet, Source, Zone};
use super::{Assessment, Judge, Problem, Properties, Search};
use crate::engine::network::Network;
use crate::kernel::{Model, NodeId, Time};

/// An event of the next state.
#[derive(Clone, Copy)]
pub struct Pending {
    pub event: u32,
    pub source: Source,
    /// Among the drawn times of this step, if it is one.
    pub draw: Option<u16>,
    /// The change that postpones it, if one does.
    pub paused_by: Option<u16>,
}

/// Where steps are worked out. Most lead to a class that is known, and so need no memory of their own.
pub struct Desk {
    pub agenda: Vec<Pending>,
    pub step: Step,
}

impl Default for Desk {
    fn default() -> Self {
        Self {
            agenda: Vec::new(),
            step: Step {
                next: Class::default(),
                made: Move { trigger: Trigger::Boot, outcome: 0 },
                kept: 0,
            },
        }
    }
}

pub struct Step {
    pub next: Class,
    pub made: Move,
    /// The events that it left as they were.
    pub kept: EventSet,
}

/// Why a class cannot be expanded.
pub enum Hitch {
    /// Some step must be [learned](Search::learn) first.
    Unknown,
    TooManyOutcomes,
}

impl Outcome {
    pub fn pause(&self, pending: &Pending) -> Option<(Time, Time)> {
        if let Change::Pause(_, length) = self.changes[usize::from(pending.paused_by?)] {
            length
        } else {
            None
        }
    }
}

impl<'a, M: Model, J: Judge<M>> Search<'a, M, J> {
    pub fn new(problem: Problem<'a, M, J>) -> Self {
        let (mut memo, nodes) = (Memo::default(), problem.model.nodes());
        let context = Context {
            network: Network::new(nodes.len()),
            summary: problem.judge.first_summary(),
            memory: BTreeMap::new(),
            faults_left: problem.faults.most,
            twins: problem.reductions.twins.iter().flatten().map(|twin| 1 << twin.0).sum(),
            paused: Vec::new(),
            held: Vec::new(),
        };
        let nodes = nodes.into_iter().map(|node| memo.nodes.intern(node)).collect();
        let state = State { nodes, context: memo.contexts.intern(context), ..State::default() };
        let origin = Class { state, zone: Zone::empty() };
        let faults = problem
            .faults
            .any_moment
            .iter()
            .map(|fault| memo.intern_event(&problem, fault.clone()))
            .collect();
        Self { problem, memo, origin, faults }
    }

    pub(super) fn triggers(&self, class: &Class) -> SmallVec<[Trigger; 16]> {
        if class.state.fingerprint == 0 {
            return SmallVec::from_slice(&[Trigger::Boot]);
        }
        let traits = |position: usize| &self.memo.traits[class.state.events[position] as usize];
        let is_queued = |position| {
            position > 0
                && traits(position).sender.is_some()
                && traits(position).order == traits(position - 1).order
        };
        let due = (0..class.state.events.len())
            .filter(|&position| class.zone.can_be_next(position) && !is_queued(position));
        let faults = if self.memo.contexts[class.state.context].faults_left > 0 {
            self.faults.len() as u16
        } else {
            0
        };
        due.map(|position| Trigger::Pending(position as u16))
            .chain((0..faults).map(Trigger::Fault))
            .collect()
    }

    /// Partial-order reduction. While an event is due no time passes, so no packet that is sent
    /// meanwhile arrives, and what other nodes do meanwhile cannot matter to the event's own.
    /// It waits until no twins are left, or it might keep only the steps that symmetry leaves out.
    fn first_circle(&self, class: &Class) -> Option<NodeId> {
        let (context, count) = (&self.memo.contexts[class.state.context], class.state.events.len());
        if context.faults_left > 0
            || context.twins != 0
            || !context.network.is_sound()
            || self.problem.model.latency().range().0 == Time::ZERO
        {
            return None;
        }
        let circle =
            |position: usize| self.memo.traits[class.state.events[position] as usize].circle;
        let first = (0..count).find(|&position| class.zone.is_due_now(position))?;
        circle(first).filter(|_| {
            (0..count).all(|other| circle(other).is_some() || !class.zone.can_be_next(other))
        })
    }

    pub(super) fn event_of(&self, class: &Class, trigger: Trigger) -> u32 {
        match trigger {
            Trigger::Boot => BOOT,
            Trigger::Pending(position) => class.state.events[usize::from(position)],
            Trigger::Fault(position) => self.faults[usize::from(position)],
        }
    }

    /// Visits the steps that the reductions leave, always in the same order, or else none of them.
    pub(super) fn expand(
        &self,
        class: &Class,
        orders_ties: bool,
        desk: &mut Desk,
        mut visit: impl FnMut(&mut Step),
    ) -> Result<(), Hitch> {
        let mut triggers = self.triggers(class);
        if orders_ties && let first @ Some(_) = self.first_circle(class) {
            triggers.retain(|&mut trigger| {
                self.memo.traits[self.event_of(class, trigger) as usize].circle == first
            });
        }
        let outcomes =
            |&trigger: &Trigger| match self.memo.outcomes(class, self.event_of(class, trigger)) {
                None => Err(Hitch::Unknown),
                Some([]) => Err(Hitch::TooManyOutcomes),
                Some(outcomes) => Ok(outcomes),
            };
        for (&trigger, outcomes) in triggers
            .iter()
            .zip(triggers.iter().map(outcomes).collect::<Result<SmallVec<[_; 16]>, _>>()?)
        {
            for (number, outcome) in (0..).zip(outcomes).filter(|(_, outcome)| {
                self.problem.reductions.is_canonical(self.memo.contexts[outcome.context].twins)
            }) {
                self.step(class, Move { trigger, outcome: number }, outcome, desk);
                visit(&mut desk.step);
            }
        }
        Ok(())
    }

    /// Works out the steps from these classes that have never been taken.
    pub fn learn(&mut self, classes: &[Class]) {
        loop {
            let (mut keys, this) = (FxHashSet::default(), &*self);
            let steps = classes.iter().flat_map(|class| {
                this.triggers(class)
                    .into_iter()
                    .map(move |trigger| (class, this.event_of(class, trigger)))
            });
            let unknown: Vec<_> = steps
                .filter(|&(class, event)| {
                    this.memo.outcomes(class, event).is_none()
                        && keys.insert(this.memo.key(class, event))
                })
                .collect();
            if unknown.is_empty() {
                return;
            }
            let fresh: Vec<_> = unknown
                .par_iter()
                .with_min_len(16)
                .map(|&(class, event)| this.memo.work_out(&this.problem, class, event))
                .collect();
            unknown.into_iter().zip(fresh).for_each(|((class, event), fresh)| {
                self.memo.learn(&self.problem, class, event, fresh)
            });
        }
    }

    pub(super) fn learn_step(&mut self, class: &Class, trigger: Trigger) {
        let event = self.event_of(class, trigger);
        if self.memo.outcomes(class, event).is_none() {
            let fresh = self.memo.work_out(&self.problem, class, event);
            self.memo.learn(&self.problem, class, event, fresh);
        }
    }

    /// For another checker to search the same graph. `None` until the class has been learned.
    pub fn successors(&self, class: &Class, wanted: Properties) -> Option<Vec<Class>> {
        let mut found = Vec::new();
        let is_open = self.assess(class).is_open(wanted);
        (!is_open
            || !matches!(
                self.expand(class, true, &mut Desk::default(), |step| found
                    .push(step.next.clone())),
                Err(Hitch::Unknown)
            ))
        .then_some(found)
    }

    /// The events that are pending after a step, in their canonical order.
    #[inline]
    fn agenda(
        &self,
        class: &Class,
        trigger: Trigger,
        outcome: &Outcome,
        agenda: &mut Vec<Pending>,
    ) {
        let traits = |pending: &Pending| &self.memo.traits[pending.event as usize];
        let mut draws = 0..;
        agenda.clear();
        for (position, &event) in class
            .state
            .events
            .iter()
            .enumerate()
            .filter(|&(position, _)| trigger != Trigger::Pending(position as u16))
        {
            agenda.push(Pending {
                event,
                source: Source::Kept(position),
                draw: None,
                paused_by: None,
            });
        }
        for (number, change) in (0..).zip(&outcome.changes) {
            let is_timer_of = |pending: &Pending, node| {
                traits(pending).node == node && traits(pending).sender.is_none()
            };
            match *change {
                Change::Add { event, range: (earliest, latest), is_drawn } => {
                    agenda.push(Pending {
                        event,
                        source: Source::New(earliest, latest),
                        draw: is_drawn.then(|| draws.next()).flatten(),
                        paused_by: None,
                    });
                }
                Change::Release(event) => agenda.insert(
                    0,
                    Pending {
                        event,
                        source: Source::New(Time::ZERO, Time::ZERO),
                        draw: None,
                        paused_by: None,
                    },
                ),
                Change::Cancel(event) => agenda.retain(|pending| pending.event != event),
                Change::Bury(node) => {
                    agenda.retain(|pending| traits(pending).node != node);
                    agenda
                        .iter_mut()
                        .filter(|pending| traits(pending).sender == Some(node))
                        .for_each(|pending| pending.event = traits(pending).orphaned);
                }
                Change::Pause(node, None) => agenda.retain(|pending| !is_timer_of(pending, node)),
                // Each timer is postponed on its own, which is exact only if the length is fixed.
                Change::Pause(node, Some(_)) => agenda
                    .iter_mut()
                    .filter(|pending| is_timer_of(pending, node))
                    .for_each(|pending| pending.paused_by = Some(number)),
            }
        }
        // The sort is stable, so the packets of one link stay in the order in which they were sent.
        agenda.sort_by_key(|pending| traits(pending).order);
    }

    #[inline]
    pub(super) fn step(
        &self,
        class: &Class,
        made: Move,
        outcome: &Outcome,
        Desk { agenda, step }: &mut Desk,
    ) {
        self.agenda(class, made.trigger, outcome, agenda);
        let Class { state: State { nodes, context, events, fingerprint }, zone } = &mut step.next;
        let fired = if let Trigger::Pending(position) = made.trigger {
            Some(usize::from(position))
        } else {
            None
        };
        class.zone.after(fired, agenda.iter().map(|pending| pending.source), zone);
        (step.made, step.kept, *context) = (made, 0, outcome.context);
        events.clear();
        nodes.clear();
        nodes.extend_from_slice(&class.state.nodes);
        outcome.nodes.iter().for_each(|&(node, id)| nodes[node.index()] = id);
        for (position, pending) in agenda.iter().enumerate() {
            events.push(pending.event);
            match (outcome.pause(pending), pending.source) {
                (Some(length), _) => zone.postpone(position, length),
                (None, Source::Kept(old)) => {
                    step.kept |= EventSet::from(pending.event == class.state.events[old])
                        .checked_shl(old as u32)
                        .unwrap_or(0)
                }
                (None, Source::New(..)) => {}
            }
        }
        *fingerprint = pool::fingerprint(&(outcome.context, &nodes[..], &events[..]));
    }

    pub(super) fn assess(&self, class: &Class) -> Assessment {
        if class.state.fingerprint == 0 {
            return Assessment { at_stake: !0, ..Assessment::default() };
        }
        let context = &self.memo.contexts[class.state.context];
        let nodes: SmallVec<[&M::Node; 24]> =
            class.state.nodes.iter().map(|&id| &self.memo.nodes[id]).collect();
        let events =
            class.state.events.iter().map(|&id| &self.memo.events[id]).chain(&context.held);
        let mut assessment = self.problem.judge.assess(
            &context.summary,
            &nodes,
            events.filter_map(|event| Some((event.node, event.packet()?))),
        );
        if class.state.events.is_empty() {
            assessment.broken |= assessment.unsettled;
        }
        assessment
    }
}
