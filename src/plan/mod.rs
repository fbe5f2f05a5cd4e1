//! Works out what a deploy will do. Nothing in here does any I/O: `preflight` asks the cluster, and `apply` changes it.
//!
//! A render becomes a plan by way of these values:
//!
//! 1. [`Filtered`]: the render after the filter's rules.
//! 2. [`Draft`]: the manifest that Helm is to apply, with the live values that must stay.
//! 3. [`Facts`]: what the API server says to that manifest.
//! 4. [`Plan`]: the manifest, what it changes, and every step that becalm takes around Helm.
//!
//! | Question | File |
//! |---|---|
//! | Why is a Job deleted, waited for or run again? | `jobs.rs` |
//! | Why is an update refused, or an object recreated? | `refusal.rs` |
//! | Why does becalm patch an object after Helm? | `correction.rs` |
//! | Why does a CRD change, or stop the deploy? | `definitions.rs` |
//! | Why does a workload restart? | `restarts.rs`; with no change to it, `needed_restarts.rs` |
//! | Why is a pod deleted? | `stuck_pods.rs` |
//! | Why does an old Deployment, ConfigMap or Secret stay, and until when? | `removal.rs`, `prune.rs` |
//!
//! Three words name the versions of an object. It is *wanted* in the new manifest, *stored* in the manifest that Helm
//! compares that with, and *live* in the cluster.

pub mod amend;
mod change;
mod changes;
mod claims;
mod correction;
mod current;
pub mod definitions;
mod diff;
mod draft;
pub mod explanation;
mod facts;
mod filtered;
pub mod floating;
pub mod hook_runs;
mod hooks;
mod in_use;
mod intent;
mod job_record;
pub mod jobs;
mod keep;
mod keeper;
pub mod leave;
pub mod needed_restarts;
pub mod outside;
pub mod patch;
mod prerequisites;
pub mod prune;
mod reason;
pub mod refusal;
mod removal;
mod repeats;
mod restarts;
pub mod review;
pub mod rollback;
mod situation;
mod steps;
pub mod strategy;
pub mod stuck_pods;
#[cfg(test)]
mod tests;
mod tidy;
pub mod unseen_claims;

use serde_json::Value;

pub use change::{Action, Change};
pub use correction::{Correction, Gap};
pub use current::Current;
pub use diff::{FieldChange, has_same_selector};
pub use draft::{Draft, Manifest, autoscaler_namespaces};
pub use facts::{Claim, DeadEnd, Definition, Doubt, DryRun, Facts, Rejection};
pub use filtered::{FilterInputs, Filtered, or_nothing};
pub use hooks::{Hook, HookChange};
pub use intent::{Intent, Method};
pub use job_record::JobRecord;
pub use keeper::Held;
pub use prerequisites::Prerequisites;
pub use reason::PruneReason;
pub use restarts::touches_pods;
pub use steps::{Declaration, Edit, IfStuck, Patch, Wait};

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Id;
use crate::release::{Release, Snapshot};
use crate::replay::Generated;
use crate::secrets::Redactor;
use crate::settings::{Requests, Settings};
use change::Decisions;
use prune::Pruning;
use review::{Expectation, Review};
use situation::Situation;

/// All that a deploy does. `becalm plan` prints it, and `becalm helm` carries it out.
pub struct Plan {
    pub release: Release,
    /// The number that Helm will give the new revision.
    pub revision: u64,
    /// It holds secrets, and is never printed.
    pub manifest: Manifest,
    pub changes: Vec<Change>,
    pub steps: Steps,
    pub hooks: Vec<Hook>,
    /// `None` in a rollback, and in a deploy without `--expect`.
    pub review: Option<Review>,
    /// The chart's generated values, kept and new.
    pub generated: Vec<Generated>,
    /// The other fields that keep their deployed value although the chart rendered another.
    pub held: Vec<Held>,
    /// The hooks with `becalm/hook: on-change`.
    pub on_change_hooks: hooks::OnChange,
    /// For whatever is shown of the cluster while the plan is carried out.
    pub redactor: Redactor,
    pub warnings: Vec<Diagnostic>,
    /// If there are any, nothing may be changed, and there are no steps.
    pub refusals: Vec<Diagnostic>,
}

