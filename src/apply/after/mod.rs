//! The steps after Helm has applied: waiting for pods, pruning, and storing what later commands need.
//!
//! It deletes only what the plan puts at risk, and nothing once another deploy has begun.

pub mod explanation;
pub(super) mod job_record;
pub mod prune;
pub(super) mod rollout;
