//! Every Job carries a hash of what it runs, also one that a CronJob spawns.

use super::Subject;
use crate::diagnostic::Result;
use crate::k8s::{Kind, marks};
use crate::yaml::path::Path;

pub fn apply(subject: &mut Subject) -> Result<()> {
    let holder = match subject.member.kind {
        Kind::Job => Path::default(),
        Kind::CronJob if !subject.templates.is_empty() => Path::keys(["spec", "jobTemplate"]),
        _ => return Ok(()),
    };
    subject.set_metadata(
        &holder,
        "annotations",
        marks::GENERATION,
        &subject.hash(),
        "a hash of what it runs",
    );
    Ok(())
}
