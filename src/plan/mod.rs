//! Works out what a command will do to a release. Only `facts/` reads the cluster, and nothing in here changes it.
//!
//! | Room | What it decides |
//! |---|---|
//! | `manifest/` | what Helm is given: every edit to the render, or to the revision that a rollback restores |
//! | `update/` | what Helm's update makes of an object, and where that is not what the chart says |
//! | `facts/` | nothing: it asks the cluster, and every write is a dry run |
//! | `guard/` | whether a password or a volume would be lost |
//! | `decide/` | the plan: what happens to Jobs and hooks, what is refused, what is kept and what is deleted |
//! | `model/` | nothing: it has the types that the others pass on |
//!
//! `commands/pipeline.rs` calls [`prepare`], [`facts::gather`] and [`decide()`], in that order.
//!
//! Three words name the versions of an object. It is *wanted* in the new manifest, *stored* in the manifest that Helm
//! compares that with, and *live* in the cluster.

mod decide;
pub mod facts;
pub mod guard;
mod manifest;
mod model;
#[cfg(test)]
mod tests;
mod update;

pub use decide::hooks::hook_runs;
pub use decide::pods::stuck as stuck_pods;
pub use decide::{decide, jobs, recovery};
pub use manifest::live_values::leave;
pub use manifest::needed_restarts::Floating;
pub use manifest::{Surroundings, Target, keep_live_values, or_nothing, prepare};
pub use model::answers::{Claim, DeadEnd, Definition, Doubt, DryRun, Facts, NewPod, Rejection};
pub use model::change::{Action, Change};
pub use model::current::Current;
pub use model::diff::{
    Content, Detail, FieldChange, LineChange, Noise, SecretLine, has_same_selector,
};
pub use model::hook::{Hook, HookChange};
pub use model::intent::{Inputs, Intent, Method};
pub use model::manifest::{Held, Manifest};
pub use model::plan::{Decided, Plan, Steps};
pub use model::reason::{ChangeReason, PruneReason};
pub use model::steps::{Edit, IfStuck, Patch, Recovery, Remembering, Wait};
pub use model::substitution::Substitution;
pub use model::{explanation, prune, review};
pub use update::correction::Correction;
pub use update::patch;
