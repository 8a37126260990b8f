//! CSV: the metrics of every run, and the history of one.

use std::io::{self, Write};

use super::comparison::swept_paths;
use super::history::Row;
use crate::design::Metric;

use crate::study::Runs;

/// A spreadsheet would run text that begins like a formula.
fn inert(text: &str) -> String {
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

pub fn runs(runs: &Runs) -> Vec<u8> {
    const IN_MEMORY: &str = "writing to memory cannot fail";
    let paths = swept_paths(&runs.scenario.points);
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = ["variant"]
        .into_iter()
        .chain(paths.iter().copied())
        .chain(["seed"])
        .chain(Metric::ALL.iter().map(|metric| metric.name()));
    writer.write_record(header.map(inert)).expect(IN_MEMORY);
    for point in &runs.points {
        let swept = paths.iter().map(|path| point.point.swept(path));
        let identity: Vec<String> = [point.point.variant.clone()]
            .into_iter()
            .chain(swept)
            .map(|text| inert(&text.unwrap_or_default()))
            .collect();
        for (seed, metrics) in &point.runs {
            identity.iter().for_each(|text| writer.write_field(text).expect(IN_MEMORY));
            let values = Metric::ALL.iter().map(|&metric| {
                metrics.get(metric).map(|value| value.to_string()).unwrap_or_default()
            });
            writer.write_record([seed.to_string()].into_iter().chain(values)).expect(IN_MEMORY);
        }
    }
    writer.into_inner().expect(IN_MEMORY)
}

pub struct HistoryCsv<W: Write>(csv::Writer<W>);

impl<W: Write> HistoryCsv<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        writer.write_record(["time", "node", "event", "message", "detail"])?;
        Ok(Self(writer))
    }

    pub fn write(&mut self, row: &Row) -> io::Result<()> {
        let time = row.time.as_seconds().to_string();
        let written = self.0.write_record([
            &time,
            &inert(&row.node),
            row.event,
            &inert(&row.message),
            &inert(&row.detail),
        ]);
        // Keeps the kind of error, so that a closed pipe can be told from a full disk.
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
