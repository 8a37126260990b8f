//! A bad scenario is refused with its file, its line and what to do.

use brokerlab::design::Metric;
use brokerlab::kernel::Time;
use brokerlab::report::{File, save};
use brokerlab::scenario::Scenario;
use proptest::prelude::*;

use crate::generator;
use crate::support::{Desk, QUEUE, load, means, seeded, try_load};

/// Each case replaces some text of the scenario. The line marked `#!` is where the error must point.
#[test]
fn an_error_names_the_line_and_the_remedy() {
    let (bus, consumer) = ("[service_bus.orders]", "from = \"orders\"");
    let cases = [
        (bus, "[service_bus.orders]\nlock_duration = '10m' #!", "the maximum is \"5m\""),
        (bus, "[service_bus.orders]\nlock_duration = 30 #!", "has no unit"),
        (bus, "[service_bus.orders]\nlock_duraton = '30s' #!", "did you mean `lock_duration`"),
        (bus, "[service_bus.orders]\npartitions = 4 #!", "Event Hubs"),
        (
            bus,
            "[service_bus.orders]\ntier = 'basic'\nduplicate_detection = '1m' #!",
            "not offered on the basic tier",
        ),
        (bus, "[event_hub.orders]\npartitions = 33 #!", "from 1 to 32"),
        (bus, "[service_bus.orders]\nlock_duration = 30s #!", "double quotes"),
        (consumer, "from = “orders” #!", "curly quotes"),
        (consumer, "from\u{a0}= 'orders' #!", "non-breaking"),
        (consumer, "from = 'order' #!", "did you mean `orders`"),
        (consumer, "from = 'orders'\ncheckpoint_every = 5 #!", "consumers of Event Hubs"),
        (consumer, "from = 'orders'\nreplicas = 10001 #!", "10000"),
        ("messages = 10", "messages = 10\nrate = '0/s' #!", "must not be zero"),
        ("messages = 10", "messages = 2_000_000_000 #!", "10^9"),
        ("{ write = \"db\" }]", "{ write = 'db' }, { send = 'orders' }] #!", "cycle"),
        ("[sink.db]", "[sink.db]\n[[fault]]\ncrash = 'writer/3' #!\nat = '1s'", "never exists"),
        (
            "[sink.db]",
            "[sink.db]\n[[fault]]\ncrash = 'writer'\nevery = '0s' #!",
            "must not be zero",
        ),
        ("[sink.db]", "[sink.db]\n[variant.a]\nsink.db.latency = 'soon' #!", "a duration"),
        ("[sink.db]", "[sink.db]\n[sweep]\n'sink.other.latency' = ['1s'] #!", "fits no variant"),
    ];
    for (old, new, remedy) in cases {
        let text = QUEUE.replace(old, new);
        let line = 1 + text.lines().position(|line| line.contains("#!")).unwrap();
        let printed = Desk::with(&text).run("run s.toml");
        assert_eq!((printed.code, &*printed.out), (2, ""), "{new}");
        for expected in [&format!("s.toml:{line}:"), remedy, "help:"] {
            assert!(printed.err.contains(expected), "no {expected:?} in\n{}", printed.err);
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_by_name() {
    let desk = Desk::with("#".repeat(2 << 20));
    desk.write("latin1.toml", b"title = 'caf\xe9'");
    for (file, cause) in
        [("s.toml", "limit of 1 MB"), ("latin1.toml", "UTF-8"), ("none.toml", "cannot read")]
    {
        let printed = desk.run(&format!("run {file}"));
        assert!(
            printed.code == 2 && printed.err.contains(cause) && printed.err.contains(file),
            "{}",
            printed.err
        );
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_result() {
    let windows = format!("\u{feff}{}", QUEUE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [clean, windows, utf16] = [QUEUE.as_bytes(), windows.as_bytes(), &utf16]
        .map(|bytes| Desk::with(bytes).run("run s.toml --json --seeds 2").json());
    assert!(clean == windows && clean == utf16);
}

/// The least and the greatest of the measured times, in milliseconds.
fn measured(csv: &str, options: &str) -> Result<(Time, Time), String> {
    let desk = Desk::with(format!(
        "{QUEUE}latency = {{ csv = 't.csv', column = 'duration', unit = 'ms'{options} }}"
    ));
    desk.write("t.csv", csv);
    let scenario = Scenario::load(&desk.0.path().join("s.toml"), &Default::default());
    Ok(scenario.map_err(|problems| problems.to_string())?.points[0].design.sinks[0].latency.range())
}

#[test]
fn measured_times_are_read_as_spreadsheets_save_them() {
    let expected = Ok((Time(12_500_000), Time::millis(1250)));
    for csv in [
        "name,duration\na,12.5\nb,1250",
        "\u{feff}\"timestamp [UTC]\",Duration\r\n\"1/2/2026, 3:04:05.678 PM\",12.5\r\n,\r\n\"x\",\"1,250\"\r\n",
        "name;duration\na;12,5\nb;1.250",
        "sep=;\nRequests in May;\n\nname;duration\na;12,5\nb;1\u{a0}250,0",
        "name,duration\na,\"12,5\"\nb,\"1,25E+03\"",
        "name\tduration\na\t12.5\nb\t1'250",
        "duration\n12,5\n1250",
        "duration\n00:00:00.0125\n1.25 s",
    ] {
        assert_eq!(measured(csv, ""), expected, "{csv}");
    }
    let many: String = (1..=150_000).map(|millis| format!("\n{millis}")).collect();
    assert_eq!(measured(&format!("duration{many}"), ""), Ok((Time::millis(1), Time::seconds(150))));
    assert_eq!(
        measured("a;duration\nb;1.250", ", decimal = 'comma'").unwrap().0,
        Time::millis(1250)
    );
}

#[test]
fn measured_times_in_doubt_are_refused_with_the_cause() {
    for (csv, cause) in [
        ("a;duration\nb;1.250", "read two ways"),
        ("a,duration\nb,\"1,250\"", "read two ways"),
        ("a,duration\nb,12,5", "line 2: it has more cells"),
        ("a;duration\r\nb;12,5\r\nc;12.5", "line 3: `12.5` is not a time"),
        ("a,duration\nb,-3", "line 2: `-3`"),
        ("a,duration\nb,3\nTotal,3", "line 3: the row `Total`"),
        ("a;time\nb;3", "has `a`, `time`"),
        ("duration,duration\n1,2", "two columns"),
        ("duration\n", "is empty"),
    ] {
        let problems = measured(csv, "").unwrap_err();
        assert!(problems.contains(cause), "{problems}");
    }
}

#[test]
fn a_folder_keeps_what_is_not_brokerlabs() {
    let desk = Desk::with("");
    let folder = desk.0.path().join("out");
    let write = |names: &[&str]| {
        save(&folder, "run", &Vec::from_iter(names.iter().map(|name| File::new(*name, "made"))))
    };
    write(&["a", "b", "c"]).unwrap();
    desk.write("out/b", "edited");
    let before = desk.files("out");
    for names in [["a", "b"], ["a", "../s.toml"], ["a", ".."]] {
        assert!(
            write(&names).is_err() && desk.files("out") == before && desk.read("s.toml").is_empty()
        );
    }
    // What an interrupted run had staged goes, and so does what is no longer written.
    desk.write("out/.brokerlab-run-Xy12ab", "half");
    write(&["a"]).unwrap();
    let names: Vec<String> = desk.files("out").into_iter().map(|(name, _)| name).collect();
    assert_eq!(
        (names.join(" "), desk.read("out/b")),
        (".brokerlab-run a b".into(), "edited".into())
    );
}

#[cfg(unix)]
fn run_in_shell(desk: &Desk, script: &str) -> std::process::Output {
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", script, env!("CARGO_BIN_EXE_brokerlab")])
        .current_dir(desk.0.path())
        .output()
        .unwrap()
}

/// A limit on the size of files fails a write half way, as a full disk does, or kills the writer.
#[cfg(unix)]
#[test]
fn a_write_that_fails_or_is_killed_leaves_the_previous_report_whole() {
    let desk = Desk::with(QUEUE);
    desk.run("run s.toml --seeds 1 --out out");
    let before = desk.files("out");
    let failed =
        run_in_shell(&desk, "trap '' XFSZ; ulimit -f 2; $0 run s.toml --seeds 2 --out out");
    assert_eq!((failed.status.code(), &desk.files("out")), (Some(2), &before));
    let killed =
        run_in_shell(&desk, "ulimit -c 0; ulimit -f 2; exec $0 run s.toml --seeds 2 --out out");
    assert_eq!(killed.status.code(), None);
    desk.run("run s.toml --seeds 1 --out out");
    assert_eq!(desk.files("out"), before);
}

#[cfg(unix)]
#[test]
fn colour_is_for_terminals_that_want_it() {
    let desk = Desk::with("nonsense = 1");
    for (setting, has_colour) in
        [("", false), ("CLICOLOR_FORCE=1", true), ("CLICOLOR_FORCE=1 NO_COLOR=1", false)]
    {
        let printed =
            run_in_shell(&desk, &format!("unset NO_COLOR CLICOLOR_FORCE; {setting} $0 run s.toml"));
        assert_eq!(printed.stderr.contains(&0x1b), has_colour, "{setting}");
    }
}

const FILTER_PARTS: &[&str] = &[
    "a",
    "sys.Label",
    "user.[b c]",
    "'é'",
    "'%_'",
    "1",
    "0",
    "1e999",
    "NULL",
    "=",
    "<>",
    "<",
    "+",
    "-",
    "/",
    "%",
    "(",
    ")",
    ",",
    "'",
    "[",
    "AND",
    "OR",
    "NOT",
    "IN (",
    "LIKE",
    "ESCAPE",
    "IS",
    "EXISTS",
    "İ",
];

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_scenario_with_stray_characters_is_loaded_or_refused_but_never_panics(
        text in generator::scenario(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[ -~é“\r\n\u{a0}]{0,2}"), 1..4),
    ) {
        let mut letters: Vec<char> = text.chars().collect();
        for (place, stray) in edits {
            let start = place.index(letters.len());
            letters.splice(start..=start, stray.chars());
        }
        if let Err(problems) = try_load(&String::from_iter(letters), &[]) {
            prop_assert!(problems.contains("test.toml:"), "{problems}");
        }
    }

    #[test]
    fn a_damaged_filter_accepts_or_excludes_each_message_or_is_refused(
        edits in prop::collection::vec((0..12usize, prop::sample::select(FILTER_PARTS)), 1..3),
    ) {
        let mut words: Vec<&str> = "a + 1 < 3 AND NOT b LIKE 'x%' OR FALSE".split(' ').collect();
        edits.into_iter().for_each(|(place, part)| words[place] = part);
        let filter = format!("service_bus.orders.subscription.s.filter=\"{}\"", words.join(" "));
        let sets = [&filter, "consumer.writer.from=orders/s", "producer.api.properties={ a = [1, 'x'], b = 'y' }"];
        match try_load(QUEUE, &sets) {
            Ok(scenario) => prop_assert_eq!(means(&scenario, 1, [Metric::Processed, Metric::Filtered]).iter().sum::<f64>(), 10.0),
            Err(problems) => prop_assert!(problems.contains("this filter cannot be read"), "{problems}"),
        }
    }

    #[test]
    fn damaged_measured_times_are_read_or_refused_by_name(rows in "[0-9,;.\"\r\n a:é-]{0,24}") {
        if let Err(problems) = measured(&format!("a;duration\nb;1{rows}"), "") {
            prop_assert!(problems.contains("t.csv"), "{problems}");
        }
    }


    #[test]
    fn a_damaged_scenario_is_loaded_or_refused_but_never_panics(
        text in generator::scenario(),
        place in any::<prop::sample::Index>(),
        scrap in prop::sample::select(&["0", "-1", "1e99", "''", "'0s'", "'9999d'", "[]", "{}", "true", "'é/'", "[[1]]", "'5s..1s'", "65536"][..]),
    ) {
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        let line = place.get_mut(&mut lines);
        *line = line.split_once('=').map(|(key, _)| format!("{key}= {scrap}")).unwrap_or_default();
        if let Err(problems) = try_load(&lines.join("\n"), &[]) {
            prop_assert!(problems.contains("help:") && problems.contains("test.toml:"), "{problems}");
        }
    }
}

#[test]
fn a_step_may_name_any_message_of_a_schedule() {
    let text = QUEUE.replace("messages = 10", "schedule = { 7 = '1s' }");
    let warnings = |number: u32| {
        load(&text, &[&format!("consumer.writer.handler[0].messages={number}")]).warnings.len()
    };
    assert_eq!([7, 8].map(warnings), [0, 1]);
}

#[test]
fn the_limit_on_latency_holds_for_the_models_too() {
    for path in ["network.latency", "model.platform.latency"] {
        let error = try_load(QUEUE, &[&format!("{path}=11s")]).unwrap_err();
        assert!(error.contains("`latency` can be over 10s"), "{error}");
    }
}
