//! What `run` says, on the terminal and in its report.

use std::collections::BTreeSet;

use super::charts::{self, Section};
use super::comparison::{self, causes_of, stop_of};
use super::document::{Block, Table, Tone};
use super::folder::File;
use super::layout::{self, abridged, filled, gallery, open_if_short, section};
use super::numbers::counted;
use super::{certainty, markdown, settings, spreadsheet};
use crate::study::{Runs, Verdict};

const MOST_OPEN_WARNINGS: usize = 4;
/// Of one table or list of results. Nobody reads more, and a large sweep would make megabytes.
const MOST_ROWS: usize = 300;
const MOST_SETTINGS: usize = 2000;
/// A job summary may not exceed 1 MB.
const MOST_SUMMARY_ROWS: usize = 100;

fn finding(runs: &Runs) -> Block {
    let outcomes = runs.points.iter().flat_map(|point| {
        point.outcomes.iter().map(|outcome| outcome.verdict(point.stopped.is_some()))
    });
    let (broken, all) =
        (outcomes.clone().filter(|&verdict| verdict == Verdict::Fail).count(), outcomes.count());
    Block::Finding(match runs.verdict() {
        Verdict::Fail => Tone::Bad.on(format!(
            "{broken} of {} {} broken.",
            counted(all, "expectation"),
            if broken == 1 { "is" } else { "are" }
        )),
        Verdict::Inconclusive => Tone::Doubtful.on("Inconclusive: a run had to be stopped."),
        Verdict::Pass if all == 0 => Tone::Plain.on("The scenario states no expectations."),
        Verdict::Pass => Tone::Good.on("Every expectation is met."),
    })
}

fn method(runs: &Runs) -> String {
    let published: BTreeSet<u64> =
        runs.points.iter().map(|point| point.point.design.messages()).collect();
    let load = match (published.first(), published.len()) {
        (Some(&messages), 1) => format!(" of {}", counted(messages as usize, "message")),
        _ => String::new(),
    };
    match runs.seeds.count {
        1 => format!("One run{load} for each design, with seed {}.", runs.seeds.first),
        count => format!(
            "Each figure is the mean of {}{load}. All designs use the same seeds.",
            counted(count as usize, "run")
        ),
    }
}

fn stopped(runs: &Runs) -> Option<Block> {
    let lines = runs
        .points
        .iter()
        .filter_map(|point| Some(format!("{}: {}.", point.point.label(), stop_of(point)?)));
    Some(lines.collect::<Vec<_>>()).filter(|lines| !lines.is_empty()).map(Block::List)
}

fn unmet(runs: &Runs) -> Option<Table> {
    filled(comparison::expectations(runs, |verdict| verdict != Verdict::Pass))
}

fn meanings(runs: &Runs) -> Option<Block> {
    let lines =
        comparison::meanings(runs.points.iter().flat_map(causes_of).map(|(_, cause, _)| cause));
    (!lines.is_empty()).then_some(Block::List(lines))
}

pub fn run_summary(runs: &Runs) -> Vec<Block> {
    let mut blocks = vec![
        Block::Title(runs.scenario.title.clone()),
        Block::Table(comparison::overview(runs)),
        Block::Note(method(runs)),
    ];
    blocks.extend(certainty::partial_latency_note(runs));
    let causes = filled(comparison::causes(runs)).map(Block::Table);
    blocks.extend(section("Causes", causes.into_iter().chain(meanings(runs))));
    blocks.extend(section("Expectations not met", unmet(runs).map(Block::Table)));
    blocks.extend(stopped(runs));
    blocks.push(finding(runs));
    blocks
}

