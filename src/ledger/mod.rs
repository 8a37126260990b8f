//! Turns the facts of a run into fates, causes and metrics. Only the ledger knows the truth.

mod activity;
mod causes;
mod cost;
mod latency;
mod metrics;
mod tally;
mod timing;

use std::collections::BTreeMap;

pub use activity::{Activity, Steps};
use causes::Attribution;
use latency::{Departures, Latencies};
pub use metrics::Metrics;
pub use tally::{Audit, Fate, Tally};
pub use timing::{Histogram, Timeline};

use crate::design::{Action, Expectation, Message, Metric, Place, Plan, Role};
use crate::kernel::{Lineage, NodeId, Observer, Time};
use crate::protocol::{Azure, Cause, Envelope, Fact, Holding, Moment};

const _: () = assert!(Moment::NAMES.len() <= u64::BITS as usize);

/// A line of a run's history.
#[derive(Clone, Copy, Debug)]
pub enum Entry {
    Fact(Fact),
    Effect {
        message: Message,
        target: usize,
        duplicate: Option<Cause>,
        reordered: bool,
    },
    /// Written when the books are closed, for each pair that had no effect.
    Fate {
        message: Message,
        target: usize,
        fate: Fate,
        cause: Option<Cause>,
    },
}

pub type Chronicler<'a> = &'a mut dyn FnMut(Time, NodeId, Entry);

/// How often each cause was behind a metric.
pub type Causes = BTreeMap<(Metric, Cause), u64>;

/// What one run came to.
#[derive(Clone, Debug)]
pub struct Books {
    pub total: Metrics,
    pub sinks: Vec<Metrics>,
    pub causes: Causes,
    pub latencies: Histogram,
    pub activity: Option<Box<Activity>>,
    /// A bit for each kind of moment that occurred.
    pub moments: u64,
}

impl Books {
    /// Those of the sink that the expectation is about, or of all.
    pub fn metrics_for(&self, expectation: &Expectation) -> &Metrics {
        expectation.sink.map_or(&self.total, |sink| &self.sinks[sink])
    }

    pub fn meets(&self, expectation: &Expectation) -> bool {
        let metrics = self.metrics_for(expectation);
        expectation.test.passes(metrics.get(expectation.metric), metrics.raw(Metric::Owed))
    }
}

#[derive(Clone, Default)]
struct Account {
    metrics: Metrics,
    backlog: u64,
}

pub struct Ledger<'a> {
    plan: &'a Plan,
    tally: Tally,
    attribution: Attribution,
    departures: Departures,
    /// One for each sink, then the total.
    accounts: Vec<Account>,
    latencies: Vec<Latencies>,
    handler_runs: Vec<u64>,
    /// By node.
    operations: Vec<u64>,
    moments: u64,
    causes: Causes,
    progress: u64,
    activity: Option<Box<Activity>>,
    chronicler: Option<Chronicler<'a>>,
}

