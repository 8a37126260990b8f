//! Results as people and scripts read them: terminal, HTML, Markdown, SVG, CSV, JSON and JUnit.

pub mod breaches;
mod certainty;
mod charts;
pub mod checks;
mod comparison;
pub mod document;
mod folder;
mod history;
mod html;
pub mod json;
mod junit;
mod layout;
pub mod markdown;
pub mod numbers;
mod runs;
mod settings;
mod spreadsheet;
pub mod story;
pub mod terminal;

pub use comparison::claim;
pub use document::Block;
pub use folder::{File, save};
pub use history::Row;
pub use junit::junit;
pub use runs::{run_files, run_files_with, run_summary};
pub use spreadsheet::HistoryCsv;
