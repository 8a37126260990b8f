//! The pending events of one run, in order of time and then of creation.

use std::collections::VecDeque;

use super::order::{Key, LAST_CREATED, NO_LANE, Order};
use crate::kernel::Time;

const MOST_LANES: usize = 24;

/// Timers of one fixed length fall due in the order they were set, so only the first is sorted.
/// Most are cancelled, and so never cost more than a push and a pop.
struct Lane {
    length: Time,
    keys: VecDeque<Key>,
}

/// A free slot keeps its old value, since emptying it would cost a move.
struct Slot<T> {
    key: Key,
    value: T,
}

pub struct Agenda<T> {
    slots: Vec<Slot<T>>,
    /// The first free slot, which the next event will have. The last free slot names itself.
    draft: u32,
    created: u64,
    /// Of a lane, only the head is here.
    order: Order,
    lanes: Vec<Lane>,
}

impl<T: Default> Agenda<T> {
    pub fn new() -> Self {
        let mut slots = Vec::with_capacity(128);
        slots.push(Slot { key: Key::free(0), value: T::default() });
        Self { slots, draft: 0, created: 0, order: Order::new(), lanes: Vec::new() }
    }

    /// The event that is added next.
    #[inline(always)]
    pub fn draft(&mut self) -> &mut T {
        self.value_mut(self.draft)
    }

    #[inline(always)]
    pub fn add(&mut self, at: Time) -> u32 {
        let key = self.store(at, NO_LANE);
        self.order.insert(key);
        key.slot() as u32
    }

    /// For a `length` that recurs.
    #[inline]
    pub fn add_after(&mut self, now: Time, length: Time) -> u32 {
        let lane = match self.lanes.iter().position(|lane| lane.length == length) {
            Some(lane) => lane,
            None if self.lanes.len() < MOST_LANES => {
                self.lanes.push(Lane { length, keys: VecDeque::new() });
                self.lanes.len() - 1
            }
            None => return self.add(now + length),
        };
        let key = self.store(now + length, lane as u8);
        self.lanes[lane].keys.push_back(key);
        if self.lanes[lane].keys.len() == 1 {
            self.order.insert(key);
        }
        key.slot() as u32
    }

    #[inline]
    pub fn get(&self, slot: u32) -> Option<&T> {
        self.slots.get(slot as usize).filter(|slot| !slot.key.is_free()).map(|slot| &slot.value)
    }

    pub fn time_of(&self, slot: u32) -> Time {
        self.slots[slot as usize].key.time()
    }

    #[inline(always)]
    pub fn value_mut(&mut self, slot: u32) -> &mut T {
        &mut self.slots[slot as usize].value
    }

    #[inline(always)]
    pub fn release(&mut self, slot: u32) {
        self.slots[slot as usize].key = Key::free(self.draft);
        self.draft = slot;
    }

    /// Gives an event another time, or with `None` takes it off the clock. It keeps its slot.
    pub fn reschedule(&mut self, slot: u32, at: Option<Time>) {
        let key = self.next_key(at.unwrap_or(Time(u64::MAX)), NO_LANE, slot);
        self.slots[slot as usize].key = key;
        if at.is_some() {
            self.order.insert(key);
        }
    }

    /// Takes the next event off the clock and names its slot, unless it is later than `limit`.
    #[inline(always)]
    pub fn next(&mut self, limit: Time) -> Option<(Time, u32)> {
        loop {
            let key = self.order.pop()?;
            let live = self.is_live(key);
            if live && key.time() > limit {
                self.order.insert(key);
                return None;
            }
            if key.lane() != NO_LANE {
                self.advance(key.lane());
            }
            if live {
                return Some((key.time(), key.slot() as u32));
            }
        }
    }

    /// The slots that match, with their times, in the order they are due.
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Vec<(Time, u32)> {
        let matching = self.slots.iter().filter(|slot| !slot.key.is_free() && wanted(&slot.value));
        let mut keys: Vec<Key> = matching.map(|slot| slot.key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| (key.time(), key.slot() as u32)).collect()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        (0..self.slots.len() as u32).filter_map(|slot| self.get(slot))
    }

    /// The most events that it has held at once.
    pub fn peak(&self) -> usize {
        self.slots.len() - 1
    }

    #[inline(always)]
    fn is_live(&self, key: Key) -> bool {
        self.slots[key.slot()].key == key
    }

    fn advance(&mut self, lane: u8) {
        self.lanes[lane as usize].keys.pop_front();
        while let Some(&key) = self.lanes[lane as usize].keys.front() {
            if self.is_live(key) {
                return self.order.insert(key);
            }
            self.lanes[lane as usize].keys.pop_front();
        }
    }

    #[inline(always)]
    fn next_key(&mut self, at: Time, lane: u8, slot: u32) -> Key {
        if self.created == LAST_CREATED {
            self.renumber();
        }
        self.created += 1;
        Key::new(at, self.created, lane, slot)
    }

    #[inline(always)]
    fn store(&mut self, at: Time, lane: u8) -> Key {
        let (slot, key) = (self.draft, self.next_key(at, lane, self.draft));
        self.draft = std::mem::replace(&mut self.slots[slot as usize].key, key).slot() as u32;
        if self.draft == slot {
            self.add_slot();
        }
        key
    }

    /// Numbers the keys from 1 again, in the same order, so that a long run breaks no tie wrongly.
    #[cold]
    fn renumber(&mut self) {
        let mut ordered: Vec<Key> = std::iter::from_fn(|| self.order.pop()).collect();
        let held = self.slots.iter_mut().map(|slot| &mut slot.key).filter(|key| !key.is_free());
        let queued = self.lanes.iter_mut().flat_map(|lane| &mut lane.keys);
        let mut keys: Vec<&mut Key> = held.chain(queued).chain(&mut ordered).collect();
        keys.sort_unstable_by_key(|key| key.created());
        self.created = 0;
        for copies in keys.chunk_by_mut(|one, other| one == other) {
            self.created += 1;
            for key in copies {
                **key = Key::new(key.time(), self.created, key.lane(), key.slot() as u32);
            }
        }
        ordered.into_iter().for_each(|key| self.order.insert(key));
    }

    #[cold]
    fn add_slot(&mut self) {
        self.draft = self.slots.len() as u32;
        self.slots.push(Slot { key: Key::free(self.draft), value: T::default() });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn behaves_like_a_sorted_map(moves in prop::collection::vec((0..7u8, 0..40u64), 0..1500), numbers_left in 0..1500u64) {
            let (mut agenda, mut sorted, mut now) = (Agenda::new(), BTreeMap::new(), Time::ZERO);
            agenda.created = LAST_CREATED - numbers_left;
            for (number, (action, length)) in moves.into_iter().enumerate() {
                let at = now + Time(length);
                *agenda.draft() = number;
                match action {
                    0 | 1 => _ = sorted.insert((at, number), agenda.add(at)),
                    2..=4 => _ = sorted.insert((at, number), agenda.add_after(now, Time(length))),
                    5 => {
                        if let Some((&key, &slot)) = sorted.iter().nth(length as usize) {
                            sorted.remove(&key);
                            prop_assert_eq!(agenda.get(slot), Some(&key.1));
                            agenda.release(slot);
                        }
                    }
                    _ => {
                        let next = agenda.next(Time::LONGEST).map(|(at, slot)| {
                            agenda.release(slot);
                            (at, *agenda.value_mut(slot))
                        });
                        prop_assert_eq!(next, sorted.pop_first().map(|(key, _)| key));
                        now = next.map_or(now, |(at, _)| at);
                    }
                }
            }
        }
    }
}
