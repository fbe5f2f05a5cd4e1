//! What happens to one object, and the list that the decisions of a plan add up to.

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::diff::{Content, FieldChange};
use super::hook::Hook;
use super::reason::ChangeReason;
use super::steps::{Edit, Patch, Wait};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Id, Kind, Object, marks};
use crate::plan::stuck_pods::StuckPod;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
    Recreate,
    Refused,
}

impl Action {
    /// Scripts read this in JSON.
    pub fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Recreate => "recreate",
            Self::Refused => "refused",
        }
    }
}

/// Nothing in here shows a secret value.
pub struct Change {
    pub id: Id,
    pub action: Action,
    /// Whether running pods are replaced.
    pub restarts: bool,
    /// Whether this is a Job that will run.
    pub runs: bool,
    /// Whether the manifest has the object as before, and only the cluster's differs or is missing.
    pub is_drift: bool,
    pub reasons: Vec<ChangeReason>,
    pub fields: Vec<FieldChange>,
    /// Of an object that is created or deleted, unless that is only one version of it.
    pub content: Option<Content>,
    /// Without the suffix of a version.
    pub name_in_chart: String,
    /// Whether it is a pod or a workload.
    pub has_pods: bool,
}

impl Change {
    pub fn new(id: Id, action: Action) -> Self {
        Self {
            name_in_chart: id.name.clone(),
            id,
            action,
            restarts: false,
            runs: false,
            is_drift: false,
            reasons: Vec::new(),
            fields: Vec::new(),
            content: None,
            has_pods: false,
        }
    }

    pub fn because(mut self, reason: ChangeReason) -> Self {
        self.reasons.push(reason);
        self
    }

    /// For a change that turns out not to be possible.
    pub fn refuse(&mut self) {
        (self.action, self.runs, self.restarts) = (Action::Refused, false, false);
    }

    pub fn reasons_in_words(&self) -> Vec<String> {
        self.reasons.iter().map(ToString::to_string).collect()
    }

    /// Whether one version of an object takes the place of another, as `Job/migrate-3c4d` does of `Job/migrate-1a2b`.
    pub fn is_a_version(&self) -> bool {
        self.reasons.iter().any(|reason| {
            matches!(
                reason,
                ChangeReason::NewVersionOf(_) | ChangeReason::ReplacedBy(_)
            )
        })
    }

    /// Whether this is the next version of that object, which goes.
    pub fn succeeds(&self, old: &Self) -> bool {
        let names_it = |reason: &ChangeReason| matches!(reason, ChangeReason::NewVersionOf(id) if id.clone().or_in(&self.id.namespace) == old.id);
        old.action == Action::Delete && self.reasons.iter().any(names_it)
    }

    pub fn is_pruned(&self) -> bool {
        let mut reasons = self.reasons.iter();
        reasons.any(|reason| matches!(reason, ChangeReason::Pruned(_)))
    }

    /// Names the first field that has drifted. The diff marks each.
    pub fn drift_warning(&self) -> Option<Diagnostic> {
        let mut drifted = self.fields.iter().filter(|field| field.drift.is_some());
        let first = drifted.next()?;
        let drift = first.drift.as_ref()?;
        let fate = if drift.is_put_back {
            "put back"
        } else {
            "overwritten"
        };
        let (id, place, cause) = (&self.id, &first.place, drift.cause());
        let more = match drifted.count() {
            0 => String::new(),
            more => format!("; likewise {more} more"),
        };
        Some(Diagnostic::new(format!(
            "{id}: {place} was {cause}, and is {fate}{more}"
        )))
    }

    /// Whether this is a restart that is not needed if no hook runs.
    pub fn only_follows_a_hook(&self) -> bool {
        self.only_restarts_for(|reason| matches!(reason, ChangeReason::NewServiceAccount(_)))
    }

    /// Whether this is a restart that is not needed if no drift is undone.
    pub fn only_follows_drift(&self) -> bool {
        self.only_restarts_for(|reason| matches!(reason, ChangeReason::ConfigPutBack(_)))
    }

    fn only_restarts_for(&self, is_cause: fn(&ChangeReason) -> bool) -> bool {
        let is_mark = |field: &FieldChange| field.path.outward().next() == Some(marks::RESTARTED);
        !self.reasons.is_empty()
            && self.reasons.iter().all(is_cause)
            && self.fields.iter().all(is_mark)
    }

    /// Whether the API server could not say beforehand that it accepts the change.
    pub fn is_unchecked(&self) -> bool {
        self.reasons
            .iter()
            .any(|reason| matches!(reason, ChangeReason::Unchecked(_)))
            || self.is_forbidden()
    }

    /// Whether that is for want of rights.
    pub fn is_forbidden(&self) -> bool {
        self.reasons
            .iter()
            .any(|reason| matches!(reason, ChangeReason::Forbidden(_)))
    }
}

/// What has been decided so far.
#[derive(Default)]
pub struct Decisions {
    pub changes: Vec<Change>,
    pub waits: Vec<Wait>,
    pub edits: Vec<Edit>,
    pub hooks: Vec<Hook>,
    pub stuck_pods: Vec<StuckPod>,
    pub warnings: Vec<Diagnostic>,
    pub refusals: Vec<Diagnostic>,
}

impl Decisions {
    /// A plan with a refusal takes no step.
    pub fn refuse(&mut self, refusal: Diagnostic) {
        self.refusals.push(refusal.nothing_changed());
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning);
    }

    /// Has the object gone before Helm applies the manifest.
    pub fn delete(&mut self, live: &Value, propagation: PropagationPolicy) {
        if live.is_terminating() {
            // A second delete would change the propagation policy of the first, and so what goes with the object.
            self.waits.push(Wait::Gone(live.clone()));
        } else {
            self.edits.push(Edit::Delete {
                live: live.clone(),
                propagation,
                // A Job that was put back would run again.
                put_back: live.known_kind() != Kind::Job,
            });
        }
    }

    pub fn patch(&mut self, live: &Value, patch: Patch) {
        self.edits.push(Edit::Patch {
            live: live.clone(),
            patch,
        });
    }
}
