//! The files of `models/`, flattened to one entry for each value.

use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;

use super::problem::Source;
use super::value::{Value, spoken};
use crate::protocol::Moment;

static MODELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/models");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    Documented,
    Observed,
    Assumed,
    /// By the scenario.
    Given,
}

impl Basis {
    const OF_MODELS: [Self; 3] = [Self::Documented, Self::Observed, Self::Assumed];

    pub fn name(self) -> &'static str {
        ["documented", "observed", "assumed", "given"][self as usize]
    }
}

/// What a value rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ground {
    pub basis: Basis,
    /// The source, or for an assumption what it stands for.
    pub note: &'static str,
}

pub const fn documented(source: &'static str) -> Ground {
    Ground { basis: Basis::Documented, note: source }
}

pub const fn observed(source: &'static str) -> Ground {
    Ground { basis: Basis::Observed, note: source }
}

pub const fn assumed(meaning: &'static str) -> Ground {
    Ground { basis: Basis::Assumed, note: meaning }
}

/// One of Azure's numbers, and what it rests on.
#[derive(Debug)]
pub struct Entry {
    pub path: String,
    pub basis: Basis,
    /// The source, or for an assumption what it stands for.
    pub note: String,
    pub(crate) value: Value,
    /// A bit for each kind of moment that makes it matter. `None` if it always does.
    used_on: Option<u64>,
}

impl Entry {
    pub fn value(&self) -> String {
        spoken(&self.value.to_toml())
    }

    pub fn ground(&'static self) -> Ground {
        Ground { basis: self.basis, note: &self.note }
    }

    pub fn mattered(&self, moments: u64) -> bool {
        self.used_on.is_none_or(|wanted| wanted & moments != 0)
    }

    pub fn is_price(&self) -> bool {
        self.path.starts_with("prices.")
    }
}

#[derive(Default)]
pub struct Catalogue {
    pub entries: IndexMap<String, Entry>,
    /// The keys under each table, in the order of the files. The top is the empty path.
    pub keys: IndexMap<String, Vec<String>>,
}

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue = Catalogue::default();
    for file in MODELS.files() {
        let Some(name) = file.path().to_str().and_then(|name| name.strip_suffix(".toml")) else {
            continue;
        };
        let text = file.contents_utf8().expect("the built-in models are UTF-8");
        let source =
            Arc::new(Source { name: format!("models/{name}.toml"), text: text.to_owned() });
        catalogue.add(
            "",
            name,
            &Value::parse_document(&source).expect("the built-in models are TOML"),
            None,
        );
    }
    catalogue
});

pub fn joined(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.into() } else { format!("{parent}.{key}") }
}

impl Catalogue {
    fn add(&mut self, parent: &str, key: &str, value: &Value, inherited: Option<(Basis, &str)>) {
        self.keys.entry(parent.into()).or_default().push(key.into());
        let own = Basis::OF_MODELS
            .into_iter()
            .find_map(|basis| Some((basis, value.get(basis.name())?.text()?)));
        let (path, source) = (joined(parent, key), own.or(inherited));
        if let Some(entries) = value.entries().filter(|entries| !entries.contains_key("value")) {
            let inner = entries
                .iter()
                .filter(|(key, _)| !Basis::OF_MODELS.iter().any(|basis| basis.name() == *key));
            return inner.for_each(|(key, value)| self.add(&path, key, value, source));
        }
        let (basis, note) = source.unwrap_or_else(|| panic!("models/ gives no source for {path}"));
        let used_on = value
            .get("used_on")
            .map(|names| names.items().iter().filter_map(Value::text).map(moment_bits).sum());
        let value = value.get("value").unwrap_or(value).clone();
        self.entries.insert(path.clone(), Entry { path, basis, note: note.into(), value, used_on });
    }
}

fn moment_bits(name: &str) -> u64 {
    let bits = (0..)
        .zip(Moment::NAMES)
        .filter(|(_, other)| **other == name)
        .map(|(kind, _)| 1 << kind)
        .sum();
    assert!(bits != 0, "models/ names the unknown event {name}");
    bits
}
