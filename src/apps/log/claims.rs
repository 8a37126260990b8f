//! Which partitions a processor claims, given who owns them. Each SDK has its own idea.

use smallvec::SmallVec;

use crate::design::Sharing;
use crate::protocol::Owner;

/// Draws a number below the one given.
type Dice<'a> = &'a mut dyn FnMut(u32) -> u32;

/// The partitions to claim, and whether the processor still has less than its share.
pub fn claims(
    sharing: Sharing,
    is_greedy: bool,
    me: Owner,
    owners: &[Option<Owner>],
    dice: Dice,
) -> (Vec<u16>, bool) {
    let (mut chosen, below_share) = match sharing {
        Sharing::WholeShare => (whole_share(me, owners, dice), false),
        Sharing::StealOne => (steal_one(me, owners, dice), false),
        _ => {
            let Wish { candidates, below_share } = wish(me, owners);
            (some_of(candidates, 1, dice), below_share)
        }
    };
    if !is_greedy {
        chosen = some_of(chosen, 1, dice);
    }
    (chosen, below_share)
}

fn some_of(mut partitions: Vec<u16>, count: usize, dice: Dice) -> Vec<u16> {
    if count >= partitions.len() {
        return partitions;
    }
    (0..count).map(|_| partitions.swap_remove(dice(partitions.len() as u32) as usize)).collect()
}

fn held_by(owner: Option<Owner>, owners: &[Option<Owner>]) -> Vec<u16> {
    (0..)
        .zip(owners)
        .filter(|(_, other)| **other == owner)
        .map(|(partition, _)| partition)
        .collect()
}

/// How many we own, and the other owners with their counts: the largest first, then the first listed.
fn census(me: Owner, owners: &[Option<Owner>]) -> (usize, Vec<(Owner, usize)>) {
    let mut counts = indexmap::IndexMap::new();
    owners.iter().flatten().for_each(|&owner| *counts.entry(owner).or_insert(0) += 1);
    let mine = counts.shift_remove(&me).unwrap_or(0);
    counts.sort_by(|_, first, _, second| second.cmp(first));
    (mine, counts.into_iter().collect())
}

fn whole_share(me: Owner, owners: &[Option<Owner>], dice: Dice) -> Vec<u16> {
    let (mine, others) = census(me, owners);
    let (share, extras) = (owners.len() / (others.len() + 1), owners.len() % (others.len() + 1));
    let above =
        others.iter().filter(|(_, count)| *count > share).count() + usize::from(mine > share);
    let wanted = (share + usize::from(above < extras)).saturating_sub(mine);
    let mut chosen = some_of(held_by(None, owners), wanted, dice);
    for (rank, (owner, count)) in others.into_iter().enumerate() {
        let surplus = count.saturating_sub(share + usize::from(rank < extras));
        chosen.extend(some_of(
            held_by(Some(owner), owners),
            surplus.min(wanted - chosen.len()),
            dice,
        ));
    }
    chosen
}

