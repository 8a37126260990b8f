//! What the designs were set to: where they differ, and what every value rests on.

mod differences;
mod foundations;
mod resolved;

pub use differences::differences;
pub use foundations::foundations;
