//! What a setting is called in `host.json` or in an ARM template.

use super::change::{Edit, table_at};
use crate::design::Intake;
use crate::import::names;
use crate::scenario::Point;
use crate::services::kind_of;

pub fn name(point: &Point, edit: &Edit) -> Option<String> {
    let [kind, part, ..] = &edit.table[..] else { return None };
    let text = |path: &[String], key| table_at(&point.document, path)?.get(key)?.as_str();
    if kind != "consumer" {
        let is_namespaced = text(&edit.table[..2], "tier")
            .is_some_and(|tier| tier.eq_ignore_ascii_case("standard"));
        let remark = match &*edit.key {
            "sessions" | "duplicate_detection" => ", which takes a new entity to turn on",
            "partitions" => ", which takes a new hub below the premium tier",
            _ => "",
        };
        return Some(format!("{} in ARM{remark}", names::in_arm(kind, &edit.key, is_namespaced)?));
    }
    let design = &point.design;
    let consumer = design.consumers.iter().find(|consumer| consumer.name == *part)?;
    let host = text(&edit.table[..2], "host").unwrap_or_default();
    let like = text(&["model".into(), "hosts".into(), host.into()], "like");
    let is_function = like.unwrap_or(host).eq_ignore_ascii_case("functions");
    if edit.key == "max" {
        return is_function.then(|| format!("{} in ARM", names::SCALE_LIMIT));
    }
    let (trigger, has_sessions) = match &consumer.intake {
        Intake::Push(_) => ("http", false),
        intake => (
            kind_of(&design.services[consumer.source?.service]).model,
            matches!(intake, Intake::Lease(lease) if lease.session_idle_timeout.is_some()),
        ),
    };
    let major = text(&edit.table[..2], "extension")
        .and_then(|version| version.split('.').next()?.parse().ok());
    let is_old = major.is_some_and(|major: u32| major < 5);
    let name = names::in_host_json(trigger, &edit.key, has_sessions, is_old)?;
    Some(match is_function {
        true => format!("{name} in host.json"),
        false => format!("an option of the client, which on Functions is {name} in host.json"),
    })
}
