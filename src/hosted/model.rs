//! A world in which some producers and replicas are madsim nodes.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use madsim::runtime::Handle;

use super::Context;
use super::channel::lock;
use super::guest::{Guest, Readers};
use super::link::{Command, Link, Mailbox};
use crate::design::Role;
use crate::kernel::{Chance, Delay, Env, Input, Loss, Meter, Model, NodeId, PartId, Time, Timeout};
use crate::protocol::{Azure, Fact, Holding, Io, Packet, Signal};
use crate::study::Stage;
use crate::world::{Node, World};

/// Starts one life of a service, which may end with an error.
pub type Service =
    Arc<dyn Fn(Context) -> Pin<Box<dyn Future<Output = Option<String>>>> + Send + Sync>;

pub struct Hosting {
    pub stage: Arc<Stage>,
    pub mailbox: Mailbox,
    services: BTreeMap<NodeId, Service>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that are alive. Each life has a madsim node of its own.
    guests: BTreeMap<NodeId, (Guest, madsim::task::NodeId)>,
    readers: Readers,
    /// What the next [`Hosting::PROMPT`] stands for.
    command: Option<Command>,
}

impl Hosting {
    /// An input that a living node never gets otherwise.
    pub const PROMPT: Input<Azure> = Input::Boot;

    pub fn new(stage: Arc<Stage>, services: BTreeMap<NodeId, Service>) -> Self {
        Self { stage, mailbox: Mailbox::default(), services, state: Mutex::default() }
    }

    fn world(&self) -> &World {
        &self.stage.world
    }

    /// Says whether its sender is still alive, and so is to be prompted.
    pub fn accepts(&self, link: &Arc<Link>, command: Command) -> bool {
        let mut state = lock(&self.state);
        let guest = state.guests.get(&link.node);
        let is_alive = guest.is_some_and(|(guest, _)| Arc::ptr_eq(&guest.context.link, link));
        state.command = is_alive.then_some(command);
        is_alive
    }

    /// The world cannot see a service's timers. One that holds a message may yet act on it.
    pub fn holds_any(&self) -> bool {
        lock(&self.state).guests.values().any(|(guest, _)| guest.custody().holds_any())
    }

    pub fn holdings(&self) -> Vec<Holding> {
        lock(&self.state)
            .guests
            .values()
            .flat_map(|(guest, _)| guest.custody().holdings())
            .collect()
    }

    fn start(&self, node: NodeId, service: Service) -> (Guest, madsim::task::NodeId) {
        let guest = Guest::new(Link::new(self.stage.clone(), node, self.mailbox.clone()));
        let (context, name) = (guest.context.clone(), self.world().plan.node_name(node));
        let machine = Handle::current().create_node().name(name).build();
        machine.spawn(async move {
            madsim::task::spawn_local(async move {
                let link = context.link.clone();
                link.tell(Command::Exit(service(context).await));
            });
        });
        (guest, machine.id())
    }

    /// Gives the input back if the world's own node is to take it. That node never starts, and so
    /// does what any that is down does, and tells its peers of a death.
    fn host(&self, node: NodeId, input: Input<Azure>, env: &mut impl Io) -> Option<Input<Azure>> {
        let State { guests, readers, command } = &mut *lock(&self.state);
        match (input, guests.get_mut(&node)) {
            (Input::Start, _) => {
                if let Role::Replica(..) = self.world().plan.roles[node.index()] {
                    env.record(Fact::Alive { node, alive: true });
                }
                guests.insert(node, self.start(node, self.services[&node].clone()));
            }
            (Input::Kill, _) => {
                if let Some((guest, machine)) = guests.remove(&node) {
                    Handle::current().kill(machine);
                    guest.die(readers, env);
                }
                return Some(Input::Kill);
            }
            (input @ Input::Signal(Signal::Publish(_)), guest)
                if guest.as_ref().is_none_or(|(guest, _)| guest.context.is_stopping()) =>
            {
                return Some(input);
            }
            (Input::Boot, Some((guest, _))) => guest.obey(command.take()?, readers, env),
            (input, Some((guest, _))) => guest.take(input, env),
            (_, None) => {}
        }
        None
    }
}

/// A runtime leaks the tasks that still wait when it is dropped, unless their nodes were killed.
impl Drop for Hosting {
    fn drop(&mut self) {
        self.mailbox.close();
        while self.mailbox.try_receive().is_some() {}
        if let Ok(runtime) = Handle::try_current() {
            lock(&self.state).guests.values().for_each(|&(_, machine)| runtime.kill(machine));
        }
    }
}

impl Model for Hosting {
    type Protocol = Azure;
    type Node = (NodeId, Node);

    fn nodes(&self) -> Vec<Self::Node> {
        (0..).map(NodeId).zip(self.world().nodes()).collect()
    }

    fn step(&self, (id, node): &mut Self::Node, input: Input<Azure>, env: &mut impl Env<Azure>) {
        let is_hosted = self.services.contains_key(id);
        if let Some(input) = if is_hosted { self.host(*id, input, env) } else { Some(input) } {
            self.world().step(node, input, env);
        }
        if let Node::Supervisor(roster) = node {
            let runtime = Handle::current();
            for (&guest, &(_, machine)) in &lock(&self.state).guests {
                if roster.has_paused(&self.world().plan, guest) {
                    runtime.pause(machine);
                } else {
                    runtime.resume(machine);
                }
            }
        }
    }

    fn part_names(&self) -> &[String] {
        self.world().part_names()
    }

    fn part_of(&self, node: NodeId) -> PartId {
        self.world().part_of(node)
    }

    fn latency(&self) -> &Delay {
        self.world().latency()
    }

    fn loss(&self) -> Chance {
        self.world().loss()
    }

    fn meters(&self) -> &[Meter] {
        self.world().meters()
    }

    fn timeout(&self, from: NodeId, to: NodeId, lost: &Packet) -> Option<Timeout<'_, Azure>> {
        self.world().timeout(from, to, lost)
    }

    fn facts_of_loss(&self, to: NodeId, packet: &Packet, loss: Loss, record: impl FnMut(Fact)) {
        self.world().facts_of_loss(to, packet, loss, record);
    }

    fn has_backlog(&self, nodes: &[Self::Node]) -> bool {
        let has_work = |(guest, _): &(Guest, _)| guest.custody().holdings().next().is_some();
        lock(&self.state).guests.values().any(has_work)
            || self.world().has_backlog_at(|id| &nodes[id].1)
    }

    fn settling_time(&self) -> Time {
        self.world().settling_time()
    }
}
