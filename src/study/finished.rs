//! Runs that have been made elsewhere. They stay JSON until they are summed up, since as books each
//! takes several times the memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::design::Metric;
use crate::ledger::{Books, Histogram, Metrics};
use crate::protocol::Cause;

/// One run's books, or why it was stopped.
#[derive(Serialize, Deserialize)]
pub struct Packed(Box<RawValue>);

/// By point, and by position among the seeds.
#[derive(Default)]
pub struct Finished(BTreeMap<(usize, u64), Packed>);

impl Packed {
    pub fn new(books: Result<Books, String>) -> Self {
        Self(to_raw_value(&books.map(Sheet::from)).expect("only text is used as a key"))
    }
}

impl Finished {
    pub fn add(&mut self, point: usize, offset: u64, run: Packed) {
        self.0.insert((point, offset), run);
    }

    /// `None` if the run is yet to be made.
    pub fn get(&self, point: usize, offset: u64) -> Option<Result<Books, String>> {
        let Packed(json) = self.0.get(&(point, offset))?;
        Some(serde_json::from_str::<Result<Sheet, String>>(json.get()).ok()?.map(Books::from))
    }
}

#[derive(Serialize, Deserialize)]
struct Sheet {
    total: Metrics,
    sinks: Vec<Metrics>,
    causes: Vec<(String, String, u64)>,
    latencies: Histogram,
    moments: u64,
}

impl From<Books> for Sheet {
    fn from(Books { total, sinks, causes, latencies, moments, .. }: Books) -> Self {
        let causes = causes
            .into_iter()
            .map(|((metric, cause), count)| (metric.name().into(), cause.name().into(), count))
            .collect();
        Self { total, sinks, causes, latencies, moments }
    }
}

impl From<Sheet> for Books {
    fn from(Sheet { total, sinks, causes, latencies, moments }: Sheet) -> Self {
        let named = |(metric, cause, count): (String, String, u64)| {
            Some((
                (
                    *Metric::ALL.iter().find(|own| own.name() == metric)?,
                    *Cause::ALL.iter().find(|own| own.name() == cause)?,
                ),
                count,
            ))
        };
        Self {
            total,
            sinks,
            causes: causes.into_iter().filter_map(named).collect(),
            latencies,
            moments,
            activity: None,
        }
    }
}
