//! The classes of some of the states that a search has met, and how a new one is merged with them.

use std::hint::black_box;

use hashbrown::HashTable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::class::{Class, State};
use super::pool::{Fingerprint, fingerprint};
use super::shelf::{Shelf, Spot};
use super::zone::{self, EventSet, Zone};
use super::{Assessment, Properties};

/// From the fewest classes to the most. The first two also take in timings that no run has, so they
/// can prove a property, but what seems to break one must be tried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    /// One zone for each state.
    Hull,
    /// One zone for each state and each order that its events can come in.
    HullByOrder,
    /// A zone is dropped if another contains it.
    Containment,
    /// For comparisons, and never for a verdict: 64 bits tell the zones of a state apart.
    None,
}

impl Merging {
    pub fn makes_hulls(self) -> bool {
        matches!(self, Self::Hull | Self::HullByOrder)
    }
}

/// What a class is looked up by.
#[derive(Clone, Copy)]
pub struct Address {
    state: Fingerprint,
    /// Sets apart the classes of one state that are never merged.
    timing: u64,
}

#[derive(Clone, Copy)]
struct Known {
    state: u32,
    first_vertex: u32,
    /// No earlier visit is to this state.
    since_visit: u32,
    assessment: Assessment,
}

struct Vertex {
    /// What sets it apart from the other vertices of its state, as a hash.
    timing: u64,
    state: u32,
    /// Nowhere once nothing will look at it again.
    zone: Spot,
}

/// What only a vertex whose zone can grow or be replaced needs.
struct Marks {
    growths: u16,
    is_waiting: bool,
    is_widened: bool,
}

/// Where a step led.
#[derive(Clone, Copy, Default)]
pub struct Arrival {
    pub vertex: u32,
    pub assessment: Assessment,
    /// The vertex is new or has grown, and was not waiting already.
    pub is_visit: bool,
    pub is_new: bool,
    /// How many vertices compete to contain the zones of its state.
    pub rivals: u32,
    /// The step closes a cycle of so many others, and its zone is still to be [taken in](Shard::widen).
    pub cycle: Option<u32>,
}

/// What merging must know of the search as a whole.
pub trait Outlook {
    fn wanted(&self) -> Properties;
    fn visits(&self) -> u32;
    fn assess(&self, class: &Class) -> Assessment;
    /// How many steps back the path to this class was at the vertex, if it was lately.
    fn steps_since(&self, vertex: u32, most_steps: usize, since_visit: u32) -> Option<u32>;
}

/// Looking for a cycle is costly, and most zones settle after growing once or twice.
const STEPS_BACK_PER_GROWTH: usize = 16;
const BOUNDS_PER_CACHE_LINE: usize = 8;
/// About as many as the zone of a hub's state fills.
const CACHE_LINES_WARMED: usize = 12;

/// Aligned so that threads do not share cache lines.
#[repr(align(128))]
pub struct Shard {
    merging: Merging,
    known: FxHashMap<Fingerprint, Known>,
    states: Vec<(State, Assessment)>,
    vertices: Vec<Vertex>,
    /// By vertex. Empty without merging.
    marks: Vec<Marks>,
    by_timing: HashTable<u32>,
    /// By state, when merging by containment: the vertices that no other contains.
    widest: Vec<Vec<u32>>,
    zones: Shelf,
    /// Vertices that will never be expanded, each with the wider one that stands in for it.
    pub replaced: Vec<(u32, u32)>,
}

impl Shard {
    pub fn new(merging: Merging) -> Self {
        Self {
            merging,
            known: FxHashMap::default(),
            states: Vec::new(),
            vertices: Vec::new(),
            marks: Vec::new(),
            by_timing: HashTable::new(),
            widest: Vec::new(),
            zones: Shelf::default(),
            replaced: Vec::new(),
        }
    }

    #[inline]
    pub fn address(&self, Class { state, zone }: &Class) -> Address {
        let timing = match self.merging {
            Merging::Hull | Merging::Containment => 0,
            Merging::HullByOrder => fingerprint(&zone.ordering()) ^ state.fingerprint,
            Merging::None => fingerprint(zone.bounds()) ^ state.fingerprint,
        };
        Address { state: state.fingerprint, timing: timing as u64 }
    }

    /// Reads what merging will read. Here the waits for memory overlap, and there they could not.
    pub fn warm(&self, addresses: impl Iterator<Item = Address>) {
        let mut found = SmallVec::<[u32; 128]>::new();
        match self.merging {
            Merging::Hull | Merging::Containment => found.extend(
                addresses.filter_map(|address| Some(self.known.get(&address.state)?.first_vertex)),
            ),
            Merging::HullByOrder | Merging::None => found.extend(
                addresses
                    .filter_map(|address| self.by_timing.find(address.timing, |_| true).copied()),
            ),
        }
        let spots: SmallVec<[Spot; 128]> =
            found.iter().map(|&id| self.vertices[id as usize].zone).collect();
        for &spot in black_box(&spots)
            .iter()
            .filter(|&&spot| self.merging == Merging::Hull && spot != Spot::NOWHERE)
        {
            let lines = self.zones.onward(spot).iter().step_by(BOUNDS_PER_CACHE_LINE);
            black_box(lines.take(CACHE_LINES_WARMED).fold(0, |sum, bound| sum | bound));
        }
    }

