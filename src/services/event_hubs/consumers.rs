//! The keys of a consumer of Event Hubs.

use crate::design::{
    Balancing, CheckpointEvery, CheckpointUnit, Intake, Log, LogIntake, OnFailure, Service,
    Sharing, Source, StartPosition,
};
use crate::kernel::{Delay, Time};
use crate::reading::{
    Context, FromValue, Positive, Problem, Profile, Quantity, Table, Value, expected, plain_word,
    retry,
};

const LONGEST_WAIT: Time = Time::seconds(600);
const BALANCINGS: [(&str, Balancing); 2] =
    [("greedy", Balancing::Greedy), ("balanced", Balancing::Balanced)];
const ON_FAILURE: [(&str, OnFailure); 5] = [
    ("finish_batch_then_restart", OnFailure::FinishBatchThenRestart),
    ("carry_on", OnFailure::CarryOn),
    ("restart", OnFailure::Restart),
    ("release", OnFailure::Release),
    ("crash", OnFailure::Crash),
];

impl FromValue for CheckpointEvery {
    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        match value.text() {
            Some(word) if plain_word(word) == "never" => Ok(Self::Never),
            Some(_) => Positive::from_value(value, context)
                .map(|Positive(interval)| Self::Interval(interval)),
            None => u32::from_value(value, context)
                .ok()
                .filter(|&count| count > 0)
                .map(Self::Count)
                .ok_or_else(|| {
                    expected("a count, a duration or \"never\"", "10 or \"30s\"", value)
                }),
        }
    }
}

pub fn read(profile: &Profile, _: Source, hub: &Service, batch: Option<u32>) -> Intake {
    let log = hub.log.as_ref().expect("a hub is a log");
    let (table, sharing) = (profile.table, sharing(profile));
    let is_kafka = matches!(sharing, Sharing::Group { .. });
    table.ensure(
        "host",
        !is_kafka || log.has_kafka,
        "needs the Kafka endpoint, which the hub's tier lacks",
        "use tier = \"standard\" on the hub",
    );
    table.ensure(
        "balancing",
        !is_kafka || table.field("balancing").is_none(),
        "does not apply to a Kafka group",
        "remove it: the service assigns the partitions",
    );
    let tick = profile.of_host_with("tick", |value| {
        let tick =
            Some(table.context.read::<Delay>(value)?).filter(|tick| tick.range().0 > Time::ZERO);
        table.context.accept(tick.ok_or_else(|| expected("a time above zero", "\"10s\"", value)))
    });
    Intake::Log(LogIntake {
        events_per_fetch: batch
            .unwrap_or_else(|| profile.of_host::<Quantity>("events_per_fetch").0),
        linger: profile.linger(batch, LONGEST_WAIT),
        prefetch: profile.prefetch(),
        handles_prefetched: profile.of_host("handles_prefetched"),
        stored_checkpoints: stored_checkpoints(table, log),
        checkpoints_on_timeout: profile.of_host("checkpoints_on_timeout"),
        sees_new_partitions: profile.of_host("sees_new_partitions"),
        sharing,
        start_position: profile.word(
            "start_position",
            &[("earliest", StartPosition::Earliest), ("latest", StartPosition::Latest)],
        ),
        checkpoint_every: profile.get("checkpoint_every"),
        checkpoint_unit: profile.word_of_host(
            "checkpoint_unit",
            &[("call", CheckpointUnit::Call), ("fetched_batch", CheckpointUnit::FetchedBatch)],
        ),
        flush_after: profile.of_host("flush_after"),
        checkpoints_while_stopping: profile.of_host("checkpoints_while_stopping"),
        on_failure: profile.word_of_host("on_failure", &ON_FAILURE),
        retry: retry(table).unwrap_or_default(),
        balancing: if is_kafka {
            profile.word_of_host("balancing", &BALANCINGS)
        } else {
            profile.word("balancing", &BALANCINGS)
        },
        tick,
        ownership_expiry: profile.of_host::<Positive>("ownership_expiry").0,
    })
}

fn sharing(profile: &Profile) -> Sharing {
    let time = |key| profile.of_host::<Option<Positive>>(key).map(|Positive(time)| time);
    match profile.word_of_host(
        "sharing",
        &["one_claim_per_tick", "whole_share", "steal_one", "group"].map(|word| (word, word)),
    ) {
        "whole_share" => Sharing::WholeShare,
        "steal_one" => Sharing::StealOne,
        "group" => Sharing::Group {
            max_poll_interval: time("max_poll_interval").unwrap_or(Time::LONGEST),
            rebalance: time("rebalance").unwrap_or_default(),
        },
        _ => Sharing::OneClaimPerTick { hurry: profile.of_host::<Positive>("greedy_tick").0 },
    }
}

/// Written as the sequence number of the last event handled, by partition.
fn stored_checkpoints(table: &Table, log: &Log) -> Vec<(u16, u32)> {
    let Some(value) = table.field("stored_checkpoint") else { return Vec::new() };
    let read = |(partition, sequence): (&String, &Value)| {
        let partition = partition
            .parse::<u16>()
            .ok()
            .filter(|&partition| u32::from(partition) < log.partitions);
        let partition = table.context.accept(partition.ok_or_else(|| {
            expected("one of the hub's partitions, numbered from 0", "{ 0 = 1000 }", sequence)
        }))?;
        Some((partition, table.context.read::<u32>(sequence)?.saturating_add(1)))
    };
    table
        .context
        .table(value, "`stored_checkpoint`")
        .value
        .entries()
        .into_iter()
        .flatten()
        .filter_map(read)
        .collect()
}
