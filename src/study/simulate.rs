//! One run, from its first event to its closed books.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::design::Message;
use crate::engine::simulate::{
    Draws, Ending, MOST_PENDING_EVENTS, MOST_STEPS_WITHOUT_PROGRESS, Seeded, Simulation,
};
use crate::kernel::{Lineage, Model, NodeId, Observer, Protocol, Time};
use crate::ledger::{Books, Chronicler, Entry, Ledger};
use crate::protocol::{Azure, Body, Fact, Holding, Packet};
use crate::scenario::Point;
use crate::world::{Node, World};

/// What the ledger keeps, roughly.
const BYTES_PER_MESSAGE: u64 = 10;
const BYTES_PER_PAIR: u64 = 9;

/// One line of a run's history.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub time: Time,
    pub node: NodeId,
    /// Who sent the packet that led to it.
    pub peer: Option<NodeId>,
    pub entry: Entry,
}

/// A run that has ended, before its books are closed.
struct Remains {
    end: Time,
    nodes: Vec<Node>,
    packets: Vec<(NodeId, Packet)>,
    added_units: Vec<u32>,
    /// Copies that no node of the world holds.
    elsewhere: Vec<Holding>,
}

impl Remains {
    fn of<M: Model<Protocol = Azure>, D: Draws, O: Observer<Azure>>(
        simulation: Simulation<M, D, O>,
        end: Time,
        unwrap: impl Fn(M::Node) -> Node,
    ) -> (Self, O) {
        let (packets, added_units) = (
            simulation.packets().map(|(to, packet)| (to, packet.clone())).collect(),
            simulation.added_units(),
        );
        let (nodes, observer) = simulation.into_parts();
        let nodes = nodes.into_iter().map(unwrap).collect();
        (Self { end, nodes, packets, added_units, elsewhere: Vec::new() }, observer)
    }

    /// `held` is shown every copy that is left.
    fn close(&self, world: &World, ledger: &mut Ledger, held: &mut dyn FnMut(Holding)) -> Books {
        let packets = self.packets.iter().map(|(to, packet)| (*to, packet));
        ledger.close(self.end, &self.added_units, |visit| {
            let show = &mut |holding| {
                visit(holding);
                held(holding);
            };
            world.audit(|id| &self.nodes[id], packets, show);
            self.elsewhere.iter().copied().for_each(show);
        })
    }
}

fn fits(point: &Point, world: &World) -> Result<(), String> {
    let bytes = world.plan.design.messages()
        * (BYTES_PER_MESSAGE + BYTES_PER_PAIR * world.plan.targets.len() as u64);
    let complain = || {
        format!(
            "its ledger needs about {} MB: publish less, or raise memory_limit under [check]",
            bytes.div_ceil(1 << 20)
        )
    };
    (bytes <= point.bounds.memory_limit).then_some(()).ok_or_else(complain)
}

/// The error says why the run is inconclusive.
fn finish<D: Draws, O: Observer<Azure>>(
    world: &World,
    draws: D,
    observer: O,
) -> Result<(Remains, O), String> {
    let (mut simulation, until) =
        (Simulation::new(world, draws, observer), world.plan.design.until);
    let end = match simulation.run(until) {
        Ending::AtRest => simulation.now(),
        Ending::TimeUp => until,
        Ending::Spinning(node) => {
            let (name, now) = (world.plan.node_name(node), simulation.now());
            return Err(format!(
                "{name} was spinning at {now}: {MOST_STEPS_WITHOUT_PROGRESS} steps got no message any further"
            ));
        }
        Ending::OutOfMemory => {
            return Err(format!(
                "over {MOST_PENDING_EVENTS} events were pending at once, which is the limit"
            ));
        }
    };
    Ok(Remains::of(simulation, end, |node| node))
}

pub fn simulate<'a>(
    point: &Point,
    world: &'a World,
    seed: u64,
    equip: impl FnOnce(Ledger<'a>) -> Ledger<'a>,
) -> Result<Books, String> {
    fits(point, world)?;
    let (remains, mut ledger) =
        finish(world, Seeded::new(seed, world.part_names()), equip(Ledger::new(&world.plan)))?;
    Ok(remains.close(world, &mut ledger, &mut |_| {}))
}

/// Tells the ledger's chronicler whose packet each line follows from.
struct Witness<'a> {
    ledger: Ledger<'a>,
    peer: &'a Cell<Option<NodeId>>,
    /// By sink and message: who asked for the writes that are being served.
    writers: FxHashMap<(NodeId, u32), Vec<NodeId>>,
}

