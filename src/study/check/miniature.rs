//! The cut-down copy as a model to search, and the way back from a search's run to a trace.

use std::path::Path;

use super::cut::Cut;
use crate::design::{Expectation, Fault, FaultClass, Plan, When};
use crate::engine::check::{Faults, Reductions, Schedule};
use crate::engine::{Event, EventOf};
use crate::kernel::{Delay, Input, Time};
use crate::ledger::Ledger;
use crate::protocol::Timer;
use crate::scenario::{Point, edit};
use crate::study::{Luck, NamedDraw, Trace};
use crate::world::World;

pub struct Miniature<'a> {
    pub point: &'a Point,
    pub cut: Cut<'a>,
    pub world: World,
    pub faults: Faults<World>,
    pub reductions: Reductions<World>,
    /// How many faults are the scenario's own. The rest may strike at any moment.
    one_offs: usize,
}

impl<'a> Miniature<'a> {
    pub fn new(point: &'a Point) -> Result<Self, String> {
        let (cut, bounds) = (Cut::new(point), &point.bounds);
        let document =
            with_strikes(&cut, (0..cut.any_moment.len()).map(|fault| (Time::ZERO, fault)));
        let mut design =
            edit::read_with(&point.runtime, Path::new("the cut-down copy"), &document, &[])
                .map_err(|problems| format!("no small copy could be made: {problems}"))?
                .design;
        let one_offs = design.faults.len() - cut.any_moment.len();
        design.faults[one_offs..].iter_mut().for_each(|fault| fault.when = When::AnyMoment);

        let faults = Faults {
            // What Azure allows but rarely does costs a fault too, and must never be left out.
            most: bounds.faults.max(1),
            any_moment: (one_offs..design.faults.len())
                .map(|fault| Event::timer(Plan::SUPERVISOR, Timer::Strike(fault as u16)))
                .collect(),
            lose_packets: bounds.allows(FaultClass::LosePacket),
            throttle: bounds.allows(FaultClass::Throttle),
        };
        let world = World::new(design);
        Ok(Self {
            point,
            cut,
            reductions: super::reductions::of(&world.plan),
            world,
            faults,
            one_offs,
        })
    }

    /// The copy as a scenario, with each of these any-moment faults striking at its time.
    pub fn document(&self, strikes: &[(Time, usize)]) -> toml::Table {
        with_strikes(&self.cut, strikes.iter().copied())
    }

    /// `None` if the simulator cannot follow the schedule.
    pub fn trace(&self, schedule: &Schedule<World>, expectation: &Expectation) -> Option<Trace> {
        let mut design = self.world.plan.design.clone();
        for &(at, fault) in &schedule.strikes {
            design.faults.push(Fault {
                when: When::At(Delay::fixed(at)),
                ..design.faults[self.one_offs + fault].clone()
            });
        }
        let world = World::new(design);
        let is_same =
            |first: &EventOf<World>, second: &EventOf<World>| match (&first.input, &second.input) {
                (&Input::Timer(Timer::Strike(a)), &Input::Timer(Timer::Strike(b)))
                | (
                    &Input::Timer(Timer::Mend { fault: a, .. }),
                    &Input::Timer(Timer::Mend { fault: b, .. }),
                ) if usize::from(b) >= self.one_offs => {
                    let copied = usize::from(a)
                        .checked_sub(self.world.plan.design.faults.len())
                        .map(|strike| schedule.strikes[strike].1);
                    copied == Some(usize::from(b) - self.one_offs)
                }
                _ => first == second,
            };
        let draws = schedule.draws(&world, &mut Ledger::new(&world.plan), is_same)?;
        let luck =
            Luck::Draws(draws.into_iter().map(|draw| NamedDraw::new(&world.plan, draw)).collect());
        Some(Trace::new(self.point, self.document(&schedule.strikes), expectation, luck))
    }
}

fn with_strikes(cut: &Cut, strikes: impl Iterator<Item = (Time, usize)>) -> toml::Table {
    let mut document = cut.document.clone();
    for (at, fault) in strikes {
        let mut fault = cut.any_moment[fault].clone();
        edit::set(&mut fault, "at", at);
        edit::list(&mut document, "fault").push(fault.into());
    }
    document
}
