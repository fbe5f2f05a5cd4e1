//! Every reason for which a deploy deletes a Job, waits for it or runs it again.
//!
//! | The Job | What happens | Decided in |
//! |---|---|---|
//! | failed last time, is named by `--rerun`, or is an old generation that is wanted again | deleted, and run again | [`run_again`] |
//! | has the floating image of pods that restart, and Helm would run it | deleted, and run again | `manifest/needed_restarts/jobs.rs` |
//! | keeps its name, but changes in a field that cannot be updated | deleted, and run again | [`make_way`] |
//! | leaves the manifest, as when a change gives it a new name | Helm deletes it, unless it is to stay | [`leave_manifest`] |
//! | leaves the manifest, but has `helm.sh/resource-policy: keep` | never deleted | [`await_kept`] |
//! | left the manifest earlier, or is a CronJob's, and still runs | deleted under `becalm/rollout: immediate`, else waited for or left | [`settle_leftover`] |
//! | is superseded and waited for, but its pods crash or cannot start | deleted | [`is_stuck`] |
//! | is of an older generation and has finished | pruned, but for the newest `prune.keep` | [`Retention`] |
//! | was created by a failed upgrade, has ended, and is in no manifest | deleted after the next success | `removal.rs` |
//! | has `becalm/rollback: skip`, and a rollback wants it | not run again | `manifest/restored.rs` |
//! | is a hook that a failed deploy left running | waited for | `hooks/hook_runs.rs` |
//! | is the last run of a hook with `becalm/hook: on-change` that is due | deleted, if Helm would not | `hooks/hook_runs.rs` |
//!
//! Three other things delete Jobs: an uninstall, Kubernetes after `ttlSecondsAfterFinished`, and Helm under a hook's
//! delete policy. `objects.rs`, `refusal/` and `removal.rs` call the functions here.

use std::collections::HashMap;
use std::time::Duration;

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::situation::Situation;
use crate::k8s::hook::Operation;
use crate::k8s::job::{self, State};
use crate::k8s::{Id, Kind, Object, marks};
use crate::plan::manifest::restored;
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::current::lineage;
use crate::plan::model::reason::{ChangeReason, PruneReason};
use crate::plan::model::steps::{IfStuck, Patch, Wait};
use crate::settings::{Rollout, Settings};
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

/// The Job controller makes a pod at once, or ten seconds after a first failure. A running Job that has had none for
/// this long cannot make one.
const PODLESS_LIMIT: Duration = Duration::from_secs(15);

/// What is to happen to a running Job when `successor` takes its place: `becalm/rollout`, or else its default.
fn rollout(live: &Value, successor: Option<&Value>, settings: &Settings) -> Rollout {
    let governor = successor.unwrap_or(live);
    if let Some(stated) = settings.policy(governor).rollout {
        return stated;
    }
    // An earlier deploy let it finish, and no new Job has to wait for it.
    let was_let_finish = live.is_retired() && successor.is_none();
    if governor.known_kind() == Kind::CronJob || was_let_finish {
        Rollout::Gradual
    } else {
        Rollout::Wait
    }
}

fn delete(live: &Value, decisions: &mut Decisions) {
    let may_have_pods = live.known_kind() == Kind::Job
        && (job::state(live) != State::Succeeded || job::has_active_pods(live));
    // A Job's pods must be gone before those of its successor start.
    let propagation = if may_have_pods {
        PropagationPolicy::Foreground
    } else {
        PropagationPolicy::Background
    };
    decisions.delete(live, propagation);
}

/// `is_superseded` says that the Job is of an older generation, so that its result is no longer worth any wait.
fn wait_for(live: &Value, is_superseded: bool, decisions: &mut Decisions) {
    let if_stuck = if !is_superseded {
        IfStuck::KeepWaiting
    } else if live.is_kept_by_chart() {
        IfStuck::Leave
    } else {
        IfStuck::Delete
    };
    decisions.waits.push(Wait::JobEnd {
        job: live.clone(),
        if_stuck,
    });
}

