//! A run with its messages and faults spelled out one by one, so that each can be left out or moved.

use toml::{Table, Value};

use super::survey::Strike;
use super::{Luck, NamedDraw, Trace};
use crate::design::{Message, Plan, Role, Which};
use crate::kernel::Time;
use crate::scenario::edit::{self, set};

#[derive(Clone)]
pub struct Sketch {
    /// In order, each with when it is published.
    pub messages: Vec<(Message, Time)>,
    pub strikes: Vec<Strike>,
    pub draws: Vec<NamedDraw>,
    /// By consumer, if it is to have fewer.
    pub replicas: Vec<Option<u32>>,
}

impl Sketch {
    /// `original` is the trace that the plan is of.
    pub fn trace(&self, original: &Trace, plan: &Plan) -> Trace {
        let (mut scenario, design) = (original.scenario.clone(), &plan.design);
        for (producer, spec) in design.producers.iter().enumerate() {
            let own =
                self.messages.iter().filter(|(message, _)| plan.origin(*message).0 == producer);
            let schedule = edit::inline(
                own.clone()
                    .map(|&(message, time)| (plan.number_of(message).to_string(), time.into())),
            );
            if schedule.is_empty() {
                edit::table(&mut scenario, &["producer"]).remove(&spec.name);
                continue;
            }
            let table = edit::table(&mut scenario, &["producer", &spec.name]);
            edit::schedule(table, schedule);
            if spec.bodies.is_some() {
                let body = |&(message, _): &(Message, Time)| {
                    (plan.number_of(message).to_string(), plan.body_of(message).to_string().into())
                };
                set(table, "bodies", edit::inline(own.map(body)));
            }
        }
        for (spec, replicas) in design.consumers.iter().zip(&self.replicas) {
            replicas.iter().for_each(|&replicas| {
                set(edit::table(&mut scenario, &["consumer", &spec.name]), "replicas", replicas)
            });
        }
        let written = std::mem::take(edit::list(&mut scenario, "fault"));
        let faults = self.strikes.iter().filter_map(|strike| {
            Some(one_off(plan, written[strike.fault].as_table()?, strike).into())
        });
        set(&mut scenario, "fault", faults.collect::<Vec<Value>>());
        scenario.retain(|key, _| key != "fault" || !self.strikes.is_empty());
        Trace {
            label: original.label.clone(),
            scenario,
            luck: Luck::Draws(self.draws.clone()),
            runtime: original.runtime.clone(),
        }
    }

    /// Everything happens this much sooner.
    pub fn advanced(&self, lead: Time) -> Self {
        let mut sketch = self.clone();
        sketch.messages.iter_mut().for_each(|(_, time)| *time = *time - lead);
        sketch.strikes.iter_mut().for_each(|strike| strike.at = strike.at - lead);
        sketch
    }

    pub fn start(&self) -> Time {
        self.messages
            .iter()
            .map(|&(_, time)| time)
            .chain(self.strikes.iter().map(|strike| strike.at))
            .min()
            .unwrap_or_default()
    }
}

fn one_off(plan: &Plan, written: &Table, strike: &Strike) -> Table {
    let (mut fault, spec) = (written.clone(), &plan.design.faults[strike.fault]);
    fault.remove("every");
    set(&mut fault, "at", strike.at);
    strike.lasts.into_iter().for_each(|length| set(&mut fault, "for", length));
    if let (Some((_, Which::Any | Which::One(_))), Role::Replica(..)) =
        (spec.replicas(), plan.roles[strike.node.index()])
    {
        set(&mut fault, spec.verb, plan.node_name(strike.node));
    }
    fault
}
