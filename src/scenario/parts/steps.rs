use super::producer;
use crate::design::{
    Action, Backoff, Conditions, Feature, Filter, Handler, Intake, Sdk, Service, Source, Step,
};
use crate::reading::{Ground, Names, OUR_CHOICE, Status, Table, retry};

const MOST_STEPS: usize = 1000;
const VERBS: [&str; 10] = [
    "work",
    "write",
    "skip_if_written",
    "send",
    "call",
    "ack",
    "throw",
    "dead_letter",
    "defer",
    "crash",
];

/// The consumer that the steps belong to.
pub struct Site<'a> {
    pub names: &'a Names<'a>,
    pub services: &'a [Service],
    pub sdk: &'a Sdk,
    pub usual_retry: (Backoff, Ground),
    /// How it gets its messages, if that is known.
    pub input: Option<(&'a Intake, Option<Source>)>,
}

impl Site<'_> {
    /// The `retry` of a step, or of a handler that is code, or else the host's.
    pub fn retry(&self, table: &Table) -> Backoff {
        retry(table).unwrap_or_else(|| {
            let (backoff, ground) = &self.usual_retry;
            let described = match backoff.waits.len() {
                0 => "none".into(),
                count => format!("{count} times, after the host's step_retry"),
            };
            table.usual("retry", described, *ground);
            backoff.clone()
        })
    }
}

pub fn handler(consumer: &Table, site: &Site) -> Handler {
    let read = |key| -> Vec<Step> {
        consumer.ensure(
            key,
            consumer.list(key).len() <= MOST_STEPS,
            &format!("has over {MOST_STEPS} steps, which is the limit"),
            "use fewer",
        );
        let tables = consumer.listed_tables(key, "this step").take(MOST_STEPS);
        tables.filter_map(|table| step(&table, site)).collect()
    };
    consumer.need("handler", "[{ work = \"100ms\" }, { write = \"db\" }]");
    let handler = Handler::new(read("handler"), read("on_error"));
    let transactions =
        handler.all_steps().filter(|step| matches!(step.action, Action::Enlist { .. })).count();
    consumer.ensure(
        "handler",
        transactions <= 1,
        "has several sends in a transaction, which is not modelled",
        "keep one, and fan out with a topic",
    );
    let sends_after_ack = handler
        .all_steps()
        .skip_while(|step| !matches!(step.action, Action::Ack))
        .any(|step| matches!(step.action, Action::Enlist { .. }));
    consumer.ensure(
        "handler",
        !sends_after_ack,
        "has an `ack` before its send in a transaction, \
         which leaves nothing to commit the send with",
        "move the `ack` after the send, or remove `transaction`",
    );
    handler
}

fn step(table: &Table, site: &Site) -> Option<Step> {
    let (context, names) = (table.context, site.names);
    let (verb, value) = table.verb(&VERBS)?;
    // `false` leaves the step out, so that a sweep can switch it.
    let switched = |action| context.read::<bool>(value).filter(|&on| on).map(|_| action);
    let action = match verb {
        "work" => context.read(value).map(Action::Work),
        "write" => names.sink(value).map(|sink| Action::Write { sink }),
        "skip_if_written" => names.sink(value).map(|sink| Action::SkipIfWritten { sink }),
        "send" => send(table, names.service(value), site),
        "call" => names.consumer(value).map(|consumer| Action::Call { consumer }),
        "throw" => context.read(value).map(|Status(status)| Action::Throw { status }),
        "ack" => switched(Action::Ack),
        "dead_letter" => switched(Action::DeadLetter).filter(|_| can_dead_letter(table, site)),
        "defer" => context.read(value).filter(|_| can_defer(table, site)).map(Action::Defer),
        _ => switched(Action::Crash),
    };
    let is_request =
        ["write", "send", "call"].contains(&verb) && !matches!(action, Some(Action::Enlist { .. }));
    let retry = if is_request { site.retry(table) } else { Backoff::default() };
    let per_call =
        table.word_or("per", &[("message", false), ("call", true)], "message", OUR_CHOICE);
    let conditions = conditions(table);
    table.finish(&[
        (&["retry"], "write, send and call, outside a transaction"),
        (&["new_id", "transaction"], "send"),
        (&["delay"], "a send to Service Bus or a Storage Queue, outside a transaction"),
    ]);
    Some(Step { action: action?, conditions, per_call, retry, number: 0, row_start: 0 })
}

