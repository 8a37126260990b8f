//! What a test learns from running, checking or replaying a scenario.

use std::fmt;
use std::path::{Path, PathBuf};

use super::Error;
use crate::design::Metric;
use crate::report::story::Story;
use crate::report::{self, Block, File, terminal};
use crate::study::{self, Account, Breach, Decision, Luck, Stage, Trace, Verdict};

#[derive(Clone)]
struct Findings {
    verdict: Verdict,
    words: String,
    trace: Option<PathBuf>,
}

/// The result of [`Scenario::run`](crate::Scenario::run). It displays as the command prints it.
#[derive(Clone)]
pub struct Runs {
    findings: Findings,
    /// Of each run of each design.
    metrics: Vec<crate::ledger::Metrics>,
}

/// The result of [`Scenario::check`](crate::Scenario::check). It displays as the command prints it.
#[derive(Clone)]
pub struct Checks {
    findings: Findings,
    /// Of each guarantee of each design.
    answers: Vec<(Metric, Option<bool>)>,
}

/// The result of [`Scenario::replay`](crate::Scenario::replay). It displays as the story of the run.
#[derive(Clone)]
pub struct Replay {
    findings: Findings,
}

macro_rules! with_findings {
    ($($result:ty),*) => {$(
        impl $result {
            /// How the scenario's expectations fared, at their worst.
            pub fn verdict(&self) -> Verdict {
                self.findings.verdict
            }

            /// Panics unless the verdict is [`Verdict::Pass`], with the story and how to replay it.
            #[track_caller]
            pub fn assert_passed(&self) {
                assert!(self.verdict() == Verdict::Pass, "\n{self}");
            }
        }

        impl fmt::Display for $result {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.findings.words)
            }
        }

        impl fmt::Debug for $result {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

with_findings!(Runs, Checks, Replay);

impl Findings {
    /// `trace` is that of the story among the blocks.
    fn new(verdict: Verdict, blocks: Vec<Block>, trace: Option<PathBuf>) -> Self {
        let is_advice = |block: &Block| matches!(block, Block::Command(_));
        let blocks: Vec<Block> = blocks.into_iter().filter(|block| !is_advice(block)).collect();
        let mut words = anstream::adapter::strip_str(&terminal::render(&blocks)).to_string();
        if let Some(trace) = &trace {
            words += &format!(
                "\nTo see this run again, end the test's scenario with .replay({trace:?})\n"
            );
        }
        Self { verdict, words, trace }
    }
}

/// Named after the traces and the test, so that tests that run at once keep out of each other's way.
fn folder<'a>(traces: impl Iterator<Item = &'a Trace>) -> PathBuf {
    let test = std::thread::current().name().map(String::from);
    let hash = xxhash_rust::xxh3::xxh3_64(
        traces.map(Trace::to_json).chain(test).collect::<String>().as_bytes(),
    );
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    Path::new(&target).join("brokerlab").join(format!("{hash:016x}"))
}

/// Writes nothing unless something went wrong.
fn save(folder: &Path, command: &str, files: &[File]) -> Result<(), Error> {
    if files.is_empty() {
        return Ok(());
    }
    report::save(folder, command, files)
        .map_err(|error| Error(format!("cannot write to {}: {error}", folder.display())))
}

/// The trace that the story among the blocks is of.
fn told_trace(blocks: &[Block]) -> Option<PathBuf> {
    blocks.iter().rev().find_map(|block| match block {
        Block::Command(replay) => shlex::split(replay)?
            .into_iter()
            .find(|word| word.ends_with(".json"))
            .map(PathBuf::from),
        _ => None,
    })
}

impl Runs {
    pub(super) fn new(runs: &study::Runs, breaches: &[Breach]) -> Result<Self, Error> {
        let folder = folder(breaches.iter().map(|breach| &breach.trace));
        save(&folder, "run", &breaches.iter().map(|breach| breach.file(runs)).collect::<Vec<_>>())?;
        let story = breaches
            .first()
            .map(|breach| breach.story(runs, &folder.to_string_lossy()))
            .unwrap_or_default();
        let trace = told_trace(&story);
        let all = runs.points.iter().flat_map(|point| &point.runs);
        Ok(Self {
            findings: Findings::new(
                runs.verdict(),
                [report::run_summary(runs), story].concat(),
                trace,
            ),
            metrics: all.map(|(_, metrics)| metrics.clone()).collect(),
        })
    }

    /// The metric of each run that has it, design by design and seed by seed. Times are in seconds.
    pub fn values(&self, metric: Metric) -> impl Iterator<Item = f64> {
        self.metrics.iter().filter_map(move |metrics| metrics.get(metric))
    }

    /// The greatest of [`Runs::values`].
    pub fn max(&self, metric: Metric) -> Option<f64> {
        self.values(metric).reduce(f64::max)
    }

    /// The mean of [`Runs::values`].
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        let count = self.values(metric).count();
        (count > 0).then(|| self.values(metric).sum::<f64>() / count as f64)
    }

    /// The file with a run that breaks an expectation, if some run does.
    pub fn trace(&self) -> Option<&Path> {
        self.findings.trace.as_deref()
    }
}

