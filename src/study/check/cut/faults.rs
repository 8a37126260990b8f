//! Which of the scenario's faults the copy keeps, and which may strike at any moment.

use toml::Table;

use super::{Cut, counted};
use crate::design::{FaultClass, FaultKind};
use crate::kernel::Time;
use crate::scenario::edit::{self, set};

fn lasting(kind: FaultClass, target: String, length: Time) -> Table {
    edit::inline([(kind.name(), target.into()), ("for", length.into())])
}

impl Cut<'_> {
    /// Other faults may name the replicas and partitions that these add, so they cannot be left out.
    pub(super) fn resize_once(&mut self) {
        for (position, fault) in self.design.faults.iter().enumerate() {
            if matches!(fault.kind, FaultKind::Scale { .. } | FaultKind::AddPartitions { .. })
                && let Some(gap) = self.fault(position).remove("every")
            {
                set(self.fault(position), "at", gap);
                self.cuts.push(format!("the recurring {} strikes once", fault.kind.verb()));
            }
        }
    }

    pub(super) fn strike_replicas(&mut self, consumer: usize, (first, most): (u32, u32)) {
        let (spec, restart) =
            (&self.design.consumers[consumer], self.design.platform.restart_delay);
        for &kind in self.bounds.kinds.iter().filter(|_| !spec.is_durable && self.bounds.faults > 0)
        {
            let replicas = (1..=most).map(|replica| format!("{}/{replica}", spec.name));
            match kind {
                FaultClass::Crash | FaultClass::Stop => {
                    self.any_moment.extend(replicas.map(|replica| lasting(kind, replica, restart)))
                }
                FaultClass::Pause => self
                    .any_moment
                    .extend(replicas.map(|replica| lasting(kind, replica, self.bounds.pause_for))),
                FaultClass::Scale if spec.autoscale.is_none() => {
                    let sizes = [first.saturating_sub(1), first + 1]
                        .into_iter()
                        .filter(|size| (1..=self.bounds.replicas.max(most)).contains(size));
                    self.any_moment.extend(sizes.map(|size| {
                        edit::inline([
                            ("scale", spec.name.as_str().into()),
                            ("replicas", size.into()),
                        ])
                    }));
                }
                FaultClass::Scale | FaultClass::LosePacket | FaultClass::Throttle => {}
            }
        }
    }

    /// Only a buffered producer holds messages that the application takes for sent.
    pub(super) fn strike_producers(&mut self) {
        let restart = self.design.platform.restart_delay;
        let is_ending = |kind: &&FaultClass| matches!(kind, FaultClass::Crash | FaultClass::Stop);
        let endings = self.bounds.kinds.iter().filter(is_ending).filter(|_| self.bounds.faults > 0);
        for producer in self.design.producers.iter().filter(|producer| producer.is_buffered()) {
            self.any_moment
                .extend(endings.clone().map(|&kind| lasting(kind, producer.name.clone(), restart)));
        }
    }

    pub(super) fn keep_one_offs(&mut self) {
        let (faults, mut kept) = (&self.design.faults, Vec::new());
        for (fault, written) in
            faults.iter().zip(std::mem::take(edit::list(&mut self.document, "fault")))
        {
            match written.get("every") {
                Some(_) => {
                    self.cuts.push(format!("the recurring {} is left out", fault.kind.verb()))
                }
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
