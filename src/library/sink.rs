//! A sink as a Rust handler sees it.

use serde_json::Value;

use super::{Call, Failure, Message};
use crate::code::Positions;
use crate::protocol::{self, Stored};

/// A store of JSON values by key, in which null is the same as absence. Each method is one step.
///
/// A request counts as one effect of each message named with [`Sink::effect_of`], if it commits and
/// writes something. Any other request is bookkeeping, and counts for nothing.
///
/// ```
/// use brokerlab::{Call, Failure, Operation};
///
/// /// Adds each order to a total, once.
/// fn add_up(call: &Call) -> Result<(), Failure> {
///     for order in call.messages() {
///         let db = call.sink("db").effect_of(order);
///         while db.get(&order.name())?.is_none() {
///             let before = db.get("total")?.unwrap_or_default();
///             let after = before.as_u64().unwrap_or(0) + 1;
///             db.transact([
///                 Operation::insert(&order.name(), true),
///                 Operation::swap("total", before, after),
///             ])?;
///         }
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Sink<'s, 'a> {
    pub(super) call: &'s Call<'a>,
    pub(super) name: &'s str,
    pub(super) effect_of: Positions,
}

/// Part of a transaction: see [`Sink::transact`].
#[derive(Clone, Debug)]
pub struct Operation(protocol::Operation);

/// How a transaction went.
#[derive(Clone, Debug, PartialEq)]
pub struct Transacted {
    /// Every insert and swap found what it expected. If not, nothing was written.
    pub committed: bool,
    /// What each get found.
    pub values: Vec<Option<Value>>,
}

impl Operation {
    /// Reads a key.
    pub fn get(key: &str) -> Self {
        Self(protocol::Operation::get(key))
    }

    /// Sets a key, or with null deletes it.
    pub fn put(key: &str, value: impl Into<Value>) -> Self {
        Self(protocol::Operation::put(key, value.into()))
    }

    /// Sets a key, which must be absent.
    pub fn insert(key: &str, value: impl Into<Value>) -> Self {
        Self::swap(key, Value::Null, value)
    }

    /// Sets a key, which must have the expected value.
    pub fn swap(key: &str, expected: impl Into<Value>, value: impl Into<Value>) -> Self {
        Self(protocol::Operation::swap(key, expected.into(), value.into()))
    }
}

impl<'a> Call<'a> {
    /// A sink that the scenario lists under the handler's `writes` or `uses`.
    #[inline]
    pub fn sink<'s>(&'s self, name: &'s str) -> Sink<'s, 'a> {
        Sink { call: self, name, effect_of: Positions::new() }
    }
}

impl Sink<'_, '_> {
    /// Makes its writes count as effects of this message, and of any named before.
    #[inline]
    #[must_use]
    pub fn effect_of(mut self, message: Message) -> Self {
        self.effect_of.push(message.position);
        self
    }

    /// Has the effect without touching any key, like a payment or an email.
    #[inline]
    pub fn write(&self) -> Result<(), Failure> {
        let asked =
            self.call.question.request(self.name, None, Positions::from_slice(&self.effect_of));
        self.call.take(asked, false).map(drop)
    }

    /// Reads a key.
    pub fn get(&self, key: &str) -> Result<Option<Value>, Failure> {
        Ok(self.transact([Operation::get(key)])?.values.pop().flatten())
    }

    /// Sets a key, or with null deletes it.
    pub fn put(&self, key: &str, value: impl Into<Value>) -> Result<(), Failure> {
        self.transact([Operation::put(key, value)]).map(drop)
    }

    /// Sets a key if it is absent, and says whether it was.
    pub fn insert(&self, key: &str, value: impl Into<Value>) -> Result<bool, Failure> {
        Ok(self.transact([Operation::insert(key, value)])?.committed)
    }

    /// Sets a key if it has the expected value, and says whether it had.
    pub fn swap(
        &self,
        key: &str,
        expected: impl Into<Value>,
        value: impl Into<Value>,
    ) -> Result<bool, Failure> {
        Ok(self.transact([Operation::swap(key, expected, value)])?.committed)
    }

    /// Writes all or nothing. Every get and condition sees the sink as it was before.
    pub fn transact(
        &self,
        operations: impl IntoIterator<Item = Operation>,
    ) -> Result<Transacted, Failure> {
        let operations: std::sync::Arc<[_]> =
            operations.into_iter().map(|Operation(operation)| operation).collect();
        let reads = operations.iter().any(protocol::Operation::is_read);
        let asked = self.call.question.request(self.name, Some(operations), self.effect_of.clone());
        let results = self.call.take(asked, reads)?;
        let value = |stored: &Stored| (!stored.is_absent()).then(|| stored.to_json());
        Ok(Transacted {
            committed: results.is_none_or(|results| results.committed),
            values: results.iter().flat_map(|results| &results.values).map(value).collect(),
        })
    }
}
