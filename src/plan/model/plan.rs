//! The plan: all that a command does to a release.

use std::ops::Deref;

use serde_json::Value;

use super::change::Change;
use super::hook::{Hook, HookChange, OnChange};
use super::manifest::{Held, Manifest};
use super::prune::Pruning;
use super::reason;
use super::review::{Expectation, Review};
use super::steps::{Declaration, Edit, Recovery, Remembering, Wait};
use super::substitution::Substitution;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Id;
use crate::k8s::hook::Operation;
use crate::plan::stuck_pods;
use crate::plan::update::correction::Correction;
use crate::release::expired_jobs::JobRecord;
use crate::release::{ChartVersion, Release};
use crate::replay::{Generated, Reason};
use crate::secrets::Redactor;

/// What `becalm plan` prints, and `becalm helm` carries out. Only `decide` makes one, and it can only be read.
pub struct Plan(Decided);

impl Plan {
    pub(in crate::plan) fn new(decided: Decided) -> Self {
        Self(decided)
    }

    /// For a report that leaves some of it out. The result cannot be carried out.
    pub fn into_report(self) -> Decided {
        self.0
    }
}

impl Deref for Plan {
    type Target = Decided;

    fn deref(&self) -> &Decided {
        &self.0
    }
}

/// The content of a plan.
pub struct Decided {
    pub operation: Operation,
    pub release: Release,
    /// The number that Helm will give the new revision.
    pub revision: u64,
    /// Empty for an install.
    pub deployed_chart: ChartVersion,
    /// It holds secrets, and is never printed.
    pub manifest: Manifest,
    pub changes: Vec<Change>,
    pub steps: Steps,
    pub hooks: Vec<Hook>,
    /// `None` in an install or an upgrade without `--expect`.
    pub review: Option<Review>,
    /// The chart's generated values, kept and new.
    pub generated: Vec<Generated>,
    /// The other fields that keep their deployed value although the chart rendered another.
    pub held: Vec<Held>,
    /// The hooks with `becalm/hook: on-change`.
    pub on_change_hooks: OnChange,
    /// For whatever is shown of the cluster while the plan is carried out.
    pub redactor: Redactor,
    pub warnings: Vec<Diagnostic>,
    /// If there are any, nothing may be changed, and there are no steps.
    pub refusals: Vec<Diagnostic>,
}

impl Decided {
    /// Whether no object and no hook changes, and nothing else is due. Unchanged hooks may run all the same.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && !self.has_more_than_changes()
    }

    /// Whether a deploy would do more than run unchanged hooks, and restart pods because of those.
    pub fn is_worth_deploying(&self) -> bool {
        !self.changes.iter().all(Change::only_follows_a_hook) || self.has_more_than_changes()
    }

    /// Whether nothing but drift makes it worth deploying.
    pub fn is_only_drift(&self) -> bool {
        let is_minor = |change: &Change| {
            change.is_drift || change.only_follows_drift() || change.only_follows_a_hook()
        };
        self.is_worth_deploying()
            && self.changes.iter().all(is_minor)
            && !self.has_more_than_changes()
    }

    fn has_more_than_changes(&self) -> bool {
        self.changed_hooks().next().is_some()
            || !self.on_change_hooks.due.is_empty()
            || !self.steps.stuck_pods.is_empty()
            || !self.steps.recoveries.is_empty()
            || self.newly_kept().next().is_some()
    }

    /// The values that `--keep-value` keeps, and that the next deploy would lose unless this one stores the answer.
    pub fn newly_kept(&self) -> impl Iterator<Item = &Generated> {
        (self.generated.iter()).filter(|value| value.reason == Reason::KeptOnRequest)
    }

    pub fn digest(&self) -> Option<&str> {
        Some(&self.review.as_ref()?.digest)
    }

    pub fn check_against(&self, expectation: Expectation) -> Result<()> {
        expectation.check(&self.release, self.review.as_ref())
    }

    /// Whether becalm or Helm applies CRDs from `crds/`.
    pub fn changes_definitions_first(&self) -> bool {
        let mut reasons = self.changes.iter().flat_map(|change| &change.reasons);
        reasons.any(|reason| *reason == reason::ChangeReason::FromCrdsFolder)
    }

    pub fn changed_hooks(&self) -> impl Iterator<Item = &Hook> {
        (self.hooks.iter()).filter(|hook| hook.change != HookChange::Unchanged)
    }

    pub fn runs_hook(&self, id: &Id) -> bool {
        self.running_hooks().any(|hook| hook.id == *id)
    }

    pub fn running_hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(|hook| !hook.events.is_empty())
    }
}

/// What becalm itself does, in this order. The steps hold live objects, of which only the names are ever printed.
#[derive(Default)]
pub struct Steps {
    pub recoveries: Vec<Recovery>,
    /// The CRDs to apply. Helm starts only afterwards, so that it knows their kinds.
    pub definitions: Vec<Value>,
    /// They come before the edits, so that a timeout leaves nothing changed.
    pub waits: Vec<Wait>,
    pub remembering: Remembering,
    /// Made before Helm applies the manifest, and taken back if it fails.
    pub edits: Vec<Edit>,
    /// It lasts until Helm has read it.
    pub declaration: Option<Declaration>,
    /// So does this.
    pub substitution: Option<Substitution>,
    /// Each as soon as Helm has written its object.
    pub corrections: Vec<Correction>,
    /// Each is deleted while Helm runs.
    pub stuck_pods: Vec<stuck_pods::StuckPod>,
    /// Once Helm has succeeded: the live objects to delete that a failed upgrade left behind.
    pub leftovers: Vec<Value>,
    /// After those.
    pub pruning: Pruning,
    /// Last of all.
    pub job_record: Option<JobRecord>,
}

impl Steps {
    /// Whether anything happens before Helm applies the manifest.
    pub fn precede_helm(&self) -> bool {
        !self.waits.is_empty() || !self.edits.is_empty() || self.remembering.before.is_some()
    }
}
