//! Whether an object whose update is refused may be deleted and created instead, and how.

use std::collections::BTreeSet;

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::cause::is_by_kubernetes;
use crate::diagnostic::Diagnostic;
use crate::k8s::claim::{self, Retention};
use crate::k8s::{Id, Kind, Object, Status, immutable, pod, readiness};
use crate::plan::decide::situation::Situation;
use crate::plan::decide::{jobs, restarts};
use crate::plan::model::answers::{DeadEnd, Rejection};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::diff::has_same_selector;
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::Patch;

/// Why becalm does not delete and create an object whose update is refused.
pub(super) enum Obstacle<'a> {
    FieldConflict,
    InvalidInItself,
    HoldsData,
    /// The object that would go with it, if one is known by name.
    OwnsData(Option<Id>),
    /// The server's word on why the user cannot see what would go with it.
    MayOwnData(&'a str),
    NotOwned,
    /// It may hold state, and neither `--recreate` nor `becalm/recreate` asks for it.
    NotAsked,
    Forbidden(&'a Status),
}

/// `None` if the object may be replaced.
pub(super) fn obstacle<'a>(
    wanted: &Value,
    live: &Value,
    rejection: &'a Rejection,
    situation: &Situation,
) -> Option<Obstacle<'a>> {
    if rejection.status.conflict {
        return Some(Obstacle::FieldConflict);
    }
    if rejection.is_invalid {
        return Some(Obstacle::InvalidInItself);
    }
    if immutable::is_never_deleted(wanted) {
        return Some(Obstacle::HoldsData);
    }
    if !keeps_pods(wanted, live) && (deletes_claims(live) || !rejection.owned_data.is_empty()) {
        return Some(Obstacle::OwnsData(
            rejection.owned_data.first().map(Object::id),
        ));
    }
    if !situation.release.owns(live) {
        return Some(Obstacle::NotOwned);
    }
    if let Some(words) = &rejection.unseen_data {
        return Some(Obstacle::MayOwnData(words));
    }
    let policy = situation.policy(wanted);
    let is_asked = policy.recreate || situation.requests.recreates(wanted);
    // What an admission policy protects from change is not replaced behind its back.
    let is_harmless = immutable::is_stateless(live)
        && is_by_kubernetes(wanted, live, &rejection.status)
        && !(policy.ignore || wanted.is_kept() || live.is_kept());
    if !is_asked && !is_harmless {
        return Some(Obstacle::NotAsked);
    }
    rejection
        .replacement_forbidden
        .as_ref()
        .map(Obstacle::Forbidden)
}

pub(super) fn way_out(
    obstacle: Obstacle,
    wanted: &Value,
    live: &Value,
    situation: &Situation,
) -> String {
    let id = wanted.base_id();
    match obstacle {
        Obstacle::FieldConflict => {
            "`becalm/leave` leaves the field to its other manager, and `--force-conflicts` takes it back".into()
        }
        Obstacle::InvalidInItself => "the new object is not valid in itself: correct the chart or its values".into(),
        Obstacle::HoldsData => {
            format!("becalm never deletes a {}: undo the change, or move its content to a new one", id.kind)
        }
        Obstacle::OwnsData(owned) => {
            let owned = owned.map_or("its claims".into(), |owned| owned.to_string());
            format!("deleting it would take {owned} along: undo the change, or remove that ownership first")
        }
        Obstacle::MayOwnData(words) => {
            format!("it would have to be replaced, and becalm must first see that it owns no data: {words}")
        }
        Obstacle::NotOwned => "it does not belong to this release, so becalm will not delete it".into(),
        Obstacle::NotAsked => format!("the same command with `--recreate {id}` {}", effect_of_replacing(wanted, live)),
        Obstacle::Forbidden(status) => {
            let words = situation.redactor.apply(&status.summary());
            format!("it would have to be replaced, which the server refuses too: {words}")
        }
    }
}

pub(super) fn way_out_of(dead_end: DeadEnd) -> &'static str {
    match dead_end {
        DeadEnd::Allocated => {
            "another Service holds it, and Helm deletes an old one only at the end: choose another, or delete that Service first"
        }
        DeadEnd::NoRight => "deploy as a user who has that right",
        DeadEnd::NoNamespace => "create the namespace first",
    }
}

fn effect_of_replacing(wanted: &Value, live: &Value) -> &'static str {
    match wanted.known_kind() {
        Kind::StatefulSet if keeps_pods(wanted, live) => {
            "replaces it and keeps its pods and volumes"
        }
        Kind::StatefulSet => "replaces it and its pods, and keeps its volumes",
        Kind::Secret => {
            "deletes and creates it; make sure that it does not hold the only copy of a key"
        }
        _ if !pod::templates(wanted).is_empty() => "replaces it together with its pods",
        _ => "deletes and creates it",
    }
}

/// Plans to delete the object, so that Helm creates it.
pub(super) fn replace(
    wanted: &Value,
    live: &Value,
    rejection: &Rejection,
    mut change: Change,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Change {
    change.action = Action::Recreate;
    change
        .reasons
        .extend(restarts::reasons(wanted, &change.fields, situation));
    if wanted.known_kind() == Kind::Job {
        change.runs = true;
        change
            .reasons
            .extend(jobs::make_way(live, wanted, situation, decisions));
        return change;
    }
    // PVCs grow first: once the StatefulSet is gone, a later run could not tell that they have to.
    for claim in &rejection.claims {
        let id = claim.live.id();
        if let Some(objection) = &claim.objection {
            let warning = format!(
                "{id} keeps its size: {}",
                situation.redactor.apply(&objection.summary())
            );
            decisions.warn(Diagnostic::new(warning));
        } else {
            change.reasons.push(ChangeReason::ClaimGrows(id));
            decisions.patch(&claim.live, Patch::ResizeClaim(claim.size.clone()));
        }
    }
    if deletes_claims(live) {
        decisions.patch(live, Patch::RetainClaims);
    }
    let keeps_pods = keeps_pods(wanted, live);
    let has_pods = pod::runs_pods(wanted);
    // What a custom object owns may own data in turn, so that stays too.
    let propagation = if keeps_pods || !immutable::is_built_in(wanted) {
        PropagationPolicy::Orphan
    } else if has_pods {
        PropagationPolicy::Foreground
    } else {
        PropagationPolicy::Background
    };
    decisions.delete(live, propagation);
    change.restarts = if keeps_pods {
        restarts::touches_pods(wanted, &change.fields) && readiness::replaces_pods(wanted)
    } else {
        has_pods
    };
    change
}

/// A StatefulSet is deleted without what it owns, unless its successor could not adopt the pods, or could never update
/// them: a pod cannot gain or lose a volume.
fn keeps_pods(wanted: &Value, live: &Value) -> bool {
    let names = |set| BTreeSet::from_iter(claim::templates(set).map(Object::name));
    wanted.known_kind() == Kind::StatefulSet
        && has_same_selector(wanted, live)
        && names(wanted) == names(live)
}

fn deletes_claims(live: &Value) -> bool {
    Retention::WhenDeleted.deletes_claims_of(live)
}
