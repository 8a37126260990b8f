//! A process is asked to stop, and is killed if it outstays its grace.

use super::kind::{Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::{Processes, Victim};
use crate::kernel::Time;
use crate::reading::Status;

pub const KIND: Kind = Kind { verb: "stop", keys: &["grace", "status"], read };

#[derive(Debug)]
struct Stop {
    target: Processes,
    grace: Time,
    /// What an endpoint answers meanwhile.
    status: Option<u16>,
}

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let (grace, status) =
        (written.grace(), written.table.get("status").map(|Status(status)| status));
    Some(Box::new(Stop { target: written.processes()?, grace, status }))
}

impl Harm for Stop {
    fn victim(&self) -> Victim {
        Victim::Processes(self.target)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        platform.hold(strike.node);
        platform.stop(strike.node, self.grace, self.status);
    }

    fn mend(&self, platform: &mut Platform, strike: Strike) {
        platform.release(strike.node);
    }

    fn words(&self, begins: bool) -> Option<String> {
        begins.then(|| "is asked to stop".into())
    }

    fn stops_processes(&self) -> bool {
        true
    }
}
