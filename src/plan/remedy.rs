//! What to do about an update that the server refuses: replace the object, or stop with nothing changed.

use serde_json::{Value, json};

use super::changes::compare;
use super::{
    Action, Change, FieldChange, Plan, Refusal, Rejection, Situation, Step, generations, patch,
    restarts,
};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, immutable, pod};
use crate::yaml::path::Path;

/// Values longer than this are cut in a message. The plan shows them whole.
const SHOWN_LENGTH: usize = 100;

pub fn apply(
    object: &Value,
    live: Option<&Value>,
    rejection: &Rejection,
    situation: &Situation,
    plan: &mut Plan,
) -> Change {
    let id = situation.release.id(object);
    let fields = live
        .map(|live| changed_fields(object, live, situation))
        .unwrap_or_default();
    let mut change = Change {
        fields,
        ..Change::new(id.clone(), Action::Refused)
    };
    let culprits = culprits(object, live, &change.fields, &rejection.refusal);
    let cause = cause(object, live, &culprits, rejection, situation);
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
    change.reasons.push(cause.clone());
    let (verb, way_out) = match live.map(|live| (live, permit(object, live, rejection, situation)))
    {
        Some((live, Ok(()))) => return replace(object, live, rejection, change, situation, plan),
        Some((_, Err(way_out))) => ("updated", way_out),
        None => ("created", "correct the chart or its values".into()),
    };
    let refusal = Diagnostic::new(format!("{id} cannot be {verb}: {cause}"));
    plan.refusals.push(
        refusal
            .detail(details.join("\n"))
            .detail("Nothing was changed.")
            .hint(&way_out),
    );
    change.because(format!("help: {way_out}"))
}

/// What the chart changed. If that is nothing, where the live object has drifted from it.
fn changed_fields(object: &Value, live: &Value, situation: &Situation) -> Vec<FieldChange> {
    let stored = situation.stored.get(&situation.release.id(object)).copied();
    let mut fields = compare(stored.unwrap_or(live), object, situation);
    if fields.is_empty() {
        fields = compare(live, object, situation);
        fields.retain(|field| patch::agreement(field.path.get(object), field.path.get(live)).1 > 0);
    }
    fields
}

/// The changed fields that the refusal is about. The server may name only their parent, or a field of its own.
fn culprits<'f>(
    object: &Value,
    live: Option<&Value>,
    fields: &'f [FieldChange],
    refusal: &Refusal,
) -> Vec<&'f FieldChange> {
    // What the server once filled in is new to the manifest, but no change to the object.
    let is_live = |field: &&FieldChange| {
        !field.after.is_null()
            && live.is_some_and(|live| field.path.get(live) == field.path.get(object))
    };
    let fields = fields.iter().filter(|field| !is_live(field));
    let is_named = |field: &&FieldChange| {
        let path = field.path.to_string();
        refusal.causes.iter().any(|(cause, _)| {
            path.starts_with(
                cause
                    .trim_start_matches('.')
                    .split('[')
                    .next()
                    .unwrap_or_default(),
            )
        })
    };
    let known = |field: &&FieldChange| immutable::covers(object, &field.path) && !refusal.conflict;
    let beyond_metadata = |field: &&FieldChange| field.path.outward().last() != Some("metadata");
    let choices: [&dyn Fn(&&FieldChange) -> bool; 4] = [
        &|field| known(field) && is_named(field),
        &known,
        &is_named,
        &beyond_metadata,
    ];
    choices
        .iter()
        .map(|choice| fields.clone().filter(choice).collect::<Vec<_>>())
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

fn cause(
    object: &Value,
    live: Option<&Value>,
    culprits: &[&FieldChange],
    rejection: &Rejection,
    situation: &Situation,
) -> String {
    let is_about_update = live
        .is_some_and(|live| is_by_kubernetes(object, live, &rejection.refusal))
        && !rejection.invalid
        && !rejection.refusal.conflict;
    let depth = if object.known_kind().is_config() {
        1
    } else {
        2
    };
    let root =
        |field: &&FieldChange| Path(field.path.0.iter().take(depth).cloned().collect()).to_string();
    let known = culprits
        .iter()
        .filter(|field| is_about_update && immutable::covers(object, &field.path));
    let mut roots: Vec<String> = known.map(root).collect();
    roots.dedup();
    match &roots[..] {
        [] => rejection.refusal.summary(situation.mask),
        [root] => format!("{root} is immutable"),
        _ => format!("{} are immutable", roots.join(" and ")),
    }
}

