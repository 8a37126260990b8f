//! `check`.

use indicatif::ProgressBar;

use super::arguments::Study;
use super::work::{in_parallel, save, seeds};
use super::{Error, print};
use crate::report::{self, json, terminal};
use crate::study::{self, Verdict};

pub fn check(arguments: &Study) -> Result<Verdict, Error> {
    let scenario = arguments.input.load()?;
    let seeds = seeds(arguments, &scenario)?;
    let template = "{spinner} {human_pos} states searched in {elapsed}";
    let checks = in_parallel(arguments, ProgressBar::new_spinner(), template, |progress| {
        study::check(&scenario, seeds, progress)
    })?;
    scenario.vouch()?;
    let folder = arguments.folder().display().to_string();
    print(&if arguments.json {
        json::checks(&checks, &folder)
    } else {
        terminal::render(&report::checks::check_summary(&checks, &folder))
    })?;
    save(arguments, "check", &report::checks::check_files(&checks, &folder))?;
    if !arguments.json {
        print(&format!("Report: {}\n", arguments.folder().join("check.html").display()))?;
    }
    Ok(checks.verdict())
}
