//! Random operations on the Storage Queue and ETag models, and the same on Azurite, Microsoft's
//! emulator. `.ci/checks/azurite.sh` starts it and runs these tests.

mod blobs;
mod client;
mod queues;
