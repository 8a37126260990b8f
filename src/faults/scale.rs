//! A consumer gets more or fewer replicas, or a log gets more partitions.

use super::kind::{Course, Harm, Kind, Strike};
use super::platform::Platform;
use super::targets::Written;
use crate::design::{MOST_REPLICAS, Victim};
use crate::protocol::Signal;

pub const KIND: Kind = Kind { verb: "scale", keys: &["replicas", "partitions"], read };

#[derive(Debug)]
struct Resizing {
    consumer: usize,
    replicas: u32,
}

#[derive(Debug)]
struct Growth {
    service: usize,
    partitions: u32,
}

fn read(written: &Written) -> Option<Box<dyn Harm>> {
    let table = written.table;
    if table.has("partitions") {
        return Some(Box::new(read_growth(written)?));
    }
    let replicas =
        table.need("replicas", "4").and_then(|_| table.count("replicas", 0..=MOST_REPLICAS));
    Some(Box::new(Resizing { consumer: written.consumer()?, replicas: replicas? }))
}

fn read_growth(Written { table, target, names, design }: &Written) -> Option<Growth> {
    table.field("partitions");
    let service = names.service(target)?;
    let range = design.services[service]
        .log
        .as_ref()
        .and_then(|log| Some(log.partitions..=log.may_grow_to?));
    table.ensure(
        "scale",
        range.is_some(),
        "cannot add partitions there",
        "it takes an event hub on the premium or dedicated tier",
    );
    let verdict = "is fewer than the hub has, or more than its tier allows";
    Some(Growth { service, partitions: table.within("partitions", range?, verdict)? })
}

impl Harm for Resizing {
    fn victim(&self) -> Victim {
        Victim::Fleet(self.consumer)
    }

    fn note(&self, platform: &Platform) -> Option<u16> {
        Some(platform.size_of(self.consumer) as u16)
    }

    fn strike(&self, platform: &mut Platform, strike: Strike) {
        match strike.lasts {
            Some(_) => platform.begin_resizing(self.consumer, self.replicas),
            None => platform.resize(self.consumer, self.replicas),
        }
    }

    fn mend(&self, platform: &mut Platform, strike: Strike) {
        platform.end_resizing(self.consumer, strike.note.map(u32::from));
    }

    fn words(&self, begins: bool) -> Option<String> {
        Some(if begins {
            format!("is scaled to {}", self.replicas)
        } else {
            "is scaled back".into()
        })
    }

    fn course(&self) -> Course {
        Course::Reversible
    }

    fn stops_processes(&self) -> bool {
        true
    }

    fn new_size(&self) -> Option<u32> {
        Some(self.replicas)
    }
}

impl Harm for Growth {
    fn victim(&self) -> Victim {
        Victim::Partitions(self.service)
    }

    fn strike(&self, platform: &mut Platform, _: Strike) {
        for node in
            [platform.plan.service_node(self.service), platform.plan.store_node(self.service)]
        {
            platform.env.signal(node, Signal::AddPartitions(self.partitions as u16));
        }
    }

    fn words(&self, begins: bool) -> Option<String> {
        begins.then(|| format!("grows to {} partitions", self.partitions))
    }

    fn course(&self) -> Course {
        Course::Once
    }

    fn new_size(&self) -> Option<u32> {
        Some(self.partitions)
    }

    fn stops_processes(&self) -> bool {
        false
    }
}
