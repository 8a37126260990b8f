//! Where the wiring leads a message.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;

use super::plan::Routes;
use super::{Action, FeedId, Place, Plan, Role, Step};

/// A point of the wiring. All replicas of a consumer are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Service(usize),
    Feed(FeedId),
    Consumer(usize),
    Sink(usize),
}

impl Stop {
    fn index(self, plan: &Plan) -> usize {
        let design = &plan.design;
        let (sinks, services, consumers) =
            (design.sinks.len(), design.services.len(), design.consumers.len());
        match self {
            Self::Sink(sink) => sink,
            Self::Service(service) => sinks + service,
            Self::Consumer(consumer) => sinks + services + consumer,
            Self::Feed(feed) => sinks + services + consumers + usize::from(feed.0),
        }
    }

    fn all(plan: &Plan) -> impl Iterator<Item = Self> {
        let design = &plan.design;
        (0..design.sinks.len())
            .map(Self::Sink)
            .chain((0..design.services.len()).map(Self::Service))
            .chain((0..design.consumers.len()).map(Self::Consumer))
            .chain((0..plan.feeds.len() as u16).map(|feed| Self::Feed(FeedId(feed))))
    }

    fn at(plan: &Plan, place: Place) -> Option<Self> {
        let node = match place {
            Place::Feed(feed) => return Some(Self::Feed(feed)),
            Place::Node(node) => node,
        };
        match *plan.roles.get(node.index())? {
            Role::Service(service) => Some(Self::Service(service)),
            Role::Producer(producer) => Some(Self::Service(plan.design.producers[producer].to)),
            Role::LoadBalancer(consumer) | Role::Replica(consumer, _) => {
                Some(Self::Consumer(consumer))
            }
            Role::Sink(sink) => Some(Self::Sink(sink)),
            Role::Supervisor | Role::Scaler(_) | Role::CheckpointStore(_) | Role::Workload(_) => {
                None
            }
        }
    }

    pub(super) fn after(step: &Step) -> Option<Self> {
        match step.action {
            Action::Write { sink } => Some(Self::Sink(sink)),
            Action::Send { service, .. } | Action::Enlist { service, .. } => {
                Some(Self::Service(service))
            }
            Action::Call { consumer } => Some(Self::Consumer(consumer)),
            _ => None,
        }
    }

    /// Dead letters are left out: nothing is on its way to a sink by going there.
    pub(super) fn next(self, plan: &Plan) -> Vec<Self> {
        match self {
            Self::Service(service) => plan
                .feeds_of(service)
                .filter(|&feed| plan.feed(feed).dead_letters_of.is_none())
                .map(Self::Feed)
                .collect(),
            Self::Feed(feed) => {
                let feed = plan.feed(feed);
                feed.readers
                    .iter()
                    .copied()
                    .map(Self::Consumer)
                    .chain(feed.destination.map(Self::Service))
                    .collect()
            }
            Self::Consumer(consumer) => plan.design.consumers[consumer]
                .handler
                .all_steps()
                .filter_map(Self::after)
                .collect(),
            Self::Sink(_) => Vec::new(),
        }
    }
}

/// Breadth first from `starts`, with each stop's distance.
fn distances(next: &[Vec<usize>], starts: impl Iterator<Item = usize>) -> Vec<(usize, u32)> {
    let mut seen = FixedBitSet::with_capacity(next.len());
    let (mut waiting, mut found): (VecDeque<_>, _) =
        (starts.map(|stop| (stop, 1)).collect(), Vec::new());
    while let Some((stop, distance)) = waiting.pop_front() {
        if !seen.put(stop) {
            found.push((stop, distance));
            waiting.extend(next[stop].iter().map(|&after| (after, distance + 1)));
        }
    }
    found
}