impl<'a> Ledger<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let sinks = plan.design.sinks.len();
        Self {
            plan,
            tally: Tally::new(plan, true),
            attribution: Attribution::default(),
            departures: Departures::new(plan.design.messages() as usize),
            accounts: vec![Account::default(); sinks + 1],
            latencies: vec![Latencies::default(); sinks],
            handler_runs: vec![0; plan.design.consumers.len()],
            operations: vec![0; 1 + plan.design.services.len()],
            moments: 0,
            causes: Causes::new(),
            progress: 0,
            activity: None,
            chronicler: None,
        }
    }

    pub fn with_activity(self) -> Self {
        Self { activity: Some(Box::default()), ..self }
    }

    pub fn with_chronicler(self, chronicler: Chronicler<'a>) -> Self {
        Self { chronicler: Some(chronicler), ..self }
    }

    #[inline(always)]
    fn post(&mut self, sink: usize, change: impl Fn(&mut Account)) {
        change(&mut self.accounts[sink]);
        self.accounts.last_mut().into_iter().for_each(change);
    }

    #[inline(always)]
    fn count(&mut self, target: usize, metric: Metric, cause: Option<Cause>) {
        self.post(self.plan.targets[target].sink, |account| account.metrics.add(metric, 1));
        if let Some(cause) = cause {
            *self.causes.entry((metric, cause)).or_default() += 1;
        }
    }

    #[inline(always)]
    fn move_backlog(&mut self, now: Time, target: usize, change: i64) {
        self.post(self.plan.targets[target].sink, |account| {
            account.backlog = account.backlog.wrapping_add_signed(change);
            account.metrics.raise(Metric::BacklogMax, account.backlog);
        });
        if let (Some(activity), Some(total)) = (&mut self.activity, self.accounts.last()) {
            activity.backlog.set(now, total.backlog);
        }
    }

    #[inline]
    fn owe(&mut self, now: Time, message: Message, sink: usize) {
        for target in self.plan.targets_of(sink) {
            if self.tally.owe(self.plan, message, target) {
                self.departures.owe(message);
                self.count(target, Metric::Owed, None);
                self.move_backlog(now, target, 1);
            }
        }
    }

    #[inline]
    fn effect(&mut self, now: Time, node: NodeId, envelope: Envelope, target: usize) {
        let (message, sink) = (envelope.message, self.plan.targets[target].sink);
        let effect = self.tally.effect(self.plan, message, target);
        let duplicate = self.attribution.effect(envelope, target, effect.is_first);
        self.count(target, Metric::Effects, None);
        if duplicate.is_some() {
            self.count(target, Metric::Duplicates, duplicate);
        } else {
            self.progress += 1;
        }
        if effect.is_reordered {
            self.count(target, Metric::Reordered, None);
        }
        if effect.settles_debt {
            self.count(target, Metric::Processed, None);
            self.latencies[sink].add(now - self.departures.settle(message));
            self.post(sink, |account| account.metrics.raise(Metric::DrainTime, now.0));
        }
        if effect.was_awaited {
            self.move_backlog(now, target, -1);
        }
        self.chronicle(
            now,
            node,
            Entry::Effect { message, target, duplicate, reordered: effect.is_reordered },
        );
    }

    fn count_refusal(&mut self, node: NodeId) {
        let add = |account: &mut Account| account.metrics.add(Metric::Throttled, 1);
        match self.plan.roles[node.index()] {
            Role::Sink(sink) => self.post(sink, add),
            _ => self.accounts.last_mut().into_iter().for_each(add),
        }
    }

    /// Takes the pairs that a copy at `place` was bound for off the backlog, and says if any are open.
    fn write_off(&mut self, now: Time, message: Message, place: Option<Place>) -> bool {
        let mut any_open = false;
        for target in 0..self.plan.targets.len() {
            if self.tally.is_open(message, target)
                && place.is_none_or(|place| self.plan.reaches(place, target))
            {
                any_open = true;
                if self.tally.write_off(message, target) {
                    self.progress += 1;
                    self.move_backlog(now, target, -1);
                }
            }
        }
        any_open
    }

    #[inline(always)]
    fn chronicle(&mut self, now: Time, node: NodeId, entry: Entry) {
        if Activity::is_about(entry)
            && let Some(activity) = &mut self.activity
        {
            activity.note(self.plan, now, entry);
        }
        if let Some(chronicler) = &mut self.chronicler {
            chronicler(now, node, entry);
        }
    }

    /// `holdings` visits every copy that is still held somewhere.
    pub fn close(
        &mut self,
        now: Time,
        added_units: &[u32],
        holdings: impl FnOnce(&mut dyn FnMut(Holding)),
    ) -> Books {
        let plan = self.plan;
        let mut audit = Audit::default();
        let mut dead_letters = BTreeMap::<_, Vec<_>>::new();
        holdings(&mut |holding| {
            audit.note(plan, &self.tally, holding);
            if let Holding::DeadLetter(message, feed, cause) = holding {
                dead_letters.entry(message).or_default().push((Place::Feed(feed), cause));
            }
        });
        let total = self.accounts.len() - 1;
        for &(place, cause) in dead_letters.values().flatten() {
            let sinks = (0..total).filter(|&sink| plan.reaches_sink(place, sink));
            sinks
                .chain([total])
                .for_each(|account| self.accounts[account].metrics.add(Metric::DeadLetters, 1));
            *self.causes.entry((Metric::DeadLetters, cause)).or_default() += 1;
        }
        let tally = std::mem::take(&mut self.tally);
        for (message, target, fate) in tally.open_pairs(&audit) {
            let cause = match fate {
                Fate::DeadLettered => dead_letters[&message]
                    .iter()
                    .find(|(place, _)| plan.reaches(*place, target))
                    .map(|&(_, cause)| cause),
                Fate::Lost => Some(self.attribution.loss(plan, message, target)),
                Fate::Pending | Fate::Rejected => None,
            };
            self.count(target, fate.metric(), cause);
            self.chronicle(
                now,
                plan.sink_node(plan.targets[target].sink),
                Entry::Fate { message, target, fate, cause },
            );
        }
        let mut books = self.sum_up(tally.published());
        let cost = cost::monthly(plan, &self.operations[1..], added_units);
        for metrics in books.sinks.iter_mut().chain([&mut books.total]) {
            metrics.add(Metric::Operations, self.operations.iter().sum());
            metrics.set_cost(cost);
        }
        books
    }

    fn sum_up(&mut self, published: u64) -> Books {
        let mut sinks: Vec<Metrics> =
            self.accounts.drain(..).map(|account| account.metrics).collect();
        sinks.iter_mut().for_each(|metrics| metrics.add(Metric::Published, published));
        let mut total = sinks.pop().unwrap_or_default();
        total.add(Metric::HandlerRuns, self.handler_runs.iter().sum());
        let mut all = Latencies::default();
        self.latencies.iter().for_each(|latencies| all.merge(latencies));
        for (sink, (metrics, latencies)) in sinks.iter_mut().zip(&mut self.latencies).enumerate() {
            latencies.summarise(metrics);
            for (consumer, &runs) in self.plan.design.consumers.iter().zip(&self.handler_runs) {
                let writes = consumer
                    .handler
                    .all_steps()
                    .any(|step| matches!(step.action, Action::Write { sink: to } if to == sink));
                metrics.add(Metric::HandlerRuns, if writes { runs } else { 0 });
            }
        }
        all.summarise(&mut total);
        Books {
            total,
            sinks,
            causes: std::mem::take(&mut self.causes),
            latencies: all.histogram(),
            activity: self.activity.take(),
            moments: self.moments,
        }
    }
}

