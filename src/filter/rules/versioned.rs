//! An object that cannot be updated, or should not be, is named after its content.

use super::Subject;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::NAME_DIGITS;
use crate::filter::index::Obstacle;
use crate::k8s::{Kind, marks, pod};
use crate::yaml::path::Path;

pub fn apply(subject: &mut Subject) -> Result<()> {
    let Some(version) = subject.version() else {
        report_obstacle(subject);
        return Ok(());
    };
    subject.set(
        &Path::keys(["metadata", "name"]),
        version.name.as_str(),
        "a change to it makes a new object",
    );
    subject.set_metadata(
        &Path::default(),
        "annotations",
        marks::NAME,
        &subject.member.id.name,
        "its name in the chart",
    );
    if subject.member.kind == Kind::Deployment {
        refuse_overlap(subject)?;
        let hash = &version.name[version
            .name
            .floor_char_boundary(version.name.len().saturating_sub(NAME_DIGITS))..];
        let reason = "two versions must not select each other's pods";
        subject.set_metadata(&Path::default(), "labels", marks::VERSION, hash, reason);
        subject.set_metadata(
            &Path::keys(["spec", "template"]),
            "labels",
            marks::VERSION,
            hash,
            reason,
        );
        subject.set(
            &Path::keys(["spec", "selector", "matchLabels", marks::VERSION]),
            hash,
            reason,
        );
    }
    Ok(())
}

fn refuse_overlap(subject: &Subject) -> Result<()> {
    let spec = &subject.original["spec"];
    let cause = match pod::writable_claim(&spec["template"]) {
        Some(claim) => format!("it writes to the PersistentVolumeClaim {claim}"),
        None if spec["strategy"]["type"] == "Recreate" => "its strategy is Recreate".to_owned(),
        None => return Ok(()),
    };
    let refusal = format!(
        "{} cannot be versioned: two versions run side by side, and {cause}",
        subject.member.id
    );
    Err(Diagnostic::new(refusal).hint("remove `becalm/versioned` from it"))
}

fn report_obstacle(subject: &mut Subject) {
    let Subject { survey, member, .. } = *subject;
    let keeps = |cause| Diagnostic::new(format!("{} keeps its name: {cause}", member.id));
    match survey
        .versions
        .get(&member.index)
        .and_then(|version| version.obstacle.as_ref())
    {
        Some(Obstacle::Fixed(from)) => {
            let from = &survey.catalogue.members[*from];
            let state = if from.hidden {
                "is a hook, which Helm 3 lets nothing edit"
            } else {
                "is ignored"
            };
            subject.warn(keeps(format!("{} names it and {state}", from.id)));
        }
        Some(Obstacle::Doubt(from, path)) => {
            let cause = format!(
                "{} may refer to it at {path}",
                survey.catalogue.members[*from].id
            );
            subject.warn(keeps(cause).hint("settle the mention under `references` in becalm.yaml"));
        }
        Some(Obstacle::Unread) => {
            subject.caution("it is immutable but no pod here reads it, so it keeps its name".into())
        }
        None => {}
    }
}
