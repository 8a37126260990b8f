//! A process dies without warning, and stays down until the fault ends.

use super::kind::{Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::{Processes, Victim};

pub const KIND: Kind = Kind { verb: "crash", keys: &[], read };

#[derive(Debug)]
struct Crash(Processes);

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    Some(Box::new(Crash(written.processes()?)))
}

impl Harm for Crash {
    fn victim(&self) -> Victim {
        Victim::Processes(self.0)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        platform.hold(strike.node);
        platform.kill(strike.node);
    }

    fn mend(&self, platform: &mut Platform, strike: Strike) {
        platform.release(strike.node);
    }

    fn words(&self, begins: bool) -> Option<String> {
        begins.then(|| "crashes".into())
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