impl Observer<Azure> for Ledger<'_> {
    #[inline(always)]
    fn record(&mut self, now: Time, node: NodeId, fact: Fact) {
        self.tally.record(self.plan, &fact);
        match fact {
            Fact::Effect { envelope, target } => return self.effect(now, node, envelope, target),
            Fact::Owed { message, sink } => return self.owe(now, message, sink),
            Fact::Billed(count) => return self.operations[node.index()] += count,
            Fact::Filtered { sink } => {
                return self.post(sink, |account| account.metrics.add(Metric::Filtered, 1));
            }
            Fact::Moment(_, moment) => {
                self.moments |= 1 << moment.kind();
                if let Moment::Throttled = moment {
                    self.count_refusal(node);
                }
            }
            Fact::Published(message) => {
                self.departures.publish(message, now);
                self.progress += 1;
            }
            Fact::HandlerStarted { consumer, .. } => self.handler_runs[consumer] += 1,
            Fact::Interrupted { envelope, feed, cause } => {
                return self.attribution.interrupt(envelope, feed, cause);
            }
            Fact::GivenUp(message) => _ = self.write_off(now, message, None),
            Fact::DeadLettered { message, feed, .. } => {
                _ = self.write_off(now, message, Some(Place::Feed(feed)))
            }
            Fact::Dropped { message, place, cause } => {
                if !self.write_off(now, message, Some(place)) {
                    return;
                }
                self.attribution.drop_copy(message, place, cause);
            }

            Fact::Acknowledged(_) | Fact::Alive { .. } | Fact::Repeated { .. } => {}
        }
        self.chronicle(now, node, Entry::Fact(fact));
    }

    fn fork(&mut self, _: Time, _: NodeId, fact: Fact) -> Lineage {
        let Fact::Repeated { envelope, place, cause } = fact else { return Lineage::default() };
        self.attribution.fork(self.plan, envelope, place, cause)
    }

    fn progress(&self) -> u64 {
        self.progress
    }
}
