//! The table of common claims. A verdict may cite only what its experiment asserts.

use brokerlab::report::document::{Block, Table};
use brokerlab::report::numbers;
use brokerlab::study::PointRuns;
use serde::Deserialize;

use crate::{Experiment, Fallible};

#[derive(Deserialize)]
struct Claims {
    claim: Vec<Claim>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim {
    service: String,
    says: String,
    verdict: String,
    experiment: String,
    /// Each is the label of a design point, and a metric.
    evidence: Vec<(String, String)>,
}

fn measured(point: &PointRuns, name: &str) -> Option<String> {
    let mut asserted = point.point.expectations.iter().map(|expectation| expectation.metric);
    let metric = asserted.find(|metric| metric.name() == name)?;
    let value = numbers::value(metric.unit(), point.statistic(None, metric).mean());
    Some(format!("{} {value} ({})", name.replace('_', " "), point.point.label()))
}

pub fn section(experiments: &[Experiment]) -> Fallible<Vec<Block>> {
    let mut rows = Vec::new();
    for claim in toml::from_str::<Claims>(include_str!("claims.toml"))?.claim {
        let experiment = experiments.iter().find(|experiment| experiment.name == claim.experiment);
        let experiment =
            experiment.ok_or_else(|| format!("there is no experiment {}", claim.experiment))?;
        let cite = |(label, metric): &(String, String)| {
            let point = experiment.runs.points.iter().find(|point| point.point.label() == *label);
            point.and_then(|point| measured(point, metric)).ok_or_else(|| {
                format!("{} expects nothing of {metric} for {label}", claim.experiment)
            })
        };
        let evidence: Vec<String> = claim.evidence.iter().map(cite).collect::<Result<_, _>>()?;
        rows.push(vec![
            claim.service.into(),
            claim.says.into(),
            claim.verdict.into(),
            evidence.join("; ").into(),
            experiment.link(experiment.name),
        ]);
    }
    let table = Table::default().text_columns([
        "service",
        "claim",
        "verdict",
        "measured, mean per run",
        "experiment",
    ]);
    Ok(vec![Block::Heading("Common claims".into()), Block::Table(table.rows(rows))])
}
