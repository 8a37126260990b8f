//! A handler that is code: where it comes from, and the wiring that it declares.

use std::time::Duration;

use super::steps::{self, Site};
use crate::code::{Code, Launch};
use crate::design::{Action, Conditions, Handler, Step};
use crate::kernel::{Delay, Time};
use crate::reading::{OUR_CHOICE, Part, Positive, Table, Value, assumed, program_folder};

/// No step has any of these.
const MARKS: [&str; 4] = ["command", "writes", "sends", "uses"];

/// `None` if the handler is steps.
pub fn handler(name: &str, consumer: &Table, site: &Site) -> Option<Handler> {
    let context = consumer.context;
    let function = context.outside.runtime.function(name);
    let is_code = |value: &&Value| MARKS.iter().any(|key| value.get(key).is_some());
    let Some(value) = consumer.field("handler").filter(is_code) else {
        let help =
            "declare what the function reaches instead, as in handler = { writes = [\"db\"] }";
        consumer.ensure(
            "handler",
            function.is_none(),
            "is steps, but a Rust function was given for it",
            help,
        );
        return None;
    };
    let table = &consumer.inner("handler", value, "this handler");
    let code = program(table, function);
    let work = table.get::<Delay>("work");
    let code = code.map(|code| code.timed(work.is_some()));

    let retry = site.retry(table);
    let step = |is_optional: bool, action| Step {
        action,
        conditions: is_optional.then(|| Conditions { is_optional, ..Conditions::default() }),
        per_call: true,
        retry: retry.clone(),
        number: 0,
        row_start: 0,
    };
    let (owed, optional) = wiring(table, site);
    let dead_letter = steps::instead_of_dead_letter(site).is_none().then_some(Action::DeadLetter);
    let optional = optional.into_iter().chain([Action::Ack]).chain(dead_letter);
    let steps = [step(true, Action::Work(work.unwrap_or(Delay::ZERO)))]
        .into_iter()
        .chain(owed.into_iter().map(|action| step(false, action)))
        .chain(optional.map(|action| step(true, action)));
    table.finish(&[(&["folder", "answer_within"], "a handler with a `command`")]);
    consumer.ensure(
        "on_error",
        consumer.field("on_error").is_none(),
        "does not apply to a handler that is code",
        "catch the failure in the code",
    );
    Some(Handler { code: code.map(Code::attached), ..Handler::new(steps.collect(), Vec::new()) })
}

/// A Rust function stands in for the program, so that one scenario serves both.
fn program(table: &Table, function: Option<Code>) -> Option<Code> {
    if table.field("command").is_none() {
        let help = "name a program, as in command = [\"python3\", \"handler.py\"], or give a Rust function to the library's `Scenario::handler`";
        table.ensure(
            "command",
            function.is_some(),
            "is missing, so this handler has no code",
            help,
        );
        return function;
    }
    let folder = table.get_or("folder", ".".to_owned(), assumed("the folder of the scenario"));
    let folder = program_folder(&table.context.outside.folder, Some(&folder));
    let patience = table.get("answer_within").map_or_else(
        || table.usual("answer_within", Time::seconds(30), OUR_CHOICE),
        |Positive(time)| time,
    );
    let command = table.get::<Vec<String>>("command").filter(|words| {
        let is_named = words.first().is_some_and(|program| !program.is_empty());
        table.ensure(
            "command",
            is_named,
            "names no program",
            "write it like [\"python3\", \"handler.py\"]",
        )
    })?;
    let launch = Launch { command, folder, answer_within: Duration::from_nanos(patience.0) };
    let code = function.or_else(|| table.context.outside.runtime.program(launch));
    let help = "it would run with all your rights: if you trust this file, pass --allow-exec";
    table.ensure("command", code.is_some(), "starts a program, which has not been allowed", help);
    code
}

/// What the code owes each message, and what else it may reach.
fn wiring(table: &Table, site: &Site) -> (Vec<Action>, Vec<Action>) {
    let (names, mut named) = (site.names, Vec::new());
    let mut read = |key, what, fits: fn(Part) -> bool| -> Vec<Action> {
        let mut actions = Vec::new();
        for value in table.list(key) {
            let name = table.context.read::<String>(value);
            let part = name
                .and_then(|name| names.find(&name, value, what, |part| fits(part).then_some(part)));
            let Some(part) = part else { continue };
            table.ensure(
                key,
                !named.contains(&part),
                "repeats a name",
                "name each sink and service once, under one key",
            );
            named.push(part);
            actions.extend(match part {
                Part::Sink(sink) => Some(Action::Write { sink }),
                Part::Service(service) => {
                    Some(Action::Send { service, new_id: false, delay: None })
                }
                _ => None,
            });
        }
        actions
    };
    let mut owed = read("writes", "sink", |part| matches!(part, Part::Sink(_)));
    owed.extend(read("sends", "service", |part| matches!(part, Part::Service(_))));
    let optional =
        read("uses", "sink or service", |part| matches!(part, Part::Sink(_) | Part::Service(_)));
    if !["writes", "sends", "uses"].iter().any(|key| table.has(key)) {
        let help =
            "list the sinks that the code owes an effect of each message, as in writes = [\"db\"]";
        if table.ensure(
            "writes",
            names.sinks.len() <= 1,
            "is missing, and there are several sinks",
            help,
        ) {
            let all: Vec<&str> = names.sinks.iter().map(|&(name, _)| name).collect();
            table.usual("writes", all, assumed("the only sink"));
            owed.extend((0..names.sinks.len()).map(|sink| Action::Write { sink }));
        }
    }
    let verdict = format!("and `sends` have over {} names, which is the limit", Handler::MOST_OWED);
    table.ensure("writes", owed.len() <= Handler::MOST_OWED, &verdict, "use fewer");
    (owed, optional)
}
