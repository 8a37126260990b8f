//! A replica freezes, and later carries on as if no time had passed.

use super::kind::{Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::{Processes, Victim};

pub const KIND: Kind = Kind { verb: "pause", keys: &[], read };

#[derive(Debug)]
struct Pause(Processes);

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let target = written.processes()?;
    let is_consumer = matches!(target, Processes::Replicas(..));
    written
        .table
        .ensure("pause", is_consumer, "takes a consumer", "use `isolate` for a producer")
        .then_some(Box::new(Pause(target)))
}

impl Harm for Pause {
    fn victim(&self) -> Victim {
        Victim::Processes(self.0)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        platform.pause(strike.node, strike.lasts);
    }

    fn mend(&self, platform: &mut Platform, strike: Strike) {
        platform.resume(strike.node);
    }

    fn words(&self, begins: bool) -> Option<String> {
        Some(if begins { "freezes" } else { "wakes up" }.into())
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
