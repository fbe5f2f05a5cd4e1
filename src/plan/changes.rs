//! Decides, object by object, what a deploy does.

use serde_json::Value;

use super::prune::{self, Users};
use super::{
    Action, Change, FieldChange, Plan, Situation, Step, Verdict, diff, generations, remedy,
    restarts,
};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, pod};

pub fn decide(situation: &Situation) -> Plan {
    let mut plan = Plan {
        release: situation.release.clone(),
        ..Plan::default()
    };
    for object in situation.manifest() {
        let change = change(object, situation, &mut plan);
        plan.changes.extend(change);
    }
    removals(situation, &mut plan);
    leftovers(situation, &mut plan);
    plan
}

/// The objects that leave the manifest.
fn removals(situation: &Situation, plan: &mut Plan) {
    let current = situation.current;
    let leaving = situation
        .stored
        .keys()
        .filter(|id| current.get(id).is_none())
        .filter_map(|id| situation.live.get(id));
    let mut leaving: Vec<&Value> = leaving.collect();
    leaving.sort_by_cached_key(|live| live.id());
    // An old Job or Deployment that is between two pods needs its config as much as a pod does.
    let old_workloads = situation
        .neighbours
        .iter()
        .filter(|live| current.has_outlived(live));
    let users = Users::new(situation.pods.iter().flatten().chain(old_workloads));
    for live in leaving {
        if prune::stays_by_choice(live) {
            generations::outlast_kept(live, situation, plan);
        } else {
            let change = generations::remove(live, &users, situation, plan);
            plan.changes.push(change);
        }
    }
}

/// The objects of older generations that are in no stored manifest.
fn leftovers(situation: &Situation, plan: &mut Plan) {
    let Situation {
        current,
        neighbours,
        pods,
        settings,
        ..
    } = situation;
    let is_leftover = |live: &Value| !situation.stored.contains_key(&situation.release.id(live));
    for live in neighbours
        .iter()
        .filter(|live| is_leftover(live) && current.is_running_stale_job(live))
    {
        let change = generations::settle_leftover(live, situation, plan);
        plan.changes.extend(change);
    }
    // Those that leave the manifest now count among the Jobs to keep.
    for stale in prune::stale(
        neighbours.iter(),
        current,
        pods.as_deref(),
        settings,
        |_| true,
    ) {
        if is_leftover(stale.live) && !current.is_running_stale_job(stale.live) {
            plan.changes.push(
                Change::new(stale.live.id(), Action::Delete)
                    .because(format!("pruned: {}", stale.reason)),
            );
        }
    }
}

pub(super) fn compare(before: &Value, after: &Value, situation: &Situation) -> Vec<FieldChange> {
    diff::fields(before, after, situation.settings, situation.mask)
}

fn change(object: &Value, situation: &Situation, plan: &mut Plan) -> Option<Change> {
    let id = situation.release.id(object);
    let (stored, verdict) = (
        situation.stored.get(&id).copied(),
        situation.verdicts.get(&id),
    );
    let mut change = match (situation.live.get(&id), verdict) {
        (Some(live), _)
            if stored.is_none() && !situation.release.owns(live) && !situation.takes_ownership =>
        {
            let refusal = format!(
                "{id} already exists and does not belong to release {}",
                situation.release.name
            );
            plan.refusals
                .push(Diagnostic::new(refusal).hint("`--take-ownership` adopts it"));
            return Some(
                Change::new(id, Action::Refused).because("it exists and is not this release's"),
            );
        }
        (live, Some(Verdict::Refused(rejection))) => {
            return Some(remedy::apply(object, live, rejection, situation, plan));
        }
        (Some(live), _) => match generations::start_afresh(object, live, situation, plan) {
            Some(change) => change,
            None => update(object, stored, live, verdict, situation, plan)?,
        },
        // The user may not read the live object.
        (None, Some(Verdict::Unchecked(_))) if stored.is_some() => {
            update(object, stored, stored?, verdict, situation, plan)?
        }
        (None, _) => create(object, situation),
    };
    if let Some(Verdict::Unchecked(reason)) = verdict {
        change
            .reasons
            .push(format!("unchecked: {}", reason.summary(situation.mask)));
    }
    Some(change)
}

fn create(object: &Value, situation: &Situation) -> Change {
    let mut change = Change::new(situation.release.id(object), Action::Create);
    change.runs = object.known_kind() == Kind::Job;
    match situation.predecessor(object) {
        Some(old) if old.name() != object.name() => {
            change.fields = compare(old, object, situation);
            change.restarts = !change.runs && !pod::templates(object).is_empty();
            change.reasons = restarts::reasons(object, &change.fields, situation);
            change.because(format!("a new version of {}", old.id()))
        }
        Some(_) => change.because("it is missing from the cluster"),
        None => change,
    }
}

fn update(
    object: &Value,
    stored: Option<&Value>,
    live: &Value,
    verdict: Option<&Verdict>,
    situation: &Situation,
    plan: &mut Plan,
) -> Option<Change> {
    generations::revive(live, plan);
    let fields = match verdict? {
        Verdict::Accepted { result, contested } => {
            plan.steps
                .extend((!contested.is_empty()).then(|| Step::Disown {
                    live: live.clone(),
                    fields: contested.clone(),
                }));
            compare(live, result, situation)
        }
        _ => compare(stored.unwrap_or(object), object, situation),
    };
    if fields.is_empty() {
        return None;
    }
    let mut change = Change {
        fields,
        ..Change::new(situation.release.id(object), Action::Update)
    };
    if restarts::touches_pods(object, &change.fields) {
        change.restarts = restarts::replaces_pods(object);
        change.reasons = restarts::reasons(object, &change.fields, situation);
    }
    Some(change)
}
