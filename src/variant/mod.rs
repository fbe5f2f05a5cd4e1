//! A baseline and a canary beside a release, and running a command on several clusters.
//!
//! A *variant* is a copy of a release's Deployments and their config, outside Helm. The *baseline* copies what is
//! deployed, and the *canary* what an upgrade would deploy. The release's own objects are the *primary*.

pub mod awaited_jobs;
pub mod clean;
pub mod clusters;
pub mod copies;
mod identity;
pub mod up;
pub mod worker;

pub use identity::{Variant, VariantSet};
