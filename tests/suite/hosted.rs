//! Users' own async services, as madsim nodes. The first three modules are examples to read.

mod early_answer;
mod early_checkpoint;
mod lock_renewal;

mod clients;
mod faults;
mod misuse;
mod rates;

use brokerlab::hosted::{Lab, Metric, Outcome};
use madsim::runtime::Runtime;

/// A seed repeats only on a fresh thread.
pub fn run_seed(lab: &Lab, seed: u64) -> Outcome {
    let run = || Runtime::with_seed_and_config(seed, Default::default()).block_on(lab.run());
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap().unwrap()
}

fn counts<const N: usize>(outcome: &Outcome, metrics: [Metric; N]) -> [u64; N] {
    metrics.map(|metric| outcome.metric(metric).unwrap() as u64)
}
