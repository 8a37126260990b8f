//! The `from` keys, which create subscriptions and consumer groups by naming them.

use crate::design::{Feature, Source, Subscription};
use crate::reading::{DEAD_LETTERS, Names, Problem, Value};
use crate::services::{KINDS, Kind, Objection, Readers, Subscriber, USE_A_CONSUMER};

const OWN_COPY: &str = "{replica}";

pub struct Wiring {
    /// By service.
    pub subscriptions: Vec<Vec<Subscription>>,
    /// By consumer.
    pub sources: Vec<Option<Source>>,
}

#[derive(Clone, Copy)]
enum Reader {
    Consumer(usize),
    Service(usize),
}

impl Wiring {
    pub fn read(names: &Names) -> Self {
        let mut wiring = Self {
            subscriptions: vec![Vec::new(); names.services.len()],
            sources: vec![None; names.consumers.len()],
        };
        let consumers = names.consumers.iter().enumerate().filter_map(|(consumer, (_, table))| {
            Some((table.field("from")?, Reader::Consumer(consumer)))
        });
        let fed = names
            .services
            .iter()
            .enumerate()
            .filter(|(_, (kind, ..))| KINDS[*kind].features.contains(&Feature::Destination));
        let services = fed.flat_map(|(service, (_, _, table))| {
            table.list("from").iter().map(move |from| (from, Reader::Service(service)))
        });
        let mut readers: Vec<_> = consumers.chain(services).collect();
        // Dead letters belong to a subscription that something else may have to make first.
        readers.sort_by_key(|(from, _)| {
            from.text().is_some_and(|from| from.trim_end().ends_with(DEAD_LETTERS))
        });
        for (from, reader) in readers {
            if let (source, Reader::Consumer(consumer)) =
                (wiring.connect(names, from, reader), reader)
            {
                wiring.sources[consumer] = source;
            }
        }
        wiring
    }

    fn connect(&mut self, names: &Names, from: &Value, reader: Reader) -> Option<Source> {
        let written: String = names.context.read(from)?;
        let refuse = |message: &str, help: &str| {
            names.context.report(Problem::new(message).at(&from.origin).help(help));
            None
        };
        let mut words: Vec<&str> = written.split('/').map(str::trim).collect();
        let dead_letters = words.pop_if(|last| *last == DEAD_LETTERS).is_some();
        let (service, name) = match words[..] {
            [service] => (service, None),
            [service, name] if name.eq_ignore_ascii_case("$Default") => (service, None),
            [service, name]
                if name == OWN_COPY || !(name.is_empty() || name.contains(['$', '{'])) =>
            {
                (service, Some(name))
            }
            _ => {
                return refuse(
                    "this is not something to read from",
                    "write \"orders\", \"orders/billing\" or \"orders/{replica}\", and perhaps \"/$dead_letter\" after it",
                );
            }
        };
        let service = names.service_named(service, from)?;
        let kind = &KINDS[names.services[service].0];
        if let Some((message, help)) = objection(names, kind, reader, name, dead_letters) {
            return refuse(message, help);
        }
        let subscription = match reader {
            Reader::Consumer(consumer) if name == Some(OWN_COPY) => {
                Subscription { per_replica_of: Some(consumer), ..Subscription::default() }
            }
            _ => Subscription { name: name.map(Into::into), ..Subscription::default() },
        };
        let known = &mut self.subscriptions[service];
        if kind.readers == Readers::QueueOrTopic
            && known.iter().any(|other| other.is_default() != subscription.is_default())
        {
            return refuse(
                "this entity is read both as a queue and as a topic",
                "name a subscription in every `from` that reads it, or in none",
            );
        }
        let is_shared =
            kind.readers != Readers::Subscriptions || subscription.name.is_some() || dead_letters;
        let shared = known.iter().position(|other| {
            is_shared
                && (&other.name, other.per_replica_of)
                    == (&subscription.name, subscription.per_replica_of)
        });
        if shared.is_none() && dead_letters && kind.readers == Readers::Subscriptions {
            return refuse(
                "nothing reads the subscription whose dead letters these are",
                "name it as its endpoint's `from` does",
            );
        }
        let position = shared.unwrap_or_else(|| {
            known.push(subscription);
            known.len() - 1
        });
        if let Reader::Service(destination) = reader {
            let place = if dead_letters {
                &mut known[position].dead_letter_destination
            } else {
                &mut known[position].destination
            };
            if place.replace(destination).is_some() {
                return refuse(
                    "this delivers into another service already",
                    "use a topic, with a subscription for each destination",
                );
            }
        }
        Some(Source { service, subscription: position, dead_letters })
    }
}

fn objection(
    names: &Names,
    kind: &Kind,
    reader: Reader,
    name: Option<&str>,
    dead_letters: bool,
) -> Option<Objection> {
    let service = match reader {
        Reader::Service(to) => Some(&KINDS[names.services[to].0]),
        Reader::Consumer(_) => None,
    };
    let of_its_kind =
        (kind.objection)(&Subscriber { service, names_subscription: name.is_some(), dead_letters });
    of_its_kind.or(match reader {
        Reader::Service(_) if kind.check_delivery.is_none() => {
            Some(("this service delivers into no other", USE_A_CONSUMER))
        }
        Reader::Service(_) if name == Some(OWN_COPY) => {
            Some(("a service has no replicas", "name a subscription"))
        }
        _ if name == Some(OWN_COPY) && dead_letters => Some((
            "each replica's own dead letters cannot be read",
            "name the subscriptions one by one",
        )),
        _ => None,
    })
}
