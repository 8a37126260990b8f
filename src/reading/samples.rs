//! Measured times, from a column of a CSV file beside the scenario.

mod column;
mod numbers;

use std::path::Path;
use std::sync::Arc;

use column::Column;

use super::outside::{ColumnOfTimes, Contents, read_text};
use super::reader::Table;
use super::units;
use crate::kernel::Time;

const LARGEST_FILE: u64 = 100 << 20;
/// Each design point and each step of a back-off goes through them all.
const MOST_KEPT: usize = 100_000;

pub fn read(table: &Table) -> Option<Arc<[Time]>> {
    let file = table.get::<String>("csv");
    let column = table
        .need("column", "\"duration\"")
        .and_then(|column| table.context.read::<String>(column));
    let decimal_mark = table.word("decimal", &[("point", '.'), ("comma", ',')]);
    let unit = table.get::<String>("unit").map(|unit| units::duration(&format!("1{unit}")));
    if !table.ensure(
        "unit",
        unit != Some(None),
        "is not a unit of time",
        "use \"ms\", \"s\" or the like",
    ) {
        return None;
    }
    let column = ColumnOfTimes { file: file?, name: column?, unit: unit.flatten(), decimal_mark };
    let outside = table.context.outside;
    let result = outside.samples.get(column, |column| load(&outside.folder, column));
    result.map_err(|why| table.ensure("csv", false, "cannot be used", why)).ok()
}

fn load(
    folder: &Path,
    ColumnOfTimes { file, name, unit, decimal_mark }: &ColumnOfTimes,
) -> Contents<Time> {
    let text = read_text(&folder.join(file), LARGEST_FILE)?;
    let in_file = |why: String| format!("{file}{why}");
    let column = Column::find(&text, name).map_err(in_file)?;
    let mark = decimal_mark.map_or_else(|| numbers::decimal_mark(&column), Ok).map_err(in_file)?;
    let mut samples = Vec::new();
    let read = column.each_cell(|cell| {
        let time = match (numbers::number(cell, mark), unit) {
            (Some(number), Some(unit)) => Some(Time::from_seconds(number * unit.as_seconds())),
            (Some(_), None) => {
                return Err("a plain number needs a unit, as in unit = \"ms\"".into());
            }
            (None, _) => units::duration(cell),
        };
        let time = time.filter(|&time| time < Time::LONGEST);
        samples.push(
            time.ok_or_else(|| format!("`{cell:.40}` is not a time; write it like 1234{mark}5"))?,
        );
        Ok(())
    });
    read.map_err(in_file)?;
    samples.sort_unstable();
    if samples.is_empty() {
        Err(format!("column `{name}` of {file} is empty"))
    } else {
        Ok(thinned(&samples))
    }
}

/// Evenly spaced quantiles of sorted times, with the least and the greatest.
fn thinned(samples: &[Time]) -> Arc<[Time]> {
    let (last, last_kept) = (samples.len() as u64 - 1, samples.len().min(MOST_KEPT) as u64 - 1);
    (0..=last_kept).map(|rank| samples[(rank * last / last_kept.max(1)) as usize]).collect()
}
