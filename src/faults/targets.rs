//! The parts of a design that a fault can name.

use crate::design::{Design, Facility, Feature, Plan, Processes, Role, Which};
use crate::kernel::{NodeId, Peers, Time};
use crate::reading::{DEAD_LETTERS, Names, Part, Problem, Table, Value};

/// A fault as the scenario has it.
pub struct Written<'a> {
    pub table: &'a Table<'a>,
    /// The value of its verb.
    pub target: &'a Value,
    pub names: &'a Names<'a>,
    pub design: &'a Design,
}

/// The other end of a link.
#[derive(Clone, Copy, Debug)]
enum Peer {
    Facility(Facility),
    Consumer(usize),
}

/// The links of a process that a fault concerns, by their other ends. `None` is all of them.
#[derive(Debug)]
pub struct Links(Option<Vec<Peer>>);

impl Written<'_> {
    /// Splits `name/detail`.
    fn address(&self, value: &Value) -> Option<(String, Option<String>)> {
        let written: String = self.names.context.read(value)?;
        Some(match written.split_once('/') {
            Some((name, detail)) => (name.trim().into(), Some(detail.trim().into())),
            None => (written, None),
        })
    }

    pub(super) fn processes(&self) -> Option<Processes> {
        let (value, names) = (self.target, self.names);
        let (name, detail) = self.address(value)?;
        let part = names.find(&name, value, "consumer or producer", |part| {
            matches!(part, Part::Producer(_) | Part::Consumer(_)).then_some(part)
        })?;
        let which = match detail.as_deref() {
            None => Some(Which::All),
            Some(word) if word.eq_ignore_ascii_case("any") => Some(Which::Any),
            Some(number) => {
                number.parse::<u32>().ok().and_then(|number| number.checked_sub(1)).map(Which::One)
            }
        };
        let found = match (part, which) {
            (Part::Consumer(consumer), Some(which)) => Ok(Processes::Replicas(consumer, which)),
            (Part::Producer(producer), Some(Which::All)) => Ok(Processes::Producer(producer)),
            (Part::Producer(_), _) => Err(format!("a producer has no replicas: write \"{name}\"")),
            _ => Err(format!(
                "write \"{name}\" for every replica, \"{name}/1\" for the first, or \"{name}/any\""
            )),
        };
        names.context.accept(
            found
                .map_err(|help| Problem::new("this names no replica").at(&value.origin).help(help)),
        )
    }

    pub(super) fn facility(&self, value: &Value) -> Option<Facility> {
        let names = self.names;
        let (name, detail) = self.address(value)?;
        let part = names.find(&name, value, "service or sink", |part| {
            matches!(part, Part::Service(_) | Part::Sink(_)).then_some(part)
        })?;
        let services = &self.design.services;
        match (part, detail.as_deref()) {
            (Part::Sink(sink), None) => Some(Facility::Sink(sink)),
            (Part::Service(service), None) => Some(Facility::Service(service)),
            (Part::Service(service), Some("checkpoints")) if services[service].log.is_some() => {
                Some(Facility::Checkpoints(service))
            }
            (Part::Service(service), Some(DEAD_LETTERS))
                if services[service].has(Feature::DeadLetterStore) =>
            {
                Some(Facility::DeadLetters(service))
            }
            _ => {
                let help = "an event hub has \"NAME/checkpoints\", \
                        and an Event Grid topic has \"NAME/$dead_letter\"";
                let problem = Problem::new(format!("`{name}` has no such store"));
                names.context.accept(Err(problem.at(&value.origin).help(help)))
            }
        }
    }

    pub(super) fn consumer(&self) -> Option<usize> {
        self.names.consumer(self.target)
    }

    pub(super) fn grace(&self) -> Time {
        self.table.get_or_modelled("grace", &["platform.grace".into()])
    }

    /// Reads `from`.
    pub(super) fn links(&self) -> Links {
        let peers =
            |list: &Value| list.items().iter().filter_map(|value| self.peer(value)).collect();
        Links(self.table.field("from").map(peers))
    }

    fn peer(&self, value: &Value) -> Option<Peer> {
        let (name, detail) = self.address(value)?;
        match self.names.find(&name, value, "service, sink or consumer", |part| {
            (!matches!(part, Part::Producer(_))).then_some(part)
        })? {
            Part::Consumer(consumer) if detail.is_none() => Some(Peer::Consumer(consumer)),
            _ => self.facility(value).map(Peer::Facility),
        }
    }
}

impl Links {
    /// An endpoint's callers all reach it through its load balancer, so that stands in for them.
    pub fn peers(&self, plan: &Plan, node: NodeId) -> Peers {
        let own_balancer = match plan.roles[node.index()] {
            Role::Replica(consumer, _) => plan.load_balancer_node(consumer),
            _ => NodeId::GONE,
        };
        let is_caller = |peer: Peer| match (plan.roles[node.index()], peer) {
            (Role::Replica(me, _), Peer::Facility(Facility::Service(service))) => {
                plan.design.consumers[me].source.is_some_and(|source| source.service == service)
            }
            (Role::Replica(..), Peer::Consumer(other)) => {
                plan.peers_of(other).contains(&own_balancer)
            }
            _ => false,
        };
        let nodes = self.0.as_ref()?.iter().flat_map(|&peer| {
            let direct = match peer {
                Peer::Facility(facility) => plan.facility_node(facility),
                Peer::Consumer(consumer) => plan.load_balancer_node(consumer),
            };
            [direct, if is_caller(peer) { own_balancer } else { NodeId::GONE }]
        });
        Some(nodes.filter(|&peer| peer != NodeId::GONE).collect())
    }
}
