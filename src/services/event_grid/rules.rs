//! The numbers that Event Grid pushes by.

use std::collections::BTreeMap;

use crate::design::Service;
use crate::kernel::{Delay, Time};

#[derive(Debug)]
pub struct Rules {
    pub dispatch_delay: Delay,
    /// How late the checker lets a first attempt be.
    pub longest_hold_back: Time,
    pub answer_timeout: Time,
    pub retries_timeouts: bool,
    pub late_answer_window: Time,
    pub late_success_counts: bool,
    pub success: Vec<u16>,
    /// The gap after each failed attempt. The last one repeats.
    pub retry_steps: Vec<Time>,
    /// Whether a gap runs from the start of the failed attempt, and not from its end.
    pub gaps_include_attempt: bool,
    /// Extra wait, as a share of the gap.
    pub jitter: f64,
    pub least_wait: Time,
    pub webhook: StatusRules,
    pub azure_resource: StatusRules,
    pub health: Option<Health>,
    pub dead_letter_delay: Time,
    pub dead_letter_patience: Time,
}

#[derive(Debug)]
pub struct StatusRules {
    pub never_retried: Vec<u16>,
    pub least_wait: BTreeMap<u16, Time>,
}

/// When Event Grid holds back everything for an endpoint.
#[derive(Debug)]
pub struct Health {
    pub failures_in_a_row: u16,
    /// For each time in a row that this happens. The last one repeats.
    pub delays: Vec<Time>,
    /// By the status of the last failure.
    pub probation: BTreeMap<u16, Time>,
}

impl Rules {
    #[inline]
    pub fn of(topic: &Service) -> &Self {
        topic.own.as_ref().expect("every topic has rules").get()
    }
}
