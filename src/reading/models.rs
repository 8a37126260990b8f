//! Azure's numbers from `models/`, under a scenario's overrides.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::catalogue::{Basis, CATALOGUE, Entry, Ground};
use super::value::Value;

/// The files whose tables are profiles, which can be `like` one another and be added to.
pub const PROFILED: [&str; 2] = ["hosts", "sdks"];
const LONGEST_LINEAGE: usize = 16;
const OVERRIDDEN: Ground = Ground { basis: Basis::Given, note: "the scenario, under [model]" };

pub struct Models<'a> {
    pub overrides: Option<&'a Value>,
    used: RefCell<BTreeMap<&'static str, &'static Entry>>,
    is_in_use: Cell<bool>,
}

impl<'a> Models<'a> {
    pub fn new(overrides: Option<&'a Value>) -> Self {
        Self { overrides, used: RefCell::default(), is_in_use: true.into() }
    }

    /// The built-in values that have been asked for.
    pub fn used(&self) -> Vec<&'static Entry> {
        self.used.take().into_values().collect()
    }

    /// For values that a design must hold but may have no use for.
    pub fn used_if<T>(&self, is_in_use: bool, read: impl FnOnce() -> T) -> T {
        let before = self.is_in_use.replace(is_in_use);
        let value = read();
        self.is_in_use.set(before);
        value
    }

    /// The names of the tiers, hosts or plans under a path, each paired with itself.
    pub fn names(&self, path: &str) -> Vec<(&'a str, &'a str)> {
        let built_in = self.lineage(path).filter_map(|path| CATALOGUE.keys.get(&path)).flatten();
        let own =
            self.overriding(path).filter(|_| PROFILED.contains(&path)).and_then(Value::entries);
        let added = own
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
            .filter(|name| self.has(&format!("{path}.{name}")));
        let names: indexmap::IndexSet<&str> = built_in.chain(added).map(String::as_str).collect();
        names.into_iter().map(|name| (name, name)).collect()
    }

    fn has(&self, path: &str) -> bool {
        self.lineage(path)
            .any(|path| CATALOGUE.keys.contains_key(&path) || CATALOGUE.entries.contains_key(&path))
    }

    fn overriding(&self, path: &str) -> Option<&'a Value> {
        path.split('.').try_fold(self.overrides?, Value::get)
    }

    /// The path, then the same with its profile replaced by the one that it is `like`, and so on.
    pub fn lineage(&self, path: &str) -> impl Iterator<Item = String> {
        let inherited = |path: &String| {
            let mut keys = path.splitn(3, '.');
            let (file, profile, rest) =
                (keys.next().filter(|file| PROFILED.contains(file))?, keys.next()?, keys.next());
            let like = format!("{file}.{profile}.like");
            let parent = match CATALOGUE.keys.contains_key(&format!("{file}.{profile}")) {
                true => &CATALOGUE.entries.get(&like)?.value,
                false => self.overriding(&like)?,
            };
            Some([file, parent.text()?].into_iter().chain(rest).collect::<Vec<_>>().join("."))
        };
        std::iter::successors(Some(path.to_owned()), inherited).take(LONGEST_LINEAGE)
    }

    /// The overrides that apply and then the built-in value. A nearer profile wins over an earlier path.
    pub fn candidates(&self, paths: &[String]) -> Vec<(&'a Value, Ground)> {
        let mut lineages: Vec<_> = paths.iter().map(|path| self.lineage(path)).collect();
        let mut found = Vec::new();
        while let level @ [_, ..] =
            &lineages.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()[..]
        {
            found
                .extend(level.iter().filter_map(|path| Some((self.overriding(path)?, OVERRIDDEN))));
            if let Some(entry) = level.iter().find_map(|path| CATALOGUE.entries.get(path)) {
                if found.is_empty() && self.is_in_use.get() {
                    self.used.borrow_mut().insert(&entry.path, entry);
                }
                found.push((&entry.value, entry.ground()));
                break;
            }
        }
        found
    }
}
