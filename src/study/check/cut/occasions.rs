//! Makes the copy's few messages meet what befalls the later messages of the design.

use super::Cut;
use crate::design::{Action, Arrivals, Bounds, Design, Producer, When};
use crate::kernel::{Delay, Shape, Time};
use crate::scenario::edit::{self, set};

/// Something that happens once, at a time of its own, to whatever messages are under way.
struct Occasion {
    name: String,
    /// Its position and the latest that it strikes, if it is a fault.
    fault: Option<(usize, Time)>,
    /// At the earliest.
    begins: Time,
    /// At the latest.
    ends: Time,
}

/// The one-off faults, and each start of a part that comes late.
fn occasions(design: &Design, bounds: &Bounds) -> impl Iterator<Item = Occasion> {
    // With any timing, a fault strikes at any time already.
    let faults = design.faults.iter().enumerate().filter(|_| !bounds.any_timing).filter_map(
        |(position, fault)| {
            let When::At(time) = &fault.when else { return None };
            let (begins, latest) = time.range();
            let length = fault.lasts.as_ref().map_or(Time::ZERO, |length| length.range().1);
            Some(Occasion {
                name: format!("the {}", fault.verb),
                fault: Some((position, latest)),
                begins,
                ends: latest + length,
            })
        },
    );
    let consumers = design.consumers.iter().map(|consumer| (&consumer.name, consumer.start));
    let producers = design.producers.iter().map(|producer| (&producer.name, producer.start));
    let starts = consumers.chain(producers).filter(|&(_, start)| start > Time::ZERO);
    faults.chain(starts.map(|(name, start)| Occasion {
        name: format!("the start of {name}"),
        fault: None,
        begins: start,
        ends: start,
    }))
}

/// When the work would be done if every message took its longest, and no two were handled at once.
fn end_of_load(design: &Design) -> Time {
    let last_published = |producer: &Producer| match &producer.arrivals {
        Arrivals::At(times) => times[times.len() - 1],
        _ => producer.start + producer.span(),
    };
    let steps = design.consumers.iter().flat_map(|consumer| consumer.handler.all_steps());
    let waits = steps.map(|step| match step.action {
        Action::Work(ref time) | Action::Defer(ref time) => time.range().1,
        Action::Write { sink } | Action::SkipIfWritten { sink } => {
            design.sinks[sink].latency.range().1
        }
        _ => Time::ZERO,
    });
    let paces = design.consumers.iter().map(|consumer| consumer.pace.unwrap_or_default());
    // Each step makes at most one request, and each consumer two more: to receive and to settle.
    let (round_trip, twice) =
        (design.latency.range().1.times(2), design.latency.range().1.times(4));
    let each = waits
        .map(|wait| wait + round_trip)
        .chain(paces.map(|pace| pace + twice))
        .fold(Time::ZERO, |sum, time| sum + time);
    let starts = design.consumers.iter().map(|consumer| consumer.start);
    design.producers.iter().map(last_published).chain(starts).max().unwrap_or_default()
        + each.times(design.messages())
}

impl Cut<'_> {
    /// A fault that comes after the copy's last message may come at any time before, as it does for
    /// some later message of the design.
    pub(super) fn meet_late_occasions(&mut self, last_published: Time) {
        let late =
            occasions(self.design, self.bounds).filter(|occasion| occasion.begins > last_published);
        let end = end_of_load(self.design);
        for Occasion { name, fault, begins, .. } in late {
            match fault.filter(|_| begins <= end) {
                Some((fault, latest)) => {
                    set(self.fault(fault), "at", edit::range(&Delay::uniform(Time::ZERO, latest)));
                    self.cuts.push(format!(
                        "{name} may come at any time up to {latest}, so that it meets a message"
                    ));
                }
                None => self
                    .out_of_reach
                    .push(format!("{name} at {begins}, unless a message is still under way then")),
            }
        }
    }

    /// The first few messages would be long gone when something befalls the later ones. Random
    /// arrivals can have any gap, so longer gaps add no run that the design lacks.
    pub(super) fn gap_to_meet_occasions(&self, producer: &Producer, count: u32) -> Option<Delay> {
        let Arrivals::Poisson(gap) = &producer.arrivals else { return None };
        let end = producer.start + producer.span();
        let met = occasions(self.design, self.bounds).filter(|occasion| occasion.begins <= end);
        let needed = met.map(|occasion| occasion.ends.min(end)).max()? - producer.start;
        let (mean, longest) = (gap.typical(), gap.range().1);
        (count < producer.messages && needed > longest).then(|| {
            let mean = mean.times(needed.0.div_ceil(longest.0.max(1)));
            Delay::clamped(Shape::Exponential { mean }, None, None)
        })
    }
}