impl Routes {
    pub(super) fn new(plan: &Plan) -> Self {
        let design = &plan.design;
        let indexes = |stops: Vec<Stop>| stops.into_iter().map(|stop| stop.index(plan)).collect();
        let mut next: Vec<Vec<usize>> =
            Stop::all(plan).map(|stop| indexes(stop.next(plan))).collect();
        let reach_from =
            |stop| distances(&next, [stop].into_iter()).into_iter().map(|(stop, _)| stop).collect();
        let reach: Vec<FixedBitSet> = (0..next.len()).map(reach_from).collect();

        let converges = (0..design.services.len()).map(|service| {
            let feeds = &next[Stop::Service(service).index(plan)];
            let mut shared =
                (0..design.sinks.len()).filter(|&sink| design.sinks[sink].per_replica_of.is_none());
            shared.any(|sink| feeds.iter().filter(|&&feed| reach[feed].contains(sink)).count() > 1)
        });
        let converges = converges.collect();

        for (id, feed) in (0..).map(FeedId).zip(&plan.feeds) {
            next[Stop::Feed(id).index(plan)]
                .extend(feed.dead_letters.map(|dead| Stop::Feed(dead).index(plan)));
        }
        let mut depth = vec![0; next.len()];
        let entrances =
            design.producers.iter().map(|producer| Stop::Service(producer.to).index(plan));
        distances(&next, entrances).into_iter().for_each(|(stop, distance)| depth[stop] = distance);

        let deduplicates = design.services.iter().any(|service| service.duplicate_window.is_some());
        Self { reach, depth, converges, ids_matter: deduplicates || design.has_code() }
    }
}

impl Plan {
    pub fn reaches_sink(&self, place: Place, sink: usize) -> bool {
        Stop::at(self, place).is_some_and(|stop| self.routes.reach[stop.index(self)].contains(sink))
    }

    pub fn reaches_service(&self, place: Place, service: usize) -> bool {
        let wanted = Stop::Service(service).index(self);
        Stop::at(self, place)
            .is_some_and(|stop| self.routes.reach[stop.index(self)].contains(wanted))
    }

    /// Whether a copy at `place` could have its effect at the target.
    pub fn reaches(&self, place: Place, target: usize) -> bool {
        let target = self.targets[target];
        let is_anothers = |owner: Role| match (owner, place) {
            (Role::Replica(consumer, replica), Place::Feed(feed)) => {
                let feed = self.feed(feed);
                feed.readers.contains(&consumer)
                    && feed.replica.is_some_and(|reader| reader != replica)
            }
            (Role::Replica(consumer, replica), Place::Node(node)) => {
                matches!(self.roles[node.index()], Role::Replica(same, other) if same == consumer && other != replica)
            }
            _ => false,
        };
        self.reaches_sink(place, target.sink)
            && !target.replica.is_some_and(|owner| is_anothers(self.roles[owner.index()]))
    }

    /// Grows along the wiring, from 0 at the producers.
    pub fn depth(&self, place: Place) -> u32 {
        match (place, Stop::at(self, place)) {
            (Place::Node(node), _) if matches!(self.roles[node.index()], Role::Producer(_)) => 0,
            (_, stop) => stop.map_or(0, |stop| self.routes.depth[stop.index(self)]),
        }
    }

    /// Whether two of the service's subscriptions lead to one sink.
    #[inline]
    pub fn converges(&self, service: usize) -> bool {
        self.routes.converges[service]
    }

    /// Whether anything looks at message ids. If not, nodes need not make any.
    #[inline]
    pub fn ids_matter(&self) -> bool {
        self.routes.ids_matter
    }

    /// A consumer that would be handed the same message again and again, whatever happens.
    pub fn endless_loop(&self) -> Option<usize> {
        let certain = |stop: Stop| match stop {
            Stop::Consumer(consumer) => {
                let steps = self.design.consumers[consumer].handler.steps.iter();
                steps.filter(|step| step.conditions.is_none()).filter_map(Stop::after).collect()
            }
            _ => stop.next(self),
        };
        let next: Vec<Vec<usize>> = Stop::all(self)
            .map(|stop| certain(stop).iter().map(|after| after.index(self)).collect())
            .collect();
        let loops = |stop: Stop| {
            let start = stop.index(self);
            distances(&next, next[start].iter().copied())
                .iter()
                .any(|&(reached, _)| reached == start)
        };
        (0..self.design.consumers.len()).find(|&consumer| loops(Stop::Consumer(consumer)))
    }
}
