//! What becomes of a plan's deletes when the user may not list PVCs.
//!
//! An object may own a PVC, which the garbage collector would delete with it. So it is not deleted.

use std::collections::{BTreeSet, HashMap};

use super::change::Action;
use super::reason::ChangeReason;
use super::steps::Edit;
use super::{Plan, Steps};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;

const WAY_OUT: &str = "deploy as a user who may list PersistentVolumeClaims, or delete it yourself";

/// The namespaces in which the plan is sure to delete something. An empty one stands for all.
pub fn namespaces(plan: &Plan) -> BTreeSet<String> {
    let mut namespaces = BTreeSet::new();
    for edit in &plan.steps.edits {
        if let Edit::Delete { live, .. } = edit {
            namespaces.insert(live.namespace().to_owned());
        }
    }
    namespaces
}

/// `closed` has the server's words for each namespace whose PVCs cannot be listed.
pub fn spare(mut plan: Plan, closed: &HashMap<String, String>) -> Plan {
    for edit in std::mem::take(&mut plan.steps.edits) {
        let (Edit::Delete { live, .. }, Some(words)) =
            (&edit, closed.get(edit.object().namespace()))
        else {
            plan.steps.edits.push(edit);
            continue;
        };
        let id = plan.release.id(live);
        let mut change = plan.changes.iter_mut().find(|change| change.id == id);
        let is_retry = change.as_ref().is_some_and(|change| {
            matches!(change.reasons.first(), Some(ChangeReason::FailedLastTime))
        });
        // Nobody asked for this delete, and plain Helm would deploy without it.
        if is_retry {
            plan.changes.retain(|change| change.id != id);
            let warning =
                format!("{id} failed last time and is not run again, since it may own a PVC");
            plan.warnings
                .push(Diagnostic::new(warning).detail(words).hint(WAY_OUT));
            continue;
        }
        if let Some(change) = &mut change {
            (change.action, change.runs, change.restarts) = (Action::Refused, false, false);
            change.reasons.push(ChangeReason::Help(WAY_OUT.into()));
        }
        let refusal = Diagnostic::new(format!("{id} cannot be deleted, since it may own a PVC"));
        plan.refusals.push(
            refusal
                .detail(words)
                .detail("Nothing was changed.")
                .hint(WAY_OUT),
        );
    }
    if !plan.refusals.is_empty() {
        plan.steps = Steps::default();
    }
    plan
}
