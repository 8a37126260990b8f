//! A service, one of its stores or a sink refuses every request.

use super::kind::{Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::{Facility, Victim};
use crate::protocol::Signal;

pub const KIND: Kind = Kind { verb: "outage", keys: &[], read };

#[derive(Debug)]
struct Outage(Facility);

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let facility = written.facility(written.target)?;
    can_fail(written, facility).then_some(Box::new(Outage(facility)))
}

fn can_fail(Written { table, design, .. }: &Written, facility: Facility) -> bool {
    let Facility::DeadLetters(topic) = facility else { return true };
    let is_pulled = design.services[topic].subscriptions.iter().any(|subscription| {
        subscription.pushing.is_none()
            && subscription.leasing.as_ref().is_some_and(|leasing| leasing.keeps_dead_letters)
    });
    table.ensure(
        "outage",
        !is_pulled,
        "of the dead-letter store is not modelled for pull delivery",
        "use delivery = \"push\", or dead_letter = false to see what is lost without the store",
    )
}

impl Outage {
    fn signal(&self, begins: bool) -> Signal {
        Signal::Outage { begins, dead_letters: matches!(self.0, Facility::DeadLetters(_)) }
    }
}

impl Harm for Outage {
    fn victim(&self) -> Victim {
        Victim::Facility(self.0)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        platform.env.signal(strike.node, self.signal(true));
    }

    fn mend(&self, platform: &mut Platform, strike: Strike) {
        platform.env.signal(strike.node, self.signal(false));
    }

    fn words(&self, begins: bool) -> Option<String> {
        let words = match (self.0, begins) {
            (Facility::DeadLetters(_), true) => "loses its dead-letter store",
            (Facility::DeadLetters(_), false) => "has its dead-letter store back",
            (_, true) => "goes down",
            (_, false) => "is back",
        };
        Some(words.into())
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