fn send(table: &Table, service: Option<usize>, site: &Site) -> Option<Action> {
    let (new_id, target) =
        (table.get_or("new_id", false, OUR_CHOICE), service.map(|service| &site.services[service]));
    if !table.get_or("transaction", false, OUR_CHOICE) {
        let delay = target
            .is_none_or(|target| target.has(Feature::Delays))
            .then(|| producer::delay(table, target))
            .flatten();
        return Some(Action::Send { service: service?, new_id, delay });
    }
    let (target, (intake, source)) = (target?, site.input?);
    let source = source.map(|source| &site.services[source.service]);
    let is_atomic = source.is_some_and(|source| match intake {
        Intake::Lease(lease) => {
            source.has(Feature::Transfers)
                && source.kind == target.kind
                && !lease.receive_and_delete
        }
        _ => site.sdk.speaks_kafka && target.log.is_some(),
    });
    let help = match source {
        _ if !site.sdk.has_transactions => "this host's SDK has no transactions",
        Some(source)
            if is_atomic
                && source.transaction_timeout.and(target.transaction_timeout).is_none() =>
        {
            "it takes standard Service Bus, or premium Event Hubs, at both ends"
        }
        Some(source) if is_atomic && source.namespace != target.namespace => {
            "both ends must be in one namespace"
        }
        _ if is_atomic => return Some(Action::Enlist { service: service?, new_id }),
        _ => {
            "a transaction goes from Service Bus with peek-lock to Service Bus, or with host = \"kafka\" from hub to hub"
        }
    };
    table.ensure("transaction", false, "is not possible here", help);
    None
}

fn can_defer(table: &Table, site: &Site) -> bool {
    let can = site.input.is_none_or(|(intake, source)| {
        let is_offered = source.is_some_and(|source| {
            site.services[source.service].has(Feature::Deferral) && !source.dead_letters
        });
        let Intake::Lease(lease) = intake else { return false };
        is_offered && !lease.receive_and_delete && lease.session_idle_timeout.is_none()
    });
    table.ensure(
        "defer",
        can,
        "does not apply to this consumer",
        "it is modelled for Service Bus with peek-lock and without sessions",
    )
}

fn can_dead_letter(table: &Table, site: &Site) -> bool {
    instead_of_dead_letter(site).is_none_or(|help| {
        table.ensure("dead_letter", false, "does not apply to this consumer", help)
    })
}

/// `None` if the consumer can dead-letter a message.
pub fn instead_of_dead_letter(site: &Site) -> Option<&'static str> {
    Some(match site.input {
        Some((_, Some(Source { dead_letters: true, .. }))) => {
            "a dead letter cannot be dead-lettered again"
        }
        Some((Intake::Lease(lease), _)) if lease.receive_and_delete => {
            "the message is deleted already: use receive_mode = \"peek_lock\""
        }
        Some((Intake::Log(_), _)) => {
            "Event Hubs has no dead letters: `send` the event to a queue instead"
        }
        Some((Intake::Push(_), _)) => "use { throw = 400 }, which Event Grid does not retry",
        _ => return None,
    })
}

fn conditions(table: &Table) -> Option<Conditions> {
    let mut messages = table.get::<Vec<u32>>("messages");
    if let Some(numbers) = &mut messages {
        numbers.sort_unstable();
        table.ensure(
            "messages",
            numbers.first() != Some(&0),
            "names message 0",
            "messages are numbered from 1",
        );
    }
    let conditions = Conditions {
        chance: table.get("chance"),
        share: table.get("share"),
        messages,
        filter: table.get("where").map(|expression| Filter { expression, is_event_grid: false }),
        first_runs: table.count("first_runs", 1..=u32::MAX),
        after_runs: table.get("after_runs"),
        is_optional: false,
    };
    ["chance", "share", "messages", "where", "first_runs", "after_runs"]
        .iter()
        .any(|key| table.has(key))
        .then_some(conditions)
}
