//! `init`, `schema`, `completions`, the warnings, and the reference of the format.

use std::sync::LazyLock;

use brokerlab::scenario::schema::schema;
use jsonschema::Validator;
use proptest::prelude::*;
use serde_json::Value as Json;

use crate::generator;
use crate::support::{Desk, QUEUE, files_under, load, seeded, try_load};

const REFERENCE: &str = include_str!("../../docs/scenario.md");

static SCHEMA: LazyLock<Json> = LazyLock::new(schema);
static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).unwrap());

fn as_json(text: &str) -> Json {
    serde_json::to_value(text.parse::<toml::Table>().unwrap()).unwrap()
}

fn objections(document: &Json) -> Vec<String> {
    VALIDATOR
        .iter_errors(document)
        .map(|error| format!("{}: {error}", error.instance_path()))
        .collect()
}

#[test]
fn init_writes_a_starter_that_passes_and_never_overwrites() {
    let desk = Desk::with("");
    assert_eq!(desk.run("init").code, 0);
    let printed = desk.run("run scenario.toml --seeds 5");
    assert_eq!((printed.code, &*printed.err), (0, ""));
    desk.write("scenario.toml", "mine");
    let printed = desk.run("init");
    assert!(printed.code == 2 && printed.err.contains("scenario.toml exists"));
    assert_eq!(desk.read("scenario.toml"), "mine");
    assert!(desk.run("init audit-lgo").err.contains("did you mean `audit-log`"));
}

#[test]
fn init_writes_each_experiment_with_all_that_it_needs() {
    let list = Desk::with("").run("init --list").out;
    for path in files_under("experiments".as_ref(), "toml") {
        let (desk, name) = (Desk::with(""), path.file_stem().unwrap().to_str().unwrap());
        assert!(list.contains(name) && desk.run(&format!("init {name}")).code == 0, "{name}");
        let file = format!("{name}.toml");
        assert_eq!(desk.read(&file), std::fs::read_to_string(&path).unwrap());
        brokerlab::scenario::Scenario::load(&desk.0.path().join(file), &Default::default())
            .unwrap();
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Desk::with("").run(&format!("completions {shell}")).out;
        assert!(script.contains("import") && script.contains("seeds"), "{shell}");
    }
}

#[test]
fn the_schema_accepts_every_shipped_scenario() {
    let folders = ["experiments", "tests/conformance", "src/cli"];
    for path in folders.iter().flat_map(|folder| files_under(folder.as_ref(), "toml")) {
        let mut document = as_json(&std::fs::read_to_string(&path).unwrap());
        let variants =
            document.get_mut("variant").and_then(Json::as_object_mut).into_iter().flatten();
        for (_, case) in variants {
            // The conformance runner takes these out before the scenario is read.
            case.as_object_mut()
                .unwrap()
                .retain(|key, _| !["history", "counts", "order", "causes"].contains(&key.as_str()));
        }
        assert_eq!(objections(&document), [""; 0], "{}", path.display());
    }
}

#[test]
fn the_schema_and_the_readers_agree_on_keys_and_values() {
    let (bus, consumer, step) = ("[service_bus.orders]", "from = \"orders\"", "work = \"1s\"");
    let cases = [
        (bus, "\nlock_duration = 'PT30S'", "\nlock_duration = 30"),
        (bus, "\nlock_duration = '00:00:30'", "\nlock_duration = '1s..5s'"),
        (bus, "\nttl = 'never'", "\nttl = 'soon'"),
        (bus, "\ntier = 'Premium'", "\ntier = 'gold'"),
        (bus, "\nsessions = false", "\nsession = false"),
        (bus, "\nmax_size = '2 GB'", "\npartitions = 2"),
        (consumer, "\nreceive_mode = 'PeekLock'", "\nreceive_mode = 'peek'"),
        (consumer, "\nconcurrency = 10000", "\nconcurrency = 0"),
        (consumer, "\npace = '30/min'", "\npace = '30'"),
        (consumer, "\nautoscale = { max = 4 }", "\nautoscale = { most = 4 }"),
        (consumer, "\nautoscale = false", "\nautoscale = true"),
        (step, ", chance = '2%'", ", chance = 2"),
        (step, " }, { work = { p50 = '1s', p99 = '2s' }", " }, { work = { p95 = '1s' }"),
        ("write = \"db\"", ", retry = { count = 'forever' }", ", retry = { count = 'often' }"),
        ("[sink.db]", "\nidempotent = '1h'", "\nidempotent = 1"),
        (
            "[sink.db]",
            "\n[[fault]]\ncrash = 'writer'\nat = '1s'",
            "\n[[fault]]\ncrush = 'writer'\nat = '1s'",
        ),
        ("[sink.db]", "\n[expect.sink.db]\nlost = 0", "\n[expect.sink.db]\nlosses = 0"),
        (
            "[sink.db]",
            "\n[variant.a]\nsink.db.latency = '1s'",
            "\n[variant.a]\nsink.db.latency = true",
        ),
        ("[sink.db]", "\n[sweep]\nsink.db.latency = ['1s']", "\n[sweep]\nsink.db.latency = '1s'"),
        ("[sink.db]", "\n[model.platform]\ngrace = '1s'", "\n[model.platform]\ngrice = '1s'"),
    ];
    for (place, right, wrong) in cases {
        for (addition, is_right) in [(right, true), (wrong, false)] {
            let text = QUEUE.replace(place, &format!("{place}{addition}"));
            let verdicts = (try_load(&text, &[]).is_ok(), VALIDATOR.is_valid(&as_json(&text)));
            assert_eq!(verdicts, (is_right, is_right), "{addition}");
        }
    }
}

