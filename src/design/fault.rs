use super::Opaque;
use crate::kernel::Delay;

#[derive(Clone, Debug)]
pub struct Fault {
    pub verb: &'static str,
    pub victim: Victim,
    /// How many replicas or partitions it leaves its victim with, if it changes that.
    pub new_size: Option<u32>,
    /// Read it with `faults::harm_of`.
    pub harm: Opaque,
    pub when: When,
    /// `None` is for good.
    pub lasts: Option<Delay>,
}

#[derive(Clone, Debug)]
pub enum When {
    At(Delay),
    Every(Delay),
    /// Only when the checker makes it strike.
    AnyMoment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    Processes(Processes),
    Facility(Facility),
    /// A consumer as a whole.
    Fleet(usize),
    /// Those of a service.
    Partitions(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processes {
    Producer(usize),
    Replicas(usize, Which),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    All,
    Any,
    /// Counted from 0.
    One(u32),
}

/// Something that can have an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facility {
    Service(usize),
    Checkpoints(usize),
    DeadLetters(usize),
    Sink(usize),
}

impl Fault {
    /// The size that it gives this victim.
    pub fn resizes(&self, victim: Victim) -> Option<u32> {
        self.new_size.filter(|_| self.victim == victim)
    }

    /// The consumer whose replicas it strikes one by one, and which of them.
    pub fn replicas(&self) -> Option<(usize, Which)> {
        match self.victim {
            Victim::Processes(Processes::Replicas(consumer, which)) => Some((consumer, which)),
            _ => None,
        }
    }
}
