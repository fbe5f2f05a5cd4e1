//! `becalm helm install`, `becalm helm upgrade` and `becalm plan`.
//!
//! The release is read, and Helm renders and is paused in its post-renderer. From the two come the manifest and the
//! plan. `plan` stops there; a deploy carries out the plan's steps and lets Helm go on.

use serde_json::Value;

use super::Task;
use super::atomic::Atomic;
use super::filter::filter;
use crate::apply::recovery::{self, Note};
use crate::apply::{Applier, Ending, Outcome, Waiter, waits};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::hook::Operation;
use crate::k8s::manifest;
use crate::plan::needed_restarts::NeededRestarts;
use crate::plan::review::Expectation;
use crate::plan::{self, Draft, Filtered, JobRecord, Plan, amend};
use crate::preflight;
use crate::release::{Before, Deployed, Release};
use crate::replay::{self, Paused, Rendered, Started};

/// What `becalm helm` with this command line would do, and to what. Changes nothing.
pub fn plan(task: &Task, line: CommandLine) -> Result<(Plan, Deployed)> {
    let deployed = read_release(task, &line)?;
    let rendered = replay::dry_run(task.request(), line.clone(), &Before::in_cluster(&deployed))?;
    make_plan(task, &line, rendered, deployed)
}

pub(super) fn deploy(
    task: &Task,
    mut line: CommandLine,
    expectation: Expectation,
) -> Result<Outcome> {
    let deployed = read_and_free_release(task, &line)?;
    wait_for_on_change_hooks(task, &line, &deployed)?;
    let atomic = Atomic::take_from(task, &mut line, &deployed.history)?;
    let note = Note::open();
    let outcome = match replay::start(task.request(), line.clone(), &Before::in_cluster(&deployed))?
    {
        Started::Paused(rendered, helm) => {
            let (plan, deployed) = make_plan(task, &line, *rendered, deployed)?;
            if let Err(error) = plan.check_against(expectation) {
                return Ok(Outcome::unexpected(plan, error));
            }
            if task.requests.if_changed && needs_no_revision(&plan, &deployed) {
                drop(helm);
                return leave_as_it_is(task, &line, plan);
            }
            let mut outcome = apply(task, &line, plan, &deployed, helm, &note)?;
            if let Some(atomic) = atomic {
                atomic.undo_failure(task, &line, &deployed, &mut outcome);
            }
            outcome
        }
        Started::Ended(helm) => {
            // Helm has said why it ended. For a pending release it does not say the way out.
            let mut outcome = Outcome::of(&helm);
            outcome.errors.extend(deployed.refuse_pending().err());
            outcome
        }
    };
    if outcome.code != 0 {
        note.close_after_failure(task.helm, &line);
    }
    Ok(outcome)
}

/// Whether such a hook runs again depends on how its last run ends, and the render decides that.
fn wait_for_on_change_hooks(task: &Task, line: &CommandLine, deployed: &Deployed) -> Result<()> {
    let settings = &task.options.settings;
    let jobs = plan::hook_runs::unfinished(&deployed.history, Operation::Upgrade, settings);
    if jobs.is_empty() || line.is_on("dry-run") || deployed.history.is_pending() {
        return Ok(());
    }
    let waiter = Waiter::new(line.timeout()?, task.progress);
    waits::until_jobs_end(&deployed.cluster, jobs, waiter)
}

/// After a failure, only a new revision takes the release out of that state.
fn needs_no_revision(plan: &Plan, deployed: &Deployed) -> bool {
    let latest = deployed.history.latest();
    latest.is_some_and(|latest| latest.status == "deployed")
        && plan.refusals.is_empty()
        && !plan.is_worth_deploying()
}

/// For `--if-changed` with an empty plan.
fn leave_as_it_is(task: &Task, line: &CommandLine, plan: Plan) -> Result<Outcome> {
    let name = &plan.release.name;
    (task.progress)(&format!(
        "nothing has changed, so release {name} stays at revision {}",
        plan.revision - 1
    ));
    let mut outcome = Outcome::default();
    // A script that parses what an upgrade prints gets the same from `helm status`.
    if let Some(format) = line.value("output") {
        outcome = Outcome::of(
            &task
                .helm
                .run(&line.on_same_cluster(&["status", name, "--output", format]))?,
        );
    }
    outcome.ending = Ending::Skipped;
    outcome.warnings = plan.warnings;
    Ok(outcome)
}

