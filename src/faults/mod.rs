//! What can go wrong. Each kind of fault has a file with its keys, its effect and its words.

mod crash;
mod deploy;
mod isolate;
mod kind;
mod lose_reply;
mod outage;
mod pause;
mod platform;
mod scale;
mod stop;
mod targets;

pub use kind::{Course, Kind, Strike, harm_of};
pub use platform::{Platform, Roster};
pub use targets::Written;

pub const KINDS: &[Kind] = &[
    crash::KIND,
    stop::KIND,
    pause::KIND,
    isolate::KIND,
    outage::KIND,
    lose_reply::KIND,
    scale::KIND,
    deploy::KIND,
];
