//! A share of a scenario's runs, made on one machine and summed up with the others on another.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::finished::{Finished, Packed};
use super::runs::{each_run, tasks};
use super::simulate::simulate;
use super::{Progress, Seeds};

use crate::scenario::{Scenario, edit};

const FORMAT: u32 = 1;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Number `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        numbers
            .filter(|&(index, count)| (1..=count).contains(&index))
            .map(|(index, count)| Self { index, count })
            .ok_or("write it like 2/8, counting from 1")
    }
}

/// `Command` is whatever says how to load the scenario again.
#[derive(Serialize, Deserialize)]
pub struct Part<Command> {
    format: u32,
    version: String,
    pub command: Command,
    /// Of the design points and the seeds.
    fingerprint: String,
    shard: Shard,
    runs: Vec<(usize, u64, Packed)>,
    /// Of the runs.
    checksum: String,
}

fn digest(value: &impl Serialize) -> String {
    format!(
        "{:032x}",
        xxhash_rust::xxh3::xxh3_128(
            &serde_json::to_vec(value).expect("only text is used as a key")
        )
    )
}

fn fingerprint(scenario: &Scenario, seeds: Seeds) -> String {
    let points: Vec<String> = scenario
        .points
        .iter()
        .map(|point| digest(&point.portable_document(&edit::samples)))
        .collect();
    digest(&(points, seeds.first, seeds.count))
}

impl<Command> Part<Command> {
    /// Runs are dealt out in turn, so that slow points are shared too.
    pub fn run(
        scenario: &Scenario,
        seeds: Seeds,
        shard: Shard,
        command: Command,
        progress: Progress,
    ) -> Self {
        let (points, mut runs) = (&scenario.points, Vec::new());
        let own =
            tasks(points.len(), seeds).skip(shard.index as usize - 1).step_by(shard.count as usize);
        let run = |point: usize, world: &_, offset| {
            simulate(&points[point], world, seeds.nth(offset), |ledger| ledger)
        };
        each_run(points, own, &run, progress, &mut |point, offset, books| {
            runs.push((point, offset, Packed::new(books)))
        });
        Self {
            format: FORMAT,
            version: VERSION.into(),
            command,
            fingerprint: fingerprint(scenario, seeds),
            shard,
            checksum: digest(&runs),
            runs,
        }
    }

    /// Each part comes with the name of its file. The error says what is wrong with them.
    pub fn join(
        parts: Vec<(String, Self)>,
        scenario: &Scenario,
        seeds: Seeds,
    ) -> Result<Finished, String> {
        let (wanted, count) =
            (fingerprint(scenario, seeds), parts.first().map_or(0, |(_, part)| part.shard.count));
        let (mut seen, mut finished) = (std::collections::BTreeMap::new(), Finished::default());
        for (name, part) in parts {
            if (part.format, &*part.version) != (FORMAT, VERSION) {
                return Err(format!(
                    "{name} was written by brokerlab {}, and this is {VERSION}",
                    part.version
                ));
            } else if part.fingerprint != wanted || part.shard.count != count {
                return Err(format!(
                    "{name} belongs to another run: the scenario, the seeds or the number of shards differs"
                ));
            } else if part.checksum != digest(&part.runs) {
                return Err(format!("{name} has been changed since it was written"));
            } else if let Some(other) = seen.insert(part.shard.index, name.clone()) {
                return Err(format!(
                    "{other} and {name} are both shard {}/{count}",
                    part.shard.index
                ));
            }
            part.runs.into_iter().for_each(|(point, offset, run)| finished.add(point, offset, run));
        }
        (1..=count)
            .find(|index| !seen.contains_key(index))
            .map_or(Ok(finished), |index| Err(format!("shard {index}/{count} is missing")))
    }
}
