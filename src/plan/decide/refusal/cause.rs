//! Which of an object's changes the server objects to.

use serde_json::Value;

use crate::k8s::compare::Agreement;
use crate::k8s::{Object, Status, immutable};
use crate::plan::decide::situation::Situation;
use crate::plan::model::answers::Rejection;
use crate::plan::model::diff::FieldChange;
use crate::yaml::path::Path;

/// Values longer than this are cut in a message, to keep it on a line or two. The plan shows them whole.
const SHOWN_LENGTH: usize = 100;

/// Whether Kubernetes' own validation refuses the update, and not a policy, webhook or quota.
pub(super) fn is_by_kubernetes(wanted: &Value, live: &Value, status: &Status) -> bool {
    status.names_a_field() || immutable::changes_role(wanted, live)
}

/// What the chart changed. If that is nothing, where the live object has drifted from it.
pub(super) fn changed_fields(
    wanted: &Value,
    live: &Value,
    situation: &Situation,
) -> Vec<FieldChange> {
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
pub(super) fn culprits<'f>(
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
pub(super) fn cause(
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

pub(super) fn show(value: &Value) -> String {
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
