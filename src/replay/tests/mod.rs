//! Replay from a record to a render, with a fake in Helm's place.

mod adoption;
mod fake;
mod in_force;
mod matching;
mod moments;
mod pins;
mod stamps;
