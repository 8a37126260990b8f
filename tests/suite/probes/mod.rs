//! Tests that talk to the services' nodes directly, for what no scenario can say.

mod azurite;
mod bench;
mod event_grid;
mod event_hubs;
mod service_bus;
mod storage_queue;
