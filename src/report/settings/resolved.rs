//! The settings of each variant, whether the scenario gives them or leaves them out.

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use crate::reading::{Ground, Unstated, spoken};
use crate::report::comparison::variants;
use crate::report::numbers::counted;
use crate::scenario::{Point, part_kinds};
use crate::study::{PointRuns, Runs};

const MOST_LETTERS: usize = 400;
const MOST_ALTERNATIVES: usize = 10;
/// These keys hold further settings. Any other table within a part is one value, such as a time.
const GROUPS: [&str; 2] = ["autoscale", "subscription"];

/// A part and one of its keys. The empty key stands for the part itself.
pub type Key = (String, String);

pub struct Resolved<'a> {
    pub name: &'a str,
    pub given: IndexMap<Key, String>,
    /// By table and key. The value is `None` where leaving the key out turns something off.
    pub defaults: IndexMap<(&'a str, &'a str, Ground), Option<String>>,
}

impl Resolved<'_> {
    pub fn has_part(&self, part: &str) -> bool {
        self.given.contains_key(&(part.to_owned(), String::new()))
    }

    pub fn default_of(&self, (part, key): &Key) -> Option<String> {
        let path = dotted(part, key);
        let (_, value) =
            self.defaults.iter().find(|((table, key, _), _)| dotted(table, key) == path)?;
        Some(format!("{} (by default)", value.as_deref().unwrap_or("none")))
    }
}

pub fn dotted(table: &str, key: &str) -> String {
    if table.is_empty() || key.is_empty() {
        format!("{table}{key}")
    } else {
        format!("{table}.{key}")
    }
}

/// A long list of times or messages would swamp the page.
pub fn clipped(text: String) -> String {
    match text.char_indices().nth(MOST_LETTERS) {
        Some((end, _)) => format!("{} …", &text[..end]),
        None => text,
    }
}

fn flattened<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value.as_table().filter(|table| !table.is_empty()) {
        Some(table) => {
            table.iter().flat_map(|(key, inner)| flattened(&dotted(path, key), inner)).collect()
        }
        None => vec![(path.into(), value)],
    }
}

fn settings_of(point: &Point) -> Vec<(Key, Option<&Value>)> {
    let mut parts = Vec::new();
    for (kind, value) in
        point.document.iter().filter(|(kind, _)| !["expect", "check"].contains(&kind.as_str()))
    {
        match value {
            Value::Table(named) if part_kinds().any(|part| part == kind) => {
                parts.extend(named.iter().map(|(name, part)| (format!("{kind}.{name}"), part)))
            }
            Value::Array(items) => parts.extend(
                (0..).zip(items).map(|(position, item)| (format!("{kind}[{position}]"), item)),
            ),
            _ => parts.push((kind.clone(), value)),
        }
    }
    let mut settings = Vec::new();
    for (part, value) in parts {
        settings.push(((part.clone(), String::new()), (!value.is_table()).then_some(value)));
        for (key, value) in value.as_table().into_iter().flatten() {
            let is_group = part == "model" || GROUPS.contains(&key.as_str());
            let keys = if is_group { flattened(key, value) } else { vec![(key.clone(), value)] };
            settings
                .extend(keys.into_iter().map(|(key, value)| ((part.clone(), key), Some(value))));
        }
    }
    settings
}

/// All the values that a sweep gives a setting, with what they share said once.
fn merged(values: &[&Value]) -> String {
    let is_alike = |other: &&Value| match (values[0], other) {
        (Value::Table(one), Value::Table(other)) => one.keys().eq(other.keys()),
        (Value::Array(one), Value::Array(other)) => one.len() == other.len(),
        _ => false,
    };
    match values.first().filter(|_| values.iter().all(is_alike)) {
        Some(Value::Table(table)) => {
            let entry = |key: &String| {
                format!(
                    "{key} = {}",
                    merged(&Vec::from_iter(values.iter().map(|value| &value[key])))
                )
            };
            format!("{{ {} }}", Vec::from_iter(table.keys().map(entry)).join(", "))
        }
        Some(Value::Array(items)) => {
            let item = |position: usize| {
                merged(&Vec::from_iter(values.iter().map(|value| &value[position])))
            };
            format!("[{}]", Vec::from_iter((0..items.len()).map(item)).join(", "))
        }
        _ => {
            let distinct: IndexSet<String> = values.iter().map(|value| spoken(value)).collect();
            match &Vec::from_iter(distinct)[..] {
                all @ [first, .., last] if all.len() > MOST_ALTERNATIVES => {
                    format!("{}, from {first} to {last}", counted(all.len(), "value"))
                }
                all => all.join(" or "),
            }
        }
    }
}

fn of_variant<'a>(points: &'a [PointRuns<'a>]) -> Resolved<'a> {
    let (mut given, mut defaults) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    for point in points.iter().map(|runs| runs.point) {
        for (key, value) in settings_of(point) {
            given.entry(key).or_default().extend(value);
        }
        for Unstated { table, key, value, ground } in point.unstated.iter() {
            defaults.entry((&**table, *key, *ground)).or_default().extend(value);
        }
    }
    let said = |values: Vec<&Value>| (!values.is_empty()).then(|| clipped(merged(&values)));
    Resolved {
        name: points[0].point.variant_name(),
        given: given
            .into_iter()
            .map(|(key, values)| (key, said(values).unwrap_or_default()))
            .collect(),
        defaults: defaults.into_iter().map(|(key, values)| (key, said(values))).collect(),
    }
}

pub fn by_variant<'a>(runs: &'a Runs<'a>) -> Vec<Resolved<'a>> {
    variants(runs).map(of_variant).collect()
}
