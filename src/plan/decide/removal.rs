//! What happens to the objects that leave the manifest, and to those that earlier revisions left behind.
//!
//! Helm deletes an object as soon as it leaves the manifest. One that is still needed is *retired* instead: it is
//! annotated so that Helm keeps it, and pruned later.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value;

use super::situation::Situation;
use super::{claims, jobs};
use crate::diagnostic::Diagnostic;
use crate::k8s::kinds::KEPT_WHILE_IN_USE;
use crate::k8s::{Id, Kind, Object, hook, immutable, job, pod};
use crate::plan::manifest::in_use::InUse;
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::current::Users;
use crate::plan::model::prune::{AtPruning, Pruning};
use crate::plan::model::reason::ChangeReason;
use crate::plan::model::steps::{Edit, Patch};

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
    let in_use = LazyCell::new(|| InUse::by(&situation.manifest.objects, situation.release));
    for live in leaving {
        if live.is_kept_by_chart() {
            if job::is_running(live) {
                jobs::await_kept(live, situation, decisions);
            }
            continue;
        }
        let id = situation.release.id(live);
        if let Some(owner) = situation.release.other_owner(live) {
            decisions.patch(live, Patch::Shield);
            decisions.changes.push(
                Change::new(id, Action::Update).because(ChangeReason::TakenOverBy(owner.into())),
            );
            continue;
        }
        let hook = running_hook_named_like(live, situation);
        if let Some(hook) = hook
            && !pod::templates(live).is_empty()
            && !hook.is_kept()
            && live.known_kind() != Kind::Job
        {
            refuse_hook(
                hook,
                "it becomes a hook, which Helm would create and then delete".into(),
                situation,
                decisions,
            );
            continue;
        }
        if situation
            .manifest
            .definitions
            .iter()
            .any(|it| it.id() == live.id())
        {
            decisions.patch(live, Patch::Keep);
            let change = Change::new(id, Action::Update).because(ChangeReason::MovedToCrdsFolder);
            decisions.changes.push(change);
            continue;
        }
        if KEPT_WHILE_IN_USE.contains(&live.kind())
            && !live.is_generation()
            && let Some(user) = in_use.user_of(live)
        {
            match hook {
                None => keep_for(&user, live, decisions),
                Some(hook) => give_way_to(hook, &user, situation, decisions),
            }
            continue;
        }
        if hook.is_none() && claims::holds_data(live, situation) {
            claims::keep(live, situation, decisions);
            continue;
        }
        let mut change = Change::new(id, Action::Delete);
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
        claims::spare(live, situation, decisions);
    }
}

/// An uninstall deletes every stored object that is not marked to be kept.
pub(super) fn decide_uninstalled(situation: &Situation, decisions: &mut Decisions) {
    for stored in situation.intent.stored_with_hooks(situation.baseline) {
        if !stored.is_hook()
            && !stored.is_kept()
            && let Some(live) = situation.baseline.live_of(stored)
        {
            if let Some(owner) = situation.release.other_owner(live) {
                let refusal = Diagnostic::new(format!(
                    "{} now belongs to release {owner}, and Helm would delete it with this one",
                    live.id()
                ));
                decisions.refuse(refusal.hint(
                    "first upgrade this release to a manifest without it, which leaves it alone",
                ));
                continue;
            }
            decisions
                .changes
                .push(Change::new(situation.release.id(stored), Action::Delete));
            claims::note_deleted_with(live, situation, decisions);
        }
    }
}

fn running_hook_named_like<'s>(live: &Value, situation: &Situation<'s>) -> Option<&'s Value> {
    let (id, intent) = (situation.release.id(live), situation.intent);
    situation
        .manifest
        .objects
        .iter()
        .find(|object| situation.release.id(object) == id && intent.fires(object))
}

/// An object that is in use becomes a hook. If that runs only beforehand, Helm goes on to delete it as the object that
/// has left the manifest.
fn give_way_to(hook: &Value, user: &Id, situation: &Situation, decisions: &mut Decisions) {
    let [_, afterwards] = situation.intent.operation.events();
    let id = situation.release.id(hook);
    if hook.is_kept() {
        return;
    }
    if hook::events(hook).contains(&afterwards) {
        decisions.changes.push(Change::new(id, Action::Delete));
        return;
    }
    let cause =
        format!("it becomes a hook, which Helm would create and then delete while {user} uses it");
    refuse_hook(hook, cause, situation, decisions);
}

fn refuse_hook(hook: &Value, cause: String, situation: &Situation, decisions: &mut Decisions) {
    let id = situation.release.id(hook);
    let help = "put `helm.sh/resource-policy: keep` on the hook, or make this change alone, with `--no-hooks`";
    let refusal = Diagnostic::new(format!("{id} cannot leave the manifest: {cause}"));
    decisions.refuse(refusal.hint(help));
    let change = Change::new(id, Action::Refused).because(ChangeReason::Rejected(cause));
    decisions
        .changes
        .push(change.because(ChangeReason::Help(help.into())));
}

fn keep_for(user: &Id, live: &Value, decisions: &mut Decisions) {
    decisions.patch(live, Patch::Keep);
    let id = live.id();
    let change = Change::new(id.clone(), Action::Update);
    decisions
        .changes
        .push(change.because(ChangeReason::KeptFor(user.clone())));
    let warning = Diagnostic::new(format!(
        "{id} leaves the release and is kept, since {user} still uses it"
    ));
    decisions.warn(warning.hint(
        "no upgrade or uninstall touches it any more; delete it yourself once nothing needs it",
    ));
}

/// The objects that a failed upgrade created and that no manifest has any more. Helm would leave them for ever.
pub(super) fn decide_leftovers(situation: &Situation, decisions: &mut Decisions) -> Vec<Value> {
    let Situation {
        manifest, release, ..
    } = situation;
    let mut ids: Vec<Id> = situation
        .intent
        .unknown_to_helm(situation.baseline)
        .into_keys()
        .collect();
    ids.retain(|id| situation.current.get(id).is_none() && !situation.stored.contains_key(id));
    ids.sort();
    let in_use = LazyCell::new(|| InUse::by(&manifest.objects, release));
    let mut leftovers = Vec::new();
    for live in ids.iter().filter_map(|id| situation.live.get(id)) {
        let id = release.id(live);
        // Generations are pruned by their own rules.
        let is_ours = release.owns(live)
            && !live.is_generation()
            && !live.is_hook()
            && !situation.policy(live).ignore;
        if !is_ours || live.is_kept() || live.is_terminating() || in_use.user_of(live).is_some() {
            continue;
        }
        if immutable::is_never_deleted(live) || job::is_running(live) {
            let warning = Diagnostic::new(format!(
                "{id} is left from a failed upgrade, and no manifest has it"
            ));
            decisions.warn(warning.hint("delete it yourself once nothing needs it"));
            continue;
        }
        let change = Change::new(id, Action::Delete);
        decisions
            .changes
            .push(change.because(ChangeReason::LeftByFailure));
        leftovers.push(live.clone());
    }
    leftovers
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
    if facts.pods.is_none() {
        decisions.warn(Diagnostic::new(
            "you may not list pods, so old config does not wait for those that use it",
        ));
    }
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
    let forecast = pruning.sweep(&AtPruning {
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
