//! Which of the scenario's faults the copy keeps, and which may strike at any moment.

use toml::Table;

use super::{Cut, counted};
use crate::design::{Bounds, Consumer, Design, FaultClass};
use crate::scenario::edit::{self, set};

/// The faults of these kinds that end a process or freeze it, and mend by themselves.
fn interruptions<'a>(
    design: &'a Design,
    bounds: &'a Bounds,
    target: &'a str,
    can_pause: bool,
) -> impl Iterator<Item = Table> + 'a {
    bounds.kinds.iter().filter(|&&kind| bounds.allows(kind)).filter_map(move |&kind| {
        let length = match kind {
            FaultClass::Crash | FaultClass::Stop => design.platform.restart_delay,
            FaultClass::Pause if can_pause => bounds.pause_for,
            _ => return None,
        };
        Some(edit::inline([(kind.name(), target.into()), ("for", length.into())]))
    })
}

/// Only a buffered producer holds messages that the application takes for sent.
fn of_producers<'a>(design: &'a Design, bounds: &'a Bounds) -> impl Iterator<Item = Table> + 'a {
    let buffered = design.producers.iter().filter(|producer| producer.is_buffered());
    buffered.flat_map(|producer| interruptions(design, bounds, &producer.name, false))
}

/// One replica fewer than `size`, and one more.
fn resizings(
    consumer: &Consumer,
    bounds: &Bounds,
    size: u32,
    most: u32,
) -> impl Iterator<Item = Table> {
    let is_allowed = bounds.allows(FaultClass::Scale) && consumer.autoscale.is_none();
    let sizes = [size.saturating_sub(1), size + 1]
        .into_iter()
        .filter(move |size| is_allowed && (1..=most).contains(size));
    sizes.map(|size| {
        edit::inline([("scale", consumer.name.as_str().into()), ("replicas", size.into())])
    })
}

/// What the bounds let strike, for the design at full size. None has a time yet.
pub fn strikes_at_full_size(design: &Design, bounds: &Bounds) -> Vec<Table> {
    let mut strikes: Vec<Table> = of_producers(design, bounds).collect();
    let mut callers: Vec<String> =
        design.producers.iter().map(|producer| producer.name.clone()).collect();
    for consumer in design.consumers.iter().filter(|consumer| !consumer.is_durable) {
        let any = format!("{}/any", consumer.name);
        strikes.extend(interruptions(design, bounds, &any, true));
        strikes.extend(resizings(consumer, bounds, consumer.replicas, u32::MAX));
        callers.push(any);
    }
    if bounds.allows(FaultClass::LosePacket) {
        strikes.extend(
            callers.into_iter().map(|caller| edit::inline([("lose_reply", caller.into())])),
        );
    }
    strikes
}

impl Cut<'_> {
    /// Other faults may name the replicas and partitions that these add, so they cannot be left out.
    pub(super) fn resize_once(&mut self) {
        for (position, fault) in self.design.faults.iter().enumerate() {
            if fault.new_size.is_some()
                && let Some(gap) = self.fault(position).remove("every")
            {
                set(self.fault(position), "at", gap);
                self.cuts.push(format!("the recurring {} strikes once", fault.verb));
            }
        }
    }

    pub(super) fn strike_replicas(&mut self, consumer: usize, (first, most): (u32, u32)) {
        let (design, bounds, spec) = (self.design, self.bounds, &self.design.consumers[consumer]);
        if spec.is_durable {
            return;
        }
        for replica in 1..=most {
            self.any_moment.extend(interruptions(
                design,
                bounds,
                &format!("{}/{replica}", spec.name),
                true,
            ));
        }
        self.any_moment.extend(resizings(spec, bounds, first, bounds.replicas.max(most)));
    }

    pub(super) fn strike_producers(&mut self) {
        self.any_moment.extend(of_producers(self.design, self.bounds));
    }

    pub(super) fn keep_one_offs(&mut self) {
        let (faults, mut kept) = (&self.design.faults, Vec::new());
        for (fault, written) in
            faults.iter().zip(std::mem::take(edit::list(&mut self.document, "fault")))
        {
            match written.get("every") {
                Some(_) => self.cuts.push(format!("the recurring {} is left out", fault.verb)),
                None => kept.push(written),
            }
        }
        set(&mut self.document, "fault", kept);
        let kinds = self.bounds.kinds.iter().map(|&kind| {
            if kind == FaultClass::Pause {
                format!("pause for {}", self.bounds.pause_for)
            } else {
                kind.name().into()
            }
        });
        self.cuts.push(match (self.bounds.faults, kinds.collect::<Vec<_>>().join(" or ")) {
            (most, kinds) if most > 0 && !kinds.is_empty() => {
                format!("at most {} at any moment ({kinds})", counted(most, "fault"))
            }
            _ => "no faults are added".into(),
        });
    }
}
