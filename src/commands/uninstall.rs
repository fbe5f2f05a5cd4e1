//! `becalm helm uninstall`: the pipeline, with nothing as its target.

use super::Task;
use super::pipeline::Pipeline;
use crate::apply::Outcome;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::review::Expectation;
use crate::plan::{Plan, Target};
use crate::release::RevisionStatus;
use crate::variant::{VariantSet, clean};

/// A command line for each release. Under `--expect`, one that differs stops all of them.
pub fn one_by_one(task: &Task, line: &CommandLine) -> Result<Vec<CommandLine>> {
    let mut lines = Vec::new();
    for name in line.operands() {
        let mut own_line = line.clone();
        own_line.set_words(&["uninstall", name]);
        lines.push(own_line);
    }
    if task.requests.expect.is_some() && lines.len() > 1 {
        for line in &lines {
            if let Some(plan) = plan(task, line)? {
                require_expected(task, &plan.release.name, plan.digest())?;
            }
        }
    }
    Ok(lines)
}

/// For a release that is to be uninstalled together with others, before any of them is.
pub fn require_expected(task: &Task, release: &str, digest: Option<&str>) -> Result<()> {
    if Expectation::of(task.requests)?.allows(digest) {
        return Ok(());
    }
    let error = format!("the uninstall of release {release} is no plan that --expect names");
    let hint = format!("`becalm helm uninstall {release} --dry-run` shows it");
    Err(Diagnostic::new(error).nothing_changed().hint(hint))
}

/// Changes nothing. `None` if the release is not installed.
pub fn plan(task: &Task, line: &CommandLine) -> Result<Option<Plan>> {
    let mut pipeline = open(task, line)?;
    if !is_installed(&pipeline) {
        return Ok(None);
    }
    pipeline.plan(Target::Nothing).map(Some)
}

fn open<'a>(task: &'a Task, line: &CommandLine) -> Result<Pipeline<'a>> {
    Pipeline::open(task, line.clone(), line.operands().first().copied())
}

fn is_installed(pipeline: &Pipeline) -> bool {
    let latest = pipeline.baseline.history.latest();
    latest.is_some_and(|it| it.status != RevisionStatus::Uninstalled)
}

/// `line` names one release.
pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let mut pipeline = open(task, line)?;
    let plan = pipeline.plan(Target::Nothing)?;
    let mut outcome = pipeline.carry_out(plan, |_| task.helm.run(line))?;
    if outcome.code == 0 && !pipeline.line.is_on("dry-run") {
        clean_variants(&pipeline, &mut outcome);
    }
    Ok(outcome)
}

/// Helm has succeeded, and a user who may not look for variants must still be able to uninstall.
fn clean_variants(pipeline: &Pipeline, outcome: &mut Outcome) {
    let (cluster, release) = (&pipeline.cluster, &pipeline.baseline.release);
    let both = VariantSet {
        release,
        variant: None,
    };
    match clean::clean(cluster, both, false) {
        Ok(cleaned) => {
            if cleaned
                .deleted
                .iter()
                .any(|deleted| deleted.failure.is_some())
            {
                outcome.code = 1;
            }
            outcome.pruned.extend(cleaned.deleted);
            outcome.warnings.extend(cleaned.warnings);
        }
        Err(error) => {
            let message = format!(
                "cannot look for variants of release {}: {error}",
                release.name
            );
            let [baseline, canary] = ["baseline", "canary"].map(|variant| {
                cluster.suggest(&format!("becalm variant clean {variant} {}", release.name))
            });
            let way_out = format!("{baseline} and {canary} remove them without the release");
            outcome
                .warnings
                .push(Diagnostic::new(message).hint(way_out));
        }
    }
}
