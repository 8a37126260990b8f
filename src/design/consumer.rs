use std::sync::Arc;

use super::{Backoff, Handler, Sdk};
use crate::kernel::{Delay, Time};

/// In one run.
pub const MOST_REPLICAS: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct Consumer {
    pub name: String,
    /// `None` for an endpoint that only `call` steps reach.
    pub source: Option<Source>,
    pub replicas: u32,
    pub start: Time,
    pub handler: Handler,
    /// The most messages in one call.
    pub batch: u32,
    /// The least time per message between two calls of one replica.
    pub pace: Option<Time>,
    pub timeout: Option<Time>,
    /// One thread runs all its calls.
    pub one_call_at_a_time: bool,
    /// A running call throws at its next step once the replica is asked to stop.
    pub cancel_on_stop: bool,
    /// How long a replica has when it is scaled away.
    pub drain: Time,
    /// Its runs survive the process, so `check` does not crash it.
    pub is_durable: bool,
    pub autoscale: Option<Autoscale>,
    pub intake: Intake,
    pub sdk: Arc<Sdk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub service: usize,
    pub subscription: usize,
    pub dead_letters: bool,
}

#[derive(Clone, Debug)]
pub enum Intake {
    Lease(LeaseIntake),
    Log(LogIntake),
    Push(PushIntake),
    Poll(PollIntake),
}

/// Replicas follow the backlog. Times are counted in ticks.
#[derive(Clone, Debug)]
pub struct Autoscale {
    pub min: u32,
    pub max: u32,
    /// Backlog per replica.
    pub target: u32,
    pub counts_in_flight: bool,
    pub tick: Time,
    /// A tick adds up to this many replicas, or this share of them if that is more.
    pub step: u32,
    pub step_share: f64,
    /// The most that it goes to from zero.
    pub first_step: u32,
    /// A wish this close to the present size is ignored.
    pub tolerance: f64,
    /// It shrinks only to the highest wish of so many ticks.
    pub memory: u32,
    /// At zero replicas, only every so many ticks look at the backlog.
    pub wake_every: u32,
    /// The last replica goes after so many ticks without a backlog.
    pub cooldown: u32,
    /// Rounds up to a number of replicas that spreads the partitions evenly.
    pub spreads_partitions: bool,
    pub cold_start: Delay,
}

/// A receive or fetch waits for `least` messages, but for at most `wait` after the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linger {
    pub least: u16,
    pub wait_millis: u32,
}

impl Linger {
    pub fn wait(self) -> Time {
        Time::millis(u64::from(self.wait_millis))
    }
}

#[derive(Clone, Debug)]
pub struct PollIntake {
    pub per_get: u32,
    /// It polls again once no more than so many messages are being handled.
    pub refill_at: u32,
    pub hide_for: Time,
    pub renew_every: Option<Time>,
    /// How long a message is hidden after a throw. `None` leaves it as it is.
    pub retry_after: Option<Time>,
    pub max_dequeue_count: Option<u16>,
    pub idle_waits: Backoff,
}

#[derive(Clone, Debug)]
pub struct LeaseIntake {
    pub concurrency: u32,
    pub receive_and_delete: bool,
    /// For how long it renews a lock, if at all.
    pub renew_for: Option<Time>,
    pub prefetch: u32,
    /// How long after its receipt a lock is about to run out.
    pub lock_ages_after: Time,
    pub linger: Linger,
    /// How long a message rests after a throw, in seconds.
    pub release_after: u16,
    /// Set if the entity has sessions.
    pub session_idle_timeout: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct LogIntake {
    pub events_per_fetch: u32,
    pub linger: Linger,
    pub prefetch: u32,
    /// Whether a reader that has been disconnected still handles what it had prefetched.
    pub handles_prefetched: bool,
    /// By partition: the next event to read, according to checkpoints left from before the run.
    pub stored_checkpoints: Vec<(u16, u32)>,
    pub checkpoints_on_timeout: bool,
    pub sees_new_partitions: bool,
    pub sharing: Sharing,
    pub start_position: StartPosition,
    pub checkpoint_every: CheckpointEvery,
    pub checkpoint_unit: CheckpointUnit,
    /// Saves what is not checkpointed yet after this long without events, and on a clean stop.
    pub flush_after: Option<Time>,
    pub checkpoints_while_stopping: bool,
    pub on_failure: OnFailure,
    pub retry: Backoff,
    pub balancing: Balancing,
    pub tick: Delay,
    /// In a consumer group, the session timeout.
    pub ownership_expiry: Time,
}

/// How replicas share out the partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Renews, lists, then tries at most one claim. If greedy, it ticks again after `hurry`.
    OneClaimPerTick { hurry: Time },
    /// Claims or steals all that its share lacks. Renews only what it is reading.
    WholeShare,
    /// Claims free partitions up to the ceiling of its share, but steals one at a time.
    StealOne,
    /// The service assigns them, and refuses the commits of a member that it has evicted.
    Group { max_poll_interval: Time, rebalance: Time },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartPosition {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckpointEvery {
    Count(u32),
    Interval(Time),
    Never,
}

/// What `checkpoint_every` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckpointUnit {
    Call,
    /// The host hears of a lost partition only between fetched batches, too.
    FetchedBatch,
}

/// What follows a call that threw, once its retries are used up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// The rest of the fetched batch still runs. Then reading restarts from the checkpoint.
    FinishBatchThenRestart,
    /// The host goes on as if the call had succeeded.
    CarryOn,
    /// The reader closes, and restarts from the checkpoint at the next tick that renews it.
    Restart,
    /// The reader closes, and gives the partition up for anyone to claim.
    Release,
    /// The exception ends the process.
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balancing {
    Greedy,
    Balanced,
}

#[derive(Clone, Debug)]
pub struct PushIntake {
    pub concurrency: Option<u32>,
    pub max_waiting: Option<u32>,
    pub success_status: u16,
    /// It answers as soon as it has taken the request, before any step.
    pub answers_at_once: bool,
    /// Each event of a request gets a call of its own, and all run together.
    pub splits_batches: bool,
    /// The platform gives up on an answer after this long. The run goes on.
    pub answer_limit: Option<Time>,
}
