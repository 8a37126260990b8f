//! A design as parts and arrows, in words.

use indexmap::IndexSet;

use crate::design::{
    Action, Consumer, Design, Facility, Idempotence, Intake, Processes, Service, Sink, Source,
    Victim,
};
use crate::report::numbers::{counted, duration};
use crate::scenario::Point;
use crate::services::{Readers, kind_of};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Id {
    Producer(usize),
    Service(usize),
    Consumer(usize),
    Sink(usize),
}

#[derive(PartialEq)]
pub struct Part {
    pub id: Id,
    pub name: String,
    pub details: Vec<String>,
    /// The verbs of the faults that strike it.
    pub faults: IndexSet<&'static str>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Arrow {
    pub from: Id,
    pub to: Id,
    pub label: String,
}

#[derive(PartialEq)]
pub struct Outline {
    pub parts: Vec<Part>,
    pub arrows: IndexSet<Arrow>,
}

fn service_details(service: &Service) -> Vec<Option<String>> {
    let is_topic = service.subscriptions.iter().any(|one| !one.is_default());
    let keeps_dead_letters = service
        .subscriptions
        .iter()
        .filter_map(|one| one.pushing.as_ref())
        .any(|pushing| pushing.dead_letter);
    let kind = kind_of(service);
    vec![
        Some(match kind.readers {
            Readers::QueueOrTopic => {
                format!("{} {}", kind.title, if is_topic { "topic" } else { "queue" })
            }
            _ => kind.title.into(),
        }),
        service.has_sessions().then(|| "sessions".into()),
        service.duplicate_window.map(|_| "duplicate detection".into()),
        service.log.as_ref().map(|log| counted(log.partitions as usize, "partition")),
        keeps_dead_letters.then(|| "dead-lettering".into()),
    ]
}

fn consumer_details(point: &Point, consumer: &Consumer) -> Vec<Option<String>> {
    let host = || point.document.get("consumer")?.get(&consumer.name)?.get("host")?.as_str();
    let replicas = match &consumer.autoscale {
        Some(autoscale) => format!("{} to {} replicas", autoscale.min, autoscale.max),
        None => counted(consumer.replicas as usize, "replica"),
    };
    vec![
        Some(host().map_or("consumer".into(), |host| format!("consumer on {host}"))),
        Some(replicas),
        (consumer.batch > 1).then(|| format!("batches of {}", consumer.batch)),
        consumer.pace.map(|_| "paced".into()),
        matches!(&consumer.intake, Intake::Lease(lease) if lease.receive_and_delete)
            .then(|| "receive-and-delete".into()),
    ]
}

fn sink_details(sink: &Sink) -> Vec<Option<String>> {
    vec![
        Some(if sink.per_replica_of.is_some() { "sink in each replica" } else { "sink" }.into()),
        match sink.idempotence {
            Idempotence::None => None,
            Idempotence::For(time) => {
                Some(format!("idempotent for {}", duration(time.as_seconds())))
            }
            Idempotence::Always => Some("idempotent".into()),
        },
        (sink.rate_limit.is_some() || sink.max_concurrent.is_some() || sink.protection.is_some())
            .then(|| "limited".into()),
    ]
}

fn part_of(victim: Victim) -> Id {
    match victim {
        Victim::Facility(Facility::Sink(sink)) => Id::Sink(sink),
        Victim::Facility(
            Facility::Service(service)
            | Facility::Checkpoints(service)
            | Facility::DeadLetters(service),
        )
        | Victim::Partitions(service) => Id::Service(service),
        Victim::Processes(Processes::Replicas(consumer, _)) | Victim::Fleet(consumer) => {
            Id::Consumer(consumer)
        }
        Victim::Processes(Processes::Producer(producer)) => Id::Producer(producer),
    }
}

fn feed_label(design: &Design, source: Source) -> String {
    let subscription = &design.services[source.service].subscriptions[source.subscription];
    let words = [
        subscription.name.as_deref(),
        subscription.per_replica_of.map(|_| "a copy for each replica"),
        (!subscription.rules.is_empty()).then_some("filtered"),
        source.dead_letters.then_some("dead letters"),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn arrows(design: &Design) -> IndexSet<Arrow> {
    let mut arrows = IndexSet::new();
    let mut add =
        |from, to, label: &str| _ = arrows.insert(Arrow { from, to, label: label.into() });
    for (position, producer) in design.producers.iter().enumerate() {
        add(Id::Producer(position), Id::Service(producer.to), "");
    }
    for (service, spec) in design.services.iter().enumerate() {
        for (subscription, one) in spec.subscriptions.iter().enumerate() {
            for (dead_letters, to) in
                [(false, one.destination), (true, one.dead_letter_destination)]
            {
                let label = feed_label(design, Source { service, subscription, dead_letters });
                to.into_iter().for_each(|to| add(Id::Service(service), Id::Service(to), &label));
            }
        }
    }
    for (position, consumer) in design.consumers.iter().enumerate() {
        let id = Id::Consumer(position);
        if let Some(source) = consumer.source {
            add(Id::Service(source.service), id, &feed_label(design, source));
        }
        for step in consumer.handler.all_steps() {
            match step.action {
                Action::Write { sink } if design.is_read(sink) => {
                    add(id, Id::Sink(sink), "check, then write")
                }
                Action::Write { sink } => add(id, Id::Sink(sink), ""),
                Action::Send { service, .. } => add(id, Id::Service(service), ""),
                Action::Enlist { service, .. } => add(id, Id::Service(service), "in a transaction"),
                Action::Call { consumer } => add(id, Id::Consumer(consumer), "HTTP"),
                _ => {}
            }
        }
    }
    arrows
}

impl Outline {
    pub fn of(point: &Point) -> Self {
        let design = &point.design;
        let part = |id, name: &String, details: Vec<Option<String>>| {
            let faults = design.faults.iter().filter(|fault| part_of(fault.victim) == id);
            Part {
                id,
                name: name.clone(),
                details: details.into_iter().flatten().collect(),
                faults: faults.map(|fault| fault.verb).collect(),
            }
        };
        let producers = design.producers.iter().enumerate().map(|(position, producer)| {
            let keys = producer
                .keys
                .filter(|_| producer.send_key)
                .map(|keys| counted(keys as usize, "key"));
            let details = vec![
                Some("producer".into()),
                Some(counted(producer.messages as usize, "message")),
                keys,
            ];
            part(Id::Producer(position), &producer.name, details)
        });
        let services = (design.services.iter().enumerate()).map(|(position, service)| {
            part(Id::Service(position), &service.name, service_details(service))
        });
        let consumers = (design.consumers.iter().enumerate()).map(|(position, consumer)| {
            part(Id::Consumer(position), &consumer.name, consumer_details(point, consumer))
        });
        let sinks = (design.sinks.iter().enumerate())
            .map(|(position, sink)| part(Id::Sink(position), &sink.name, sink_details(sink)));
        Self {
            parts: producers.chain(services).chain(consumers).chain(sinks).collect(),
            arrows: arrows(design),
        }
    }

    /// Keeps the details that `other` has too, so that one picture is true of a whole sweep.
    pub fn shared_with(mut self, other: Self) -> Self {
        for (part, other) in self.parts.iter_mut().zip(other.parts) {
            part.details.retain(|detail| other.details.contains(detail));
        }
        self
    }
}
