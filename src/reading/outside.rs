//! What a scenario refers to beyond its own text.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::code::Runtime;
use crate::kernel::Time;

/// All the design points of a scenario share it.
pub struct Outside {
    pub folder: PathBuf,
    pub samples: Loaded<ColumnOfTimes, Time>,
    /// By the name of their file.
    pub bodies: Loaded<String, serde_json::Value>,
    pub runtime: Runtime,
}

impl Outside {
    pub fn new(folder: &Path, runtime: &Runtime) -> Self {
        Self {
            folder: folder.into(),
            samples: Loaded(RefCell::default()),
            bodies: Loaded(RefCell::default()),
            runtime: runtime.clone(),
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnOfTimes {
    pub file: String,
    pub name: String,
    pub unit: Option<Time>,
    pub decimal_mark: Option<char>,
}

/// What a file holds, or why it cannot be had.
pub type Contents<T> = Result<Arc<[T]>, String>;

/// Loads each thing once, however many design points use it.
pub struct Loaded<K, T>(RefCell<BTreeMap<K, Contents<T>>>);

impl<K: Ord, T> Loaded<K, T> {
    pub fn get(&self, key: K, load: impl FnOnce(&K) -> Contents<T>) -> Contents<T> {
        self.0.borrow_mut().entry(key).or_insert_with_key(load).clone()
    }
}

/// The folder that a program runs in, spelled alike however often a document is read again.
pub fn program_folder(scenario: &Path, written: Option<&str>) -> PathBuf {
    let folder: PathBuf = scenario.join(written.unwrap_or_default()).components().collect();
    if folder.as_os_str().is_empty() { ".".into() } else { folder }
}

pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read =
        std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read {name}: {error}"))? as u64 > limit {
        return Err(format!("{name} is over the limit of {} MB", limit >> 20));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(format!("{name} is not Unicode text: save it as UTF-8")),
    }
}
