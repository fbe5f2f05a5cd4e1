//! Every Job carries a hash of what it runs, also one that a CronJob creates. Pruning tells old Jobs by it.

use super::draft::Draft;
use crate::diagnostic::Result;
use crate::k8s::{Kind, marks};
use crate::yaml::path::Path;

pub fn apply(draft: &mut Draft) -> Result<()> {
    let holder = match draft.info.kind {
        Kind::Job => Path::default(),
        Kind::CronJob if !draft.templates.is_empty() => Path::keys(["spec", "jobTemplate"]),
        _ => return Ok(()),
    };
    let hash = draft.hash();
    draft.set_annotation(&holder, marks::GENERATION, &hash, "a hash of what it runs");
    Ok(())
}
