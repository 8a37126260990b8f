//! What every reader of a scenario's tables uses: keys, values, names, and defaults from `models/`.

mod catalogue;
mod defaults;
mod forms;
mod models;
mod names;
mod outside;
mod overrides;
mod problem;
mod profile;
mod reader;
mod retry;
mod samples;
mod seen;
pub(crate) mod sql;
pub(crate) mod units;
mod value;

pub use catalogue::{Basis, Entry, Ground};
pub(crate) use catalogue::{CATALOGUE, assumed, documented, joined, observed};
pub(crate) use defaults::OUR_CHOICE;
pub(crate) use forms::{Lifetime, Positive, Quantity, Several, Size, Status, expected};
pub(crate) use models::Models;
pub(crate) use names::{DEAD_LETTERS, Names, Part};
pub(crate) use outside::{Contents, Outside, program_folder, read_text};
pub(crate) use problem::{Origin, Source};
pub use problem::{Problem, Problems};
pub(crate) use profile::Profile;
pub use reader::Unstated;
pub(crate) use reader::{Context, Excuses, FromValue, Table};
pub(crate) use retry::retry;
pub(crate) use seen::{Form, Seen, watching};
pub(crate) use units::{Rate, plain_word};
pub use value::spoken;
pub(crate) use value::{Kind, Value};
