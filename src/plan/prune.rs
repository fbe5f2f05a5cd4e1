//! Which live objects a release has left behind.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::Release;
use crate::k8s::job::{self, State};
use crate::k8s::{Id, Kind, Object, marks, pod};
use crate::settings::{Rollout, Settings};
use crate::yaml::path::items;

/// The kinds that becalm gives generations, as API version and kind.
pub const KINDS: [(&str, &str); 4] = [
    ("batch/v1", "Job"),
    ("apps/v1", "Deployment"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
];

/// The objects that the release consists of now.
pub struct Current<'a> {
    release: &'a Release,
    by_id: HashMap<Id, &'a Value>,
    by_base: HashMap<Id, &'a Value>,
    /// Each CronJob with its generation. After a failed upgrade it has several, and any may be the live one.
    schedules: HashSet<(Id, &'a str)>,
}

pub struct Stale<'a> {
    pub live: &'a Value,
    pub reason: &'static str,
}

pub fn has_marks(live: &Value) -> bool {
    live.name() != live.base_name()
        || [marks::GENERATION, marks::RETIRED]
            .iter()
            .any(|mark| live.annotation(mark).is_some())
}

/// Whether the chart has Helm keep the object, as opposed to becalm until it prunes it.
pub fn stays_by_choice(live: &Value) -> bool {
    live.is_kept() && live.annotation(marks::RETIRED).is_none()
}

/// For each ConfigMap and Secret, the pods that have not ended, and the workloads, that need it.
pub struct Users<'a>(HashMap<Id, Vec<&'a Value>>);

impl<'a> Users<'a> {
    pub fn new(candidates: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut users: HashMap<Id, Vec<&Value>> = HashMap::new();
        for user in candidates.into_iter().filter(|user| !has_ended(user)) {
            let template = if user.kind() == "Pod" {
                user
            } else {
                &user["spec"]["template"]
            };
            let read = pod::reads(template)
                .into_iter()
                .map(|read| (read.kind, read.name));
            let pulled = items(&template["spec"]["imagePullSecrets"])
                .map(|secret| (Kind::Secret, secret.text("name")));
            let needed: HashSet<Id> = read
                .chain(pulled)
                .map(|(kind, name)| config_id(kind, user.namespace(), name))
                .collect();
            needed
                .into_iter()
                .for_each(|config| users.entry(config).or_default().push(user));
        }
        Self(users)
    }

    pub fn of(&self, config: &Value) -> &[&'a Value] {
        self.0.get(&config.id()).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn config_id(kind: Kind, namespace: &str, name: &str) -> Id {
    Id {
        group: String::new(),
        kind: kind.name().into(),
        namespace: namespace.into(),
        name: name.into(),
    }
}

fn has_ended(live: &Value) -> bool {
    match live.known_kind() {
        Kind::Job => job::state(live) != State::Running,
        _ => matches!(live["status"].text("phase"), "Succeeded" | "Failed"),
    }
}

/// Whether all of a live Deployment's replicas are of its latest template and ready to serve.
pub fn is_available(live: &Value) -> bool {
    let (status, wanted) = (
        &live["status"],
        live["spec"]["replicas"].as_u64().unwrap_or(1),
    );
    let reached = |field: &str| status[field].as_u64().unwrap_or(0) >= wanted;
    status["observedGeneration"].as_u64() >= live.metadata()["generation"].as_u64()
        && reached("updatedReplicas")
        && reached("availableReplicas")
}

impl<'a> Current<'a> {
    /// Of two objects with one base name, the later is the newer.
    pub fn new(objects: impl Iterator<Item = &'a Value>, release: &'a Release) -> Self {
        let mut current = Self {
            release,
            by_id: HashMap::new(),
            by_base: HashMap::new(),
            schedules: HashSet::new(),
        };
        for object in objects {
            current.by_id.insert(release.id(object), object);
            current.by_base.insert(release.base_id(object), object);
            current.schedules.extend(
                spawned_generation(object).map(|generation| (release.id(object), generation)),
            );
        }
        current
    }

    pub(super) fn get(&self, id: &Id) -> Option<&'a Value> {
        self.by_id.get(id).copied()
    }

    /// The version of an object that the release has now.
    pub(super) fn version_of(&self, base: &Id) -> Option<&'a Value> {
        self.by_base.get(base).copied()
    }