fn keys_of(table: &Json) -> impl Iterator<Item = &String> {
    table["properties"].as_object().into_iter().flat_map(|keys| keys.keys())
}

/// Fails when a reader asks for a key under a condition that no probe of the schema meets.
#[test]
fn the_schema_has_every_key_that_a_reader_names() {
    let tables = SCHEMA["definitions"].as_object().unwrap().values().chain([&*SCHEMA]);
    let known: Vec<&String> = tables.flat_map(keys_of).collect();
    let mut named = 0;
    let readers = ["src/scenario/parts", "src/services", "src/faults", "src/reading"];
    for path in readers.iter().flat_map(|folder| files_under(folder.as_ref(), "rs")) {
        let code = std::fs::read_to_string(&path).unwrap().replace(char::is_whitespace, "");
        for method in ["get", "field", "need", "word", "count", "within", "switch"] {
            let call = format!("table.{method}(\"");
            for key in code.split(&call).skip(1).filter_map(|rest| rest.split('"').next()) {
                assert!(known.iter().any(|known| *known == key), "{key} of {}", path.display());
                named += 1;
            }
        }
    }
    assert!(named > 50);
}

#[test]
fn the_reference_has_every_key() {
    let tables = SCHEMA["definitions"].as_object().unwrap().iter();
    let described = tables.filter(|(place, _)| !["check", "model"].contains(&place.as_str()));
    let is_there = |key: &&String| {
        [format!("`{key}`"), format!("`{key} ="), format!("[{key}")]
            .iter()
            .any(|form| REFERENCE.contains(form))
    };
    let keys = described.flat_map(|(_, table)| keys_of(table)).chain(keys_of(&SCHEMA));
    let missing: Vec<&String> = keys.filter(|key| !is_there(key)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_example_of_the_reference_passes() {
    let example = REFERENCE.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let printed = Desk::with(example).run("run s.toml --seeds 5 --json");
    assert_eq!((printed.code, &*printed.err), (0, ""));
    assert_eq!(printed.json()["points"].as_array().unwrap().len(), 4);
}

/// Each case has settings that defeat each other, and then the one that the warning asks for.
#[test]
fn a_warning_says_what_to_do_and_goes_once_that_is_done() {
    let relay = QUEUE.replace("{ write = \"db\" }", "{ send = 'next' }")
        + "[service_bus.next]\nduplicate_detection = '10m'\n[consumer.last]\nfrom = 'next'\nhandler = [{ write = 'db' }]";
    let hub = QUEUE.replace("service_bus", "event_hub");
    let (many, stable) = ("producer.api.messages=500", "producer.api.stable_id=true");
    let window = "service_bus.orders.duplicate_detection=10m";
    let cases: [(&str, &[&str], &str, &str); 10] = [
        // Calls of 1 s under a lock of 60 s: 61 in the buffer are one too many.
        (
            QUEUE,
            &[many, "consumer.writer.prefetch=61"],
            "lower `prefetch` to 29",
            "consumer.writer.prefetch=60",
        ),
        (
            QUEUE,
            &[many, "consumer.writer.prefetch=200"],
            "run out in the buffer",
            "consumer.writer.concurrency=4",
        ),
        (
            QUEUE,
            &[many, "consumer.writer.prefetch=200"],
            "run out in the buffer",
            "consumer.writer.receive_mode=receive_and_delete",
        ),
        (QUEUE, &[window], "set stable_id = true on api", stable),
        // Three timeouts of 60 s and 11.4 s of waits.
        (
            QUEUE,
            &[stable, "service_bus.orders.duplicate_detection=3m"],
            "to \"4m\" or more",
            "service_bus.orders.duplicate_detection=4m",
        ),
        (
            QUEUE,
            &[window, "producer.api.sdk=python", "producer.api.publish_twice=1%"],
            "a second publish",
            "producer.api.publish_twice=0",
        ),
        (
            &relay,
            &[stable, "consumer.writer.handler[1].new_id=true"],
            "remove `new_id`",
            "consumer.writer.handler[1].new_id=false",
        ),
        (&relay, &[], "set stable_id = true", stable),
        (
            &relay,
            &[stable, "service_bus.next.duplicate_detection=30s"],
            "before writer has stopped",
            "service_bus.next.duplicate_detection=4m",
        ),
        (&hub, &["consumer.writer.replicas=5"], "use at most 4", "event_hub.orders.partitions=5"),
    ];
    for (text, sets, advice, remedy) in cases {
        let warnings = load(text, sets).warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(advice), "{sets:?}: {warnings:?}");
        assert_eq!(load(text, &[sets, &[remedy]].concat()).warnings, [""; 0], "{remedy}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_schema_accepts_generated_scenarios(text in generator::scenario()) {
        prop_assert_eq!(objections(&as_json(&text)), [""; 0]);
    }
}
