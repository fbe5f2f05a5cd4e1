//! Terraform's plan hides the manifest, so the objects that change are named beside it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::{Id, Kind, Object, pod};

/// Such as `~ Deployment/web restarts`. Hooks run in every upgrade, and the memory follows the rest.
pub fn between(deployed: &[Value], wanted: &[Value], namespace: &str) -> Vec<String> {
    let (old, new) = (by_id(deployed, namespace), by_id(wanted, namespace));
    let mut changes = Vec::new();
    for (id, object) in &new {
        let is_job = object.known_kind() == Kind::Job;
        changes.push(match old.get(id) {
            Some(earlier) if earlier == object => continue,
            None => format!("+ {id}"),
            Some(earlier) if is_job && earlier.name() != object.name() => format!("~ {id} runs"),
            Some(earlier)
                if object.kind() != "CronJob" && pod::has_new_template(earlier, object) =>
            {
                format!("~ {id} restarts")
            }
            Some(_) => format!("~ {id}"),
        });
    }
    let gone = old.keys().filter(|id| !new.contains_key(id));
    changes.extend(gone.map(|id| format!("- {id}")));
    changes
}

fn by_id<'v>(objects: &'v [Value], namespace: &str) -> BTreeMap<Id, &'v Value> {
    let listed = objects.iter();
    let listed = listed.filter(|it| !it.is_hook() && !it.name().starts_with("becalm."));
    listed
        .map(|it| (it.base_id().or_in(namespace), it))
        .collect()
}
