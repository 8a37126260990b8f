//! From a scenario file to its design points: its tables, variants, sweeps and `--set`.

pub mod edit;
mod expansion;
mod parts;
mod path;
mod point;
pub mod schema;

use std::path::Path;
use std::sync::Arc;

pub use path::part_kinds;
pub use point::{Point, short_path};

use crate::code::Runtime;
use crate::reading::{Outside, Problem, Problems, Source, Value, read_text};

pub const LARGEST_FILE: u64 = 1 << 20;
pub const MOST_SEEDS: u32 = 1_000_000;

/// A scenario file with every variant and combination of swept values worked out.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub title: String,
    pub description: Option<String>,
    pub seeds: u32,
    pub points: Vec<Point>,
    pub warnings: Vec<String>,
}

/// What the command line changes about a scenario.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Each is `PATH=VALUE`.
    pub sets: Vec<String>,
    /// None means all.
    pub variants: Vec<String>,
}

impl Scenario {
    pub fn load(file: &Path, selection: &Selection) -> Result<Self, Problems> {
        Self::load_with(&Runtime::default(), file, selection)
    }

    /// Like [`Scenario::load`], for a scenario whose handlers may be code.
    pub fn load_with(
        runtime: &Runtime,
        file: &Path,
        selection: &Selection,
    ) -> Result<Self, Problems> {
        Self::parse_with(
            runtime,
            file,
            &read_text(file, LARGEST_FILE).map_err(Problem::new)?,
            selection,
        )
    }

    /// `file` names the text in messages, and measured times are looked for beside it.
    pub fn parse(file: &Path, text: &str, selection: &Selection) -> Result<Self, Problems> {
        Self::parse_with(&Runtime::default(), file, text, selection)
    }

    /// Like [`Scenario::parse`], for a scenario whose handlers may be code.
    pub fn parse_with(
        runtime: &Runtime,
        file: &Path,
        text: &str,
        selection: &Selection,
    ) -> Result<Self, Problems> {
        Self::parse_in(&Outside::new(file.parent().unwrap_or(file), runtime), file, text, selection)
    }

    fn parse_in(
        outside: &Outside,
        file: &Path,
        text: &str,
        selection: &Selection,
    ) -> Result<Self, Problems> {
        let source = Arc::new(Source { name: file.display().to_string(), text: text.to_owned() });
        expansion::expand(Value::parse_document(&source)?, file, outside, selection)
    }

    /// An error if some handler's code has failed, which voids every result. Ask before showing any.
    pub fn vouch(&self) -> Result<(), Problems> {
        self.points.iter().take(1).try_for_each(Point::vouch)
    }
}
