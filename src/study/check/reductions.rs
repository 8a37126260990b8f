//! What the wiring of a design says about which runs are equivalent.

use crate::design::{Action, Consumer, Intake, OnFailure, Plan, Role, Victim, When};
use crate::engine::check::Reductions;
use crate::faults::harm_of;
use crate::kernel::{Input, NodeId, Time};
use crate::protocol::Timer;
use crate::world::World;

pub fn of(plan: &Plan) -> Reductions<World> {
    let circles: Vec<Option<NodeId>> =
        (0..).map(NodeId).zip(&plan.roles).map(|(node, &role)| circle(plan, node, role)).collect();
    let twins = (0..plan.design.consumers.len()).filter(|&consumer| are_twins(plan, consumer));
    Reductions {
        twins: twins
            .map(|consumer| {
                plan.replica_nodes(consumer)
                    .take(plan.design.consumers[consumer].replicas as usize)
                    .collect()
            })
            .collect(),
        circle: Box::new(move |event| {
            circles[event.node.index()]
                .filter(|_| !matches!(event.input, Input::Timer(Timer::CallTimeout(_))))
        }),
    }
}

/// Whether nothing tells a consumer's replicas apart: no fault of the scenario, and no store of their own.
fn are_twins(plan: &Plan, consumer: usize) -> bool {
    let (design, spec) = (&plan.design, &plan.design.consumers[consumer]);
    let singles_out = design.faults.iter().any(|fault| {
        let strikes_replicas = fault.replicas().is_some_and(|(struck, _)| struck == consumer);
        fault.victim == Victim::Fleet(consumer)
            || (strikes_replicas && !matches!(fault.when, When::AnyMoment))
    });
    let mut owners = design
        .services
        .iter()
        .flat_map(|service| &service.subscriptions)
        .map(|subscription| subscription.per_replica_of)
        .chain(design.sinks.iter().map(|sink| sink.per_replica_of));
    spec.replicas > 1
        && spec.start == Time::ZERO
        && spec.autoscale.is_none()
        && !singles_out
        && !owners.any(|owner| owner == Some(consumer))
        && plan.replica_nodes(consumer).all(|node| node.0 < u64::BITS)
}

fn circle(plan: &Plan, node: NodeId, role: Role) -> Option<NodeId> {
    let design = &plan.design;
    // A process that is stopping tells the platform when it is done.
    let can_stop = design.faults.iter().any(|fault| harm_of(fault).stops_processes());
    let has_transactions =
        design.consumers.iter().any(|consumer| consumer.handler.transaction().is_some());
    // A push is a packet, but what is forwarded arrives as a signal.
    let forwards = |service: usize| {
        plan.feeds_of(service).any(|feed| {
            plan.feed(feed).destination.is_some() && plan.subscription(feed).pushing.is_none()
        })
    };
    let (circle, keeps_to_it) = match role {
        Role::Sink(_) | Role::LoadBalancer(_) => (node, true),
        Role::Workload(producer) | Role::Producer(producer) => {
            (plan.producer_node(producer), !can_stop)
        }
        Role::Service(service) => (node, !has_transactions && !forwards(service)),
        Role::CheckpointStore(_) => (node, !has_transactions),
        Role::Replica(consumer, _) => {
            (node, !can_stop && keeps_to_itself(&design.consumers[consumer]))
        }
        Role::Supervisor | Role::Scaler(_) => (node, false),
    };
    keeps_to_it.then_some(circle)
}

/// Replicas share the count of a message's runs, and one that kills itself tells the platform.
fn keeps_to_itself(spec: &Consumer) -> bool {
    let crashes = spec.handler.all_steps().any(|step| matches!(step.action, Action::Crash))
        || matches!(&spec.intake, Intake::Log(log) if log.on_failure == OnFailure::Crash);
    !crashes && spec.autoscale.is_none() && spec.handler.runs_that_matter == 0
}
