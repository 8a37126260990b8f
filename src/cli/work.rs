//! What the commands that simulate share: seeds, threads, progress and the folder for their files.

use indicatif::{ProgressBar, ProgressStyle};

use super::Error;
use super::arguments::Study;
use crate::reading::{Problem, Problems};
use crate::report::{self, File};
use crate::scenario::Scenario;
use crate::study::{Progress, Seeds};

/// Every run's metrics are kept for the CSV.
const MOST_RUNS: u64 = 10_000_000;
pub const RUNS_BAR: &str = "{spinner} {bar:40} {human_pos} of {human_len} runs, {eta} left";

pub fn seeds(arguments: &Study, scenario: &Scenario) -> Result<Seeds, Problems> {
    let count = arguments.seeds.unwrap_or(scenario.seeds);
    if u64::from(count) * scenario.points.len() as u64 > MOST_RUNS {
        let problem = Problem::new(format!(
            "{} design points times {count} seeds is over the limit of {MOST_RUNS} runs",
            scenario.points.len()
        ));
        return Err(problem.help("use fewer --seeds").into());
    }
    Ok(Seeds { first: arguments.input.seed, count })
}

/// The bar draws on standard error, and only if that is a terminal.
pub fn in_parallel<T: Send>(
    arguments: &Study,
    bar: ProgressBar,
    template: &str,
    task: impl FnOnce(Progress) -> T + Send,
) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.jobs.map_or(0, usize::from))
        .build()?;
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let is_shown = !bar.is_hidden();
    if is_shown {
        bar.enable_steady_tick(std::time::Duration::from_millis(100));
    }
    let result = pool.install(|| {
        task(&|done| {
            if is_shown {
                bar.inc(done)
            }
        })
    });
    bar.finish_and_clear();
    Ok(result)
}

pub fn save(arguments: &Study, command: &str, files: &[File]) -> Result<(), Error> {
    let folder = arguments.folder();
    report::save(&folder, command, files)
        .map_err(|source| Error::Unwritable { path: folder, source })
}
