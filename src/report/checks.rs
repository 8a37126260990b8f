//! What `check` says.

use super::breaches::{MOST_STORIES, stem, told};
use super::comparison::{Identities, at_sink, claim, heading, meanings, of_design, verdict_cell};
use super::document::{Block, Cell, Tone};
use super::folder::File;
use super::layout::{self, filled, section};
use super::numbers::counted;
use crate::design::Metric;
use crate::protocol::Cause;
use crate::study::{CheckedPoint, Checks, Decision, GUARANTEES, Guarantee, Trace, Verdict};

/// One guarantee that does not hold.
struct Violation<'a> {
    title: String,
    stem: String,
    trace: &'a Trace,
    breaks_expectation: bool,
}

/// Those that break an expectation come first.
fn violations<'a>(checks: &'a Checks) -> Vec<Violation<'a>> {
    let mut found = Vec::new();
    for (position, point) in checks.points.iter().enumerate() {
        let all = point
            .guarantees
            .iter()
            .map(|guarantee| (None, guarantee))
            .chain(point.by_sink.iter().map(|(sink, guarantee)| (Some(*sink), guarantee)));
        for (sink, guarantee) in all {
            let Decision::Violated { trace, .. } = &guarantee.decision else { continue };
            let mut broken =
                point.expectations.iter().filter(|(_, verdict)| *verdict == Some(Verdict::Fail));
            let place = at_sink(point.point, sink);
            let design = of_design(point.point, checks.points.len());
            found.push(Violation {
                title: format!("A run with {} above 0{place}{design}", heading(guarantee.metric)),
                stem: stem(checks.points.len(), position, guarantee.metric, sink),
                trace,
                breaks_expectation: broken.any(|(expectation, _)| {
                    point
                        .guarantee_of(expectation)
                        .is_some_and(|(_, own)| std::ptr::eq(own, guarantee))
                }),
            });
        }
    }
    found.sort_by_key(|violation| !violation.breaks_expectation);
    found
}

/// `folder` is where they go.
pub fn check_files(checks: &Checks, folder: &str) -> Vec<File> {
    let violations = violations(checks);
    let mut blocks = overview(checks, folder);
    blocks.insert(1, finding(checks));
    blocks.extend(violations.iter().take(MOST_STORIES).flat_map(|violation| {
        told(violation.title.clone(), violation.trace, folder, &violation.stem)
    }));
    let mut files = layout::files(&checks.scenario.title, blocks, "check.html", "check.md");
    files.extend(
        violations.iter().map(|violation| {
            File::new(format!("{}.json", violation.stem), violation.trace.to_json())
        }),
    );
    files
}

/// For the terminal, which has room for one story: that of the first broken expectation.
pub fn check_summary(checks: &Checks, folder: &str) -> Vec<Block> {
    let mut blocks = overview(checks, folder);
    let first = violations(checks).into_iter().find(|violation| violation.breaks_expectation);
    blocks.extend(
        first
            .into_iter()
            .flat_map(|violation| told(violation.title, violation.trace, folder, &violation.stem)),
    );
    blocks.push(finding(checks));
    blocks
}

fn is_moot(point: &CheckedPoint, metric: Metric) -> bool {
    metric == Metric::Reordered
        && point.point.design.producers.iter().all(|producer| producer.keys.is_none())
}

fn decision_cell(point: &CheckedPoint, guarantee: &Guarantee) -> Cell {
    match guarantee.decision {
        _ if is_moot(point, guarantee.metric) => Tone::Quiet.on("no keys"),
        Decision::Holds => Tone::Good.on("never"),
        Decision::Violated { .. } => Tone::Bad.on("CAN HAPPEN"),
        Decision::Inconclusive(_) => Tone::Doubtful.on("inconclusive"),
    }
}

fn causes_of<'a>(point: &'a CheckedPoint) -> impl Iterator<Item = Cause> + 'a {
    point.guarantees.iter().flat_map(|guarantee| match &guarantee.decision {
        Decision::Violated { causes, .. } => causes.clone(),
        _ => Vec::new(),
    })
}

fn details(checks: &Checks, position: usize, folder: &str) -> Vec<Block> {
    let point = &checks.points[position];
    let findings =
        point.guarantees.iter().filter_map(|Guarantee { metric, decision }| match decision {
            Decision::Holds => None,
            Decision::Inconclusive(why) => {
                Some(format!("{} is undecided: {why}", heading(*metric)))
            }
            Decision::Violated { causes, .. } => {
                let causes: Vec<&str> = causes.iter().map(|cause| cause.name()).collect();
                let because = if causes.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", causes.join(", "))
                };
                Some(format!(
                    "{} can happen{because}: {folder}/{}.json",
                    heading(*metric),
                    stem(checks.points.len(), position, *metric, None)
                ))
            }
        });
    let mut lines: Vec<String> = findings.collect();
    if point.guarantees.iter().any(|guarantee| matches!(guarantee.decision, Decision::Holds)) {
        lines.push(format!(
            "\"never\" covers {}, where {}",
            counted(point.states as usize, "state"),
            point.cuts.join("; ")
        ));
        lines.extend(
            (!point.out_of_reach.is_empty()).then(|| {
                format!("so small a copy cannot reach {}", point.out_of_reach.join(", or "))
            }),
        );
    }
    vec![
        Block::Heading(if checks.points.len() == 1 {
            "Details".into()
        } else {
            point.point.label()
        }),
        Block::List(lines),
    ]
}

fn overview(checks: &Checks, folder: &str) -> Vec<Block> {
    let identities = &Identities::of(&checks.scenario.points);
    let row = |point: &CheckedPoint| {
        identities.row(
            point.point,
            point.guarantees.iter().map(|guarantee| decision_cell(point, guarantee)),
        )
    };
    let table = identities
        .table()
        .text_columns(GUARANTEES.map(heading))
        .rows(checks.points.iter().map(row));
    let mut blocks = vec![Block::Title(checks.scenario.title.clone()), Block::Table(table)];
    blocks.extend((0..checks.points.len()).flat_map(|position| details(checks, position, folder)));
    let causes = meanings(checks.points.iter().flat_map(causes_of));
    blocks.extend(section("Causes", (!causes.is_empty()).then_some(Block::List(causes))));
    let expectations = checks.points.iter().flat_map(|point| {
        point.expectations.iter().map(|(expectation, verdict)| {
            let result = verdict.map_or(Tone::Quiet.on("skipped: use run"), verdict_cell);
            identities.row(point.point, [claim(point.point, expectation).into(), result])
        })
    });
    let table = identities.table().text_columns(["expectation", "result"]).rows(expectations);
    blocks.extend(section("Expectations", filled(table).map(Block::Table)));
    blocks
}

fn finding(checks: &Checks) -> Block {
    let is_judged = checks
        .points
        .iter()
        .flat_map(|point| &point.expectations)
        .any(|(_, verdict)| verdict.is_some());
    Block::Finding(match checks.verdict() {
        Verdict::Fail => Tone::Bad.on("An expectation is broken."),
        Verdict::Inconclusive => Tone::Doubtful.on("Inconclusive."),
        Verdict::Pass if is_judged => {
            Tone::Good.on("Every expectation that check can decide is met, within these bounds.")
        }
        Verdict::Pass => {
            Tone::Plain.on("The scenario states no expectation that check can decide.")
        }
    })
}
