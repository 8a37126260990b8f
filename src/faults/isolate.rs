//! A process keeps running, but its packets are lost in both directions.

use super::kind::{Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::{Links, Written};
use crate::design::{Processes, Victim};
use crate::kernel::Control;

pub const KIND: Kind = Kind { verb: "isolate", keys: &["from"], read };

#[derive(Debug)]
struct Isolation {
    target: Processes,
    links: Links,
}

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let links = written.links();
    Some(Box::new(Isolation { target: written.processes()?, links }))
}

impl Harm for Isolation {
    fn victim(&self) -> Victim {
        Victim::Processes(self.target)
    }

    fn strike(&self, platform: &mut Platform, Strike { node, .. }: Strike) {
        platform.env.control(node, Control::Isolate(self.links.peers(platform.plan, node)));
    }

    fn mend(&self, platform: &mut Platform, Strike { node, .. }: Strike) {
        platform.env.control(node, Control::Reconnect(self.links.peers(platform.plan, node)));
    }

    fn words(&self, begins: bool) -> Option<String> {
        Some(if begins { "is cut off" } else { "is connected again" }.into())
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
