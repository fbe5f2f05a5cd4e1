//! Restarts that are needed although nothing in the manifest changes for the pods.
//!
//! | The pods restart | File |
//! |---|---|
//! | to pull a floating tag | `floating.rs` |
//! | for a token of a ServiceAccount that a hook makes anew | `accounts.rs` |
//! | for a change to an object that they name, if the chart restarts them on every deploy | `named.rs` |
//! | for config that the deploy puts back after an edit by hand | `put_back.rs` |
//! | and a Job runs with them, since they may pull new code | `jobs.rs` |
//!
//! An upgrade and a rollback go through the same rules. They note their reasons in `Manifest::needed_restarts`, and
//! `mark.rs` writes the restart into the pod templates. Nothing in here does any I/O.

mod accounts;
mod floating;
mod jobs;
mod mark;
mod named;
mod put_back;
#[cfg(test)]
mod tests;

pub use floating::Floating;
pub use put_back::{follow as follow_config_put_back, restarts as restarts_for_put_back};

use super::text;
use crate::diagnostic::Result;
use crate::plan::{Inputs, Manifest};
use crate::release::Baseline;

/// All rules but that of `put_back.rs`, which has to wait for the dry runs.
pub fn add(
    inputs: Inputs,
    manifest: &mut Manifest,
    floating: &Floating,
    baseline: &Baseline,
) -> Result<()> {
    let mut objects = manifest.objects.clone();
    floating.follow(manifest, &mut objects, baseline);
    if baseline.is_release() {
        accounts::follow(inputs, manifest, baseline);
    }
    named::follow(inputs, manifest, baseline);
    for object in &mut objects {
        if mark::is_due(object, inputs.intent, manifest, baseline) {
            mark::restart(object, baseline);
        }
    }
    text::set_objects(manifest, objects.into_iter().map(Some).collect())?;
    jobs::follow(inputs, manifest, baseline);
    Ok(())
}
