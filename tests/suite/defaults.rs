//! The defaults that a report lists are the ones in force, and none is missing.

use std::collections::BTreeSet;

use brokerlab::code::Runtime;
use brokerlab::reading::Unstated;
use brokerlab::scenario::{Point, Scenario, Selection, schema};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::generator;
use crate::support::{project, seeded};

/// By kind of table: keys that are required, that say what a step or fault does, or whose absence
/// turns something off. A key that is not here must have its default listed.
const WITHOUT_A_DEFAULT: &[(&str, &str)] = &[
    ("", "title description seeds variant sweep model expect check network fault"),
    ("", "producer service_bus event_hub event_grid storage_queue consumer sink"),
    ("producer", "to rate over schedule keys key_prefix properties bodies ttl delay"),
    ("service_bus", "from namespace subscription filter rules"),
    ("service_bus.rules", "filter"),
    ("event_hub", "from namespace subscription max_throughput_units"),
    ("event_grid", "namespace subscription filter"),
    ("storage_queue", "from namespace"),
    ("consumer", "from handler on_error batch min_batch pace autoscale retry stored_checkpoint"),
    ("consumer.handler", "work write skip_if_written send call ack throw dead_letter defer crash"),
    ("consumer.handler", "chance share messages where first_runs after_runs delay"),
    ("consumer.handler", "command sends uses"),
    ("retry", "count max_delay"),
    ("sink", "kind rate_limit"),
    ("fault", "crash stop pause isolate outage lose_reply scale deploy"),
    ("fault", "at every for from status replicas partitions"),
];

/// Their defaults are listed in words, which a scenario could not say.
const DESCRIBED: [&str; 3] = ["extension", "retry", "until"];

/// Leaves out what generated scenarios always give.
const SPARSE: &str = "
producer.api = { to = 'grid', schedule = { 7 = '1s' } }
event_grid.grid = {}
service_bus.unread = {}
event_hub.hub.from = 'grid'
sink.db = {}
[consumer.code]
from = 'hub'
autoscale = {}
retry.count = 1
handler.command = ['never-started']
";

fn texts() -> Vec<String> {
    let mut runner = TestRunner::new(seeded(1));
    let generated =
        (0..300).map(|_| generator::scenario().new_tree(&mut runner).unwrap().current());
    generated.chain([SPARSE.into()]).collect()
}

fn point(text: &str, sets: Vec<String>) -> Point {
    let selection = Selection { sets, ..Selection::default() };
    let scenario = Scenario::parse_with(
        &Runtime::new(true, Default::default()),
        &project("s.toml"),
        text,
        &selection,
    );
    scenario.unwrap_or_else(|problems| panic!("{problems}\n{text}")).points.remove(0)
}

/// As the schema calls it: `consumer.NAME.handler` for `consumer.writer.handler[0]`.
fn kind_of(table: &str) -> String {
    let mut keys: Vec<&str> = table.split('.').filter_map(|key| key.split('[').next()).collect();
    for position in 1..keys.len() {
        if position == 1 || keys[position - 1] == "subscription" {
            keys[position] = "NAME";
        }
    }
    keys.join(".")
}

/// Kinds of table that one reader serves.
fn family(kind: &str) -> String {
    match kind.ends_with(".retry") {
        true => "retry".into(),
        false => kind
            .replace(".subscription.NAME", "")
            .replace(".on_error", ".handler")
            .replace(".NAME", ""),
    }
}

#[test]
fn spelling_out_every_listed_default_changes_nothing() {
    for text in texts() {
        let before = point(&text, Vec::new());
        let set = |Unstated { table, key, value, .. }: &Unstated| {
            let value = value.as_ref().filter(|_| !DESCRIBED.contains(key))?;
            Some(format!("{}={value}", format!("{table}.{key}").trim_start_matches('.')))
        };
        let after = point(&text, before.unstated.iter().filter_map(set).collect());
        let [old, new] = [&before, &after].map(|point| format!("{:#?}", point.design));
        assert_eq!(old.lines().zip(new.lines()).find(|(old, new)| old != new), None, "{text}");
        assert_eq!(Vec::from_iter(after.unstated.iter().filter_map(set)), [""; 0], "{text}");
    }
}

#[test]
fn every_key_of_the_schema_has_a_listed_default_or_is_known_to_have_none() {
    let mut listed = BTreeSet::new();
    for point in texts().iter().map(|text| point(text, Vec::new())) {
        let defaults = point.unstated.iter().filter(|unstated| unstated.value.is_some());
        listed.extend(defaults.map(|Unstated { table, key, .. }| (family(&kind_of(table)), *key)));
    }
    let schema = schema::schema();
    let definitions =
        schema["definitions"].as_object().unwrap().iter().map(|(kind, table)| (&**kind, table));
    let mut missing = BTreeSet::new();
    for (kind, table) in definitions.chain([("", &schema)]) {
        // These hold no settings of a design. The last is where the schema keeps distributions.
        if ["check", "expect", "model", "sweep", "variant", "network.latency"]
            .iter()
            .any(|other| kind.starts_with(other))
        {
            continue;
        }
        let kind = family(kind);
        let known = WITHOUT_A_DEFAULT.iter().filter(|(own, _)| *own == kind);
        let known: Vec<&str> = known.flat_map(|(_, keys)| keys.split(' ')).collect();
        for key in table["properties"].as_object().unwrap().keys() {
            if !listed.contains(&(kind.clone(), key)) && !known.contains(&key.as_str()) {
                missing.insert(format!("{kind}: {key}"));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
