//! Which sinks are owed a message.

use fixedbitset::FixedBitSet;

use super::routes::Stop;
use super::{FeedId, Message, Plan, Step};
use crate::kernel::Lots;

/// What can keep a message from going on.
#[derive(Clone, Copy)]
enum Gate<'a> {
    Filter(FeedId),
    Step(usize, &'a Step),
}

/// The sinks that a message at `stop` is bound for.
fn bound_for(
    plan: &Plan,
    stop: Stop,
    path: &mut Vec<Stop>,
    passes: &mut impl FnMut(Gate) -> bool,
) -> FixedBitSet {
    let mut owed = FixedBitSet::with_capacity(plan.design.sinks.len());
    if path.contains(&stop) || matches!(stop, Stop::Feed(feed) if !passes(Gate::Filter(feed))) {
        return owed;
    }
    path.push(stop);
    let next = match stop {
        Stop::Consumer(consumer) => {
            let steps = plan.design.consumers[consumer]
                .handler
                .steps
                .iter()
                .filter(|step| !step.needs_luck());
            steps
                .filter_map(|step| Stop::after(step).filter(|_| passes(Gate::Step(consumer, step))))
                .collect()
        }
        _ => stop.next(plan),
    };
    let branches = next.into_iter().map(|after| bound_for(plan, after, path, passes));
    match stop {
        Stop::Sink(sink) => owed.insert(sink),
        // Readers of one feed compete, so a sink that only some of them write takes luck.
        Stop::Feed(_) => owed = branches.reduce(|all, one| &all & &one).unwrap_or(owed),
        _ => branches.for_each(|one| owed.union_with(&one)),
    }
    path.pop();
    owed
}

fn from_producer(
    plan: &Plan,
    producer: usize,
    mut passes: impl FnMut(Gate) -> bool,
) -> FixedBitSet {
    bound_for(plan, Stop::Service(plan.design.producers[producer].to), &mut Vec::new(), &mut passes)
}

/// `None` if it depends on the message.
pub(super) fn always_owed(plan: &Plan, producer: usize) -> Option<Vec<usize>> {
    let mut depends = false;
    let sinks = from_producer(plan, producer, |gate| {
        depends |= match gate {
            Gate::Filter(feed) => !plan.subscription(feed).rules.is_empty(),
            Gate::Step(_, step) => step.is_selective(),
        };
        true
    });
    (!depends).then(|| sinks.ones().collect())
}

impl Plan {
    /// Visits each sink that is owed the message, and with `false` each that a filter keeps it from.
    #[inline]
    pub fn owed_sinks<L: Lots>(
        &self,
        message: Message,
        lots: &mut L,
        visit: impl Fn(&mut L, usize, bool),
    ) {
        let (producer, _) = self.origin(message);
        if let Some(sinks) = &self.always_owed[producer] {
            return sinks.iter().for_each(|&sink| visit(lots, sink, true));
        }
        let [unfiltered, owed] = [false, true].map(|filters| {
            from_producer(self, producer, |gate| match gate {
                Gate::Filter(feed) => !filters || self.copies(feed, message, lots) > 0,
                Gate::Step(consumer, step) => self.admits(consumer, step, message, lots),
            })
        });
        unfiltered.ones().for_each(|sink| visit(lots, sink, owed.contains(sink)));
    }

    /// Whether any message can be owed anywhere.
    pub fn owes_anything(&self) -> bool {
        (0..self.design.producers.len())
            .any(|producer| !from_producer(self, producer, |_| true).is_clear())
    }
}
