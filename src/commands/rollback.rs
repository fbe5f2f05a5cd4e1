//! `becalm helm rollback`: the pipeline, with an earlier revision as its target.

use super::Task;
use super::pipeline::Pipeline;
use crate::apply::Outcome;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::plan::Target;
use crate::release::Revision;

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let mut pipeline = Pipeline::open(task, line.clone(), line.operands().first().copied())?;
    let Some(revision) = revision_to_restore(&pipeline)? else {
        // Helm itself says that there is no such revision.
        return Ok(Outcome::of(&task.helm.run(line)?));
    };
    pipeline.outwait_stuck_pods()?;
    // Whether an old Job is still there decides what stands in for it.
    pipeline
        .baseline
        .fetch(&pipeline.cluster, &revision.objects)?;
    let plan = pipeline.plan(Target::Revision(revision.into()))?;
    if plan.refusals.is_empty() && !line.is_on("dry-run") {
        for job in plan.changes.iter().filter(|change| change.runs) {
            (task.progress)(&format!("{} will run again", job.id));
        }
    }
    pipeline.carry_out(plan, |_| task.helm.run_tethered(&pipeline.line))
}

/// As in Helm, no number or 0 stands for the revision before the latest.
fn revision_to_restore(pipeline: &Pipeline) -> Result<Option<Revision>> {
    let stated = pipeline
        .line
        .operands()
        .get(1)
        .unwrap_or(&"0")
        .parse::<u64>();
    let number = match (stated, pipeline.baseline.history.latest()) {
        (Ok(0), Some(latest)) if latest.number > 1 => latest.number - 1,
        (Ok(number @ 1..), Some(_)) => number,
        _ => return Ok(None),
    };
    pipeline.store().revision(number)
}
