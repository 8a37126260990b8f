use crate::design::{Autoscale, Intake, MOST_REPLICAS};
use crate::kernel::{Chance, Time};
use crate::reading::{Kind, OUR_CHOICE, Positive, Profile, Quantity};

pub fn read(profile: &Profile, intake: &Intake, batch: Option<u32>) -> Option<Autoscale> {
    let context = profile.table.context;
    let value = profile
        .table
        .field("autoscale")
        .filter(|value| !matches!(value.kind, Kind::Bool(false)))?;
    let scaler = profile.of_host_with("scaler", |name| match name.kind {
        Kind::Bool(false) => Some(None),
        _ => context.word(name, &context.models.names("platform.scaler")).map(Some),
    });
    profile.table.offers(
        "autoscale",
        scaler.is_some(),
        &format!("this plan of {}", profile.title()),
    );
    let (scaler, table) = (scaler?, profile.table.inner("autoscale", value, "`autoscale`"));
    let paths = |key| {
        [
            format!("platform.scaler.{scaler}.{}.{key}", profile.section),
            format!("platform.scaler.{scaler}.{key}"),
        ]
    };
    let Positive(tick) = context.layered(&paths("tick"));
    let ticks = |time: Time| time.0.div_ceil(tick.0).clamp(1, u64::from(u32::MAX)) as u32;
    let max = table.count("max", 1..=MOST_REPLICAS).unwrap_or_else(|| {
        let (Quantity(most), ground) = profile.grounded("max_replicas");
        table.usual("max", most, ground)
    });
    let at_once = match intake {
        Intake::Lease(lease) => batch.unwrap_or(lease.concurrency),
        Intake::Log(log) => log.events_per_fetch,
        Intake::Poll(poll) => poll.per_get,
        Intake::Push(push) => push.concurrency.unwrap_or(100),
    };
    let usual_target = || {
        let (target, ground) = context.grounded::<Option<Quantity>>(&paths("target"));
        table.usual("target", target.map_or(at_once, |Quantity(target)| target), ground)
    };
    let autoscale = Autoscale {
        min: table.count("min", 0..=max).unwrap_or_else(|| table.usual("min", 0, OUR_CHOICE)),
        max,
        target: table.count("target", 1..=u32::MAX).unwrap_or_else(usual_target),
        counts_in_flight: table.get_or_modelled("counts_in_flight", &paths("counts_in_flight")),
        tick,
        step: context.layered::<Quantity>(&paths("step")).0,
        first_step: context.layered::<Quantity>(&paths("first_step")).0,
        step_share: context.layered::<Chance>(&paths("step_share")).0,
        tolerance: context.layered::<Chance>(&paths("tolerance")).0,
        memory: ticks(context.layered(&paths("memory"))),
        wake_every: ticks(context.layered(&paths("wake_every"))),
        cooldown: ticks(table.get_or_modelled("cooldown", &paths("cooldown"))),
        spreads_partitions: context.layered(&paths("spreads_partitions")),
        cold_start: table.get_or_modelled("cold_start", &paths("cold_start")),
    };
    table.finish(&[]);
    Some(autoscale)
}
