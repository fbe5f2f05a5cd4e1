//! Why an update is refused, and when the object is deleted and created instead.
//!
//! 1. An object that exists and belongs to someone else is refused outright: [`of_foreign_object`].
//! 2. Any other that changes is sent to the API server as a dry run, in `facts/dry_run.rs`. If the server
//!    turns it down, [`classify`] says whether Helm's real request would meet the same answer.
//! 3. If so, [`obstacle`] says whether becalm may replace the object. If it may not, the deploy stops with nothing
//!    changed.
//!
//! A deploy is also refused:
//!
//! | If | Decided in |
//! |---|---|
//! | its objects need CRDs that the cluster lacks, or a CRD would drop a stored version | `definitions.rs` |
//! | it would delete an object that may own a PVC, and PVCs cannot be listed | `unseen_claims.rs` |
//! | a password would be replaced, or a mount get an empty volume | `plan/guard/` |
//! | it would delete a PVC | `claims/` |
//! | a workload, or an object that is in use, becomes a hook | `removal.rs` |
//! | this Helm would get it wrong, as `--force-replace` under server-side apply | `helm_faults.rs` |
//! | it is not the plan that `--expect` names | `review.rs` |

use std::collections::BTreeSet;

use http::StatusCode;
use kube::api::PropagationPolicy;
use serde_json::Value;

use super::situation::Situation;
use super::{jobs, restarts};
use crate::diagnostic::Diagnostic;
use crate::k8s::claim::{self, Retention};
use crate::k8s::compare::Agreement;
use crate::k8s::{Id, Kind, Object, Status, StatusCause, immutable, pod, readiness, service};
use crate::plan::model::answers::{DeadEnd, Doubt, Rejection};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::diff::{FieldChange, has_same_selector};
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::Patch;
use crate::plan::update::prerequisites::Prerequisites;
use crate::yaml::path::Path;

/// Values longer than this are cut in a message, to keep it on a line or two. The plan shows them whole.
const SHOWN_LENGTH: usize = 100;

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
    decisions
        .refusals
        .push(Diagnostic::new(message).hint("`--take-ownership` adopts it"));
    Some(Change::new(id, Action::Refused).because(ChangeReason::NotOwned))
}

/// What the server's "no" to a dry run means for Helm's real request.
#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// Nothing can be told from it.
    Unchecked(Doubt),
    /// The server cannot read the object as one of its kind.
    Malformed,
    /// Other field managers own some of the fields.
    Conflict,
    Refused,
    DeadEnd(DeadEnd),
    /// Admission and RBAC both answer 403. Which it was takes another question.
    Forbidden,
}

/// `live` is `None` if the object is to be created.
pub fn classify(
    sent: &Value,
    live: Option<&Value>,
    code: StatusCode,
    status: &Status,
    prerequisites: &Prerequisites,
) -> Meaning {
    let is_rbac = sent.group().starts_with("rbac.");
    // Rules about roles come before validation, so the server may not get as far as saying this.
    let changes_role = live.is_some_and(|live| immutable::changes_role(sent, live));
    if code == StatusCode::CONFLICT && live.is_some() && !status.causes.is_empty() {
        return Meaning::Conflict;
    }
    if is_malformed(code, status) && immutable::is_built_in(sent) {
        return Meaning::Malformed;
    }
    if !changes_role && let Some(doubt) = prerequisites.doubt(sent, live.is_none(), status) {
        return Meaning::Unchecked(doubt);
    }
    let no_verdict = Meaning::Unchecked(Doubt::Server(in_words(sent, code, status)));
    match code {
        _ if status.is_about_dry_run() => no_verdict,
        _ if is_malformed(code, status) => Meaning::Malformed,
        _ if status.needs_allocation() => Meaning::DeadEnd(DeadEnd::Allocated),
        _ if status.missing_namespace().is_some() => Meaning::DeadEnd(DeadEnd::NoNamespace),
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if changes_role => Meaning::Refused,
        StatusCode::FORBIDDEN if is_rbac && prerequisites.may_grant_rights_to(sent) => no_verdict,
        StatusCode::FORBIDDEN => Meaning::Forbidden,
        StatusCode::UNPROCESSABLE_ENTITY | StatusCode::BAD_REQUEST => Meaning::Refused,
        _ if code.is_client_error() && status.is_from_webhook() => Meaning::Refused,
        _ => no_verdict,
    }
}

/// What the server says about a Secret may quote it.
pub fn in_words(sent: &Value, code: StatusCode, status: &Status) -> String {
    if sent.known_kind() == Kind::Secret {
        code.to_string()
    } else {
        status.summary()
    }
}

fn is_malformed(code: StatusCode, status: &Status) -> bool {
    match code {
        StatusCode::BAD_REQUEST => !status.is_from_webhook() && !status.is_about_dry_run(),
        StatusCode::INTERNAL_SERVER_ERROR => status.is_about_schema(),
        _ => false,
    }
}

