//! `becalm helm rollback`: the stages of an upgrade, around a manifest that Helm already has.

use super::Task;
use crate::apply::Outcome;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::{self, Draft};
use crate::preflight;
use crate::release::history::{self, History, Revision};
use crate::release::{Before, Deployed};
use crate::settings::Requests;

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let name = line.operands().first().copied();
    let deployed = Deployed::open(task.helm, line, name)?.fetch_stored()?;
    let Some(revision) = revision_to_restore(task, line, &deployed)? else {
        // Helm itself says that there is no such revision.
        return Ok(Outcome::of(&task.helm.run(line)?));
    };
    let deployed = deployed.fetch(&revision.objects)?;
    let intent = preflight::intent(line, task.is_helm_3()?, Some(&revision));
    let draft = Draft::of_revision(revision.objects, intent, &Before::in_cluster(&deployed));
    let facts = preflight::facts(&deployed, &draft, task.requests)?;
    let plan = plan::decide(
        draft,
        &facts,
        deployed.snapshot(),
        &task.options.settings,
        task.requests,
    );
    let plan = preflight::guard_claims(&deployed, plan)?;
    if plan.refusals.is_empty() {
        for job in plan.changes.iter().filter(|change| change.runs) {
            (task.progress)(&format!("{} will run again", job.id));
        }
    }
    Ok(task
        .applier(&deployed, line)?
        .carry_out(plan, |_| task.helm.run(line)))
}

/// As in Helm, no number or 0 stands for the revision before the latest.
fn revision_to_restore(
    task: &Task,
    line: &CommandLine,
    deployed: &Deployed,
) -> Result<Option<Revision>> {
    let stated = line.operands().get(1).unwrap_or(&"0").parse::<u64>();
    let number = match (stated, deployed.history.latest()) {
        (Ok(0), Some(latest)) if latest.number > 1 => latest.number - 1,
        (Ok(number @ 1..), Some(_)) => number,
        _ => return Ok(None),
    };
    history::revision(task.helm, line, &deployed.release.name, Some(number))
}

/// Rolls back after a failure under `--atomic`, if Helm could not: its own rollback trips over an object that becalm
/// replaced or kept serving. `deployed` is the release as it was before the failed upgrade.
pub(super) fn finish_atomic(task: &Task, line: &CommandLine, deployed: &Deployed) -> Result<()> {
    let name = &deployed.release.name;
    let history = History::read(task.helm, line, &deployed.cluster, name)?;
    let has_failed = history
        .latest()
        .is_some_and(|latest| latest.status == "failed");
    let number = match deployed.history.current() {
        Some(current) if has_failed => current.number,
        _ => return Ok(()),
    };
    let mut rollback = line.on_same_cluster(&["rollback", name, &number.to_string()]);
    if let Some(timeout) = line.value("timeout") {
        rollback.add("timeout", timeout);
    }
    let requests = &Requests {
        recreate: task.requests.recreate.clone(),
        ..Requests::default()
    };
    let outcome = run(&Task { requests, ..*task }, &rollback)?;
    if outcome.code == 0 {
        return Ok(());
    }
    let error = outcome.errors.into_iter().next();
    Err(error.unwrap_or_else(|| {
        Diagnostic::new(format!("cannot roll {name} back to revision {number}"))
    }))
}
