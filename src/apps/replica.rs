//! One process of a consumer: an intake that gets messages, and the handler runs that it starts.

use super::caution::Caution;
use super::host::{Host, Identity, Pacer};
use super::run::{Progress, Run};
use crate::design::{Message, Place, Plan};
use crate::kernel::{Input, NodeId};
use crate::protocol::{Azure, Body, Call, Fact, Holding, Io, Moment, Packet, Signal, Timer};

/// How messages get into a replica, and what it tells the broker when a call ends.
/// The default value is that of a replica that is not running.
pub trait Intake: Default {
    fn start(&mut self, host: &mut Host<impl Io>);
    /// Takes no more messages, and lets the running calls end.
    fn stop(&mut self, host: &mut Host<impl Io>, status: Option<u16>);
    fn has_stopped(&self) -> bool;
    fn on_death(&self, host: &mut Host<impl Io>);

    fn on_packet(&mut self, host: &mut Host<impl Io>, call: Call, body: Body);
    fn on_timer(&mut self, host: &mut Host<impl Io>, timer: Timer);

    /// The call has outlasted its timeout, and the replica is about to die of it.
    fn on_timeout(&mut self, _: &mut Host<impl Io>, _slot: u32) {}
    fn run(&mut self, slot: u32) -> &mut Run;
    fn proceed(&mut self, host: &mut Host<impl Io>, slot: u32, progress: Progress);
    /// The messages that it may still hand to a handler, or that one is working on.
    fn held(&self, visit: &mut impl FnMut(Message));
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replica<I> {
    me: Identity,
    stopping: bool,
    pacer: Pacer,
    caution: Caution,
    intake: I,
}

impl<I: Intake> Replica<I> {
    pub fn new(plan: &Plan, node: NodeId, consumer: usize, replica: u32) -> Self {
        let me = Identity {
            node,
            consumer,
            replica: replica as u16,
            feed: plan.feed_of_replica(consumer, replica),
        };
        Self {
            me,
            stopping: false,
            pacer: Pacer::default(),
            caution: Caution::default(),
            intake: I::default(),
        }
    }

    #[inline]
    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        self.stopping |= matches!(input, Input::Signal(Signal::Stop { .. }));
        let (intake, host) = &mut self.split(plan, env);
        let resumed = match input {
            Input::Packet(_, Packet { call: Call::Step(slot), body }) => {
                Some((slot, intake.run(slot).on_reply(host, body)))
            }
            Input::Timer(Timer::Work(slot)) => Some((slot, intake.run(slot).work_done(host))),
            Input::Timer(Timer::Pace) => {
                host.next_paced().map(|slot| (slot, intake.run(slot).begin(host)))
            }
            Input::Packet(_, Packet { call, body }) => {
                intake.on_packet(host, call, body);
                None
            }
            Input::Kill => return self.die(plan, env),
            other => {
                Self::on_rare_input(intake, host, other);
                None
            }
        };
        if let Some((slot, progress)) =
            resumed.filter(|(_, progress)| *progress != Progress::Waiting)
        {
            intake.proceed(host, slot, progress);
        }
        if host.stopping && intake.has_stopped() {
            env.signal(Plan::SUPERVISOR, Signal::Stopped(self.me.node));
        }
    }

    fn on_rare_input(intake: &mut I, host: &mut Host<impl Io>, input: Input<Azure>) {
        match input {
            Input::Start => {
                host.env.record(Fact::Alive { node: host.me.node, alive: true });
                intake.start(host);
            }
            Input::Signal(Signal::Stop { status }) => intake.stop(host, status),
            Input::Timer(Timer::Retry(Call::Step(slot))) => intake.run(slot).retry_step(host),
            Input::Timer(Timer::CallTimeout(slot)) => {
                host.env.tell(intake.run(slot).items[0].envelope.message, Moment::HandlerTimedOut);
                intake.on_timeout(host, slot);
                host.env.signal(Plan::SUPERVISOR, Signal::Crashed(host.me.node));
            }
            Input::Timer(Timer::Transaction(slot)) => intake.run(slot).abort_transaction(),
            Input::Timer(Timer::Calm) => host.caution.calm(),
            Input::Timer(timer) => intake.on_timer(host, timer),
            _ => {}
        }
    }

    fn die(&mut self, plan: &Plan, env: &mut impl Io) {
        let Identity { node, consumer, replica, .. } = self.me;
        env.record(Fact::Alive { node, alive: false });
        let (intake, host) = &mut self.split(plan, env);
        intake.on_death(host);
        for peer in plan.peers_of(consumer) {
            env.signal(peer, Signal::Closed(node));
        }
        *self = Self::new(plan, node, consumer, replica.into());
    }

    #[inline(always)]
    fn split<'a, E>(&'a mut self, plan: &'a Plan, env: &'a mut E) -> (&'a mut I, Host<'a, E>) {
        let Self { me, stopping, pacer, caution, intake } = self;
        let spec = &plan.design.consumers[me.consumer];
        (intake, Host { plan, spec, me, stopping: *stopping, pacer, caution, env })
    }

    pub fn holds_a_message(&self) -> bool {
        let mut holds = false;
        self.intake.held(&mut |_| holds = true);
        holds
    }

    pub fn audit(&self, visit: &mut impl FnMut(Holding)) {
        self.intake.held(&mut |message| visit(Holding::Live(message, Place::Node(self.me.node))));
    }
}
