//! From the coarsest search to the exact one, as far as each property needs.

use super::explore::{Exploration, Strategy};
use super::shard::Merging;
use super::{Confirm, Cutoff, Judge, Limits, Properties, Search};
use crate::kernel::Model;

/// An exact search that follows good leads finds a real run within so many classes, as a rule.
const STATES_FOR_A_FIRST_TRY: usize = 30_000;

impl<M: Model, J: Judge<M>> Search<'_, M, J> {
    /// What the result neither breaks nor doubts is proved.
    pub fn decide(
        &mut self,
        wanted: Properties,
        limits: &Limits,
        confirm: Confirm<M>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Exploration {
        let mut result =
            self.explore(wanted, Strategy::breadth_first(Merging::Hull), limits, confirm, progress);
        let stages = [
            (Merging::Containment, STATES_FOR_A_FIRST_TRY.min(limits.states)),
            (Merging::HullByOrder, limits.states),
            (Merging::Containment, limits.states),
        ];
        let leads = std::mem::take(&mut result.leads);
        for (merging, states) in stages {
            for (property, leads) in &leads {
                if result.doubted & *property == 0 {
                    continue;
                }
                let finer = self.explore(
                    *property,
                    Strategy { merging, leads: Some(leads) },
                    &Limits { states, ..*limits },
                    confirm,
                    progress,
                );
                result.doubted &= finer.doubted | !*property;
                (result.broken, result.states) =
                    (result.broken | finer.broken, result.states + finer.states);
                result.cutoff =
                    finer.cutoff.filter(|&cutoff| cutoff != Cutoff::States).or(result.cutoff);
            }
        }
        result
    }
}
