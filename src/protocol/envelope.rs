//! A copy of a message, and batches of them.

use smallvec::SmallVec;

use crate::design::Message;
use crate::kernel::Lineage;

/// Most batches hold one item, which needs no allocation.
pub type Batch<T> = SmallVec<[T; 1]>;

/// Like `collect`, but a single item stays in registers.
#[inline(always)]
pub fn batch_of<T>(mut items: impl Iterator<Item = T>) -> Batch<T> {
    #[cold]
    fn several<T>(known: [T; 2], rest: impl Iterator<Item = T>) -> Vec<T> {
        known.into_iter().chain(rest).collect()
    }
    let Some(first) = items.next() else { return Batch::new() };
    match items.next() {
        None => Batch::from_buf([first]),
        Some(second) => Batch::from_vec(several([first, second], items)),
    }
}

/// The MessageId of a copy. Ids of different messages are different whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(u16);

impl MessageId {
    pub const NONE: Self = Self(0);
    /// Derived from the content, so the same for every copy.
    pub const STABLE: Self = Self(1);
    pub const MOST_FRESH: u32 = u16::MAX as u32 - 2;

    pub fn fresh(made_before: u32) -> Self {
        Self(made_before as u16 + 2)
    }

    /// Of a fresh id.
    pub fn made_before(self) -> Option<u16> {
        self.0.checked_sub(2)
    }
}

/// One copy of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub message: Message,
    pub lineage: Lineage,
    pub id: MessageId,
    /// Whether its key travels as the session id and partition key.
    pub keyed: bool,
    /// How often Service Bus has forwarded it.
    pub hops: u8,
}
