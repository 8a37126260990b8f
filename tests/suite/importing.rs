//! `import` keeps each setting, says what it left out, and prints a scenario that runs.

use brokerlab::design::Metric;
use brokerlab::import::{Input, import};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::{Desk, load, means, seeded};

const SHOP: &str = include_str!("../import/shop.json");
const PARAMETERS: &str = include_str!("../import/shop.parameters.json");
const HOST: &str = include_str!("../import/host.json");
const EMULATOR: &str = include_str!("../import/Config.json");
const PLAN: &str = include_str!("../import/plan.json");

fn try_import(files: &[&str]) -> Result<String, String> {
    let input = |(number, text): (u32, &&str)| Input {
        name: format!("{number}.json"),
        text: (*text).into(),
    };
    let inputs: Vec<Input> = (1..).zip(files).map(input).collect();
    import(&inputs).map(|imported| imported.scenario).map_err(|problems| problems.to_string())
}

fn assert_within(expected: &toml::Value, found: Option<&toml::Value>, path: &str, text: &str) {
    match (expected.as_table(), found) {
        (Some(entries), Some(found)) => entries.iter().for_each(|(key, inner)| {
            assert_within(inner, found.get(key), &format!("{path}.{key}"), text)
        }),
        _ => assert_eq!(Some(expected), found, "{path} in\n{text}"),
    }
}

/// The scenario must have the settings and the notes, and deliver every message that it owes.
fn assert_imports(files: &[&str], settings: &str, notes: &[&str]) -> String {
    let text = try_import(files).unwrap_or_else(|problems| panic!("{problems}"));
    let [expected, found] = [settings, &text].map(|text| toml::Value::Table(text.parse().unwrap()));
    assert_within(&expected, Some(&found), "", &text);
    let unwrapped = text.replace("\n#   ", " ");
    notes.iter().for_each(|note| assert!(unwrapped.contains(note), "no {note:?} in\n{text}"));
    let [owed, processed] = means(&load(&text, &[]), 1, [Metric::Owed, Metric::Processed]);
    assert!(owed > 0.0 && processed == owed, "{processed} of {owed} in\n{text}");
    assert!(!text.contains("hunter2"), "{text}");
    text
}

fn queue_with(properties: Json, variables: Json) -> String {
    let queue = json!({ "type": "Microsoft.ServiceBus/namespaces/queues", "name": "n/q", "properties": properties });
    json!({ "variables": variables, "resources": [queue] }).to_string()
}

#[test]
fn a_template_its_parameters_and_a_host_combine() {
    let settings = r#"
        service_bus.orders = { namespace = "shop-prod", tier = "premium", messaging_units = 2, lock_duration = "45s", max_delivery_count = 4, sessions = true }
        service_bus.refunds = { from = "sales/cards", lock_duration = "90s", sessions = false }
        event_hub.clicks = { from = "site/archive", namespace = "prod-hubs", partitions = 8, retention = "3d", throughput_units = 2, max_throughput_units = 6 }
        consumer.orders-reader = { host = "functions", concurrency = 3, renew_for = "15m", timeout = "20m", plan = "premium" }
        consumer.refunds-reader = { concurrency = 6, prefetch = 20 }
        consumer.clicks-stats-reader = { from = "clicks/stats", batch = 50, checkpoint_every = 4, start_position = "earliest" }
        consumer.storage-queue-reader = { concurrency = 15, per_poll = 10, max_dequeue_count = 3, visibility_timeout = "20s" }
        model.hosts.function_app_1.event_hubs.ownership_expiry = "45s"
        [service_bus.sales]
        duplicate_detection = "10m"
        max_size = "2GB"
        subscription.cards = { ttl = "never", filter = "sys.Label = 'it''s paid' AND [paid-by] = 'card'" }
        [event_grid.site.subscription]
        alerts = { max_batch = 10, dead_letter = false }
        archive = { max_attempts = 5, ttl = "90m", dead_letter = true, filter = "subject LIKE '/web!_shop/%' ESCAPE '!' AND subject LIKE '%.html' AND NOT data.agent IN ('bot')" }
    "#;
    let notes = [
        "not modelled: autoDeleteOnIdle",
        "microsoft.keyvault/vaults",
        "does not know them: maxConcurentCalls",
        "filter.subjectBeginsWith could not be resolved",
    ];
    let text = assert_imports(&[HOST, SHOP, PARAMETERS], settings, &notes);
    assert!(!text.contains("debug"));
    let scenario = load(&text, &[]);
    let runs = brokerlab::study::run(&scenario, crate::support::seeds(1), &|_| {});
    for (position, sink) in scenario.points[0].design.sinks.iter().enumerate() {
        let effects = runs.points[0].statistic(Some(position), Metric::Effects).mean();
        assert!(effects > Some(0.0), "no message passes the filters before {}", sink.name);
    }
}

