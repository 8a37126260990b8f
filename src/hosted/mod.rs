//! Runs your own async services as madsim nodes, against the brokers and sinks of a scenario.
//!
//! A [`Lab`] puts a service in place of a consumer or a producer, and the service gets its clients
//! from its [`Context`]. `docs/madsim.md` has a whole example.

mod channel;
mod clients;
mod custody;
mod error;
mod guest;
mod lab;
mod link;
mod model;
mod outcome;
mod requests;

pub use clients::{
    Checkpoint, CheckpointStore, Context, Event, Ownership, PartitionReader, ReceivedMessage,
    Receiver, Sender, Sink, StartPosition, Webhook, WebhookRequest,
};
pub use error::Error;
pub use lab::{Lab, LabError};
pub use link::Message;
pub use outcome::Outcome;

pub use crate::design::Metric;
pub use crate::protocol::Cause;
