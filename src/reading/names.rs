//! The named parts of a design point, and references to them.

use indexmap::IndexMap;

use super::problem::Problem;
use super::reader::{Context, Table};
use super::value::Value;

const MOST_PARTS: usize = 1000;
/// After a name and a slash.
pub const DEAD_LETTERS: &str = "$dead_letter";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Producer(usize),
    Service(usize),
    Consumer(usize),
    Sink(usize),
}

pub struct Names<'a> {
    pub context: &'a Context<'a>,
    pub producers: Vec<(&'a str, Table<'a>)>,
    /// Each with the position of its kind.
    pub services: Vec<(usize, &'a str, Table<'a>)>,
    pub consumers: Vec<(&'a str, Table<'a>)>,
    pub sinks: Vec<(&'a str, Table<'a>)>,
    parts: IndexMap<&'a str, Part>,
}

impl<'a> Names<'a> {
    /// `service_keys` are those of the kinds of service.
    pub fn read(top: &Table<'a>, service_keys: impl Iterator<Item = &'static str>) -> Self {
        let context = top.context;
        let tables = |key| {
            let mut tables = top.tables(key);
            top.ensure(
                key,
                tables.len() <= MOST_PARTS,
                &format!("has over {MOST_PARTS} parts, which is the limit"),
                "use fewer",
            );
            tables.truncate(MOST_PARTS);
            tables
        };

        let services = service_keys.enumerate().flat_map(|(kind, key)| {
            tables(key).into_iter().map(move |(name, table)| (kind, name, table))
        });
        let (producers, services, consumers, sinks) =
            (tables("producer"), services.collect::<Vec<_>>(), tables("consumer"), tables("sink"));
        let all = (producers
            .iter()
            .enumerate()
            .map(|(index, (name, table))| (*name, table, Part::Producer(index))))
        .chain(
            services
                .iter()
                .enumerate()
                .map(|(index, (_, name, table))| (*name, table, Part::Service(index))),
        )
        .chain(
            consumers
                .iter()
                .enumerate()
                .map(|(index, (name, table))| (*name, table, Part::Consumer(index))),
        )
        .chain(
            sinks
                .iter()
                .enumerate()
                .map(|(index, (name, table))| (*name, table, Part::Sink(index))),
        );
        let mut parts = IndexMap::new();
        for (name, table, part) in all {
            let complain = |message: String, help| {
                context.report(Problem::new(message).at(&table.value.key_origin).help(help))
            };
            if name.trim().is_empty()
                || name.contains(|letter: char| letter == '/' || letter.is_control())
            {
                complain(
                    "this is not a usable name".into(),
                    "a name has at least one letter, no slash and no control character",
                );
            } else if parts.contains_key(name) {
                complain(
                    format!("two parts are named `{name}`"),
                    "names are unique across all parts: rename one",
                );
            }
            parts.entry(name).or_insert(part);
        }
        Self { context, producers, services, consumers, sinks, parts }
    }

    /// Of every part.
    pub fn tables(&self) -> impl Iterator<Item = &Table<'a>> {
        let others = [&self.producers, &self.consumers, &self.sinks].into_iter().flatten();
        others.map(|(_, table)| table).chain(self.services.iter().map(|(.., table)| table))
    }

    /// The part with that name, if `fits` takes it. `what` says what would have fitted.
    pub fn find<T>(
        &self,
        name: &str,
        value: &Value,
        what: &str,
        fits: impl Fn(Part) -> Option<T>,
    ) -> Option<T> {
        let part = self.parts.get(name).copied();
        self.context.accept(part.and_then(&fits).ok_or_else(|| {
            let known: Vec<&str> = self
                .parts
                .iter()
                .filter(|(_, part)| fits(**part).is_some())
                .map(|(name, _)| *name)
                .collect();
            let message = if part.is_some() {
                format!("`{name}` is not a {what}")
            } else {
                format!("there is no {what} named `{name}`")
            };
            Problem::new(message)
                .at(&value.origin)
                .help(format!("add a {what} of that name"))
                .suggest(name, &known)
        }))
    }

    pub fn service_named(&self, name: &str, value: &Value) -> Option<usize> {
        self.find(name, value, "service", |part| {
            if let Part::Service(index) = part { Some(index) } else { None }
        })
    }

    pub fn sink_named(&self, name: &str, value: &Value) -> Option<usize> {
        self.find(name, value, "sink", |part| {
            if let Part::Sink(index) = part { Some(index) } else { None }
        })
    }

    pub fn service(&self, value: &Value) -> Option<usize> {
        self.service_named(&self.context.read::<String>(value)?, value)
    }

    pub fn sink(&self, value: &Value) -> Option<usize> {
        self.sink_named(&self.context.read::<String>(value)?, value)
    }

    pub fn consumer(&self, value: &Value) -> Option<usize> {
        let name = self.context.read::<String>(value)?;
        self.find(&name, value, "consumer", |part| {
            if let Part::Consumer(index) = part { Some(index) } else { None }
        })
    }
}
