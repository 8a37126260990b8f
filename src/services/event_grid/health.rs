//! Probation and delayed delivery: an endpoint that keeps failing gets nothing for a while.

use super::Scope;
use crate::protocol::{Answer, Io, Moment, Timer};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Standing {
    failures: u16,
    /// How often it has been suspended since its last success.
    suspensions: u8,
    pub suspension: Option<Suspension>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suspension {
    Holds,
    /// The failure was of a kind that is never retried, so events are given up unsent.
    GivesUp,
}

impl Standing {
    pub fn succeed(&mut self) {
        (self.failures, self.suspensions) = (0, 0);
    }

    pub fn fail(&mut self, scope: &mut Scope<impl Io>, answer: Answer, is_final: bool) {
        let Some(health) = scope.rules.health.as_ref().filter(|_| self.suspension.is_none()) else {
            return;
        };
        self.failures += 1;
        if self.failures < health.failures_in_a_row {
            return;
        }
        let probation = health.probation.get(&answer.status()).copied();
        let time = health.delays[usize::from(self.suspensions)].max(probation.unwrap_or_default());
        (self.failures, self.suspensions) =
            (0, (self.suspensions + 1).min(health.delays.len() as u8 - 1));
        self.suspension = Some(if is_final && probation.is_some() {
            Suspension::GivesUp
        } else {
            Suspension::Holds
        });
        scope.env.tell(None, Moment::ProbationBegan(time));
        scope.env.set_timer(Timer::Probation(scope.feed), time);
    }
}
