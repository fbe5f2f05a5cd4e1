//! `becalm/rollback: skip`: a rollback brings back the old pods, and does not run the old migration.
//!
//! The old Job comes back as a placeholder, since the old pods may wait for it by name. Helm takes a rollback's
//! manifest from its own record, so that record is edited for as long as Helm runs.

use serde_json::Value;

use super::change::Change;
use super::reason::ChangeReason;
use crate::diagnostic::Diagnostic;
use crate::k8s::compare::Agreement;
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Kind, Object, marks, placeholder};
use crate::release::history::Revision;
use crate::release::{Before, Snapshot};
use crate::settings::{Requests, Rollback, Settings};

/// What Helm is to find in its record of the revision that it goes back to.
pub struct Substitution {
    pub revision: u64,
    /// Each in place of the stored Job of its name.
    pub jobs: Vec<Value>,
    /// These hooks lose the events of a rollback.
    pub hooks: Vec<Value>,
    /// The objects that keep live values, or are marked for a correction.
    pub edited: Vec<Value>,
}

/// The old revision may be from before the annotation, so the Job's deployed version counts too.
pub(super) fn skips(job: &Value, deployed: Option<&Value>, settings: &Settings) -> bool {
    let says_so = |job: &Value| settings.policy(job).rollback == Rollback::Skip;
    job.known_kind() == Kind::Job && (says_so(job) || deployed.is_some_and(says_so))
}

impl Substitution {
    /// Edits the revision that a rollback goes back to. `None` if it has no Job to skip.
    pub fn spare_jobs(
        revision: &mut Revision,
        before: &Before,
        deployed: Snapshot,
        settings: &Settings,
        requests: &Requests,
    ) -> Option<Self> {
        let (mut jobs, mut hooks) = (Vec::new(), Vec::new());
        for job in &mut revision.objects {
            if !skips(job, before.predecessor(job).map(|(_, old)| old), settings) {
                continue;
            }
            if job.is_hook() {
                if !hook::events_during(job, Operation::Rollback).is_empty()
                    && !requests.reruns(job)
                {
                    hooks.push(job.clone());
                }
                continue;
            }
            let has_run = deployed
                .live_of(job)
                .is_some_and(|live| is_same_job(live, job) && !placeholder::is_placeholder(live));
            if !has_run && !requests.reruns(job) {
                placeholder::make(job);
            }
            jobs.push(job.clone());
        }
        if jobs.is_empty() && hooks.is_empty() {
            return None;
        }
        Some(Self {
            revision: revision.number,
            jobs,
            hooks,
            edited: Vec::new(),
        })
    }

    /// Adds the `wanted` objects that are no longer as `revision` has them.
    pub fn with_edits(spared: Option<Self>, revision: &Revision, wanted: &[Value]) -> Option<Self> {
        let pairs = wanted.iter().zip(&revision.objects);
        let edited: Vec<Value> = pairs
            .filter(|(new, old)| new != old)
            .map(|(new, _)| new.clone())
            .collect();
        if edited.is_empty() {
            return spared;
        }
        let (jobs, hooks) = spared.map(|it| (it.jobs, it.hooks)).unwrap_or_default();
        Some(Self {
            revision: revision.number,
            jobs,
            hooks,
            edited,
        })
    }

    /// A placeholder stands for a Job that ran once, which cannot be said of a failed revision's.
    pub fn doubts(&self, revision: &Revision) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for job in &self.jobs {
            if revision.status == "failed" && placeholder::is_placeholder(job) {
                let name = job.base_name();
                let warning = format!(
                    "revision {} failed, so {} may never have run; later upgrades skip it too",
                    revision.number,
                    job.id()
                );
                warnings.push(Diagnostic::new(warning).hint(format!("--rerun {name} runs it")));
            }
        }
        warnings
    }

    /// Whether a Job would run if Helm's record could not be edited.
    pub fn prevents_a_run(&self) -> bool {
        !self.hooks.is_empty() || self.jobs.iter().any(placeholder::is_placeholder)
    }

    /// Corrects the changes, which take every new Job for one that runs.
    pub(super) fn explain(&self, changes: &mut [Change], namespace: &str) {
        for job in self
            .jobs
            .iter()
            .filter(|job| placeholder::is_placeholder(job))
        {
            let id = job.id().or_in(namespace);
            for change in changes
                .iter_mut()
                .filter(|change| change.id == id && change.runs)
            {
                change.runs = false;
                change.reasons = vec![ChangeReason::NotRunOnRollback];
            }
        }
    }
}

/// A Job from before becalm has no generation, and then its containers tell.
fn is_same_job(live: &Value, wanted: &Value) -> bool {
    if live.is_terminating() {
        return false;
    }
    match wanted.annotation(marks::GENERATION) {
        Some(generation) => live.annotation(marks::GENERATION) == Some(generation),
        None => {
            Agreement::of(&wanted["spec"]["template"], &live["spec"]["template"]).different == 0
        }
    }
}

/// For an upgrade after such a rollback: a placeholder stays one for as long as its Job does not change.
pub fn keep_placeholders(objects: &mut [Value], deployed: Snapshot, requests: &Requests) {
    for job in objects {
        let stays = deployed
            .live_of(job)
            .is_some_and(|live| placeholder::is_placeholder(live) && is_same_job(live, job));
        if stays && !job.is_hook() && !requests.reruns(job) {
            placeholder::make(job);
        }
    }
}
