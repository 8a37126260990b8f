//! What starts, stops and restarts producers and replicas. Faults act through it.

use crate::design::{Plan, Role};
use crate::kernel::{Control, Delay, Env, Label, NodeId, Purpose, Time, TimerId};
use crate::protocol::{Azure, Io, Moment, Signal, Timer, purpose};

/// Which processes run, and which should.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Roster {
    processes: Vec<Process>,
    /// By consumer.
    fleets: Vec<Fleet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Fleet {
    /// How many replicas it should have.
    size: u32,
    /// The size that it goes back to when the last passing resizing ends.
    usual_size: u32,
    passing_resizings: u32,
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
        /// The fault that waits to replace it.
        replacer: Option<u16>,
    },
}

pub struct Platform<'a> {
    pub plan: &'a Plan,
    pub env: &'a mut dyn Env<Azure>,
    pub roster: &'a mut Roster,
}

fn position(plan: &Plan, node: NodeId) -> usize {
    (node.0 - plan.process_nodes().start) as usize
}

impl Roster {
    pub fn new(plan: &Plan) -> Self {
        let fleets = plan
            .design
            .consumers
            .iter()
            .map(|consumer| Fleet {
                size: consumer.replicas,
                usual_size: consumer.replicas,
                passing_resizings: 0,
                is_launched: false,
            })
            .collect();
        Self { processes: vec![Process::default(); plan.process_nodes().len()], fleets }
    }

    pub fn has_paused(&self, plan: &Plan, node: NodeId) -> bool {
        self.processes[position(plan, node)].pauses > 0
    }
}

/// Single processes.
impl Platform<'_> {
    fn process(&mut self, node: NodeId) -> &mut Process {
        &mut self.roster.processes[position(self.plan, node)]
    }

    /// For the draws of a fault.
    pub fn label(&self, fault: u16, purpose: Purpose) -> Label {
        Label::new(self.plan.fault_part(usize::from(fault)), purpose)
    }

    pub fn is_down(&self, node: NodeId) -> bool {
        self.roster.processes[position(self.plan, node)].phase == Phase::Down
    }

    fn is_wanted(&self, node: NodeId) -> bool {
        match self.plan.roles[node.index()] {
            Role::Replica(consumer, replica) => {
                self.roster.fleets[consumer].is_launched && replica < self.size_of(consumer)
            }
            _ => true,
        }
    }

    pub fn start_if_due(&mut self, node: NodeId) {
        if self.is_wanted(node) && self.is_down(node) && self.process(node).holds == 0 {
            self.process(node).phase = Phase::Running;
            self.env.control(node, Control::Start);
        }
    }

    /// Once the process is down, it stays so until it is released.
    pub fn hold(&mut self, node: NodeId) {
        self.process(node).holds += 1;
    }

    pub fn release(&mut self, node: NodeId) {
        self.process(node).holds -= 1;
        self.start_if_due(node);
    }

    pub fn kill(&mut self, node: NodeId) {
        let process = self.process(node);
        process.pauses = 0;
        match std::mem::take(&mut process.phase) {
            Phase::Down => return,
            Phase::Running => {}
            Phase::Stopping { grace, replacer, .. } => {
                self.env.cancel_timer(Timer::Grace(node), grace);
                replacer.into_iter().for_each(|fault| self.start_replacement(fault, node));
            }
        }
        self.env.control(node, Control::Kill);
        self.start_if_due(node);
    }

    pub fn stop(&mut self, node: NodeId, grace: Time, status: Option<u16>) {
        self.stop_for(None, node, grace, status);
    }

    /// Stops the process, and starts another once the fault's `for` has passed. False if it was not running.
    pub fn replace(&mut self, node: NodeId, grace: Time, fault: u16) -> bool {
        let was_running = self.stop_for(Some(fault), node, grace, None);
        if was_running {
            self.hold(node);
        }
        was_running
    }

    fn stop_for(
        &mut self,
        replacer: Option<u16>,
        node: NodeId,
        grace: Time,
        status: Option<u16>,
    ) -> bool {
        let was_running = self.process(node).phase == Phase::Running;
        if was_running {
            let grace = self.env.set_timer(Timer::Grace(node), grace);
            self.process(node).phase = Phase::Stopping { grace, unheard: Some(status), replacer };
            self.pass_on_stop(node);
        }
        was_running
    }

    fn pass_on_stop(&mut self, node: NodeId) {
        if let Process { phase: Phase::Stopping { unheard, .. }, pauses: 0, .. } =
            self.process(node)
            && let Some(status) = unheard.take()
        {
            self.env.signal(node, Signal::Stop { status });
        }
    }

    fn start_replacement(&mut self, fault: u16, node: NodeId) {
        let design = &self.plan.design;
        let usual = Delay::fixed(design.platform.restart_delay);
        let gap = design.faults[usize::from(fault)].lasts.as_ref().unwrap_or(&usual);
        self.env.tell(None, Moment::Restarting(node));
        self.env.draw_timer(
            Timer::Replaced { fault, node },
            gap,
            self.label(fault, purpose::FAULT_LENGTH),
        );
    }

    pub fn pause(&mut self, node: NodeId, length: Option<&Delay>) {
        if self.is_down(node) {
            return;
        }
        self.process(node).pauses += 1;
        // A pause on top of another may end before that one does.
        let is_first = self.process(node).pauses == 1;
        let range = length
            .map(Delay::range)
            .map(|(least, most)| (if is_first { least } else { Time::ZERO }, most));
        self.env.control(node, Control::Pause(range));
    }

    pub fn resume(&mut self, node: NodeId) {
        let pauses = self.process(node).pauses;
        if pauses == 1 {
            self.env.control(node, Control::Resume);
        }
        self.process(node).pauses = pauses.saturating_sub(1);
        self.pass_on_stop(node);
    }
}

