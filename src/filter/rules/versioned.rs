//! An object that cannot be updated, or should not be, is named after its content.

use super::draft::Draft;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::NAME_DIGITS;
use crate::filter::hashes::Obstacle;
use crate::k8s::{Kind, marks, pod};
use crate::yaml::path::Path;

pub fn apply(draft: &mut Draft) -> Result<()> {
    let Some(version) = draft.renamed_version() else {
        say_why_not_renamed(draft);
        return Ok(());
    };
    let name = version.name.as_str();
    let reason = "a change to it makes a new object";
    draft.set(&Path::keys(["metadata", "name"]), name, reason);

    let base_name = &draft.info.id.name;
    let reason = "its name in the chart";
    draft.set_annotation(&Path::default(), marks::NAME, base_name, reason);

    if draft.info.kind == Kind::Deployment {
        check_versions_can_overlap(draft)?;
        select_own_pods(draft, name);
    }
    Ok(())
}

/// Puts the hash at the end of a Deployment's name into its labels, its pods' labels and its selector.
fn select_own_pods(draft: &mut Draft, name: &str) {
    let hash = &name[name.floor_char_boundary(name.len().saturating_sub(NAME_DIGITS))..];
    let reason = "two versions must not select each other's pods";
    let template = Path::keys(["spec", "template"]);
    let selector = Path::keys(["spec", "selector", "matchLabels", marks::VERSION]);
    draft.set_label(&Path::default(), marks::VERSION, hash, reason);
    draft.set_label(&template, marks::VERSION, hash, reason);
    draft.set(&selector, hash, reason);
}

/// Two versions of a Deployment run side by side for a while, which not every one can bear.
fn check_versions_can_overlap(draft: &Draft) -> Result<()> {
    let spec = &draft.original["spec"];
    let cause = match pod::writable_claim(&spec["template"]) {
        Some(claim) => format!("it writes to the PersistentVolumeClaim {claim}"),
        None if spec["strategy"]["type"] == "Recreate" => "its strategy is Recreate".to_owned(),
        None => return Ok(()),
    };
    let refusal = format!(
        "{} cannot be versioned: two versions run side by side, and {cause}",
        draft.info.id
    );
    Err(Diagnostic::new(refusal).hint("remove `becalm/versioned` from it"))
}

fn say_why_not_renamed(draft: &mut Draft) {
    let version = draft.hashes.version(draft.info.number);
    let Some(obstacle) = version.and_then(|version| version.obstacle.as_ref()) else {
        return;
    };
    let id = &draft.info.id;
    match obstacle {
        Obstacle::UneditableMention { from } => {
            let from = &draft.index.objects[*from];
            let state = if from.hidden {
                "is a hook, which Helm 3 lets nothing edit"
            } else {
                "is ignored"
            };
            let warning = format!("{id} keeps its name: {} names it and {state}", from.id);
            draft.warn(Diagnostic::new(warning));
        }
        Obstacle::DoubtfulMention { from, path } => {
            let from = &draft.index.objects[*from].id;
            let warning = format!("{id} keeps its name: {from} may refer to it at {path}");
            let hint = "settle the mention under `references` in becalm.yaml";
            draft.warn(Diagnostic::new(warning).hint(hint));
        }
        Obstacle::Unread => {
            draft.caution("it is immutable but no pod here reads it, so it keeps its name");
        }
    }
}
