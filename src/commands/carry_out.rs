//! Carries out a plan: its steps, then Helm's part, then what follows a success or a failure.

use std::process::Output;

use serde_json::Value;

use super::prepare::Prepared;
use super::steps::Steps;
use super::wait::Waiter;
use super::{Task, finished, prune, rollback};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, process};
use crate::k8s::Object;
use crate::plan::Plan;
use crate::release::Deployed;

/// How a command that Helm ran has ended.
#[derive(Default)]
pub struct Outcome {
    pub code: u8,
    /// What was done, if Helm succeeded.
    pub plan: Option<Plan>,
    pub pruned: Vec<prune::Pruned>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

impl Outcome {
    /// With Helm's exit status, and nothing more to say.
    pub fn of(helm: &Output) -> Self {
        Self {
            code: process::exit_code(helm.status),
            ..Self::default()
        }
    }

    fn failed(errors: Vec<Diagnostic>) -> Self {
        Self {
            code: 1,
            errors,
            ..Self::default()
        }
    }
}

/// `apply` is Helm's part.
pub(super) fn carry_out(
    task: &Task,
    line: &CommandLine,
    prepared: Prepared,
    apply: impl FnOnce(&Deployed, &str) -> Result<Output>,
) -> Result<Outcome> {
    let Prepared {
        site,
        stream,
        objects,
        mut plan,
        skipped,
    } = prepared;
    let warnings = std::mem::take(&mut plan.warnings);
    if !plan.refusals.is_empty() {
        return Ok(Outcome {
            warnings,
            ..Outcome::failed(plan.refusals)
        });
    }
    let (timeout, dry_run) = (line.timeout()?, line.is_on("dry-run"));
    let mut steps = Steps::new(&site.cluster);
    let ready = steps.run(
        if dry_run { &[] } else { &plan.steps },
        timeout,
        task.progress,
    );
    let applied = ready.and_then(|()| apply(&site, &stream));
    let mut outcome = Outcome {
        warnings,
        ..applied.map_or_else(
            |error| Outcome::failed(vec![error]),
            |helm| Outcome::of(&helm),
        )
    };
    if outcome.code != 0 {
        outcome.errors.extend(steps.undo(task.progress));
        let rolls_back = line.is_on("atomic") || line.is_on("rollback-on-failure");
        if rolls_back && !plan.steps.is_empty() && outcome.errors.is_empty() {
            outcome
                .errors
                .extend(rollback::finish_atomic(task, line, &site).err());
        }
        return Ok(outcome);
    }
    if !dry_run {
        let manifest: Vec<&Value> = objects.iter().filter(|object| !object.is_hook()).collect();
        match prune::after_deploy(
            &site,
            &manifest,
            &task.options.settings,
            Waiter::new(timeout, task.progress),
        ) {
            Ok(pruned) => outcome.pruned = pruned,
            Err(error) => (outcome.code, outcome.errors) = (1, vec![error]),
        }
        let expiring: Vec<&Value> = manifest
            .into_iter()
            .filter(|job| finished::expires(job))
            .collect();
        if let Err(failure) =
            finished::record(&site, &skipped, &expiring, |job| task.requests.reruns(job))
        {
            outcome.warnings.push(Diagnostic::new(format!(
                "cannot record the Jobs that succeeded: {failure}"
            )));
        }
    }
    Ok(Outcome {
        plan: Some(plan),
        ..outcome
    })
}
