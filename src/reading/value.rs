//! TOML in which every value remembers where it was written, through variants, sweeps and `--set`.

use std::sync::Arc;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problem::{Origin, Problem, Source};

#[derive(Clone, Debug)]
pub struct Value {
    pub kind: Kind,
    pub origin: Origin,
    /// Where its key was written, or else the same as `origin`.
    pub key_origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Text(String),
    Integer(i64),
    Float(f64),
    Bool(bool),
    List(Vec<Value>),
    Table(IndexMap<String, Value>),
}

fn syntax_problem(source: &Arc<Source>, error: &toml::de::Error) -> Problem {
    let span = error.span().unwrap_or(0..0);
    let line = source
        .text
        .split('\n')
        .nth(source.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
    let has = |letters: &[char]| line.unwrap_or_default().trim_end_matches('\r').contains(letters);
    let help = match error.message() {
        message if message.contains("duplicate") => {
            "a key or table may stand only once: remove or rename one"
        }
        _ if has(&['\r']) => "save the file with LF or CRLF at the ends of its lines",
        _ if has(&['\u{a0}', '\u{200b}', '\u{202f}']) => {
            "this line has a non-breaking or invisible space: type a plain one"
        }
        _ if has(&['“', '”', '‘', '’', '„']) => {
            "this line has curly quotes: type straight ones"
        }
        _ if line.is_some_and(|line| line.starts_with("```")) => {
            "remove the lines with ``` round the scenario"
        }
        _ => {
            "scenarios are TOML: text, durations and rates go in double quotes, as in lock_duration = \"30s\""
        }
    };
    Problem::new(error.message().trim_end())
        .at(&Origin { source: Arc::clone(source), span })
        .help(help)
}

impl Value {
    pub fn parse_document(source: &Arc<Source>) -> Result<Self, Problem> {
        let table = DeTable::parse(&source.text).map_err(|error| syntax_problem(source, &error))?;
        Self::convert(source, Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    /// Parses the end of the source from `start`. What is not TOML is text, since shells eat quotes.
    pub fn parse_argument(source: &Arc<Source>, start: usize) -> Self {
        let origin = Origin { source: Arc::clone(source), span: start..source.text.len() };
        let written = source.text[start..].trim();
        let parsed =
            DeValue::parse(written).ok().and_then(|value| Self::convert(source, value).ok());
        let mut value =
            parsed.unwrap_or_else(|| Self::new(Kind::Text(written.to_owned()), &origin));
        value.move_to(&origin);
        value
    }

    pub fn new(kind: Kind, origin: &Origin) -> Self {
        Self { kind, origin: origin.clone(), key_origin: origin.clone() }
    }

    /// Stands in for a table that is left out, so that its keys take their defaults.
    pub fn empty_table(header: &str) -> Self {
        let source = Arc::new(Source { name: "the defaults".into(), text: header.into() });
        Self::new(Kind::Table(IndexMap::new()), &Origin { source, span: 0..header.len() })
    }

    fn move_to(&mut self, origin: &Origin) {
        (self.origin, self.key_origin) = (origin.clone(), origin.clone());
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| item.move_to(origin)),
            Kind::Table(entries) => entries.values_mut().for_each(|entry| entry.move_to(origin)),
            _ => {}
        }
    }

    fn convert(source: &Arc<Source>, value: Spanned<DeValue>) -> Result<Self, Problem> {
        let origin = Origin { source: Arc::clone(source), span: value.span() };
        let too_large =
            || Problem::new("this number is too large").at(&origin).help("use a smaller one");
        let kind = match value.into_inner() {
            DeValue::String(text) => Kind::Text(text.into_owned()),
            DeValue::Integer(number) => Kind::Integer(
                i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
            ),
            DeValue::Float(number) => {
                Kind::Float(number.as_str().parse().map_err(|_| too_large())?)
            }
            DeValue::Boolean(flag) => Kind::Bool(flag),
            // 00:05:00 without quotes is a time of day to TOML, and a duration to its author.
            DeValue::Datetime(time) => Kind::Text(time.to_string()),
            DeValue::Array(items) => Kind::List(
                items
                    .into_iter()
                    .map(|item| Self::convert(source, item))
                    .collect::<Result<_, _>>()?,
            ),
            DeValue::Table(entries) => {
                let mut entries: Vec<_> = entries.into_iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                let convert = |(key, value): (Spanned<std::borrow::Cow<str>>, _)| {
                    let key_origin = Origin { source: Arc::clone(source), span: key.span() };
                    Ok((
                        key.into_inner().into_owned(),
                        Self { key_origin, ..Self::convert(source, value)? },
                    ))
                };
                Kind::Table(entries.into_iter().map(convert).collect::<Result<_, Problem>>()?)
            }
        };
        Ok(Self::new(kind, &origin))
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    /// A single value counts as a list of one.
    pub fn items(&self) -> &[Value] {
        if let Kind::List(items) = &self.kind { items } else { std::slice::from_ref(self) }
    }

    pub fn entries(&self) -> Option<&IndexMap<String, Value>> {
        if let Kind::Table(entries) = &self.kind { Some(entries) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries()?.get(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        if let Kind::Table(entries) = &mut self.kind { entries.shift_remove(key) } else { None }
    }

    /// Tables merge, and other values replace.
    pub fn overlay(&mut self, top: Value) {
        match (&mut self.kind, top.kind) {
            (Kind::Table(below), Kind::Table(above)) => {
                for (key, value) in above {
                    match below.get_mut(&key) {
                        Some(old) => old.overlay(value),
                        None => _ = below.insert(key, value),
                    }
                }
            }
            (_, kind) => *self = Value { kind, ..top },
        }
    }

    pub fn to_toml(&self) -> toml::Value {
        match &self.kind {
            Kind::Text(text) => text.as_str().into(),
            Kind::Integer(number) => (*number).into(),
            Kind::Float(number) => (*number).into(),
            Kind::Bool(flag) => (*flag).into(),
            Kind::List(items) => items.iter().map(Self::to_toml).collect::<Vec<_>>().into(),
            Kind::Table(_) => self.to_table().into(),
        }
    }

    pub fn to_table(&self) -> toml::Table {
        self.entries()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.to_toml()))
            .collect()
    }
}

/// A value as people would say it: text without its quotes.
pub fn spoken(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