/// Whether Kubernetes' own validation refuses the update, and not a policy, webhook or quota.
fn is_by_kubernetes(object: &Value, live: &Value, refusal: &Refusal) -> bool {
    refusal.names_a_field() || immutable::changes_role(object, live)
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

/// Whether the object may be deleted and created. If not, the way out.
fn permit(
    object: &Value,
    live: &Value,
    rejection: &Rejection,
    situation: &Situation,
) -> Result<(), String> {
    let (id, policy) = (object.base_id(), situation.policy(object));
    let asked = policy.recreate || situation.requests.recreates(object);
    // What a policy protects from change is not replaced behind its back.
    let is_harmless = immutable::is_stateless(live)
        && is_by_kubernetes(object, live, &rejection.refusal)
        && !(policy.ignore || object.is_kept() || live.is_kept());
    let effect = match object.known_kind() {
        Kind::StatefulSet if !keeps_pods(object, live) => {
            "replaces it and its pods, and keeps its volumes"
        }
        Kind::StatefulSet => "replaces it and keeps its pods and volumes",
        Kind::Secret => {
            "deletes and creates it; make sure that it does not hold the only copy of a key"
        }
        _ if !pod::templates(object).is_empty() => "replaces it together with its pods",
        _ => "deletes and creates it",
    };
    Err(match rejection {
        Rejection { refusal: Refusal { conflict: true, .. }, .. } => {
            "`becalm/leave` leaves the field to its other manager, and `--force-conflicts` takes it back".into()
        }
        Rejection { invalid: true, .. } => {
            "the new object is not valid in itself: correct the chart or its values".into()
        }
        _ if immutable::is_never_deleted(object) => {
            format!("becalm never deletes a {}: undo the change, or move its content to a new one", id.kind)
        }
        _ if !keeps_pods(object, live) && (deletes_claims(live) || !rejection.owned.is_empty()) => {
            let owned = rejection.owned.first().map_or("its claims".into(), |owned| owned.id().to_string());
            format!("deleting it would take {owned} along: undo the change, or remove that ownership first")
        }
        _ if !situation.release.owns(live) => "it does not belong to this release, so becalm will not delete it".into(),
        _ if !asked && !is_harmless => {
            format!("`becalm --recreate {id} helm upgrade ...` {effect}")
        }
        Rejection { forbidden: Some(refusal), .. } => {
            format!("it would have to be replaced, which the server refuses too: {}", refusal.summary(situation.mask))
        }
        _ => return Ok(()),
    })
}

/// A StatefulSet is deleted without what it owns, unless its successor could not adopt the pods.
fn keeps_pods(object: &Value, live: &Value) -> bool {
    let selector = |object: &Value| crate::digest::Digest::of_value(&object["spec"]["selector"]);
    object.known_kind() == Kind::StatefulSet && selector(object) == selector(live)
}

fn replace(
    object: &Value,
    live: &Value,
    rejection: &Rejection,
    mut change: Change,
    situation: &Situation,
    plan: &mut Plan,
) -> Change {
    change.action = Action::Recreate;
    change
        .reasons
        .extend(restarts::reasons(object, &change.fields, situation));
    if object.known_kind() == Kind::Job {
        change.runs = true;
        change
            .reasons
            .extend(generations::make_way(live, object, situation, plan));
        return change;
    }
    // Claims grow first: once the StatefulSet is gone, a later run could not tell that they have to.
    for claim in &rejection.claims {
        match &claim.objection {
            Some(objection) => plan.warnings.push(Diagnostic::new(format!(
                "{} keeps its size: {objection}",
                claim.live.id()
            ))),
            None => {
                change.reasons.push(format!("{} grows", claim.live.id()));
                plan.steps.push(Step::Patch {
                    live: claim.live.clone(),
                    patch: claim.patch.clone(),
                    undo: None,
                });
            }
        }
    }
    let keeps_pods = keeps_pods(object, live);
    let has_pods = !pod::templates(object).is_empty() || object.kind() == "Pod";
    // What a custom object owns may own data in turn.
    let propagation = match (keeps_pods || !immutable::is_built_in(object), has_pods) {
        (true, _) => "Orphan",
        (false, true) => "Foreground",
        (false, false) => "Background",
    };
    if deletes_claims(live) {
        // Or its controller would make it the claims' owner again before it goes.
        let policy = |when_deleted| json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}});
        plan.steps.push(Step::Patch {
            live: live.clone(),
            patch: policy("Retain"),
            undo: Some(policy("Delete")),
        });
    }
    let rolls = restarts::touches_pods(object, &change.fields) && restarts::replaces_pods(object);
    change.restarts = if keeps_pods { rolls } else { has_pods };
    plan.steps.push(Step::delete(live, propagation));
    change
}

fn deletes_claims(live: &Value) -> bool {
    live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}
