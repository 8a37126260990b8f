//! The table of what sets each design apart.

use indexmap::IndexMap;

use super::resolved::{Key, Resolved, by_variant};
use crate::report::document::{Cell, Table, Tone};
use crate::study::Runs;

/// A row for each part, of which only the first names the design.
fn rows_by_part(design: Cell, settings: Vec<(&Key, String)>) -> Vec<Vec<Cell>> {
    let mut parts: IndexMap<&str, Vec<String>> = IndexMap::new();
    for ((part, key), value) in settings {
        let words = if key.is_empty() { value } else { format!("{key} = {value}") };
        parts.entry(part).or_default().extend(Some(words).filter(|words| !words.is_empty()));
    }
    let mut design = Some(design);
    let mut rows: Vec<_> = (parts.into_iter())
        .map(|(part, words)| {
            let words = if words.is_empty() {
                format!("{part}, with its defaults")
            } else {
                format!("{part}: {}", words.join("; "))
            };
            vec![design.take().unwrap_or_default(), words.into()]
        })
        .collect();
    rows.extend(design.map(|design| vec![design, Tone::Quiet.on("nothing of its own")]));
    rows
}

/// What most designs share is said once, and each design lists where it departs from that.
pub fn differences(runs: &Runs) -> Option<Table> {
    let designs = by_variant(runs);
    designs.get(1)?;
    let mut counts: IndexMap<(&Key, &String), usize> = IndexMap::new();
    for setting in designs.iter().flat_map(|design| &design.given) {
        *counts.entry(setting).or_default() += 1;
    }
    counts.retain(|_, count| *count < designs.len());
    let is_usual = |count: usize| 3 * count > 2 * designs.len();
    let usual: Vec<(&Key, String)> = (counts.iter().filter(|&(_, &count)| is_usual(count)))
        .map(|(&(key, value), _)| (key, value.clone()))
        .collect();
    let mut rows = Vec::new();
    if !usual.is_empty() {
        rows = rows_by_part(Tone::Quiet.on("unless stated"), usual.clone());
    }
    for design in &designs {
        let is_own =
            |setting: &(&Key, &String)| counts.get(setting).is_some_and(|&count| !is_usual(count));
        let own = design.given.iter().filter(is_own).map(|(key, value)| (key, value.clone()));
        let lacking = usual.iter().filter_map(|&(key, _)| Some((key, instead_of(key, design)?)));
        let mut settings: IndexMap<_, _> = own.chain(lacking).collect();
        if settings.is_empty() {
            // It is what the others depart from, so it shows what they have changed.
            let changed = counts.keys().filter(|(key, _)| !design.given.contains_key(*key));
            settings.extend(changed.filter_map(|&(key, _)| Some((key, design.default_of(key)?))));
        }
        rows.extend(rows_by_part(design.name.into(), settings.into_iter().collect()));
    }
    Some(Table { stacks: true, ..Table::default() }.text_columns(["design", "settings"]).rows(rows))
}

/// What a design has for a setting that it does not give.
fn instead_of(key: &Key, design: &Resolved) -> Option<String> {
    match key {
        _ if design.given.contains_key(key) => None,
        (_, name) if name.is_empty() => Some("absent".into()),
        (part, _) => design
            .has_part(part)
            .then(|| design.default_of(key).unwrap_or_else(|| "not given".into())),
    }
}
