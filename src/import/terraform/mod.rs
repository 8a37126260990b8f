//! What `terraform show -json` prints for a plan or a state, with the azurerm provider.

mod event_grid;
mod references;

use indexmap::IndexSet;
use references::{Configuration, Instance};
use serde_json::{Map, json};

use super::fields::Notes;
use super::json::{Json, Lookup, unknown};
use super::resource::{BUS, GRID, HUBS, PLAN, Resource, SITE, STORAGE_QUEUE, names_in};

/// Each type after `azurerm_`, its type in ARM in two parts, and the attributes that can name its
/// parents: ids, or in older providers names.
const TYPES: [(&str, &str, &str, &[&str]); 22] = [
    ("servicebus_namespace", BUS, "", &[]),
    ("servicebus_queue", BUS, "/queues", &["namespace_id", "namespace_name"]),
    ("servicebus_topic", BUS, "/topics", &["namespace_id", "namespace_name"]),
    (
        "servicebus_subscription",
        BUS,
        "/topics/subscriptions",
        &["topic_id", "namespace_name", "topic_name"],
    ),
    (
        "servicebus_subscription_rule",
        BUS,
        "/topics/subscriptions/rules",
        &["subscription_id", "namespace_name", "topic_name", "subscription_name"],
    ),
    ("eventhub_namespace", HUBS, "", &[]),
    ("eventhub", HUBS, "/eventhubs", &["namespace_id", "namespace_name"]),
    (
        "eventhub_consumer_group",
        HUBS,
        "/eventhubs/consumergroups",
        &["namespace_name", "eventhub_name"],
    ),
    ("eventgrid_topic", GRID, "/topics", &[]),
    ("eventgrid_system_topic", GRID, "/systemtopics", &[]),
    ("eventgrid_domain_topic", GRID, "/domains/topics", &["domain_name"]),
    ("eventgrid_namespace", GRID, "/namespaces", &[]),
    ("eventgrid_namespace_topic", GRID, "/namespaces/topics", &["eventgrid_namespace_id"]),
    ("eventgrid_event_subscription", GRID, "/eventsubscriptions", &["scope"]),
    (
        "eventgrid_system_topic_event_subscription",
        GRID,
        "/systemtopics/eventsubscriptions",
        &["system_topic"],
    ),
    ("storage_queue", STORAGE_QUEUE, "", &["storage_account_id", "storage_account_name"]),
    ("service_plan", PLAN, "", &[]),
    ("app_service_plan", PLAN, "", &[]),
    ("function_app", SITE, "", &[]),
    ("linux_function_app", SITE, "", &[]),
    ("windows_function_app", SITE, "", &[]),
    ("function_app_flex_consumption", SITE, "", &[]),
];

/// The attributes whose name is not ARM's in snake case.
const RENAMED: [(&str, &str); 16] = [
    ("sku", "sku.name"),
    ("sku_name", "sku.name"),
    ("capacity", "sku.capacity"),
    ("default_message_ttl", "defaultMessageTimeToLive"),
    ("dead_lettering_on_filter_evaluation_error", "deadLetteringOnFilterEvaluationExceptions"),
    ("partitioning_enabled", "enablePartitioning"),
    ("express_enabled", "enableExpress"),
    ("batched_operations_enabled", "enableBatchedOperations"),
    ("sql_filter", "sqlFilter.sqlExpression"),
    ("action", "action.sqlExpression"),
    ("auto_inflate_enabled", "isAutoInflateEnabled"),
    ("dedicated_cluster_id", "clusterArmId"),
    ("message_retention", "messageRetentionInDays"),
    ("service_plan_id", "serverFarmId"),
    ("app_service_plan_id", "serverFarmId"),
    ("maximum_instance_count", "siteConfig.functionAppScaleLimit"),
];

pub fn resources(document: &Json, notes: &Notes) -> Vec<Resource> {
    let configuration = Configuration::new(document);
    let (mut found, mut skipped) = (Vec::new(), IndexSet::new());
    for instance in &configuration.instances {
        let Some((provider, child, parents)) = kind(instance) else {
            skipped.insert(instance.json.text_at("type").into());
            continue;
        };
        let mut values = attributes(&configuration, instance);
        let path = path(&configuration, instance, 0);
        if path.iter().any(|name| Json::from(name.as_str()).is_unknown()) {
            notes.add(format!(
                "{}: its name or its parent could not be resolved.",
                instance.json.text_at("address")
            ));
        }
        values.retain(|key, _| !parents.contains(&key.as_str()));
        let mut settings = json!({});
        if child.ends_with("/eventsubscriptions") {
            settings = event_grid::subscription(values);
        } else {
            for (key, value) in values {
                let renamed = RENAMED.iter().find(|(old, _)| *old == key && !value.is_object());
                put(&mut settings, renamed.map_or(&key, |(_, new)| new), value);
            }
        }
        if provider == SITE {
            put(&mut settings, "kind", "functionapp".into());
        }
        found.push(Resource { kind: format!("{provider}{child}"), path, settings });
    }
    notes.skipped(skipped);
    found
}

