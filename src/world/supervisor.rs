//! The node that runs the platform, and makes each fault strike and end on time.

use crate::design::{Plan, Processes, Victim, When, Which};
use crate::faults::{Course, Platform, Roster, Strike, harm_of};
use crate::kernel::{Env, Input, NodeId, Time};
use crate::protocol::{Azure, Io, Moment, Signal, Timer, purpose};

pub fn step(roster: &mut Roster, plan: &Plan, input: Input<Azure>, env: &mut dyn Env<Azure>) {
    let platform = &mut Platform { plan, env, roster };
    match input {
        Input::Boot => boot(platform),
        Input::Timer(Timer::Launch(consumer)) => platform.launch(usize::from(consumer)),
        Input::Timer(Timer::Strike(fault)) => strike(platform, fault),
        Input::Timer(Timer::StrikeAgain(fault)) => {
            strike(platform, fault);
            schedule(platform, fault);
        }
        Input::Timer(Timer::Mend { fault, note }) => mend(platform, fault, note),
        Input::Timer(Timer::Grace(node)) | Input::Signal(Signal::Stopped(node)) => {
            platform.kill(node)
        }
        Input::Signal(Signal::Crashed(node)) if !platform.is_down(node) => {
            platform.hold(node);
            platform.kill(node);
            platform.env.tell(None, Moment::Restarting(node));
            platform.env.set_timer(Timer::Restart(node), plan.design.platform.restart_delay);
        }
        Input::Signal(Signal::Scale { consumer, replicas }) => {
            platform.autoscale(usize::from(consumer), u32::from(replicas))
        }
        Input::Timer(Timer::Restart(node)) => platform.release(node),
        Input::Timer(Timer::Replaced { fault, node }) => {
            let spec = &plan.design.faults[usize::from(fault)];
            platform.release(node);
            harm_of(spec)
                .replaced(platform, Strike { fault, node, lasts: spec.lasts.as_ref(), note: None });
        }
        _ => {}
    }
}

fn boot(platform: &mut Platform) {
    let (plan, design) = (platform.plan, &platform.plan.design);
    (0..design.producers.len())
        .for_each(|producer| platform.start_if_due(plan.producer_node(producer)));
    for (consumer, spec) in design.consumers.iter().enumerate() {
        match spec.start {
            Time::ZERO => platform.launch(consumer),
            start => _ = platform.env.set_timer(Timer::Launch(consumer as u16), start),
        }
    }
    (0..design.faults.len() as u16).for_each(|fault| schedule(platform, fault));
}

fn schedule(platform: &mut Platform, fault: u16) {
    let (timer, wait) = match &platform.plan.design.faults[usize::from(fault)].when {
        When::At(time) => (Timer::Strike(fault), time),
        When::Every(gap) => (Timer::StrikeAgain(fault), gap),
        When::AnyMoment => return,
    };
    platform.env.draw_timer(timer, wait, platform.label(fault, purpose::FAULT_START));
}

fn strike(platform: &mut Platform, fault: u16) {
    let spec = &platform.plan.design.faults[usize::from(fault)];
    let (harm, lasts) = (harm_of(spec), spec.lasts.as_ref());
    let note = match spec.replicas() {
        Some((consumer, Which::Any)) => {
            let label = platform.label(fault, purpose::REPLICA);
            Some(platform.env.pick(label, platform.size_of(consumer)) as u16)
        }
        _ => harm.note(platform),
    };
    for node in nodes_of(platform.plan, spec.victim, note) {
        platform.env.tell(None, Moment::FaultBegan { fault: usize::from(fault), node });
        harm.strike(platform, Strike { fault, node, lasts, note });
    }
    if let Some(length) = lasts.filter(|_| harm.course() != Course::Rolling) {
        let label = platform.label(fault, purpose::FAULT_LENGTH);
        platform.env.draw_timer(Timer::Mend { fault, note }, length, label);
    }
}

fn mend(platform: &mut Platform, fault: u16, note: Option<u16>) {
    let spec = &platform.plan.design.faults[usize::from(fault)];
    for node in nodes_of(platform.plan, spec.victim, note) {
        platform.env.tell(None, Moment::FaultEnded { fault: usize::from(fault), node });
        harm_of(spec).mend(platform, Strike { fault, node, lasts: spec.lasts.as_ref(), note });
    }
}

fn nodes_of(plan: &Plan, victim: Victim, drawn: Option<u16>) -> Vec<NodeId> {
    match victim {
        Victim::Processes(Processes::Producer(producer)) => vec![plan.producer_node(producer)],
        Victim::Processes(Processes::Replicas(consumer, which)) => {
            let mut replicas = plan.replica_nodes(consumer);
            match which {
                Which::All => replicas.collect(),
                Which::Any => replicas.nth(drawn.map_or(0, usize::from)).into_iter().collect(),
                Which::One(replica) => replicas.nth(replica as usize).into_iter().collect(),
            }
        }
        Victim::Facility(facility) => vec![plan.facility_node(facility)],
        Victim::Fleet(_) | Victim::Partitions(_) => vec![Plan::SUPERVISOR],
    }
}
