use super::{Backoff, Filter, Opaque};
use crate::kernel::{Chance, Delay, Label, PartId, Purpose, Time};

#[derive(Clone, Debug, Default)]
pub struct Handler {
    pub steps: Vec<Step>,
    pub on_error: Vec<Step>,
    /// Beyond this many earlier runs of a message, no condition can tell the difference.
    pub runs_that_matter: u32,
    /// If set, the code picks among `steps`, which are then no sequence but all that it may do.
    /// Read it with `Code::of`.
    pub code: Option<Opaque>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub conditions: Option<Conditions>,
    pub per_call: bool,
    pub retry: Backoff,
    /// Counted through the handler and on into `on_error`. It names the step's draws.
    pub number: u16,
    /// The first of the unbroken row of per-message steps that this one belongs to.
    pub row_start: u16,
}

#[derive(Clone, Debug)]
pub enum Action {
    Work(Delay),
    Write {
        sink: usize,
    },
    SkipIfWritten {
        sink: usize,
    },
    Send {
        service: usize,
        new_id: bool,
        delay: Option<Time>,
    },
    /// A send that takes effect with the settlement or checkpoint, or not at all.
    Enlist {
        service: usize,
        new_id: bool,
    },
    /// Sets the message aside, and asks for it by number after this long.
    Defer(Delay),
    Call {
        consumer: usize,
    },
    Ack,
    Throw {
        status: u16,
    },
    DeadLetter,
    Crash,
}

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub chance: Option<Chance>,
    pub share: Option<Chance>,
    /// Sorted message numbers.
    pub messages: Option<Vec<u32>>,
    pub filter: Option<Filter>,
    pub first_runs: Option<u32>,
    pub after_runs: Option<u32>,
    /// The handler's code may take the step, but does not owe it.
    pub is_optional: bool,
}

impl Handler {
    /// Of a handler with code: the position of the step that names the draws of its work.
    pub const WORK: u16 = 0;
    /// Of a handler with code. The steps that it owes come right after its work.
    pub const MOST_OWED: usize = u32::BITS as usize - 1;

    pub fn new(mut steps: Vec<Step>, mut on_error: Vec<Step>) -> Self {
        let mut number = 0;
        for list in [&mut steps, &mut on_error] {
            let mut row_start = 0;
            for (position, step) in (0..).zip(list) {
                (step.number, step.row_start) = (number, row_start);
                number += 1;
                if step.per_call {
                    row_start = position + 1;
                }
            }
        }
        let conditions = steps.iter().chain(&on_error).filter_map(|step| step.conditions.as_ref());
        let runs_that_matter =
            conditions.filter_map(|when| when.first_runs.max(when.after_runs)).max();
        Self { runs_that_matter: runs_that_matter.unwrap_or(0), steps, on_error, code: None }
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.on_error)
    }

    /// Where its transaction sends to, and whether with a new id.
    pub fn transaction(&self) -> Option<(usize, bool)> {
        self.all_steps().find_map(|step| match step.action {
            Action::Enlist { service, new_id } => Some((service, new_id)),
            _ => None,
        })
    }
}

impl Step {
    /// Leaves room below for the purposes that do not belong to a step.
    pub const FIRST_PURPOSE: u16 = 32;

    fn label(&self, part: PartId, offset: u16, message: u32) -> Label {
        Label::new(part, Purpose(Self::FIRST_PURPOSE + self.number * 3 + offset)).about(message)
    }

    /// For its work, or its wait before a retry.
    #[inline]
    pub fn time_label(&self, part: PartId, message: u32) -> Label {
        self.label(part, 0, message)
    }

    pub fn chance_label(&self, part: PartId, message: u32) -> Label {
        self.label(part, 1, message)
    }

    pub fn share_label(&self, part: PartId, message: u32) -> Label {
        self.label(part, 2, message)
    }

    pub fn deferral(&self) -> Option<&Delay> {
        if let Action::Defer(time) = &self.action { Some(time) } else { None }
    }

    /// Whether a condition picks out messages, as opposed to runs.
    pub fn is_selective(&self) -> bool {
        self.conditions.as_ref().is_some_and(|when| {
            when.share.is_some() || when.messages.is_some() || when.filter.is_some()
        })
    }

    /// Whether a message that it admits may still get through a handler without it.
    pub fn needs_luck(&self) -> bool {
        self.conditions.as_ref().is_some_and(|when| {
            when.is_optional
                || when.chance.is_some_and(|chance| chance.certain() != Some(true))
                || when.after_runs.is_some_and(|runs| runs > 0)
        })
    }
}
