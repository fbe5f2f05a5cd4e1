//! What a plan says about hooks.

use serde::Serialize;

use super::diff::{Content, FieldChange};
use crate::k8s::Id;
use crate::k8s::hook::{self, Event};

/// A hook that runs, or that has changed.
pub struct Hook {
    pub id: Id,
    /// The events of this deploy that it runs on. None for, say, a test or a `pre-delete` hook.
    pub events: Vec<Event>,
    pub change: HookChange,
    /// For a new hook, all that it holds.
    pub fields: Vec<FieldChange>,
    /// Of a hook that is new or removed.
    pub content: Option<Content>,
    /// Whether `helm test` alone runs it.
    pub is_test: bool,
    /// The UID of what an earlier deploy has left of it.
    pub last_run: Option<String>,
}

impl Hook {
    pub fn has_pods(&self) -> bool {
        hook::has_pods(&self.id.kind)
    }

    /// `pre-upgrade, post-upgrade`.
    pub fn event_list(&self) -> String {
        let names: Vec<String> = self.events.iter().map(ToString::to_string).collect();
        names.join(", ")
    }
}

/// The hooks with `becalm/hook: on-change`.
#[derive(Default)]
pub struct OnChange {
    /// Those that Helm will run.
    pub due: Vec<Id>,
    pub skipped: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HookChange {
    /// A time, a revision number or a stamp alone is no change.
    Unchanged,
    New,
    Changed,
    Removed,
}