#[test]
fn without_parameters_a_template_has_its_defaults_and_names_what_is_missing() {
    let settings = "service_bus.debug = { namespace = 'shop-test', tier = 'standard' }";
    assert_imports(&[SHOP], settings, &["maxDeliveryCount could not be resolved (`deliveries`)"]);
}

#[test]
fn a_terraform_plan_is_linked_through_references_modules_and_for_each() {
    let settings = r#"
        service_bus.transfers = { from = "door/in", namespace = "bank", tier = "premium", messaging_units = 4, lock_duration = "2m" }
        service_bus.loans = { ttl = "2d", subscription.audit.max_delivery_count = 2 }
        service_bus.cards.subscription.audit = { max_delivery_count = 6, filter = "amount >= 1000" }
        event_grid.door.subscription.in = { max_attempts = 8, ttl = "2h", filter = "eventType IN ('Opened') AND data.floor > 2" }
    "#;
    assert_imports(&[PLAN], settings, &["azurerm_resource_group"]);
}

#[test]
fn a_terraform_state_is_linked_by_ids_and_names() {
    let id = "/subscriptions/0/resourceGroups/g/providers/Microsoft.EventHub/namespaces/farm";
    let resources = [
        ("eventhub_namespace", json!({ "name": "farm", "sku": "Premium", "capacity": 2, "default_primary_key": "hunter2" })),
        ("eventhub", json!({ "name": "cows", "namespace_id": id, "partition_count": 40, "message_retention": 30 })),
        ("eventhub_consumer_group", json!({ "name": "vet", "namespace_name": "farm", "eventhub_name": "cows" })),
        ("service_plan", json!({ "name": "p", "sku_name": "EP1" })),
        ("linux_function_app", json!({ "name": "f", "service_plan_id": "/providers/Microsoft.Web/serverFarms/p", "site_config": [{ "app_scale_limit": 7 }] })),
    ]
    .map(|(kind, values)| json!({ "type": format!("azurerm_{kind}"), "values": values }));
    let state =
        json!({ "format_version": "1.0", "values": { "root_module": { "resources": resources } } });
    let settings = "event_hub.cows = { tier = 'premium', processing_units = 2, partitions = 40, retention = '30d' }
        consumer.cows-vet-reader = { host = 'functions', plan = 'premium', autoscale.max = 7 }";
    assert_imports(&[&state.to_string()], settings, &[]);
}

#[test]
fn the_emulators_keep_their_own_defaults() {
    let settings = r#"
        service_bus.jobs = { lock_duration = "20s", max_delivery_count = 3, ttl = "1h" }
        service_bus.failed = { from = "jobs/$dead_letter", max_delivery_count = 7, duplicate_detection = "20s" }
        service_bus."news.1".subscription.big.rules = [{ filter = "words > 100", action = true }]
        event_hub.pings.partitions = 3
        consumer.pings-a-reader.from = "pings/a"
    "#;
    assert_imports(&[EMULATOR], settings, &["changes to properties are not modelled"]);
}

