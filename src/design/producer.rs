use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Literal, Sdk};
use crate::kernel::{Chance, Delay, Time};

#[derive(Clone, Debug)]
pub struct Producer {
    pub name: String,
    pub to: usize,
    /// How many it publishes.
    pub messages: u32,
    /// The numbers that they go by, if they are not 1, 2, 3 and so on.
    pub numbers: Option<Vec<u32>>,
    /// The highest number there could be. Seeds draw by number, whichever are published.
    pub numbered: u32,
    pub start: Time,
    pub arrivals: Arrivals,
    pub keys: Option<u32>,
    /// Key 4 is hashed as this and then `4`.
    pub key_prefix: String,
    pub send_key: bool,
    pub size: u64,
    pub stable_id: bool,
    pub publish_twice: Chance,
    /// Each name, in lower case, with the values that it is drawn from.
    pub properties: Vec<(String, Vec<Literal>)>,
    pub bodies: Option<Bodies>,
    pub ttl: Option<Time>,
    pub delay: Option<Time>,
    pub batching: Option<Batching>,
    /// The hub recognises the SDK's own resends.
    pub idempotent: bool,
    pub sdk: Arc<Sdk>,
}

/// What a handler's code finds in the messages.
#[derive(Clone, Debug)]
pub enum Bodies {
    /// Never empty. They begin again after the last.
    InTurn(Arc<[Value]>),
    ByNumber(Arc<BTreeMap<u32, Value>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    pub most: u32,
    /// How long a batch waits to fill.
    pub linger: Time,
    /// The SDK takes each message at once, picks its partition and sends it later.
    pub is_buffered: bool,
}

#[derive(Clone, Debug)]
pub enum Arrivals {
    AllAtOnce,
    /// The first at the start, and the others this far apart.
    Even(Time),
    /// A drawn gap before each, the first too.
    Poisson(Delay),
    /// The time of each, in order.
    At(Vec<Time>),
}

impl Producer {
    #[inline]
    pub fn number(&self, index: u32) -> u32 {
        self.numbers.as_ref().map_or(index + 1, |numbers| numbers[index as usize])
    }

    #[inline]
    pub fn key(&self, index: u32) -> Option<u32> {
        self.keys.map(|keys| (self.number(index) - 1) % keys)
    }

    pub fn body(&self, number: u32) -> &Value {
        match &self.bodies {
            Some(Bodies::InTurn(bodies)) => &bodies[(number as usize - 1) % bodies.len()],
            Some(Bodies::ByNumber(bodies)) => bodies.get(&number).unwrap_or(&Value::Null),
            None => &Value::Null,
        }
    }

    pub fn is_buffered(&self) -> bool {
        self.batching.is_some_and(|batching| batching.is_buffered)
    }

    pub fn sends_keys(&self) -> bool {
        self.send_key && self.keys.is_some()
    }

    /// How long it publishes for, on average.
    pub fn span(&self) -> Time {
        match &self.arrivals {
            Arrivals::AllAtOnce | Arrivals::At(_) => Time::ZERO,
            Arrivals::Even(gap) => gap.times(u64::from(self.messages)),
            Arrivals::Poisson(gap) => gap.typical().times(u64::from(self.messages)),
        }
    }
}
