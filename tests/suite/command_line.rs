//! The commands, as users and their scripts see them.

use crate::support::{Desk, QUEUE};

const AUDIT_LOG: &str = include_str!("../../experiments/audit-log.toml");

#[test]
fn the_audit_log_has_six_points_and_an_idempotent_sink_absorbs_their_duplicates() {
    let json = Desk::with(AUDIT_LOG).run("run s.toml --json --seeds 40").json();
    let points = json["points"].as_array().unwrap();
    assert_eq!(points.len(), 6);
    for point in points {
        let causes = point["causes"]["duplicates"].as_object().unwrap();
        let explained: f64 = causes.values().map(|count| count.as_f64().unwrap()).sum();
        assert!(
            (explained - point["metrics"]["duplicates"]["mean"].as_f64().unwrap() * 40.0).abs()
                < 1e-6
        );
        assert_eq!(
            explained == 0.0,
            point["sweep"]["sink.db.idempotent"] == true,
            "{}",
            point["variant"]
        );
        assert_eq!(point["metrics"]["processed"]["min"], 1000);
    }
}

#[test]
fn output_and_files_are_the_same_for_any_number_of_jobs() {
    let [one, again, three] = [1, 1, 3].map(|jobs| {
        let desk = Desk::with(AUDIT_LOG);
        (desk.run(&format!("run s.toml --seeds 20 --jobs {jobs}")).out, desk.files("reports/s"))
    });
    assert!(one.1.len() >= 6);
    assert!(one == again && one == three);
}

#[test]
fn the_exit_code_follows_the_expectations() {
    let cases = [
        ("expect.lost=0", 0),
        ("expect.duplicates=some", 1),
        ("expect.latency_max='< 5s'", 1),
        ("expect.latency_max='< 11s'", 0),
        ("expect.sink.db.processed='>= 100%'", 0),
        ("expect.lost=0 --set until=5s", 1),
        ("expect.lost=never", 2),
    ];
    for (set, code) in cases {
        assert_eq!(
            Desk::with(QUEUE).run(&format!("run s.toml --seeds 2 --set {set}")).code,
            code,
            "{set}"
        );
    }
}

#[test]
fn a_run_that_spins_is_inconclusive() {
    let handler = "[{ write = 'db', retry = { count = 'forever' } }]";
    let printed = Desk::with(format!("{QUEUE}[[fault]]\noutage = 'db'\nat = '0s'"))
        .run(&format!("run s.toml --seeds 1 --set \"consumer.writer.handler={handler}\""));
    assert_eq!(printed.code, 3);
    assert!(printed.out.contains("spinning"), "{}", printed.out);
}

#[test]
fn explain_prints_the_history_as_csv() {
    let printed =
        Desk::with(QUEUE).run("explain s.toml --csv --message api/2 --set network.latency=0s");
    let lines: Vec<&str> = printed.out.lines().collect();
    assert_eq!(lines[0], "time,node,event,message,detail");
    for expected in
        ["0,api,published,api/2,", "1,writer/1,handler_started,api/2,", "2,db,effect,api/2,"]
    {
        assert!(lines.contains(&expected), "{expected} is not in {lines:?}");
    }
    assert!(!printed.out.contains("api/1"));
}

#[test]
fn a_file_of_someone_else_is_never_overwritten() {
    let desk = Desk::with(QUEUE);
    desk.write("out/README.md", "mine");
    let printed = desk.run("run s.toml --seeds 1 --out out");
    assert_eq!(printed.code, 2);
    assert!(printed.err.contains("README.md"));
    assert_eq!(desk.files("out"), [("README.md".to_owned(), "mine".to_owned())]);
}

#[test]
fn names_stay_text_in_every_file() {
    let desk = Desk::with(format!(
        "title = '<script>alert(1)</script>'\n{QUEUE}[variant.'=a|b <script>']\n[variant.'../c']\nsink.db.latency = '1s'"
    ));
    assert_eq!(desk.run("run s.toml --seeds 2").code, 0);
    for (name, content) in desk.files("reports/s") {
        assert!(
            name.ends_with(".csv") || !content.replace("\\<", "").contains("<script"),
            "{name}"
        );
    }
    assert!(desk.read("reports/s/README.md").contains("a\\|b"));
    assert!(desk.read("reports/s/runs.csv").contains("\n'=a|b"));
}

#[test]
fn merged_shards_are_the_bytes_of_one_run() {
    let run = "run s.toml --seeds 7 --seed 3 --set expect.duplicates=0";
    let (whole, split) = (Desk::with(AUDIT_LOG), Desk::with(AUDIT_LOG));
    (1..=4).for_each(|shard| {
        assert_eq!(split.run(&format!("{run} --shard {shard}/4 --out parts")).code, 0)
    });
    let parts = [3, 1, 4, 2].map(|shard| format!("parts/shard-{shard}-of-4.json")).join(" ");
    let (one, merged) = (whole.run(run), split.run(&format!("merge {parts}")));
    assert_eq!((one.code, &one.out), (1, &merged.out));
    assert!(merged.code == 1 && whole.files("reports/s") == split.files("reports/s"));
}

#[test]
fn parts_that_do_not_make_a_whole_are_refused() {
    let desk = Desk::with(QUEUE);
    for (shard, options) in [(1, "--out ."), (2, "--out ."), (2, "--out other --seed 2")] {
        desk.run(&format!("run s.toml --seeds 4 --shard {shard}/2 {options}"));
    }
    let second = desk.read("shard-2-of-2.json");
    desk.write("short.json", &second[..second.len() / 2]);
    desk.write("changed.json", second.replacen("\"total\":[10", "\"total\":[11", 1));
    let cases = [
        ("", "2/2 is missing"),
        ("shard-1-of-2.json", "both shard 1/2"),
        ("short.json", "cut short"),
        ("changed.json", "been changed"),
        ("other/shard-2-of-2.json", "another run"),
        ("s.toml", "not a part"),
    ];
    for (second, why) in cases {
        let printed = desk.run(&format!("merge shard-1-of-2.json {second}"));
        assert!(printed.code == 2 && printed.err.contains(why), "{second}: {}", printed.err);
    }
}

/// Users keep their scenarios, so this file must never be changed.
#[test]
fn a_scenario_of_format_1_still_means_the_same() {
    let printed =
        Desk::with(include_str!("../formats/1/scenario.toml")).run("run s.toml --json").json();
    let mean = |point: &serde_json::Value| point["metrics"]["duplicates"]["mean"].as_f64().unwrap();
    let duplicates: Vec<f64> = printed["points"].as_array().unwrap().iter().map(mean).collect();
    // Without renewal each of 5 messages outlasts its lock on all 3 deliveries.
    assert_eq!(duplicates, [5.0 * (3.0 - 1.0), 0.0, 0.0, 0.0]);
}

/// A table with a row for each message would take 16 GB.
#[cfg(unix)]
#[test]
fn explain_refuses_a_run_that_is_too_large_before_it_takes_the_memory() {
    let line = "ulimit -v 4000000; brokerlab explain s.toml --set producer.api.messages=1000000000";
    let (code, printed) = crate::support::shell(&Desk::with(QUEUE), line);
    assert!(code == 3 && printed.contains("memory_limit"), "{printed}");
}
