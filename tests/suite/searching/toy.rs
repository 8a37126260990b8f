//! A model that is small enough for brute force: a server and two clients, each of which keeps its
//! own history and reacts to it in a way that a seed decides.

use std::hash::{BuildHasher, Hash};

use brokerlab::kernel::{
    Activity, Chance, Control, Delay, Env, Input, Label, Loss, Meter, Model, NodeId, PartId,
    Protocol, Purpose, Time, Timeout, TimerId, Transport,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

pub const PLATFORM: NodeId = NodeId(0);
pub const SERVER: NodeId = NodeId(1);
pub const CLIENTS: [NodeId; 2] = [NodeId(2), NodeId(3)];
/// How long a crash or a pause lasts.
pub const REPAIR: u64 = 3;
/// The timer that a node may set again and again.
const TICK: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Harm {
    Crash,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timer {
    Own(u8),
    Strike(Harm, NodeId),
    Mend(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stimulus {
    Start,
    Timer(u8),
    FromPeer,
    FromOther,
    FromTheDead,
}

/// Each kind of question that a node can ask of an engine.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    None,
    Chance,
    Pick,
    /// Its answer delays timers and leaves no other trace, so one state gets timings far apart.
    Secret,
    Once,
    Count,
    Rarely,
    Throttled,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Set(u8, (u64, u64)),
    Cancel(u8),
    Send(NodeId),
}

/// What befell a node, each time with the answer to its question.
pub type History = smallvec::SmallVec<[(Stimulus, u8); 5]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mind {
    pub id: NodeId,
    pub history: History,
    /// Whose packet came last.
    peer: NodeId,
}

#[derive(Clone, Debug)]
pub struct Toy {
    pub seed: u64,
    /// The longest history of the server, and of a client.
    pub depths: [usize; 2],
    pub latency: Delay,
    /// Of the server.
    pub tick: Option<(u64, u64)>,
    pub most_faults: u32,
    pub harms: Vec<(Harm, NodeId)>,
    pub loses_packets: bool,
    pub throttles: bool,
    /// When which of the harms strikes, in the simulator.
    pub strikes: Vec<(Time, usize)>,
    /// If set, each node sets this one timer when it starts, and has no whims.
    pub only_timer: Option<(u64, u64)>,
    names: Vec<String>,
}

fn one_of<T: Copy>(rng: &mut SplitMix64, options: &[T]) -> T {
    options[rng.random_range(0..options.len() as u32) as usize]
}

impl Toy {
    pub fn new(seed: u64) -> Self {
        let rng = &mut SplitMix64::seed_from_u64(seed);
        let (fastest, slowest) = one_of(rng, &[(1, 1), (1, 1), (2, 2), (1, 3), (0, 0), (0, 1)]);
        let (harms, victims): (&[Harm], &[NodeId]) = (
            one_of(rng, &[&[][..], &[Harm::Crash], &[Harm::Pause], &[Harm::Crash, Harm::Pause]]),
            one_of(rng, &[&[SERVER][..], &CLIENTS]),
        );
        Self {
            seed,
            depths: one_of(rng, &[[3, 2], [4, 2], [5, 1], [3, 3], [5, 2]]),
            latency: Delay::uniform(Time(fastest), Time(slowest)),
            tick: one_of(rng, &[None, None, None, Some((1, 2)), Some((2, 2))]),
            most_faults: one_of(rng, &[0, 0, 1, 1, 2]),
            harms: harms
                .iter()
                .flat_map(|&harm| victims.iter().map(move |&id| (harm, id)))
                .collect(),
            loses_packets: one_of(rng, &[false, false, true]),
            throttles: one_of(rng, &[false, true]),
            strikes: Vec::new(),
            only_timer: None,
            names: ["platform", "server", "first", "second"].map(String::from).into(),
        }
    }

    /// Its states can be counted by hand.
    pub fn plain(only_timer: (u64, u64)) -> Self {
        Self {
            depths: [2, 2],
            latency: Delay::fixed(Time(1)),
            tick: None,
            most_faults: 0,
            harms: Vec::new(),
            only_timer: Some(only_timer),
            ..Self::new(0)
        }
    }

    pub fn minds() -> [Mind; 4] {
        [0, 1, 2, 3].map(|id| Mind { id: NodeId(id), history: History::new(), peer: NodeId::GONE })
    }

    /// The same for both clients, which makes them twins.
    fn whim(&self, mind: &Mind, about: impl Hash) -> SplitMix64 {
        let all = (self.seed, mind.id == SERVER, &mind.history, about);
        SplitMix64::seed_from_u64(rustc_hash::FxBuildHasher.hash_one(all))
    }

    fn heeds(&self, mind: &Mind, stimulus: Stimulus) -> bool {
        let is_tick = |stimulus| stimulus == Stimulus::Timer(TICK);
        mind.history.len() < self.depths[usize::from(mind.id != SERVER)]
            && !(is_tick(stimulus) && mind.history.last().is_some_and(|last| is_tick(last.0)))
    }

    pub fn question(&self, mind: &Mind, stimulus: Stimulus) -> Question {
        use Question::{Chance, Count, None, Once, Pick, Rarely, Secret, Throttled};
        let rng = &mut self.whim(mind, stimulus);
        let kinds = [Chance, Pick, Once, Once, Count, Count, Rarely, Throttled];
        match one_of(rng, &[None, None, Secret, Chance]) {
            _ if !self.heeds(mind, stimulus) || self.only_timer.is_some() => None,
            Chance if mind.history.is_empty() => Secret,
            Chance => one_of(rng, &kinds),
            usual => usual,
        }
    }

    pub fn react(&self, mind: &mut Mind, stimulus: Stimulus, answer: u8) -> Vec<Act> {
        let ticks =
            mind.id == SERVER && matches!(stimulus, Stimulus::Start | Stimulus::Timer(TICK));
        let mut acts = Vec::from_iter(self.tick.filter(|_| ticks).map(|gap| Act::Set(TICK, gap)));
        if !self.heeds(mind, stimulus) {
            return acts;
        }
        let is_secret = matches!(self.question(mind, stimulus), Question::Secret);
        let (told, delay) = if is_secret { (0, 5 * u64::from(answer)) } else { (answer, 0) };
        mind.history.push((stimulus, told));
        if let Some(range) = self.only_timer {
            acts.extend((stimulus == Stimulus::Start).then_some(Act::Set(0, range)));
            return acts;
        }
        let rng = &mut self.whim(mind, ());
        let send = Act::Send(if mind.id == SERVER { mind.peer } else { SERVER });
        for _ in 0..2 {
            let timer = one_of(rng, &[0, 1]);
            let ranges = [(0, 0), (0, 2), (1, 1), (1, 3), (2, 2), (2, 5), (4, 4), (9, 10)];
            let (least, most) = one_of(rng, &ranges);
            let set = Act::Set(timer, (least + delay, most + delay));
            acts.push(one_of(rng, &[set, set, set, send, send, Act::Cancel(timer)]));
        }
        acts
    }
}

impl Mind {
    pub fn hear(&mut self, from: NodeId) -> Stimulus {
        match std::mem::replace(&mut self.peer, from) {
            _ if from == NodeId::GONE => Stimulus::FromTheDead,
            before if before == from => Stimulus::FromPeer,
            _ => Stimulus::FromOther,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Talk;

impl Protocol for Talk {
    type Packet = ();
    type Timer = Timer;
    type Signal = ();
    type Fact = Mind;

    fn transport(_: &()) -> Transport {
        Transport::Request
    }

    fn subject(_: &()) -> Option<u32> {
        None
    }

    fn packet_activity(_: &()) -> Activity {
        Activity::Busy
    }

    fn timer_activity(_: Timer) -> Activity {
        Activity::Busy
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub mind: Mind,
    /// A node's own by number, and the platform's by the node that they mend.
    timers: [TimerId; 4],
    troubles: [Option<Harm>; 4],
}

impl Toy {
    fn run_platform(&self, node: &mut Node, input: Input<Talk>, env: &mut impl Env<Talk>) {
        match input {
            Input::Boot => {
                for &(at, harm) in &self.strikes {
                    env.set_timer(Timer::Strike(self.harms[harm].0, self.harms[harm].1), at);
                }
            }
            Input::Timer(Timer::Strike(harm, id))
                if node.troubles[id.index()].is_none_or(|trouble| harm < trouble) =>
            {
                node.troubles[id.index()] = Some(harm);
                let pause = Control::Pause(Some((Time(REPAIR), Time(REPAIR))));
                env.control(id, if harm == Harm::Crash { Control::Kill } else { pause });
                env.cancel_timer(Timer::Mend(id), node.timers[id.index()]);
                node.timers[id.index()] = env.set_timer(Timer::Mend(id), Time(REPAIR));
            }
            Input::Timer(Timer::Mend(id)) => {
                let is_dead = node.troubles[id.index()].take() == Some(Harm::Crash);
                env.control(id, if is_dead { Control::Start } else { Control::Resume });
            }
            _ => {}
        }
    }
}

impl Model for Toy {
    type Protocol = Talk;
    type Node = Node;

    fn nodes(&self) -> Vec<Node> {
        Self::minds()
            .map(|mind| Node { mind, timers: Default::default(), troubles: [None; 4] })
            .into()
    }

    fn step(&self, node: &mut Node, input: Input<Talk>, env: &mut impl Env<Talk>) {
        let stimulus = match input {
            _ if node.mind.id == PLATFORM => return self.run_platform(node, input, env),
            Input::Boot | Input::Start => Stimulus::Start,
            Input::Timer(Timer::Own(timer)) => Stimulus::Timer(timer),
            Input::Packet(from, ()) => node.mind.hear(from),
            _ => return,
        };
        let (part, question) = (PartId(node.mind.id.0), self.question(&node.mind, stimulus));
        let label = Label::new(part, Purpose(Purpose::FIRST_FREE + question as u16));
        let answer = match question {
            Question::None => 0,
            Question::Chance | Question::Secret => env.chance(label, Chance(0.5)).into(),
            Question::Pick => env.pick(label, 3) as u8,
            Question::Once => env.chance_once(label, Chance(0.5)).into(),
            Question::Count => env.count(label, 2) as u8,
            Question::Rarely => env.rarely(label).into(),
            Question::Throttled => (!env.admit(&[])).into(),
        };
        for act in self.react(&mut node.mind, stimulus, answer) {
            if let Act::Set(timer, _) | Act::Cancel(timer) = act {
                env.cancel_timer(Timer::Own(timer), node.timers[usize::from(timer)]);
            }
            match act {
                Act::Set(timer, (least, most)) => {
                    let (delay, label) = (
                        Delay::uniform(Time(least), Time(most)),
                        Label::new(part, Purpose::TIMEOUT),
                    );
                    node.timers[usize::from(timer)] =
                        env.draw_timer(Timer::Own(timer), &delay, label);
                }
                Act::Send(to) => env.send(to, ()),
                Act::Cancel(_) => {}
            }
        }
        env.record(node.mind.clone());
    }

    fn part_names(&self) -> &[String] {
        &self.names
    }

    fn part_of(&self, node: NodeId) -> PartId {
        PartId(node.0)
    }

    fn latency(&self) -> &Delay {
        &self.latency
    }

    fn loss(&self) -> Chance {
        Chance(0.0)
    }

    fn meters(&self) -> &[Meter] {
        &[]
    }

    fn timeout(&self, _: NodeId, _: NodeId, _: &()) -> Option<Timeout<'_, Talk>> {
        None
    }

    fn facts_of_loss(&self, _: NodeId, _: &(), _: Loss, _: impl FnMut(Mind)) {}

    fn has_backlog(&self, _: &[Node]) -> bool {
        false
    }

    fn settling_time(&self) -> Time {
        Time::ZERO
    }
}
