//! Sets a run up, and drives its world on madsim's clock.

use std::collections::BTreeMap;
use std::fmt;
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use madsim::runtime::Handle;
use madsim::time::{Instant, sleep_until};

use super::link::Command;
use super::model::{Hosting, Service};
use super::outcome::Exits;
use super::{Context, Outcome};
use crate::design::{Action, Intake, Plan};
use crate::engine::simulate::{MOST_STEPS_WITHOUT_PROGRESS, Seeded, Simulation};
use crate::kernel::{Model, NodeId, Observer, Time};
use crate::protocol::Azure;
use crate::reading::{Problem, Problems};
use crate::scenario::{Scenario, Selection};
use crate::study::Stage;

/// A scenario, and the services that stand in for some of its parts.
#[derive(Clone)]
pub struct Lab {
    file: PathBuf,
    text: Option<String>,
    selection: Selection,
    services: BTreeMap<String, Service>,
}

/// Why a run could not be made or judged.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct LabError(String);

/// As `Display`, since this is what `unwrap` prints.
impl fmt::Debug for LabError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Problems> for LabError {
    fn from(problems: Problems) -> Self {
        Self(problems.to_string())
    }
}

impl Lab {
    /// From a scenario file, which is read when it is run.
    pub fn load(file: impl AsRef<Path>) -> Self {
        let (selection, services) = Default::default();
        Self { file: file.as_ref().into(), text: None, selection, services }
    }

    /// From the text of a scenario.
    pub fn parse(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::load("scenario.toml") }
    }

    /// Changes one setting as `--set` does: `PATH=VALUE`.
    pub fn set(mut self, setting: impl Into<String>) -> Self {
        self.selection.sets.push(setting.into());
        self
    }

    /// Chooses one of the scenario's variants.
    pub fn variant(mut self, name: impl Into<String>) -> Self {
        self.selection.variants = vec![name.into()];
        self
    }

    /// Runs `main` as the producer of this name, or as each replica of the consumer.
    ///
    /// It is called anew at each start. Its process ends when it returns, and is then restarted
    /// unless it had been asked to stop.
    pub fn host<F, E>(
        mut self,
        name: impl Into<String>,
        main: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + 'static,
        E: fmt::Display,
    {
        let service: Service = Arc::new(move |context| {
            let life = main(context);
            Box::pin(async { life.await.err().map(|error| error.to_string()) })
        });
        self.services.insert(name.into(), service);
        self
    }

    /// Runs once, with madsim's seed, until nothing is left to do or the scenario's `until`.
    pub async fn run(&self) -> Result<Outcome, LabError> {
        let runtime = Handle::try_current().map_err(|_| {
            LabError("a lab runs only inside madsim: mark the test #[madsim::test]".into())
        })?;
        let (stage, mut services) = (Arc::new(self.stage()?), BTreeMap::new());
        for (name, service) in &self.services {
            let nodes = nodes_of(&stage.world.plan, name).map_err(Problems::from)?;
            services.extend(nodes.into_iter().map(|node| (node, service.clone())));
        }
        let (hosting, mut exits) = (Hosting::new(stage.clone(), services), Exits::new());
        let witnessed = crate::study::witness(&stage.point, &stage.world, async |observer| {
            let draws = Seeded::new(runtime.seed(), hosting.part_names());
            let mut simulation = Simulation::new(&hosting, draws, observer);
            drive(&hosting, &mut simulation, &mut exits).await?;
            Ok((simulation, hosting.holdings()))
        });
        let (books, lines, held) = witnessed.await.map_err(LabError)?;
        Ok(Outcome { stage, seed: runtime.seed(), books, lines, held, exits })
    }

    fn stage(&self) -> Result<Stage, LabError> {
        let scenario = match &self.text {
            Some(text) => Scenario::parse(&self.file, text, &self.selection),
            None => Scenario::load(&self.file, &self.selection),
        };
        let [point] = scenario?.points.try_into().map_err(|points: Vec<_>| {
            LabError(format!(
                "{} has {} design points, and a lab runs one: choose it with `variant` and `set`",
                self.file.display(),
                points.len()
            ))
        })?;
        Ok(Stage::new(point))
    }
}