/// Such as `pending-upgrade`, if the release is seen to be pending.
pub fn pending_status(task: &Task, line: &CommandLine) -> Option<String> {
    let mut deployed = Deployed::open(task.helm, line, line.release()).ok()?;
    let latest = deployed.history.0.pop()?;
    latest
        .status
        .starts_with("pending")
        .then_some(latest.status)
}

/// A deploy that was cut off does not keep the release pending.
pub(super) fn read_and_free_release(task: &Task, line: &CommandLine) -> Result<Deployed> {
    let deployed = read_release(task, line)?;
    if !line.is_on("dry-run") && recovery::free_release(&deployed, task.progress)? {
        return deployed.reread_history(task.helm, line)?.fetch_stored();
    }
    Ok(deployed)
}

fn read_release(task: &Task, line: &CommandLine) -> Result<Deployed> {
    task.helm.ask_version_early();
    Deployed::open(task.helm, line, line.release())?.fetch_stored()
}

/// Gives the release back with the live objects of the new manifest too.
fn make_plan(
    task: &Task,
    line: &CommandLine,
    mut rendered: Rendered,
    deployed: Deployed,
) -> Result<(Plan, Deployed)> {
    deployed.refuse_pending()?;
    if line.is_on("skip-crds") && !task.requests.upgrade_crds {
        rendered.definitions.clear();
    }
    let (before, settings) = (Before::in_cluster(&deployed), &task.options.settings);
    let skipped_hooks = rendered.skipped_hooks.clone();
    let (floating, mut warnings) =
        preflight::floating_tags(&rendered, &before, settings, task.requests);
    let restarts = NeededRestarts::decide(
        &rendered,
        &floating,
        &before,
        !line.is_on("no-hooks"),
        settings,
    );
    let filtered = filter(task, rendered, &before)?;
    let mut objects = manifest::objects(&filtered.stream)?;
    restarts.mark(&mut objects, &before);
    warnings.extend(check_requests(
        task,
        &objects,
        &filtered,
        &deployed.release,
    )?);

    let job_record = JobRecord::needed_by(&objects, &deployed.release);
    let deployed = deployed.fetch(objects.iter().chain(&job_record))?;
    plan::rollback::keep_placeholders(&mut objects, deployed.snapshot(), task.requests);
    let (autoscalers, unseen) =
        preflight::autoscalers(&deployed, &objects, &filtered.predecessors)?;
    warnings.extend(unseen);
    let intent = preflight::intent(line, task.is_helm_3()?, deployed.history.latest());
    let snapshot = deployed.snapshot();
    let draft = Draft::of_render(
        filtered,
        objects,
        &autoscalers,
        intent,
        snapshot,
        task.options,
        task.requests,
    )?
    .warning_of(warnings);

    let facts = preflight::facts(&deployed, &draft, task.requests)?;
    let (draft, facts) = amend::after_dry_runs(
        draft,
        facts,
        snapshot,
        &task.options.settings,
        task.requests,
    )?;
    let mut plan = plan::decide(
        draft,
        &facts,
        snapshot,
        &task.options.settings,
        task.requests,
    );
    restarts.explain(&mut plan);
    plan::hook_runs::note_skipped(&mut plan, &skipped_hooks, settings);
    plan::hook_runs::add_warnings(&mut plan, &deployed.history);
    preflight::add_obstacles(&deployed, &mut plan, intent.operation, settings)?;
    Ok((preflight::guard_claims(&deployed, plan)?, deployed))
}

/// Refuses an option that names nothing, or gives it as a warning where it may be meant for another release.
fn check_requests(
    task: &Task,
    objects: &[Value],
    filtered: &Filtered,
    release: &Release,
) -> Result<Vec<Diagnostic>> {
    let mut complaints = Vec::new();
    for request in task
        .requests
        .unmatched(objects.iter().chain(&filtered.hidden_hooks))
    {
        complaints.push(Diagnostic::new(format!(
            "{request} names nothing in release {}",
            release.name
        )));
    }
    if task.is_only_release
        && let Some(error) = complaints.pop()
    {
        return Err(error.detail("Nothing was changed."));
    }
    Ok(complaints)
}

fn apply(
    task: &Task,
    line: &CommandLine,
    plan: Plan,
    deployed: &Deployed,
    helm: Paused,
    note: &Note,
) -> Result<Outcome> {
    let applier = Applier {
        is_helm_paused: true,
        started_at: note.opened_at(),
        ..task.applier(deployed, line)?
    };
    Ok(applier.carry_out(plan, |plan| {
        note.write(deployed);
        helm.resume(&plan.manifest.stream)
    }))
}
