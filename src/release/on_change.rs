//! Which hooks with `becalm/hook: on-change` an upgrade skips.
//!
//! A hook is skipped if its last run succeeded, and it is the same as it was then, with the same config. Helm stores how
//! each hook ended, so this holds whatever the hook's delete policy. In any doubt the hook runs, as it would with Helm.
//!
//! This is asked during the render and not in the plan, because Helm 3 lets only the chart's copy edit a hook, and because a
//! skipped hook keeps the times, revisions and random name that it last ran with.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Baseline, HookRun, Lookups, Revision, RevisionStatus, unversioned};
use crate::cluster::Answer;
use crate::digest::{Canonical, Digest};
use crate::k8s::compare::{self, Agreement, Comparison, Holder};
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Id, Kind, Object, job, pod};
use crate::settings::{Hook, Requests, Settings};
use crate::yaml::path::{Path, mapping};

pub struct OnChangeHooks<'a> {
    pub baseline: &'a Baseline,
    pub settings: &'a Settings,
    pub requests: &'a Requests,
    pub lookups: Option<&'a Lookups<'a>>,
    /// What [`Self::outside_hashes`] gave when a revision was deployed.
    pub stored_hashes: fn(&Revision) -> BTreeMap<String, String>,
}

impl<'a> OnChangeHooks<'a> {
    /// The hooks among the rendered objects that need not run, as KIND/NAMESPACE/NAME. `pulled` are the floating
    /// images of pods that may restart, and so start new code.
    pub fn to_skip(&self, objects: &[Value], pulled: &BTreeSet<&str>) -> BTreeSet<String> {
        let mut skipped = BTreeSet::new();
        let mut due = BTreeSet::new();
        let mut helpers = Vec::new();
        let mut some_pod_runs = false;
        for object in objects {
            if hook::events_during(object, Operation::Upgrade).is_empty() {
                continue;
            }
            if !self.is_on_change(object)
                || !pod::images(object).is_disjoint(pulled)
                || !self.is_done(object, objects)
            {
                some_pod_runs = some_pod_runs || pod::runs_pods(object);
                due.insert(hook::key(object));
            } else if pod::runs_pods(object) {
                skipped.insert(hook::key(object));
            } else {
                helpers.push(object);
            }
        }
        // A hook without pods, such as a ServiceAccount, is there for others to use.
        for helper in helpers {
            let can_be_spared = if hook::is_deleted_after_success(helper) {
                !some_pod_runs
            } else {
                matches!(self.look_up(helper), Some(Ok(Some(live))) if !live.is_terminating())
            };
            if can_be_spared {
                skipped.insert(hook::key(helper));
            }
        }
        // Hooks of one name can only be skipped together.
        &skipped - &due
    }

    /// For each such hook that reads config outside the release, a hash of it for the next deploy to compare with.
    pub fn outside_hashes(&self, objects: &[Value]) -> BTreeMap<String, String> {
        let mut hashes = BTreeMap::new();
        for hook in objects.iter().filter(|object| self.is_on_change(object)) {
            if let Outside::Hash(hash) = self.outside_config(hook, objects) {
                hashes.insert(hook::key(hook), hash);
            }
        }
        hashes
    }

    pub fn is_on_change(&self, object: &Value) -> bool {
        if !self.baseline.is_release() || !object.is_hook() || object.name().is_empty() {
            return false;
        }
        let policy = self.settings.policy(object);
        policy.hook == Hook::OnChange && !policy.ignore
    }

    /// Whether the hook has succeeded just as it is now, and nobody asks for another run.
    fn is_done(&self, hook: &Value, objects: &[Value]) -> bool {
        if self.requests.reruns(hook) {
            return false;
        }
        let Some(revision) = self.last_success(hook) else {
            return false;
        };
        let stored = unversioned(&Vec::from_iter(&revision.objects));
        let digest = self.digest(hook, objects);
        let is_the_same = |old: &Value| {
            !hook::events_during(old, Operation::Upgrade).is_empty()
                && self.id(old) == self.id(hook)
                && self.digest(old, &stored) == digest
        };
        if !stored.iter().any(is_the_same) {
            return false;
        }
        match self.outside_config(hook, objects) {
            Outside::Nothing => true,
            Outside::Unknown => false,
            Outside::Hash(hash) => {
                (self.stored_hashes)(revision).get(&hook::key(hook)) == Some(&hash)
            }
        }
    }

