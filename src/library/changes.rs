//! Parts of a scenario as Rust values, for tests that generate them.

use std::time::Duration;

use toml::{Table, Value};

use super::call::time;
use crate::scenario::edit;

/// When a producer publishes, in place of what the scenario says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Its name in the scenario.
    pub producer: String,
    /// One for each message, from the start of the run, in any order.
    pub times: Vec<Duration>,
}

/// One fault, on top of those of the scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What happens.
    pub kind: FaultKind,
    /// As in a scenario: `writer`, `writer/1`, or for an outage a service or sink.
    pub target: String,
    /// From the start of the run.
    pub at: Duration,
    /// How long until it is mended.
    pub lasts: Duration,
}

/// The verb of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// Dies at once.
    Crash,
    /// Shuts down in good order.
    Stop,
    /// Freezes, timers included.
    Pause,
    /// Runs on without a network.
    Isolate,
    /// A service or sink refuses every request.
    Outage,
}

/// A variant's values replace the file's, so a change must be made in both.
fn variants(document: &mut Table) -> impl Iterator<Item = &mut Table> {
    let all = document.get_mut("variant").and_then(Value::as_table_mut);
    all.into_iter().flatten().filter_map(|(_, variant)| variant.as_table_mut())
}

fn has_own_faults(variant: &Table) -> bool {
    let removed = variant.get("remove").map_or(&[][..], |paths| {
        paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice)
    });
    variant.contains_key("fault") || removed.contains(&"fault".into())
}

impl Workload {
    pub(super) fn apply(&self, document: &mut Table) {
        let mut times: Vec<_> = self.times.iter().copied().map(time).collect();
        times.sort_unstable();
        let has_producer = |layer: &Table| {
            layer.get("producer").is_some_and(|all| all.get(&self.producer).is_some())
        };
        let schedule = |layer: &mut Table| {
            edit::schedule(edit::table(layer, &["producer", &self.producer]), times.clone())
        };
        let in_variants =
            variants(document).filter(|variant| has_producer(variant)).map(schedule).count();
        // If nobody has it, the reader will say what it lacks.
        if has_producer(document) || in_variants == 0 {
            schedule(document);
        }
    }
}

impl Fault {
    pub(super) fn apply(&self, document: &mut Table) {
        let verb = match self.kind {
            FaultKind::Crash => "crash",
            FaultKind::Stop => "stop",
            FaultKind::Pause => "pause",
            FaultKind::Isolate => "isolate",
            FaultKind::Outage => "outage",
        };
        let fault = edit::inline([
            (verb, self.target.as_str().into()),
            ("at", time(self.at).into()),
            ("for", time(self.lasts).into()),
        ]);
        let add = |layer: &mut Table| edit::list(layer, "fault").push(fault.clone().into());
        variants(document).filter(|variant| has_own_faults(variant)).for_each(add);
        add(document);
    }
}
