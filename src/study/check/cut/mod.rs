//! Makes the small copy of a design that `check` searches, and says what was cut.

mod faults;
mod messages;
mod occasions;
mod sizes;
mod times;

pub use faults::strikes_at_full_size;
use toml::Table;

use crate::design::{Bounds, Design};
use crate::scenario::{Point, edit};

pub struct Cut<'a> {
    design: &'a Design,
    bounds: &'a Bounds,
    pub document: Table,
    /// What may strike at any moment, as faults without a time.
    pub any_moment: Vec<Table>,
    /// Each way in which the copy differs from the design, in words.
    pub cuts: Vec<String>,
    /// Configured limits that so small a copy cannot reach.
    pub out_of_reach: Vec<String>,
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Cut<'a> {
    pub fn new(point: &'a Point) -> Self {
        let (design, document) = (&point.design, point.portable_document(&edit::range));
        let mut cut = Self {
            design,
            bounds: &point.bounds,
            document,
            any_moment: Vec::new(),
            cuts: Vec::new(),
            out_of_reach: Vec::new(),
        };
        // A limit set for the full size says nothing about the copy, which runs to its end.
        cut.document.remove("until");
        cut.resize_once();
        let messages = cut.messages();
        for consumer in 0..design.consumers.len() {
            let replicas = cut.replicas(consumer);
            cut.concurrency(consumer, messages);
            cut.strike_replicas(consumer, replicas);
        }
        cut.strike_producers();
        cut.services();
        cut.sinks(messages);
        if cut.bounds.any_timing {
            cut.ignore_times()
        } else {
            cut.note_tails()
        }
        cut.network();
        cut.keep_one_offs();
        cut
    }

    fn consumer(&mut self, consumer: usize) -> &mut Table {
        edit::table(&mut self.document, &["consumer", &self.design.consumers[consumer].name])
    }

    fn fault(&mut self, fault: usize) -> &mut Table {
        edit::list(&mut self.document, "fault")[fault]
            .as_table_mut()
            .expect("the scenario is valid")
    }
}
