//! `run`.

use std::path::Path;

use indicatif::ProgressBar;

use super::arguments::Study;
use super::work::{RUNS_BAR, in_parallel, save, seeds};
use super::{Error, print, write_file};
use crate::report::breaches::MOST_STORIES;
use crate::report::{self, Block, json, terminal};
use crate::scenario::Scenario;
use crate::study::{self, Finished, Verdict};

pub fn run(arguments: &Study, junit: Option<&Path>) -> Result<Verdict, Error> {
    conclude(arguments, &arguments.input.load()?, &Finished::default(), junit)
}

/// Makes the runs that are not `finished`, and reports on them all.
pub fn conclude(
    arguments: &Study,
    scenario: &Scenario,
    finished: &Finished,
    junit: Option<&Path>,
) -> Result<Verdict, Error> {
    let seeds = seeds(arguments, scenario)?;
    let bar = ProgressBar::new(u64::from(seeds.count) * scenario.points.len() as u64);
    let (breaches, runs) = in_parallel(arguments, bar, RUNS_BAR, |progress| {
        let runs = study::run_rest(scenario, seeds, finished, progress);
        (study::breaches(&runs), runs)
    })?;
    scenario.vouch()?;
    let folder = arguments.folder().display().to_string();
    let stories: Vec<Vec<Block>> =
        breaches.iter().take(MOST_STORIES).map(|breach| breach.story(&runs, &folder)).collect();
    // The result comes first, so that a folder that cannot be written does not take it away.
    print(&if arguments.json {
        json::runs_with_traces(&runs, &breaches, &folder)
    } else {
        let mut blocks = report::run_summary(&runs);
        let finding = blocks.pop();
        blocks.extend(stories.first().into_iter().flatten().cloned().chain(finding));
        terminal::render(&blocks)
    })?;
    let mut files = report::run_files_with(&runs, &arguments.reproduction("run"), stories.concat());
    files.extend(breaches.iter().map(|breach| breach.file(&runs)));
    save(arguments, "run", &files)?;
    junit.into_iter().try_for_each(|file| write_file(file, &report::junit(&runs)))?;
    if !arguments.json {
        print(&format!("Report: {}\n", arguments.folder().join("report.html").display()))?;
    }
    Ok(runs.verdict())
}