fn steal_one(me: Owner, owners: &[Option<Owner>], dice: Dice) -> Vec<u16> {
    let ((mine, others), free) = (census(me, owners), held_by(None, owners));
    let processors = others.len() + 1;
    match others.first() {
        Some(&(largest, _)) if free.is_empty() && mine < owners.len() / processors => {
            some_of(held_by(Some(largest), owners), 1, dice)
        }
        _ => some_of(free, owners.len().div_ceil(processors).saturating_sub(mine), dice),
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Wish {
    /// One of these is claimed, at random.
    candidates: Vec<u16>,
    below_share: bool,
}

fn wish(me: Owner, owners: &[Option<Owner>]) -> Wish {
    let mut sorted: SmallVec<[Owner; 32]> = owners.iter().flatten().copied().collect();
    sorted.sort_unstable();
    let count_of = |owner| {
        sorted.partition_point(|&other| other <= owner)
            - sorted.partition_point(|&other| other < owner)
    };
    let (counts, mine) = (|| sorted.chunk_by(Owner::eq).map(<[_]>::len), count_of(me));
    let share = owners.len() / (counts().count() + usize::from(mine == 0));
    let below_share = mine < share;
    if !below_share && (mine > share || counts().any(|count| count < share)) {
        return Wish { candidates: Vec::new(), below_share };
    }
    let those = |wanted: &dyn Fn(Option<usize>) -> bool| -> Vec<u16> {
        (0..)
            .zip(owners)
            .filter(|(_, owner)| wanted(owner.map(count_of)))
            .map(|(partition, _)| partition)
            .collect()
    };
    let preferences: [&dyn Fn(Option<usize>) -> bool; 3] =
        [&|count| count.is_none(), &|count| count > Some(share + 1), &|count| {
            below_share && count == Some(share + 1)
        }];
    Wish {
        candidates: preferences
            .into_iter()
            .map(those)
            .find(|found| !found.is_empty())
            .unwrap_or_default(),
        below_share,
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::SplitMix64;

    use super::*;
    use crate::kernel::NodeId;

    /// One letter per partition names its owner, and a dot is a free one. We are `a`.
    #[test]
    fn claims_follow_the_dotnet_load_balancer() {
        let cases: [(&str, &str, &[u16]); 7] = [
            ("a free partition comes first", "bbb.", &[3]),
            ("below its share it robs the greedy", "bbbb", &[0, 1, 2, 3]),
            ("an even split is left alone", "aabb", &[]),
            ("at its share it takes the remainder", "aabb.", &[4]),
            ("but leaves it to one who has less", "aab.cc.", &[]),
            ("an uneven split within one is left alone", "aabbb", &[]),
            ("below its share it robs those with one extra", "abbbcc", &[1, 2, 3]),
        ];
        let owner = |letter: char| (letter != '.').then_some(Owner::Live(NodeId(letter as u32)));
        for (case, owners, expected) in cases {
            let owners: Vec<_> = owners.chars().map(owner).collect();
            assert_eq!(
                wish(Owner::Live(NodeId('a' as u32)), &owners).candidates,
                expected,
                "{case}"
            );
        }
    }

    #[derive(serde::Deserialize)]
    struct Recorded {
        sdk: String,
        partitions: usize,
        processors: usize,
        strategy: String,
        situation: String,
        interval_s: f64,
        expiry_s: f64,
        trials: u32,
        trials_balanced: u32,
        time_mean_s: Option<f64>,
        time_sd_s: Option<f64>,
        transfers_mean: Option<f64>,
        transfers_sd: Option<f64>,
    }

    /// The time until the partitions are spread evenly, and the transfers, by the method of the recording.
    fn trial(row: &Recorded, rng: &mut SplitMix64) -> Option<[f64; 2]> {
        let (count, interval) = (row.processors, row.interval_s);
        let phases: Vec<f64> = (0..count).map(|_| rng.random_range(0.0..interval)).collect();
        let dead = (row.situation == "die").then(|| rng.random_range(0..count as u32) as usize);
        let founders = if row.situation == "join" { count - 1 } else { count };
        let seeded = |partition| {
            (row.situation != "cold")
                .then(|| (partition % founders, phases[partition % founders] - interval))
        };
        let mut records: Vec<Option<(usize, f64)>> = (0..row.partitions).map(seeded).collect();
        let mut live: Vec<usize> =
            (0..count).filter(|&processor| Some(processor) != dead).collect();
        live.sort_by(|&a, &b| phases[a].total_cmp(&phases[b]));
        let sharing =
            if row.sdk.starts_with("js") { Sharing::WholeShare } else { Sharing::StealOne };
        let (owner, mut transfers) = (|processor| Owner::Live(NodeId(processor as u32)), 0.0);
        for (round, &me) in (0..100).flat_map(|round| live.iter().map(move |me| (round, me))) {
            let now = phases[me] + f64::from(round) * interval;
            let active = |record: &Option<(usize, f64)>| {
                record.filter(|(_, at)| now - at < row.expiry_s).map(|(who, _)| owner(who))
            };
            let owners: Vec<_> = records.iter().map(active).collect();
            let (chosen, _) =
                claims(sharing, row.strategy == "greedy", owner(me), &owners, &mut |below| {
                    rng.random_range(0..below)
                });
            for partition in chosen.into_iter().chain(held_by(Some(owner(me)), &owners)) {
                let before = records[usize::from(partition)].replace((me, now));
                transfers += f64::from(before.is_some_and(|(who, _)| who != me));
            }
            let counts = live
                .iter()
                .map(|&one| records.iter().flatten().filter(|(who, _)| *who == one).count());
            if counts.clone().sum::<usize>() == row.partitions
                && counts.clone().max()? - counts.min()? <= 1
            {
                return Some([now, transfers]);
            }
        }
        None
    }

    #[test]
    fn balancing_matches_what_was_recorded_from_the_javascript_and_python_sdks() {
        const TRIALS: usize = 1500;
        let recorded = include_str!("../../../tests/data/event-hubs-balancing.csv");
        let rows: Vec<Recorded> = csv::Reader::from_reader(recorded.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
        assert_eq!(rows.len(), 48);
        for row in rows {
            let name = format!(
                "{} {} {} {}/{}",
                row.sdk, row.strategy, row.situation, row.partitions, row.processors
            );
            let rng = &mut SplitMix64::seed_from_u64(1);
            let balanced: Vec<[f64; 2]> = (0..TRIALS).filter_map(|_| trial(&row, rng)).collect();
            assert_eq!(
                balanced.len(),
                if row.trials_balanced == row.trials { TRIALS } else { 0 },
                "{name}"
            );
            let expected =
                [row.time_mean_s.zip(row.time_sd_s), row.transfers_mean.zip(row.transfers_sd)];
            for (figure, (mean, deviation)) in expected.into_iter().flatten().enumerate() {
                let measured =
                    balanced.iter().map(|trial| trial[figure]).sum::<f64>() / TRIALS as f64;
                assert!(
                    (measured - mean).abs() <= 4.0 * deviation / f64::from(row.trials).sqrt(),
                    "{name}: {measured}, not {mean}"
                );
            }
        }
    }
}
