//! The keys of a consumer of Event Grid's pull delivery.

use crate::design::{Intake, LeaseIntake, Linger, Service, Source};
use crate::kernel::Time;
use crate::reading::{OUR_CHOICE, Profile, Quantity};

pub fn read(profile: &Profile, source: Source, service: &Service, batch: Option<u32>) -> Intake {
    let leasing = service.leasing_of(source).expect("what is pulled has locks");
    let (table, context) = (profile.table, profile.table.context);
    let Quantity(most) = context.model("event_grid.pull.max_batch");
    table.ensure(
        "batch",
        batch.is_none_or(|batch| batch <= most),
        "is more than Event Grid allows",
        format!("the maximum is {most}"),
    );
    table.ensure(
        "from",
        !source.dead_letters || leasing.keeps_dead_letters,
        "reads dead letters that are not kept",
        "set dead_letter = true on the topic",
    );
    let (release_after, delays) = (
        table.get_or("release_after", Time::ZERO, OUR_CHOICE),
        context.model::<Vec<Time>>("event_grid.pull.release_delays"),
    );
    let help = format!(
        "use one of: {}",
        delays.iter().map(Time::to_string).collect::<Vec<_>>().join(", ")
    );
    table.ensure(
        "release_after",
        delays.contains(&release_after),
        "is not a delay that Event Grid offers",
        help,
    );
    Intake::Lease(LeaseIntake {
        concurrency: profile.get::<Quantity>("concurrency").0,
        receive_and_delete: false,
        renew_for: Some(profile.get("renew_for")).filter(|&budget| budget > Time::ZERO),
        prefetch: 0,
        lock_ages_after: Time(leasing.lock_duration.0.div_ceil(2)),
        linger: Linger::default(),
        release_after: release_after.as_seconds() as u16,
        session_idle_timeout: None,
    })
}
