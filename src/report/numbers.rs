//! Numbers for people: three significant digits, and a unit.

use crate::design::Unit;

/// Whole numbers and all of 100 or more keep every digit before the point.
pub fn amount(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0, 0.1, 0.01, 0.001, 0.0001]
        .iter()
        .take_while(|&&limit| value < limit)
        .count();
    let text = format!("{value:.decimals$}");
    if decimals > 0 {
        return text.trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    let groups: Vec<_> = text.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn duration(seconds: f64) -> String {
    let units = [
        (2.0 * 86_400.0, 86_400.0, "d"),
        (7200.0, 3600.0, "h"),
        (600.0, 60.0, "min"),
        (0.9995, 1.0, "s"),
    ];
    let (_, length, unit) =
        units.into_iter().find(|(from, ..)| seconds >= *from).unwrap_or((0.0, 0.001, "ms"));
    format!("{} {unit}", amount(seconds / length))
}

pub fn value(unit: Unit, value: Option<f64>) -> String {
    match (unit, value) {
        (_, None) => "no samples".into(),
        (Unit::Count, Some(count)) => amount(count),
        (Unit::Seconds, Some(seconds)) => duration(seconds),
        (Unit::Dollars, Some(dollars)) if dollars < 100.0 => format!("${dollars:.2}"),
        (Unit::Dollars, Some(dollars)) => format!("${}", amount(dollars)),
        (Unit::PerSecond, Some(rate)) => format!("{}/s", amount(rate)),
    }
}

/// Of one, as a percentage.
pub fn share(share: f64) -> String {
    format!("{}%", amount(100.0 * share))
}

/// Never rounds up to 100%: one loss in a million must not read as none.
pub fn percent(part: f64, whole: f64) -> String {
    if part >= whole {
        "100%".into()
    } else {
        format!("{}%", (part / whole * 10_000.0).floor().min(9999.0) / 100.0)
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", amount(count as f64), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_never_read_as_zero_and_near_misses_never_as_all() {
        assert_eq!(
            [0.0, 0.00002, 0.04, 1.0, 12.345, 1234567.8].map(amount),
            ["0", "0.00002", "0.04", "1", "12.3", "1,234,568"]
        );
        assert_eq!(
            [0.0123, 1.5, 150.0, 900.0, 10_800.0].map(duration),
            ["12.3 ms", "1.5 s", "150 s", "15 min", "3 h"]
        );
        assert_eq!(
            [percent(999_999.0, 1e6), percent(5.0, 5.0), percent(1.0, 8.0)],
            ["99.99%", "100%", "12.5%"]
        );
    }
}
