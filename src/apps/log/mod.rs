//! The intake of an event processor: a balancer wins partitions, and a pump reads each of them.

mod balancer;
mod checkpointing;
mod claims;
mod member;
mod pump;

use std::collections::BTreeMap;

use balancer::Balancer;
use member::Member;
use pump::Pump;

use super::host::Host;
use super::replica::Intake;
use super::run::{Progress, Run};
use crate::design::{self, Message, OnFailure, Sharing};
use crate::kernel::{Label, NodeId, TimerId, Unseen};
use crate::protocol::{Body, Call, Cause, Io, Timer, purpose};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LogIntake {
    balancer: Balancer,
    /// Takes the place of the balancer for a Kafka consumer.
    member: Member,
    pumps: BTreeMap<u16, Box<Pump>>,
    /// Why the pump of a partition that is still owned has failed.
    failures: Unseen<BTreeMap<u16, Cause>>,
}

#[inline]
fn settings<'a, E>(host: &Host<'a, E>) -> &'a design::LogIntake {
    match &host.spec.intake {
        design::Intake::Log(settings) => settings,
        _ => unreachable!("the intake was chosen by these settings"),
    }
}

fn store(host: &Host<impl Io>) -> NodeId {
    host.plan.store_node(host.source())
}

fn is_in_group(host: &Host<impl Io>) -> bool {
    matches!(settings(host).sharing, Sharing::Group { .. })
}

fn schedule_tick(host: &mut Host<impl Io>) -> TimerId {
    host.env.draw_timer(Timer::Tick, &settings(host).tick, Label::new(host.part(), purpose::TICK))
}

impl Intake for LogIntake {
    fn start(&mut self, host: &mut Host<impl Io>) {
        self.on_timer(host, Timer::Tick);
    }

    fn stop(&mut self, host: &mut Host<impl Io>, _: Option<u16>) {
        for partition in self.pumps.keys().copied().collect::<Vec<_>>() {
            self.drive(host, partition, Pump::cancel);
        }
        self.release_if_drained(host);
    }

    fn has_stopped(&self) -> bool {
        self.balancer.has_released() || self.member == Member::Left
    }

    fn on_death(&self, host: &mut Host<impl Io>) {
        self.pumps.values().filter_map(|pump| pump.run()).for_each(|run| run.on_death(host));
    }

    fn on_packet(&mut self, host: &mut Host<impl Io>, call: Call, body: Body) {
        match call {
            Call::Fetch(partition)
            | Call::LoadCheckpoint(partition)
            | Call::SaveCheckpoint(partition) => {
                self.drive(host, partition, |pump, host| pump.on_reply(host, call, body));
            }
            Call::None => {}
            _ if is_in_group(host) => {
                if let Some(partitions) = self.member.on_reply(call, body) {
                    self.balancer.owned = partitions.into_iter().collect();
                }
                self.follow_ownership(host);
                self.release_if_drained(host);
            }
            _ => {
                if self
                    .balancer
                    .on_reply(host, body, |partition| self.pumps.contains_key(&partition))
                {
                    self.follow_ownership(host);
                    self.balancer.rest(host);
                }
                self.release_if_drained(host);
            }
        }
    }

    fn on_timer(&mut self, host: &mut Host<impl Io>, timer: Timer) {
        match timer {
            Timer::Retry(
                Call::Fetch(partition)
                | Call::LoadCheckpoint(partition)
                | Call::SaveCheckpoint(partition),
            )
            | Timer::CheckpointDue(partition)
            | Timer::Flush(partition)
            | Timer::Rerun(partition) => {
                self.drive(host, partition, |pump, host| pump.on_timer(host, timer))
            }
            Timer::PollInterval(_) => {
                self.member.drop_out(host);
                self.balancer.owned.clear();
                self.follow_ownership(host);
            }
            _ if is_in_group(host) => {
                self.member.tick(host);
                self.release_if_drained(host);
            }
            _ => self.balancer.tick(host),
        }
    }

    fn on_timeout(&mut self, host: &mut Host<impl Io>, slot: u32) {
        self.pumps.get_mut(&(slot as u16)).into_iter().for_each(|pump| pump.on_timeout(host));
    }

    fn run(&mut self, slot: u32) -> &mut Run {
        self.pumps
            .get_mut(&(slot as u16))
            .and_then(|pump| pump.run_mut())
            .expect("only a running call waits for something")
    }

    fn proceed(&mut self, host: &mut Host<impl Io>, slot: u32, progress: Progress) {
        self.drive(host, slot as u16, |pump, host| pump.proceed(host, progress));
    }

    fn held(&self, visit: &mut impl FnMut(Message)) {
        self.pumps.values().for_each(|pump| pump.held(visit));
    }
}

impl LogIntake {
    fn drive<E: Io>(
        &mut self,
        host: &mut Host<E>,
        partition: u16,
        act: impl FnOnce(&mut Pump, &mut Host<E>),
    ) {
        let Some(pump) = self.pumps.get_mut(&partition) else { return };
        act(pump, host);
        if pump.advance(host) == pump::State::Closed {
            if pump.threw && settings(host).on_failure == OnFailure::Release {
                self.balancer.give_up(host, partition);
            }
            self.failures.0.extend(pump.failure().map(|cause| (partition, cause)));
            self.pumps.remove(&partition);
            self.release_if_drained(host);
        }
    }

    /// Stops the pumps of lost partitions, and starts those of new ones and those that failed.
    fn follow_ownership(&mut self, host: &mut Host<impl Io>) {
        let lost: Vec<u16> = self
            .pumps
            .keys()
            .copied()
            .filter(|partition| !self.balancer.owned.contains(partition))
            .collect();
        for partition in lost {
            self.drive(host, partition, Pump::cancel);
        }

        let is_running = !host.stopping;
        for &partition in self.balancer.owned.iter().filter(|_| is_running) {
            self.pumps.entry(partition).or_insert_with(|| {
                Box::new(Pump::open(host, partition, self.failures.0.get(&partition).copied()))
            });
        }
        self.failures.0.clear();
    }

    fn release_if_drained(&mut self, host: &mut Host<impl Io>) {
        if self.pumps.is_empty() && is_in_group(host) {
            self.member.on_drained(host);
        } else if self.pumps.is_empty() && host.stopping {
            self.balancer.release(host);
        }
    }
}
