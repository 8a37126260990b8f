use crate::design::{Comparison, Expectation, Metric, Test, Unit};
use crate::reading::{Names, Problem, Table, Value, expected, spoken, units};

/// Longer signs come before those that they begin with.
const SIGNS: [(&str, Comparison); 8] = [
    ("<=", Comparison::AtMost),
    ("≤", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("≥", Comparison::AtLeast),
    ("==", Comparison::Equal),
    ("<", Comparison::Below),
    (">", Comparison::Above),
    ("=", Comparison::Equal),
];

pub fn read(top: &Table, names: &Names) -> Vec<Expectation> {
    let Some(table) = top.field("expect").map(|value| top.context.table(value, "[expect]")) else {
        return Vec::new();
    };
    let sinks = table.tables("sink");
    let mut found = expectations(&table, None);
    for (name, table) in sinks {
        let named = Value { origin: table.value.key_origin.clone(), ..table.value.clone() };
        found.extend(
            names
                .sink_named(name, &named)
                .into_iter()
                .flat_map(|sink| expectations(&table, Some(sink))),
        );
    }
    if !found.iter().any(|expectation| expectation.metric == Metric::Pending) {
        found.push(Expectation {
            metric: Metric::Pending,
            sink: None,
            test: Test::ZERO,
            text: "0".into(),
            implied: true,
        });
    }
    found
}

fn expectations(table: &Table, sink: Option<usize>) -> Vec<Expectation> {
    let mut written: Vec<_> = Metric::ALL
        .iter()
        .filter_map(|&metric| Some((metric, table.field(metric.name())?)))
        .collect();
    written.sort_by_key(|(metric, _)| {
        table.value.entries().and_then(|entries| entries.get_index_of(metric.name()))
    });
    table.finish(&[]);
    let read = |(metric, value): (Metric, &Value)| {
        let text = spoken(&value.to_toml()).trim().to_owned();
        Some(Expectation {
            metric,
            sink,
            test: table.context.accept(test(metric, &text, value))?,
            text,
            implied: false,
        })
    };
    written.into_iter().filter_map(read).collect()
}

fn test(metric: Metric, text: &str, value: &Value) -> Result<Test, Problem> {
    if text.eq_ignore_ascii_case("some") {
        return Ok(Test::Some);
    }
    let signed =
        SIGNS.iter().find_map(|&(sign, comparison)| Some((comparison, text.strip_prefix(sign)?)));
    let (comparison, amount) = signed.unwrap_or((Comparison::Equal, text));
    let percent = units::percent(amount).filter(|_| metric.unit() == Unit::Count);
    let (limit, example) = match metric.unit() {
        Unit::Count => (percent.or(units::number(amount)), "0, \">= 3\", \"<= 1%\" or \"some\""),
        Unit::Seconds => {
            (units::duration(amount).map(|time| time.as_seconds()), "\"< 5s\", with a unit")
        }
        Unit::Dollars => (
            units::number(amount.trim().trim_start_matches('$')),
            "\"< 50\", in US dollars a month",
        ),
        Unit::PerSecond => (
            units::rate(amount).map(units::Rate::per_second).or(units::number(amount)),
            "\">= 200/s\"",
        ),
    };
    let limit =
        limit.ok_or_else(|| expected(&format!("a limit for {}", metric.name()), example, value))?;
    Ok(Test::Each { comparison, limit, share_of_owed: percent.is_some() })
}
