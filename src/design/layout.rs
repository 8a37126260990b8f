//! Gives the parts of a design their nodes, feeds and meters.

use super::owed::always_owed;
use super::plan::Routes;
use super::{Design, Feed, FeedId, Intake, Plan, Role, Source, Target};
use crate::kernel::{Meter, NodeId, PartId};

impl Plan {
    pub fn new(design: Design) -> Self {
        let mut plan = Self {
            design,
            roles: Vec::new(),
            feeds: Vec::new(),
            targets: Vec::new(),
            meters: Vec::new(),
            part_names: Vec::new(),
            routes: Routes::default(),
            always_owed: Vec::new(),
            parts: Vec::new(),
            service_feeds: Vec::new(),
            sink_targets: Vec::new(),
            service_meters: Vec::new(),
            sink_meters: Vec::new(),
            first_messages: Vec::new(),
            stores: Vec::new(),
            load_balancers: Vec::new(),
            replicas: Vec::new(),
            first_sink: 0,
            first_producer: 0,
        };
        plan.lay_out_nodes();
        plan.lay_out_feeds();
        plan.lay_out_meters();
        for (sink, spec) in plan.design.sinks.iter().enumerate() {
            let first = plan.targets.len();
            match spec.per_replica_of.map(|consumer| plan.replicas[consumer].clone()) {
                Some(replicas) => plan
                    .targets
                    .extend(replicas.map(|id| Target { sink, replica: Some(NodeId(id)) })),
                None => plan.targets.push(Target { sink, replica: None }),
            }
            plan.sink_targets.push(first..plan.targets.len());
        }
        let counts = plan.design.producers.iter().map(|producer| producer.messages);
        plan.first_messages =
            counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        plan.routes = Routes::new(&plan);
        let producers = 0..plan.design.producers.len();
        plan.always_owed = producers.map(|producer| always_owed(&plan, producer)).collect();
        plan
    }

    /// Replicas come last: the simulator's table of links is small if shared nodes have low ids.
    fn lay_out_nodes(&mut self) {
        let (design, roles) = (&self.design, &mut self.roles);
        let mut add = |role: Option<Role>| {
            roles.extend(role);
            role.map_or(NodeId::GONE, |_| NodeId(roles.len() as u32 - 1))
        };
        add(Some(Role::Supervisor));
        for service in 0..design.services.len() {
            add(Some(Role::Service(service)));
        }
        for (service, spec) in design.services.iter().enumerate() {
            self.stores.push(add(spec.log.as_ref().map(|_| Role::CheckpointStore(service))));
        }
        for (consumer, spec) in design.consumers.iter().enumerate() {
            let is_http = matches!(spec.intake, Intake::Push(_));
            self.load_balancers.push(add(is_http.then_some(Role::LoadBalancer(consumer))));
            add(spec.autoscale.as_ref().map(|_| Role::Scaler(consumer)));
        }
        self.first_sink = roles.len() as u32;
        roles.extend((0..design.sinks.len()).map(Role::Sink));
        roles.extend((0..design.producers.len()).map(Role::Workload));
        self.first_producer = roles.len() as u32;
        roles.extend((0..design.producers.len()).map(Role::Producer));
        for consumer in 0..design.consumers.len() {
            let first = roles.len() as u32;
            roles.extend(
                (0..design.most_replicas(consumer)).map(|replica| Role::Replica(consumer, replica)),
            );
            self.replicas.push(first..roles.len() as u32);
        }

        // Each fault is a part, ahead of the nodes' parts. No user's name has a slash.
        self.part_names =
            (1..=design.faults.len()).map(|number| format!("fault/{number}")).collect();
        for node in 0..self.roles.len() {
            let name = match self.roles[node] {
                Role::Replica(consumer, 0) => Some(self.design.consumers[consumer].name.clone()),
                Role::Replica(..) => None,
                Role::Workload(producer) => {
                    Some(format!("{}/workload", self.design.producers[producer].name))
                }
                _ => Some(self.node_name(NodeId(node as u32))),
            };
            self.part_names.extend(name);
            self.parts.push(PartId(self.part_names.len() as u32 - 1));
        }
    }

    fn lay_out_feeds(&mut self) {
        let design = &self.design;
        for (service, spec) in design.services.iter().enumerate() {
            let first = self.feeds.len();
            for (subscription, declared) in spec.subscriptions.iter().enumerate() {
                let readers = |dead_letters| -> Vec<usize> {
                    let source = Some(Source { service, subscription, dead_letters });
                    (0..design.consumers.len())
                        .filter(|&reader| design.consumers[reader].source == source)
                        .collect()
                };
                let copies: Vec<Option<u32>> = match declared.per_replica_of {
                    Some(consumer) => (0..design.most_replicas(consumer)).map(Some).collect(),
                    None => vec![None],
                };
                for replica in copies {
                    let id = self.feeds.len() as u16;
                    let feed = Feed {
                        service,
                        subscription,
                        position: self.feeds.len() - first,
                        replica,
                        readers: readers(false),
                        destination: declared.destination,
                        dead_letters: (!readers(true).is_empty()
                            || declared.dead_letter_destination.is_some())
                        .then_some(FeedId(id + 1)),
                        dead_letters_of: None,
                    };
                    let dead_letters = feed.dead_letters.map(|_| Feed {
                        position: feed.position + 1,
                        readers: readers(true),
                        destination: declared.dead_letter_destination,
                        dead_letters: None,
                        dead_letters_of: Some(FeedId(id)),
                        ..feed
                    });
                    self.feeds.extend([feed].into_iter().chain(dead_letters));
                }
            }
            self.service_feeds.push(first as u16..self.feeds.len() as u16);
        }
    }

    fn lay_out_meters(&mut self) {
        let services = &self.design.services;
        for service in services {
            let earlier = services
                .iter()
                .position(|other| other.shares_namespace(service))
                .and_then(|other| self.service_meters.get(other));
            let (first, mut meters) = (self.meters.len() as u32, Vec::new());
            for (position, quota) in service.quotas.iter().enumerate() {
                let shared =
                    earlier.filter(|_| quota.is_shared).and_then(|earlier| earlier.get(position));
                meters.push(shared.copied().unwrap_or(self.meters.len() as u32));
                let mut meter = quota.meter;
                if let Meter::Bucket { units, .. } = &mut meter {
                    units.kept_by = first;
                }
                self.meters.extend(shared.is_none().then_some(meter));
            }
            self.service_meters.push(meters);
        }
        for sink in &self.design.sinks {
            self.sink_meters.push(self.meters.len() as u32);
            self.meters.extend(
                sink.protection.iter().flat_map(|limits| [limits.requests, limits.execution_time]),
            );
        }
    }
}
