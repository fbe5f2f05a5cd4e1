//! Helm hooks.

use serde_json::Value;

use super::{Object, marks};

/// A hook that only ran at the install has had its value, and that is the one being held.
pub fn runs_after_install(hook: &Value) -> bool {
    let events = hook
        .annotation(marks::HOOK)
        .into_iter()
        .flat_map(|events| events.split(','));
    events
        .map(str::trim)
        .any(|event| !event.ends_with("-install"))
}
