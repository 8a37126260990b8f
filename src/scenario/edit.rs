//! Changing a valid scenario document, for cut-down copies, traces and advice.

use std::path::Path;

use toml::{Table, Value};

use super::{Point, Scenario, Selection};
use crate::code::Runtime;
use crate::design::{Bodies, Service};
use crate::kernel::{Delay, Time};
use crate::reading::{Outside, Problems, program_folder};
use crate::services::kind_of;

/// The one point of a portable document without variants or sweeps. `name` is what errors call it.
pub fn read_with(
    runtime: &Runtime,
    name: &Path,
    document: &Table,
    sets: &[String],
) -> Result<Point, Problems> {
    let selection = Selection { sets: sets.to_vec(), ..Selection::default() };
    let outside = Outside::new(Path::new(""), runtime);
    Ok(Scenario::parse_in(&outside, name, &document.to_string(), &selection)?.points.swap_remove(0))
}

impl Point {
    /// The document without references to other files. `spell` says what stands for measured times.
    pub fn portable_document(&self, spell: &dyn Fn(&Delay) -> Value) -> Table {
        let mut document = self.document.clone();
        let mut waiting: Vec<&mut Value> = document.iter_mut().map(|(_, value)| value).collect();
        while let Some(value) = waiting.pop() {
            if let Some((_, times)) = self.measured.iter().find(|(table, _)| table == value) {
                *value = spell(times);
            } else if let Value::Array(items) = value {
                waiting.extend(items);
            } else if let Value::Table(entries) = value {
                waiting.extend(entries.iter_mut().map(|(_, value)| value));
            }
        }
        self.spell_out_code(&mut document);
        document
    }

    /// Puts the bodies in place of their file, and tells each program where it runs.
    fn spell_out_code(&self, document: &mut Table) {
        for producer in &self.design.producers {
            if let Some(Bodies::InTurn(bodies)) = &producer.bodies {
                let texts = bodies.iter().take(producer.numbered as usize).map(ToString::to_string);
                set(
                    table(document, &["producer", &producer.name]),
                    "bodies",
                    texts.collect::<Vec<_>>(),
                );
            }
        }
        for consumer in
            self.design.consumers.iter().filter(|consumer| consumer.handler.code.is_some())
        {
            let handler = table(document, &["consumer", &consumer.name, "handler"]);
            if handler.contains_key("command") {
                let folder =
                    program_folder(&self.folder, handler.get("folder").and_then(Value::as_str));
                set(handler, "folder", &*folder.to_string_lossy());
            }
        }
    }
}

/// Makes the tables on the way as needed.
pub fn table<'a>(document: &'a mut Table, path: &[&str]) -> &'a mut Table {
    path.iter().fold(document, |table, &key| {
        let value = table.entry(key).or_insert(false.into());
        if !value.is_table() {
            *value = Table::new().into();
        }
        value.as_table_mut().expect("it was just made one")
    })
}

/// A single value counts as a list of one.
pub fn list<'a>(table: &'a mut Table, key: &str) -> &'a mut Vec<Value> {
    let value = table.entry(key).or_insert_with(|| Value::Array(Vec::new()));
    if !value.is_array() {
        *value = vec![value.clone()].into();
    }
    value.as_array_mut().expect("it was just made one")
}

pub fn set(table: &mut Table, key: &str, value: impl Into<Value>) {
    table.insert(key.into(), value.into());
}

pub fn inline(entries: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Table {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// Makes a producer's table publish at these times, however it did before.
pub fn schedule(producer: &mut Table, times: impl Into<Value>) {
    producer.retain(|key, _| !["messages", "start", "rate", "over", "arrivals"].contains(&key));
    set(producer, "schedule", times);
}

/// The steps of a consumer's table, those of `on_error` too.
pub fn steps(consumer: &mut Table) -> impl Iterator<Item = &mut Table> {
    let lists =
        consumer.iter_mut().filter(|(key, _)| ["handler", "on_error"].contains(&key.as_str()));
    let steps = lists.flat_map(|(_, steps)| match steps {
        Value::Array(steps) => steps.as_mut_slice(),
        step => std::slice::from_mut(step),
    });
    steps.filter_map(Value::as_table_mut)
}

pub fn service_path(service: &Service) -> [&str; 2] {
    [kind_of(service).table, &service.name]
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        time.to_string().into()
    }
}

/// Every value that the time can take, and none more likely than another.
pub fn range(delay: &Delay) -> Value {
    let (least, most) = delay.range();
    format!("{least}..{most}").into()
}

/// Measured times, spelled out.
pub fn samples(delay: &Delay) -> Value {
    delay.samples().map_or_else(
        || range(delay),
        |samples| inline([("samples", samples.collect::<Vec<_>>().into())]).into(),
    )
}