#[test]
fn a_host_reads_the_spellings_of_its_version() {
    let old = json!({ "messageHandlerOptions": { "maxConcurrentCalls": 2 } });
    let both =
        json!({ "maxConcurrentCalls": 5, "messageHandlerOptions": { "maxConcurrentCalls": 2 } });
    let host = |bundle, bus| json!({ "version": "2.0", "extensionBundle": { "version": bundle }, "extensions": { "serviceBus": bus } });
    let cases = [
        (host("[4.*, 5.0.0)", &old), "concurrency = 2", ""),
        (
            host("[3.3.0, 4.0.0)", &both),
            "concurrency = 5, extension = '5.x'",
            "has no effect beside",
        ),
        (
            host("[2.*, 3.0.0)", &both),
            "concurrency = 2, extension = '4.x'",
            "does not know them: maxConcurrentCalls",
        ),
        (
            host(
                "[4.*, 5.0.0)",
                &json!({ "maxMessageBatchSize": 30, "minMessageBatchSize": 5, "maxBatchWaitTime": "00:00:02" }),
            ),
            "batch = 30, min_batch = 5, max_wait = '2s'",
            "batch triggers",
        ),
        (
            json!({ "serviceBus": { "maxConcurrentCalls": 4, "autoRenewTimeout": "1.00:00:00" } }),
            "concurrency = 4, renew_for = '1d'",
            "runtime 1.x",
        ),
        (
            json!({ "version": "2.0", "functionTimeout": "-1", "serviceBus": { "prefetchCount": 4 } }),
            "timeout = false",
            "the host ignores `serviceBus` (prefetchCount)",
        ),
    ];
    for (host, settings, note) in cases {
        assert_imports(
            &[&host.to_string()],
            &format!("consumer.queue-reader = {{ {settings} }}"),
            &[note],
        );
    }
}

#[test]
fn template_functions_give_what_arm_documents() {
    let variables = json!({ "o": { "A": 1 }, "copy": [{ "name": "squares", "count": 4, "input": "[mul(copyIndex('squares'), copyIndex('squares'))]" }] });
    let cases = [
        ("last(variables('squares'))", 9),
        ("length(format('{{{0}}}', 'it''s'))", 6),
        ("int(split('a/12', '/')[1])", 12),
        ("coalesce(tryGet(variables('o'), 'b'), 7)", 7),
        ("union(variables('o'), json('{\"A\": 3}')).a", 3),
        ("length(union(range(1, 3), createArray(3, 4)))", 4),
        ("if(and(contains('abc', 'b'), empty('')), sub(div(9, 2), mod(7, 3)), 1)", 3),
        ("if(or(parameters('none'), true()), 2, 1)", 2),
        ("substring(padLeft(replace('1x', 'x', '5'), 4, '2'), 1, 2)", 21),
    ];
    for (expression, value) in cases {
        let template =
            queue_with(json!({ "maxDeliveryCount": format!("[{expression}]") }), variables.clone());
        assert_imports(&[&template], &format!("service_bus.q.max_delivery_count = {value}"), &[]);
    }
}

#[test]
fn a_setting_that_azure_would_refuse_moves_to_the_notes() {
    let template = queue_with(
        json!({ "lockDuration": "PT10M", "maxDeliveryCount": 2, "requiresSession": "Password=hunter2" }),
        json!({}),
    );
    let notes = [
        "is without lock_duration = \"10m\"",
        "the maximum is \"5m\"",
        "requiresSession could not be resolved",
    ];
    assert_imports(&[&template], "service_bus.q.max_delivery_count = 2", &notes);
}

#[test]
fn a_cycle_of_forwards_gets_a_producer() {
    let queues = [("n/work", json!({ "forwardDeadLetteredMessagesTo": "again" })), ("n/again", json!({ "forwardTo": "work" }))]
.map(|(name, properties)| json!({ "type": "Microsoft.ServiceBus/namespaces/queues", "name": name, "properties": properties }));
    let settings = "producer.work-sender.to = 'work'\nservice_bus.work.from = 'again'";
    assert_imports(&[&json!({ "resources": queues }).to_string()], settings, &[]);
}

#[test]
fn a_template_that_explodes_is_refused() {
    let doubled = |level| {
        (
            format!("v{level}"),
            format!("[concat(variables('v{0}'), variables('v{0}'))]", level + 1).into(),
        )
    };
    let variables = (0..40).map(doubled).chain([("v40".into(), "x".into())]).collect();
    let template = queue_with(json!({ "status": "[variables('v0')]" }), Json::Object(variables));
    assert!(try_import(&[&template]).unwrap_err().contains("too much work"));
}

