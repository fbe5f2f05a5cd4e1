//! `becalm helm install`, `becalm helm upgrade` and `becalm plan`.
//!
//! The release is read, and Helm renders and is paused in its post-renderer. From the two come the manifest and the
//! plan. `plan` stops there; a deploy carries out the plan's steps and lets Helm go on.

use serde_json::Value;

use super::filter::filter;
use super::{Task, rollback};
use crate::apply::recovery::{self, Note};
use crate::apply::{Applier, Outcome};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::manifest;
use crate::plan::review::Expectation;
use crate::plan::{self, Draft, JobRecord, Plan, amend};
use crate::preflight;
use crate::release::{Before, Deployed, Release};
use crate::replay::{self, Paused, Rendered, Started};

/// What `becalm helm` with this command line would do, and to what. Changes nothing.
pub fn plan(task: &Task, line: CommandLine) -> Result<(Plan, Deployed)> {
    let deployed = read_release(task, &line)?;
    let rendered = replay::dry_run(task.request(), line.clone(), &Before::in_cluster(&deployed))?;
    make_plan(task, &line, rendered, deployed)
}

pub(super) fn deploy(task: &Task, line: CommandLine, expectation: Expectation) -> Result<Outcome> {
    if !line.is_on("dry-run") {
        recovery::free_release(task.helm, &line, task.progress)?;
    }
    let note = Note::open();
    let deployed = read_release(task, &line)?;
    let outcome = match replay::start(task.request(), line.clone(), &Before::in_cluster(&deployed))?
    {
        Started::Paused(rendered, helm) => {
            let (plan, deployed) = make_plan(task, &line, *rendered, deployed)?;
            if let Err(error) = expectation.check(plan.review.as_ref()) {
                return Ok(Outcome::unexpected(plan, error));
            }
            apply(task, &line, plan, &deployed, helm, &note)?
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
    let filtered = filter(task, rendered, &Before::in_cluster(&deployed))?;
    let objects = manifest::objects(&filtered.stream)?;
    let mut warnings = check_requests(task, &objects, &deployed.release)?;

    let job_record = JobRecord::needed_by(&objects, &deployed.release);
    let deployed = deployed.fetch(objects.iter().chain(&job_record))?;
    let (autoscalers, unseen) = preflight::autoscalers(&deployed, &objects, &filtered)?;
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
    let plan = plan::decide(
        draft,
        &facts,
        snapshot,
        &task.options.settings,
        task.requests,
    );
    Ok((preflight::guard_claims(&deployed, plan)?, deployed))
}

/// Refuses an option that names nothing, or gives it as a warning where it may be meant for another release.
fn check_requests(task: &Task, objects: &[Value], release: &Release) -> Result<Vec<Diagnostic>> {
    let mut complaints = Vec::new();
    for request in task.requests.unmatched(objects) {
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
        ..task.applier(deployed, line)?
    };
    let has_taken_steps = plan.steps.precede_helm() && !applier.is_dry_run;
    let mut outcome = applier.carry_out(plan, |plan| {
        note.write(deployed);
        helm.resume(&plan.manifest.stream)
    });
    let is_atomic = line.is_on("atomic") || line.is_on("rollback-on-failure");
    let has_only_helm_failed = outcome.code != 0 && outcome.errors.is_empty();
    if is_atomic && has_taken_steps && has_only_helm_failed {
        outcome
            .errors
            .extend(rollback::finish_atomic(task, line, deployed).err());
    }
    Ok(outcome)
}
