//! What a fix must achieve, where that is not the point's own `[expect]`.

use toml::Value;

use super::Request;
use super::trial::{self, Summary};
use crate::code::Runtime;
use crate::design::{Comparison, Expectation, Metric, Test};
use crate::reading::{Problem, Problems};
use crate::scenario::{Point, Scenario, Selection};

/// What nobody wants, unless an expectation says how much of it will do.
pub const TROUBLES: [Metric; 6] = [
    Metric::Lost,
    Metric::Duplicates,
    Metric::Reordered,
    Metric::DeadLettered,
    Metric::Pending,
    Metric::Rejected,
];

pub fn of_variant(request: &Request, runtime: &Runtime, name: &str) -> Result<Value, Problems> {
    let selection = Selection { variants: vec![name.into()], ..request.selection.clone() };
    let scenario = Scenario::parse_with(
        runtime,
        request.file,
        request.text.trim_start_matches('\u{feff}'),
        &selection,
    )?;
    scenario.points[0].document.get("expect").cloned().ok_or_else(|| {
        Problem::new(format!("the variant `{name}` expects nothing"))
            .help("give it an `expect`, or state the goal as in --set expect.lost=0")
            .into()
    })
}

pub fn with(request: &Request, point: &Point, expect: Value) -> Result<Point, Problems> {
    let mut document = point.document.clone();
    document.insert("expect".into(), expect);
    let mut aim = trial::read(request, point, document.clone())?;
    aim.document = document;
    Ok(aim)
}

/// Whether the expectation asks for something to go wrong, as the record of an incident does.
fn is_symptom(expectation: &Expectation) -> bool {
    let Expectation { metric, test, .. } = *expectation;
    match metric {
        Metric::Effects | Metric::HandlerRuns => {
            matches!(test, Test::Each { comparison: Comparison::Above, limit, .. } if limit > 0.0)
        }
        _ => {
            (TROUBLES.contains(&metric) || metric == Metric::DeadLetters)
                && !test.passes(Some(0.0), 1)
        }
    }
}

/// The point's `[expect]`, with none of each trouble that its runs show and that it does not name.
/// Expectations that describe a symptom cannot hold beside that, and all give way.
pub fn against_trouble(point: &Point, runs: &Summary) -> Option<Value> {
    let is_kept = !point.expectations.iter().any(is_symptom);
    let is_named = |metric| point.expectations.iter().any(|own| own.metric == metric);
    let is_open = |&metric: &Metric| runs.shows(metric) && !(is_kept && is_named(metric));
    let troubles: Vec<Metric> = TROUBLES.into_iter().filter(is_open).collect();
    let own = point.document.get("expect").and_then(Value::as_table).filter(|_| is_kept);
    let mut expect = own.cloned().unwrap_or_default();
    expect.extend(troubles.iter().map(|metric| (metric.name().into(), 0.into())));
    (!troubles.is_empty()).then(|| expect.into())
}
