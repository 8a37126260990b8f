use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::call::Function;
use super::{Call, Checks, Error, Failure, Fault, Replay, Runs, Workload};
use crate::code::{Logic, Runtime};
use crate::reading::read_text;
use crate::scenario::{self, LARGEST_FILE, Selection};
use crate::study::{self, Seeds, Trace};

/// A scenario and what a test changes about it. Mistakes in either show when it is run or checked.
///
/// ```
/// use brokerlab::{Metric, Scenario};
///
/// let scenario = Scenario::parse(r#"
///     producer.api = { to = "orders", messages = 1 }
///     service_bus.orders.lock_duration = "30s"
///     sink.db = {}
///
///     [consumer.writer]
///     from = "orders"
///     replicas = 2
///     renew_for = "0s"
///     handler = [{ work = "1s" }, { write = "db" }]
/// "#);
/// assert_eq!(scenario.run()?.max(Metric::Duplicates), Some(0.0));
///
/// let outlasts_its_lock = scenario.set("consumer.writer.handler[0].work", "40s");
/// assert!(outlasts_its_lock.run()?.max(Metric::Duplicates) > Some(0.0));
/// # Ok::<(), brokerlab::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Scenario {
    file: PathBuf,
    /// In place of the file's.
    text: Option<String>,
    sets: Vec<String>,
    variants: Vec<String>,
    first_seed: Option<u64>,
    workloads: Vec<Workload>,
    faults: Vec<Fault>,
    functions: BTreeMap<String, Arc<dyn Logic>>,
    allows_exec: bool,
}

impl Scenario {
    /// A scenario file.
    pub fn load(file: impl AsRef<Path>) -> Self {
        Self { file: file.as_ref().into(), ..Self::default() }
    }

    /// The text of a scenario. Files that it names are looked for in the current folder.
    pub fn parse(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::load("scenario") }
    }

    /// Changes a setting, as `--set` does. The value is TOML, or else text.
    pub fn set(mut self, path: &str, value: impl Display) -> Self {
        self.sets.push(format!("{path}={value}"));
        self
    }

    /// Keeps only this variant, and any others named so.
    pub fn variant(mut self, name: &str) -> Self {
        self.variants.push(name.into());
        self
    }

    /// How often each design is run.
    pub fn seeds(self, count: u32) -> Self {
        self.set("seeds", count)
    }

    /// The seed of the first run, which is otherwise 1.
    pub fn first_seed(self, seed: u64) -> Self {
        Self { first_seed: Some(seed), ..self }
    }

    /// Replaces the times at which a producer publishes.
    pub fn workload(mut self, workload: Workload) -> Self {
        self.workloads.push(workload);
        self
    }

    /// Adds faults.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults.extend(faults);
        self
    }

    /// Gives a consumer its code: see [`Call`]. The scenario declares what that code reaches, as in
    /// `handler = { writes = ["db"] }`. If it names a `command` too, the function stands in for it.
    pub fn handler(
        mut self,
        consumer: &str,
        handler: impl Fn(&Call) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.functions.insert(consumer.into(), Arc::new(Function(handler)));
        self
    }

    /// Lets the scenario start the programs that it names as handlers.
    pub fn allow_exec(self) -> Self {
        Self { allows_exec: true, ..self }
    }

    /// Simulates each design at full size, once for each seed.
    pub fn run(&self) -> Result<Runs, Error> {
        let (scenario, seeds) = self.read()?;
        let runs = study::run(&scenario, seeds, &|_| {});
        let breaches = study::breaches(&runs);
        scenario.vouch().map_err(Error::of)?;
        Runs::new(&runs, &breaches)
    }

    /// Decides what can ever happen to a message, by searching every future of a small copy.
    pub fn check(&self) -> Result<Checks, Error> {
        let (scenario, seeds) = self.read()?;
        let checks = study::check(&scenario, seeds, &|_| {});
        scenario.vouch().map_err(Error::of)?;
        Checks::new(&checks)
    }

    /// Repeats the one run of a trace with this scenario's handlers. The trace has all else.
    pub fn replay(&self, trace: impl AsRef<Path>) -> Result<Replay, Error> {
        let file = trace.as_ref();
        let trace = Trace { runtime: self.runtime(), ..Trace::load(file).map_err(Error::of)? };
        Replay::new(&trace.original_stage(file).map_err(Error::of)?, &trace.luck)
    }

    fn runtime(&self) -> Runtime {
        Runtime::new(self.allows_exec, self.functions.clone())
    }

    fn read(&self) -> Result<(scenario::Scenario, Seeds), Error> {
        let mut text = self
            .text
            .clone()
            .map_or_else(|| read_text(&self.file, LARGEST_FILE), Ok)
            .map_err(Error)?;
        // Text that is not TOML is left for the reader, which explains it best.
        if !(self.workloads.is_empty() && self.faults.is_empty())
            && let Ok(mut document) = text.parse::<toml::Table>()
        {
            self.workloads.iter().for_each(|workload| workload.apply(&mut document));
            self.faults.iter().for_each(|fault| fault.apply(&mut document));
            text = document.to_string();
        }
        let selection = Selection { sets: self.sets.clone(), variants: self.variants.clone() };
        let scenario =
            scenario::Scenario::parse_with(&self.runtime(), &self.file, &text, &selection)
                .map_err(Error::of)?;
        let consumers = || scenario.points.iter().flat_map(|point| &point.design.consumers);
        if let Some(name) =
            self.functions.keys().find(|name| consumers().all(|consumer| consumer.name != **name))
        {
            return Err(Error(format!(
                "a handler was given for `{name}`, but no consumer has that name"
            )));
        }
        let seeds = Seeds { first: self.first_seed.unwrap_or(1), count: scenario.seeds };
        Ok((scenario, seeds))
    }
}
