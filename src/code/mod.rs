//! Handlers that are the user's own code: a Rust function, or a program in any language.
//!
//! Either is a pure function from the messages of a call and the replies so far to its steps. So a
//! running call is no more than its replies, which the checker can copy and compare.

mod process;
mod program;
mod runtime;
mod script;
mod wire;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use process::Launch;
pub use runtime::Runtime;
pub use script::{Asked, Delivery, Positions, Question, Replies, Reply, Script};

use crate::design::Handler;
use crate::design::Opaque;

/// What a handler is, whatever it is written in.
pub trait Logic: Send + Sync {
    /// Adds the call's steps from its first, and at least one beyond those that have a reply. From
    /// there on it may assume that each step succeeds.
    fn answer(&self, question: &Question, script: &mut Script) -> Result<(), String>;
}

#[derive(Clone)]
pub struct Code {
    logic: Arc<dyn Logic>,
    /// The scenario says how long each piece of work takes, whatever the code asks for.
    pub is_timed: bool,
    /// Shared by all designs of a scenario: once any code has failed, no result counts.
    failure: Arc<OnceLock<String>>,
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code").field("is_timed", &self.is_timed).finish_non_exhaustive()
    }
}

impl Code {
    /// As a [`Handler`] keeps it.
    pub fn attached(self) -> Opaque {
        Opaque::new(self)
    }

    /// `None` for a handler that is a list of steps.
    #[inline]
    pub fn of(handler: &Handler) -> Option<&Self> {
        handler.code.as_ref().map(Opaque::get)
    }

    pub fn timed(self, is_timed: bool) -> Self {
        Self { is_timed, ..self }
    }

    /// Replaces `script`, whose steps so far the code must repeat. Says whether it did.
    #[inline]
    pub fn ask(&self, question: &Question, script: &mut Script) -> bool {
        if self.failure.get().is_some() {
            return false;
        }
        let (earlier, done) = (script.drain(..).collect::<Vec<_>>(), question.replies.len());
        let answered = self.logic.answer(question, script).and_then(|()| {
            match (0..done).find(|&step| earlier.get(step) != script.get(step)) {
                Some(step) => Err(not_deterministic(&format!("its step {} changed", step + 1))),
                None if script.len() == done => Err("answered without a next step".into()),
                None => Ok(()),
            }
        });
        answered.map_err(|why| self.fail(question, &why)).is_ok()
    }

    /// `why` completes a sentence about the handler.
    #[cold]
    pub fn fail(&self, question: &Question, why: &str) {
        self.failure.get_or_init(|| {
            let consumer = &question.plan.design.consumers[question.consumer].name;
            let asked = wire::request(question);
            format!("the handler of {consumer} {why}\nIt had been asked: {asked:.1000}")
        });
    }
}

/// `symptom` is how it showed.
pub fn not_deterministic(symptom: &str) -> String {
    format!(
        "is not deterministic: given the same messages and replies, {symptom}. It must not read a clock, \
         draw random numbers or remember anything between calls: keep state in a sink"
    )
}