fn nodes_of(plan: &Plan, name: &str) -> Result<Vec<NodeId>, Problem> {
    let design = &plan.design;
    let producers = design.producers.iter().map(|spec| &spec.name);
    let names: Vec<_> = producers.chain(design.consumers.iter().map(|spec| &spec.name)).collect();
    let Some(position) = names.iter().position(|other| *other == name) else {
        let complaint = format!("cannot host `{name}`: no producer or consumer has this name");
        return Err(Problem::new(complaint).suggest(name, &names));
    };
    let (nodes, obstacle) = match position.checked_sub(design.producers.len()) {
        None => {
            let is_buffered = design.producers[position].is_buffered();
            (vec![plan.producer_node(position)], is_buffered.then_some("a buffered producer"))
        }
        Some(consumer) => {
            let spec = &design.consumers[consumer];
            let obstacle = spec.handler.all_steps().find_map(|step| match step.action {
                Action::Call { .. } => Some("`call` steps"),
                Action::Enlist { .. } => Some("transactions"),
                _ => None,
            });
            let polls = matches!(spec.intake, Intake::Poll(_)).then_some("reading a Storage Queue");
            (plan.replica_nodes(consumer).collect(), obstacle.or(polls))
        }
    };
    let speaks_kafka =
        nodes.iter().filter_map(|&node| plan.sdk_of(node)).any(|sdk| sdk.speaks_kafka);
    match obstacle.or(speaks_kafka.then_some("Kafka")) {
        Some(what) => {
            Err(Problem::new(format!("cannot host `{name}`: there is no client for {what}")))
        }
        None => Ok(nodes),
    }
}

async fn drive(
    hosting: &Hosting,
    simulation: &mut Simulation<'_, Hosting, Seeded, &mut dyn Observer<Azure>>,
    exits: &mut Exits,
) -> Result<(), String> {
    let (plan, start) = (&hosting.stage.world.plan, Instant::now());
    let (until, settling_time) = (plan.design.until, hosting.settling_time());
    let (mut last_busy, mut progress, mut wasted) = (Time::ZERO, 0, 0);
    loop {
        let now = Time(start.elapsed().as_nanos() as u64).min(until);
        if simulation.advance_to(now) {
            last_busy = now;
        }
        while let Some((link, command)) = hosting.mailbox.try_receive() {
            match &command {
                Command::Misuse(complaint) => return Err(complaint.clone()),
                Command::Exit(Some(error)) => {
                    *exits.entry((link.node, error.clone())).or_default() += 1
                }
                _ => {}
            }
            if hosting.accepts(&link, command) {
                simulation.prompt(link.node, Hosting::PROMPT);
            }
        }

        let before = std::mem::replace(&mut progress, simulation.observer().progress());
        wasted = if before == progress { wasted + 1 } else { 0 };
        if wasted >= MOST_STEPS_WITHOUT_PROGRESS {
            return Err(format!(
                "the run was spinning at {now}: {wasted} steps got no message any further"
            ));
        }
        let is_quiet = !hosting.holds_any() && simulation.is_quiet();
        let end = if is_quiet { until.min(last_busy + settling_time) } else { until };
        if now >= end {
            return Ok(());
        }

        let due = simulation.next_due().map_or(end, |due| due.min(end));
        let deadline = start + Duration::from_nanos(due.0);
        // A new sleep lasts at least a millisecond, but one that is reset is exact.
        let mut alarm = pin!(sleep_until(deadline));
        alarm.as_mut().reset(deadline);
        poll_fn(|task| match hosting.mailbox.poll_ready(task) {
            Poll::Pending => alarm.as_mut().poll(task),
            ready => ready,
        })
        .await;
    }
}