/// The server accepts an update that no longer states `clusterIP: None`, and keeps the Service headless.
pub fn stays_headless(stored: &Value, sent: &Value, result: &Value) -> Option<Status> {
    let is_dropped = service::is_headless(stored) && !service::is_headless(sent);
    (is_dropped && service::is_headless(result)).then(|| Status {
        causes: vec![StatusCause::new("spec.clusterIP", "field is immutable")],
        ..Status::default()
    })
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
        .nothing_changed()
        .hint(&way_out);
    decisions.refusals.push(refusal);
    change.because(ChangeReason::Help(way_out))
}

/// Why becalm does not delete and create an object whose update is refused.
enum Obstacle<'a> {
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
fn obstacle<'a>(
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

fn way_out(obstacle: Obstacle, wanted: &Value, live: &Value, situation: &Situation) -> String {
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

fn way_out_of(dead_end: DeadEnd) -> &'static str {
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
fn replace(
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
            decisions.warnings.push(Diagnostic::new(warning));
        } else {
            change.reasons.push(ChangeReason::ClaimGrows(id));
            decisions.patch(&claim.live, Patch::ResizeClaim(claim.size.clone()));
        }
    }
    if deletes_claims(live) {
        decisions.patch(live, Patch::RetainClaims);
    }
    let keeps_pods = keeps_pods(wanted, live);
    let has_pods = !pod::templates(wanted).is_empty() || wanted.kind() == "Pod";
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

/// Whether Kubernetes' own validation refuses the update, and not a policy, webhook or quota.
fn is_by_kubernetes(wanted: &Value, live: &Value, status: &Status) -> bool {
    status.names_a_field() || immutable::changes_role(wanted, live)
}

/// What the chart changed. If that is nothing, where the live object has drifted from it.
fn changed_fields(wanted: &Value, live: &Value, situation: &Situation) -> Vec<FieldChange> {
    let stored = situation.stored.get(&situation.release.id(wanted)).copied();
    let mut fields = situation.compare(stored.unwrap_or(live), wanted);
    if fields.is_empty() {
        fields = situation.compare(live, wanted);
        fields.retain(|field| {
            Agreement::of(field.path.get(wanted), field.path.get(live)).different > 0
        });
    }
    fields
}

/// The changed fields that the refusal is about. The server may name only their parent, or a field of its own.
fn culprits<'f>(
    wanted: &Value,
    live: Option<&Value>,
    fields: &'f [FieldChange],
    status: &Status,
) -> Vec<&'f FieldChange> {
    // What the server once filled in is new to the manifest, but no change to the object.
    let is_live = |field: &FieldChange| {
        !field.after.is_null()
            && live.is_some_and(|live| field.path.get(live) == field.path.get(wanted))
    };
    let is_named = |field: &FieldChange| {
        let path = field.path.to_string();
        status.causes.iter().any(|cause| {
            let before_index = cause.field.trim_start_matches('.').split('[').next();
            path.starts_with(before_index.unwrap_or_default())
        })
    };
    let is_immutable =
        |field: &FieldChange| immutable::covers(wanted, &field.path) && !status.conflict;
    let is_beyond_metadata = |field: &FieldChange| field.path.outward().last() != Some("metadata");
    let from_best_to_worst_guess: [&dyn Fn(&FieldChange) -> bool; 4] = [
        &|field| is_immutable(field) && is_named(field),
        &is_immutable,
        &is_named,
        &is_beyond_metadata,
    ];
    for guess in from_best_to_worst_guess {
        let found: Vec<&FieldChange> = fields
            .iter()
            .filter(|field| !is_live(field) && guess(field))
            .collect();
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

/// Names the immutable fields where they are known, since the server's own message often does not.
fn cause(
    wanted: &Value,
    live: Option<&Value>,
    culprits: &[&FieldChange],
    rejection: &Rejection,
    situation: &Situation,
) -> String {
    let is_about_update = live
        .is_some_and(|live| is_by_kubernetes(wanted, live, &rejection.status))
        && !rejection.is_invalid
        && rejection.dead_end.is_none()
        && !rejection.status.conflict;
    // `data` of a ConfigMap, and `spec.selector` of a Deployment.
    let depth = if wanted.known_kind().is_config() {
        1
    } else {
        2
    };
    let mut roots = Vec::new();
    for field in culprits {
        if is_about_update && immutable::covers(wanted, &field.path) {
            roots.push(Path(field.path.0.iter().take(depth).cloned().collect()).to_string());
        }
    }
    roots.dedup();
    match &roots[..] {
        [] => situation.redactor.apply(&rejection.status.summary()),
        [root] => format!("{root} is immutable"),
        _ => format!("{} are immutable", roots.join(" and ")),
    }
}

fn show(value: &Value) -> String {
    let text = match value {
        Value::Null => "(none)".into(),
        Value::String(text) if !text.is_empty() && !text.contains(char::is_control) => text.clone(),
        other => other.to_string(),
    };
    if text.len() > SHOWN_LENGTH {
        format!("{}...", &text[..text.floor_char_boundary(SHOWN_LENGTH)])
    } else {
        text
    }
}
