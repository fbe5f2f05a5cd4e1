//! `becalm helm uninstall`: the pipeline, with nothing as its target.

use super::Task;
use super::pipeline::Pipeline;
use crate::apply::Outcome;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::Target;
use crate::variant::{VariantSet, clean};

/// As Helm does, it takes the releases in turn and stops at the first that fails.
pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    if line.operands().is_empty() {
        return Ok(Outcome::of(&task.helm.run(line)?));
    }
    let mut all = Outcome::default();
    for name in line.operands() {
        let mut own_line = line.clone();
        own_line.set_words(&["uninstall", name]);
        let outcome = uninstall(Pipeline::open(task, own_line, Some(name))?)?;
        all.code = outcome.code;
        all.pruned.extend(outcome.pruned);
        all.warnings.extend(outcome.warnings);
        all.errors.extend(outcome.errors);
        if all.code != 0 {
            break;
        }
    }
    Ok(all)
}

fn uninstall(mut pipeline: Pipeline) -> Result<Outcome> {
    let plan = pipeline.plan(Target::Nothing)?;
    let mut outcome = pipeline
        .applier()?
        .carry_out(plan, |_| pipeline.task.helm.run(&pipeline.line));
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