fn kind(instance: &Instance) -> Option<(&'static str, &'static str, &'static [&'static str])> {
    let name = instance.json.text_at("type").strip_prefix("azurerm_")?;
    TYPES
        .iter()
        .find(|(other, ..)| *other == name)
        .map(|&(_, provider, child, parents)| (provider, child, parents))
}

fn put(owner: &mut Json, path: &str, value: Json) {
    if value.is_null() {
        return;
    }
    *path.split('.').take(8).fold(owner, |owner, key| {
        if !owner.is_object() {
            *owner = json!({});
        }
        &mut owner[key]
    }) = value;
}

fn path(configuration: &Configuration, instance: &Instance, depth: u32) -> Vec<String> {
    let values = &instance.json["values"];
    let expressions = instance.declaration.and_then(|declared| declared.get("expressions"));
    let parents = kind(instance).filter(|_| depth < 4).map_or(&[][..], |(.., parents)| parents);
    let mut names = Vec::new();
    for key in parents {
        let given = Some(values.text_at(key)).filter(|text| !text.is_empty()).map(names_in);
        let referred = || {
            Some(match configuration.target(instance, expressions?.get(key)?) {
                Some(parent) if key.ends_with("_name") => vec![own_name(parent)],
                Some(parent) => path(configuration, parent, depth + 1),
                None => vec![unknown(key).spoken()],
            })
        };
        names.extend(given.or_else(referred).unwrap_or_default());
        if !names.is_empty() && !key.ends_with("_name") {
            break;
        }
    }
    names.push(own_name(instance));
    names
}

fn own_name(instance: &Instance) -> String {
    let is_secret = instance.json["sensitive_values"]["name"] == true;
    let index =
        instance.json.get("index").map(|index| format!("-{}", index.spoken())).unwrap_or_default();
    let name = instance.json.at("values.name").filter(|_| !is_secret).cloned();
    name.unwrap_or_else(|| unknown(&format!("{}{index}", instance.json.text_at("name")))).spoken()
}

fn attributes(configuration: &Configuration, instance: &Instance) -> Map<String, Json> {
    let expressions = instance.declaration.map_or(&Json::Null, |declared| &declared["expressions"]);
    let refer = |key: &str, expression: &Json| match configuration.target(instance, expression) {
        Some(target) if key.ends_with("_id") || key.starts_with("forward_") => format!(
            "/providers/Microsoft.Resources/name/{}",
            path(configuration, target, 0).join("/name/")
        )
        .into(),
        _ => unknown(key),
    };
    block(&instance.json["values"], &instance.json["sensitive_values"], expressions, &refer)
}

/// Hides what is sensitive, fills in what a plan does not know yet, and unwraps single blocks.
fn block(
    values: &Json,
    sensitive: &Json,
    expressions: &Json,
    refer: &impl Fn(&str, &Json) -> Json,
) -> Map<String, Json> {
    let mut made = Map::new();
    for (key, value) in values.entries() {
        let inner = |(position, item)| {
            Json::from(block(item, &sensitive[key][position], &expressions[key][position], refer))
        };
        let value = match value.as_array().map(Vec::as_slice) {
            _ if sensitive[key] == true && !value.is_null() => unknown("secret"),
            Some([]) => continue,
            Some([only @ Json::Object(_)]) => inner((0, only)),
            Some(items @ [Json::Object(_), ..]) => items.iter().enumerate().map(inner).collect(),
            _ if sensitive[key].to_string().contains("true") => unknown("secret"),
            _ => value.clone(),
        };
        made.insert(key.clone(), value);
    }
    let open = expressions.entries().filter(|(key, expression)| {
        values.get(key).is_none() && expression.get("references").is_some()
    });
    made.extend(open.map(|(key, expression)| (key.clone(), refer(key, expression))));
    made
}
