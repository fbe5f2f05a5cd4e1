//! A deploy that is planned before Helm starts, for `--expect` and `--upgrade-crds`.
//!
//! Helm installs CRDs and learns the cluster's kinds before it renders. So a wrong digest has to stop it, and new CRDs
//! have to be in place, before it runs at all. The deploy then plans again, as every deploy does.

use super::{Task, upgrade};
use crate::apply::{Outcome, Waiter, definitions};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{self, CommandLine};
use crate::plan::review::Expectation;
use crate::settings::Requests;

pub fn deploy(task: &Task, mut line: CommandLine) -> Result<Outcome> {
    let expected = task.requests.expect.as_deref();
    let expectation = Expectation::of(task.requests)?;
    if line.is_on("dry-run") || expected.is_none() && !task.requests.upgrade_crds {
        return upgrade::deploy(task, line, expectation);
    }
    if expected.is_none() {
        upgrade::open_and_free_release(task, line.clone())?;
    }
    let _inputs = helm::make_repeatable(task.helm, &mut line)?;
    let (plan, pipeline) = upgrade::plan(task, line.clone())?;
    if let Err(error) = plan.check_against(expectation) {
        return Ok(Outcome::unexpected(plan, error));
    }
    if !plan.refusals.is_empty() {
        return Ok(Outcome {
            code: 1,
            warnings: plan.warnings.clone(),
            errors: plan.refusals.clone(),
            ..Outcome::default()
        });
    }
    let applies_crds = !plan.steps.definitions.is_empty();
    if applies_crds {
        let waiter = Waiter::new(line.timeout()?, task.progress);
        definitions::apply(&pipeline.cluster, &plan.steps.definitions, waiter)?;
    }
    let expectation = match (&plan.review, expected) {
        (Some(review), Some(_)) if plan.changes_definitions_first() => {
            expectation.with_basis(review.basis)
        }
        _ => expectation,
    };
    let requests = &Requests {
        upgrade_crds: false,
        ..task.requests.clone()
    };
    let mut outcome = upgrade::deploy(&Task { requests, ..*task }, line, expectation)?;
    if applies_crds && outcome.code != 0 {
        outcome
            .warnings
            .push(Diagnostic::new("the CRDs were applied first, and stay so"));
    }
    Ok(outcome)
}
