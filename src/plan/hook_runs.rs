//! What it means for a plan that some hooks and Jobs are not run.
//!
//! `replay/hooks.rs` says which hooks an upgrade skips, and `rollback.rs` which Jobs a rollback does.

use std::collections::BTreeSet;

use serde_json::Value;

use super::diff::FieldChange;
use super::rollback::Substitution;
use super::{Action, Plan};
use crate::diagnostic::Diagnostic;
use crate::k8s::hook::{self, Event, Operation};
use crate::k8s::{Id, Kind, Object, pod};
use crate::release::Snapshot;
use crate::release::history::{History, HookRun, Revision};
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

/// The hook Jobs that the latest revision left unfinished, and that the next operation waits for if they are still
/// running. Helm would delete such a Job to run it again, or change the pods beside it.
pub fn unfinished<'a>(
    history: &'a History,
    operation: Operation,
    settings: &Settings,
) -> Vec<&'a Value> {
    let mut jobs = Vec::new();
    for job in history
        .latest()
        .into_iter()
        .flat_map(Revision::unfinished_hook_jobs)
    {
        let policy = settings.policy(job);
        let is_guarded = policy.hook == Hook::OnChange || operation == Operation::Rollback;
        if is_guarded && policy.rollout != Some(Rollout::Immediate) {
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
        if plan.on_change_hooks.due.contains(&plan.release.id(hook))
            && (hook.known_kind() == Kind::Job || hook.kind() == "Pod")
            && !hook::is_deleted_before_it_runs(hook)
            && !hook.is_kept()
            && deployed
                .history
                .0
                .iter()
                .any(|revision| revision.run_of(hook).is_some())
        {
            hooks.push(hook);
        }
    }
    hooks
}

/// Warns of hooks that will not do what the user may count on.
pub fn add_warnings(plan: &mut Plan, history: &History) {
    let mut warnings = Vec::new();
    for hook in plan.manifest.objects.iter().filter(|it| it.is_hook()) {
        warnings.extend(reads_old_config(plan, hook));
        warnings.extend(missed_by_install(plan, history, hook));
    }
    plan.warnings.extend(warnings);
}

/// Its run counts for the new config all the same.
fn reads_old_config(plan: &Plan, hook: &Value) -> Option<Diagnostic> {
    let id = plan.release.id(hook);
    if !plan.on_change_hooks.due.contains(&id)
        || hook::events_during(hook, Operation::Upgrade) != [Event::PreUpgrade]
    {
        return None;
    }
    let read: Vec<Id> = pod::all_reads(hook)
        .map(|read| read.identity(&id.namespace).id())
        .collect();
    let mut changes = plan.changes.iter();
    let change = changes.find(|change| {
        let changes_content = |field: &FieldChange| field.path.outward().last() != Some("metadata");
        change.action == Action::Update
            && read.contains(&change.id)
            && change.fields.iter().any(changes_content)
    })?;
    let warning = format!(
        "{id} runs before Helm updates {}, so it reads the old content",
        change.id
    );
    Some(Diagnostic::new(warning).hint(format!(
        "make that a hook too, or deploy again with --rerun {id}"
    )))
}

/// Once an install has failed, each further try is an upgrade.
fn missed_by_install(plan: &Plan, history: &History, hook: &Value) -> Option<Diagnostic> {
    let id = plan.release.id(hook);
    let is_missed = history.latest().is_some()
        && history.0.iter().all(|revision| {
            revision.status == "failed" && revision.run_of(hook) != Some(HookRun::Succeeded)
        })
        && !hook::events_during(hook, Operation::Install).is_empty()
        && !plan.runs_hook(&id)
        && !plan.on_change_hooks.skipped.contains(&id);
    if !is_missed {
        return None;
    }
    let warning = format!(
        "{} runs only in an install, and has not succeeded; after the failed install, this is an upgrade",
        hook.id()
    );
    Some(Diagnostic::new(warning).hint("to run it, uninstall the release and install it again"))
}