    /// The object that took this one's place: its next version, or the CronJob that spawned it.
    pub fn successor(&self, live: &Value) -> Option<&'a Value> {
        self.version_of(&lineage(live).or_in(&self.release.namespace))
    }

    /// Whether the object carries becalm's marks, belongs to this release, and is of an older generation.
    pub fn has_outlived(&self, live: &Value) -> bool {
        if !has_marks(live)
            || live.is_hook()
            || stays_by_choice(live)
            || self.by_id.contains_key(&live.id())
        {
            return false;
        }
        match self
            .successor(live)
            .filter(|parent| parent.known_kind() == Kind::CronJob)
        {
            Some(parent) => {
                let generation = live.annotation(marks::GENERATION).unwrap_or_default();
                spawned_generation(parent).is_some()
                    && !self.schedules.contains(&(lineage(live), generation))
            }
            None => self.release.owns(live) && live.label(marks::VARIANT).is_none(),
        }
    }

    pub fn is_running_stale_job(&self, live: &Value) -> bool {
        live.known_kind() == Kind::Job
            && job::state(live) == State::Running
            && self.has_outlived(live)
    }

    /// What is to happen to a running Job of an older generation. One that was retired was allowed to finish.
    pub fn rollout(&self, live: &Value, settings: &Settings) -> Rollout {
        let governor = self.successor(live).unwrap_or(live);
        let finishes = governor.known_kind() == Kind::CronJob
            || live.annotation(marks::RETIRED).is_some() && self.successor(live).is_none();
        let default = if finishes {
            Rollout::Gradual
        } else {
            Rollout::Wait
        };
        settings
            .policy(governor)
            .ok()
            .and_then(|policy| policy.rollout)
            .unwrap_or(default)
    }
}

fn spawned_generation(cron_job: &Value) -> Option<&str> {
    cron_job["spec"]["jobTemplate"].annotation(marks::GENERATION)
}

/// What an object is a generation of.
fn lineage(live: &Value) -> Id {
    match owners(live).find(|owner| owner.kind() == "CronJob") {
        Some(owner) => Id {
            kind: "CronJob".into(),
            name: owner.text("name").into(),
            ..live.id()
        },
        None => live.base_id(),
    }
}

/// The objects that can go now. `is_serving` tells whether a Deployment of the manifest is available.
/// Without `pods`, any config may be in use.
pub fn stale<'l>(
    candidates: impl Iterator<Item = &'l Value>,
    current: &Current,
    pods: Option<&[Value]>,
    settings: &Settings,
    is_serving: impl Fn(&Value) -> bool,
) -> Vec<Stale<'l>> {
    let mut outlived: Vec<&Value> = candidates
        .filter(|live| current.has_outlived(live))
        .collect();
    outlived.sort_by_key(|live| {
        std::cmp::Reverse((live.metadata().text("creationTimestamp"), live.name()))
    });
    let (configs, workloads): (Vec<&Value>, Vec<&Value>) = outlived
        .into_iter()
        .partition(|live| live.known_kind().is_config());
    let (mut stale, mut staying, mut finished) = (Vec::new(), Vec::new(), HashMap::new());
    for live in workloads {
        let reason = if live.known_kind() == Kind::Deployment {
            current
                .successor(live)
                .is_none_or(&is_serving)
                .then_some("an old version")
        } else if job::state(live) == State::Running {
            (current.rollout(live, settings) == Rollout::Immediate)
                .then_some("a running Job of an older generation")
        } else {
            let newer: &mut usize = finished.entry(lineage(live)).or_default();
            *newer += 1;
            (*newer > settings.prune.keep).then_some("a finished Job of an older generation")
        };
        match reason {
            Some(reason) => stale.push(Stale { live, reason }),
            None => staying.push(live),
        }
    }
    if let Some(pods) = pods {
        let users = Users::new(pods.iter().chain(staying));
        let unused = configs
            .into_iter()
            .filter(|config| users.of(config).is_empty());
        stale.extend(unused.map(|live| Stale {
            live,
            reason: "an old version that no pod uses",
        }));
    }
    stale
}

/// The merge patch that frees an object of this owner, if it is one.
pub fn without_owner(owned: &Value, owner: &Value) -> Option<Value> {
    let others: Vec<_> = owners(owned)
        .filter(|reference| reference["uid"] != owner.metadata()["uid"])
        .collect();
    is_owned_by(owned, owner).then(|| json!({"metadata": {"ownerReferences": others}}))
}

pub fn is_owned_by(owned: &Value, owner: &Value) -> bool {
    owners(owned).any(|reference| reference["uid"] == owner.metadata()["uid"])
}

fn owners(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live.metadata()["ownerReferences"])
}
