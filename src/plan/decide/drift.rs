//! Tells drift from change. A field has *drifted* if someone has given it another value in the cluster than the release
//! did, as with `kubectl edit`.

use serde_json::Value;

use crate::k8s::compare::with_plain_content;
use crate::k8s::managers;
use crate::plan::model::change::Change;
use crate::plan::model::diff::Drift;

/// The three versions of an object that is updated.
pub(super) struct Versions<'a> {
    /// As the cluster was last given it.
    pub given: &'a Value,
    pub live: &'a Value,
    pub wanted: &'a Value,
}

pub(super) fn mark(change: &mut Change, versions: &Versions) {
    let [given, live, wanted] =
        [versions.given, versions.live, versions.wanted].map(with_plain_content);
    for field in &mut change.fields {
        let [given, now, wanted] = [&given, &live, &wanted].map(|it| field.place.get(it));
        if now == given {
            continue;
        }
        let is_put_back = given == wanted;
        let owners = match field.place.path_in(&live) {
            Some(path) if !now.is_null() => managers::of(&live, &path),
            _ => Vec::new(),
        };
        // The server has no note of who removed a field, and nobody owns its defaults.
        let has_drifted = match &owners[..] {
            [] => now.is_null() && is_put_back,
            _ if owners.iter().any(|it| managers::is_helm(it)) => false,
            _ => is_put_back || !given.is_null(),
        };
        if has_drifted {
            field.drift = Some(Drift {
                manager: owners.first().map(|it| it.to_string()),
                is_put_back,
            });
        }
    }
}
