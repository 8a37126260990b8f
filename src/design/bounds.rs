use std::time::Duration;

use crate::kernel::Time;

/// How far `check` cuts a design down, and what it lets go wrong.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub messages: u32,
    pub replicas: u32,
    pub concurrency: u32,
    pub partitions: u32,
    pub faults: u32,
    pub kinds: Vec<FaultClass>,
    pub pause_for: Time,
    /// Whether a hop takes every value of its range, and not only the greatest.
    pub any_hops: bool,
    /// Whether the durations of the scenario are ignored.
    pub any_timing: bool,
    pub time_limit: Duration,
    pub memory_limit: u64,
}

impl Bounds {
    /// Whether a fault of this kind may strike at any moment.
    pub fn allows(&self, kind: FaultClass) -> bool {
        self.faults > 0 && self.kinds.contains(&kind)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultClass {
    Crash,
    LosePacket,
    Stop,
    Pause,
    Scale,
    Throttle,
}

impl FaultClass {
    pub const NAMED: [(&str, Self); 6] = [
        ("crash", Self::Crash),
        ("lose_packet", Self::LosePacket),
        ("stop", Self::Stop),
        ("pause", Self::Pause),
        ("scale", Self::Scale),
        ("throttle", Self::Throttle),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}