/// Deletes a live Job that the manifest wants as it is, if there is a reason to run it again.
pub(super) fn run_again(
    wanted: &Value,
    live: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<Change> {
    let reason = reason_to_run_again(wanted, live, situation)?;
    if job::is_running(live) {
        wait_for(live, false, decisions);
    }
    delete(live, decisions);
    let mut change = Change::new(situation.release.id(wanted), Action::Recreate).because(reason);
    change.runs = wanted.known_kind() == Kind::Job;
    Some(change)
}

fn reason_to_run_again(
    wanted: &Value,
    live: &Value,
    situation: &Situation,
) -> Option<ChangeReason> {
    if situation.requests.reruns(wanted) {
        return Some(ChangeReason::RerunRequested);
    }
    let is_spared = situation.intent.operation == Operation::Rollback
        && restored::skips(
            wanted,
            situation.baseline.predecessor(wanted),
            situation.settings,
        );
    if wanted.known_kind() != Kind::Job || is_spared {
        return None;
    }
    let needed = &situation.manifest.needed_restarts;
    if let Some(reasons) = needed.get(&situation.release.base_id(wanted)) {
        return reasons.first().cloned();
    }
    let was_current = situation.is_stored(wanted)
        || situation
            .baseline
            .predecessor(wanted)
            .is_some_and(|old| old.name() == wanted.name());
    match job::state(live) {
        State::Failed if !situation.policy(wanted).ignore => Some(ChangeReason::FailedLastTime),
        // Another generation has run since this one did.
        State::Succeeded if !was_current && live.annotation(marks::GENERATION).is_some() => {
            Some(ChangeReason::BackToItsSpec)
        }
        _ => None,
    }
}

/// Frees the name of a Job for its successor, and gives the reason if that takes a wait. Two Jobs cannot run side by
/// side under one name, so `gradual` waits too.
pub(super) fn make_way(
    live: &Value,
    successor: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<ChangeReason> {
    let generation = live.annotation(marks::GENERATION);
    let is_superseded =
        generation.is_none() || generation != successor.annotation(marks::GENERATION);
    let is_stopped =
        is_superseded && rollout(live, Some(successor), situation.settings) == Rollout::Immediate;
    let waits = job::is_running(live) && !is_stopped;
    if waits {
        wait_for(live, is_superseded, decisions);
    }
    delete(live, decisions);
    waits.then_some(ChangeReason::RunningJobAwaited)
}

/// For a Job that leaves the manifest. `None` if Helm may simply delete it.
pub(super) fn leave_manifest(
    live: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<ChangeReason> {
    let successor = situation.current.successor(live);
    if job::is_running(live) {
        let rollout = rollout(live, successor, situation.settings);
        if rollout == Rollout::Gradual {
            decisions.patch(live, Patch::Retire);
        }
        return Some(settle(live, rollout, decisions));
    }
    if situation.settings.prune.keep > 0 && successor.is_some() {
        decisions.patch(live, Patch::Retire);
        return Some(ChangeReason::StaysUntilPruned);
    }
    None
}

/// For a running Job that leaves the manifest and that Helm keeps. It is never stopped, so `immediate` waits too.
pub(super) fn await_kept(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    let Some(successor) = situation.current.successor(live) else {
        return;
    };
    if !situation.release.owns(live)
        || rollout(live, Some(successor), situation.settings) == Rollout::Gradual
    {
        return;
    }
    wait_for(live, true, decisions);
    let id = situation.release.id(successor);
    for change in decisions
        .changes
        .iter_mut()
        .filter(|change| change.id == id)
    {
        change.reasons.push(ChangeReason::AwaitsKeptJob(live.id()));
    }
}

/// For a running Job of an older generation that is not in the stored manifest.
pub(super) fn settle_leftover(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    let rollout = rollout(live, situation.current.successor(live), situation.settings);
    if rollout != Rollout::Gradual {
        let reason = settle(live, rollout, decisions);
        decisions
            .changes
            .push(Change::new(live.id(), Action::Delete).because(reason));
    }
}

/// Waits for a running Job of an older generation, stops it, or lets it finish.
fn settle(live: &Value, rollout: Rollout, decisions: &mut Decisions) -> ChangeReason {
    match rollout {
        Rollout::Wait if !live.is_terminating() => {
            wait_for(live, true, decisions);
            ChangeReason::RunningJobAwaited
        }
        Rollout::Wait | Rollout::Immediate => {
            delete(live, decisions);
            ChangeReason::RunningJobStopped
        }
        Rollout::Gradual => ChangeReason::RunningJobFinishes,
    }
}

/// Whether a running Job gets nowhere: it is suspended, it cannot make pods, or each of its pods crashes or cannot
/// start. `podless_for` is how long it has been seen without any pod.
pub fn is_stuck(job: &Value, pods: &[&Value], podless_for: Duration) -> bool {
    if job["spec"]["suspend"] == true || podless_for > PODLESS_LIMIT {
        return true;
    }
    let (succeeded, others): (Vec<&Value>, Vec<&Value>) = pods
        .iter()
        .partition(|pod| pod["status"]["phase"] == "Succeeded");
    // Between two of its pods, a Job that is getting on may have nothing else but an earlier failure.
    let last_success = succeeded.into_iter().map(created).max();
    let is_made_good =
        |pod: &&Value| pod["status"]["phase"] == "Failed" && Some(created(pod)) <= last_success;
    others.iter().all(|pod| is_pod_stuck(pod)) && !others.iter().all(is_made_good)
}

pub fn is_pod_stuck(pod: &Value) -> bool {
    let status = &pod["status"];
    let mut containers =
        items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    status["phase"] == "Failed"
        || items(&status["conditions"]).any(|condition| condition["reason"] == "Unschedulable")
        || containers.any(|container| STUCK.contains(&container["state"]["waiting"].text("reason")))
}

fn created(live: &Value) -> &str {
    live.metadata().text("creationTimestamp")
}

/// How long pruning leaves a Job of an older generation in the cluster.
#[derive(Debug)]
pub struct Retention {
    /// Whether it is deleted even while it runs.
    pub is_stopped: bool,
    /// Once finished, it is deleted if this many newer old generations have finished too.
    pub keep: usize,
}

/// For each Job or CronJob of the chart, how many finished Jobs of older generations have been counted so far.
pub type FinishedJobs = HashMap<Id, usize>;

impl Retention {
    pub fn of(live: &Value, successor: Option<&Value>, settings: &Settings) -> Self {
        Self {
            is_stopped: job::is_running(live)
                && rollout(live, successor, settings) == Rollout::Immediate,
            keep: settings.prune.keep,
        }
    }

    /// Why the Job goes now, if it does. Jobs must be asked about from the newest to the oldest.
    pub fn ends(&self, now: &Value, finished: &mut FinishedJobs) -> Option<PruneReason> {
        if job::is_running(now) {
            return self.is_stopped.then_some(PruneReason::RunningJob);
        }
        let so_far = finished.entry(lineage(now)).or_default();
        *so_far += 1;
        (*so_far > self.keep).then_some(PruneReason::FinishedJob)
    }
}
