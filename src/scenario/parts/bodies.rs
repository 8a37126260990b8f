//! The bodies of a producer's messages: a JSON Lines file, or JSON texts in the scenario itself.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::design::Bodies;
use crate::reading::{Contents, Kind, Problem, Table, Value, expected, read_text};

const LARGEST_FILE: u64 = 16 << 20;

pub fn read(producer: &Table) -> Option<Bodies> {
    let (context, value) = (producer.context, producer.field("bodies")?);
    let bodies = match &value.kind {
        Kind::List(items) => context.accept(items.iter().map(inline).collect())?,
        Kind::Table(entries) => {
            let entry = |(number, body): (&String, &Value)| {
                let wrong = |_| {
                    expected(
                        "a message's number before this body",
                        "{ 7 = '{\"amount\": 5}' }",
                        body,
                    )
                };
                Ok((number.parse().map_err(wrong)?, inline(body)?))
            };
            let bodies: BTreeMap<u32, Json> =
                context.accept(entries.iter().map(entry).collect())?;
            return Some(Bodies::ByNumber(bodies.into()));
        }
        _ => {
            let outside = context.outside;
            outside
                .bodies
                .get(context.read(value)?, |file| load(&outside.folder.join(file)))
                .map_err(|why| producer.ensure("bodies", false, "cannot be used", why))
                .ok()?
        }
    };
    producer
        .ensure("bodies", !bodies.is_empty(), "is empty", "give it at least one body")
        .then_some(Bodies::InTurn(bodies))
}

fn inline(value: &Value) -> Result<Json, Problem> {
    let parsed = value.text().and_then(|text| serde_json::from_str(text).ok());
    parsed.ok_or_else(|| expected("JSON as text", "'{\"amount\": 5}'", value))
}

fn load(file: &Path) -> Contents<Json> {
    let text = read_text(file, LARGEST_FILE)?;
    let parse = |(number, line): (u32, &str)| {
        serde_json::from_str(line).map_err(|error| {
            format!(
                "line {number} of {} is not one JSON value, at column {}",
                file.display(),
                error.column()
            )
        })
    };
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(parse).collect()
}
