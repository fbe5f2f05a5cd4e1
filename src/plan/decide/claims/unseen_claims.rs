//! What becomes of a plan's deletes when the user may not list PVCs.
//!
//! An object may own a PVC, which the garbage collector would delete with it. So it is not deleted.

use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::plan::decide::situation::Situation;
use crate::plan::model::change::Decisions;
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::Edit;

const WAY_OUT: &str = "deploy as a user who may list PersistentVolumeClaims, or delete it yourself";

pub(in crate::plan::decide) fn spare(situation: &Situation, decisions: &mut Decisions) {
    if !decisions.refusals.is_empty() {
        return;
    }
    for edit in std::mem::take(&mut decisions.edits) {
        let claims = situation.facts.claims.get(edit.object().namespace());
        let (Edit::Delete { live, .. }, Some(Err(words))) = (&edit, claims) else {
            decisions.edits.push(edit);
            continue;
        };
        let id = situation.release.id(live);
        let mut change = decisions.changes.iter_mut().find(|change| change.id == id);
        let is_retry = change.as_ref().is_some_and(|change| {
            matches!(change.reasons.first(), Some(ChangeReason::FailedLastTime))
        });
        // Nobody asked for this delete, and plain Helm would deploy without it.
        if is_retry {
            decisions.changes.retain(|change| change.id != id);
            let warning =
                format!("{id} failed last time and is not run again, since it may own a PVC");
            decisions.warn(Diagnostic::new(warning).detail(words).hint(WAY_OUT));
            continue;
        }
        if let Some(change) = &mut change {
            change.refuse();
            change.reasons.push(ChangeReason::Help(WAY_OUT.into()));
        }
        let refusal = Diagnostic::new(format!("{id} cannot be deleted, since it may own a PVC"));
        decisions.refuse(refusal.detail(words).hint(WAY_OUT));
    }
}
