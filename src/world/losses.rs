//! What follows when a packet does not arrive.

use crate::design::{Feature, Intake, Place, Plan, Role};
use crate::kernel::{Loss, NodeId, Timeout, Transport};
use crate::protocol::{Answer, Azure, Body, Call, Cause, Fact, Moment, Packet};

pub fn timeout<'a>(
    plan: &'a Plan,
    from: NodeId,
    to: NodeId,
    lost: &Packet,
) -> Option<Timeout<'a, Azure>> {
    let is_reply = lost.body.transport() == Transport::Reply;
    let (client, server) = if is_reply { (to, from) } else { (from, to) };
    // Event Grid and load balancers have no SDK. They time every request themselves.
    let sdk = plan.sdk_of(client)?;
    let after = match plan.roles[server.index()] {
        Role::LoadBalancer(_) if matches!(lost.call, Call::Forward(_)) => return None,
        Role::Service(service) => {
            let client = plan.design.services[service].client(sdk);
            let is_long_poll = matches!(lost.call, Call::Receive(_) | Call::Fetch(_))
                && !plan.design.services[service].has(Feature::Polling);
            if is_reply && is_long_poll { &client.poll_timeout } else { &client.timeout }
        }
        Role::CheckpointStore(_) => &sdk.storage.timeout,
        _ => &sdk.http_timeout,
    };
    Some(Timeout {
        node: client,
        packet: Packet { call: lost.call, body: Body::Answer(Answer::TimedOut) },
        after,
    })
}

pub fn facts(plan: &Plan, to: NodeId, packet: &Packet, loss: Loss, mut record: impl FnMut(Fact)) {
    let moment = Moment::PacketLost { to, loss, what: describe(packet) };
    packet
        .body
        .envelopes()
        .for_each(|envelope| record(Fact::Moment(Some(envelope.message), moment)));
    if loss == Loss::InTransit && packet.body.envelopes().next().is_none() {
        record(Fact::Moment(None, moment));
    }
    match (&packet.body, plan.roles.get(to.index())) {
        (&Body::Settle { feed, .. }, _) => {
            packet.body.envelopes().for_each(|envelope| {
                record(Fact::Interrupted { envelope, feed, cause: Cause::AckFailed })
            });
        }
        (Body::Leases(_), Some(&Role::Replica(consumer, _))) if matches!(&plan.design.consumers[consumer].intake, Intake::Lease(intake) if intake.receive_and_delete) => {
            for envelope in packet.body.envelopes() {
                record(Fact::Dropped {
                    message: envelope.message,
                    place: Place::Node(to),
                    cause: Cause::DeletedOnReceive,
                });
            }
        }
        _ => {}
    }
}

fn describe(packet: &Packet) -> &'static str {
    match (&packet.body, packet.call) {
        (Body::Publish(..), _) => "the send",
        (Body::Http(_), _) => "the HTTP request",
        (Body::Write { .. }, _) => "the write",
        (Body::Transact(transaction), _) if !transaction.effect_of.is_empty() => "the write",
        (Body::Settle { .. }, _) => "the settlement",
        (Body::Renew { .. } | Body::Hide { .. }, _) => "the renewal",
        (Body::Leases(_) | Body::Events { .. }, _) => "the delivery",
        (Body::SaveCheckpoint { .. }, _) => "the checkpoint",
        (body, _) if body.transport() != Transport::Reply => "a request",
        (_, Call::Send(_)) => "the answer to a send",
        (_, Call::Settle(_)) => "the answer to a settlement",
        (_, Call::Renew { .. }) => "the answer to a renewal",
        (_, Call::SaveCheckpoint(_)) => "the answer to a checkpoint",
        _ => "an answer",
    }
}
