//! The keys of a consumer of a Storage Queue.

use crate::design::{Backoff, Intake, PollIntake, Service, Source};
use crate::kernel::{Delay, Time};
use crate::reading::{Positive, Profile, Quantity, Several, assumed};

pub fn read(profile: &Profile, source: Source, _: &Service, batch: Option<u32>) -> Intake {
    let (table, context) = (profile.table, profile.table.context);
    let (Quantity(most), Quantity(calls)) =
        (context.model("storage_queue.max_per_get"), profile.get("concurrency"));
    table.offers(
        "batch",
        batch.is_none() || profile.of_host("takes_batches"),
        &format!("{} for Storage Queues", profile.title()),
    );
    table.ensure(
        "batch",
        batch.is_none_or(|batch| batch <= most),
        "is more than one get returns",
        format!("the maximum is {most}"),
    );
    let batch = batch.unwrap_or(1).min(most);
    // The Functions host polls again when half a get is left, so a get is two thirds of the peak.
    let usual = (calls * 2).div_ceil(3).min(most / batch) * batch;
    let per_get = table
        .within(
            "per_poll",
            1..=most.min(calls * batch),
            "is more than one get returns, or than can run at once",
        )
        .unwrap_or_else(|| {
            table.usual("per_poll", usual, assumed("two thirds of what runs at once"))
        });

    let fixed = profile.of_host::<Option<Positive>>("hide_for").map(|Positive(time)| time);
    let visible_after =
        Time::seconds(u64::from(fixed.is_none()))..=context.model("storage_queue.max_invisibility");
    let visibility = table
        .within("visibility_timeout", visible_after, "is outside what Storage Queues allow")
        .unwrap_or_else(|| profile.usual("visibility_timeout", "visibility_timeout"));
    let max_dequeue_count: Option<Quantity> = match source.dead_letters {
        true => table.get("max_dequeue_count").flatten(),
        false => profile.get("max_dequeue_count"),
    };
    table.ensure(
        "max_dequeue_count",
        !source.dead_letters || !table.has("max_dequeue_count"),
        "does not apply to a poison queue",
        "remove it",
    );

    let (Several::<Delay>(mut waits), ground) = profile.grounded("poll_waits");
    if let Some(Positive(longest)) = table.get("max_poll_wait") {
        waits.retain(|wait| wait.range().0 < longest && wait.range().1 <= longest);
        waits.push(Delay::fixed(longest));
    } else if let Some(longest) = waits.iter().map(|wait| wait.range().1).max() {
        table.usual("max_poll_wait", longest, ground);
    }
    Intake::Poll(PollIntake {
        per_get,
        refill_at: calls * batch - per_get,
        hide_for: fixed.unwrap_or(visibility),
        renew_every: profile.of_host::<Option<Positive>>("renew_every").map(|Positive(time)| time),
        retry_after: fixed.and(Some(visibility)),
        max_dequeue_count: max_dequeue_count.map(|Quantity(count)| count as u16),
        idle_waits: Backoff { count: None, waits, ..Backoff::default() },
    })
}