    #[inline]
    pub fn merge(
        &mut self,
        Address { timing, .. }: Address,
        class: &Class,
        outlook: &impl Outlook,
    ) -> Arrival {
        let (known, next_vertex) = (self.meet(class, outlook), self.vertices.len() as u32);
        let bounds = class.zone.bounds();
        let found = match self.merging {
            Merging::Hull => Some(known.first_vertex).filter(|&first| first != next_vertex),
            Merging::Containment => self.containing(known.state, bounds),
            Merging::HullByOrder | Merging::None => {
                let is_it = |&id: &u32| {
                    let vertex = &self.vertices[id as usize];
                    vertex.timing == timing && vertex.state == known.state
                };
                self.by_timing.find(timing, is_it).copied()
            }
        };
        let is_open = known.assessment.is_open(outlook.wanted());
        let mut arrival = Arrival {
            vertex: found.unwrap_or(next_vertex),
            assessment: known.assessment,
            ..Arrival::default()
        };
        if found.is_none() {
            (arrival.is_visit, arrival.is_new) = (true, true);
            arrival.rivals = self.add(class, known.state, timing, is_open);
        } else if self.merging.makes_hulls() {
            let marks = &mut self.marks[arrival.vertex as usize];
            let hull = self.zones.onward_mut(self.vertices[arrival.vertex as usize].zone);
            if !zone::contains(hull, bounds) {
                // A far timer beside a cycle would make the zone grow for as many rounds as it lasts.
                let most_steps = usize::from(marks.growths) * STEPS_BACK_PER_GROWTH;
                arrival.cycle = outlook.steps_since(arrival.vertex, most_steps, known.since_visit);
                if arrival.cycle.is_none() {
                    class.zone.add_to(hull);
                }
                marks.growths = marks.growths.saturating_add(1);
                arrival.is_visit = !marks.is_waiting;
                marks.is_waiting |= is_open;
            }
        }
        arrival
    }

    #[inline]
    fn meet(&mut self, class: &Class, outlook: &impl Outlook) -> Known {
        *self.known.entry(class.state.fingerprint).or_insert_with(|| {
            let (mut state, assessment) = (State::default(), outlook.assess(class));
            state.copy_from(&class.state);
            self.states.push((state, assessment));
            Known {
                state: self.states.len() as u32 - 1,
                first_vertex: self.vertices.len() as u32,
                since_visit: outlook.visits(),
                assessment,
            }
        })
    }

    fn containing(&self, state: u32, bounds: &[i64]) -> Option<u32> {
        let contains =
            |&id: &u32| zone::contains(self.zones.onward(self.vertices[id as usize].zone), bounds);
        self.widest.get(state as usize)?.iter().rev().copied().find(contains)
    }

    /// Says how many rivals the new vertex has.
    #[inline]
    fn add(&mut self, class: &Class, state: u32, timing: u64, is_open: bool) -> u32 {
        let (id, side) = (self.vertices.len() as u32, class.state.events.len() + 1);
        let is_needed = is_open || self.merging != Merging::None;
        self.vertices.push(Vertex {
            timing,
            state,
            zone: if is_needed { self.zones.put(side, class.zone.bounds()) } else { Spot::NOWHERE },
        });
        if self.merging != Merging::None {
            self.marks.push(Marks { growths: 0, is_waiting: is_open, is_widened: false });
        }
        match self.merging {
            Merging::Hull => {}
            Merging::HullByOrder | Merging::None => {
                self.by_timing.insert_unique(timing, id, |&id| self.vertices[id as usize].timing);
            }
            Merging::Containment => {
                self.widest.resize_with(self.states.len(), Vec::new);
                let widest = &mut self.widest[state as usize];
                widest.retain(|&old_id| {
                    let old = &mut self.vertices[old_id as usize];
                    let is_covered =
                        zone::contains(class.zone.bounds(), self.zones.onward(old.zone));
                    if is_covered {
                        self.zones.vacate(side, &mut old.zone);
                        self.replaced
                            .extend(self.marks[old_id as usize].is_waiting.then_some((old_id, id)));
                    }
                    !is_covered
                });
                widest.push(id);
                return widest.len() as u32 - 1;
            }
        }
        0
    }

    pub fn widen(&mut self, vertex: u32, zone: &Zone, lasting: EventSet) {
        zone.widen(self.zones.onward_mut(self.vertices[vertex as usize].zone), lasting);
        self.marks[vertex as usize].is_widened |= lasting != 0;
    }

    /// Makes `class` that of a waiting vertex, unless a wider one has replaced it.
    #[inline]
    pub fn load(&self, vertex: u32, class: &mut Class) -> Option<Assessment> {
        let is_widened = self.marks.get(vertex as usize).is_some_and(|marks| marks.is_widened);
        let vertex =
            Some(&self.vertices[vertex as usize]).filter(|vertex| vertex.zone != Spot::NOWHERE)?;
        let (state, assessment) = &self.states[vertex.state as usize];
        class.state.copy_from(state);
        class.zone.load(state.events.len(), self.zones.onward(vertex.zone));
        if is_widened {
            class.zone.close();
        }
        Some(*assessment)
    }

    #[inline]
    pub fn stop_waiting(&mut self, vertex: u32) {
        if let Some(marks) = self.marks.get_mut(vertex as usize) {
            marks.is_waiting = false;
        } else {
            let vertex = &mut self.vertices[vertex as usize];
            self.zones
                .vacate(self.states[vertex.state as usize].0.events.len() + 1, &mut vertex.zone);
        }
    }

    pub fn state(&self, vertex: u32) -> &(State, Assessment) {
        &self.states[self.vertices[vertex as usize].state as usize]
    }

    pub fn len(&self) -> usize {
        self.vertices.len()
    }

    /// Generous, since a table that grows is there twice for a moment.
    pub fn bytes(&self) -> usize {
        let tables = self.known.capacity() * size_of::<(Fingerprint, Known)>()
            + self.by_timing.allocation_size()
            + size_of_val(&*self.states)
            + size_of_val(&*self.vertices)
            + size_of_val(&*self.marks)
            + size_of_val(&*self.widest);
        self.zones.bytes() + tables * 2
    }
}
