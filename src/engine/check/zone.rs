//! The times that the pending events may still take, as a matrix of bounds on their differences:
//! the state classes of Berthomieu and Diaz.

use smallvec::SmallVec;

use crate::kernel::Time;

/// Beyond every time, and small enough to add to itself.
const UNBOUNDED: i64 = 4 * Time::LONGEST.0 as i64;

/// A bit for each of the first pending events. It never holds the later ones.
pub type EventSet = u32;

/// `bound(i, j)` is the most that `t[i] - t[j]` can be. Index 0 is now, and event `e` is `e + 1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Zone {
    side: usize,
    bounds: Vec<i64>,
}

/// Where an event of the next state comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// It was pending before, at this position.
    Kept(usize),
    New(Time, Time),
}

impl Zone {
    pub fn empty() -> Self {
        Self { side: 1, bounds: vec![0] }
    }

    #[inline]
    fn bound(&self, i: usize, j: usize) -> i64 {
        self.bounds[i * self.side + j]
    }

    pub fn can_be_next(&self, event: usize) -> bool {
        (1..self.side).all(|other| self.bound(other, event + 1) >= 0)
    }

    /// Makes `next` the zone once `fired` has happened. `None` is an event that may come at any moment.
    pub fn after(
        &self,
        fired: Option<usize>,
        events: impl ExactSizeIterator<Item = Source>,
        next: &mut Self,
    ) {
        let (side, fired) = (events.len() + 1, fired.map_or(0, |event| event + 1));
        let (bounds, mut old) = (&mut next.bounds, SmallVec::<[usize; 24]>::new());
        next.side = side;
        bounds.resize(side * side, 0);
        for (i, event) in (1..).zip(events) {
            (bounds[i * side], bounds[i]) = match event {
                Source::Kept(was) => {
                    old.push(was + 1);
                    let lead =
                        self.bounds.chunks_exact(self.side).skip(1).map(|row| row[was + 1]).min();
                    (self.bound(was + 1, fired), lead.unwrap_or(0))
                }
                Source::New(earliest, latest) => {
                    old.push(usize::MAX);
                    (latest.0 as i64, -(earliest.0 as i64))
                }
            };
        }
        // An event that is new has no bounds but those through now.

        let (earliest, rows) = bounds.split_at_mut(side);
        for (i, (row, &was)) in (1..).zip(rows.chunks_exact_mut(side).zip(&old)) {
            let (latest, before) = (
                row[0],
                if was == usize::MAX {
                    &[][..]
                } else {
                    &self.bounds[was * self.side..][..self.side]
                },
            );
            for ((bound, &from_now), &other) in row[1..].iter_mut().zip(&earliest[1..]).zip(&old) {
                *bound = (latest + from_now).min(before.get(other).copied().unwrap_or(i64::MAX));
            }
            row[i] = 0;
        }
    }

    pub fn is_due_now(&self, event: usize) -> bool {
        self.bound(event + 1, 0) <= 0
    }

    /// Makes an event later, by a time within the range.
    pub fn postpone(&mut self, event: usize, (least, most): (Time, Time)) {
        for other in (0..self.side).filter(|&other| other != event + 1) {
            let [after, before] = [(event + 1) * self.side + other, other * self.side + event + 1];
            self.bounds[after] = UNBOUNDED.min(self.bounds[after] + most.0 as i64);
            self.bounds[before] = (-UNBOUNDED).max(self.bounds[before] - least.0 as i64);
        }
    }

    /// Makes stored bounds take this zone in.
    #[inline]
    pub fn add_to(&self, bounds: &mut [i64]) {
        bounds.iter_mut().zip(&self.bounds).for_each(|(bound, &own)| *bound = own.max(*bound));
    }

    /// Likewise, but forgets how long the `lasting` events have to go, which stayed pending through
    /// a cycle. A zone with the resulting bounds must be [closed](Self::close).
    pub fn widen(&self, bounds: &mut [i64], lasting: EventSet) {
        let lasts = |index: usize| {
            (1..=EventSet::BITS as usize).contains(&index) && lasting >> (index - 1) & 1 == 1
        };
        for (index, (bound, &own)) in bounds
            .iter_mut()
            .zip(&self.bounds)
            .enumerate()
            .filter(|(_, (bound, own))| **own > **bound)
        {
            *bound = match (index / self.side, index % self.side) {
                (i, j) if lasts(i) || !lasts(j) => own,
                // Nothing is due in the past.
                (0, _) => 0,
                _ => UNBOUNDED.max(own),
            };
        }
    }

    /// Tightens each bound to what the others imply.
    pub fn close(&mut self) {
        for via in 0..self.side {
            for i in 0..self.side {
                for j in 0..self.side {
                    self.bounds[i * self.side + j] =
                        self.bound(i, j).min(self.bound(i, via) + self.bound(via, j));
                }
            }
        }
    }

