//! The last edits to the manifest, which follow from the dry runs.

use std::collections::HashMap;

use serde_json::Value;

use super::text;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, marks, pod};
use crate::plan::Inputs;
use crate::plan::Manifest;
use crate::plan::model::answers::Facts;
use crate::release::Baseline;

/// The object with the config hash that it is stored with, or with none. `None` if it has no other.
pub fn without_new_hash(wanted: &Value, stored: Option<&Value>) -> Option<Value> {
    let mut plain = wanted.clone();
    for path in pod::templates(wanted) {
        let old = path.get(stored.unwrap_or(&Value::Null));
        let template = path.get_mut(&mut plain)?;
        match old.annotation(marks::CONFIG_HASH) {
            Some(hash) => template.annotate(marks::CONFIG_HASH, hash),
            None if template.annotation(marks::CONFIG_HASH).is_some() => remove_hash(template),
            None => {}
        }
    }
    (plain != *wanted).then_some(plain)
}

/// With the mappings that were made for it, which a schema may not allow.
fn remove_hash(template: &mut Value) {
    template.remove_metadata("annotations", marks::CONFIG_HASH);
    let remove_if_empty = |holder: Option<&mut Value>, key: &str| {
        if let Some(Value::Object(fields)) = holder {
            fields.retain(|name, value| {
                name != key || value.as_object().is_none_or(|it| !it.is_empty())
            });
        }
    };
    remove_if_empty(template.get_mut("metadata"), "annotations");
    remove_if_empty(Some(template), "metadata");
}

/// Takes becalm's config hash out where it alone has an update refused, and marks the objects that are to be corrected.
pub fn after_dry_runs(
    inputs: Inputs,
    manifest: &mut Manifest,
    facts: &mut Facts,
    baseline: &Baseline,
) -> Result<()> {
    let (settings, requests) = (&inputs.options.settings, inputs.requests);
    let mut warnings = Vec::new();
    let mut amended = HashMap::new();
    for object in manifest.without_hooks() {
        let id = baseline.release.id(object);
        let may_recreate = || settings.policy(object).recreate || requests.recreates(object);
        if facts.corrections.contains_key(&id) {
            let mut marked = object.clone();
            marked.annotate(
                marks::CORRECTED,
                &baseline.history.next_number().to_string(),
            );
            amended.insert(id, marked);
        } else if let Some((plain, dry_run)) = facts.without_hash.remove(&id)
            && !may_recreate()
        {
            if baseline.live.contains_key(&id) {
                let warning = format!(
                    "{id} does not restart for its changed config: the server refuses a new config hash"
                );
                let hint = "change its pod template as its controller asks, or silence this with `becalm/restart: never`";
                warnings.push(Diagnostic::new(warning).hint(hint));
            }
            facts.dry_runs.remove(&id);
            facts.dry_runs.extend(dry_run.map(|it| (id.clone(), it)));
            amended.insert(id, plain);
        }
    }

    manifest.warnings.extend(warnings);
    if amended.is_empty() {
        return Ok(());
    }
    let mut objects = Vec::new();
    for object in &manifest.objects {
        let new = amended
            .get(&baseline.release.id(object))
            .filter(|_| !object.is_hook());
        objects.push(Some(new.unwrap_or(object).clone()));
    }
    text::set_objects(manifest, objects)
}
