//! What it means for a plan that some hooks and Jobs are not run.
//!
//! `replay/hooks.rs` says which hooks an upgrade skips, and `rollback.rs` which Jobs a rollback does.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Plan;
use super::rollback::Substitution;
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Id, Kind, Object};
use crate::release::Snapshot;
use crate::release::history::HookRun;
use crate::settings::{Hook, Rollout, Settings};

pub const DUE: &str = "it has not yet succeeded with this config, or --rerun asks for it";
pub const SKIPPED: &str = "it has not changed since it succeeded";

/// Takes the skipped hooks, as KIND/NAMESPACE/NAME, out of those that will run.
pub fn note_skipped(plan: &mut Plan, skipped: &BTreeSet<String>, settings: &Settings) {
    for object in plan.manifest.objects.iter().filter(|it| it.is_hook()) {
        let id = plan.release.id(object);
        if !plan.runs_hook(&id) {
            continue;
        }
        if skipped.contains(&hook::key(object)) {
            plan.on_change_hooks.skipped.push(id);
        } else if settings.policy(object).hook == Hook::OnChange {
            plan.on_change_hooks.due.push(id);
        }
    }
    let skipped = plan.on_change_hooks.skipped.clone();
    clear_events(plan, &skipped);
}

/// The same for a rollback.
pub fn note_substitution(plan: &mut Plan, substitution: Option<Substitution>) {
    let Some(substitution) = substitution else {
        return;
    };
    substitution.explain(&mut plan.changes, &plan.release.namespace);
    let skipped: Vec<Id> = substitution
        .hooks
        .iter()
        .map(|hook| plan.release.id(hook))
        .collect();
    clear_events(plan, &skipped);
    if plan.refusals.is_empty() {
        plan.steps.substitution = Some(substitution);
    }
}

fn clear_events(plan: &mut Plan, skipped: &[Id]) {
    for hook in plan
        .hooks
        .iter_mut()
        .filter(|hook| skipped.contains(&hook.id))
    {
        hook.events.clear();
    }
}

/// The hook Jobs that the latest revision left unfinished, and that this deploy waits for if they are still running.
/// Helm would delete such a Job to run it again, or change the pods beside it.
pub fn unfinished<'a>(
    plan: &Plan,
    deployed: Snapshot<'a>,
    operation: Operation,
    settings: &Settings,
) -> Vec<&'a Value> {
    let Some(latest) = deployed.history.latest() else {
        return Vec::new();
    };
    let mut jobs = Vec::new();
    for job in &latest.objects {
        let is_unfinished = job.known_kind() == Kind::Job
            && job.is_hook()
            && latest.hook_runs.get(&job.id().to_string()) == Some(&HookRun::Unfinished);
        if !is_unfinished {
            continue;
        }
        let policy = settings.policy(job);
        let is_replaced_by_rollback =
            operation == Operation::Rollback && plan.runs_hook(&plan.release.id(job));
        if (policy.hook == Hook::OnChange || is_replaced_by_rollback)
            && matches!(policy.rollout, None | Some(Rollout::Wait))
        {
            jobs.push(job);
        }
    }
    jobs
}

/// The due hooks with pods whose last run Helm would trip over, if it is still in the cluster: their delete policy
/// lacks `before-hook-creation`. Only one that this release is known to have run counts.
pub fn not_cleared_by_helm<'p>(plan: &'p Plan, deployed: Snapshot) -> Vec<&'p Value> {
    let mut hooks = Vec::new();
    for hook in plan.manifest.objects.iter().filter(|it| it.is_hook()) {
        let name = hook.id().to_string();
        if plan.on_change_hooks.due.contains(&plan.release.id(hook))
            && (hook.known_kind() == Kind::Job || hook.kind() == "Pod")
            && !hook::is_deleted_before_it_runs(hook)
            && !hook.is_kept()
            && deployed
                .history
                .0
                .iter()
                .any(|revision| revision.hook_runs.contains_key(&name))
        {
            hooks.push(hook);
        }
    }
    hooks
}