    /// For each pair of events, whether the first can come before, with or only after the second.
    pub fn ordering(&self) -> Vec<i8> {
        self.bounds.iter().map(|bound| bound.signum() as i8).collect()
    }

    /// Both zones must be over the same events.
    #[inline]
    pub fn bounds(&self) -> &[i64] {
        &self.bounds
    }

    /// Becomes the zone over so many events whose bounds were stored.
    pub fn load(&mut self, events: usize, stored: &[i64]) {
        self.side = events + 1;
        self.bounds.clear();
        self.bounds.extend_from_slice(&stored[..self.side * self.side]);
    }
}

/// Both must be the bounds of zones over the same events.
#[inline]
pub fn contains(wide: &[i64], narrow: &[i64]) -> bool {
    // Without an early exit, the loop is vectorised.
    wide.iter().zip(narrow).fold(0, |signs, (wide, narrow)| signs | (wide - narrow)) >= 0
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each chain is a row of timers, where one firing starts the next.
    type Chains = Vec<Vec<(u64, u64)>>;

    fn orders_by_zones(
        chains: &Chains,
        at: &[usize],
        zone: &Zone,
        order: Vec<usize>,
    ) -> BTreeSet<Vec<usize>> {
        let pending: Vec<usize> = (0..chains.len()).filter(|&c| at[c] < chains[c].len()).collect();
        let mut found = BTreeSet::from([order.clone()]);
        for (position, &chain) in pending.iter().enumerate().filter(|(p, _)| zone.can_be_next(*p)) {
            let mut at = at.to_vec();
            at[chain] += 1;
            let source = |(old, &other): (usize, &usize)| match chains[other].get(at[other]) {
                Some(&(min, width)) if other == chain => {
                    Some(Source::New(Time(min), Time(min + width)))
                }
                Some(_) => Some(Source::Kept(old)),
                None => None,
            };
            let sources: Vec<Source> = pending.iter().enumerate().filter_map(source).collect();
            let mut next = Zone::empty();
            zone.after(Some(position), sources.into_iter(), &mut next);
            found.extend(orders_by_zones(chains, &at, &next, [&order[..], &[chain]].concat()));
        }
        found
    }

    fn orders_by_trying(
        chains: &Chains,
        at: &[usize],
        started: &[u64],
        now: u64,
        order: Vec<usize>,
    ) -> BTreeSet<Vec<usize>> {
        let range = |c: usize| {
            chains[c].get(at[c]).map(|&(min, width)| (started[c] + min, started[c] + min + width))
        };
        let deadline = (0..chains.len()).filter_map(range).map(|(_, latest)| latest).min();
        let mut found = BTreeSet::from([order.clone()]);
        for chain in 0..chains.len() {
            let (Some((earliest, _)), Some(deadline)) = (range(chain), deadline) else { continue };
            for time in earliest.max(now)..=deadline {
                let (mut at, mut started) = (at.to_vec(), started.to_vec());
                (at[chain], started[chain]) = (at[chain] + 1, time);
                found.extend(orders_by_trying(
                    chains,
                    &at,
                    &started,
                    time,
                    [&order[..], &[chain]].concat(),
                ));
            }
        }
        found
    }

    /// Event 0 has lasted through a cycle, and event 1 was set anew.
    #[test]
    fn widening_forgets_only_how_soon_a_lasting_event_can_come() {
        let zone = |far: u64, near: u64| {
            let (mut zone, new) = (Zone::empty(), |time| Source::New(Time(time), Time(time)));
            Zone::empty().after(None, [new(far), new(near)].into_iter(), &mut zone);
            zone
        };
        let mut wide = zone(100, 1);
        zone(99, 2).widen(&mut wide.bounds, 0b01);
        wide.close();
        let range = |event: usize| (-wide.bound(0, event + 1), wide.bound(event + 1, 0));
        assert_eq!([range(0), range(1)], [(0, 100), (1, 2)]);
    }

    proptest! {
            #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// With whole, closed bounds, whole times reach every order that real times reach.
        #[test]
        fn allows_exactly_the_orders_that_brute_force_finds(
            chains in prop::collection::vec(prop::collection::vec((0..4u64, 0..3u64), 1..3), 2..4)
        ) {
            let first = |chain: &Vec<(u64, u64)>| Source::New(Time(chain[0].0), Time(chain[0].0 + chain[0].1));
            let (mut zone, at) = (Zone::empty(), vec![0; chains.len()]);
            Zone::empty().after(None, chains.iter().map(first), &mut zone);
            prop_assert_eq!(
                orders_by_zones(&chains, &at, &zone, vec![]),
                orders_by_trying(&chains, &at, &vec![0; chains.len()], 0, vec![])
            );
        }
    }
}