/// A consumer's replicas together.
impl Platform<'_> {
    pub fn size_of(&self, consumer: usize) -> u32 {
        self.roster.fleets[consumer].size
    }

    pub fn launch(&mut self, consumer: usize) {
        self.roster.fleets[consumer].is_launched = true;
        self.scale(consumer, self.size_of(consumer));
    }

    /// For good.
    pub fn resize(&mut self, consumer: usize, replicas: u32) {
        self.roster.fleets[consumer].usual_size = replicas;
        self.scale(consumer, replicas);
    }

    /// Until [`Platform::end_resizing`].
    pub fn begin_resizing(&mut self, consumer: usize, replicas: u32) {
        self.roster.fleets[consumer].passing_resizings += 1;
        self.scale(consumer, replicas);
    }

    /// Goes back to the size `before` while others last, and to the usual one after the last.
    pub fn end_resizing(&mut self, consumer: usize, before: Option<u32>) {
        let fleet = &mut self.roster.fleets[consumer];
        fleet.passing_resizings -= 1;
        let size = before.filter(|_| fleet.passing_resizings > 0).unwrap_or(fleet.usual_size);
        self.scale(consumer, size);
    }

    /// Each new replica is held down for its cold start.
    pub fn autoscale(&mut self, consumer: usize, replicas: u32) {
        let plan = self.plan;
        let label = Label::new(plan.consumer_part(consumer), purpose::COLD_START);
        let added = plan
            .replica_nodes(consumer)
            .take(replicas as usize)
            .skip(self.size_of(consumer) as usize);
        for (node, rules) in added.zip(plan.design.consumers[consumer].autoscale.iter().cycle()) {
            self.hold(node);
            self.env.draw_timer(Timer::Restart(node), &rules.cold_start, label);
        }
        self.resize(consumer, replicas);
    }

    fn scale(&mut self, consumer: usize, replicas: u32) {
        self.roster.fleets[consumer].size = replicas;
        for node in self.plan.replica_nodes(consumer) {
            if self.is_wanted(node) {
                self.start_if_due(node);
            } else {
                self.stop(node, self.plan.design.consumers[consumer].drain, None);
            }
        }
    }
}
