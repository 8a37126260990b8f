//! Reads tables key by key. Every problem is collected, and a key that nobody asked for is one.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::catalogue::{Ground, joined};
use super::models::Models;
use super::outside::Outside;
use super::problem::Problem;
use super::seen::{Form, Seen, see};
use super::units::plain_word;
use super::value::{Kind, Value};

/// A key that the scenario leaves out, and what that comes to.
#[derive(Clone, Debug, PartialEq)]
pub struct Unstated {
    /// Such as `consumer.writer.handler[0]`. The top of the file is the empty path.
    pub table: Arc<str>,
    pub key: &'static str,
    /// `None` if leaving it out turns something off.
    pub value: Option<toml::Value>,
    pub ground: Ground,
}

/// What the reading of one design point shares.
pub struct Context<'a> {
    pub models: Models<'a>,
    pub outside: &'a Outside,
    problems: RefCell<Vec<Problem>>,
    pub warnings: RefCell<Vec<String>>,
    pub unstated: RefCell<Vec<Unstated>>,
}

pub trait FromValue: Sized {
    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem>;

    /// For the schema, which otherwise finds out by trying values.
    fn form() -> Option<Form> {
        None
    }
}

/// Keys that a table does not take here, each with what they are for.
pub type Excuses<'a> = &'a [(&'a [&'a str], &'a str)];

impl<'a> Context<'a> {
    pub fn new(models: Models<'a>, outside: &'a Outside) -> Self {
        Self {
            models,
            outside,
            problems: RefCell::default(),
            warnings: RefCell::default(),
            unstated: RefCell::default(),
        }
    }

    pub fn report(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }

    pub fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }

    pub fn is_clean(&self) -> bool {
        self.problems.borrow().is_empty()
    }

    pub fn take_problems(&self) -> Vec<Problem> {
        self.problems.take()
    }

    pub fn accept<T>(&self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    pub fn read<T: FromValue>(&self, value: &Value) -> Option<T> {
        see(value, || Seen::Read(T::form()));
        self.accept(T::from_value(value, self))
    }

    pub fn top(&'a self, document: &'a Value) -> Table<'a> {
        Table { path: Some("".into()), ..self.table(document, "the scenario") }
    }

    /// One that is a value, or that holds no settings of a design. Its defaults are not noted.
    pub fn table(&'a self, value: &'a Value, name: impl Into<String>) -> Table<'a> {
        let name = name.into();
        if value.entries().is_none() {
            self.report(
                Problem::new(format!("{name} must be a table"))
                    .at(&value.origin)
                    .help("give it keys, as in { key = value }"),
            );
        }
        Table {
            context: self,
            value,
            name,
            path: None,
            asked: RefCell::default(),
            noted: RefCell::default(),
        }
    }

    /// One of the given words, in any letter case and with any separator.
    pub fn word<T: Clone>(&self, value: &Value, words: &[(impl AsRef<str>, T)]) -> Option<T> {
        see(value, || Seen::Read(Some(Form::words(words))));
        let written = self.accept(String::from_value(value, self))?;
        let is_it = |word: &str| plain_word(word) == plain_word(&written);
        let found =
            words.iter().find(|(word, _)| is_it(word.as_ref())).map(|(_, meaning)| meaning.clone());
        let known: Vec<&str> = words.iter().map(|(word, _)| word.as_ref()).collect();
        self.accept(found.ok_or_else(|| {
            Problem::new(format!("unknown value `{written}`"))
                .at(&value.origin)
                .suggest(&written, &known)
        }))
    }
}

pub struct Table<'a> {
    pub context: &'a Context<'a>,
    pub value: &'a Value,
    /// How messages refer to it, such as `[consumer.writer]`.
    pub name: String,
    pub(super) path: Option<Arc<str>>,
    asked: RefCell<Vec<&'static str>>,
    /// The keys whose defaults have been noted.
    pub(super) noted: RefCell<Vec<&'static str>>,
}

