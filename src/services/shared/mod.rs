//! The mechanisms that services are built from.

pub mod admission;
pub mod checkpoints;
pub mod keys;
pub mod leasing;
