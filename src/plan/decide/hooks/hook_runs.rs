//! What a hook's last run means for this deploy, and the hooks that will not do what the user may count on.

use serde_json::Value;

use super::left_hooks;
use crate::diagnostic::Diagnostic;
use crate::k8s::hook::{self, Event, Operation};
use crate::k8s::{Id, Object, job, pod};
use crate::plan::decide::situation::Situation;
use crate::plan::model::change::Decisions;
use crate::plan::model::hook::OnChange;
use crate::plan::{Action, Change, FieldChange, IfStuck, Inputs, Intent, Manifest, Wait};
use crate::release::{Baseline, History, HookRun, Revision, RevisionStatus};
use crate::settings::{Hook, Rollout, Settings};

pub const DUE: &str = "it has not yet succeeded with this config, or --rerun asks for it";
pub const SKIPPED: &str = "it has not changed since it succeeded";

pub(in crate::plan::decide) fn decide(situation: &Situation, decisions: &mut Decisions) {
    let Situation {
        manifest,
        baseline,
        intent,
        settings,
        release,
        ..
    } = *situation;
    let last_run = |hook: &Value| situation.facts.last_runs.get(&release.id(hook)).cloned();
    for hook in unfinished(&baseline.history, intent.operation, settings) {
        // A rollback is the only way out of a pending release, so it waits only for a Job that it would delete.
        let is_run_again = manifest
            .running_hooks(intent)
            .any(|it| release.id(it) == release.id(hook));
        if (is_run_again || !baseline.history.is_in_progress())
            && let Some(job) = last_run(hook).filter(job::is_running)
        {
            decisions.waits.push(Wait::JobEnd {
                job,
                if_stuck: IfStuck::Leave,
            });
        }
    }
    for hook in due(manifest, intent, settings) {
        decisions.warnings.extend(reads_old_config(
            &release.id(hook),
            hook,
            &decisions.changes,
        ));
    }
    if intent.operation == Operation::Upgrade {
        decisions.warnings.extend(
            manifest
                .hooks()
                .filter_map(|hook| missed_by_install(situation, hook)),
        );
    }
}

/// The hooks whose last run matters, if it is still in the cluster: it is in the way, or could be taken for this one.
pub fn in_question<'a>(
    inputs: Inputs,
    manifest: &'a Manifest,
    baseline: &'a Baseline,
) -> Vec<&'a Value> {
    let Inputs {
        intent, options, ..
    } = inputs;
    let mut hooks = Vec::from_iter(manifest.running_hooks(intent));
    hooks.retain(|hook| hook::has_pods(hook.kind()) || left_hooks::would_trip(hook, intent));
    hooks.extend(unfinished(
        &baseline.history,
        intent.operation,
        &options.settings,
    ));
    hooks
}

pub(in crate::plan::decide) fn on_change(situation: &Situation) -> OnChange {
    let Situation {
        manifest,
        intent,
        settings,
        release,
        ..
    } = *situation;
    if intent.operation == Operation::Rollback {
        return OnChange::default();
    }
    let skipped = manifest
        .hooks()
        .filter(|hook| intent.fires(hook) && manifest.skips(hook));
    OnChange {
        due: due(manifest, intent, settings)
            .into_iter()
            .map(|hook| release.id(hook))
            .collect(),
        skipped: skipped.map(|hook| release.id(hook)).collect(),
    }
}

/// The hooks with `becalm/hook: on-change` that an install or an upgrade runs.
fn due<'m>(manifest: &'m Manifest, intent: Intent, settings: &Settings) -> Vec<&'m Value> {
    if !matches!(intent.operation, Operation::Install | Operation::Upgrade) {
        return Vec::new();
    }
    manifest
        .running_hooks(intent)
        .filter(|hook| settings.policy(hook).hook == Hook::OnChange)
        .collect()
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

/// Its run counts for the new config all the same.
fn reads_old_config(id: &Id, hook: &Value, changes: &[Change]) -> Option<Diagnostic> {
    if hook::events_during(hook, Operation::Upgrade) != [Event::PreUpgrade] {
        return None;
    }
    let read: Vec<Id> = pod::all_reads(hook)
        .map(|read| read.id(&id.namespace))
        .collect();
    let change = changes.iter().find(|change| {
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
fn missed_by_install(situation: &Situation, hook: &Value) -> Option<Diagnostic> {
    let is_missed = situation.baseline.history.0.iter().all(|revision| {
        revision.status == RevisionStatus::Failed
            && revision.run_of(hook) != Some(HookRun::Succeeded)
    }) && !hook::events_during(hook, Operation::Install).is_empty()
        && !situation.intent.fires(hook);
    if !is_missed {
        return None;
    }
    let warning = format!(
        "{} runs only in an install, and has not succeeded; after the failed install, this is an upgrade",
        hook.id()
    );
    Some(Diagnostic::new(warning).hint("to run it, uninstall the release and install it again"))
}
