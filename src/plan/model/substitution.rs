//! Helm takes a rollback's manifest from its own record of the revision that it goes back to. So where becalm's manifest
//! differs, that record is edited for as long as Helm runs.

use serde_json::Value;

use crate::k8s::placeholder;

/// What Helm is to find in its record of the revision that it goes back to.
#[derive(Clone)]
pub struct Substitution {
    pub revision: u64,
    /// Each in place of the stored Job of its name.
    pub jobs: Vec<Value>,
    /// These hooks lose the events of a rollback.
    pub hooks: Vec<Value>,
    /// The objects that keep live values, or are marked for a correction.
    pub edited: Vec<Value>,
}

impl Substitution {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.hooks.is_empty() && self.edited.is_empty()
    }

    /// Whether a Job would run if Helm's record could not be edited.
    pub fn prevents_a_run(&self) -> bool {
        !self.hooks.is_empty() || self.jobs.iter().any(placeholder::is_placeholder)
    }
}
