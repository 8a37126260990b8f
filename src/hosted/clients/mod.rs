//! What a hosted service sees: its process, and clients shaped like the Azure SDKs.

mod event_hubs;
mod outlets;
mod service_bus;
mod webhook;

use std::collections::BTreeMap;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

pub use event_hubs::{
    Checkpoint, CheckpointStore, Event, Ownership, PartitionReader, StartPosition,
};
pub use outlets::{Sender, Sink};
pub use service_bus::{ReceivedMessage, Receiver};
pub use webhook::{Webhook, WebhookRequest};

use super::channel::Channel;
use super::link::Link;
use super::{Error, Message};

use crate::design::Role;

/// One life of one process, and the source of its clients.
#[derive(Clone)]
pub struct Context {
    pub(super) link: Arc<Link>,
    pub(super) workload: Channel<Message>,
    pub(super) http: Channel<WebhookRequest>,
    /// Closed when the process is asked to stop.
    running: Channel<()>,
    /// By partition: the number of the reader that was opened last.
    readers: Arc<Mutex<BTreeMap<u16, u16>>>,
}

impl Context {
    pub(super) fn new(link: Arc<Link>) -> Self {
        let (workload, http, running, readers) = Default::default();
        Self { link, workload, http, running, readers }
    }

    pub(super) fn begin_to_stop(&self) {
        self.running.close();
        self.workload.close();
        self.http.close();
    }

    /// As stories call it, such as `worker/2`.
    pub fn name(&self) -> String {
        self.link.plan().node_name(self.link.node)
    }

    /// Which replica of its consumer this is, counted from zero. A restart keeps it.
    pub fn replica_index(&self) -> usize {
        self.link.replica() as usize
    }

    /// Whether it has been asked to shut down. It is killed unless it returns within the grace.
    pub fn is_stopping(&self) -> bool {
        self.running.is_closed()
    }

    /// Runs the future, or drops it and gives `None` once the process is asked to shut down.
    pub async fn until_stopped<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        poll_fn(|task| match self.running.poll_ready(task) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => future.as_mut().poll(task).map(Some),
        })
        .await
    }

    /// The next message that a producer is to publish, once it is due. `None` when it is stopping.
    pub async fn next_to_publish(&self) -> Option<Message> {
        if !matches!(self.link.role(), Role::Producer(_)) {
            self.link.misuse("asks what to publish, but is no producer");
        }
        self.workload.receive().await
    }
}

/// A count as packets hold it.
fn at_most(link: &Arc<Link>, count: usize) -> Result<u16, Error> {
    match count {
        0 => Err(link.misuse("asks to receive no messages")),
        _ => Ok(u16::try_from(count).unwrap_or(u16::MAX)),
    }
}
