//! One variant with one combination of swept values.

use std::path::PathBuf;
use std::sync::Arc;

use crate::code::Runtime;
use crate::design::{Bounds, Design, Expectation};
use crate::kernel::Delay;
use crate::reading::{Entry, Problem, Problems, Unstated, spoken};

#[derive(Clone, Debug)]
pub struct Point {
    pub variant: Option<String>,
    /// Each swept path and its value here.
    pub sweep: Vec<(String, toml::Value)>,
    pub design: Design,
    pub expectations: Vec<Expectation>,
    pub bounds: Bounds,
    /// The values of `models/` that it uses.
    pub models: Vec<&'static Entry>,
    /// The keys that apply and that the document leaves out.
    pub unstated: Arc<[Unstated]>,
    /// The scenario with this variant and these swept values laid over it.
    pub document: toml::Table,
    /// Each table of the document that names a file of measured times, and those times.
    pub(super) measured: Vec<(toml::Value, Delay)>,
    /// For reading a changed document: see [`read_with`](super::edit::read_with).
    pub runtime: Runtime,
    /// Where the files that the document names are.
    pub(super) folder: PathBuf,
}

impl Point {
    /// See [`Scenario::vouch`](super::Scenario::vouch).
    pub fn vouch(&self) -> Result<(), Problems> {
        self.runtime.failure().map_or(Ok(()), |failure| Err(Problem::new(failure).into()))
    }

    /// The variant and the swept values, such as `Service Bus, idempotent = true`.
    pub fn label(&self) -> String {
        Some(self.label_without(&[]))
            .filter(|label| !label.is_empty())
            .unwrap_or_else(|| self.variant_name().into())
    }

    /// What tells it apart besides these swept paths. Empty if nothing does.
    pub fn label_without(&self, left_out: &[&str]) -> String {
        let paths = self.sweep.iter().map(|(path, _)| path.as_str());
        let others = self.sweep.iter().filter(|(path, _)| !left_out.contains(&path.as_str()));
        let settings = others.map(|(path, value)| {
            format!("{} = {}", short_path(path, paths.clone()), spoken(value))
        });
        self.variant.iter().cloned().chain(settings).collect::<Vec<_>>().join(", ")
    }

    pub fn variant_name(&self) -> &str {
        self.variant.as_deref().unwrap_or("as written")
    }

    /// The value of a path here, if it is swept.
    pub fn swept(&self, path: &str) -> Option<String> {
        self.sweep.iter().find(|(swept, _)| swept == path).map(|(_, value)| spoken(value))
    }
}

/// The last key of a swept path, unless another of `all` ends in the same.
pub fn short_path<'a>(path: &'a str, all: impl Iterator<Item = &'a str>) -> &'a str {
    let last = path.rsplit('.').next().unwrap_or(path);
    if all.filter(|other| other.rsplit('.').next() == Some(last)).count() == 1 {
        last
    } else {
        path
    }
}
