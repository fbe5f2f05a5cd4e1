//! The release before and after a deploy, object by object.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::k8s::{Id, Kind, Object, config, pod};
use crate::release::Baseline;
use crate::yaml::path::items;

/// The labels by which charts say what an object is for. They outlast a new name.
const ROLE_LABELS: [&str; 4] = [
    "app.kubernetes.io/name",
    "app.kubernetes.io/component",
    "app",
    "component",
];

/// Objects go by their names in the chart.
pub struct Sides<'a> {
    pub baseline: &'a Baseline,
    pub(super) before: BTreeMap<Id, &'a Value>,
    pub(super) after: BTreeMap<Id, &'a Value>,
}

/// One object on both sides, maybe under two names.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub old: &'a Value,
    pub new: &'a Value,
}

impl<'a> Sides<'a> {
    pub fn new(baseline: &'a Baseline, wanted: &'a [Value]) -> Self {
        Self::between(baseline, baseline.given(), wanted)
    }

    pub(super) fn between(
        baseline: &'a Baseline,
        deployed: Vec<&'a Value>,
        wanted: &'a [Value],
    ) -> Self {
        let by_id = |mut objects: Vec<&'a Value>| {
            // A hook may share its name with an object of the manifest, which then takes its place.
            objects.sort_by_key(|object| !object.is_hook());
            objects
                .into_iter()
                .map(|object| (baseline.release.base_id(object), object))
                .collect()
        };
        Self {
            baseline,
            before: by_id(deployed),
            after: by_id(wanted.iter().collect()),
        }
    }

    pub(super) fn id(&self, object: &Value) -> Id {
        self.baseline.release.base_id(object)
    }

    pub(super) fn leaving(&self) -> impl Iterator<Item = &'a Value> {
        self.before
            .iter()
            .filter(|(id, _)| !self.after.contains_key(id))
            .map(|(_, object)| *object)
    }

    pub(super) fn entering(&self) -> impl Iterator<Item = &'a Value> {
        self.after
            .iter()
            .filter(|(id, _)| !self.before.contains_key(id))
            .map(|(_, object)| *object)
    }

    /// The workloads that stay, and those that come back under another name or kind.
    pub(super) fn workloads(&self) -> Vec<Pair<'a>> {
        let mut pairs = Vec::new();
        for (id, old) in &self.before {
            if let Some(new) = self.after.get(id)
                && pod::runs_pods(new)
            {
                pairs.push(Pair { old, new });
            }
        }
        pairs.extend(self.renamed(|old, new| {
            let (ours, theirs) = (programs_of(old), programs_of(new));
            let extends =
                |long: &Value, short: &Value| long.name().ends_with(&format!("-{}", short.name()));
            let has_its_name = old.name() == new.name() || extends(old, new) || extends(new, old);
            !ours.is_empty()
                && !theirs.is_empty()
                && (has_its_name || have_one_role(old, new) || theirs.contains(&ours[0]))
        }));
        pairs
    }

    pub(super) fn renamed_secrets(&self) -> Vec<Pair<'a>> {
        let keys = |object: &Value| {
            BTreeSet::from_iter(config::content(object).into_keys().map(String::from))
        };
        self.renamed(|old, new| {
            [old, new].iter().all(|it| it.known_kind() == Kind::Secret)
                && have_one_role(old, new)
                && keys(old) == keys(new)
        })
    }

    /// Each object that leaves, with the like one that enters and is nearest in name. A wrong pair costs a question.
    fn renamed(&self, are_alike: impl Fn(&Value, &Value) -> bool) -> Vec<Pair<'a>> {
        let entering: Vec<&Value> = self.entering().collect();
        let mut pairs = Vec::new();
        for old in self.leaving() {
            let alike = entering.iter().filter(|new| are_alike(old, new));
            let nearest = alike.min_by_key(|new| strsim::levenshtein(old.name(), new.name()));
            pairs.extend(nearest.map(|new| Pair { old, new }));
        }
        pairs
    }

    pub(super) fn wanted(&self, id: &Id) -> &'a Value {
        self.after.get(id).copied().unwrap_or(&Value::Null)
    }

    /// The wanted workloads that have this key of an object: they read it, or are that object.
    pub(super) fn readers(&self, id: &Id, key: &str) -> impl Iterator<Item = &'a Value> {
        let holder = self.wanted(id);
        self.after.values().copied().filter(move |workload| {
            self.id(workload) == *id
                || pod::all_reads(workload).any(|read| read.is_of(holder) && read.covers(key))
        })
    }

    /// What was last put under this name: by a deploy, or before the release lost it.
    pub(super) fn deployed(&self, id: &Id) -> Option<&'a Value> {
        self.before
            .get(id)
            .copied()
            .or_else(|| self.baseline.remembered_as(id))
    }

    /// The same in the cluster, where it may also be someone else's.
    pub(super) fn live(&self, id: &Id) -> Option<&'a Value> {
        match self.before.get(id) {
            Some(old) => self.baseline.live_of(old),
            None => self.baseline.live.get(id),
        }
    }
}

fn have_one_role(old: &Value, new: &Value) -> bool {
    let [old, new] = [old, new].map(|object| ROLE_LABELS.map(|key| object.label(key)));
    old == new && old.iter().any(Option::is_some)
}

/// The names of the containers' images, without registry and tag. A Job or a hook is no workload that stays.
fn programs_of(object: &Value) -> Vec<&str> {
    let mut programs = Vec::new();
    if object.is_hook() || object.known_kind() == Kind::Job {
        return programs;
    }
    for template in pod::templates(object) {
        for container in items(&template.get(object)["spec"]["containers"]) {
            programs.extend(
                pod::split_image(container.text("image"))
                    .0
                    .rsplit('/')
                    .next(),
            );
        }
    }
    programs
}