impl Checks {
    pub(super) fn new(checks: &study::Checks) -> Result<Self, Error> {
        let guarantees = || checks.points.iter().flat_map(|point| &point.guarantees);
        let by_sink =
            checks.points.iter().flat_map(|point| &point.by_sink).map(|(_, guarantee)| guarantee);
        let traces =
            guarantees().chain(by_sink).filter_map(|guarantee| match &guarantee.decision {
                Decision::Violated { trace, .. } => Some(trace),
                _ => None,
            });
        let traces: Vec<&Trace> = traces.collect();
        let folder = folder(traces.iter().copied());
        let name = folder.to_string_lossy();
        if !traces.is_empty() {
            save(&folder, "check", &report::checks::check_files(checks, &name))?;
        }
        let answer = |guarantee: &study::Guarantee| match guarantee.decision {
            Decision::Holds => (guarantee.metric, Some(false)),
            Decision::Violated { .. } => (guarantee.metric, Some(true)),
            Decision::Inconclusive(_) => (guarantee.metric, None),
        };
        let blocks = report::checks::check_summary(checks, &name);
        let trace = told_trace(&blocks);
        Ok(Self {
            findings: Findings::new(checks.verdict(), blocks, trace),
            answers: guarantees().map(answer).collect(),
        })
    }

    /// Whether the metric can rise above zero in some design, within the bounds of the search.
    ///
    /// `None` if the search was inconclusive, or the metric is none of `Lost`, `Duplicates`,
    /// `Reordered`, `DeadLettered` and `Pending`.
    pub fn can_happen(&self, metric: Metric) -> Option<bool> {
        let answers =
            self.answers.iter().filter(|(own, _)| *own == metric).map(|&(_, answer)| answer);
        answers.max_by_key(|answer| answer.map_or(1, |can| 2 * u8::from(can)))?
    }

    /// The file with a run that breaks an expectation, if some run does.
    pub fn trace(&self) -> Option<&Path> {
        self.findings.trace.as_deref()
    }
}

impl Replay {
    pub(super) fn new(stage: &Stage, luck: &Luck) -> Result<Self, Error> {
        let account = Account::of(stage, luck, Story::focus(stage));
        stage.point.vouch().map_err(Error::of)?;
        let story = Story::new(&stage.world.plan, &account);
        let remarks = story
            .divergence(None, &account.played.unused)
            .into_iter()
            .chain(account.played.books.clone().err());
        let blocks = story.words().into_iter().chain(remarks.map(Block::Paragraph)).collect();
        Ok(Self { findings: Findings::new(stage.verdict(&account.played), blocks, None) })
    }
}
