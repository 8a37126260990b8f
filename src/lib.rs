//! A deterministic simulator and model checker for Azure messaging.
//!
//! Load a [`Scenario`] in a test, give it your own handler, and run or check it:
//!
//! ```
//! use brokerlab::{Call, Failure, Scenario};
//!
//! const ORDERS: &str = r#"
//!     producer.api = { to = "orders", messages = 10 }
//!     service_bus.orders = {}
//!     consumer.writer = { from = "orders", handler = { writes = ["db"] } }
//!     sink.db = {}
//!     expect = { lost = 0, duplicates = 0 }
//! "#;
//!
//! fn record_order(call: &Call) -> Result<(), Failure> {
//!     for order in call.messages() {
//!         call.sink("db").effect_of(order).insert(&order.name(), "received")?;
//!     }
//!     Ok(())
//! }
//!
//! Scenario::parse(ORDERS).handler("writer", record_order).check()?.assert_passed();
//! # Ok::<(), brokerlab::Error>(())
//! ```
//!
//! A failed assertion prints the story of a run that goes wrong, and how to replay it.

// The hidden modules serve the command and its tests, and may change in any release.
#[doc(hidden)]
pub mod advice;
mod apps;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod code;
#[doc(hidden)]
pub mod design;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod faults;
#[cfg(madsim)]
pub mod hosted;
#[doc(hidden)]
pub mod import;
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub mod ledger;
mod library;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod reading;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod services;
#[doc(hidden)]
pub mod study;
#[doc(hidden)]
pub mod world;

pub use design::Metric;
#[cfg(feature = "proptest")]
pub use library::strategies;
pub use library::{
    Call, Checks, Error, Failure, Fault, FaultKind, Message, Operation, Replay, Runs, Scenario,
    Sink, Transacted, Workload,
};
pub use study::Verdict;
