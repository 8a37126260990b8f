//! Durations, rates, chances and sizes, as people write them.

use jiff::{Span, SpanRelativeTo};

use crate::kernel::Time;

/// Accepts `250ms`, `1m30s`, `2 hours`, `PT5M`, and .NET's `00:05:00` and `1.00:05:00`.
pub fn duration(text: &str) -> Option<Time> {
    // Text that is pasted from a document may have spaces that do not break.
    let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    if text.find('.').zip(text.find(':')).is_some_and(|(dot, colon)| dot < colon) {
        text = text.replacen('.', "d ", 1);
    }
    let span: Span = text.parse().ok()?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    u64::try_from(length.as_nanos()).ok().map(Time)
}

impl std::str::FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        duration(text).ok_or("not a duration")
    }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim()
        .replace('_', "")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// So many in so long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: f64,
    pub per: Time,
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.count / self.per.as_seconds()
    }

    pub fn gap(self) -> Time {
        Time::from_seconds(self.per.as_seconds() / self.count)
    }
}

/// Accepts `200/s`, `30/min` and `6000/5m`.
pub fn rate(text: &str) -> Option<Rate> {
    let (count, per) = text.split_once('/')?;
    let per = duration(per).or_else(|| duration(&format!("1{}", per.trim())))?;
    Some(Rate { count: number(count)?, per }).filter(|_| per > Time::ZERO)
}

pub fn percent(text: &str) -> Option<f64> {
    number(text.trim().strip_suffix('%')?)
}

/// A kilobyte is 1,024 bytes, as in Azure's limits.
pub fn size(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (amount, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let units = [["b", "bytes"], ["kb", "kib"], ["mb", "mib"], ["gb", "gib"], ["tb", "tib"]];
    let power = units.iter().position(|names| names.contains(&unit))?;
    Some((number(amount)? * (1u64 << (10 * power)) as f64) as u64)
}

/// Makes `PeekLock`, `peek-lock` and `peek_lock` the same word.
pub fn plain_word(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_every_documented_form() {
        let cases = [
            ("250ms", 250),
            ("1m30s", 90_000),
            ("1m 30s", 90_000),
            ("2 hours", 7_200_000),
            ("PT5M", 300_000),
            ("00:05:00", 300_000),
            ("1.5s", 1500),
            ("7d", 604_800_000),
            ("P1DT1H", 90_000_000),
            ("0s", 0),
            ("1.01:00:00", 90_000_000),
            ("00:00:00.80", 800),
            ("2\u{a0}s", 2000),
        ];
        for (text, millis) in cases {
            assert_eq!(duration(text), Some(Time::millis(millis)), "{text}");
        }
        for text in ["30", "-5s", "1 month", "", "5 parsecs"] {
            assert_eq!(duration(text), None, "{text}");
        }
    }

    #[test]
    fn rates_and_sizes_carry_their_unit() {
        for (text, per_second) in
            [("200/s", 200.0), ("30/min", 0.5), ("6000 / 5m", 20.0), ("7200/hour", 2.0)]
        {
            assert_eq!(rate(text).map(Rate::per_second), Some(per_second), "{text}");
        }
        assert_eq!(
            [size("64KB"), size("1.5 MiB"), size("100B"), size("64")],
            [Some(65_536), Some(1_572_864), Some(100), None]
        );
    }
}