    /// The last revision that got as far as this hook, unless the hook did not succeed there.
    fn last_success(&self, hook: &Value) -> Option<&'a Revision> {
        // Helm notes only the last run, and a hook may run both before and after an upgrade.
        let runs_twice = hook::events_during(hook, Operation::Upgrade).len() > 1;
        for revision in self.baseline.history.0.iter().rev() {
            match revision.run_of(hook) {
                None => {}
                Some(HookRun::Unfinished)
                    if !runs_twice && self.succeeded_later(hook, revision) =>
                {
                    return Some(revision);
                }
                Some(HookRun::Unfinished) => return None,
                Some(HookRun::Succeeded)
                    if runs_twice && revision.status == RevisionStatus::Failed =>
                {
                    return None;
                }
                Some(HookRun::Succeeded | HookRun::Skipped) => return Some(revision),
            }
        }
        None
    }

    /// Whether the Job outlived a Helm that timed out or was killed, and has completed since.
    fn succeeded_later(&self, hook: &Value, revision: &Revision) -> bool {
        if hook.known_kind() != Kind::Job {
            return false;
        }
        let Some(Ok(Some(live))) = self.look_up(hook) else {
            return false;
        };
        // An older run may be what kept Helm from creating this one.
        let created = live.metadata().text("creationTimestamp").parse();
        let is_of_revision =
            created.is_ok_and(|at: jiff::Timestamp| at.as_second() >= revision.deployed_at);
        let pods = Agreement::of(
            &hook["spec"]["template"]["spec"],
            &live["spec"]["template"]["spec"],
        );
        live.is_hook()
            && is_of_revision
            && pods.different == 0
            && job::state(&live) == job::State::Succeeded
    }

    fn look_up(&self, object: &Value) -> Option<Answer<Option<Value>>> {
        Some(self.lookups?.get(object))
    }

    fn id(&self, object: &Value) -> Id {
        self.baseline.release.id(object)
    }

    /// Of the hook, and of what it reads among these objects.
    fn digest(&self, hook: &Value, objects: &[Value]) -> Digest {
        let mut form = Canonical::default();
        form.value(&self.without_noise(hook));
        for read in reads(hook) {
            let wanted = read.id(&self.id(hook).namespace);
            let configs = objects.iter().filter(|object| self.id(object) == wanted);
            form.set(configs.map(|config| digest_of_read(&read, config)));
        }
        form.finish()
    }

    /// Without the labels and annotations that change by themselves, or that no pod gets.
    fn without_noise(&self, hook: &Value) -> Value {
        let mut hook = hook.clone();
        let mut holders = pod::templates(&hook);
        let mut holder = Holder::PodTemplate;
        if holders.is_empty() {
            holder = Holder::Object;
            holders.push(Path::default());
        } else if let Some(fields) = hook.as_object_mut() {
            fields.remove("metadata");
        }
        let settings = self.settings;
        for path in holders {
            for section in ["labels", "annotations"] {
                let place = path.key("metadata").key(section);
                if let Some(entries) = place.get_mut(&mut hook).and_then(mapping) {
                    entries.retain(|key, _| !settings.is_noise(Comparison::Hook, key, holder));
                }
            }
        }
        hook
    }

    fn outside_config(&self, hook: &Value, objects: &[Value]) -> Outside {
        let mut digests = Vec::new();
        for read in reads(hook) {
            let config = read.identity(&self.id(hook).namespace);
            if objects.iter().any(|object| self.id(object) == config.id()) {
                continue;
            }
            match self.look_up(&config) {
                Some(Ok(live)) => digests.push(digest_of_read(&read, &live.unwrap_or_default())),
                Some(Err(_)) | None => return Outside::Unknown,
            }
        }
        if digests.is_empty() {
            return Outside::Nothing;
        }
        // The record is as secret as the Secrets beside it, so this needs no key.
        Outside::Hash(
            Canonical::default()
                .set(digests)
                .finish()
                .mark(&Default::default()),
        )
    }
}

/// The config that a hook reads from outside the release.
enum Outside {
    Nothing,
    Hash(String),
    /// Some of it cannot be read.
    Unknown,
}

fn reads(hook: &Value) -> Vec<pod::Read<'_>> {
    match hook.kind() {
        "Pod" => pod::reads(hook),
        _ => pod::all_reads(hook).collect(),
    }
}

fn digest_of_read(read: &pod::Read, config: &Value) -> Digest {
    let mut form = Canonical::default();
    form.text(read.name);
    for (key, bytes) in compare::read_content(read, config) {
        form.text(key).bytes(&bytes);
    }
    form.finish()
}
