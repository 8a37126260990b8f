//! The platform that starts, stops and restarts producers and replicas.

mod faults;

use faults::{schedule, start_replacement};

use crate::design::{Plan, Role};
use crate::kernel::{Control, Input, Label, NodeId, Time, TimerId};
use crate::protocol::{Azure, Io, Moment, Signal, Timer, purpose};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Supervisor {
    processes: Vec<Process>,
    /// By consumer.
    fleets: Vec<Fleet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Fleet {
    /// How many replicas it should have.
    size: u32,
    /// The size that it goes back to when the last passing `scale` fault ends.
    usual_size: u32,
    passing_faults: u32,
    is_launched: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Process {
    phase: Phase,
    /// Faults that keep it down. They can overlap.
    holds: u32,
    pauses: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Down,
    Running,
    Stopping {
        grace: TimerId,
        /// The stop signal, until the process is awake to get it.
        unheard: Option<Option<u16>>,
        /// The deploy fault that waits for it to go.
        deployment: Option<u16>,
    },
}

struct Scope<'a, E> {
    plan: &'a Plan,
    env: &'a mut E,
}

impl Supervisor {
    pub fn new(plan: &Plan) -> Self {
        let fleets = plan
            .design
            .consumers
            .iter()
            .map(|consumer| Fleet {
                size: consumer.replicas,
                usual_size: consumer.replicas,
                passing_faults: 0,
                is_launched: false,
            })
            .collect();
        Self { processes: vec![Process::default(); plan.process_nodes().len()], fleets }
    }

    pub fn step(&mut self, plan: &Plan, input: Input<Azure>, env: &mut impl Io) {
        let scope = &mut Scope { plan, env };
        match input {
            Input::Boot => self.boot(scope),
            Input::Timer(Timer::Launch(consumer)) => self.launch(scope, usize::from(consumer)),
            Input::Timer(Timer::Strike(fault)) => self.strike(scope, fault),
            Input::Timer(Timer::StrikeAgain(fault)) => {
                self.strike(scope, fault);
                schedule(scope, fault);
            }
            Input::Timer(Timer::Mend { fault, victim }) => self.mend(scope, fault, victim),
            Input::Timer(Timer::Grace(node)) | Input::Signal(Signal::Stopped(node)) => {
                self.kill(scope, node)
            }
            Input::Signal(Signal::Crashed(node))
                if self.process(plan, node).phase != Phase::Down =>
            {
                self.process(plan, node).holds += 1;
                self.kill(scope, node);
                scope.env.tell(None, Moment::Restarting(node));
                scope.env.set_timer(Timer::Restart(node), plan.design.platform.restart_delay);
            }
            Input::Signal(Signal::Scale { consumer, replicas }) => {
                self.autoscale(scope, usize::from(consumer), u32::from(replicas))
            }
            Input::Timer(Timer::Restart(node)) => self.release(scope, node),
            Input::Timer(Timer::Replaced { fault, node }) => {
                self.release(scope, node);
                self.deploy_from(scope, fault, node.0 + 1);
            }
            _ => {}
        }
    }

    fn process(&mut self, plan: &Plan, node: NodeId) -> &mut Process {
        &mut self.processes[(node.0 - plan.process_nodes().start) as usize]
    }

    pub fn has_paused(&self, plan: &Plan, node: NodeId) -> bool {
        self.processes[(node.0 - plan.process_nodes().start) as usize].pauses > 0
    }

    fn boot(&mut self, scope: &mut Scope<impl Io>) {
        let design = &scope.plan.design;
        (0..design.producers.len())
            .for_each(|producer| self.start_if_due(scope, scope.plan.producer_node(producer)));
        for (consumer, spec) in design.consumers.iter().enumerate() {
            match spec.start {
                Time::ZERO => self.launch(scope, consumer),
                start => _ = scope.env.set_timer(Timer::Launch(consumer as u16), start),
            }
        }
        (0..design.faults.len() as u16).for_each(|fault| schedule(scope, fault));
    }

    fn launch(&mut self, scope: &mut Scope<impl Io>, consumer: usize) {
        self.fleets[consumer].is_launched = true;
        self.scale(scope, consumer, self.fleets[consumer].size);
    }

    fn is_wanted(&self, plan: &Plan, node: NodeId) -> bool {
        match plan.roles[node.index()] {
            Role::Replica(consumer, replica) => {
                self.fleets[consumer].is_launched && replica < self.fleets[consumer].size
            }
            _ => true,
        }
    }

    fn start_if_due(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        let wanted = self.is_wanted(scope.plan, node);
        let process = self.process(scope.plan, node);
        if wanted && process.phase == Phase::Down && process.holds == 0 {
            process.phase = Phase::Running;
            scope.env.control(node, Control::Start);
        }
    }

    fn release(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        self.process(scope.plan, node).holds -= 1;
        self.start_if_due(scope, node);
    }

    fn kill(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        let process = self.process(scope.plan, node);
        process.pauses = 0;
        match std::mem::take(&mut process.phase) {
            Phase::Down => return,
            Phase::Running => {}
            Phase::Stopping { grace, deployment, .. } => {
                scope.env.cancel_timer(Timer::Grace(node), grace);
                deployment.into_iter().for_each(|fault| start_replacement(scope, fault, node));
            }
        }
        scope.env.control(node, Control::Kill);
        self.start_if_due(scope, node);
    }

    /// Says whether the process was running, and so has now begun to stop.
    fn stop(
        &mut self,
        scope: &mut Scope<impl Io>,
        node: NodeId,
        grace: Time,
        status: Option<u16>,
        deployment: Option<u16>,
    ) -> bool {
        let process = self.process(scope.plan, node);
        let was_running = process.phase == Phase::Running;
        if was_running {
            let grace = scope.env.set_timer(Timer::Grace(node), grace);
            process.phase = Phase::Stopping { grace, unheard: Some(status), deployment };
            self.pass_on_stop(scope, node);
        }
        was_running
    }

    fn pass_on_stop(&mut self, scope: &mut Scope<impl Io>, node: NodeId) {
        if let Process { phase: Phase::Stopping { unheard, .. }, pauses: 0, .. } =
            self.process(scope.plan, node)
            && let Some(status) = unheard.take()
        {
            scope.env.signal(node, Signal::Stop { status });
        }
    }

    fn scale(&mut self, scope: &mut Scope<impl Io>, consumer: usize, replicas: u32) {
        self.fleets[consumer].size = replicas;
        for node in scope.plan.replica_nodes(consumer) {
            if self.is_wanted(scope.plan, node) {
                self.start_if_due(scope, node);
            } else {
                self.stop(scope, node, scope.plan.design.consumers[consumer].drain, None, None);
            }
        }
    }

    /// Each new replica is held down for its cold start.
    fn autoscale(&mut self, scope: &mut Scope<impl Io>, consumer: usize, replicas: u32) {
        let (plan, label) =
            (scope.plan, Label::new(scope.plan.consumer_part(consumer), purpose::COLD_START));
        let added = plan
            .replica_nodes(consumer)
            .take(replicas as usize)
            .skip(self.fleets[consumer].size as usize);
        for (node, rules) in added.zip(plan.design.consumers[consumer].autoscale.iter().cycle()) {
            self.process(plan, node).holds += 1;
            scope.env.draw_timer(Timer::Restart(node), &rules.cold_start, label);
        }
        self.fleets[consumer].usual_size = replicas;
        self.scale(scope, consumer, replicas);
    }
}
