//! Every value that the runs rest on, and where it comes from.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::resolved::{Resolved, by_variant, clipped, dotted};
use crate::design::Metric;
use crate::reading::{Basis, Entry, Ground};
use crate::report::comparison::mean;
use crate::report::document::{Block, Cell, Table, Tone};
use crate::report::numbers::counted;
use crate::scenario::part_kinds;
use crate::study::Runs;

const GIVEN: Ground = Ground { basis: Basis::Given, note: "the scenario" };

#[derive(PartialEq, Eq, Hash)]
struct Setting<'a> {
    /// The named part, or else the table at the top of the file, that it belongs to.
    part: &'a str,
    table: &'a str,
    key: &'a str,
    /// `None` for a key whose absence turns something off.
    value: Option<&'a str>,
    ground: Ground,
}

fn settings_of<'a>(design: &'a Resolved) -> impl Iterator<Item = Setting<'a>> {
    let given = design.given.iter().filter(|(_, value)| !value.is_empty());
    let given = given.map(|((part, key), value)| Setting {
        part,
        table: part,
        key,
        value: Some(value),
        ground: GIVEN,
    });
    given.chain(design.defaults.iter().map(|(&(table, key, ground), value)| {
        let outer = table.rmatch_indices('.').map(|(end, _)| &table[..end]);
        let part = [table].into_iter().chain(outer).find(|part| design.has_part(part));
        let part = part.unwrap_or(if table.is_empty() { key } else { table });
        Setting { part, table, key, value: value.as_deref(), ground }
    }))
}

fn row(path: String, value: String, Ground { basis, note }: Ground) -> Vec<Cell> {
    let tone = if basis == Basis::Assumed { Tone::Doubtful } else { Tone::Plain };
    vec![path.into(), value.into(), tone.on(basis.name()), note.into()]
}

fn table(rows: impl IntoIterator<Item = Vec<Cell>>) -> Table {
    Table { stacks: true, ..Table::default() }
        .text_columns(["setting", "value", "basis", "source"])
        .rows(rows)
}

/// Names some of the designs, or the rest if that is shorter. Empty if they are all of them.
fn among(some: &IndexSet<&str>, all: &IndexSet<&str>) -> String {
    let listed = |names: Vec<&str>| clipped(names.join("; "));
    match all.len() - some.len() {
        0 => String::new(),
        rest if rest + 1 < some.len() => {
            format!("all but {}", listed(all.difference(some).copied().collect()))
        }
        _ => listed(some.iter().copied().collect()),
    }
}

/// A setting that the designs differ in has a row for each of its values.
fn settings(runs: &Runs) -> Table {
    let designs = by_variant(runs);
    let mut users: IndexMap<Setting, IndexSet<&str>> = IndexMap::new();
    let mut parts: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for design in &designs {
        for setting in settings_of(design) {
            parts.entry(setting.part).or_default().insert(design.name);
            users.entry(setting).or_default().insert(design.name);
        }
    }
    users.sort_by_cached_key(|Setting { part, table, key, value, .. }, _| {
        let kind = part_kinds().position(|kind| part.starts_with(kind));
        (kind.unwrap_or(usize::MAX), parts.get_index_of(part), value.is_none(), dotted(table, key))
    });
    // The keys that a part leaves off share a row.
    let mut lines: IndexMap<_, Vec<&str>> = IndexMap::new();
    for (&Setting { part, table, key, value, ground }, names) in &users {
        let only_in = among(names, &parts[part]);
        let line = (table, value.map(|value| (key, value)), ground, only_in);
        lines.entry(line).or_default().push(key);
    }
    let differ = lines.keys().any(|(.., only_in)| !only_in.is_empty());
    let rows = lines.into_iter().map(|((table, setting, ground, only_in), keys)| {
        let mut cells = match setting {
            Some((key, value)) => row(dotted(table, key), value.into(), ground),
            None => row(format!("{table}: {}", keys.join(", ")), "none".into(), ground),
        };
        cells.extend(differ.then(|| only_in.into()));
        cells
    });
    table(rows).text_columns(differ.then_some("designs"))
}

/// Each value of the models that some point uses, and whether a run came to depend on it.
fn entries(runs: &Runs) -> Vec<(&'static Entry, bool)> {
    let mut entries: BTreeMap<&str, (&Entry, bool)> = BTreeMap::new();
    for point in &runs.points {
        for &entry in &point.point.models {
            entries.entry(&entry.path).or_insert((entry, false)).1 |= entry.mattered(point.moments);
        }
    }
    entries.into_values().collect()
}

fn folded(noun: &str, rest: &str, note: &str, table: Table) -> Option<Block> {
    let summary = counted(table.rows.len(), noun) + rest;
    (!table.rows.is_empty())
        .then(|| Block::folded(summary, [Block::Note(note.into()), Block::Table(table)]))
}

pub fn foundations(runs: &Runs) -> Vec<Block> {
    let entries = entries(runs);
    let models =
        |wanted: &dyn Fn(&Entry, bool) -> bool| {
            let wanted = entries.iter().filter(|(entry, mattered)| wanted(entry, *mattered));
            table(wanted.map(|(entry, _)| {
                row(format!("model.{}", entry.path), entry.value(), entry.ground())
            }))
        };
    let has_cost = runs.points.iter().any(|point| mean(point, Metric::Cost).is_some());
    let folds = [
        folded(
            "assumption",
            " that these runs used",
            "What is published does not settle these. A scenario can override each, or sweep it to see if it matters.",
            models(&|entry, mattered| {
                mattered && entry.basis == Basis::Assumed && !entry.is_price()
            }),
        ),
        folded(
            "setting",
            ": given, documented, observed or assumed",
            "Every key that applies to these designs. Observed means read from source code or a public record. For a limit, false means that there is none.",
            settings(runs),
        ),
        folded(
            "value",
            " of the models",
            "The limits and behaviour of the services, hosts and SDKs in these designs.",
            models(&|entry, _| !entry.is_price()),
        ),
        folded(
            "price",
            "",
            "In US dollars. Bands are [from how many millions of operations a month, price per million].",
            models(&|entry, _| {
                has_cost && entry.is_price() && !["0", "[]"].contains(&&*entry.value())
            }),
        ),
    ];
    let caveat = "These are models of documented behaviour, not measurements of Azure.";
    [Block::Paragraph(caveat.into())].into_iter().chain(folds.into_iter().flatten()).collect()
}
