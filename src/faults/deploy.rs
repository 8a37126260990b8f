//! A consumer's replicas are replaced, one after another.

use super::kind::{Course, Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::Victim;
use crate::kernel::Time;

pub const KIND: Kind = Kind { verb: "deploy", keys: &["grace"], read };

#[derive(Debug)]
struct Deployment {
    consumer: usize,
    grace: Time,
}

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let grace = written.grace();
    Some(Box::new(Deployment { consumer: written.consumer()?, grace }))
}

impl Deployment {
    /// Replaces the first running replica from node `first` on.
    fn replace_from(&self, platform: &mut Platform, fault: u16, first: u32) {
        for node in platform.plan.replica_nodes(self.consumer).filter(|node| node.0 >= first) {
            if platform.replace(node, self.grace, fault) {
                return;
            }
        }
    }
}

impl Harm for Deployment {
    fn victim(&self) -> Victim {
        Victim::Fleet(self.consumer)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        self.replace_from(platform, strike.fault, 0);
    }

    fn replaced(&self, platform: &mut Platform, strike: Strike) {
        self.replace_from(platform, strike.fault, strike.node.0 + 1);
    }

    fn words(&self, begins: bool) -> Option<String> {
        begins.then(|| "is redeployed".into())
    }

    fn course(&self) -> Course {
        Course::Rolling
    }

    fn stops_processes(&self) -> bool {
        true
    }
}
