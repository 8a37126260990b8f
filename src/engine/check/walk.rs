//! Random walks. They find deep violations long before a breadth-first search gets there.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::class::{Move, Trigger};
use super::successors::Desk;
use super::{Confirm, Judge, Properties, Search, each};
use crate::kernel::Model;

const WALKS: u64 = 256;
const STEPS_PER_WALK: usize = 300;
const MOST_TRIED: usize = 8;

impl<M: Model, J: Judge<M>> Search<'_, M, J> {
    /// Offers the shortest walks that break each property, and returns those that were confirmed.
    pub fn walk(&mut self, wanted: Properties, confirm: Confirm<M>) -> Properties {
        let mut walks: Vec<_> = (0..WALKS).flat_map(|seed| self.walk_once(seed, wanted)).collect();
        walks.sort_by_key(|(_, path)| path.len());
        let is_broken = |&property: &Properties| {
            let mut breaking =
                walks.iter().filter(|(broken, _)| broken & property != 0).take(MOST_TRIED);
            breaking.any(|(_, path)| {
                self.schedule(path).is_some_and(|schedule| confirm(property, &schedule))
            })
        };
        each(wanted).filter(is_broken).sum()
    }

    fn walk_once(&mut self, seed: u64, mut wanted: Properties) -> Vec<(Properties, Vec<Move>)> {
        let mut rng = SplitMix64::seed_from_u64(seed);
        // Left to chance, the faults would all be spent in the first few steps.
        let calm_steps = rng.random_range(0..16u32 << (seed % 3)) as usize;
        let (mut class, mut path, mut found) = (self.origin.clone(), Vec::new(), Vec::new());
        let mut desk = Desk::default();
        while path.len() < STEPS_PER_WALK && wanted != 0 {
            let (mut triggers, is_calm) = (self.triggers(&class), path.len() < calm_steps);
            triggers.retain(|trigger| !is_calm || !matches!(trigger, Trigger::Fault(_)));
            if triggers.is_empty() {
                break;
            }
            let trigger = triggers[rng.random_range(0..triggers.len() as u32) as usize];
            self.learn_step(&class, trigger);
            let outcomes =
                self.memo.outcomes(&class, self.event_of(&class, trigger)).unwrap_or_default();
            let faults_left = |context: u32| self.memo.contexts[context].faults_left;
            let allowed: Vec<_> = (0..)
                .zip(outcomes)
                .filter(|(_, outcome)| {
                    !is_calm || faults_left(outcome.context) == faults_left(class.state.context)
                })
                .collect();
            let Some(&(number, outcome)) =
                allowed.get(rng.random_range(0..allowed.len().max(1) as u32) as usize)
            else {
                break;
            };
            self.step(&class, Move { trigger, outcome: number }, outcome, &mut desk);
            path.push(desk.step.made);
            std::mem::swap(&mut class, &mut desk.step.next);
            let assessment = self.assess(&class);
            if assessment.broken & wanted != 0 {
                found.push((assessment.broken & wanted, path.clone()));
            }
            wanted &= assessment.at_stake & !assessment.broken;
        }
        found
    }
}
