//! What the commands share: their settings and variables, their input and output, and running on several clusters.

pub mod console;
pub mod environment;
pub mod input;
pub mod log;
pub mod targets;
