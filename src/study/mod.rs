//! What users ask of a scenario: many runs of each point, a check of each, or one run's history.

mod account;
mod breaches;
mod check;
mod finished;
mod runs;
mod shards;
mod simulate;
mod statistic;
mod trace;

pub use account::{Account, Focus};
pub use breaches::{Breach, breaches};
pub use check::{
    CheckedPoint, Checks, Decision, GUARANTEES, Graph, Guarantee, Miniature, Vertex, check,
    check_point,
};
pub use finished::Finished;
pub use runs::{Outcome, PointRuns, Runs, run, run_rest};
pub use shards::{Part, Shard};
#[cfg(madsim)]
pub(crate) use simulate::witness;
pub use simulate::{Line, history};
pub use statistic::Statistic;
pub use trace::{Culprit, Luck, NamedDraw, Played, Stage, Survey, Trace, causes, shrink};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

/// Seeds `first`, `first + 1` and so on.
#[derive(Clone, Copy, Debug)]
pub struct Seeds {
    pub first: u64,
    pub count: u32,
}

impl Seeds {
    fn nth(self, offset: u64) -> u64 {
        self.first.wrapping_add(offset)
    }
}

/// Told how much more work is done: runs, or states.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);
