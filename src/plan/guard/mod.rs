//! The guard: no password and no volume is lost unasked. It compares the cluster before a deploy with the cluster after
//! it, and takes no verdict from `replay/keep/`, so a wrong guess there ends in a refusal. Nothing in here does any I/O.
//!
//! | Question | File |
//! |---|---|
//! | Which deployed object is this one, and what is in force in it? | `sides.rs` |
//! | Which variables and files does a workload see? | `views.rs` |
//! | What stood where this secret stands? | `former.rs` |
//! | Does the secret take its place? | `displaced.rs` |
//! | Which values would be lost, and why? | `values.rs` |
//! | How does the user answer? | `loss.rs` |
//! | Which mounts would get an empty volume? | `volumes.rs` |
//! | Which values must outlast their place in the release? | `memory.rs` |

mod displaced;
mod former;
mod loss;
pub mod memory;
mod sides;
#[cfg(test)]
mod tests;
pub mod values;
mod views;
pub mod volumes;

pub use sides::Sides;
