//! Runs the cases in `tests/checking/cuts.toml`. A cut that is not told makes "holds" mean less than it says.

use brokerlab::engine::Event;
use brokerlab::kernel::NodeId;
use brokerlab::protocol::Timer;
use brokerlab::study::Miniature;
use serde::Deserialize;
use toml::{Table, Value};

use crate::support::load_cases;

/// Left out of a case's `cuts` unless they are its point.
const USUAL_CUTS: [&str; 2] = ["api publishes 1 message", "no faults are added"];

/// Each list is complete, and empty if it is not given.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Case {
    cuts: Vec<String>,
    out_of_reach: Vec<String>,
    /// The faults that may strike at any moment.
    strikes: Vec<Table>,
    twins: Vec<Vec<String>>,
    /// The nodes, the platform aside, whose events must be tried in every order.
    entangled: Vec<String>,
    /// Part of the copy's scenario, with "absent" for a key that it must not have.
    copy: Table,
}

fn includes(whole: Option<&Value>, part: &Value) -> bool {
    match (whole, part) {
        (None, part) => part.as_str() == Some("absent"),
        (Some(Value::Table(whole)), Value::Table(part)) => {
            part.iter().all(|(key, part)| includes(whole.get(key), part))
        }
        (Some(Value::Array(whole)), Value::Array(part)) => {
            whole.len() == part.len()
                && whole.iter().zip(part).all(|(whole, part)| includes(Some(whole), part))
        }
        (Some(whole), part) => whole == part,
    }
}

fn observe(small: &Miniature, case: &Case) -> Case {
    let (cut, plan) = (&small.cut, &small.world.plan);
    let names =
        |nodes: &[NodeId]| nodes.iter().map(|&node| plan.node_name(node)).collect::<Vec<_>>();
    let circle = |node, timer| (small.reductions.circle)(&Event::timer(node, timer));
    let nodes = Vec::from_iter((1..plan.roles.len() as u32).map(NodeId));
    // A call that times out kills its replica, which tells the platform.
    assert!(nodes.iter().all(|&node| circle(node, Timer::CallTimeout(0)).is_none()));
    let (independent, entangled): (Vec<_>, Vec<_>) =
        nodes.into_iter().partition(|&node| circle(node, Timer::DuplicateWindow).is_some());
    let circles =
        Vec::from_iter(independent.iter().filter_map(|&node| circle(node, Timer::DuplicateWindow)));
    assert_eq!(names(&circles), names(&independent));
    let mut entangled = names(&entangled);
    entangled.dedup();
    let is_told = |told: &&String| case.cuts.contains(told) || !USUAL_CUTS.contains(&told.as_str());
    let is_as_expected = includes(Some(&cut.document.clone().into()), &case.copy.clone().into());
    Case {
        cuts: cut.cuts.iter().filter(is_told).cloned().collect(),
        out_of_reach: cut.out_of_reach.clone(),
        strikes: cut.any_moment.clone(),
        twins: small.reductions.twins.iter().map(|group| names(group)).collect(),
        entangled,
        copy: if is_as_expected { &case.copy } else { &cut.document }.clone(),
    }
}

#[test]
fn the_copy_is_cut_as_documented_and_every_cut_is_told() {
    let keys = ["cuts", "out_of_reach", "strikes", "twins", "entangled", "copy"];
    let (scenario, cases) = load_cases::<Case>("checking/cuts.toml", &keys);
    let mut failures = Vec::new();
    for (point, case) in scenario.points.iter().zip(cases) {
        let found = observe(&Miniature::new(point).unwrap(), &case);
        failures.extend((found != case).then(|| format!("{}: {found:?}", point.label())));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
