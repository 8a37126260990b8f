//! The next reply to a process is lost, after its request has had its effect.

use super::kind::{Course, Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::{Links, Written};
use crate::design::{Processes, Victim};
use crate::kernel::Control;

pub const KIND: Kind = Kind { verb: "lose_reply", keys: &["from"], read };

#[derive(Debug)]
struct LostReply {
    target: Processes,
    links: Links,
}

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let links = written.links();
    Some(Box::new(LostReply { target: written.processes()?, links }))
}

impl Harm for LostReply {
    fn victim(&self) -> Victim {
        Victim::Processes(self.target)
    }

    fn strike(&self, platform: &mut Platform, Strike { node, .. }: Strike) {
        platform.env.control(node, Control::LoseNextReply(self.links.peers(platform.plan, node)));
    }

    /// The story tells of the packet when it is lost.
    fn words(&self, _: bool) -> Option<String> {
        None
    }

    fn course(&self) -> Course {
        Course::Once
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
