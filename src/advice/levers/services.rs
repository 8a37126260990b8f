//! Levers on the services, and on how producers send to them.

use super::scales::{fewer, lifetimes, longer, more, more_tries};
use super::{Rungs, Shelf, along_with};
use crate::advice::change::Edit;
use crate::design::{Feature, Intake, Log, Metric, Producer, Service, Subscription};
use crate::kernel::Time;
use crate::protocol::Cause::*;

const MINUTE: Time = Time::seconds(60);

pub fn offer(shelf: &mut Shelf) {
    let design = shelf.design;
    for (position, service) in design.services.iter().enumerate() {
        for own in &service.subscriptions {
            subscription(shelf, position, own);
        }
        capacity(shelf, service);
        if service.has(Feature::DuplicateDetection) {
            deduplication(shelf, position);
        }
        if let Some(max_size) = service.max_size {
            let sizes = [2, 5, 10, 20, 40, 80].into_iter().filter(|size| size << 30 > max_size);
            let sizes =
                shelf.service(service).each("max_size", sizes.map(|size| format!("{size}GB")));
            let is_refusing =
                shelf.signs.runs.shows(Metric::Rejected) || shelf.signs.any(&[ForwardingFailed]);
            shelf.setting(is_refusing, "let the entity hold more", sizes);
        }
        if let Some(own) = &service.log {
            log(shelf, position, own);
        }
        if let Some(ttl) = service.ttl {
            let rungs = shelf.service(service).each("ttl", lifetimes(ttl, MINUTE));
            shelf.code(shelf.signs.any(&[TtlExpired]), "give messages a longer life", rungs);
        }
    }
    design.producers.iter().for_each(|own| producer(shelf, own));
}

fn subscription(shelf: &mut Shelf, position: usize, subscription: &Subscription) {
    let (service, signs) = (&shelf.design.services[position], shelf.signs);
    let (part, whole) = (shelf.subscription(service, subscription), shelf.service(service));
    let Some(leasing) = &subscription.leasing else { return };
    let is_pulled = subscription.pushing.is_none();
    let locks = part.each("lock_duration", longer(leasing.lock_duration));
    shelf.setting(is_pulled && signs.locks_run_out, "lock messages for longer", locks);
    let key = if is_pulled { "max_delivery_count" } else { "max_attempts" };
    let tries = part.each(key, more_tries(leasing.max_delivery_count.into()));
    shelf.setting(
        signs.any(&[MaxDeliveryCount, MaxAttempts, Probation]),
        "allow more deliveries",
        tries,
    );

    // The shorter of a topic's and a subscription's lifetime counts.
    let lives = leasing.ttl.into_iter().flat_map(|ttl| lifetimes(ttl, MINUTE)).map(|ttl| {
        let holders = [&whole, &part].into_iter().filter(|holder| holder.get("ttl").is_some());
        let mut edits: Vec<Edit> = holders.map(|holder| holder.set("ttl", ttl)).collect();
        edits.dedup();
        if edits.is_empty() { vec![part.set("ttl", ttl)] } else { edits }
    });
    shelf.setting(signs.any(&[TtlExpired, Probation]), "keep messages for longer", lives.collect());
    let key =
        if service.has(Feature::DeadLetterStore) { "dead_letter" } else { "dead_letter_on_expiry" };
    let gives_up = signs.any(&[TtlExpired, MaxAttempts, MaxDeliveryCount, NotRetried, Probation]);
    let loses = gives_up && signs.runs.shows(Metric::Lost);
    shelf.setting(loses, "keep what is given up on as dead letters", part.each(key, [true]));

    if service.has(Feature::Sessions) && !leasing.sessions {
        let keyed = shelf.design.producers.iter().filter(|own| own.keys.is_some() && !own.send_key);
        let mut keys: Vec<Edit> =
            keyed.map(|own| shelf.part(&["producer", &own.name]).set("send_key", true)).collect();
        keys.extend(mapped(shelf, position, "map_key"));
        shelf.code(
            signs.reorders,
            "use a session for each key",
            along_with(part.each("sessions", [true]), &keys),
        );
    }
    let needs_key = subscription.destination.is_some()
        && !is_pulled
        && (signs.reorders || signs.any(&[SessionIdMissing]));
    shelf.setting(needs_key, "pass the event's key on", part.each("map_key", [true]));
}

/// Turns a mapping on in each Event Grid subscription that delivers into the service.
fn mapped(shelf: &Shelf, service: usize, key: &str) -> Vec<Edit> {
    let topics = shelf.design.services.iter();
    let all = topics.flat_map(|topic| topic.subscriptions.iter().map(move |own| (topic, own)));
    let feeding = all.filter(|(_, own)| own.destination == Some(service) && own.pushing.is_some());
    feeding.map(|(topic, own)| shelf.subscription(topic, own).set(key, true)).collect()
}

