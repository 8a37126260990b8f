//! The vertices of the graph that is searched, and the names of its edges.

use smallvec::SmallVec;

use super::pool::Fingerprint;
use super::zone::{EventSet, Zone};

/// What every node holds and which events are pending, but not when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub nodes: SmallVec<[u32; 12]>,
    pub context: u32,
    /// In a canonical order, in which the packets of one link stay in the order they were sent.
    pub events: SmallVec<[u32; 16]>,
    /// Zero before the run has booted.
    pub fingerprint: Fingerprint,
}

impl State {
    /// The derived `clone` goes item by item, and allocates anew.
    pub fn copy_from(&mut self, other: &Self) {
        self.nodes.clear();
        self.nodes.extend_from_slice(&other.nodes);
        self.events.clear();
        self.events.extend_from_slice(&other.events);
        (self.context, self.fingerprint) = (other.context, other.fingerprint);
    }

    /// The pending events that a step did not leave as they were.
    pub fn ended(&self, kept: EventSet) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.events)
            .filter(move |&(position, _)| kept.checked_shr(position).unwrap_or(0) & 1 == 0)
            .map(|(_, &event)| event)
    }
}

/// A state together with every timing that it can have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class {
    pub(super) state: State,
    pub(super) zone: Zone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Boot,
    /// A position among the pending events.
    Pending(u16),
    /// A position among the faults that may strike at any moment.
    Fault(u16),
}

/// One step. It means the same in every class of a state.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub trigger: Trigger,
    pub outcome: u16,
}

impl Move {
    /// In half the space, since a search keeps one for each vertex.
    pub fn code(self) -> u32 {
        let (kind, position) = match self.trigger {
            Trigger::Boot => (0, 0),
            Trigger::Pending(position) => (1, position),
            Trigger::Fault(position) => (2, position),
        };
        (u32::from(self.outcome) << 2 | kind) << u16::BITS | u32::from(position)
    }

    pub fn of_code(code: u32) -> Self {
        let (high, position) = ((code >> u16::BITS) as u16, code as u16);
        let trigger = match high & 3 {
            0 => Trigger::Boot,
            1 => Trigger::Pending(position),
            _ => Trigger::Fault(position),
        };
        Self { trigger, outcome: high >> 2 }
    }
}
