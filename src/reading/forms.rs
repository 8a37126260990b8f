//! The kinds of value that keys take.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::problem::Problem;
use super::reader::{Context, FromValue, Table};
use super::samples;
use super::seen::Form;
use super::units::{self, Rate};
use super::value::{Kind, Value};
use crate::kernel::{Chance, Delay, Shape, Time};

const STATUSES: RangeInclusive<u32> = 100..=599;
const QUANTITIES: RangeInclusive<u32> = 1..=10_000;
const OFF: &str = "off";
const NEVER: &str = "never";

pub fn expected(what: &str, example: &str, value: &Value) -> Problem {
    Problem::new(format!("expected {what}"))
        .at(&value.origin)
        .help(format!("write it like {example}"))
}

impl FromValue for String {
    fn form() -> Option<Form> {
        Some(Form::Text)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        value
            .text()
            .map(str::to_owned)
            .ok_or_else(|| expected("text", "\"this\", in quotes", value))
    }
}

impl FromValue for bool {
    fn form() -> Option<Form> {
        Some(Form::Flag)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        match value.kind {
            Kind::Bool(flag) => Ok(flag),
            _ => Err(expected("true or false", "true, without quotes", value)),
        }
    }
}

impl FromValue for u32 {
    fn form() -> Option<Form> {
        Some(Form::Whole(0..=Self::MAX))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let number = f64::from_value(value, context).unwrap_or(-1.0);
        if number > f64::from(Self::MAX) {
            return Err(Problem::new("this number is too large")
                .at(&value.origin)
                .help("a run has at most 10^9 owed pairs: use less"));
        }
        Some(number as Self)
            .filter(|&whole| f64::from(whole) == number)
            .ok_or_else(|| expected("a whole number, 0 or more", "3, without quotes", value))
    }
}

/// An HTTP status.
#[derive(Clone, Copy)]
pub struct Status(pub u16);

impl FromValue for Status {
    fn form() -> Option<Form> {
        Some(Form::Whole(STATUSES))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let status =
            u32::from_value(value, context).ok().filter(|status| STATUSES.contains(status));
        status
            .map(|status| Self(status as u16))
            .ok_or_else(|| expected("an HTTP status", "500", value))
    }
}

fn duration(written: Option<&str>, value: &Value) -> Result<Time, Problem> {
    match (
        written.and_then(units::duration),
        written.map_or(matches!(value.kind, Kind::Integer(_) | Kind::Float(_)), |text| {
            units::number(text).is_some()
        }),
    ) {
        (Some(time), _) if time <= Time::LONGEST => Ok(time),
        (Some(_), _) => Err(Problem::new("this is longer than a run can be")
            .at(&value.origin)
            .help("use at most \"3650d\"")),
        (None, true) => Err(Problem::new("this duration has no unit")
            .at(&value.origin)
            .help("add one, as in \"30s\", \"250ms\" or \"5m\"")),
        (None, false) => Err(expected(
            "a duration",
            "\"250ms\", \"1m30s\", \"2 hours\", \"PT5M\" or \"00:05:00\"",
            value,
        )),
    }
}

impl FromValue for Time {
    fn form() -> Option<Form> {
        Some(Form::Duration)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        duration(value.text(), value)
    }
}

/// A duration above zero.
#[derive(Clone, Copy)]
pub struct Positive(pub Time);

impl FromValue for Positive {
    fn form() -> Option<Form> {
        Time::form()
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let time = Some(Time::from_value(value, context)?).filter(|&time| time > Time::ZERO);
        time.map(Self).ok_or_else(|| {
            Problem::new("this duration must not be zero")
                .at(&value.origin)
                .help("use a longer one")
        })
    }
}

impl FromValue for Delay {
    fn form() -> Option<Form> {
        Some(Form::Time)
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        if value.entries().is_some() {
            return Ok(distribution(&context.table(value, "this time"))
                .unwrap_or(Self::fixed(Time::seconds(1))));
        }
        let Some((min, max)) = value.text().and_then(|text| text.split_once("..")) else {
            return Time::from_value(value, context).map(Self::fixed);
        };
        let (min, max) = (duration(Some(min), value)?, duration(Some(max), value)?);
        let backwards = || {
            Problem::new("this range ends before it begins")
                .at(&value.origin)
                .help(format!("write \"{max}..{min}\""))
        };
        (min <= max).then(|| Self::uniform(min, max)).ok_or_else(backwards)
    }
}

fn distribution(table: &Table) -> Option<Delay> {
    let (min, max) = (table.get::<Time>("min"), table.get::<Time>("max"));
    let in_order = table.ensure(
        "max",
        min.zip(max).is_none_or(|(min, max)| min <= max),
        "is below `min`",
        "swap them",
    );
    let shape = if table.has("mean") {
        table.get("mean").map(|Positive(mean)| Shape::Exponential { mean })
    } else if table.has("p50") || table.has("p99") {
        let percentile = |key| table.context.read::<Positive>(table.need(key, "\"200ms\"")?);
        percentile("p50").zip(percentile("p99")).and_then(|(Positive(p50), Positive(p99))| {
            table
                .ensure("p99", p50 <= p99, "is below `p50`", "swap them")
                .then(|| Shape::log_normal(p50, p99))
        })
    } else if table.has("csv") {
        samples::read(table).map(Shape::Measured)
    } else if table.has("samples") {
        let mut samples = table.get::<Vec<Time>>("samples").filter(|samples| {
            table.ensure("samples", !samples.is_empty(), "is empty", "list some durations")
        })?;
        samples.sort_unstable();
        Some(Shape::Measured(samples.into()))
    } else if table.has("min") && table.has("max") {
        Some(Shape::Uniform)
    } else {
        let example = "{ mean = \"200ms\" }, { p50 = \"40ms\", p99 = \"2s\" } or { csv = \"t.csv\", column = \"duration\", unit = \"ms\" }";
        table.context.report(expected("a time", example, table.value));
        return None;
    };
    table.finish(&[]);
    shape.filter(|_| in_order).map(|shape| Delay::clamped(shape, min, max))
}

