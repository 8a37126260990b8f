use std::time::Duration;

use crate::design::{Bounds, FaultClass};
use crate::kernel::Time;
use crate::reading::{Positive, Size, Table};

pub fn read(top: &Table) -> Bounds {
    let usual = Bounds {
        messages: 2,
        replicas: 2,
        concurrency: 2,
        partitions: 2,
        faults: 1,
        kinds: vec![FaultClass::Crash, FaultClass::LosePacket],
        any_hops: false,
        any_timing: false,
        // Longer than any lock and any ownership.
        pause_for: Time::seconds(360),
        time_limit: Duration::from_secs(60),
        memory_limit: 4 << 30,
    };
    let Some(table) = top.field("check").map(|value| top.context.table(value, "[check]")) else {
        return usual;
    };
    let cap = |key| table.count(key, 1..=64);
    let kinds = table.field("kinds").map(|list| {
        list.items().iter().filter_map(|kind| top.context.word(kind, &FaultClass::NAMED)).collect()
    });

    let bounds = Bounds {
        messages: cap("messages").unwrap_or(usual.messages),
        replicas: cap("replicas").unwrap_or(usual.replicas),
        concurrency: cap("concurrency").unwrap_or(usual.concurrency),
        partitions: cap("partitions").unwrap_or(usual.partitions),
        faults: table.count("faults", 0..=64).unwrap_or(usual.faults),
        kinds: kinds.unwrap_or(usual.kinds),
        pause_for: table.get("pause_for").map_or(usual.pause_for, |Positive(time)| time),
        any_timing: table
            .word("timing", &[("bounded", false), ("any", true)])
            .unwrap_or(usual.any_timing),
        any_hops: table
            .word("hops", &[("longest", false), ("any", true)])
            .unwrap_or(usual.any_hops),
        time_limit: table
            .get("time_limit")
            .map_or(usual.time_limit, |Positive(time)| Duration::from_nanos(time.0)),
        memory_limit: table.get("memory_limit").map_or(usual.memory_limit, |Size(bytes)| bytes),
    };
    table.finish(&[]);
    bounds
}