impl Plan {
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
        let is_minor = |change: &Change| change.is_drift || change.only_follows_a_hook();
        self.is_worth_deploying()
            && self.changes.iter().all(is_minor)
            && !self.has_more_than_changes()
    }

    fn has_more_than_changes(&self) -> bool {
        self.changed_hooks().next().is_some()
            || !self.on_change_hooks.due.is_empty()
            || !self.steps.stuck_pods.is_empty()
    }

    pub fn digest(&self) -> Option<String> {
        Some(self.review.as_ref()?.digest(&self.changes, &self.hooks))
    }

    pub fn check_against(&self, expectation: Expectation) -> Result<()> {
        expectation.check(self.review.as_ref(), &self.changes, &self.hooks)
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
    /// The CRDs to apply. Helm starts only afterwards, so that it knows their kinds.
    pub definitions: Vec<Value>,
    /// They come before the edits, so that a timeout leaves nothing changed.
    pub waits: Vec<Wait>,
    /// Made before Helm applies the manifest, and taken back if it fails.
    pub edits: Vec<Edit>,
    /// It lasts while Helm runs.
    pub declaration: Option<Declaration>,
    /// So does this.
    pub substitution: Option<rollback::Substitution>,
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
        !self.waits.is_empty() || !self.edits.is_empty()
    }
}

/// `deployed` must have the live version of each wanted and each stored object.
pub fn decide(
    draft: Draft,
    facts: &Facts,
    deployed: Snapshot,
    settings: &Settings,
    requests: &Requests,
) -> Plan {
    let situation = Situation::new(&draft, facts, deployed, settings, requests);
    let mut decisions = Decisions::default();
    if draft.intent.is_contradictory {
        let refusal =
            Diagnostic::new("Helm cannot replace objects in a release that uses server-side apply");
        let hint =
            "add `--server-side=false`, or use `--force-conflicts` in place of `--force-replace`";
        decisions
            .refusals
            .push(refusal.detail("Nothing was changed.").hint(hint));
    }
    let definitions = definitions::decide(&situation, &mut decisions);
    let (mut decisions, pruning) = changes::decide(&situation, decisions);
    let leftovers = removal::decide_leftovers(&situation, deployed, &mut decisions);
    let mut warnings = decisions.warnings;
    for warning in &draft.warnings {
        // It may quote Helm.
        warnings.push(Diagnostic::new(
            situation.redactor.apply(&warning.to_string()),
        ));
    }
    warnings.extend(facts.warnings.iter().cloned());
    if facts.pods.is_none() {
        warnings.push(Diagnostic::new(
            "you may not list pods, so old config does not wait for those that use it",
        ));
    }
    let steps = if decisions.refusals.is_empty() {
        Steps {
            definitions,
            corrections: corrections(&situation, &decisions.changes),
            leftovers,
            waits: decisions.waits,
            edits: decisions.edits,
            declaration: Declaration::needed_for(&draft.manifest.objects, &draft.intent, deployed),
            substitution: None,
            stuck_pods: Vec::new(),
            pruning,
            job_record: JobRecord::plan(
                &draft.manifest.objects,
                &draft.expired_jobs,
                deployed,
                requests,
            ),
        }
    } else {
        Steps::default()
    };
    for change in &decisions.changes {
        let reasons = change.reasons_in_words();
        tracing::debug!(object = %change.id, action = ?change.action, ?reasons, "planned");
    }
    let hooks = hooks::decide(&situation, deployed);
    let review = draft.render_digest.map(|render| {
        let objects = &draft.manifest.objects;
        Review::new(render, objects, deployed, &draft.hash_key)
    });
    Plan {
        redactor: situation.redactor,
        on_change_hooks: hooks::OnChange::default(),
        release: deployed.release.clone(),
        revision: deployed.history.next_number(),
        hooks,
        review,
        manifest: draft.manifest,
        changes: decisions.changes,
        steps,
        generated: draft.generated,
        held: draft.held,
        warnings,
        refusals: decisions.refusals,
    }
}

/// In the order of the manifest. An object that is made anew needs none.
fn corrections(situation: &Situation, changes: &[Change]) -> Vec<Correction> {
    let mut corrections = Vec::new();
    for object in situation.draft.manifest.without_hooks() {
        let id = situation.release.id(object);
        let is_recreated = |change: &Change| change.id == id && change.action == Action::Recreate;
        if let Some(correction) = situation.facts.corrections.get(&id)
            && !changes.iter().any(is_recreated)
        {
            corrections.push(correction.clone());
        }
    }
    corrections
}
