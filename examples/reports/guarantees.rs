//! The table of guarantees, as the checker decides them.

use brokerlab::design::Metric;
use brokerlab::reading::spoken;
use brokerlab::report::document::{Block, Cell, Table, Tone};
use brokerlab::study::{self, Decision};

use crate::{Experiment, Fallible, file_of, seeds_of};

const EXPERIMENT: &str = "guarantees";
const COLUMNS: [(Metric, &str); 3] =
    [(Metric::Lost, "lost"), (Metric::Duplicates, "duplicated"), (Metric::Reordered, "reordered")];

fn cell(decision: &Decision) -> Cell {
    match decision {
        Decision::Holds => Tone::Good.on("never"),
        Decision::Violated { causes, .. } if causes.is_empty() => Tone::Bad.on("can happen"),
        Decision::Violated { causes, .. } => {
            let names: Vec<&str> = causes.iter().map(|cause| cause.name()).collect();
            Tone::Bad.on(format!("can happen: {}", names.join(", ")))
        }
        Decision::Inconclusive(_) => Tone::Doubtful.on("undecided"),
    }
}

pub fn section(experiments: &[Experiment]) -> Fallible<Vec<Block>> {
    let experiment = experiments.iter().find(|experiment| experiment.name == EXPERIMENT);
    let scenario =
        experiment.ok_or_else(|| format!("{} is missing", file_of(EXPERIMENT)))?.runs.scenario;
    let mut rows = Vec::new();
    for (point, checked) in
        scenario.points.iter().zip(&study::check(scenario, seeds_of(scenario), &|_| {}).points)
    {
        let mut row = vec![point.label().into()];
        for (metric, _) in COLUMNS {
            let guarantee = checked.guarantees.iter().find(|guarantee| guarantee.metric == metric);
            let decision = &guarantee
                .ok_or_else(|| format!("check does not decide {}", metric.name()))?
                .decision;
            // A faster computer might decide it, and would then find the table stale.
            if let Decision::Inconclusive(why) = decision {
                eprintln!("warning: {} is undecided for {}: {why}", metric.name(), point.label());
            }
            row.push(cell(decision));
        }
        rows.push(row);
    }
    let limits = scenario.points[0].document.get("check").and_then(|check| check.as_table());
    let bounds: Vec<String> = (limits.into_iter().flatten())
        .filter(|(key, _)| !key.ends_with("_limit"))
        .map(|(key, value)| format!("{key} = {}", spoken(value)))
        .collect();
    Ok(vec![
        Block::Heading("Guarantees".into()),
        Block::Paragraph("What can happen to a message between a producer and a database.".into()),
        Block::Table(
            Table::default()
                .text_columns(["design"])
                .text_columns(COLUMNS.map(|(_, heading)| heading))
                .rows(rows),
        ),
        Block::Note(format!(
            "\"Can happen\" has a run that shows it, whose causes are named; there may be others. \"Never\" covers every run of a small copy ({}), and says nothing of limits that so small a copy cannot reach, such as retention. This prints every bound:",
            bounds.join(", ")
        )),
        Block::Command(format!("brokerlab check {}", file_of(EXPERIMENT))),
    ])
}
