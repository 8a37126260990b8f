//! What the readers ask for, noted so that the schema can be made from it.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use serde_json::Value as Json;

use super::value::Value;

/// A form that a value can take.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Text,
    Flag,
    Number,
    Whole(RangeInclusive<u32>),
    Duration,
    Time,
    Rate,
    Chance,
    Size,
    Words(Vec<String>),
    Only(Json),
    List(Box<Form>),
    Any(Vec<Form>),
    /// A table whose keys a reader asks for.
    Table,
    /// A table whose keys are the user's.
    Map,
    /// A table of tables, each with a name.
    Named,
}

impl Form {
    pub fn words<T>(words: &[(impl AsRef<str>, T)]) -> Self {
        Self::Words(words.iter().map(|(word, _)| word.as_ref().into()).collect())
    }
}

pub enum Seen {
    /// The value is a table, and was asked for this key.
    Key(String, Option<Form>),
    Read(Option<Form>),
}

/// Each value's path, and what was done with it.
type Log = Vec<(String, Seen)>;

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
}

/// Does nothing unless a survey is under way.
pub fn see(value: &Value, seen: impl FnOnce() -> Seen) {
    LOG.with_borrow_mut(|log| {
        if let Some(log) = log {
            log.push((value.origin.source.name.clone(), seen()));
        }
    });
}

pub fn watching<T>(reading: impl FnOnce() -> T) -> (T, Log) {
    LOG.set(Some(Vec::new()));
    (reading(), LOG.take().unwrap_or_default())
}