impl FromValue for Chance {
    fn form() -> Option<Form> {
        Some(Form::Chance)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        let share = match &value.kind {
            Kind::Text(text) => units::percent(text).map(|percent| percent / 100.0),
            Kind::Integer(number) => Some(*number as f64),
            Kind::Float(number) => Some(*number),
            _ => None,
        };
        share
            .filter(|share| (0.0..=1.0).contains(share))
            .map(Self)
            .ok_or_else(|| expected("a chance from 0 to 100%", "\"2%\" or 0.02", value))
    }
}

impl From<Chance> for toml::Value {
    fn from(Chance(share): Chance) -> Self {
        format!("{}%", 100.0 * share).into()
    }
}

impl FromValue for Rate {
    fn form() -> Option<Form> {
        Some(Form::Rate)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        let rate = value
            .text()
            .and_then(units::rate)
            .ok_or_else(|| expected("a rate", "\"200/s\" or \"30/min\"", value))?;
        (rate.count > 0.0).then_some(rate).ok_or_else(|| {
            Problem::new("a rate must not be zero").at(&value.origin).help("use a higher one")
        })
    }
}

#[derive(Clone, Copy)]
pub struct Size(pub u64);

impl FromValue for Size {
    fn form() -> Option<Form> {
        Some(Form::Size)
    }

    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        value
            .text()
            .and_then(units::size)
            .filter(|&bytes| bytes > 0)
            .map(Self)
            .ok_or_else(|| expected("a size", "\"64KB\"", value))
    }
}

impl From<Size> for toml::Value {
    fn from(Size(bytes): Size) -> Self {
        format!("{}KB", bytes as f64 / 1024.0).into()
    }
}

/// Something that `false` turns off.
impl<T: FromValue> FromValue for Option<T> {
    fn form() -> Option<Form> {
        Some(Form::Any(vec![T::form()?, Form::Only(false.into()), Form::words(&[(OFF, ())])]))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let is_off = matches!(value.kind, Kind::Bool(false))
            || value.text().is_some_and(|text| units::plain_word(text) == OFF);
        if is_off { Ok(None) } else { T::from_value(value, context).map(Some) }
    }
}

/// A single value counts as a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    fn form() -> Option<Form> {
        Some(Form::Any(vec![T::form()?, Form::List(T::form()?.into())]))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        value.items().iter().map(|item| T::from_value(item, context)).collect()
    }
}

impl FromValue for BTreeMap<u16, Time> {
    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let wrong = || expected("a wait for each status", "{ 503 = \"30s\" }", value);
        let entries = value.entries().ok_or_else(wrong)?.iter();
        entries
            .map(|(status, wait)| {
                Ok((status.parse().map_err(|_| wrong())?, Time::from_value(wait, context)?))
            })
            .collect()
    }
}

/// A count of one or more, small enough to number slots and batches by.
#[derive(Clone, Copy)]
pub struct Quantity(pub u32);

impl FromValue for Quantity {
    fn form() -> Option<Form> {
        Some(Form::Whole(QUANTITIES))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let count =
            Some(u32::from_value(value, context)?).filter(|count| QUANTITIES.contains(count));
        count.map(Self).ok_or_else(|| {
            Problem::new("this number is out of range")
                .at(&value.origin)
                .help("use a value from 1 to 10000")
        })
    }
}

impl FromValue for f64 {
    fn from_value(value: &Value, _: &Context) -> Result<Self, Problem> {
        let number = match value.kind {
            Kind::Integer(number) => number as Self,
            Kind::Float(number) => number,
            _ => -1.0,
        };
        Some(number)
            .filter(|number| number.is_finite() && *number >= 0.0)
            .ok_or_else(|| expected("a number, 0 or more", "0.5, without quotes", value))
    }
}

/// A list with something in it.
pub struct Several<T>(pub Vec<T>);

impl<T: FromValue> FromValue for Several<T> {
    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        let list =
            Some(Vec::from_value(value, context)?).filter(|list| (1..=200).contains(&list.len()));
        list.map(Self).ok_or_else(|| {
            Problem::new("this list must have from 1 to 200 values")
                .at(&value.origin)
                .help("add some, or remove some")
        })
    }
}

/// A limit, or `"never"` for none.
pub struct Lifetime(pub Option<Time>);

impl FromValue for Lifetime {
    fn form() -> Option<Form> {
        Some(Form::Any(vec![Option::<Positive>::form()?, Form::words(&[(NEVER, ())])]))
    }

    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        if value.text().is_some_and(|text| units::plain_word(text) == NEVER) {
            return Ok(Self(None));
        }
        Ok(Self(Option::<Positive>::from_value(value, context)?.map(|Positive(time)| time)))
    }
}
