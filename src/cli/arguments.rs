//! The commands and their options, as `--help` shows them.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, value_parser};

use serde::{Deserialize, Serialize};

use super::remark;
use crate::code::Runtime;
use crate::reading::{Problems, units};
use crate::scenario::{MOST_SEEDS, Scenario, Selection};
use crate::study::Shard;

/// Simulates and model-checks designs built on Event Grid, Event Hubs, Service Bus and Storage Queues.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 every expectation holds, 1 one is broken, 2 bad input, 3 inconclusive."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Simulate every design point, compare them and write a report
    #[command(
        after_help = "Examples:\n  brokerlab run orders.toml\n  brokerlab run orders.toml --set consumer.writer.replicas=4 --seeds 1000 --json"
    )]
    Run {
        #[command(flatten)]
        study: Study,
        /// Also write the expectations as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
        /// Make only this share of the runs, and write it for `merge`
        #[arg(long, value_name = "I/N", conflicts_with_all = ["json", "junit"])]
        shard: Option<Shard>,
    },
    /// Turn the parts that `run --shard` wrote into the result of the whole run
    #[command(after_help = "Example:\n  brokerlab merge reports/orders/shard-*.json")]
    Merge(Merge),
    /// Decide whether messages can ever be lost, duplicated, reordered, dead-lettered or stuck
    #[command(
        after_help = "Examples:\n  brokerlab check orders.toml\n  brokerlab check orders.toml --set check.faults=2 --set check.messages=3"
    )]
    Check(Study),
    /// Tell what happened in one run
    #[command(
        after_help = "Examples:\n  brokerlab explain orders.toml --seed 7\n  brokerlab explain orders.toml --message api/17 --svg story.svg"
    )]
    Explain {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        telling: Telling,
    },
    /// Run a trace again and tell it; exit 1 if its violation still shows
    #[command(
        after_help = "Examples:\n  brokerlab replay reports/orders/duplicates.json\n  brokerlab replay duplicates.json --set service_bus.orders.lock_duration=2m"
    )]
    Replay {
        /// A .json file that `run` or `check` wrote
        trace: PathBuf,
        #[command(flatten)]
        changes: Changes,
        #[command(flatten)]
        telling: Telling,
    },
    /// Find changes that make the broken expectations hold, and print each as a diff
    #[command(after_help = "Examples:
  brokerlab advise orders.toml
  brokerlab advise orders.toml --set 'expect.latency_p99=< 5s'
  brokerlab advise incident.toml --variant before --goal-of after")]
    Advise(Advise),
    /// Write a starter scenario, or a shipped experiment, into this folder
    #[command(after_help = "Examples:
  brokerlab init
  brokerlab init --list
  brokerlab init audit-log")]
    Init {
        /// The experiment [default: a starter, as scenario.toml]
        name: Option<String>,
        /// List the experiments
        #[arg(long, conflicts_with = "name")]
        list: bool,
    },
    /// Print a scenario made from ARM templates, Terraform's JSON, host.json or an emulator's Config.json
    #[command(after_help = "Examples:
  brokerlab import main.json main.parameters.json host.json > orders.toml
  terraform show -json plan.out > plan.json && brokerlab import plan.json > orders.toml
  brokerlab import Config.json > local.toml")]
    Import {
        /// The files, in any order
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print the JSON Schema of a scenario, with which editors complete and validate it
    #[command(after_help = "Example:
  brokerlab schema > brokerlab.schema.json
  Then begin a scenario with the line: #:schema ./brokerlab.schema.json")]
    Schema,
    /// Print the completions for a shell
    #[command(after_help = "Examples:
  source <(brokerlab completions bash)
  brokerlab completions powershell | Out-String | Invoke-Expression")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone, Serialize, Deserialize)]
pub struct Input {
    /// The scenario
    pub file: PathBuf,
    #[command(flatten)]
    pub changes: Changes,
    /// The first seed
    #[arg(long, value_name = "S", default_value_t = 1)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Study {
    #[command(flatten)]
    pub input: Input,
    /// Runs per design point [default: the scenario's, or 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_SEEDS)))]
    pub seeds: Option<u32>,
    /// Threads to use, which never changes a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Print JSON and nothing else
    #[arg(long)]
    pub json: bool,
    /// Where files go [default: reports/NAME, for NAME.toml]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args, Clone, Serialize, Deserialize)]
pub struct Changes {
    /// Change a setting, such as consumer.writer.replicas=4
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub sets: Vec<String>,
    /// Keep only this variant
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// Let the file start the programs that it names as handlers
    #[arg(long)]
    #[serde(skip)]
    pub allow_exec: bool,
}

#[derive(Args)]
pub struct Telling {
    /// Follow one message, such as api/17
    #[arg(long, value_name = "PRODUCER/NUMBER")]
    pub message: Option<String>,
    /// Print the whole history as CSV: time, node, event, message, detail
    #[arg(long, conflicts_with_all = ["mermaid", "svg"])]
    pub csv: bool,
    /// Print the sequence diagram as Mermaid, for a pull request
    #[arg(long)]
    pub mermaid: bool,
    /// Also draw the sequence diagram into this file
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
}

impl Changes {
    pub fn selection(&self) -> Selection {
        Selection { sets: self.sets.clone(), variants: self.variants.clone() }
    }

    pub fn runtime(&self) -> Runtime {
        Runtime::new(self.allow_exec, Default::default())
    }
}

#[derive(Args)]
pub struct Advise {
    #[command(flatten)]
    pub study: Study,
    /// Aim for the expectations of this variant, in place of each design's own
    #[arg(long, value_name = "VARIANT")]
    pub goal_of: Option<String>,
    /// How long `check` may search for each fix; 0s leaves it out
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = duration)]
    pub check_for: Duration,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = units::duration(text).ok_or("write a duration with its unit, such as 10s")?;
    Ok(Duration::from_nanos(time.0))
}

