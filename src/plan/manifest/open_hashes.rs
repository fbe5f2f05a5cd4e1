//! A hash from before the release had a key is *open*. To conceal it is no reason to change an object.
//!
//! The filter keeps an unchanged pod template whole. This does the same for the hashes in an object's own annotations.

use serde_json::Value;

use crate::k8s::{Object, pod};
use crate::release::Baseline;
use crate::yaml::path::entries;

/// Puts the open hashes back on each object whose pods stay as they are. Tells whether there were any.
pub fn keep(objects: &mut [Value], baseline: &Baseline) -> bool {
    let mut has_kept = false;
    for object in objects.iter_mut().filter(|object| !object.is_hook()) {
        let Some(deployed) = baseline.predecessor(object) else {
            continue;
        };
        for (name, open) in entries(&deployed.metadata()["annotations"]) {
            if let (Some(open), Some(new)) = (open.as_str(), object.annotation(name))
                && open != new
                && baseline.key.conceal_within(open) == new
                && !pod::has_new_template(deployed, object)
            {
                object.annotate(name, open);
                has_kept = true;
            }
        }
    }
    has_kept
}