impl<'a> Witness<'a> {
    fn new(world: &'a World, peer: &'a Cell<Option<NodeId>>, chronicler: Chronicler<'a>) -> Self {
        let ledger = Ledger::new(&world.plan).with_chronicler(chronicler);
        Self { ledger, peer, writers: FxHashMap::default() }
    }
}

impl Observer<Azure> for Witness<'_> {
    fn begin(&mut self, node: NodeId, packet: Option<(NodeId, &Packet)>) {
        self.peer.set(packet.map(|(from, _)| from));
        if let Some((from, packet @ Packet { body: Body::Write { .. }, .. })) = packet {
            self.writers
                .entry((node, Azure::subject(packet).unwrap_or_default()))
                .or_default()
                .push(from);
        }
    }

    fn record(&mut self, now: Time, node: NodeId, fact: Fact) {
        if let Fact::Effect { envelope, .. } = fact
            && let Some(mut writers) = self.writers.remove(&(node, envelope.message.0))
        {
            let writer = self.peer.get().unwrap_or(writers[0]);
            writers.retain(|&other| other != writer);
            self.peer.set(Some(writer));
            self.writers
                .extend((!writers.is_empty()).then_some(((node, envelope.message.0), writers)));
        }
        self.ledger.record(now, node, fact);
    }

    fn fork(&mut self, now: Time, node: NodeId, fact: Fact) -> Lineage {
        self.ledger.fork(now, node, fact)
    }

    fn progress(&self) -> u64 {
        self.ledger.progress()
    }
}

/// Runs once, and hands over each line of the history and each copy that is left at the end.
pub fn chronicle(
    point: &Point,
    world: &World,
    draws: &mut dyn Draws,
    take: &mut dyn FnMut(Line),
    held: &mut dyn FnMut(Holding),
) -> Result<Books, String> {
    fits(point, world)?;
    let peer = &Cell::new(None);
    let chronicler = &mut |time, node, entry| take(Line { time, node, peer: peer.get(), entry });
    let mut witness = Witness::new(world, peer, chronicler);
    let (remains, _) = finish(world, draws, &mut witness as &mut dyn Observer<Azure>)?;
    Ok(remains.close(world, &mut witness.ledger, held))
}

/// Keeps the books, the history and what is left of a run that `drive` makes. Its model pairs each node of the
/// world with its id, and it also gives the copies that are held outside those nodes.
#[cfg(madsim)]
pub async fn witness<'m, M>(
    point: &Point,
    world: &World,
    drive: impl for<'o> AsyncFnOnce(
        &'o mut (dyn Observer<Azure> + 'o),
    ) -> Result<
        (Simulation<'m, M, Seeded, &'o mut (dyn Observer<Azure> + 'o)>, Vec<Holding>),
        String,
    >,
) -> Result<(Books, Vec<Line>, Vec<Holding>), String>
where
    M: Model<Protocol = Azure, Node = (NodeId, Node)> + 'm,
{
    fits(point, world)?;
    let (peer, mut lines, mut held) = (&Cell::new(None), Vec::new(), Vec::new());
    let chronicler =
        &mut |time, node, entry| lines.push(Line { time, node, peer: peer.get(), entry });
    let mut witness = Witness::new(world, peer, chronicler);
    let (simulation, elsewhere) = drive(&mut witness).await?;
    let end = simulation.now();
    let remains = Remains { elsewhere, ..Remains::of(simulation, end, |(_, node)| node).0 };
    let books = remains.close(world, &mut witness.ledger, &mut |holding| held.push(holding));
    Ok((books, lines, held))
}

/// Runs one seed and hands over each line of its history.
pub fn history(
    point: &Point,
    world: &World,
    seed: u64,
    mut take: impl FnMut(Line),
) -> Result<Books, String> {
    chronicle(point, world, &mut Seeded::new(seed, world.part_names()), &mut take, &mut |_| {})
}

impl Line {
    pub fn message(&self) -> Option<Message> {
        match self.entry {
            Entry::Effect { message, .. } | Entry::Fate { message, .. } => Some(message),
            Entry::Fact(Fact::Moment(message, _)) => message,
            Entry::Fact(
                Fact::Published(message)
                | Fact::Acknowledged(message)
                | Fact::GivenUp(message)
                | Fact::HandlerStarted { message, .. }
                | Fact::Dropped { message, .. }
                | Fact::DeadLettered { message, .. },
            ) => Some(message),
            Entry::Fact(_) => None,
        }
    }
}