#[test]
fn the_command_reads_files_as_windows_saves_them_and_names_what_it_cannot_read() {
    let desk = Desk::with("");
    desk.write("host.json", HOST);
    let clean = desk.run("import host.json").out;
    let windows = format!("\u{feff}{}", HOST.replace('\n', "\r\n"));
    desk.write("host.json", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(desk.run("import host.json").out, clean);
    desk.write("s.toml", clean);
    assert_eq!(desk.run("run s.toml --seeds 1").code, 0);

    for (file, text, cause) in [
        ("main.bicep", "param a string", "az bicep build"),
        ("a.json", "{\n\"key\": hunter2 }", "line 2"),
        ("b.json", "{ \"name\": \"x\" }", "no format"),
        ("c.json", "{ \"resources\": [] }", "no queue"),
    ] {
        desk.write(file, text);
        let printed = desk.run(&format!("import {file}"));
        assert_eq!((printed.code, &*printed.out), (2, ""));
        assert!(
            printed.err.contains(file)
                && printed.err.contains(cause)
                && !printed.err.contains("hunter2"),
            "{}",
            printed.err
        );
    }
}

fn pointers(value: &Json, path: String, found: &mut Vec<String>) {
    match value {
        Json::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, item)| pointers(item, format!("{path}/{index}"), found)),
        Json::Object(entries) => {
            entries.iter().for_each(|(key, inner)| pointers(inner, format!("{path}/{key}"), found))
        }
        _ => {}
    }
    found.push(path);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_damaged_file_gives_a_scenario_that_loads_or_is_refused_by_name(
        file in prop::sample::select(&[SHOP, HOST, EMULATOR, PLAN][..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..20usize, "[ -~é\n]{0,3}"), 1..4),
    ) {
        let parsed = jsonc_parser::parse_to_ast(file, &Default::default(), &Default::default());
        let mut document: Json = parsed.unwrap().value.unwrap().into();
        let scraps = json!([null, -1, 0, 1e30, 4_294_967_295u32, true, "", "a/b/c", [], [[]], {}, "[variables('bus')]", "jobs"]);
        for (place, scrap, letters) in damage {
            let mut paths = Vec::new();
            pointers(&document, String::new(), &mut paths);
            let value = document.pointer_mut(place.get::<String>(&paths)).unwrap();
            *value = scraps.get(scrap).cloned().unwrap_or_else(|| {
                let mut text: Vec<char> = value.as_str().unwrap_or_default().chars().collect();
                let start = place.index(997) % (text.len() + 1);
                text.splice(start..text.len().min(start + 1), letters.chars());
                String::from_iter(text).into()
            });
        }
        match try_import(&[&document.to_string()]) {
            Ok(scenario) => _ = load(&scenario, &[]),
            Err(problems) => prop_assert!(problems.contains("1.json"), "{problems}"),
        }
    }
}

/// 800 turns are ARM's limit. The three lists are how Bicep writes loops over an array, over an
/// optional one and over a range.
#[test]
fn a_loop_over_a_long_list_is_not_too_much_work() {
    let queues: Vec<Json> = (0..800)
        .map(|number| json!({ "name": format!("n/q{number}"), "tries": 1 + number % 9 }))
        .collect();
    let template = json!({
        "parameters": { "queues": { "type": "array", "defaultValue": queues } },
        "resources": [{
            "type": "Microsoft.ServiceBus/namespaces/queues",
            "copy": { "name": "queues", "count": "[length(parameters('queues'))]" },
            "name": "[parameters('queues')[copyIndex()].name]",
            "condition": "[not(empty(coalesce(parameters('queues'), createArray())[copyIndex()].name))]",
            "properties": { "maxDeliveryCount": "[parameters('queues')[range(0, 800)[copyIndex()]].tries]" },
        }],
    });
    let scenario: toml::Table = try_import(&[&template.to_string()]).unwrap().parse().unwrap();
    for number in 0..800 {
        let tries = &scenario["service_bus"][&format!("q{number}")]["max_delivery_count"];
        assert_eq!(tries.as_integer(), Some(1 + number % 9));
    }
}
