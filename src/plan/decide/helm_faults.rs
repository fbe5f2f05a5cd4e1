//! Refuses a deploy that this very Helm would get wrong.

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::plan::model::change::Decisions;

pub(super) fn refuse(situation: &Situation, decisions: &mut Decisions) {
    if situation.intent.is_contradictory {
        let refusal =
            Diagnostic::new("Helm cannot replace objects in a release that uses server-side apply");
        let hint =
            "add `--server-side=false`, or use `--force-conflicts` in place of `--force-replace`";
        decisions.refuse(refusal.hint(hint));
    }
    if situation.intent.confuses_versions {
        decisions.refusals.extend(of_changed_versions(situation));
    }
}

/// Helm would update such an object, and then delete it as one that has left the manifest.
fn of_changed_versions(situation: &Situation) -> Option<Diagnostic> {
    let mut lines = Vec::new();
    for wanted in situation.manifest.without_hooks() {
        let id = situation.release.id(wanted);
        if let (Some(stored), Some(live)) = (situation.stored.get(&id), situation.live.get(&id))
            && stored["apiVersion"] != wanted["apiVersion"]
            && !live.is_kept()
        {
            lines.push(format!(
                "{id}: {} -> {}",
                stored.text("apiVersion"),
                wanted.text("apiVersion")
            ));
        }
    }
    if lines.is_empty() {
        return None;
    }
    let refusal = Diagnostic::new("this Helm deletes an object whose apiVersion changes");
    Some(
        refusal
            .detail(lines.join("\n"))
            .nothing_changed()
            .hint("deploy with Helm 4.1.1 or later"),
    )
}
