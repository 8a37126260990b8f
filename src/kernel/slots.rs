use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

/// Values under the lowest free number.
///
/// The next number depends only on which are taken, not on history, so request ids made this way
/// do not make equal situations look different.
#[derive(Clone, Debug)]
pub struct Slots<T> {
    values: Vec<Option<T>>,
    /// A bit for each of the lowest numbers that is free. Most never need more.
    low_free: u64,
    high_free: BinaryHeap<Reverse<u32>>,
    len: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { values: Vec::new(), low_free: !0, high_free: BinaryHeap::new(), len: 0 }
    }
}

impl<T> Slots<T> {
    /// The number that the next value will get.
    pub fn next_slot(&self) -> u32 {
        match self.low_free {
            0 => self.high_free.peek().map_or(self.values.len() as u32, |&Reverse(slot)| slot),
            free => free.trailing_zeros(),
        }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let slot = self.next_slot();
        match self.low_free {
            0 => _ = self.high_free.pop(),
            free => self.low_free = free & (free - 1),
        }
        self.len += 1;
        match self.values.get_mut(slot as usize) {
            Some(place) => *place = Some(value),
            None => self.values.push(Some(value)),
        }
        slot
    }

    #[inline]
    pub fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        self.values.get_mut(slot as usize)?.as_mut()
    }

    #[inline]
    pub fn remove(&mut self, slot: u32) -> Option<T> {
        let value = self.values.get_mut(slot as usize)?.take()?;
        match 1u64.checked_shl(slot) {
            Some(bit) => self.low_free |= bit,
            None => self.high_free.push(Reverse(slot)),
        }
        self.len -= 1;
        Some(value)
    }

    pub fn get(&self, slot: u32) -> Option<&T> {
        self.values.get(slot as usize)?.as_ref()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.values).filter_map(|(slot, value)| Some((slot, value.as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut().flatten()
    }
}

impl<T: PartialEq> PartialEq for Slots<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Eq> Eq for Slots<T> {}

impl<T: Hash> Hash for Slots<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().for_each(|entry| entry.hash(state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_number_comes_first() {
        let mut slots = Slots::default();
        assert!((0..200).all(|number| slots.insert(()) == number));
        [150, 64, 3, 63, 65].into_iter().for_each(|slot| slots.remove(slot).unwrap());
        assert_eq!(slots.len(), 195);
        assert_eq!([(); 6].map(|()| slots.insert(())), [3, 63, 64, 65, 150, 200]);
    }

    #[test]
    fn history_leaves_no_trace() {
        let (mut used, mut fresh) = (Slots::default(), Slots::default());
        let taken: Vec<u32> = "abc".chars().map(|letter| used.insert(letter)).collect();
        used.remove(taken[1]);
        used.remove(taken[2]);
        fresh.insert('a');
        assert_eq!(used, fresh);
        assert_eq!(used.insert('x'), fresh.insert('x'));
    }
}
