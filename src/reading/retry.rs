use super::catalogue::assumed;
use super::defaults::OUR_CHOICE;
use super::forms::expected;
use super::reader::Table;
use super::units::plain_word;
use crate::design::Backoff;
use crate::kernel::{Delay, Time};

/// The `retry` key of a step or a consumer. With `max_delay`, the delay doubles up to that.
pub fn retry(owner: &Table) -> Option<Backoff> {
    let table = owner.inner("retry", owner.field("retry")?, "`retry`");
    let count = table.need("count", "3").and_then(|value| match value.text() {
        Some(word) if plain_word(word) == "forever" => None,
        Some(_) => {
            owner.context.accept(Err(expected("a number of retries", "3 or \"forever\"", value)))
        }
        None => owner.context.read(value),
    });
    let delay = table
        .get("delay")
        .unwrap_or_else(|| Delay::fixed(table.usual("delay", Time::ZERO, OUR_CHOICE)));
    let mut waits = vec![delay.clone()];
    if let Some(ceiling) = table.get::<Time>("max_delay") {
        table.ensure(
            "max_delay",
            table.has("delay") && delay.range().0 <= ceiling,
            "needs a `delay` below it to grow from",
            "add or lower `delay`",
        );
        waits = (0..32).map(|doublings| delay.scaled(1 << doublings, ceiling)).collect();
        waits.dedup();
    }
    let honours_retry_after =
        table.get_or("retry_after", true, assumed("the code obeys Retry-After"));
    table.finish(&[]);
    Some(Backoff { count, waits, only_transient: false, honours_retry_after })
}
