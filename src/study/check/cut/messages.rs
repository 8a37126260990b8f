//! Which messages the copy publishes, and when.

use std::collections::BTreeSet;

use toml::Value;

use super::{Cut, counted};
use crate::design::{Arrivals, Design, Producer};
use crate::kernel::Time;
use crate::scenario::edit::{self, set};

/// The messages that steps name. They come first in the copy, to show what they do to their successors.
struct Named {
    /// Sorted.
    numbers: Vec<u32>,
    /// 1 if some producer lacks one of them, and so needs a number for its other messages.
    spare: u32,
}

fn is_published(producer: &Producer, number: u32) -> bool {
    producer
        .numbers
        .as_ref()
        .map_or(number <= producer.messages, |numbers| numbers.contains(&number))
}

impl Named {
    fn of(design: &Design) -> Self {
        let steps = design.consumers.iter().flat_map(|consumer| consumer.handler.all_steps());
        let named = steps.filter_map(|step| step.conditions.as_ref()?.messages.as_ref()).flatten();
        let publishers =
            |number| design.producers.iter().filter(move |producer| is_published(producer, number));
        let numbers: BTreeSet<u32> =
            named.copied().filter(|&number| publishers(number).count() > 0).collect();
        let lacks_some =
            numbers.iter().any(|&number| publishers(number).count() < design.producers.len());
        Self { numbers: numbers.into_iter().collect(), spare: lacks_some.into() }
    }

    fn renumbered(&self, number: u32) -> Option<u32> {
        Some(self.numbers.binary_search(&number).ok()? as u32 + 1 + self.spare)
    }

    fn former(&self, new: u32) -> Option<u32> {
        self.numbers.get(new.checked_sub(1 + self.spare)? as usize).copied()
    }

    /// How many the producer keeps: the named, and at least one that is not.
    fn count(&self, producer: &Producer, bound: u32) -> u32 {
        let own = self.numbers.iter().take_while(|&&number| is_published(producer, number)).count();
        let is_all = own == self.numbers.len();
        match own as u32 {
            own if is_all => bound.max(own + 1 + self.spare).min(producer.messages + self.spare),
            own => own + 1,
        }
    }
}

impl Cut<'_> {
    /// Returns how many there are in all.
    pub(super) fn messages(&mut self) -> u32 {
        let (design, named) = (self.design, Named::of(self.design));
        self.renumber(&named);
        let (mut total, mut last_published) = (0, Time::ZERO);
        for producer in &design.producers {
            let count = named.count(producer, self.bounds.messages);
            self.publish(producer, count, &named);
            last_published = last_published.max(self.arrivals(producer, count));
            total += count;
        }
        if u64::from(total) < design.messages() {
            self.meet_late_occasions(last_published);
        }
        total
    }

    fn renumber(&mut self, named: &Named) {
        for consumer in 0..self.design.consumers.len() {
            for step in
                edit::steps(self.consumer(consumer)).filter(|step| step.contains_key("messages"))
            {
                let numbers = edit::list(step, "messages");
                let kept = numbers
                    .iter()
                    .filter_map(|number| named.renumbered(number.as_integer()? as u32));
                *numbers = kept.map(Value::from).collect();
            }
        }
        self.cuts.extend(named.numbers.iter().filter_map(|&number| {
            let new = named.renumbered(number).filter(|&new| new != number)?;
            Some(format!("message {number} is called {new}"))
        }));
    }

    fn publish(&mut self, producer: &Producer, count: u32, named: &Named) {
        let is_cut = count < producer.messages;
        let table = edit::table(&mut self.document, &["producer", &producer.name]);
        set(table, "messages", count);
        if producer.keys.is_some() {
            set(table, "keys", 1);
        }
        if producer.bodies.is_some() {
            // A message keeps its body under a new number.
            let unnamed = |new: u32| producer.number((new - 1).min(producer.messages - 1));
            let body = |new| producer.body(named.former(new).unwrap_or(unnamed(new))).to_string();
            set(table, "bodies", (1..=count).map(body).collect::<Vec<_>>());
            self.out_of_reach
                .extend(is_cut.then(|| format!("the later bodies of {}", producer.name)));
        }
        let of_all = if is_cut { format!(" of {}", producer.messages) } else { String::new() };
        let key = if producer.keys > Some(1) && count > 1 { ", with one key" } else { "" };
        self.cuts.push(format!(
            "{} publishes {}{of_all}{key}",
            producer.name,
            counted(count, "message")
        ));
    }

    /// Returns the latest that the last of them is published.
    fn arrivals(&mut self, producer: &Producer, count: u32) -> Time {
        let slower = self.gap_to_meet_occasions(producer, count);
        let table = edit::table(&mut self.document, &["producer", &producer.name]);
        if let Some(span) = table.remove("over") {
            set(
                table,
                "rate",
                format!("{}/{}", producer.messages, span.as_str().unwrap_or_default()),
            );
        }
        match &producer.arrivals {
            Arrivals::AllAtOnce => producer.start,
            Arrivals::Even(gap) => producer.start + gap.times(u64::from(count - 1)),
            Arrivals::At(all) => {
                let times: Vec<Time> =
                    (0..count as usize).map(|index| all[index.min(all.len() - 1)]).collect();
                let last = times[times.len() - 1];
                set(table, "schedule", times);
                producer.start + last
            }
            Arrivals::Poisson(gap) => {
                let what = format!("a gap between messages of {}", producer.name);
                match &slower {
                    Some(gap) => {
                        set(table, "rate", format!("1/{}", gap.typical()));
                        let longest = gap.range().1.as_seconds();
                        self.cuts.push(format!(
                            "{what} is at most {longest:.3}s, so that they meet late faults and starts"
                        ));
                    }
                    None => self.note_tail(what, gap),
                }
                producer.start + slower.as_ref().unwrap_or(gap).range().1.times(count.into())
            }
        }
    }
}