/// A window and a stable id do little without each other.
fn deduplication(shelf: &mut Shelf, service: usize) {
    let (design, is_repeated) = (shelf.design, shelf.signs.duplicates);
    let is_direct = design.producers.iter().any(|producer| producer.to == service);
    let senders = design
        .producers
        .iter()
        .filter(|producer| !producer.stable_id && (producer.to == service || !is_direct));
    let mut ids: Vec<Edit> = senders
        .map(|producer| shelf.part(&["producer", &producer.name]).set("stable_id", true))
        .collect();
    let needs_code = !ids.is_empty();
    ids.extend(mapped(shelf, service, "map_id"));
    let (spec, window) = (&design.services[service], design.services[service].duplicate_window);
    let windows = shelf
        .service(spec)
        .each("duplicate_detection", lifetimes(window.unwrap_or_default(), MINUTE));
    let rungs = window.map(|_| ids.clone()).into_iter().chain(along_with(windows, &ids)).collect();
    // Only what is sent twice can be detected, and not what is delivered twice.
    let is_resent = is_repeated && (!is_direct || shelf.signs.any(&[SendRetry, PublishedTwice]));
    let offer = if needs_code { Shelf::code } else { Shelf::setting };
    offer(shelf, is_resent, "detect duplicates by a stable id", rungs);
}

/// The services of a namespace share its tier and its units.
fn capacity(shelf: &mut Shelf, service: &Service) {
    let signs = shelf.signs;
    let sharing = shelf
        .design
        .services
        .iter()
        .filter(|other| other.name == service.name || other.shares_namespace(service));
    let parts: Vec<_> = sharing.map(|other| shelf.service(other)).collect();
    let units = |counts: Vec<u32>| -> Rungs {
        counts
            .into_iter()
            .map(|count| parts.iter().map(|part| part.set("throughput_units", count)).collect())
            .collect()
    };
    let tier = |tier: &str| {
        let sized =
            ["throughput_units", "max_throughput_units", "messaging_units", "processing_units"];
        let edits = parts.iter().flat_map(|part| {
            [part.set("tier", tier)].into_iter().chain(sized.map(|key| part.remove(key)))
        });
        vec![edits.collect()]
    };
    let (has_tiers, now) = (service.has(Feature::CheaperTiers), service.tariff.units);
    // A hub slows its readers down without refusing them.
    let is_limited = !service.quotas.is_empty()
        && (signs.is_throttled || (signs.is_slow && service.log.is_some()));
    shelf.setting(is_limited, "add throughput units", units(more(now).collect()));
    shelf.setting(
        is_limited && service.has(Feature::UnthrottledPremium),
        "move to the premium tier",
        tier("premium"),
    );
    shelf.setting(signs.is_dear, "use fewer throughput units", units(fewer(now).collect()));
    shelf.setting(
        signs.is_dear && has_tiers,
        "move to a cheaper tier",
        [tier("standard"), tier("basic")].concat(),
    );
}

fn log(shelf: &mut Shelf, position: usize, log: &Log) {
    let (design, signs) = (shelf.design, shelf.signs);
    let part = shelf.service(&design.services[position]);
    let retention = part.each("retention", lifetimes(log.retention, Time::seconds(3600)));
    shelf.setting(signs.any(&[RetentionExpired]), "retain events for longer", retention);
    let is_read = design.consumers.iter().any(|consumer| {
        matches!(consumer.intake, Intake::Log(_))
            && consumer.source.is_some_and(|source| source.service == position)
    });
    shelf.setting(
        signs.is_slow && is_read,
        "add partitions",
        part.each("partitions", more(log.partitions)),
    );
}

fn producer(shelf: &mut Shelf, producer: &Producer) {
    let (part, signs) = (shelf.part(&["producer", &producer.name]), shelf.signs);
    let withholds_key = producer.keys.is_some() && !producer.send_key;
    let needs_key = signs.reorders || signs.any(&[SessionIdMissing]);
    shelf.code(
        withholds_key && needs_key,
        "send the key with each message",
        part.each("send_key", [true]),
    );
    let resends = signs.any(&[SendRetry]) && !producer.idempotent;
    shelf.code(resends, "have the hub drop the SDK's resends", part.each("idempotent", [true]));
    shelf.code(
        signs.any(&[BufferLost]),
        "wait for each send to be answered",
        vec![vec![part.remove("buffered"), part.remove("idempotent")]],
    );
    let lives = part.each("ttl", producer.ttl.into_iter().flat_map(|ttl| lifetimes(ttl, MINUTE)));
    shelf.code(signs.any(&[TtlExpired]), "give messages a longer life", lives);
}