impl<'a> Table<'a> {
    pub fn field(&self, key: &'static str) -> Option<&'a Value> {
        self.ask(key, || None)
    }

    fn ask(&self, key: &'static str, form: impl FnOnce() -> Option<Form>) -> Option<&'a Value> {
        see(self.value, || Seen::Key(key.into(), form()));
        self.asked.borrow_mut().push(key);
        self.value.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        see(self.value, || Seen::Key(key.into(), None));
        self.value.get(key).is_some()
    }

    pub fn get<T: FromValue>(&self, key: &'static str) -> Option<T> {
        self.context.read(self.ask(key, T::form)?)
    }

    /// Like [`Table::field`], for a key that must be there.
    pub fn need(&self, key: &'static str, example: &str) -> Option<&'a Value> {
        let found = self.field(key);
        if found.is_none() && self.value.entries().is_some() {
            let problem =
                Problem::new(format!("{} has no `{key}`", self.name)).at(&self.value.key_origin);
            self.context.report(problem.help(format!("add it, as in {key} = {example}")));
        }
        found
    }

    pub fn count(&self, key: &'static str, range: RangeInclusive<u32>) -> Option<u32> {
        let count = self.ask(key, || Some(Form::Whole(range.clone())))?;
        self.keep_within(key, self.context.read(count)?, range, "is out of range")
    }

    /// A value that must lie in a range. `verdict` completes a sentence that starts with the key.
    pub fn within<T: FromValue + PartialOrd + std::fmt::Display>(
        &self,
        key: &'static str,
        range: RangeInclusive<T>,
        verdict: &str,
    ) -> Option<T> {
        self.keep_within(key, self.get(key)?, range, verdict)
    }

    fn keep_within<T: PartialOrd + std::fmt::Display>(
        &self,
        key: &str,
        value: T,
        range: RangeInclusive<T>,
        verdict: &str,
    ) -> Option<T> {
        let help = format!("use a value from {} to {}", range.start(), range.end());
        self.ensure(key, range.contains(&value), verdict, help).then_some(value)
    }

    pub fn word<T: Clone>(&self, key: &'static str, words: &[(impl AsRef<str>, T)]) -> Option<T> {
        self.context.word(self.ask(key, || Some(Form::words(words)))?, words)
    }

    /// A key that turns something on, which the tier or host may not offer.
    pub fn switch(&self, key: &'static str, is_offered: bool, owner: &str) -> Option<bool> {
        self.get(key).filter(|&on: &bool| self.offers(key, is_offered || !on, owner))
    }

    /// Refuses a key unless `is_offered`. `owner` is such as "the basic tier".
    pub fn offers(&self, key: &str, is_offered: bool, owner: &str) -> bool {
        self.ensure(
            key,
            is_offered,
            &format!("is not offered on {owner}"),
            "remove it, or choose one that has it",
        )
    }

    /// Reports a problem with a key unless `holds`, and passes `holds` on.
    pub fn ensure(&self, key: &str, holds: bool, verdict: &str, help: impl Into<String>) -> bool {
        if !holds {
            let origin = self.value.get(key).map_or(&self.value.key_origin, |value| &value.origin);
            self.context.report(Problem::new(format!("`{key}` {verdict}")).at(origin).help(help));
        }
        holds
    }

    /// The one of these keys that says what the table does, and its value.
    pub fn verb(&self, verbs: &[&'static str]) -> Option<(&'static str, &'a Value)> {
        let (first_key, first_value) = match self.value.entries()?.first() {
            Some((key, value)) => (key.as_str(), value),
            None => ("", self.value),
        };
        let found: Vec<&'static str> =
            verbs.iter().copied().filter(|verb| self.has(verb)).collect();
        let problem = match found[..] {
            [verb] => return Some((verb, self.field(verb)?)),
            [] => Problem::new(format!("{} does not say what to do", self.name))
                .at(&first_value.key_origin)
                .suggest(first_key, verbs),
            [first, second, ..] => {
                Problem::new(format!("{} has both `{first}` and `{second}`", self.name))
                    .at(&self.value.get(second)?.key_origin)
                    .help("split it in two")
            }
        };
        self.context.accept(Err(problem))
    }

    /// The table that `value` is, at `place` within this one.
    pub fn inner(&self, place: &str, value: &'a Value, name: impl Into<String>) -> Self {
        let path = self.path.as_ref().map(|path| joined(path, place).into());
        Self { path, ..self.context.table(value, name) }
    }

    /// The values of a key that takes a list.
    pub fn list(&self, key: &'static str) -> &'a [Value] {
        self.field(key).map_or(&[], Value::items)
    }

    /// The tables of a key that takes a list of them.
    pub fn listed_tables(&self, key: &'static str, name: &str) -> impl Iterator<Item = Self> {
        let is_list = self.value.get(key).is_some_and(|value| value.entries().is_none());
        self.list(key).iter().enumerate().map(move |(position, value)| {
            let place = if is_list { format!("{key}[{position}]") } else { key.into() };
            self.inner(&place, value, name)
        })
    }

    /// The named tables under a key.
    pub fn tables(&self, key: &'static str) -> Vec<(&'a str, Table<'a>)> {
        let Some(group) = self.ask(key, || Some(Form::Named)) else { return Vec::new() };
        let Some(entries) = group.entries() else {
            let help = format!("give each one a name, as in [{key}.NAME]");
            self.ensure(key, false, "must hold named tables", help);
            return Vec::new();
        };
        let named = entries.iter().filter(|(name, value)| {
            let is_table = matches!(value.kind, Kind::Table(_));
            if !is_table {
                let problem =
                    Problem::new(format!("`{name}` stands where the name of a {key} belongs"))
                        .at(&value.key_origin);
                self.context
                    .report(problem.help(format!("give the table a name, as in [{key}.NAME]")));
            }
            is_table
        });
        named
            .map(|(name, value)| {
                (name.as_str(), self.inner(&joined(key, name), value, format!("[{key}.{name}]")))
            })
            .collect()
    }

    /// In the order of the alphabet.
    pub(super) fn asked(&self) -> Vec<&'static str> {
        let mut asked = self.asked.borrow().clone();
        asked.sort_unstable();
        asked.dedup();
        asked
    }

    /// Refuses the keys that nobody asked for.
    pub fn finish(&self, excuses: Excuses) {
        let asked = self.asked();
        for (key, value) in self
            .value
            .entries()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !asked.contains(&key.as_str()))
        {
            let origin = &value.key_origin;
            self.context.report(
                match excuses.iter().find(|(keys, _)| keys.contains(&key.as_str())) {
                    Some((_, what)) => {
                        Problem::new(format!("`{key}` does not apply to {}", self.name))
                            .at(origin)
                            .help(format!("remove it: it is for {what}"))
                    }
                    None => Problem::new(format!("unknown key `{key}` in {}", self.name))
                        .at(origin)
                        .suggest(key, &asked),
                },
            );
        }
    }
}
