//! Sharing out partitions through ownership records: list, claim and renew, tick after tick.

use std::collections::BTreeSet;

use super::claims::claims;
use super::{settings, store};
use crate::apps::host::Host;
use crate::design::{Balancing, Sharing};
use crate::kernel::{Label, TimerId};
use crate::protocol::{Body, Call, Io, Owner, Swap, Timer, purpose};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Balancer {
    pub owned: BTreeSet<u16>,
    phase: Phase,
    tick_timer: TimerId,
    /// The cycle took longer than the interval, so the next begins at once.
    overdue: bool,
    /// It tried a claim, or still has less than its share.
    hungry: bool,
    /// For an SDK that never looks again: how many partitions there were at first.
    known_partitions: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Resting,
    Renewing,
    Listing,
    Claiming,
    Releasing,
    Released,
}

/// The others list first, and renew along with their claims.
fn renews_first(host: &Host<impl Io>) -> bool {
    matches!(settings(host).sharing, Sharing::OneClaimPerTick { .. })
}

impl Balancer {
    pub fn tick(&mut self, host: &mut Host<impl Io>) {
        if host.stopping {
            return;
        } else if self.phase != Phase::Resting {
            self.overdue = true;
            return;
        }
        self.tick_timer = super::schedule_tick(host);
        if self.owned.is_empty() || !renews_first(host) {
            self.list(host);
        } else {
            self.swap(host, Phase::Renewing, Swap::Renew, self.owned.iter().copied().collect());
        }
    }

    /// Says whether the cycle is over. One that fails is given up until the next tick.
    pub fn on_reply(
        &mut self,
        host: &mut Host<impl Io>,
        reply: Body,
        is_read: impl Fn(u16) -> bool,
    ) -> bool {
        match (self.phase, reply) {
            (Phase::Releasing, _) => self.phase = Phase::Released,
            (Phase::Renewing, Body::Swapped(kept)) => {
                if !self.owned.iter().eq(kept.iter()) {
                    self.owned = kept.iter().copied().collect();
                }
                self.list(host);
            }
            (Phase::Listing, Body::Owners(owners)) if !host.stopping => {
                return self.on_listing(host, &owners, is_read);
            }
            (Phase::Claiming, Body::Swapped(won)) => {
                self.owned.extend(won.iter());
                return true;
            }
            _ => return true,
        }
        false
    }

    fn on_listing(
        &mut self,
        host: &mut Host<impl Io>,
        mut owners: &[Option<Owner>],
        is_read: impl Fn(u16) -> bool,
    ) -> bool {
        let (settings, me) = (settings(host), Owner::Live(host.me.node));
        if !settings.sees_new_partitions {
            owners = &owners[..*self.known_partitions.get_or_insert(owners.len())];
        }
        for (partition, owner) in (0..).zip(owners) {
            match *owner {
                Some(owner) if owner == me => _ = self.owned.insert(partition),
                None if renews_first(host) => {}
                _ => _ = self.owned.remove(&partition),
            }
        }
        let (label, is_greedy) =
            (Label::new(host.part(), purpose::PARTITION), settings.balancing == Balancing::Greedy);
        let (mut wanted, below_share) =
            claims(settings.sharing, is_greedy, me, owners, &mut |count| {
                host.env.pick(label, count)
            });
        self.hungry = below_share || !wanted.is_empty();
        if !renews_first(host) {
            // A record that is not renewed stays ours until it expires, and its partition unread.
            wanted.extend(std::mem::take(&mut self.owned).into_iter().filter(|&partition| {
                settings.sharing != Sharing::WholeShare || is_read(partition)
            }));
        }
        let is_over = wanted.is_empty();
        if !is_over {
            self.swap(host, Phase::Claiming, Swap::Claim, wanted);
        }
        is_over
    }

    /// Gives one partition up, and waits for no answer.
    pub fn give_up(&mut self, host: &mut Host<impl Io>, partition: u16) {
        self.owned.remove(&partition);
        host.env.post(
            store(host),
            Call::None,
            Body::Swap { feed: host.feed(), swap: Swap::Release, partitions: [partition].into() },
        );
    }

    pub fn rest(&mut self, host: &mut Host<impl Io>) {
        self.phase = Phase::Resting;
        let (settings, hungry) = (settings(host), std::mem::take(&mut self.hungry));
        if std::mem::take(&mut self.overdue) {
            self.tick(host);
        } else if hungry
            && settings.balancing == Balancing::Greedy
            && let Sharing::OneClaimPerTick { hurry } = settings.sharing
        {
            host.env.cancel_timer(Timer::Tick, self.tick_timer);
            self.tick_timer = host.env.set_timer(Timer::Tick, hurry);
        }
    }

    /// Frees the partitions for the others' next tick, once any cycle under way is over.
    pub fn release(&mut self, host: &mut Host<impl Io>) {
        if self.phase == Phase::Resting {
            self.swap(host, Phase::Releasing, Swap::Release, self.owned.iter().copied().collect());
        }
    }

    pub fn has_released(&self) -> bool {
        self.phase == Phase::Released
    }

    fn list(&mut self, host: &mut Host<impl Io>) {
        self.phase = Phase::Listing;
        host.env.post(store(host), Call::Balance, Body::ListOwners { feed: host.feed() });
    }

    fn swap(&mut self, host: &mut Host<impl Io>, phase: Phase, swap: Swap, partitions: Vec<u16>) {
        self.phase = phase;
        host.env.post(
            store(host),
            Call::Balance,
            Body::Swap { feed: host.feed(), swap, partitions: partitions.into() },
        );
    }
}
