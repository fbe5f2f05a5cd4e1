//! What happens to one generation of a Job, Deployment or config when another takes its place.

use serde_json::{Value, json};

use super::prune::{self, Users};
use super::{Action, Change, Plan, Situation, Step, is_terminating};
use crate::diagnostic::Diagnostic;
use crate::k8s::job::{self, State};
use crate::k8s::{Kind, Object, immutable, marks, pod};
use crate::settings::Rollout;
use crate::yaml::path::items;

/// Reasons for which a container waits that waiting does not mend.
const STUCK: [&str; 8] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
];

/// The garbage collector's finalizers, which it removes in good time. Any other may stay for ever.
const PASSING_FINALIZERS: [&str; 2] = ["orphan", "foregroundDeletion"];

/// Whether a Job with these pods is getting nowhere: each is crashing or cannot start.
pub fn is_stuck(job: &Value, pods: &[&Value]) -> bool {
    let is_stuck = |pod: &&Value| {
        let status = &pod["status"];
        let mut containers =
            items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
        status["phase"] == "Failed"
            || items(&status["conditions"]).any(|condition| condition["reason"] == "Unschedulable")
            || containers
                .any(|container| STUCK.contains(&container["state"]["waiting"].text("reason")))
    };
    let (succeeded, unfinished): (Vec<&Value>, Vec<&Value>) = pods
        .iter()
        .partition(|pod| pod["status"]["phase"] == "Succeeded");
    // Between two of its pods, a Job that is getting on may have nothing else but an earlier failure.
    let last_success = succeeded.into_iter().map(created).max();
    let is_made_good =
        |pod: &&Value| pod["status"]["phase"] == "Failed" && Some(created(pod)) <= last_success;
    job["spec"]["suspend"] == true
        || unfinished.iter().all(is_stuck) && !unfinished.iter().all(is_made_good)
}

fn created(live: &Value) -> &str {
    live.metadata().text("creationTimestamp")
}

fn delete(live: &Value, plan: &mut Plan) {
    // A Job's pods must be gone before its successor's start.
    let has_pods = live.known_kind() == Kind::Job
        && (job::state(live) != State::Succeeded || live["status"]["active"].as_u64() > Some(0));
    plan.steps.push(Step::delete(
        live,
        if has_pods { "Foreground" } else { "Background" },
    ));
}

/// A merge patch that marks an object as retired, or takes the marks off.
fn retirement(is_retired: bool) -> Value {
    let (policy, retired) = (is_retired.then_some("keep"), is_retired.then_some("true"));
    json!({"metadata": {"annotations": {marks::RESOURCE_POLICY: policy, marks::RETIRED: retired}}})
}

/// Has Helm leave the object in the cluster, for prune to remove later.
fn retire(live: &Value, plan: &mut Plan) {
    plan.steps.push(Step::Patch {
        live: live.clone(),
        patch: retirement(true),
        undo: Some(retirement(false)),
    });
}

/// Takes back into the release an object that was retired.
pub(super) fn revive(live: &Value, plan: &mut Plan) {
    if live.annotation(marks::RETIRED).is_some() {
        let mut patch = retirement(false);
        patch["metadata"]["ownerReferences"] = Value::Null;
        plan.steps.push(Step::Patch {
            live: live.clone(),
            patch,
            undo: None,
        });
    }
}

