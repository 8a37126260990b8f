//! The clients that pass messages on: to a service, or to a sink.

use std::sync::Arc;

use super::{Context, Error, Message};
use crate::design::{Action, Role};
use crate::hosted::link::Link;
use crate::kernel::NodeId;
use crate::protocol::{Batch, Body, Call, Posting};
use crate::services::kind_of;

/// Publishes to a service. Keys, ids and delays are as the scenario says.
#[derive(Clone)]
pub struct Sender {
    link: Arc<Link>,
    service: NodeId,
}

/// The database or API where messages have their effect. It never retries.
#[derive(Clone)]
pub struct Sink {
    link: Arc<Link>,
    sink: usize,
}

impl Context {
    /// For a queue or a topic.
    pub fn service_bus_sender(&self, name: &str) -> Result<Sender, Error> {
        self.sender(name, "a Service Bus entity", "service_bus")
    }

    /// For an event hub.
    pub fn event_hubs_producer(&self, name: &str) -> Result<Sender, Error> {
        self.sender(name, "an event hub", "event_hub")
    }

    /// For an Event Grid topic.
    pub fn event_grid_publisher(&self, name: &str) -> Result<Sender, Error> {
        self.sender(name, "an Event Grid topic", "event_grid")
    }

    fn sender(&self, name: &str, kind: &str, table: &str) -> Result<Sender, Error> {
        let (link, design) = (&self.link, &self.link.plan().design);
        let Some(own) =
            design.services.iter().position(|one| one.name == name && kind_of(one).table == table)
        else {
            return Err(
                link.misuse(format_args!("sends to `{name}`, which is not {kind} of the scenario"))
            );
        };
        let is_wired = match link.role() {
            Role::Producer(producer) => design.producers[producer].to == own,
            _ => link
                .actions()
                .any(|one| matches!(*one, Action::Send { service, .. } if service == own)),
        };
        if !is_wired {
            return Err(link.misuse(format_args!(
                "sends to `{name}`, which the scenario must say too: with `to`, or a `send` step"
            )));
        }
        Ok(Sender { link: link.clone(), service: link.plan().service_node(own) })
    }

    /// For a sink that the consumer's steps write to or read.
    pub fn sink(&self, name: &str) -> Result<Sink, Error> {
        let link = &self.link;
        let mut sinks = link.actions().filter_map(|action| match *action {
            Action::Write { sink } | Action::SkipIfWritten { sink } => Some(sink),
            _ => None,
        });
        match sinks.find(|&sink| link.plan().design.sinks[sink].name == name) {
            Some(sink) => Ok(Sink { link: link.clone(), sink }),
            None => Err(link.misuse(format_args!(
                "uses the sink `{name}`, which the scenario must say too: with a `write` step"
            ))),
        }
    }
}

/// Gives the reply, or nothing for an empty batch.
async fn ask(
    link: &Arc<Link>,
    to: NodeId,
    body: Body,
    batch: &[impl AsRef<Message>],
) -> Result<Option<Body>, Error> {
    let about: Vec<Message> = batch.iter().map(|message| message.as_ref().clone()).collect();
    about.iter().try_for_each(|message| message.check_owner(link))?;
    if about.is_empty() {
        return Ok(None);
    }
    let number = link.next_number().into();
    let call = if link.consumer().is_some() { Call::Step(number) } else { Call::Send(number) };
    Ok(Some(link.ask(to, call, body, &about).reply().await?.body))
}

impl Sender {
    /// Sends one message.
    pub async fn send(&self, message: &Message) -> Result<(), Error> {
        self.send_batch(&[message]).await
    }

    /// The service stores all of them or none.
    pub async fn send_batch(&self, batch: &[impl AsRef<Message>]) -> Result<(), Error> {
        let body = Body::Publish(Batch::new(), Posting::Plain);
        ask(&self.link, self.service, body, batch).await.map(drop)
    }
}

impl Sink {
    /// The effect lands even if the caller dies or gives up meanwhile.
    pub async fn write(&self, message: &Message) -> Result<(), Error> {
        self.write_batch(&[message]).await
    }

    /// Writes them in one request.
    pub async fn write_batch(&self, batch: &[impl AsRef<Message>]) -> Result<(), Error> {
        let body = Body::Write { replica: self.link.replica() as u16, batch: Batch::new() };
        ask(&self.link, self.link.plan().sink_node(self.sink), body, batch).await.map(drop)
    }

    /// Whether some copy of the message has been written. It needs a `skip_if_written` step.
    pub async fn contains(&self, message: &Message) -> Result<bool, Error> {
        let (link, plan) = (&self.link, self.link.plan());
        if !plan.design.is_read(self.sink) {
            return Err(link.misuse(format_args!(
                "reads the sink `{}`, which the scenario must say too: with a `skip_if_written` step",
                plan.design.sinks[self.sink].name
            )));
        }
        let body = Body::Read { replica: link.replica() as u16, batch: Batch::new() };
        let reply = ask(link, plan.sink_node(self.sink), body, &[message]).await?;
        Ok(matches!(reply, Some(Body::Found(written)) if !written.is_empty()))
    }
}
