//! `run --shard` and `merge`.

use std::path::Path;

use indicatif::ProgressBar;

use super::arguments::{Input, Merge, Study};
use super::run::conclude;
use super::work::{RUNS_BAR, in_parallel, save, seeds};
use super::{Error, print};
use crate::reading::{Problem, Problems, read_text};
use crate::report::File;
use crate::study::{Part, Shard, Verdict};

const LARGEST_PART: u64 = 16 << 30;

/// The scenario with its changes, and `--seeds`.
type Command = (Input, Option<u32>);

pub fn run(arguments: &Study, shard: Shard) -> Result<Verdict, Error> {
    let scenario = arguments.input.load()?;
    let (seeds, command): (_, Command) =
        (seeds(arguments, &scenario)?, (arguments.input.clone(), arguments.seeds));
    let bar = ProgressBar::new(
        u64::from(seeds.count) * scenario.points.len() as u64 / u64::from(shard.count),
    );
    let part = in_parallel(arguments, bar, RUNS_BAR, |progress| {
        Part::run(&scenario, seeds, shard, command, progress)
    })?;
    scenario.vouch()?;
    let name = format!("shard-{}-of-{}", shard.index, shard.count);
    let json = serde_json::to_vec(&part).map_err(std::io::Error::from)?;
    save(arguments, &name, &[File::new(format!("{name}.json"), json)])?;
    print(&format!("{}.json\n", arguments.folder().join(name).display()))?;
    Ok(Verdict::Pass)
}

fn read(file: &Path) -> Result<(String, Part<Command>), Problems> {
    let name = file.display().to_string();
    let part = serde_json::from_str(&read_text(file, LARGEST_PART).map_err(Problem::new)?)
        .map_err(|error| {
            let what = if error.is_eof() { "is cut short" } else { "is not a part" };
            Problem::new(format!("{name} {what}: {error}"))
                .help("give the files that `run --shard` wrote, and run again what did not finish")
        })?;
    Ok((name, part))
}

pub fn merge(arguments: Merge) -> Result<Verdict, Error> {
    let parts = arguments.parts.iter().map(|file| read(file)).collect::<Result<Vec<_>, _>>()?;
    let (mut input, count) = parts[0].1.command.clone();
    input.changes.allow_exec = arguments.allow_exec;
    let study = Study { input, seeds: count, jobs: None, json: arguments.json, out: arguments.out };
    let scenario = study.input.load()?;
    let finished = Part::join(parts, &scenario, seeds(&study, &scenario)?);
    let finished = finished.map_err(|why| {
        Problems::from(
            Problem::new(why)
                .help("give each part of one run once, and leave the scenario as it was"),
        )
    })?;
    conclude(&study, &scenario, &finished, arguments.junit.as_deref())
}
