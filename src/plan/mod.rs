//! Works out what a deploy will do. No I/O: a [`Plan`] is a value that `becalm plan` prints and `becalm helm`
//! carries out.

mod changes;
mod diff;
mod generations;
mod groundwork;
pub mod keep;
pub mod leave;
mod mask;
pub mod outside;
pub mod patch;
pub mod prune;
mod refusal;
mod remedy;
mod restarts;
mod situation;
#[cfg(test)]
mod tests;
pub mod variant;
pub mod variant_copies;

use serde::Serialize;
use serde_json::Value;

pub use crate::release::{Release, baseline};
pub use crate::settings::Requests;
pub use changes::decide;
pub use diff::FieldChange;
pub use generations::is_stuck;
pub use groundwork::Groundwork;
pub use mask::Mask;
pub use refusal::Refusal;
pub use situation::{Claim, Method, Rejection, Situation, Verdict};

use crate::diagnostic::Diagnostic;
use crate::k8s::Id;
use crate::yaml::path::Pattern;

#[derive(Default)]
pub struct Plan {
    pub release: Release,
    pub changes: Vec<Change>,
    /// The hooks that Helm will run, each with its events.
    pub hooks: Vec<(Id, String)>,
    /// The fields that keep their deployed value although the chart rendered another.
    pub held: Vec<(Id, String)>,
    pub warnings: Vec<Diagnostic>,
    /// If there are any, nothing may be changed.
    pub refusals: Vec<Diagnostic>,
    /// What becalm does before it lets Helm go on. These hold live objects, and are never printed.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Recreate,
    Refused,
}

/// Nothing in here shows a secret value.
pub struct Change {
    pub id: Id,
    pub action: Action,
    /// Whether running pods are replaced.
    pub restarts: bool,
    /// Whether this is a Job that will run.
    pub runs: bool,
    pub reasons: Vec<String>,
    pub fields: Vec<FieldChange>,
}

#[derive(Debug)]
pub enum Step {
    /// Wait for a running Job to end. One that is `superseded` and cannot get anywhere is deleted, unless it is kept.
    Outlast { job: Value, superseded: bool },
    /// Delete an object and see it gone. If Helm fails, it is put back unless it is a Job, which would run again.
    Delete {
        live: Value,
        propagation: &'static str,
    },
    /// See an object gone that is already being deleted. Another delete would change what goes with it.
    AwaitGone { live: Value },
    /// Apply a merge patch, and `undo` if Helm fails.
    Patch {
        live: Value,
        patch: Value,
        undo: Option<Value>,
    },
    /// Take fields from their other managers, so that server-side apply can set them.
    Disown { live: Value, fields: Vec<Pattern> },
}

impl Step {
    fn delete(live: &Value, propagation: &'static str) -> Self {
        let live = live.clone();
        if is_terminating(&live) {
            Self::AwaitGone { live }
        } else {
            Self::Delete { live, propagation }
        }
    }
}

pub fn is_terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

impl Change {
    fn new(id: Id, action: Action) -> Self {
        Self {
            id,
            action,
            restarts: false,
            runs: false,
            reasons: Vec::new(),
            fields: Vec::new(),
        }
    }

    fn because(mut self, reason: impl Into<String>) -> Self {
        self.reasons.push(reason.into());
        self
    }
}
