//! What happens to the objects that leave the manifest, and to those that earlier revisions left behind.
//!
//! Helm deletes an object as soon as it leaves the manifest. One that is still needed is *retired* instead: it is
//! annotated so that Helm keeps it, and pruned later.

use std::collections::HashSet;

use serde_json::Value;

use super::change::{Action, Change, Decisions};
use super::current::Users;
use super::jobs;
use super::prune::{Observed, Pruning};
use super::reason::ChangeReason;
use super::situation::Situation;
use super::steps::{Edit, Patch};
use crate::k8s::{Kind, Object, job, pod};

/// For the stored objects that the new manifest lacks.
pub(super) fn decide_leaving(situation: &Situation, decisions: &mut Decisions) {
    let Situation { current, facts, .. } = situation;
    let mut leaving: Vec<&Value> = (situation.stored.keys())
        .filter(|id| current.get(id).is_none())
        .filter_map(|id| situation.live.get(id))
        .collect();
    leaving.sort_by_cached_key(|live| live.id());
    // An old Job or Deployment that is between two pods needs its config as much as a pod does.
    let old_workloads = facts
        .generations
        .iter()
        .filter(|live| current.is_outdated(live));
    let users = Users::new(facts.pods.iter().flatten().chain(old_workloads));
    for live in leaving {
        if live.is_kept_by_chart() {
            if job::is_running(live) {
                jobs::await_kept(live, situation, decisions);
            }
            continue;
        }
        let mut change = Change::new(situation.release.id(live), Action::Delete);
        if let Some(successor) = current.successor(live) {
            change
                .reasons
                .push(ChangeReason::ReplacedBy(successor.id()));
        }
        if situation.release.owns(live) && !situation.policy(live).ignore {
            change
                .reasons
                .extend(delay_deletion(live, &users, situation, decisions));
        }
        decisions.changes.push(change);
    }
}

/// `None` if Helm may delete the object at once.
fn delay_deletion(
    live: &Value,
    users: &Users,
    situation: &Situation,
    decisions: &mut Decisions,
) -> Option<ChangeReason> {
    let has_successor = situation.current.successor(live).is_some();
    let reason = match live.known_kind() {
        Kind::Job => return jobs::leave_manifest(live, situation, decisions),
        // Two versions must not write to one volume.
        Kind::Deployment
            if has_successor && pod::writable_claim(&live["spec"]["template"]).is_none() =>
        {
            ChangeReason::ServesUntilReplaced
        }
        Kind::ConfigMap | Kind::Secret
            if (has_successor || live.is_generation()) && !users.of(live).is_empty() =>
        {
            ChangeReason::StaysWhileInUse
        }
        _ => return None,
    };
    decisions.patch(live, Patch::Retire);
    Some(reason)
}

/// For the older generations that will still be there when Helm is done. Must come after every other decision.
pub(super) fn decide_pruning(situation: &Situation, decisions: &mut Decisions) -> Pruning {
    let Situation { current, facts, .. } = situation;
    for live in &facts.generations {
        if job::is_running(live) && current.is_outdated(live) && !situation.is_stored(live) {
            jobs::settle_leftover(live, situation, decisions);
        }
    }

    let (mut retired, mut deleted) = (HashSet::new(), HashSet::new());
    for edit in &decisions.edits {
        match edit {
            Edit::Patch {
                live,
                patch: Patch::Retire,
            } => retired.insert(live.uid()),
            Edit::Delete { live, .. } => deleted.insert(live.uid()),
            _ => continue,
        };
    }
    let outlasts_helm = |live: &&Value| {
        let is_deleted_by_helm = situation.is_stored(live) && !live.is_retired();
        retired.contains(live.uid())
            || current.is_outdated(live) && !is_deleted_by_helm && !deleted.contains(live.uid())
    };
    let pruning = Pruning::of(
        facts.generations.iter().filter(outlasts_helm),
        current,
        situation.settings,
    );

    // The plan lists as changes what would be pruned if the deploy went well and nothing else moved.
    let forecast = pruning.sweep(&Observed {
        generations: &facts.generations,
        pods: facts.pods.as_deref(),
        still_serving: HashSet::new(),
    });
    for deletion in forecast.deletions {
        let is_listed = situation.is_stored(deletion.live) || job::is_running(deletion.live);
        if !is_listed {
            let change = Change::new(deletion.live.id(), Action::Delete);
            decisions
                .changes
                .push(change.because(ChangeReason::Pruned(deletion.reason)));
        }
    }
    pruning
}
