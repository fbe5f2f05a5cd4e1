//! `becalm helm rollback`: the stages of an upgrade, around a manifest that Helm already has.

use super::Task;
use crate::apply::Outcome;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::plan::rollback::Substitution;
use crate::plan::{self, Draft, amend};
use crate::preflight;
use crate::release::history::{self, Revision};
use crate::release::{Before, Deployed};

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let name = line.operands().first().copied();
    let deployed = Deployed::open(task.helm, line, name)?.fetch_stored()?;
    let Some(mut revision) = revision_to_restore(task, line, &deployed)? else {
        // Helm itself says that there is no such revision.
        return Ok(Outcome::of(&task.helm.run(line)?));
    };
    let deployed = deployed.fetch(&revision.objects)?;
    let intent = preflight::intent(line, task.is_helm_3()?, Some(&revision));
    let (before, settings) = (Before::in_cluster(&deployed), &task.options.settings);
    let substitution = Substitution::spare_jobs(
        &mut revision,
        &before,
        deployed.snapshot(),
        settings,
        task.requests,
    );
    let draft = Draft::of_revision(revision.objects.clone(), intent, &before);
    let (autoscalers, unseen) =
        preflight::autoscalers(&deployed, &revision.objects, &draft.predecessors)?;
    let draft = draft
        .with_live_values(&autoscalers, deployed.snapshot(), task.options)?
        .warning_of(Vec::from_iter(unseen));
    let facts = preflight::facts(&deployed, &draft, task.requests)?;
    let (draft, facts) =
        amend::after_dry_runs(draft, facts, deployed.snapshot(), settings, task.requests)?;
    let substitution = Substitution::with_edits(substitution, &revision, &draft.manifest.objects);
    let mut plan = plan::decide(
        draft,
        &facts,
        deployed.snapshot(),
        &task.options.settings,
        task.requests,
    );
    if let Some(substitution) = &substitution {
        plan.warnings.extend(substitution.doubts(&revision));
    }
    plan::hook_runs::note_substitution(&mut plan, substitution);
    preflight::add_obstacles(&deployed, &mut plan, intent.operation, settings)?;
    let plan = preflight::guard_claims(&deployed, plan)?;
    if plan.refusals.is_empty() {
        for job in plan.changes.iter().filter(|change| change.runs) {
            (task.progress)(&format!("{} will run again", job.id));
        }
    }
    Ok(task
        .applier(&deployed, line)?
        .carry_out(plan, |_| task.helm.run_tethered(line)))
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
