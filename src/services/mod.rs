//! The brokers. Each has a folder with its keys and its node, whose rules serve both engines.

mod event_grid;
mod event_hubs;
mod kind;
mod service_bus;
mod shared;
mod storage_queue;

pub use kind::{Delivery, Kind, Objection, Readers, Subscriber, USE_A_CONSUMER};
pub use shared::checkpoints::CheckpointStore;

// Services are numbered in this order, which decides ties in a run. So a new one goes last.
kind::register! {
    service_bus::ServiceBus,
    event_hubs::EventHub,
    event_grid::EventGrid,
    storage_queue::StorageQueue,
}

pub fn kind_of(service: &crate::design::Service) -> &'static Kind {
    &KINDS[service.kind]
}
