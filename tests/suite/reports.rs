//! Reports, and the experiments that they are made from.

use std::path::Path;

use brokerlab::kernel::Time;
use brokerlab::ledger::Activity;
use brokerlab::report::document::Chart;
use brokerlab::report::{self, Block};
use brokerlab::scenario::{Scenario, Selection};
use brokerlab::study::{self, Verdict};
use roxmltree::Document;

use crate::support::{Desk, QUEUE, load, seeds};

const HOSTILE: &str = "=<script>|\"'`&";

fn report_of(scenario: &str, options: &str) -> Desk {
    let desk = Desk::with(scenario);
    let printed = desk.run(&format!("run s.toml --out out {options}"));
    assert!(printed.code != 2 && printed.code != 101, "{}", printed.err);
    desk
}

fn texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or_default().trim().into()).collect()
}

fn activity_of(scenario: &str) -> Activity {
    let scenario = load(scenario, &["network.latency=0s"]);
    *study::run(&scenario, seeds(1), &|_| {}).points.remove(0).activity.unwrap()
}

#[test]
fn every_experiment_states_its_finding_and_meets_it() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("experiments");
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "toml"));
    assert!(!files.is_empty());
    for file in files {
        let scenario = Scenario::load(&file, &Selection::default())
            .unwrap_or_else(|problems| panic!("{problems}"));
        assert!(scenario.description.is_some(), "{file:?}");
        for point in study::run(&scenario, seeds(scenario.seeds), &|_| {}).points {
            let holds = !point.outcomes.is_empty() && point.verdict() == Verdict::Pass;
            assert!(holds, "{file:?}: {}", point.point.label());
        }
    }
}

/// The title, the description, a variant, a sink and a swept value all hold it.
fn hostile_scenario() -> String {
    let text = toml::Value::from(HOSTILE).to_string();
    let key = format!("\"{}\"", HOSTILE.replace('"', "\\\""));
    let parts = QUEUE.replace("\"db\"", &text).replace("sink.db", &format!("sink.{key}"));
    format!(
        "title = {text}\ndescription = {text}\n{parts}[expect]\nduplicates = 1\n[variant.other]\n\
         [variant.{key}.sweep]\n'producer.api.key_prefix' = [{text}, 'b', 'c']\n'producer.api.keys' = [1]\n\
         'consumer.writer.replicas' = [1, 2, 3]\n"
    )
}

