//! Every run of a toy, one nanosecond at a time. It shares no code with the engines.
//!
//! With whole, closed bounds, whole times reach every order that real times reach.

use brokerlab::kernel::NodeId;
use indexmap::IndexSet;

use super::toy::{
    Act, CLIENTS, Harm, Mind, PLATFORM, Question, REPAIR, SERVER, Stimulus, Timer, Toy,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Timer(Timer),
    PacketFrom(NodeId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Event {
    to: NodeId,
    kind: Kind,
    is_orphan: bool,
    /// From now.
    range: (u64, u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    pub minds: [Mind; 4],
    troubles: [Option<Harm>; 4],
    answered_once: [Option<u8>; 4],
    counts: [u8; 4],
    faults_left: u32,
    events: Vec<Event>,
}

impl State {
    fn add(&mut self, to: NodeId, kind: Kind, range: (u64, u64)) {
        let place = self.events.partition_point(|event| (event.to, event.kind) <= (to, kind));
        self.events.insert(place, Event { to, kind, is_orphan: false, range });
    }

    fn cancel(&mut self, node: NodeId, timer: Timer) {
        self.events.retain(|event| (event.to, event.kind) != (node, Kind::Timer(timer)));
    }

    fn with_a_fault(&self, is_allowed: bool) -> Option<Self> {
        let faults_left = self.faults_left.checked_sub(1).filter(|_| is_allowed)?;
        Some(Self { faults_left, ..self.clone() })
    }

    fn answers(mut self, toy: &Toy, node: usize, question: Question) -> Vec<(Self, u8)> {
        let answers = match question {
            Question::None => 0..1,
            Question::Chance | Question::Secret => 0..2,
            Question::Pick => 0..3,
            Question::Once => self.answered_once[node].map_or(0..2, |answer| answer..answer + 1),
            Question::Count => {
                self.counts[node] = (self.counts[node] + 1).min(3);
                self.counts[node] - 1..self.counts[node]
            }
            Question::Rarely | Question::Throttled => {
                let struck =
                    self.with_a_fault(toy.throttles || matches!(question, Question::Rarely));
                return [self].into_iter().chain(struck).zip(0..).collect();
            }
        };
        let answered = |answer| {
            let mut next = self.clone();
            if let Question::Once = question {
                next.answered_once[node] = Some(answer);
            }
            (next, answer)
        };
        answers.map(answered).collect()
    }

    fn act(mut self, toy: &Toy, node: NodeId, act: Act) -> Vec<Self> {
        let mut lost = None;
        match act {
            Act::Cancel(timer) => self.cancel(node, Timer::Own(timer)),
            Act::Set(timer, range) => {
                self.cancel(node, Timer::Own(timer));
                self.add(node, Kind::Timer(Timer::Own(timer)), range);
            }
            Act::Send(to)
                if to == NodeId::GONE || self.troubles[to.index()] == Some(Harm::Crash) => {}
            Act::Send(to) => {
                lost = self.with_a_fault(toy.loses_packets);
                let (least, most) = toy.latency.range();
                self.add(to, Kind::PacketFrom(node), (least.0, most.0));
            }
        }
        [self].into_iter().chain(lost).collect()
    }

    fn stimulate(self, toy: &Toy, node: NodeId, stimulus: Stimulus) -> Vec<Self> {
        let question = toy.question(&self.minds[node.index()], stimulus);
        let react = |(mut state, answer): (Self, u8)| {
            let acts = toy.react(&mut state.minds[node.index()], stimulus, answer);
            acts.into_iter().fold(vec![state], |states, act| {
                states.into_iter().flat_map(|state| state.act(toy, node, act)).collect()
            })
        };
        self.answers(toy, node.index(), question).into_iter().flat_map(react).collect()
    }

    fn fire(mut self, toy: &Toy, position: usize) -> Vec<Self> {
        let Event { to, kind, is_orphan, .. } = self.events.remove(position);
        match kind {
            Kind::Timer(Timer::Own(timer)) => self.stimulate(toy, to, Stimulus::Timer(timer)),
            Kind::Timer(Timer::Mend(node) | Timer::Strike(_, node)) => {
                match self.troubles[node.index()].take() {
                    Some(Harm::Crash) => self.stimulate(toy, node, Stimulus::Start),
                    _ => vec![self],
                }
            }
            Kind::PacketFrom(from) => {
                let stimulus =
                    self.minds[to.index()].hear(if is_orphan { NodeId::GONE } else { from });
                self.stimulate(toy, to, stimulus)
            }
        }
    }

    fn strike(&self, (harm, node): (Harm, NodeId)) -> Option<Self> {
        let mut next =
            self.with_a_fault(self.troubles[node.index()].is_none_or(|old| harm < old))?;
        next.troubles[node.index()] = Some(harm);
        next.cancel(PLATFORM, Timer::Mend(node));
        next.add(PLATFORM, Kind::Timer(Timer::Mend(node)), (REPAIR, REPAIR));
        if harm == Harm::Crash {
            next.events.retain(|event| event.to != node);
            for event in &mut next.events {
                event.is_orphan |= event.kind == Kind::PacketFrom(node);
            }
        }
        Some(next)
    }

    fn is_awake(&self, event: &Event) -> bool {
        self.troubles[event.to.index()].is_none()
    }

    /// A nanosecond later. The timers of a paused node stand still, and its packets wait.
    fn later(&self) -> Option<Self> {
        let mut next = self.clone();
        for event in &mut next.events {
            let (least, most) = event.range;
            if self.is_awake(event) && most == 0 {
                return None;
            } else if self.is_awake(event) || matches!(event.kind, Kind::PacketFrom(_)) {
                event.range = (least.saturating_sub(1), most.saturating_sub(1));
            }
        }
        Some(next)
    }

    fn successors(&self, toy: &Toy) -> Vec<Self> {
        let is_due = |&position: &usize| {
            let event = &self.events[position];
            let is_ahead = |other: &Event| (other.to, other.kind) == (event.to, event.kind);
            event.range.0 == 0
                && self.is_awake(event)
                && !self.events[..position].iter().any(is_ahead)
        };
        let fired =
            (0..self.events.len()).filter(is_due).flat_map(|due| self.clone().fire(toy, due));
        fired
            .chain(toy.harms.iter().filter_map(|&harm| self.strike(harm)))
            .chain(self.later())
            .collect()
    }
}

pub struct Runs {
    pub states: IndexSet<State, rustc_hash::FxBuildHasher>,
    successors: Vec<Vec<usize>>,
}

impl Runs {
    /// `None` if they have more than `most` states.
    pub fn of(toy: &Toy, most: usize) -> Option<Self> {
        let unborn = State {
            minds: Toy::minds(),
            troubles: [None; 4],
            answered_once: [None; 4],
            counts: [0; 4],
            faults_left: toy.most_faults,
            events: Vec::new(),
        };
        let booted = [SERVER].into_iter().chain(CLIENTS).fold(vec![unborn], |states, node| {
            states
                .into_iter()
                .flat_map(|state| state.stimulate(toy, node, Stimulus::Start))
                .collect()
        });
        let mut runs = Self { states: booted.into_iter().collect(), successors: Vec::new() };
        while let Some(state) = runs.states.get_index(runs.successors.len()) {
            let found =
                state.successors(toy).into_iter().map(|next| runs.states.insert_full(next).0);
            runs.successors.push(found.collect());
            (runs.states.len() <= most).then_some(())?;
        }
        Some(runs)
    }

    /// Whether some endless run never leaves such states. Once left, they must not be met again.
    pub fn can_stay(&self, is_such: impl Fn(&State) -> bool) -> bool {
        let mut stays: Vec<bool> = self.states.iter().map(is_such).collect();
        loop {
            let before = stays.clone();
            for (state, successors) in self.successors.iter().enumerate().rev() {
                stays[state] &= successors.iter().any(|&next| stays[next]);
            }
            if stays == before {
                return stays.contains(&true);
            }
        }
    }
}
