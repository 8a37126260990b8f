//! A trace as JSON. Draws go by name, so that they still apply when a setting is changed.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Luck, Trace};
use crate::code::Runtime;
use crate::design::{Message, Plan, Role, Step};
use crate::engine::simulate::{Draw, Outcome};
use crate::kernel::{Label, NodeId, PartId, Purpose};
use crate::protocol::purpose;
use crate::reading::units::duration;
use crate::reading::{Problem, Problems, read_text};

const FORMAT: u64 = 1;
const LARGEST_FILE: u64 = 64 << 20;
const STEP_DRAWS: [&str; 3] = ["time", "chance", "share"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u64,
    version: String,
    design: String,
    scenario: toml::Table,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(default)]
    draws: Vec<NamedDraw>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedDraw {
    pub part: String,
    pub what: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Counted from 1.
    pub nth: std::num::NonZeroU64,
    #[serde(with = "outcome")]
    pub value: Outcome,
}

/// A time, `true`, or which alternative from 0.
mod outcome {
    use serde::de::Error;
    use serde_json::Value;

    use super::*;

    pub fn serialize<S: serde::Serializer>(
        outcome: &Outcome,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match *outcome {
            Outcome::Time(time) => serializer.collect_str(&time),
            Outcome::Happened => serializer.serialize_bool(true),
            Outcome::Picked(pick) => serializer.serialize_u32(pick),
        }
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Outcome, D::Error> {
        let outcome = match Value::deserialize(deserializer)? {
            Value::String(text) => duration(&text).map(Outcome::Time),
            Value::Bool(true) => Some(Outcome::Happened),
            other => other.as_u64().and_then(|pick| pick.try_into().ok()).map(Outcome::Picked),
        };
        outcome
            .ok_or_else(|| D::Error::custom("a draw's value is a duration, true or a whole number"))
    }
}

/// The names of a part's own purposes: a producer's properties, or a consumer's steps.
fn own_purposes(plan: &Plan, part: PartId) -> Vec<String> {
    let node = plan.process_nodes().map(NodeId).find(|&node| plan.part(node) == part);
    match node.map(|node| plan.roles[node.index()]) {
        Some(Role::Producer(producer)) => plan.design.producers[producer]
            .properties
            .iter()
            .map(|(name, _)| format!("property {name}"))
            .collect(),
        Some(Role::Replica(consumer, _)) => {
            let steps = plan.design.consumers[consumer].handler.all_steps();
            steps
                .flat_map(|step| STEP_DRAWS.map(|draw| format!("step {} {draw}", step.number + 1)))
                .collect()
        }
        _ => Vec::new(),
    }
}

impl NamedDraw {
    pub fn new(plan: &Plan, Draw { label, occurrence, outcome }: Draw) -> Self {
        let common = purpose::NAMED
            .iter()
            .find(|(_, purpose)| *purpose == label.purpose)
            .map(|&(name, _)| name.to_owned());
        let own = || {
            own_purposes(plan, label.part)
                .into_iter()
                .nth(usize::from(label.purpose.0.checked_sub(Step::FIRST_PURPOSE)?))
        };
        Self {
            part: plan.part_names[label.part.0 as usize].clone(),
            what: common.or_else(own).expect("every purpose has a name"),
            message: label.subject.map(|message| plan.message_name(Message(message))),
            nth: std::num::NonZeroU64::MIN.saturating_add(occurrence),
            value: outcome,
        }
    }

    pub(super) fn identity(&self) -> (&str, &str, Option<&str>, u64) {
        (&self.part, &self.what, self.message.as_deref(), self.nth.get())
    }

    /// `None` if the design has no such part, step or message.
    pub fn resolve(&self, plan: &Plan) -> Option<Draw> {
        let part = PartId(plan.part_names.iter().position(|name| *name == self.part)? as u32);
        let common =
            purpose::NAMED.iter().find(|(name, _)| *name == self.what).map(|&(_, purpose)| purpose);
        let own = || {
            Some(Purpose(
                Step::FIRST_PURPOSE
                    + own_purposes(plan, part).iter().position(|name| *name == self.what)? as u16,
            ))
        };
        let subject = self
            .message
            .as_ref()
            .map_or(Some(None), |name| plan.message_named(name).map(|message| Some(message.0)))?;
        Some(Draw {
            label: Label { part, purpose: common.or_else(own)?, subject },
            occurrence: self.nth.get() - 1,
            outcome: self.value,
        })
    }
}

impl Trace {
    pub fn to_json(&self) -> String {
        let (seed, draws) = match &self.luck {
            Luck::Seed(seed) => (Some(*seed), Vec::new()),
            Luck::Draws(draws) => (None, draws.clone()),
        };
        let file = File {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            design: self.label.clone(),
            scenario: self.scenario.clone(),
            seed,
            draws,
        };
        serde_json::to_string_pretty(&file).expect("a trace has only text as keys") + "\n"
    }

    pub fn load(file: &Path) -> Result<Self, Problems> {
        Self::parse(&read_text(file, LARGEST_FILE).map_err(Problem::new)?).map_err(|(why, help)| {
            Problem::new(format!("{} {why}", file.display())).help(help).into()
        })
    }

    /// The error completes a sentence about the file, and says what to do.
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let unreadable = |error: serde_json::Error| {
            (
                format!("is not a trace: {error}"),
                "use a .json file that `run` or `check` wrote; for a scenario, use `explain`",
            )
        };
        if let Some(format @ 2..) = serde_json::from_str::<serde_json::Value>(text)
            .map_err(unreadable)?
            .get("format")
            .and_then(serde_json::Value::as_u64)
        {
            return Err((
                format!("has format {format}, and this version reads format {FORMAT}"),
                "upgrade brokerlab",
            ));
        }
        let File { design, scenario, seed, draws, .. } =
            serde_json::from_str(text).map_err(unreadable)?;
        if !scenario.contains_key("expect")
            || ["variant", "sweep"].iter().any(|&key| scenario.contains_key(key))
            || (seed.is_some() && !draws.is_empty())
        {
            return Err((
                "has been changed beyond use".into(),
                "a trace has one design, an `expect`, and either a seed or draws",
            ));
        }
        Ok(Self {
            label: design,
            scenario,
            luck: seed.map_or(Luck::Draws(draws), Luck::Seed),
            runtime: Runtime::default(),
        })
    }
}
