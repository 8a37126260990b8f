//! How long messages took, in memory that does not grow with their number.

use super::{Histogram, Metrics};
use crate::design::{Message, Metric};
use crate::kernel::Time;

const PERCENTILES: [(Metric, u64); 2] = [(Metric::LatencyP99, 99), (Metric::LatencyP50, 50)];
/// Up to so many, percentiles are exact.
const MOST_KEPT: usize = 1 << 17;
const MESSAGES_PER_PAGE: usize = 1 << 10;

/// Bins are under 0.1% wide.
type FineHistogram = Histogram<13>;

#[derive(Clone, Default)]
pub struct Latencies {
    recent: Vec<Time>,
    /// Those that there was no room to keep.
    older: FineHistogram,
    count: u64,
    longest: Time,
}

impl Latencies {
    #[inline]
    pub fn add(&mut self, latency: Time) {
        if self.recent.len() == MOST_KEPT {
            self.recent.drain(..).for_each(|latency| self.older.add(latency, 1));
        }
        self.recent.push(latency);
        (self.count, self.longest) = (self.count + 1, self.longest.max(latency));
    }

    pub fn merge(&mut self, other: &Self) {
        other.recent.iter().for_each(|&latency| self.add(latency));
        self.older.merge(&other.older);
        (self.count, self.longest) =
            (self.count + other.count - other.recent.len() as u64, self.longest.max(other.longest));
    }

    pub fn histogram(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.recent.iter().for_each(|&latency| histogram.add(latency, 1));
        self.older.bins().for_each(|(end, count)| histogram.add(end - Time(end.0 >> 12), count));
        histogram
    }

    /// By nearest rank. One that is not exact errs on the long side.
    pub fn summarise(&mut self, metrics: &mut Metrics) {
        let is_exact = self.recent.len() as u64 == self.count;
        if !is_exact {
            self.recent.drain(..).for_each(|latency| self.older.add(latency, 1));
        }
        metrics.raise(Metric::LatencyMax, self.longest.0);
        for (metric, percent) in PERCENTILES.into_iter().filter(|_| self.count > 0) {
            let (rank, mut below) = ((self.count * percent).div_ceil(100), 0);
            let reaches_rank = |&(_, count): &(Time, u64)| {
                below += count;
                below >= rank
            };
            let time = if is_exact {
                *self.recent.select_nth_unstable(rank as usize - 1).1
            } else {
                self.older.bins().find(reaches_rank).map_or(self.longest, |(end, _)| end)
            };
            metrics.raise(metric, time.min(self.longest).0);
        }
    }
}

/// When messages were published. A page is given up once nothing is owed of any message on it.
pub struct Departures {
    pages: Vec<Page>,
}

#[derive(Clone)]
struct Page {
    times: Vec<Time>,
    /// Its open pairs, and its messages that are yet to be published.
    open: u64,
}

impl Departures {
    pub fn new(messages: usize) -> Self {
        let page = |first| Page {
            times: Vec::new(),
            open: MESSAGES_PER_PAGE.min(messages - first) as u64,
        };
        Self { pages: (0..messages).step_by(MESSAGES_PER_PAGE).map(page).collect() }
    }

    #[inline(always)]
    fn page(&mut self, message: Message) -> &mut Page {
        &mut self.pages[message.0 as usize / MESSAGES_PER_PAGE]
    }

    #[inline]
    pub fn publish(&mut self, message: Message, now: Time) {
        let page = self.page(message);
        if page.times.is_empty() {
            page.times = vec![Time::ZERO; MESSAGES_PER_PAGE.min(page.open as usize)];
        }
        page.times[message.0 as usize % MESSAGES_PER_PAGE] = now;
        page.open -= 1;
    }

    #[inline]
    pub fn owe(&mut self, message: Message) {
        self.page(message).open += 1;
    }

    /// Closes one pair, and says when its message was published.
    #[inline]
    pub fn settle(&mut self, message: Message) -> Time {
        let page = self.page(message);
        let time = page.times[message.0 as usize % MESSAGES_PER_PAGE];
        page.open -= 1;
        if page.open == 0 {
            page.times = Vec::new();
        }
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn publish_times_are_kept_just_until_the_last_pair_is_settled() {
        let mut departures = Departures::new(2);
        for number in 0..2 {
            departures.publish(Message(number), Time::seconds(number.into()));
            departures.owe(Message(number));
        }
        assert_eq!(
            [0, 1].map(|number| departures.settle(Message(number))),
            [0, 1].map(Time::seconds)
        );
        assert!(departures.pages[0].times.is_empty());
    }

    #[test]
    fn percentiles_go_by_nearest_rank() {
        for (count, expected) in [(1, [1, 1]), (3, [3, 2]), (200, [198, 100])] {
            let (mut latencies, mut metrics) = (Latencies::default(), Metrics::default());
            (1..=count).rev().for_each(|nanos| latencies.add(Time(nanos)));
            latencies.summarise(&mut metrics);
            assert_eq!(PERCENTILES.map(|(metric, _)| metrics.raw(metric)), expected);
        }
    }

    #[test]
    fn percentiles_are_exact_for_few_and_within_a_thousandth_for_many() {
        for (count, tolerance) in [(1000, 0.0), (1_000_000, 0.001)] {
            let (mut halves, mut metrics) =
                ([Latencies::default(), Latencies::default()], Metrics::default());
            (1..=count)
                .rev()
                .for_each(|millis| halves[millis as usize % 2].add(Time::millis(millis)));
            let [mut all, odd] = halves;
            all.merge(&odd);
            all.summarise(&mut metrics);
            for (metric, percent) in PERCENTILES.into_iter().chain([(Metric::LatencyMax, 100)]) {
                let ratio =
                    metrics.raw(metric) as f64 / Time::millis(count * percent / 100).0 as f64;
                assert!((1.0..=1.0 + tolerance).contains(&ratio), "{metric:?} of {count}: {ratio}");
            }
            assert_eq!(all.histogram().bins().map(|(_, count)| count).sum::<u64>(), count);
        }
    }
}
