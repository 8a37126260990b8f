//! Which pending event is next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::kernel::Time;

const SLOT_BITS: u32 = 27;
const LANE_BITS: u32 = 5;
/// The order of creation has the bits that are left.
pub const LAST_CREATED: u64 = u64::MAX >> (SLOT_BITS + LANE_BITS);
pub const NO_LANE: u8 = (1 << LANE_BITS) - 1;
/// Up to this many keys stay sorted.
const NEAR_CAPACITY: usize = 96;
/// Most new keys belong among so many of the earliest.
const WINDOW: usize = 8;
const ROOM: usize = WINDOW + NEAR_CAPACITY + WINDOW;

/// The time in the high half; below it the order of creation, then the lane and the event's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u128);

impl Key {
    const NEVER: Self = Self(u128::MAX);

    #[inline(always)]
    pub fn new(at: Time, created: u64, lane: u8, slot: u32) -> Self {
        let low = (created << LANE_BITS | u64::from(lane)) << SLOT_BITS | u64::from(slot);
        Self(u128::from(at.0) << 64 | u128::from(low))
    }

    /// That of a slot without an event, which names the next such slot. No event was created 0th.
    #[inline(always)]
    pub fn free(next: u32) -> Self {
        Self(next.into())
    }

    #[inline(always)]
    pub fn is_free(self) -> bool {
        self.0 >> SLOT_BITS == 0
    }

    #[inline(always)]
    pub fn time(self) -> Time {
        Time((self.0 >> 64) as u64)
    }

    pub fn created(self) -> u64 {
        self.0 as u64 >> (SLOT_BITS + LANE_BITS)
    }

    #[inline(always)]
    pub fn lane(self) -> u8 {
        (self.0 >> SLOT_BITS) as u8 & NO_LANE
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        self.0 as usize & ((1 << SLOT_BITS) - 1)
    }
}

/// Keys, earliest first.
pub struct Order {
    /// Latest first, with a window's worth of [`Key::NEVER`] before them and of room after them.
    near: [Key; ROOM],
    count: usize,
    /// All of them are later than those that are near.
    far: BinaryHeap<Reverse<Key>>,
    first_far: Key,
}

impl Order {
    pub fn new() -> Self {
        Self { near: [Key::NEVER; ROOM], count: 0, far: BinaryHeap::new(), first_far: Key::NEVER }
    }

    /// Where a key belongs is as good as random, so the usual case has no jump that depends on it.
    #[inline(always)]
    pub fn insert(&mut self, key: Key) {
        let count = self.count;
        if count >= NEAR_CAPACITY || key > self.first_far || self.near[count] < key {
            return self.insert_late(key);
        }
        let window = &mut self.near[count..][..2 * WINDOW];
        let earlier: usize = window[1..WINDOW].iter().map(|&other| usize::from(other < key)).sum();
        let from = &mut window[WINDOW - earlier..][..WINDOW];
        from.copy_within(..WINDOW - 1, 1);
        from[0] = key;
        self.count += 1;
    }

    #[inline(never)]
    fn insert_late(&mut self, key: Key) {
        if self.count == NEAR_CAPACITY {
            let (near, half) = (&mut self.near[WINDOW..], NEAR_CAPACITY / 2);
            self.far.extend(near[..half].iter().copied().map(Reverse));
            self.first_far = near[half - 1];
            near.copy_within(half..NEAR_CAPACITY, 0);
            self.count -= half;
        }
        if key > self.first_far {
            return self.far.push(Reverse(key));
        }
        let near = &mut self.near[WINDOW..];
        // Counting is quicker than a binary search, in which each load waits for the last.
        let coarse =
            near[..self.count].iter().step_by(WINDOW).filter(|&&other| other > key).count();
        let from = coarse.saturating_sub(1) * WINDOW;
        let place = from
            + near[from..self.count.min(from + WINDOW)]
                .iter()
                .filter(|&&other| other > key)
                .count();
        near.copy_within(place..self.count, place + 1);
        near[place] = key;
        self.count += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Key> {
        if self.count == 0 {
            return self.pop_far();
        }
        self.count -= 1;
        Some(self.near[WINDOW + self.count])
    }

    /// Brings some more near as well, so that new keys find their place there.
    fn pop_far(&mut self) -> Option<Key> {
        let first = self.far.pop()?.0;
        self.count = self.far.len().min(NEAR_CAPACITY / 2);
        for place in self.near[WINDOW..][..self.count].iter_mut().rev() {
            *place = self.far.pop()?.0;
        }
        self.first_far = self.far.peek().map_or(Key::NEVER, |first| first.0);
        Some(first)
    }
}
