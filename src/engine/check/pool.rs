//! Values that many states share. A state names each by a small number.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

/// Stands for a value. At 128 bits, a collision among a billion states has a chance of 10^-21.
pub type Fingerprint = u128;

pub fn fingerprint(value: &(impl Hash + ?Sized)) -> Fingerprint {
    struct Bytes<'a>(&'a mut Vec<u8>);

    impl Hasher for Bytes<'_> {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            xxhash_rust::xxh3::xxh3_64(self.0)
        }
    }

    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    BUFFER.with_borrow_mut(|buffer| {
        buffer.clear();
        value.hash(&mut Bytes(buffer));
        xxhash_rust::xxh3::xxh3_128(buffer)
    })
}

pub struct Pool<T> {
    pub values: Vec<T>,
    ids: FxHashMap<Fingerprint, u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Hash> Pool<T> {
    pub fn intern(&mut self, value: T) -> u32 {
        *self.ids.entry(fingerprint(&value)).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }
}

impl<T> std::ops::Index<u32> for Pool<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.values[id as usize]
    }
}
