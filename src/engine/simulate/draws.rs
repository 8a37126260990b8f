//! Where the simulator's times and choices come from.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;
use rustc_hash::FxHashMap;

use crate::kernel::{Chance, Delay, Label, PartId, Purpose, Time};

pub trait Draws {
    /// Whether it may make things happen that have no chance, such as a loss on a sound network.
    fn is_guided(&self) -> bool {
        true
    }

    fn time(&mut self, label: Label, delay: &Delay) -> Time;
    /// The latency is the same throughout a run.
    fn hop(&mut self, sender: PartId, latency: &Delay) -> Time {
        self.time(Label::new(sender, Purpose::HOP), latency)
    }

    /// May be asked with a chance of zero, for what only a counterexample makes happen.
    fn chance(&mut self, label: Label, chance: Chance) -> bool;
    fn chance_once(&mut self, label: Label, chance: Chance) -> bool;
    fn pick(&mut self, label: Label, count: u32) -> u32;
    fn pick_once(&mut self, label: Label, count: u32) -> u32;
}

/// Runs that are not about speed share this one type, since each costs a copy of the whole model's code.
impl Draws for &mut dyn Draws {
    fn is_guided(&self) -> bool {
        (**self).is_guided()
    }

    fn time(&mut self, label: Label, delay: &Delay) -> Time {
        (**self).time(label, delay)
    }

    fn chance(&mut self, label: Label, chance: Chance) -> bool {
        (**self).chance(label, chance)
    }

    fn chance_once(&mut self, label: Label, chance: Chance) -> bool {
        (**self).chance_once(label, chance)
    }

    fn pick(&mut self, label: Label, count: u32) -> u32 {
        (**self).pick(label, count)
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        (**self).pick_once(label, count)
    }
}

/// Counts how often each label has been used.
#[derive(Default)]
pub struct Occurrences {
    /// By part, then by purpose.
    counters: Vec<Vec<Counter>>,
    /// What a byte per subject cannot hold.
    overflow: FxHashMap<Label, u64>,
}

#[derive(Clone, Default)]
struct Counter {
    plain: u64,
    by_subject: Vec<u8>,
}

#[inline(always)]
pub fn grown<T: Default>(values: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    fn grow<T: Default>(values: &mut Vec<T>, index: usize) {
        values.resize_with(index + 1 + index / 8, T::default);
    }
    if index >= values.len() {
        grow(values, index);
    }
    &mut values[index]
}

impl Occurrences {
    #[inline(always)]
    pub fn next(&mut self, label: Label) -> u64 {
        let purposes = grown(&mut self.counters, label.part.0 as usize);
        let counter = grown(purposes, label.purpose.0 as usize);
        let wide = match label.subject {
            None => &mut counter.plain,
            Some(subject) => {
                let narrow = grown(&mut counter.by_subject, subject as usize);
                if *narrow < u8::MAX {
                    *narrow += 1;
                    return u64::from(*narrow - 1);
                }
                self.overflow.entry(label).or_insert(u64::from(u8::MAX))
            }
        };
        *wide += 1;
        *wide - 1
    }
}

/// Odd and unrelated to the generator's own increment, so that streams do not overlap.
const STRIDE: u64 = 0xd134_2543_de82_ef95;

/// Makes each value a function of the seed, the label and the occurrence, with SplitMix64.
pub struct Seeded {
    part_seeds: Vec<u64>,
    /// By part. Most draws are hops, so they keep their own count.
    hops: Vec<Hops>,
    occurrences: Occurrences,
}

struct Hops {
    seed: u64,
    /// Drawn one ahead, so that the agenda need not wait for it.
    next: Option<Time>,
}

impl Hops {
    #[inline(always)]
    fn draw(&mut self, latency: &Delay) -> Time {
        let seed = self.seed;
        self.seed = seed.wrapping_add(STRIDE);
        latency.sample(&mut SplitMix64::seed_from_u64(seed))
    }
}

#[inline(always)]
fn mix(value: u64) -> u64 {
    SplitMix64::seed_from_u64(value).next_u64()
}

#[inline(always)]
fn stream(part_seed: u64, purpose: Purpose, subject: Option<u32>) -> u64 {
    mix(part_seed ^ (u64::from(purpose.0) << 32 | u64::from(subject.unwrap_or(u32::MAX))))
}

impl Seeded {
    pub fn new(seed: u64, part_names: &[String]) -> Self {
        let seed_of =
            |name: &String| name.bytes().fold(mix(seed), |sum, byte| mix(sum ^ u64::from(byte)));
        let part_seeds: Vec<u64> = part_names.iter().map(seed_of).collect();
        let hops = part_seeds
            .iter()
            .map(|&part| Hops { seed: stream(part, Purpose::HOP, None), next: None })
            .collect();
        Self { part_seeds, hops, occurrences: Occurrences::default() }
    }

    #[inline(always)]
    fn generator(&self, label: Label, occurrence: u64) -> SplitMix64 {
        let stream = stream(self.part_seeds[label.part.0 as usize], label.purpose, label.subject);
        SplitMix64::seed_from_u64(stream.wrapping_add(occurrence.wrapping_mul(STRIDE)))
    }

    #[inline(always)]
    fn next_generator(&mut self, label: Label) -> SplitMix64 {
        let occurrence = self.occurrences.next(label);
        self.generator(label, occurrence)
    }
}

impl Draws for Seeded {
    #[inline(always)]
    fn is_guided(&self) -> bool {
        false
    }

    #[inline(always)]
    fn time(&mut self, label: Label, delay: &Delay) -> Time {
        delay.sample(&mut self.next_generator(label))
    }

    #[inline(always)]
    fn hop(&mut self, sender: PartId, latency: &Delay) -> Time {
        let hops = &mut self.hops[sender.0 as usize];
        let hop = hops.next.unwrap_or_else(|| hops.draw(latency));
        hops.next = Some(hops.draw(latency));
        hop
    }

    #[inline(always)]
    fn chance(&mut self, label: Label, chance: Chance) -> bool {
        chance.0 > 0.0 && self.next_generator(label).random_bool(chance.0)
    }

    fn chance_once(&mut self, label: Label, chance: Chance) -> bool {
        self.generator(label, 0).random_bool(chance.0)
    }

    fn pick(&mut self, label: Label, count: u32) -> u32 {
        self.next_generator(label).random_range(0..count)
    }

    fn pick_once(&mut self, label: Label, count: u32) -> u32 {
        self.generator(label, 0).random_range(0..count)
    }
}