/// The finding and the comparison, with which the report and the job summary both begin.
fn opening(runs: &Runs) -> Vec<Block> {
    let scenario = runs.scenario;
    let description = scenario.description.iter().flat_map(|text| text.split("\n\n"));
    let mut blocks = vec![Block::Title(scenario.title.clone())];
    blocks.extend(description.map(|text| Block::Paragraph(text.trim().into())));
    blocks.push(finding(runs));
    blocks.extend(stopped(runs));
    blocks.extend(unmet(runs).map(|table| open_if_short("Expectations not met", table)));
    blocks.push(open_if_short("Every design point", comparison::overview(runs)));
    blocks.push(Block::Note(method(runs)));
    blocks.extend(
        [certainty::partial_latency_note, certainty::zero_note, certainty::cost_note]
            .iter()
            .filter_map(|note| note(runs)),
    );
    blocks
}

fn warnings(runs: &Runs) -> Vec<Block> {
    let warnings = &runs.scenario.warnings;
    let list = Block::List(warnings.clone());
    section(
        "Warnings",
        match warnings.len() {
            0 => None,
            1..=MOST_OPEN_WARNINGS => Some(list),
            count => Some(Block::folded(counted(count, "warning"), [list])),
        },
    )
}

fn causes_fold(runs: &Runs) -> Option<Block> {
    filled(comparison::causes(runs))
        .map(|table| Block::folded("The figures for each cause", [Block::Table(table)]))
}

fn outcomes(runs: &Runs) -> Vec<Block> {
    let charts = gallery(charts::draw(Section::Outcomes, runs));
    let blocks = charts.into_iter().chain(meanings(runs)).chain(causes_fold(runs));
    section("What became of the messages", blocks)
}

fn designs(runs: &Runs) -> Vec<Block> {
    let pictures = gallery(charts::draw(Section::Designs, runs));
    match settings::differences(runs) {
        Some(table) => section(
            "What differs between the designs",
            [open_if_short("The settings that differ", table)].into_iter().chain(pictures),
        ),
        None => section("Topology", pictures),
    }
}

fn report(runs: &Runs, command: &str, stories: Vec<Block>) -> Vec<Block> {
    let expectations = filled(comparison::expectations(runs, |_| true)).map(|table| {
        Block::folded(
            counted(table.rows.len(), "expectation") + ", and what was measured",
            [Block::Table(table)],
        )
    });

    let version = format!(
        "Made by brokerlab {}, which also writes every metric of every run to runs.csv.",
        env!("CARGO_PKG_VERSION")
    );
    let results = [
        opening(runs),
        expectations.into_iter().chain(certainty::spread(runs)).collect(),
        warnings(runs),
        section("Across the sweep", gallery(charts::draw(Section::Sweep, runs))),
        designs(runs),
        outcomes(runs),
        stories,
        section("Over time", gallery(charts::draw(Section::OverTime, runs))),
    ];
    let foundations = section("What this rests on", settings::foundations(runs));
    [
        abridged(
            results.concat(),
            MOST_ROWS,
            "Every run is in runs.csv, and every verdict in the output of --json.",
        ),
        abridged(foundations, MOST_SETTINGS, "Pick a design with --variant to see all of its own."),
        section("Reproduce", [Block::Command(command.into()), Block::Note(version)]),
    ]
    .concat()
}

/// Short, and without images, which a job summary or a comment cannot load from a folder.
fn job_summary(runs: &Runs, command: &str) -> Vec<Block> {
    let causes = section("Causes", meanings(runs).into_iter().chain(causes_fold(runs)));
    let reproduction = section("Reproduce", [Block::Command(command.into())]);
    let blocks = [opening(runs), warnings(runs), causes, reproduction].concat();
    abridged(blocks, MOST_SUMMARY_ROWS, "See the report.")
}

/// `command` reproduces the report.
pub fn run_files(runs: &Runs, command: &str) -> Vec<File> {
    run_files_with(runs, command, Vec::new())
}

/// `stories` bring their own headings, and follow the causes. Their charts are saved too.
pub fn run_files_with(runs: &Runs, command: &str, stories: Vec<Block>) -> Vec<File> {
    let blocks = report(runs, command, stories);
    let mut files = layout::files(&runs.scenario.title, blocks, "report.html", "README.md");
    files.push(File::new("summary.md", markdown::render(&job_summary(runs, command))));
    files.push(File::new("runs.csv", spreadsheet::runs(runs)));
    files
}
