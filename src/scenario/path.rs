//! Paths such as `consumer.writer.handler[0].work`, for sweeps, `remove` and `--set`.

use crate::reading::{Kind, Origin, Problem, Value};
use crate::services::KINDS;

/// The tables whose entries are the named parts of a design, in the order that messages flow.
pub fn part_kinds() -> impl Iterator<Item = &'static str> {
    ["producer"].into_iter().chain(KINDS.iter().map(|kind| kind.table)).chain(["consumer", "sink"])
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Segment {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug)]
pub struct Path {
    pub text: String,
    pub origin: Origin,
    segments: Vec<Segment>,
}

fn split(mut rest: &str) -> Option<Vec<Segment>> {
    const LONGEST: usize = 32;
    let mut segments = Vec::new();
    while segments.len() < LONGEST {
        let (key, after) = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
            _ => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        segments.push(Segment::Key(Some(key.trim()).filter(|key| !key.is_empty())?.to_owned()));
        rest = after;
        while let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']')?;
            segments.push(Segment::Index(index.trim().parse().ok()?));
            rest = after;
        }
        if rest.is_empty() {
            return Some(segments);
        }
        rest = rest.strip_prefix('.')?;
    }
    None
}

impl Path {
    pub fn parse(text: &str, origin: &Origin) -> Result<Self, Problem> {
        let segments = split(text.trim()).ok_or_else(|| {
            Problem::new(format!("`{text}` is not a path"))
                .at(origin)
                .help("write it like consumer.writer.handler[0].work")
        })?;
        Ok(Self { text: text.trim().to_owned(), origin: origin.clone(), segments })
    }

    pub fn first_key(&self) -> &str {
        if let Segment::Key(key) = &self.segments[0] { key } else { "" }
    }

    /// Whether setting this path overwrites the other.
    pub fn covers(&self, other: &Self) -> bool {
        other.segments.starts_with(&self.segments)
    }

    /// Whether the document has the part and the list items that the path goes through.
    pub fn fits(&self, document: &Value) -> bool {
        let part = if part_kinds().any(|kind| kind == self.first_key()) { 2 } else { 0 };
        let last_index =
            self.segments.iter().rposition(|segment| matches!(segment, Segment::Index(_)));
        let must_exist = last_index.map_or(0, |position| position + 1).max(part);
        self.segments.iter().take(must_exist).try_fold(document, child).is_some()
    }

    /// The path must fit. Tables on the way are made as needed.
    pub fn set(&self, document: &mut Value, value: Value) {
        let mut place = document;
        for segment in &self.segments {
            let empty = || Value::new(Kind::Table(Default::default()), &self.origin);
            if matches!(segment, Segment::Key(_)) && place.entries().is_none() {
                *place = empty();
            }
            place = match (&mut place.kind, segment) {
                (Kind::Table(entries), Segment::Key(key)) => {
                    entries.entry(key.clone()).or_insert_with(empty)
                }
                (Kind::List(items), &Segment::Index(index)) if index < items.len() => {
                    &mut items[index]
                }
                _ => return,
            };
        }
        *place = Value { key_origin: self.origin.clone(), ..value };
    }

    /// Says whether there was something to remove.
    pub fn remove(&self, document: &mut Value) -> bool {
        let Some((last, parents)) = self.segments.split_last() else { return false };
        let parent =
            parents.iter().try_fold(document, |value, segment| match (&mut value.kind, segment) {
                (Kind::Table(entries), Segment::Key(key)) => entries.get_mut(key),
                (Kind::List(items), &Segment::Index(index)) => items.get_mut(index),
                _ => None,
            });
        match (parent.map(|parent| &mut parent.kind), last) {
            (Some(Kind::Table(entries)), Segment::Key(key)) => entries.shift_remove(key).is_some(),
            (Some(Kind::List(items)), &Segment::Index(index)) if index < items.len() => {
                items.remove(index);
                true
            }
            _ => false,
        }
    }
}

fn child<'a>(value: &'a Value, segment: &Segment) -> Option<&'a Value> {
    match (&value.kind, segment) {
        (Kind::List(items), &Segment::Index(index)) => items.get(index),
        (_, Segment::Key(key)) => value.get(key),
        _ => None,
    }
}
