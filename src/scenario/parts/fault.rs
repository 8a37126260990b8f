use std::sync::LazyLock;

use crate::design::{Design, Fault, Opaque, When};
use crate::faults::{Course, KINDS, Written};
use crate::kernel::{Delay, Time};
use crate::reading::{Names, Table};

const MOST_FAULTS: usize = 1000;

pub fn read(top: &Table, names: &Names, design: &Design) -> Vec<Fault> {
    top.ensure(
        "fault",
        top.list("fault").len() <= MOST_FAULTS,
        &format!("has over {MOST_FAULTS} entries, which is the limit"),
        "use `every` for one that recurs",
    );
    top.listed_tables("fault", "this fault")
        .take(MOST_FAULTS)
        .filter_map(|table| fault(&table, names, design))
        .collect()
}

fn fault(table: &Table, names: &Names, design: &Design) -> Option<Fault> {
    let verbs: Vec<_> = KINDS.iter().map(|kind| kind.verb).collect();
    let (verb, target) = table.verb(&verbs)?;
    let kind = KINDS.iter().find(|kind| kind.verb == verb)?;
    let (harm, when) = ((kind.read)(&Written { table, target, names, design }), when(table));
    let can_end = harm.as_ref().is_none_or(|harm| harm.course() != Course::Once);
    let lasts = can_end.then(|| table.get("for")).flatten();
    finish(table);
    table.note_unset();
    let harm = harm?;
    Some(Fault {
        verb,
        victim: harm.victim(),
        new_size: harm.new_size(),
        harm: Opaque::new(harm),
        when: when?,
        lasts,
    })
}

/// Each key that only some kinds take, with their verbs.
static OWNERS: LazyLock<Vec<(&[&str], String)>> = LazyLock::new(|| {
    let owners = |key| {
        let owners = KINDS.iter().filter(|kind| kind.keys.contains(key));
        owners.map(|kind| kind.verb).collect::<Vec<_>>().join(" and ")
    };
    let keys = KINDS.iter().flat_map(|kind| kind.keys);
    keys.map(|key| (std::slice::from_ref(key), owners(key))).collect()
});

fn finish(table: &Table) {
    let mut excuses: Vec<_> = OWNERS.iter().map(|(key, owners)| (*key, owners.as_str())).collect();
    excuses.push((&["for"], "faults that end; lose_reply takes one reply, and partitions stay"));
    table.finish(&excuses);
}

fn when(table: &Table) -> Option<When> {
    if !table.has("every") {
        table.field("every");
        return table.context.read(table.need("at", "\"30s\", or every = \"5m\"")?).map(When::At);
    }
    table.ensure(
        "at",
        table.field("at").is_none(),
        "and `every` both say when",
        "keep one of them",
    );
    let gap = table.get::<Delay>("every")?;
    table
        .ensure("every", gap.range().1 > Time::ZERO, "must not be zero", "use a longer time")
        .then_some(When::Every(gap))
}
