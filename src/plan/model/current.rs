//! Tells the current generation of an object from older ones, and finds what still needs old config.
//!
//! A *generation* is one of the objects that stand for the same object of the chart over time: `Job/migrate-1a2b` and
//! `Job/migrate-3c4d`, or the Jobs that a CronJob made before and after its template changed.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::k8s::{Id, Kind, Object, job, marks, owners, pod};
use crate::release::Release;
use crate::yaml::path::items;

/// The objects that the release consists of now.
pub struct Current<'a> {
    release: &'a Release,
    by_id: HashMap<Id, &'a Value>,
    by_base: HashMap<Id, &'a Value>,
    /// Each CronJob with its generation. After a failed upgrade it has several, and any may be the live one.
    schedules: HashSet<(Id, &'a str)>,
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
            if let Some(generation) = generation_of_jobs(object) {
                current.schedules.insert((release.id(object), generation));
            }
        }
        current
    }

    pub fn get(&self, id: &Id) -> Option<&'a Value> {
        self.by_id.get(id).copied()
    }

    /// The object that took this one's place: its next version, or the CronJob that made it.
    pub fn successor(&self, live: &Value) -> Option<&'a Value> {
        self.by_base
            .get(&lineage(live).or_in(&self.release.namespace))
            .copied()
    }

    /// Whether the object carries becalm's marks, belongs to this release, and is of an older generation.
    pub fn is_outdated(&self, live: &Value) -> bool {
        if !live.is_generation()
            || live.is_hook()
            || live.is_kept_by_chart()
            || self.by_id.contains_key(&live.id())
        {
            return false;
        }
        match self.successor(live) {
            Some(parent) if parent.known_kind() == Kind::CronJob => {
                let generation = live.annotation(marks::GENERATION).unwrap_or_default();
                generation_of_jobs(parent).is_some()
                    && !self.schedules.contains(&(lineage(live), generation))
            }
            _ => self.release.owns(live) && live.label(marks::VARIANT).is_none(),
        }
    }
}

fn generation_of_jobs(cron_job: &Value) -> Option<&str> {
    cron_job["spec"]["jobTemplate"].annotation(marks::GENERATION)
}

/// What a live object is a generation of: the CronJob that made it, or else itself under its name in the chart.
pub fn lineage(live: &Value) -> Id {
    match owners::references(live).find(|owner| owner.kind() == "CronJob") {
        Some(owner) => Id {
            kind: "CronJob".into(),
            name: owner.text("name").into(),
            ..live.id()
        },
        None => live.base_id(),
    }
}

/// For each ConfigMap and Secret, the pods and workloads that need it and have not ended.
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
            let mut needed = HashSet::new();
            for read in pod::reads(template) {
                needed.insert(read.id(user.namespace()));
            }
            for secret in items(&template["spec"]["imagePullSecrets"]) {
                needed.insert(Id::core("Secret", user.namespace(), secret.text("name")));
            }
            for config in needed {
                users.entry(config).or_default().push(user);
            }
        }
        Self(users)
    }

    pub fn of(&self, config: &Value) -> &[&'a Value] {
        self.0.get(&config.id()).map_or(&[], Vec::as_slice)
    }
}

fn has_ended(live: &Value) -> bool {
    match live.known_kind() {
        Kind::Job => !job::is_running(live),
        _ => matches!(live["status"].text("phase"), "Succeeded" | "Failed"),
    }
}
