//! Decides the plan, from a manifest, the cluster's facts and the baseline. Nothing in here does any I/O.
//!
//! | Question | File |
//! |---|---|
//! | What happens to an object of the manifest? | `objects.rs` |
//! | Why is a Job deleted, waited for or run again? | `jobs.rs` |
//! | Why is an update refused, or an object recreated? | `refusal/` |
//! | Which hooks run, and which are in the way? | `hooks/` |
//! | Why does a claim stay? | `claims/` |
//! | Why does a CRD change, or stop the deploy? | `definitions.rs` |
//! | Why does a workload restart? | `restarts.rs` |
//! | Why is a pending release freed, or not? | `recovery.rs` |
//! | Why will a pod not run, or why is one deleted? | `pods/` |
//! | Why does an object that leaves the manifest stay, and until when? | `removal.rs` |
//! | Why is a field folded away, or called drift? | `describe.rs`, `drift.rs` |

mod claims;
pub mod definitions;
mod describe;
mod drift;
mod helm_faults;
pub mod hooks;
pub mod jobs;
mod objects;
pub mod pods;
pub mod recovery;
pub mod refusal;
mod removal;
pub mod restarts;
mod situation;

use super::guard::{Sides, memory, values, volumes};
use super::manifest::{amend, needed_restarts};
use super::model::change::Decisions;
use super::model::prune::Pruning;
use super::model::review::Review;
use super::model::steps::Declaration;
use super::{Action, Change, Correction, Decided, Facts, Inputs, Manifest, Plan, Steps};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::hook::Operation;
use crate::release::Baseline;
use crate::release::expired_jobs::JobRecord;
use crate::replay::Generated;
use claims::unseen_claims;
use hooks::{hook_runs, left_hooks};
use situation::Situation;

/// `baseline` must have the live version of each wanted and each stored object.
pub fn decide(
    inputs: Inputs,
    mut manifest: Manifest,
    mut facts: Facts,
    baseline: &Baseline,
) -> Result<Plan> {
    // In this order: a template that loses its new hash must not be given another mark in its place.
    needed_restarts::follow_config_put_back(inputs, &mut manifest, &mut facts, baseline)?;
    amend::after_dry_runs(inputs, &mut manifest, &mut facts, baseline)?;
    let situation = Situation::new(inputs, &manifest, &facts, baseline);
    let mut decisions = Decisions {
        hooks: hooks::decide(&situation),
        ..Decisions::default()
    };
    let sides = Sides::new(baseline, &manifest.objects);
    guard(&situation, &sides, &mut decisions);
    let mut steps = match inputs.intent.operation {
        Operation::Uninstall => uninstall(&situation, &mut decisions),
        _ => deploy(&situation, &mut decisions),
    };

    steps.remembering = memory::decide(&sides, &facts.claims, &decisions.changes, inputs.requests)?;
    if let Some(revisions) = &facts.revisions {
        steps.recoveries = recovery::of_edits(revisions);
        // All else that the plan objects to may only follow from that.
        if let Err(moved) = (baseline.history).refuse_if_moved(&baseline.release.name, revisions) {
            decisions.refusals = vec![moved.nothing_changed()];
        }
    }
    if !decisions.refusals.is_empty() {
        steps = Steps::default();
    }

    describe::describe(&situation, &mut decisions);

    let mut generated = manifest.generated.clone();
    if decisions.refusals.is_empty() && !inputs.requests.abandon.is_empty() {
        let (secrets, namespace) = (&manifest.secret_fields, &baseline.release.namespace);
        values::mark_abandoned(&mut generated, &sides, secrets, &facts, namespace);
    }

    let mut warnings = std::mem::take(&mut decisions.warnings);
    // A deploy that is refused replaces no value.
    let mut moot = Vec::new();
    if !decisions.refusals.is_empty() {
        moot.extend(manifest.generated.iter().filter_map(Generated::warning));
    }
    for warning in manifest.warnings.iter().filter(|it| !moot.contains(it)) {
        // It may quote Helm.
        warnings.push(Diagnostic::new(
            situation.redactor.apply(&warning.to_string()),
        ));
    }
    warnings.extend(facts.warnings.iter().cloned());
    for change in &decisions.changes {
        let reasons = change.reasons_in_words();
        tracing::debug!(object = %change.id, action = ?change.action, ?reasons, "planned");
    }
    let review = manifest
        .render_digest
        .map(|render| Review::new(render, baseline, &inputs.options.hash_key, &decisions));
    Ok(Plan::new(Decided {
        operation: inputs.intent.operation,
        release: baseline.release.clone(),
        revision: baseline.history.next_number(),
        deployed_chart: situation.deployed_chart(),
        on_change_hooks: hook_runs::on_change(&situation),
        redactor: situation.redactor,
        changes: decisions.changes,
        hooks: decisions.hooks,
        steps,
        review,
        generated,
        held: std::mem::take(&mut manifest.held),
        manifest,
        warnings,
        refusals: decisions.refusals,
    }))
}

