//! No upgrade and no rollback deletes a PVC unasked, by any of the ways in which Helm or Kubernetes would.

pub mod unseen_claims;

use std::ops::Range;

use serde_json::Value;

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::k8s::claim::{self, Retention};
use crate::k8s::{Id, Object, hook, immutable, kubectl, owners};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::{Edit, Patch, Wait};

/// `None` if they cannot be listed.
fn listed<'s>(namespace: &str, situation: &Situation<'s>) -> Option<&'s [Value]> {
    situation.facts.claims.get(namespace)?.as_deref().ok()
}

/// Whether deleting the object would delete a claim, or the volume under one.
pub(super) fn holds_data(live: &Value, situation: &Situation) -> bool {
    match live.kind() {
        claim::KIND => !live.is_terminating(),
        "PersistentVolume" => live["status"]["phase"] == "Bound",
        "Namespace" => listed(live.name(), situation).is_none_or(|claims| !claims.is_empty()),
        _ => false,
    }
}

/// For such an object that leaves the manifest.
pub(super) fn keep(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    decisions.patch(live, Patch::Keep);
    let id = situation.release.id(live);
    let warning = Diagnostic::new(format!(
        "{id} leaves the release, and is kept with its data"
    ));
    if decisions.refusals.is_empty() {
        decisions.warn(warning.hint(deletion(&[live.id()], situation)));
    }
    decisions
        .changes
        .push(Change::new(id, Action::Update).because(ChangeReason::KeptForItsData));
}

fn deletion(objects: &[Id], situation: &Situation) -> String {
    let names = Vec::from_iter(
        objects
            .iter()
            .map(|id| format!("{}/{}", id.kind.to_lowercase(), id.name)),
    );
    let mut arguments = vec!["delete"];
    arguments.extend(names.iter().map(String::as_str));
    let namespace = objects.first().map_or("", |id| &id.namespace);
    let command = kubectl::command(&arguments, namespace, &situation.facts.kubectl_flags);
    format!("once nothing needs the data: `{command}`")
}

/// For an object that Helm deletes in a deploy: the claims that it owns, or that its templates made, stay.
pub(super) fn spare(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    let claims = listed(live.namespace(), situation).unwrap_or_default();
    let is_its_own = |claim: &&Value| {
        owners::is_owned_by(claim, live)
            || claim::templates(live).next().is_some() && claim::is_mounted_by(claim.name(), live)
    };
    let deletes_them = Retention::WhenDeleted.deletes_claims_of(live);
    if deletes_them {
        decisions.patch(live, Patch::RetainClaims);
    }
    let may_own_through_others = !immutable::is_built_in(live)
        && claims
            .iter()
            .any(|claim| owners::references(claim).next().is_some());
    if deletes_them
        || may_own_through_others
        || claims.iter().any(|claim| owners::is_owned_by(claim, live))
    {
        decisions
            .edits
            .push(Edit::FreeClaims { live: live.clone() });
    }
    let is_still_used = |claim: &Value| {
        situation.current.get(&claim.id()).is_some()
            || situation
                .manifest
                .objects
                .iter()
                .any(|wanted| claim::is_mounted_by(claim.name(), wanted))
    };
    let staying: Vec<Id> = claims
        .iter()
        .filter(is_its_own)
        .filter(|claim| !is_still_used(claim) && !claim.is_terminating())
        .map(Object::id)
        .collect();
    // Beside the guard's refusal, this would tell the user to delete the very data that it is about.
    if !staying.is_empty() && decisions.refusals.is_empty() {
        let names: Vec<&str> = staying.iter().map(|id| id.name.as_str()).collect();
        let warning = format!(
            "{} is deleted, and its data stays in {}",
            live.id(),
            names.join(", ")
        );
        decisions.warn(Diagnostic::new(warning).hint(deletion(&staying, situation)));
    }
}

/// For a StatefulSet that an uninstall deletes.
pub(super) fn note_deleted_with(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    if Retention::WhenDeleted.deletes_claims_of(live) {
        note_deleted(live, claim::ordinals(live), situation, decisions);
    }
}

/// `updated` is the StatefulSet as it will be.
pub(super) fn guard_scaling(
    live: &Value,
    updated: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) {
    if !Retention::WhenScaled.deletes_claims_of(updated) {
        return;
    }
    let dropped = claim::ordinals(updated).end..claim::ordinals(live).end;
    let mut unasked = Vec::new();
    for name in claim::names(live, dropped.clone()) {
        if !situation.requests.abandons_claim(&name) {
            unasked.push(claim::id("", &name).to_string());
        }
    }
    if !unasked.is_empty() {
        let refusal = Diagnostic::new(format!(
            "{} would be scaled down, which deletes {}",
            live.id(),
            unasked.join(", ")
        ))
        .detail("its persistentVolumeClaimRetentionPolicy says whenScaled: Delete");
        decisions.refuse(refusal.hint(format!("`--abandon {}` goes ahead", unasked.join(","))));
    }
    note_deleted(live, dropped, situation, decisions);
}

fn note_deleted(
    live: &Value,
    ordinals: Range<u64>,
    situation: &Situation,
    decisions: &mut Decisions,
) {
    let owner = situation.release.id(live);
    for name in claim::names(live, ordinals) {
        let change = Change::new(claim::id(&owner.namespace, &name), Action::Delete);
        decisions
            .changes
            .push(change.because(ChangeReason::RetentionPolicyOf(owner.clone())));
    }
}

/// Helm deletes a hook before it creates it again, whatever it holds. One that has not changed is skipped.
pub(super) fn guard_hooks(situation: &Situation, decisions: &mut Decisions) {
    for object in situation.manifest.running_hooks(situation.intent) {
        let id = situation.release.id(object);
        let exists = situation
            .facts
            .live_hooks
            .get(&id)
            .is_some_and(|live| !live.is_terminating());
        let is_scratch = hook::is_deleted_after_success(object) && !situation.is_stored(object);
        if !claim::is_claim(object)
            || !exists
            || is_scratch
            || !hook::is_deleted_before_it_runs(object)
        {
            continue;
        }
        if situation.requests.abandons(object, None) || situation.requests.reruns(object) {
            decisions
                .changes
                .push(Change::new(id, Action::Delete).because(ChangeReason::HookIsMadeAnew));
            continue;
        }
        let refusal = Diagnostic::new(format!(
            "{id} is a hook, so Helm would delete it with all that it holds, and create it again"
        ));
        let hint = format!(
            "undo the change to it, or deploy with `--no-hooks`. `--abandon {id}` gives up its data"
        );
        decisions.refuse(refusal.hint(hint));
    }
}

/// For a claim of the manifest that is being deleted. Helm would take it for present, and no new pod could mount it.
pub(super) fn of_terminating(
    live: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Change {
    let id = situation.release.id(live);
    let is_its_user = |other: &&Value| {
        other.namespace() == live.namespace()
            && claim::is_mounted_by(live.name(), other)
            && other["spec"]["replicas"] != 0
    };
    let Some(user) = situation
        .live
        .values()
        .filter(is_its_user)
        .min_by_key(|user| user.id())
    else {
        decisions.waits.push(Wait::Gone(live.clone()));
        return Change::new(id, Action::Recreate).because(ChangeReason::BeingDeleted);
    };
    let user = user.id();
    let refusal = Diagnostic::new(format!(
        "{id} is being deleted, and goes with its data once the pods of {user} stop"
    ));
    let hint =
        format!("copy the data out of a running pod, scale {user} to zero, and deploy again");
    decisions.refuse(refusal.hint(hint));
    Change::new(id, Action::Refused).because(ChangeReason::BeingDeleted)
}