/// Deletes a live object that the manifest wants, where it has to be made anew: a Job that is to run again, above all.
pub(super) fn start_afresh(
    object: &Value,
    live: &Value,
    situation: &Situation,
    plan: &mut Plan,
) -> Option<Change> {
    let id = situation.release.id(object);
    let is_job = object.known_kind() == Kind::Job;
    let was_given = situation.stored.contains_key(&id)
        || situation
            .predecessor(object)
            .is_some_and(|old| old.name() == object.name());
    let state = job::state(live);
    let reason = match state {
        _ if !situation.release.owns(live) => return None,
        _ if is_terminating(live) && goes_soon(live) => "it is being deleted",
        _ if is_terminating(live) => {
            plan.warnings.push(Diagnostic::new(format!(
                "{id} is being deleted, and Helm updates it as it is"
            )));
            return None;
        }
        _ if situation.requests.reruns(object) => "--rerun asks for it",
        State::Failed if is_job && !situation.policy(object).ignore => "it failed last time",
        State::Succeeded
            if is_job && !was_given && live.annotation(marks::GENERATION).is_some() =>
        {
            "the release goes back to its spec"
        }
        _ => return None,
    };
    if is_job && state == State::Running && !is_terminating(live) {
        plan.steps.push(Step::Outlast {
            job: live.clone(),
            superseded: false,
        });
    }
    delete(live, plan);
    Some(Change {
        runs: is_job,
        ..Change::new(id, Action::Recreate).because(reason)
    })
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

/// Frees the name of a Job for its successor. Two cannot run side by side under one name.
pub(super) fn make_way(
    live: &Value,
    successor: &Value,
    situation: &Situation,
    plan: &mut Plan,
) -> Option<String> {
    let generation = live.annotation(marks::GENERATION);
    let superseded = generation.is_none() || generation != successor.annotation(marks::GENERATION);
    let is_stopped = superseded && situation.policy(successor).rollout == Some(Rollout::Immediate);
    let waits = job::state(live) == State::Running && !is_stopped;
    plan.steps.extend(waits.then(|| Step::Outlast {
        job: live.clone(),
        superseded,
    }));
    delete(live, plan);
    waits.then(|| WAITS.into())
}

const WAITS: &str = "it is running, and the deploy waits for it to end (becalm/rollout: wait)";

/// Deals with a running Job of an older generation, and says how.
fn settle(live: &Value, rollout: Rollout, plan: &mut Plan) -> &'static str {
    match rollout {
        Rollout::Wait if !is_terminating(live) => {
            plan.steps.push(Step::Outlast {
                job: live.clone(),
                superseded: true,
            });
            WAITS
        }
        Rollout::Wait | Rollout::Immediate => {
            delete(live, plan);
            "it is running, and is stopped first (becalm/rollout: immediate)"
        }
        Rollout::Gradual => {
            "it is running, finishes beside the new one, and is pruned afterwards (becalm/rollout: gradual)"
        }
    }
}

/// For a running Job of an older generation that is in no stored manifest.
pub(super) fn settle_leftover(
    live: &Value,
    situation: &Situation,
    plan: &mut Plan,
) -> Option<Change> {
    let rollout = situation.current.rollout(live, situation.settings);
    (rollout != Rollout::Gradual)
        .then(|| Change::new(live.id(), Action::Delete).because(settle(live, rollout, plan)))
}

/// For an object that leaves the manifest and that Helm keeps. Such a Job is never stopped, so `immediate` waits too.
pub(super) fn outlast_kept(live: &Value, situation: &Situation, plan: &mut Plan) {
    let is_running = live.known_kind() == Kind::Job && job::state(live) == State::Running;
    let Some(successor) = situation.current.successor(live).filter(|_| is_running) else {
        return;
    };
    if situation.release.owns(live) && situation.policy(successor).rollout != Some(Rollout::Gradual)
    {
        plan.steps.push(Step::Outlast {
            job: live.clone(),
            superseded: true,
        });
        let id = situation.release.id(successor);
        for change in plan.changes.iter_mut().filter(|change| change.id == id) {
            change.reasons.push(format!(
                "it waits for {} to end, which is running and is kept",
                live.id()
            ));
        }
    }
}

/// For an object that leaves the manifest, which Helm would delete at once.
pub(super) fn remove(
    live: &Value,
    users: &Users,
    situation: &Situation,
    plan: &mut Plan,
) -> Change {
    let release = situation.release;
    let change = Change::new(release.id(live), Action::Delete);
    let successor = situation.current.version_of(&release.base_id(live));
    let change = match successor {
        Some(successor) => change.because(format!("replaced by {}", successor.id())),
        None => change,
    };
    let is_in_use = || !users.of(live).is_empty();
    let stays = match live.known_kind() {
        _ if !release.owns(live) || situation.policy(live).ignore => return change,
        Kind::Job if job::state(live) == State::Running => {
            let rollout = situation
                .policy(successor.unwrap_or(live))
                .rollout
                .unwrap_or(Rollout::Wait);
            let reason = settle(live, rollout, plan);
            if rollout != Rollout::Gradual {
                return change.because(reason);
            }
            reason
        }
        Kind::Job if situation.settings.prune.keep > 0 && successor.is_some() => {
            "it stays until it is pruned"
        }
        Kind::Deployment
            if successor.is_some() && pod::writable_claim(&live["spec"]["template"]).is_none() =>
        {
            "it serves until the new version is available"
        }
        Kind::ConfigMap | Kind::Secret
            if (successor.is_some() || prune::has_marks(live)) && is_in_use() =>
        {
            "it stays while pods use it"
        }
        _ => return change,
    };
    retire(live, plan);
    change.because(stays)
}
