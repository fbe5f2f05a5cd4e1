//! Every edit to the manifest. Nothing in here does any I/O.
//!
//! 1. [`prepare`] makes a manifest of the target: the filter's rules for a chart, and placeholders for a rollback.
//!    Both then get the needed restarts. `helm template` prints this.
//! 2. [`keep_live_values`] gives its objects the live values that must stay.
//! 3. `amend.rs` makes the last edits, which follow from the dry runs.

pub mod amend;
pub mod in_use;
pub mod labels;
mod lasting;
pub mod live_values;
pub mod needed_restarts;
mod open_hashes;
pub mod outside;
pub mod restored;
pub mod rules;
mod text;

pub use live_values::keep_live_values;
pub use rules::Surroundings;
pub use text::or_nothing;

use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::k8s::Object;
use crate::plan::{Inputs, Manifest};
use crate::release::{Baseline, Revision};
use crate::replay::Rendered;

/// What a command takes the release to.
pub enum Target {
    /// An install, an upgrade or a template.
    Chart(Box<Rendered>),
    /// A rollback.
    Revision(Box<Revision>),
    /// An uninstall.
    Nothing,
}

pub fn prepare(
    inputs: Inputs,
    target: Target,
    baseline: &Baseline,
    surroundings: Surroundings,
) -> Result<Manifest> {
    let mut manifest = match target {
        Target::Chart(rendered) => Manifest {
            chart: rendered.chart.clone(),
            ..rules::manifest(inputs, *rendered, baseline, &surroundings.config)?
        },
        Target::Revision(revision) => {
            restored::manifest(inputs, *revision, baseline, &surroundings.config)
        }
        Target::Nothing => {
            let stored = inputs.intent.stored_with_hooks(baseline).iter();
            let hooks = stored.filter(|object| object.is_hook() && inputs.intent.fires(object));
            return Ok(Manifest {
                objects: hooks.cloned().collect(),
                render_digest: Some(Digest::of_bytes(b"uninstall")),
                ..Manifest::default()
            });
        }
    };
    manifest.warnings.extend(surroundings.warnings);
    needed_restarts::add(inputs, &mut manifest, &surroundings.floating, baseline)?;
    Ok(manifest)
}
