//! How long things take in the copy.

use super::Cut;
use crate::design::{Action, When};
use crate::kernel::{Chance, Delay};
use crate::scenario::edit::{self, set};

/// What a duration may be when its real length is ignored.
const ANY_TIME: &str = "0s..30d";

impl Cut<'_> {
    pub(super) fn ignore_times(&mut self) {
        for (consumer, spec) in self.design.consumers.iter().enumerate() {
            edit::steps(self.consumer(consumer))
                .filter_map(|step| step.get_mut("work"))
                .for_each(|work| *work = ANY_TIME.into());
            if spec.handler.code.is_some() {
                set(edit::table(self.consumer(consumer), &["handler"]), "work", ANY_TIME);
            } else if !spec.handler.steps.iter().any(|step| matches!(step.action, Action::Work(_)))
            {
                edit::list(self.consumer(consumer), "handler")
                    .push(edit::inline([("work", ANY_TIME.into())]).into());
            }
        }
        for sink in self.design.sinks.iter().filter(|sink| sink.latency != Delay::ZERO) {
            set(edit::table(&mut self.document, &["sink", &sink.name]), "latency", ANY_TIME);
        }
        for fault in 0..self.design.faults.len() {
            let times = self
                .fault(fault)
                .iter_mut()
                .filter(|(key, _)| ["at", "for"].contains(&key.as_str()));
            times.for_each(|(_, time)| *time = ANY_TIME.into());
        }
        self.cuts.push(format!("handlers, slow sinks and one-off faults take {ANY_TIME}, while locks and timeouts keep their lengths"));
    }

    pub(super) fn note_tail(&mut self, what: String, delay: &Delay) {
        self.cuts.extend(delay.is_endless().then(|| {
            format!(
                "{what} is at most {:.3}s (its 99.99th percentile)",
                delay.range().1.as_seconds()
            )
        }));
    }

    pub(super) fn note_tails(&mut self) {
        let design = self.design;
        for consumer in &design.consumers {
            for step in consumer.handler.all_steps() {
                if let Action::Work(time) | Action::Defer(time) = &step.action {
                    self.note_tail(format!("step {} of {}", step.number + 1, consumer.name), time);
                }
                step.retry.waits.iter().take(1).for_each(|wait| {
                    self.note_tail(format!("a retry delay of {}", consumer.name), wait)
                });
            }
        }
        design.sinks.iter().for_each(|sink| {
            self.note_tail(format!("the latency of {}", sink.name), &sink.latency)
        });
        for (position, fault) in design.faults.iter().enumerate() {
            if let When::At(time) | When::Every(time) = &fault.when
                && self.fault(position).contains_key("at")
            {
                self.note_tail(format!("the time of the {}", fault.verb), time);
                fault.lasts.iter().for_each(|length| {
                    self.note_tail(format!("the length of the {}", fault.verb), length)
                });
            }
        }
    }

    pub(super) fn network(&mut self) {
        let design = self.design;

        if self.bounds.any_hops {
            self.note_tail("a hop".into(), &design.latency);
        } else if design.latency.as_fixed().is_none() {
            set(edit::table(&mut self.document, &["network"]), "latency", design.latency.range().1);
            self.cuts.push(format!("every hop takes {}", design.latency.range().1));
        }
        if design.loss != Chance(0.0) {
            edit::table(&mut self.document, &["network"]).remove("loss");
            self.cuts.push("the network's loss is left out".into());
        }
    }
}
