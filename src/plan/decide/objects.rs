//! Decides, object by object, what a deploy does.

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::pods::stuck;
use super::situation::Situation;
use super::{claims, jobs, refusal, restarts};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, claim, immutable, placeholder, pod, readiness};
use crate::plan::model::answers::{Doubt, DryRun};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::{Edit, Patch};
use crate::plan::update::strategy;
use crate::yaml::path::items;

/// The garbage collector's finalizers, which it removes in good time. Any other may stay for ever.
const PASSING_FINALIZERS: [&str; 2] = ["orphan", "foregroundDeletion"];

pub(super) fn decide(situation: &Situation, decisions: &mut Decisions) {
    for wanted in situation.manifest.without_hooks() {
        let Some(mut change) = change(wanted, situation, decisions) else {
            continue;
        };
        change.is_drift = is_drift(&change, wanted, situation);
        if change.runs && placeholder::is_placeholder(wanted) {
            change.runs = false;
            change.reasons = vec![ChangeReason::NotRunOnRollback];
        }
        decisions
            .warnings
            .extend(restarts::warn_of_on_delete(wanted, &change));
        decisions.changes.push(change);
    }
}

/// Has the pods deleted that keep a StatefulSet from rolling out.
pub(super) fn free_stateful_sets(situation: &Situation, decisions: &mut Decisions) {
    for wanted in situation.manifest.without_hooks() {
        let id = situation.release.id(wanted);
        let (Some(pods), Some(live)) = (
            situation.facts.stateful_pods.get(&id),
            situation.live.get(&id),
        ) else {
            continue;
        };
        let restarts =
            |change: &Change| change.id == id && restarts::touches_pods(wanted, &change.fields);
        match pods {
            Ok(pods) => {
                let stuck = stuck::find(live, pods.clone(), decisions.changes.iter().any(restarts));
                decisions.stuck_pods.extend(stuck);
            }
            Err(words) => {
                let warning =
                    format!("{id} is not ready, and may be stuck on a pod that becalm cannot see");
                decisions.warn(Diagnostic::new(warning).detail(words));
            }
        }
    }
}

/// `None` if the object stays as it is.
fn change(wanted: &Value, situation: &Situation, decisions: &mut Decisions) -> Option<Change> {
    let id = situation.release.id(wanted);
    let live = situation.live.get(&id);
    let dry_run = situation.facts.dry_runs.get(&id);
    if let Some(live) = live
        && let Some(refused) = refusal::of_foreign_object(wanted, live, situation, decisions)
    {
        return Some(refused);
    }
    let mut change = match (live, situation.stored.get(&id), dry_run) {
        (_, _, Some(DryRun::Refused(rejection))) => {
            return Some(refusal::of_rejected_object(
                wanted, live, rejection, situation, decisions,
            ));
        }
        (Some(live), _, _) => match recreate(wanted, live, situation, decisions) {
            Some(change) => change,
            None => update(wanted, live, dry_run, situation, decisions)?,
        },
        // The user may not read the live object, so the stored one stands in for it.
        (None, Some(stored), Some(DryRun::Unchecked(_))) => {
            update(wanted, stored, dry_run, situation, decisions)?
        }
        (None, _, _) => create(wanted, situation),
    };
    if let Some(DryRun::Unchecked(doubt)) = dry_run {
        let words = situation.redactor.apply(&doubt.to_string());
        change.reasons.push(match doubt {
            Doubt::Forbidden(_) => ChangeReason::Forbidden(words),
            _ => ChangeReason::Unchecked(words),
        });
    }
    Some(change)
}

fn is_drift(change: &Change, wanted: &Value, situation: &Situation) -> bool {
    let Some(stored) = situation.stored.get(&change.id) else {
        return false;
    };
    matches!(change.action, Action::Create | Action::Update)
        && !situation.requests.reruns(wanted)
        && !(situation.manifest.needed_restarts).contains_key(&situation.release.base_id(wanted))
        && !situation.requests.rotates_part_of(wanted)
        && situation.compare(stored, wanted).is_empty()
}

fn create(wanted: &Value, situation: &Situation) -> Change {
    let mut change = Change::new(situation.release.id(wanted), Action::Create);
    change.runs = wanted.known_kind() == Kind::Job;
    match situation.baseline.predecessor(wanted) {
        Some(old) if old.name() != wanted.name() => {
            change.fields = situation.compare(old, wanted);
            change.restarts = !change.runs && !pod::templates(wanted).is_empty();
            change.reasons = restarts::reasons(wanted, &change.fields, situation);
            change.because(ChangeReason::NewVersionOf(old.id()))
        }
        Some(_) => change.because(ChangeReason::Missing),
        None => change,
    }
}

/// For a live object that has to be made anew although the server would accept its update.
fn recreate(
    wanted: &Value,
    live: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<Change> {
    if !situation.release.owns(live) {
        return None;
    }
    if !live.is_terminating() {
        return jobs::run_again(wanted, live, situation, decisions);
    }
    if claim::is_claim(live) {
        return Some(claims::of_terminating(live, situation, decisions));
    }
    let id = situation.release.id(wanted);
    if !goes_soon(live) {
        let warning = format!("{id} is being deleted, and Helm updates it as it is");
        decisions.warn(Diagnostic::new(warning));
        return None;
    }
    decisions.delete(live, PropagationPolicy::Background);
    let mut change = Change::new(id, Action::Recreate).because(ChangeReason::BeingDeleted);
    change.runs = wanted.known_kind() == Kind::Job;
    Some(change)
}

fn goes_soon(terminating: &Value) -> bool {
    let is_passing = |finalizer: &Value| {
        PASSING_FINALIZERS
            .iter()
            .any(|passing| finalizer == passing)
    };
    !immutable::is_never_deleted(terminating)
        && items(&terminating.metadata()["finalizers"]).all(is_passing)
}

fn update(
    wanted: &Value,
    live: &Value,
    dry_run: Option<&DryRun>,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<Change> {
    if live.is_retired() {
        decisions.patch(live, Patch::Revive);
    }
    let id = situation.release.id(wanted);
    // An object gets no dry run if it is sure not to change.
    let fields = match dry_run? {
        DryRun::Accepted { result, contested } => {
            if !contested.is_empty() {
                decisions.edits.push(Edit::Disown {
                    live: live.clone(),
                    fields: contested.clone(),
                });
            }
            if let Some(path) = strategy::to_switch(wanted, live, situation.intent.method) {
                decisions.edits.push(Edit::SwitchStrategy {
                    live: live.clone(),
                    strategy: path.get(wanted).clone(),
                    path,
                });
            }
            let correction = situation.facts.corrections.get(&id);
            if let Some(patch) = correction.and_then(|it| it.restoration.clone()) {
                decisions.patch(live, Patch::Restore(patch));
            }
            claims::guard_scaling(live, result, situation, decisions);
            situation.compare(live, result)
        }
        _ => situation.compare(situation.stored.get(&id)?, wanted),
    };
    if fields.is_empty() {
        return None;
    }
    let mut change = Change::new(id, Action::Update);
    if restarts::touches_pods(wanted, &fields) {
        change.restarts = readiness::replaces_pods(wanted);
        change.reasons = restarts::reasons(wanted, &fields, situation);
    }
    change.fields = fields;
    Some(change)
}