fn guard(situation: &Situation, sides: &Sides, decisions: &mut Decisions) {
    let Situation {
        manifest,
        facts,
        requests,
        ..
    } = situation;
    decisions.refusals.extend(values::refusal(
        sides,
        &manifest.secret_fields,
        facts,
        requests,
    ));
    let volumes = match situation.intent.operation {
        Operation::Uninstall => None,
        Operation::Rollback => volumes::refusal(
            &volumes::sides_of_rollback(situation.baseline, &manifest.objects),
            &facts.claims,
            requests,
        ),
        Operation::Install | Operation::Upgrade => volumes::refusal(sides, &facts.claims, requests),
    };
    decisions.refusals.extend(volumes);
}

/// An install, an upgrade or a rollback.
fn deploy(situation: &Situation, decisions: &mut Decisions) -> Steps {
    let Situation {
        manifest, baseline, ..
    } = situation;
    helm_faults::refuse(situation, decisions);
    let definitions = definitions::decide(situation, decisions);
    objects::decide(situation, decisions);
    removal::decide_leaving(situation, decisions);
    claims::guard_hooks(situation, decisions);
    let pruning = removal::decide_pruning(situation, decisions);
    let leftovers = removal::decide_leftovers(situation, decisions);
    hook_runs::decide(situation, decisions);
    left_hooks::clear(situation, decisions);
    pods::admission::decide(situation, decisions);
    pods::needs::warn(situation, decisions);
    objects::free_stateful_sets(situation, decisions);
    unseen_claims::spare(situation, decisions);
    Steps {
        recoveries: Vec::new(),
        definitions,
        waits: std::mem::take(&mut decisions.waits),
        edits: std::mem::take(&mut decisions.edits),
        declaration: Declaration::needed_for(&manifest.objects, &situation.intent, baseline),
        substitution: manifest.substitution.clone().filter(|it| !it.is_empty()),
        corrections: corrections(situation, &decisions.changes),
        stuck_pods: std::mem::take(&mut decisions.stuck_pods),
        leftovers,
        remembering: Default::default(),
        pruning,
        job_record: JobRecord::plan(
            &manifest.objects,
            &manifest.expired_jobs,
            baseline,
            situation.requests,
        ),
    }
}

fn uninstall(situation: &Situation, decisions: &mut Decisions) -> Steps {
    removal::decide_uninstalled(situation, decisions);
    left_hooks::clear(situation, decisions);
    Steps {
        waits: std::mem::take(&mut decisions.waits),
        edits: std::mem::take(&mut decisions.edits),
        pruning: Pruning::of_uninstall(&situation.facts.generations, situation.release),
        job_record: JobRecord::emptied(situation.baseline),
        ..Steps::default()
    }
}

/// In the order of the manifest. An object that is made anew needs none.
fn corrections(situation: &Situation, changes: &[Change]) -> Vec<Correction> {
    let mut corrections = Vec::new();
    for object in situation.manifest.without_hooks() {
        let id = situation.release.id(object);
        let is_recreated = |change: &Change| change.id == id && change.action == Action::Recreate;
        if let Some(correction) = situation.facts.corrections.get(&id)
            && !changes.iter().any(is_recreated)
        {
            corrections.push(correction.clone());
        }
    }
    corrections
}
