//! A consumer's table, with its host's profile to fall back on.

use super::catalogue::{Ground, assumed};
use super::defaults::OUR_CHOICE;
use super::forms::expected;
use super::reader::{FromValue, Table};
use super::value::{Value, spoken};
use crate::design::Linger;
use crate::kernel::Time;

pub struct Profile<'a> {
    pub table: &'a Table<'a>,
    pub host: &'a str,
    /// What the consumer reads, as the profile's tables are named.
    pub section: &'static str,
    /// Where to look for a key, the most particular first.
    layers: Vec<String>,
}

impl<'a> Profile<'a> {
    pub fn new(table: &'a Table<'a>, section: &'static str) -> Self {
        let models = &table.context.models;
        let host = table.word_or("host", &models.names("hosts"), "dotnet", OUR_CHOICE);
        let (plans, mut layers) = (models.names(&format!("hosts.{host}.plan")), Vec::new());
        if let Some(&(usual, _)) = plans.first() {
            let plan = table.word_or("plan", &plans, usual, OUR_CHOICE);
            layers.extend([format!("plan.{plan}.{section}."), format!("plan.{plan}.")]);
        }
        let changes = |section| {
            let names = models.names(&format!("hosts.{host}.{section}")).into_iter();
            names
                .filter_map(|(name, _)| Some((version(name.strip_prefix("before_")?, '_')?, name)))
                .collect::<Vec<_>>()
        };
        if !changes("event_hubs").is_empty()
            && let Some(extension) = extension(table)
        {
            let mut later = changes(section);
            later.sort_unstable();
            layers.extend(
                later
                    .into_iter()
                    .filter(|(change, _)| extension < *change)
                    .map(|(_, name)| format!("{section}.{name}.")),
            );
        }
        layers.extend([format!("{section}."), String::new()]);
        Self { table, host, section, layers }
    }

    fn paths(&self, key: &str) -> Vec<String> {
        self.layers.iter().map(|layer| format!("hosts.{}.{layer}{key}", self.host)).collect()
    }

    /// As messages call it.
    pub fn title(&self) -> String {
        format!("the {} host", self.host)
    }

    pub fn of_host<T: FromValue>(&self, key: &str) -> T {
        self.table.context.layered(&self.paths(key))
    }

    pub fn of_host_with<T>(&self, key: &str, read: impl FnMut(&Value) -> Option<T>) -> T {
        self.table.context.layered_with(&self.paths(key), read)
    }

    /// For a value that a default is worked out from.
    pub fn grounded<T: FromValue>(&self, key: &str) -> (T, Ground) {
        self.table.context.grounded(&self.paths(key))
    }

    /// The default of the consumer's `key`, which the profile calls `name`.
    pub fn usual<T: FromValue>(&self, key: &'static str, name: &str) -> T {
        self.table.modelled(key, &self.paths(name))
    }

    pub fn get<T: FromValue>(&self, key: &'static str) -> T {
        self.table.get(key).unwrap_or_else(|| self.usual(key, key))
    }

    pub fn prefetch(&self) -> u32 {
        const MOST: u32 = 10_000;
        self.table.count("prefetch", 0..=MOST).unwrap_or_else(|| {
            let (usual, ground) = self.grounded::<u32>("prefetch");
            self.table.usual("prefetch", usual.min(MOST), ground)
        })
    }

    /// How long a batch waits to fill: for `min_batch` if that is given, and otherwise as the SDK does.
    pub fn linger(&self, batch: Option<u32>, longest: Time) -> Linger {
        let Some(batch) = batch else { return Linger::default() };
        let (table, (usual_wait, ground)) = (self.table, self.grounded::<Option<Time>>("max_wait"));
        let (least, wait) = match usual_wait
            .and_then(|usual| Some((table.count("min_batch", 1..=batch)?, usual)))
        {
            Some((least, usual)) => (
                least,
                table
                    .within("max_wait", Time::ZERO..=longest, "is longer than the host allows")
                    .unwrap_or_else(|| table.usual("max_wait", usual.min(longest), ground)),
            ),
            None => (batch, self.of_host::<Time>("linger").min(longest)),
        };
        Linger {
            least: if wait > Time::ZERO { least as u16 } else { 0 },
            wait_millis: (wait.0 / Time::millis(1).0) as u32,
        }
    }

    pub fn word_of_host<T: Clone>(&self, key: &str, words: &[(&str, T)]) -> T {
        self.of_host_with(key, |value| self.table.context.word(value, words))
    }

    pub fn word<T: Clone>(&self, key: &'static str, words: &[(&str, T)]) -> T {
        let table = self.table;
        let usual =
            || table.modelled_with(key, &self.paths(key), |value| table.context.word(value, words));
        table.word(key, words).unwrap_or_else(usual)
    }
}

/// Major and minor. `5.x` is the newest of its line.
fn version(text: &str, separator: char) -> Option<(u32, u32)> {
    let mut parts = text.trim().split(separator);
    let (major, minor) = (parts.next()?.parse().ok()?, parts.next().unwrap_or("0"));
    Some((major, if ["x", "X", "*"].contains(&minor) { u32::MAX } else { minor.parse().ok()? }))
}

fn extension(table: &Table) -> Option<(u32, u32)> {
    let Some(value) = table.field("extension") else {
        table.usual("extension", "the newest", assumed("the app is kept up to date"));
        return None;
    };
    // As a number, 5.10 would read as 5.1.
    let written = value.to_toml();
    let parsed = version(&spoken(&written), '.').filter(|_| !written.is_float());
    table
        .context
        .accept(parsed.ok_or_else(|| expected("a version", "\"6.2\" or \"5.x\", in quotes", value)))
}
