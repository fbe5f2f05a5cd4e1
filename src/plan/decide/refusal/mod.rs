//! Why an update is refused, and when the object is deleted and created instead.
//!
//! 1. An object that exists and belongs to someone else is refused outright: [`of_foreign_object`].
//! 2. Any other that changes is sent to the API server as a dry run, in `facts/dry_run.rs`. If the server
//!    turns it down, `meaning.rs` says whether Helm's real request would meet the same answer.
//! 3. If so, `replacement.rs` says whether becalm may replace the object. If it may not, the deploy stops with nothing
//!    changed, and `cause.rs` names the fields.
//!
//! A deploy is also refused:
//!
//! | If | Decided in |
//! |---|---|
//! | its objects need CRDs that the cluster lacks, or a CRD would drop a stored version | `definitions.rs` |
//! | it would delete an object that may own a PVC, and PVCs cannot be listed | `claims/` |
//! | a password would be replaced, or a mount get an empty volume | `plan/guard/` |
//! | it would delete a PVC | `claims/` |
//! | a workload, or an object that is in use, becomes a hook | `removal.rs` |
//! | this Helm would get it wrong, as `--force-replace` under server-side apply | `helm_faults.rs` |
//! | it is not the plan that `--expect` names | `review.rs` |

mod cause;
mod meaning;
mod replacement;

use serde_json::Value;

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::plan::model::answers::{DeadEnd, Rejection};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::reason::ChangeReason;
use cause::{cause, changed_fields, culprits, show};
pub use meaning::{Meaning, classify, in_words, stays_headless};
use replacement::{obstacle, replace, way_out, way_out_of};

/// Refuses a new object whose name is taken by one that is not the release's, as Helm would.
pub(super) fn of_foreign_object(
    wanted: &Value,
    live: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<Change> {
    let release = situation.release;
    if situation.is_stored(wanted) || release.owns(live) || situation.intent.takes_ownership {
        return None;
    }
    let id = release.id(wanted);
    let message = format!(
        "{id} already exists and does not belong to release {}",
        release.name
    );
    decisions.refuse(Diagnostic::new(message).hint("`--take-ownership` adopts it"));
    Some(Change::new(id, Action::Refused).because(ChangeReason::NotOwned))
}

/// Replaces an object that the server refuses, or refuses the deploy.
pub(super) fn of_rejected_object(
    wanted: &Value,
    live: Option<&Value>,
    rejection: &Rejection,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Change {
    let id = situation.release.id(wanted);
    let mut change = Change::new(id.clone(), Action::Refused);
    if let Some(live) = live {
        change.fields = changed_fields(wanted, live, situation);
    }
    let culprits = culprits(wanted, live, &change.fields, &rejection.status);
    let cause = cause(wanted, live, &culprits, rejection, situation);
    let details: Vec<String> = culprits
        .iter()
        .map(|field| {
            format!(
                "{}: {} -> {}",
                field.path,
                show(&field.before),
                show(&field.after)
            )
        })
        .collect();
    change.reasons.push(ChangeReason::Rejected(cause.clone()));

    let way_out = match (rejection.dead_end, live) {
        (Some(dead_end), _) => way_out_of(dead_end).to_owned(),
        (None, None) => "correct the chart or its values".to_owned(),
        (None, Some(live)) => match obstacle(wanted, live, rejection, situation) {
            None => return replace(wanted, live, rejection, change, situation, decisions),
            Some(obstacle) => way_out(obstacle, wanted, live, situation),
        },
    };
    let exists = live.is_some()
        || rejection.dead_end == Some(DeadEnd::NoRight) && situation.is_stored(wanted);
    let verb = if exists { "updated" } else { "created" };
    let refusal = Diagnostic::new(format!("{id} cannot be {verb}: {cause}"))
        .detail(details.join("\n"))
        .hint(&way_out);
    decisions.refuse(refusal);
    change.because(ChangeReason::Help(way_out))
}
