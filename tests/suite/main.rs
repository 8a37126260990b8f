//! The integration tests, as one binary so that they link once.

mod advising;
mod bad_input;
mod books;
#[cfg(madsim)]
mod causes;
mod checking;
mod command_line;
mod conformance;
mod cutting;
mod defaults;
mod generator;
#[cfg(madsim)]
mod hosted;
mod importing;
mod incidents;
mod invariants;
mod layering;
mod library;
mod pages;
mod peer;
mod probes;
mod programs;
mod reports;
mod searching;
mod setup;
mod small_copy;
mod support;
mod theory;
mod traces;
mod verdicts;
