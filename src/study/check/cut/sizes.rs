//! How many replicas, calls and partitions the copy has, and the limits that it is too small to reach.

use std::collections::BTreeSet;

use super::{Cut, counted};
use crate::design::{FaultClass, Intake, Victim, Which};
use crate::scenario::edit::{self, set};

impl Cut<'_> {
    /// Returns how many it starts with, and the most that it has.
    pub(super) fn replicas(&mut self, consumer: usize) -> (u32, u32) {
        let (design, spec) = (self.design, &self.design.consumers[consumer]);
        let named = design.faults.iter().filter_map(|fault| match fault.replicas() {
            Some((struck, Which::One(replica))) if struck == consumer => Some(replica + 1),
            _ => None,
        });
        let (before, most) =
            (design.most_replicas(consumer), named.fold(self.bounds.replicas, u32::max));
        let scaled = design.faults.iter().enumerate().filter_map(|(position, fault)| {
            Some((position, fault.resizes(Victim::Fleet(consumer))?))
        });
        // Sizes keep their order as far as they can, so that scaling still moves something.
        let sizes: BTreeSet<u32> =
            scaled.clone().map(|(_, size)| size).chain([spec.replicas, before]).collect();
        let cut = |size: u32| {
            most.saturating_sub(sizes.range(size + 1..).count() as u32).max(1).min(size)
        };
        if before > most {
            scaled.for_each(|(position, size)| set(self.fault(position), "replicas", cut(size)));
            set(self.consumer(consumer), "replicas", cut(spec.replicas));
            self.cuts.push(format!("{} has {} of {before}", spec.name, counted(most, "replica")));
        }
        let first = if before > most { cut(spec.replicas) } else { spec.replicas };
        if let Some(autoscale) = &spec.autoscale {
            let sizes = [
                ("min", autoscale.min.min(first)),
                ("max", autoscale.max.min(most)),
                ("target", 1),
            ];
            sizes.into_iter().for_each(|(key, size)| {
                set(edit::table(self.consumer(consumer), &["autoscale"]), key, size)
            });
            self.cuts.extend(
                (autoscale.target > 1)
                    .then(|| format!("{} is scaled to a replica for each message", spec.name)),
            );
        }
        (first, before.min(most))
    }

    pub(super) fn concurrency(&mut self, consumer: usize, messages: u32) {
        let (spec, most) = (&self.design.consumers[consumer], self.bounds.concurrency);
        let calls = match &spec.intake {
            Intake::Lease(lease) => lease.concurrency,
            Intake::Poll(poll) => (poll.per_get + poll.refill_at) / spec.batch,
            Intake::Push(push) => {
                return self.out_of_reach.extend(
                    (push.concurrency >= Some(messages))
                        .then(|| format!("the concurrency of {}", spec.name)),
                );
            }
            Intake::Log(_) => return,
        };
        if calls > most {
            self.consumer(consumer).remove("per_poll");
            set(self.consumer(consumer), "concurrency", most);
            self.cuts.push(format!(
                "{} runs {} at once, not {calls}",
                spec.name,
                counted(most, "call")
            ));
        }
    }

    pub(super) fn services(&mut self) {
        let design = self.design;
        for (position, service) in design.services.iter().enumerate() {
            if !service.quotas.is_empty() && !self.bounds.allows(FaultClass::Throttle) {
                self.out_of_reach.push(format!("the throughput limit of {}", service.name));
            }
            let readers = design.consumers.iter().filter(|consumer| {
                consumer.source.is_some_and(|source| source.service == position)
            });
            let stored = readers.flat_map(|consumer| {
                if let Intake::Log(log) = &consumer.intake {
                    &log.stored_checkpoints[..]
                } else {
                    &[]
                }
            });
            let named = stored.map(|&(partition, _)| u32::from(partition) + 1).max().unwrap_or(1);
            let (before, most) =
                (design.most_partitions(position), self.bounds.partitions.max(named));
            let Some(log) = service.log.as_ref().filter(|_| before > most) else { continue };
            let first = log.partitions.min(most - u32::from(log.partitions < before)).max(named);
            set(edit::table(&mut self.document, &edit::service_path(service)), "partitions", first);
            for (fault, spec) in design.faults.iter().enumerate() {
                if spec.resizes(Victim::Partitions(position)).is_some() {
                    set(self.fault(fault), "partitions", most);
                }
            }
            self.cuts.push(format!(
                "{} has {} of {before}",
                service.name,
                counted(most, "partition")
            ));
        }
    }

    pub(super) fn sinks(&mut self, messages: u32) {
        for sink in &self.design.sinks {
            let limits = [
                ("max_concurrent", sink.max_concurrent),
                ("rate_limit", sink.rate_limit.map(|limit| limit.requests)),
                ("protection limits", sink.protection.and(Some(messages))),
            ];
            let unreached = limits.into_iter().filter(|&(_, limit)| limit >= Some(messages));
            self.out_of_reach
                .extend(unreached.map(|(key, _)| format!("the {key} of {}", sink.name)));
        }
    }
}
