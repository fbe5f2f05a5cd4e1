//! What holds for one kind of object, or for workloads. The rest of the crate names these as `k8s::job` and so on.

pub mod claim;
pub mod config;
pub mod definition;
pub mod deployment;
pub mod job;
pub mod placeholder;
pub mod pod;
pub mod pod_health;
pub mod readiness;
pub mod service;
