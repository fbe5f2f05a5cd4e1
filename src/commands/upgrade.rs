//! `becalm helm install`, `becalm helm upgrade` and `becalm plan`: the pipeline, with a chart as its target.
//!
//! Helm renders, and is paused in its post-renderer while the plan is made. `plan` stops there; a deploy carries out the
//! plan's steps and lets Helm go on.

use super::Task;
use super::atomic::Atomic;
use super::pipeline::Pipeline;
use super::sources::file;
use crate::apply::{Applier, Ending, Note, Outcome, Pending, Waiter, waits};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::hook::Operation;
use crate::plan::review::Expectation;
use crate::plan::{self, Plan, Target};
use crate::release::{Baseline, RevisionStatus};
use crate::replay::{Audience, Rendered, Started};

/// What `becalm helm` with this command line would do, and to what. Changes nothing.
pub fn plan<'a>(task: &'a Task, line: CommandLine) -> Result<(Plan, Pipeline<'a>)> {
    let mut pipeline = open(task, line)?;
    refuse_pending(&pipeline)?;
    let line = as_dry_run(task, pipeline.line.clone())?;
    let rendered = match pipeline.render(line, Audience::Becalm)? {
        Started::Paused(rendered, _) => rendered,
        Started::Ended(_) => return Err(Diagnostic::new("Helm rendered nothing")),
    };
    Ok((plan_render(&mut pipeline, rendered)?, pipeline))
}

/// Renders as that upgrade would, and prints and applies nothing.
fn as_dry_run(task: &Task, mut line: CommandLine) -> Result<CommandLine> {
    line.remove(&["output", "debug", "hide-secret"]);
    if !task.helm.version()?.has_server_dry_run() {
        // Helm is never let go on, and before it renders it changes nothing but CRDs.
        line.add("skip-crds", "true");
    } else if !line.is_on("dry-run") {
        line.add("dry-run", "server");
    }
    Ok(line)
}

pub(super) fn deploy(task: &Task, line: CommandLine, expectation: Expectation) -> Result<Outcome> {
    let mut pipeline = open_and_free_release(task, line)?;
    wait_for_on_change_hooks(&pipeline)?;
    let atomic = Atomic::take_from(task, &mut pipeline.line, &pipeline.baseline.history)?;
    pipeline.outwait_stuck_pods()?;
    let note = Note::open();
    let outcome = match pipeline.render(pipeline.line.clone(), Audience::User)? {
        Started::Paused(rendered, helm) => {
            let plan = plan_render(&mut pipeline, rendered)?;
            if let Err(error) = plan.check_against(expectation) {
                return Ok(Outcome::unexpected(plan, error));
            }
            if task.requests.if_changed && needs_no_revision(&plan, &pipeline.baseline) {
                drop(helm);
                return leave_as_it_is(task, &pipeline.line, plan);
            }
            let applier = Applier {
                is_helm_paused: true,
                is_atomic: atomic.is_some(),
                note,
                ..pipeline.applier()?
            };
            let mut outcome = applier.carry_out(plan, |plan| helm.resume(&plan.manifest.stream));
            if let Some(atomic) = atomic {
                atomic.undo_failure(&pipeline, &mut outcome);
            }
            outcome
        }
        Started::Ended(helm) => {
            // Helm has said why it ended. For a pending release it does not say the way out.
            let mut outcome = Outcome::of(&helm);
            outcome.errors.extend(
                pipeline
                    .store()
                    .refuse_in_progress(&pipeline.baseline.history)
                    .err(),
            );
            outcome
        }
    };

    Ok(outcome)
}

fn open<'a>(task: &'a Task, line: CommandLine) -> Result<Pipeline<'a>> {
    let mut pipeline = Pipeline::open_stored(task, line.clone(), line.release())?;
    let baseline = &mut pipeline.baseline;
    if let Some(text) = &task.requests.previous {
        if baseline.history.latest().is_none() && baseline.remembered.record.is_none() {
            baseline.remembered = file::as_remembered(&text.clone()?, &baseline.release)?;
        } else {
            let name = &baseline.release.name;
            (task.progress)(&format!(
                "--previous is not used, as release {name} has values of its own in this cluster"
            ));
        }
    }
    Ok(pipeline)
}

/// A deploy that was cut off does not keep the release pending.
pub(super) fn open_and_free_release<'a>(task: &'a Task, line: CommandLine) -> Result<Pipeline<'a>> {
    let mut pipeline = open(task, line)?;
    if pipeline.line.is_on("dry-run") {
        return Ok(pipeline);
    }
    let (store, history) = (pipeline.store(), &pipeline.baseline.history);
    if let Some(pending) = Pending::find(store, history)? {
        pending.carry_out(store, task.progress)?;
    }
    // It has been freed, or its deploy may have ended meanwhile.
    if history.is_in_progress() {
        pipeline.read_again()?;
    }
    Ok(pipeline)
}

/// All that a plan can say of a pending release is whether a deploy would free it.
fn refuse_pending(pipeline: &Pipeline) -> Result<()> {
    let (store, history) = (pipeline.store(), &pipeline.baseline.history);
    let Err(mut error) = store.refuse_in_progress(history) else {
        return Ok(());
    };
    if let Some(pending) = Pending::find(store, history)? {
        error = error.detail("Helm renders nothing for it, so there is no plan.");
        error = error.detail(pending.freeing.in_words(pending.number));
    }
    Err(error)
}

fn plan_render(pipeline: &mut Pipeline, mut rendered: Box<Rendered>) -> Result<Plan> {
    pipeline
        .store()
        .refuse_in_progress(&pipeline.baseline.history)?;
    if pipeline.line.is_on("skip-crds") && !pipeline.task.requests.upgrade_crds {
        rendered.definitions.clear();
    }
    pipeline.plan(Target::Chart(rendered))
}

/// Whether such a hook runs again depends on how its last run ends, and the render decides that.
fn wait_for_on_change_hooks(pipeline: &Pipeline) -> Result<()> {
    let Pipeline {
        task,
        line,
        cluster,
        baseline,
    } = pipeline;
    let jobs = plan::hook_runs::unfinished(
        &baseline.history,
        Operation::Upgrade,
        &task.options.settings,
    );
    if jobs.is_empty() || line.is_on("dry-run") || baseline.history.is_in_progress() {
        return Ok(());
    }
    waits::until_jobs_end(cluster, jobs, Waiter::new(line.timeout()?, task.progress))
}

/// After a failure, only a new revision takes the release out of that state.
fn needs_no_revision(plan: &Plan, baseline: &Baseline) -> bool {
    baseline.history.latest_if_deployed().is_some()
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
    outcome.warnings = plan.warnings.clone();
    outcome.ending = Ending::Skipped(plan);
    Ok(outcome)
}

/// Such as `pending-upgrade`, if the release is seen to be pending.
pub fn pending_status(task: &Task, line: &CommandLine) -> Option<RevisionStatus> {
    let status = open(task, line.clone())
        .ok()?
        .baseline
        .history
        .latest()?
        .status;
    status.is_pending().then_some(status)
}
