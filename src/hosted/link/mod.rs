//! How a service's clients reach the task that drives the world.

mod message;

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};

pub use message::Message;

use super::Error;
use super::channel::Channel;
use crate::design::{Action, Consumer, FeedId, Plan, Role};
use crate::kernel::NodeId;
use crate::protocol::{Answer, Body, Call};
use crate::study::Stage;

pub type Mailbox = Channel<(Arc<Link>, Command)>;

/// Belongs to one life of one node. What a former life sends is ignored.
pub struct Link {
    stage: Arc<Stage>,
    pub node: NodeId,
    mailbox: Mailbox,
    numbers: AtomicU16,
    /// The most partitions that a listing has shown it.
    pub partitions: AtomicU32,
}

pub enum Command {
    Request(Request),
    /// Nobody waits for this receive or fetch any more.
    Withdraw(Call),
    /// The service has dropped its last handle on a copy.
    Release(u64),
    Listen,
    Respond {
        call: Call,
        status: u16,
        events: Vec<Message>,
    },
    /// The service has returned, perhaps with an error.
    Exit(Option<String>),
    Misuse(String),
}

pub struct Request {
    pub to: NodeId,
    pub call: Call,
    /// A write, a read or a send gets its envelopes from `about` when it goes out.
    pub body: Body,
    pub about: Vec<Message>,
    pub reply: Channel<Reply>,
}

pub struct Reply {
    pub body: Body,
    /// Those that it delivers.
    pub messages: Vec<Message>,
}

/// A request that is under way. It goes on whether or not anybody waits.
pub struct Awaited(Channel<Reply>);

impl Link {
    pub fn new(stage: Arc<Stage>, node: NodeId, mailbox: Mailbox) -> Arc<Self> {
        Arc::new(Self { stage, node, mailbox, numbers: 0.into(), partitions: 0.into() })
    }

    pub fn plan(&self) -> &Plan {
        &self.stage.world.plan
    }

    pub fn role(&self) -> Role {
        self.plan().roles[self.node.index()]
    }

    pub fn consumer(&self) -> Option<&Consumer> {
        let Role::Replica(consumer, _) = self.role() else { return None };
        Some(&self.plan().design.consumers[consumer])
    }

    /// Counted from zero.
    pub fn replica(&self) -> u32 {
        if let Role::Replica(_, replica) = self.role() { replica } else { 0 }
    }

    pub fn feed(&self) -> Option<FeedId> {
        let Role::Replica(consumer, replica) = self.role() else { return None };
        self.plan().feed_of_replica(consumer, replica)
    }

    /// What the scenario's steps do, which the service stands in for.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        let steps = self.consumer().into_iter().flat_map(|spec| spec.handler.all_steps());
        steps.map(|step| &step.action)
    }

    /// Tells calls of one kind apart. Two that share a number merely go one after the other.
    pub fn next_number(&self) -> u16 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    pub fn tell(self: &Arc<Self>, command: Command) {
        self.mailbox.send((self.clone(), command));
    }

    pub fn ask(self: &Arc<Self>, to: NodeId, call: Call, body: Body, about: &[Message]) -> Awaited {
        let (reply, about) = (Channel::default(), about.to_vec());
        self.tell(Command::Request(Request { to, call, body, about, reply: reply.clone() }));
        Awaited(reply)
    }

    /// Ends the run too, since a service that merely failed would be restarted without end.
    pub fn misuse(self: &Arc<Self>, complaint: impl std::fmt::Display) -> Error {
        let text = format!("{} {complaint}", self.plan().node_name(self.node));
        self.tell(Command::Misuse(text.clone()));
        Error::Misuse(text)
    }
}

impl Awaited {
    pub async fn reply(&self) -> Result<Reply, Error> {
        let reply = self.0.receive().await.ok_or(Error::Disconnected)?;
        let Body::Answer(answer) = reply.body else { return Ok(reply) };
        Err(match answer {
            Answer::Ok | Answer::Empty => return Ok(reply),
            Answer::TimedOut => Error::TimedOut,
            Answer::Unavailable | Answer::Status(_) => Error::Unavailable,
            Answer::Busy => Error::Throttled,
            Answer::Invalid => Error::Invalid,
            Answer::Full => Error::Full,
            Answer::TooLarge => Error::TooLarge,
            Answer::LockLost => Error::LockLost,
            Answer::Disconnected => Error::Disconnected,
        })
    }

    pub async fn success(self) -> Result<(), Error> {
        self.reply().await.map(drop)
    }
}

/// A receive or a fetch. If its caller is cancelled, the next caller takes it over.
pub struct LongPoll {
    pub link: Arc<Link>,
    open: Option<(Call, Awaited)>,
}

impl LongPoll {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, open: None }
    }

    pub async fn ask(&mut self, to: NodeId, call: Call, body: Body) -> Result<Reply, Error> {
        let (_, awaited) =
            self.open.get_or_insert_with(|| (call, self.link.ask(to, call, body, &[])));
        let reply = awaited.reply().await;
        self.open = None;
        reply
    }
}

/// A partition reader withdraws by itself, since it stays connected between fetches.
impl Drop for LongPoll {
    fn drop(&mut self) {
        if let Some((call @ Call::Receive(_), _)) = self.open {
            self.link.tell(Command::Withdraw(call));
        }
    }
}
