//! An application that publishes through an SDK, which batches, and retries what seems to have failed.

use std::collections::{BTreeMap, VecDeque};

use super::caution::Caution;
use crate::design::{self, Batching, Client, Message, Place, Plan};
use crate::kernel::{Input, Label, NodeId, Slots, Time, TimerId};
use crate::protocol::{
    Answer, Azure, Batch, Body, Call, Cause, Envelope, Fact, Holding, Io, Moment, Packet, Posting,
    Signal, Timer, batch_of, purpose,
};

const ONE_BY_ONE: Batching = Batching { most: 1, linger: Time::ZERO, is_buffered: false };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Life {
    Down,
    Running,
    Stopping,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Producer {
    node: NodeId,
    producer: usize,
    life: Life,
    caution: Caution,
    sends: Slots<Send>,
    lanes: BTreeMap<u32, Lane>,
}

/// Messages that may share a batch, or must not overtake each other: those of a key or a partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Lane {
    waiting: VecDeque<Envelope>,
    awaits_answer: bool,
    linger: Option<TimerId>,
    has_lingered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Send {
    batch: Batch<Envelope>,
    posting: Posting,
    /// The lane that waits for its answer.
    lane: Option<u32>,
    retries: u32,
    is_second: bool,
}

impl Producer {
    pub fn new(node: NodeId, producer: usize) -> Self {
        Self {
            node,
            producer,
            life: Life::Down,
            caution: Caution::default(),
            sends: Slots::default(),
            lanes: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Signal(Signal::Publish(envelope)) if self.life == Life::Running => {
                self.take(plan, envelope, env)
            }
            Input::Packet(_, Packet { call: Call::Send(slot), body: Body::Answer(answer) }) => {
                self.on_answer(plan, slot, answer, env)
            }
            Input::Signal(Signal::Publish(envelope)) => {
                env.tell(envelope.message, Moment::SendFailed(Answer::Unavailable));
                return env.record(Fact::GivenUp(envelope.message));
            }
            other => self.on_rare_input(plan, other, env),
        }
        if self.life == Life::Stopping && self.sends.is_empty() {
            env.signal(Plan::SUPERVISOR, Signal::Stopped(self.node));
        }
    }

    fn on_rare_input(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        match input {
            Input::Start => self.life = Life::Running,
            Input::Kill => {
                if self.batching(plan).is_buffered {
                    self.held().for_each(|envelope| {
                        env.drop_copy(envelope, Place::Node(self.node), Cause::BufferLost)
                    });
                }
                *self = Self::new(self.node, self.producer);
            }
            Input::Signal(Signal::Stop { .. }) => {
                self.life = Life::Stopping;
                self.lanes
                    .keys()
                    .copied()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|lane| self.dispatch(plan, lane, env));
            }
            Input::Timer(Timer::Retry(Call::Send(slot))) => self.transmit(plan, slot, env),
            Input::Timer(Timer::Dispatch(number)) => {
                let lane = self.lanes.entry(number).or_default();
                (lane.linger, lane.has_lingered) = (None, true);
                self.dispatch(plan, number, env);
            }
            Input::Timer(Timer::Calm) => self.caution.calm(),
            _ => {}
        }
    }

    #[inline(always)]
    fn spec<'a>(&self, plan: &'a Plan) -> &'a design::Producer {
        &plan.design.producers[self.producer]
    }

    #[inline(always)]
    fn batching(&self, plan: &Plan) -> Batching {
        self.spec(plan).batching.unwrap_or(ONE_BY_ONE)
    }

    #[inline]
    fn client<'a>(&self, plan: &'a Plan) -> &'a Client {
        plan.design.services[self.spec(plan).to].client(&self.spec(plan).sdk)
    }

    #[inline(always)]
    fn picks_partitions(&self, plan: &Plan) -> bool {
        self.batching(plan).is_buffered || self.spec(plan).sdk.speaks_kafka
    }

    #[inline]
    fn lane_of(&self, plan: &Plan, Envelope { message, keyed, .. }: Envelope) -> Option<u32> {
        let (spec, key) = (self.spec(plan), plan.key_of(message));
        let service = &plan.design.services[spec.to];
        match &service.log {
            _ if spec.batching.is_none() => key,
            Some(log) if self.picks_partitions(plan) => {
                let hashed = keyed
                    .then(|| plan.partition_of(message, spec.sdk.key_hash, log.partitions))
                    .flatten();
                hashed.or(Some(key.unwrap_or(message.0) % log.partitions))
            }
            _ if keyed && service.is_partitioned => key,
            _ => Some(0),
        }
    }

    #[inline]
    fn take(&mut self, plan: &Plan, envelope: Envelope, env: &mut impl Io) {
        match self.lane_of(plan, envelope) {
            Some(lane) => {
                self.lanes.entry(lane).or_default().waiting.push_back(envelope);
                self.dispatch(plan, lane, env);
            }
            None => self.begin(plan, Batch::from_buf([envelope]), None, false, env),
        }
    }

    fn dispatch(&mut self, plan: &Plan, number: u32, env: &mut impl Io) {
        let (Batching { most, linger, .. }, timer) = (self.batching(plan), Timer::Dispatch(number));
        let keeps_order = self.spec(plan).keys.is_some() || self.picks_partitions(plan);
        while let Some(lane) = self.lanes.get_mut(&number) {
            let is_due = lane.has_lingered || linger == Time::ZERO || self.life == Life::Stopping;
            let count = lane.waiting.len().min(most as usize);
            if count == 0 {
                lane.linger.take().into_iter().for_each(|id| env.cancel_timer(timer, id));
                lane.has_lingered = false;
                if !lane.awaits_answer {
                    self.lanes.remove(&number);
                }
                return;
            } else if lane.awaits_answer || !(is_due || count == most as usize) {
                lane.linger =
                    lane.linger.or_else(|| (!is_due).then(|| env.set_timer(timer, linger)));
                return;
            }
            lane.awaits_answer = keeps_order;
            let batch = lane.waiting.drain(..count).collect();
            self.begin(plan, batch, keeps_order.then_some(number), false, env);
        }
    }

    #[inline]
    fn begin(
        &mut self,
        plan: &Plan,
        mut batch: Batch<Envelope>,
        lane: Option<u32>,
        is_second: bool,
        env: &mut impl Io,
    ) {
        let spec = self.spec(plan);
        if !spec.stable_id && self.client(plan).fills_in_id {
            batch
                .iter_mut()
                .for_each(|envelope| envelope.id = env.fresh_id(plan, envelope.message));
        }
        let posting = match self.picks_partitions(plan) {
            true => Posting::Routed {
                hash: spec.sdk.key_hash,
                nonce: spec.idempotent.then(|| env.nonce(plan, batch[0].message)),
            },
            false => Posting::after(spec.delay),
        };
        let slot = self.sends.insert(Send { batch, posting, lane, retries: 0, is_second });
        if self.caution.delays(Timer::Retry(Call::Send(slot)), env).is_none() {
            self.transmit(plan, slot, env);
        }
    }

    #[inline]
    fn transmit(&mut self, plan: &Plan, slot: u32, env: &mut impl Io) {
        if let Some(send) = self.sends.get(slot) {
            env.post(
                plan.service_node(self.spec(plan).to),
                Call::Send(slot),
                Body::Publish(batch_of(send.batch.iter().copied()), send.posting),
            );
        }
    }

    #[inline]
    fn on_answer(&mut self, plan: &Plan, slot: u32, answer: Answer, env: &mut impl Io) {
        if answer != Answer::Ok && self.retries(plan, slot, answer, env) {
            return;
        }
        let Some(Send { batch, lane, is_second, .. }) = self.sends.remove(slot) else { return };
        let (mut again, twice) = (Batch::new(), self.spec(plan).publish_twice);
        for &(mut envelope) in &batch {
            let message @ Message(subject) = envelope.message;
            env.record(if answer == Answer::Ok {
                Fact::Acknowledged(message)
            } else {
                Fact::GivenUp(message)
            });
            if !is_second
                && env.chance(
                    Label::new(plan.part(self.node), purpose::PUBLISH_TWICE).about(subject),
                    twice,
                )
            {
                env.repeat(&mut envelope, Place::Node(self.node), Cause::PublishedTwice);
                again.push(envelope);
            }
        }
        if !again.is_empty() {
            self.begin(plan, again, lane, true, env);
        } else if let Some(lane) = lane {
            self.lanes.entry(lane).or_default().awaits_answer = false;
            self.dispatch(plan, lane, env);
        }
    }

    #[cold]
    fn retries(&mut self, plan: &Plan, slot: u32, answer: Answer, env: &mut impl Io) -> bool {
        let client = self.client(plan);
        self.caution.note(client, answer, env);
        let Some(send) = self.sends.get_mut(slot) else { return false };
        send.batch
            .iter()
            .for_each(|envelope| env.tell(envelope.message, Moment::SendFailed(answer)));
        let label =
            Label::new(plan.part(self.node), purpose::BACKOFF).about(send.batch[0].message.0);
        let retries = env.sdk_retries(client, answer, &mut send.retries, Call::Send(slot), label);
        if retries && answer == Answer::TimedOut {
            send.batch.iter_mut().for_each(|envelope| {
                env.repeat(envelope, Place::Node(self.node), Cause::SendRetry)
            });
        }
        retries
    }

    fn held(&self) -> impl Iterator<Item = Envelope> {
        let sent = self.sends.iter().flat_map(|(_, send)| &send.batch);
        sent.chain(self.lanes.values().flat_map(|lane| &lane.waiting)).copied()
    }

    pub fn audit(&self, visit: &mut impl FnMut(Holding)) {
        self.held()
            .for_each(|envelope| visit(Holding::Live(envelope.message, Place::Node(self.node))));
    }
}
