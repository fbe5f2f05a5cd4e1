//! What the API server refuses to update, and what may be done about it.
//!
//! The server has the last word: preflight asks it. The tables in `kinds` name fields when it does not, and judge a chart
//! when there is no server.

use serde_json::Value;

use super::kinds::{IMMUTABLE_SPEC_FIELDS, NEVER_DELETED, OWN_GROUPS};
use super::{Kind, Object};
use crate::yaml::path::{Path, Step};

/// Whether a change at this place is known to be refused.
pub fn covers(object: &Value, path: &Path) -> bool {
    let [Step::Key(section), rest @ ..] = &path.0[..] else {
        return false;
    };
    if object.known_kind().is_config() {
        return object["immutable"] == true && section != "metadata"
            || object.known_kind() == Kind::Secret && section == "type";
    }
    let fields = IMMUTABLE_SPEC_FIELDS
        .iter()
        .find(|(kind, _)| *kind == object.kind())
        .map_or(&[][..], |row| row.1);
    section == "spec"
        && matches!(rest.first(), Some(Step::Key(field)) if fields.contains(&field.as_str()))
}

pub fn is_never_deleted(object: &Value) -> bool {
    NEVER_DELETED.contains(&(object.text("apiVersion"), object.kind()))
}

/// Whether a live object holds no state, so that it is replaced without asking. A program may write to a ConfigMap
/// that is not immutable.
pub fn is_stateless(live: &Value) -> bool {
    match live.known_kind() {
        Kind::Job => true,
        Kind::ConfigMap => live["immutable"] == true,
        _ => is_binding(live),
    }
}

fn is_binding(object: &Value) -> bool {
    object.group() == "rbac.authorization.k8s.io" && object.kind().ends_with("RoleBinding")
}

/// Whether the object is a binding that now names another role, which no server accepts.
pub fn changes_role(object: &Value, live: &Value) -> bool {
    is_binding(object)
        && ["kind", "name"]
            .iter()
            .any(|key| object["roleRef"][key] != live["roleRef"][key])
}

/// Whether the kind is Kubernetes' own. Helm patches those by their schema, and custom kinds without one.
pub fn is_built_in(object: &Value) -> bool {
    let group = object.group();
    !group.contains('.')
        || group
            .strip_suffix(".k8s.io")
            .is_some_and(|name| OWN_GROUPS.contains(&name))
}