#[test]
fn hostile_text_stays_text_in_html_svg_markdown_and_csv() {
    let desk = report_of(&hostile_scenario(), "--seeds 2");
    let html = desk.read("out/report.html");
    assert!(
        !html.contains("<script") && !html.contains("|\"") && html.contains("<h1>=&lt;script&gt;|")
    );
    for picture in ["topology-1", "sweep-1", "latency-1", "over-time-2"] {
        let texts = texts(&desk.read(&format!("out/{picture}.svg")));
        assert!(texts.iter().any(|text| text.contains(HOSTILE)), "{picture}: {texts:?}");
    }
    for name in ["README.md", "summary.md"] {
        let markdown = desk.read(&format!("out/{name}"));
        assert!(markdown.starts_with("# \\=\\<script\\>\\|\"'\\`\\&\n"));
        assert!(!markdown.replace("\\<", "").contains("<script"));
        let setting = "| sink.=\\<script\\>\\|\"'\\`\\&.idempotent | false |";
        assert_eq!(markdown.contains(setting), name == "README.md");
        for table in markdown.split("\n\n").filter(|block| block.starts_with('|')) {
            let mut borders = table.lines().map(|row| row.replace("\\|", "").matches('|').count());
            let first = borders.next();
            assert!(borders.all(|count| Some(count) == first), "{table}");
        }
    }
    let csv = desk.read("out/runs.csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.iter().flatten().all(|field| !field.starts_with('=')));
    assert_eq!(rows[2].iter().take(2).collect::<Vec<_>>(), [&format!("'{HOSTILE}"); 2]);
}

#[test]
fn junit_has_a_case_for_each_expectation_and_keeps_hostile_text() {
    let mut scenario = load(&hostile_scenario(), &[]);
    scenario.title += "\u{1b}\u{ffff}";
    let xml = report::junit(&study::run(&scenario, seeds(2), &|_| {}));
    let document = Document::parse(&xml).unwrap();
    let count = |tag: &str| document.descendants().filter(|node| node.has_tag_name(tag)).count();
    // Each of 1 + 9 points fails `duplicates = 1` and meets the implied `pending = 0`.
    assert_eq!(["testsuite", "testcase", "failure", "error"].map(count), [10, 20, 10, 0]);
    let totals = ["name", "tests", "failures"]
        .map(|name| document.root_element().attribute(name).unwrap().trim());
    assert_eq!(totals, [HOSTILE, "20", "10"]);
}

#[test]
fn junit_calls_a_stopped_run_an_error() {
    let scenario = load(QUEUE, &["check.memory_limit=1MB", "producer.api.messages=1000000"]);
    let xml = report::junit(&study::run(&scenario, seeds(1), &|_| {}));
    assert!(
        xml.contains("errors=\"1\"") && xml.contains("<error message=\"seed 1 was stopped"),
        "{xml}"
    );
}

#[test]
fn the_shape_of_a_sweep_picks_the_chart() {
    let sweep = format!("{QUEUE}[sweep]\n'consumer.writer.replicas' = [1, 2, 5]\n");
    let line = report_of(&sweep, "--seeds 3").read("out/sweep-1.svg");
    assert!(line.contains("<polygon") && texts(&line).contains(&"replicas".into()));

    let both = sweep + "'consumer.writer.handler[0].work' = ['1s', '2s', '3s']";
    let map =
        texts(&report_of(&both, "--seeds 1 --set network.latency=0s").read("out/sweep-1.svg"));
    // Ten messages take ten rounds of work on one replica, five on two, and two on five.
    let cells = [10, 5, 2]
        .into_iter()
        .flat_map(|rounds| [1, 2, 3].map(|work| format!("{} s", rounds * work)));
    assert!(map.ends_with(&cells.collect::<Vec<_>>()), "{map:?}");

    assert!(
        report_of(QUEUE, "--seeds 1")
            .files("out")
            .iter()
            .all(|(name, _)| !name.starts_with("sweep"))
    );
}

#[test]
fn a_report_does_not_grow_with_the_messages_or_the_faults() {
    let scenario = format!("{QUEUE}[[fault]]\ncrash = 'writer/any'\nevery = '20s'\nfor = '5s'");
    let [small, large] = [3_000, 100_000].map(|messages| {
        let sets = format!("--set producer.api.messages={messages} --set producer.api.rate=1/s");
        report_of(&scenario, &format!("--seeds 1 --set consumer.writer.replicas=3 {sets}"))
            .read("out/report.html")
            .len()
    });
    assert!(large < small * 3 / 2, "{small} and {large}");
}

#[test]
fn activity_has_the_faults_the_replicas_and_the_owners() {
    let hub = QUEUE.replace("[service_bus.orders]", "[event_hub.orders]\npartitions = 1");
    let activity =
        activity_of(&format!("{hub}[[fault]]\ncrash = 'writer'\nat = '4.5s'\nfor = '10s'"));
    let (death, restart) = (Time::millis(4500), Time::millis(14_500));
    assert_eq!(
        Vec::from_iter(activity.faults.iter().map(|strike| (strike.began, strike.ended))),
        [(death, Some(restart))]
    );
    assert_eq!(activity.replicas.0, [(Time::ZERO, 1), (death, 0), (restart, 1)]);
    // The restarted replica is a new owner, and must wait two minutes for the old record to expire.
    let [(_, Some(0)), (lost, None), (regained, Some(0))] = activity.owners[&(0, 0)].0[..] else {
        panic!("{:?}", activity.owners)
    };
    assert!(lost == death && regained >= Time::seconds(120));
    assert_eq!(activity.effects.counts.iter().map(|[first, _]| first).sum::<u64>(), 10);
}

#[test]
fn a_zero_comes_with_its_bound_and_a_latency_with_what_it_leaves_out() {
    let options = "--seeds 100 --set until=5.5s --set network.latency=0s";
    let summary = report_of(QUEUE, options).read("out/summary.md");
    for words in [
        "| 50% |",
        "| 5 s\\* |",
        "Times cover only what was processed",
        "none in 100 runs",
        "at most 2.95% of runs",
    ] {
        assert!(summary.contains(words), "{words} is not in {summary}");
    }
    assert!(!summary.contains("!["));
}

#[test]
fn settings_say_where_designs_differ_and_what_they_rest_on() {
    let variants = "[model.service_bus]\nmax_delivery_count = 7\n\
                    [variant.a]\n[variant.b]\n[variant.d]\n[variant.c]\nconsumer.writer.replicas = 3";
    let readme = report_of(&format!("{QUEUE}{variants}"), "--seeds 1").read("out/README.md");
    for row in [
        "| a | consumer.writer: replicas = 1 (by default) |",
        "| c | consumer.writer: replicas = 3 |",
        "| producer.api.messages | 10 | given | the scenario |  |",
        "| consumer.writer.replicas | 3 | given | the scenario | c |",
        "| consumer.writer.replicas | 1 | assumed | brokerlab's default | all but c |",
        "| consumer.writer.receive_mode | peek_lock | documented |",
        "| service_bus.orders.lock_duration | 60s | documented |",
        "| service_bus.orders.max_delivery_count | 7 | given | the scenario, under",
        "| sink.db: kind, max_concurrent, rate_limit | none | assumed |",
        "| network.latency | 1ms..5ms | assumed |",
        "| model.service_bus.max_lock_duration | 5m | documented |",
    ] {
        assert!(readme.contains(row), "{row} is not in {readme}");
    }
    assert!(!readme.contains("producer.api: messages"));
    assert!(
        readme.contains("sdks.dotnet.service_bus") && !readme.contains("sdks.dotnet.event_grid")
    );
}

#[test]
fn designs_that_differ_within_a_group_of_keys_show_only_that_key() {
    let scaled = QUEUE.replace("from =", "autoscale.max = 3\nfrom =");
    let variants = "[variant.a]\n[variant.b]\nconsumer.writer.autoscale.cooldown = '9m'";
    let readme = report_of(&format!("{scaled}{variants}"), "--seeds 1").read("out/README.md");
    let rows = "| a | consumer.writer: autoscale.cooldown = 5m (by default) |\n\
                | b | consumer.writer: autoscale.cooldown = 9m |";
    assert!(readme.contains(rows), "{readme}");
}

#[test]
fn a_large_sweep_makes_a_small_page_with_a_map_and_a_whole_csv() {
    let values = |count: u32| format!("{:?}", Vec::from_iter(1..=count));
    let sweep = format!(
        "[sweep]\n'consumer.writer.concurrency' = {}\n'producer.api.messages' = {}",
        values(50),
        values(50)
    );
    let desk = report_of(&format!("{QUEUE}[expect]\nlost = 0\n{sweep}"), "--seeds 1");
    let page = desk.read("out/report.html");
    assert!(page.len() < 750_000 && page.contains("And 2,200 more."), "{}", page.len());
    assert!(texts(&desk.read("out/sweep-1.svg")).contains(&"50".into()));
    assert!(page.contains("50 values, from 1 to 50"));
    assert_eq!(desk.read("out/runs.csv").lines().count(), 1 + 50 * 50);
}

#[test]
fn stories_are_shown_and_their_charts_saved() {
    let (scenario, desk) = (load(QUEUE, &[]), Desk::with(""));
    let chart = Chart { file: "story.svg".into(), title: "A story".into(), svg: "<svg/>".into() };
    let stories =
        vec![Block::folded("<b>", [Block::Chart(chart), Block::Mermaid("a\n```\nb\n".into())])];
    let files = report::run_files_with(&study::run(&scenario, seeds(1), &|_| {}), "", stories);
    report::save(&desk.0.path().join("out"), "run", &files).unwrap();
    assert_eq!(desk.read("out/story.svg"), "<svg/>");
    let fold =
        "<summary>&lt;b&gt;</summary>\n\n![A story](story.svg)\n\n````mermaid\na\n```\nb\n````\n";
    assert!(desk.read("out/README.md").contains(fold));
}

#[test]
fn every_picture_is_well_formed_when_nothing_gets_through() {
    let desk = report_of(&format!("{QUEUE}[[fault]]\noutage = 'db'\nat = '0s'"), "--seeds 1");
    let pictures: Vec<_> =
        desk.files("out").into_iter().filter(|(name, _)| name.ends_with(".svg")).collect();
    assert_eq!(
        Vec::from_iter(pictures.iter().map(|(name, _)| name)),
        ["causes.svg", "fates.svg", "over-time-1.svg", "topology-1.svg"]
    );
    assert!(pictures.iter().all(|(_, svg)| !texts(svg).is_empty() && !svg.contains("NaN")));
}