#[derive(Args)]
pub struct Merge {
    /// Every part. The scenario must be where it was for them
    #[arg(required = true)]
    pub parts: Vec<PathBuf>,
    /// Print JSON and nothing else
    #[arg(long)]
    pub json: bool,
    /// Where files go [default: reports/NAME, for NAME.toml]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Also write the expectations as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Let the scenario start the programs that it names as handlers
    #[arg(long)]
    pub allow_exec: bool,
}

impl Input {
    pub fn load(&self) -> Result<Scenario, Problems> {
        let scenario =
            Scenario::load_with(&self.changes.runtime(), &self.file, &self.changes.selection())?;
        scenario.warnings.iter().for_each(|warning| remark(&format!("warning: {warning}")));
        Ok(scenario)
    }
}

impl Study {
    pub fn folder(&self) -> PathBuf {
        let stem = self
            .input
            .file
            .file_stem()
            .filter(|stem| *stem != ".." && *stem != ".")
            .unwrap_or("scenario".as_ref());
        self.out.clone().unwrap_or_else(|| PathBuf::from("reports").join(stem))
    }

    /// The command without what cannot change the results.
    pub fn reproduction(&self, command: &str) -> String {
        let input = &self.input;
        let options = (input.changes.variants.iter().map(|name| ("--variant", name.clone())))
            .chain(input.changes.sets.iter().map(|set| ("--set", set.clone())))
            .chain(self.seeds.map(|seeds| ("--seeds", seeds.to_string())))
            .chain((input.seed != 1).then(|| ("--seed", input.seed.to_string())));
        let words: Vec<String> =
            ["brokerlab".into(), command.into(), input.file.display().to_string()]
                .into_iter()
                .chain(options.flat_map(|(option, value)| [option.into(), value]))
                .chain(input.changes.allow_exec.then(|| "--allow-exec".into()))
                .collect();
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}
