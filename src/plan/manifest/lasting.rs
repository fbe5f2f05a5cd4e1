//! What Kubernetes cannot take back stays as it is, so that it does not stop a deploy or keep an old version away.

use serde_json::Value;

use super::live_values::leave;
use crate::digest::HashKey;
use crate::k8s::claim::{self, Retention};
use crate::k8s::compare::applied::quantity;
use crate::k8s::{Kind, Object};
use crate::yaml::path::{Path, items};

/// By kind, the fields of the spec that a rollback leaves as they are deployed. The pods of the old version do without.
const LEFT_BY_A_ROLLBACK: [(&str, &[&str]); 2] = [
    ("StatefulSet", &["serviceName", "podManagementPolicy"]),
    (
        claim::KIND,
        &[
            "accessModes",
            "storageClassName",
            "volumeMode",
            "selector",
            "dataSource",
            "dataSourceRef",
        ],
    ),
];

/// Gives a claim its larger live size. False if it has none, or if the user asks for a smaller one, which the server
/// answers.
pub fn keep_size(
    object: &mut Value,
    deployed: &Value,
    live: &Value,
    is_rollback: bool,
    key: &HashKey,
) -> bool {
    let path = claim::size();
    let [wanted, stored, actual] = [&*object, deployed, live].map(|it| quantity(path.get(it)));
    let has_grown_beyond_the_chart = stored < actual || leave::is_left(deployed, &path);
    if !claim::is_claim(object)
        || wanted.is_none()
        || wanted >= actual
        || !is_rollback && !has_grown_beyond_the_chart
    {
        return false;
    }
    leave::hold(object, &path, path.get(live).clone(), key);
    true
}

/// Edits an object of the revision that a rollback restores, and gives the fields that it left as they are.
pub fn in_rollback(object: &mut Value, deployed: &Value, live: &Value) -> Vec<Path> {
    let mut keys = Vec::new();
    for (_, fields) in LEFT_BY_A_ROLLBACK
        .iter()
        .filter(|(kind, _)| *kind == object.kind())
    {
        keys.extend_from_slice(fields);
    }
    let is_deployed =
        |template: &Value| claim::templates(deployed).any(|other| other.name() == template.name());
    if object.known_kind() == Kind::StatefulSet && claim::templates(object).all(is_deployed) {
        keys.push("volumeClaimTemplates");
    }
    let is_defined =
        |version: &Value| items(&object["spec"]["versions"]).any(|it| it["name"] == *version);
    if object.is_definition() && !items(&live["status"]["storedVersions"]).all(is_defined) {
        keys.extend(["versions", "conversion"]);
    }
    let mut held = Vec::new();
    for key in keys {
        let (path, value) = (Path::keys(["spec", key]), &deployed["spec"][key]);
        let Some(Value::Object(spec)) = object.get_mut("spec").filter(|spec| spec[key] != *value)
        else {
            continue;
        };
        match value {
            Value::Null => spec.remove(key),
            _ => spec.insert(key.into(), value.clone()),
        };
        held.push(path);
    }
    // Fewer replicas would delete the claims of the others.
    if Retention::WhenScaled.deletes_claims_of(object)
        && claim::ordinals(object).end < claim::ordinals(live).end
    {
        Retention::WhenScaled.path().set(object, "Retain".into());
        held.push(Retention::WhenScaled.path());
    }
    held
}
