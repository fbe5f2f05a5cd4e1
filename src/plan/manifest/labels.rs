//! Keeps the deployed value of a label that changes with each chart version or each deploy, such as `helm.sh/chart`,
//! where it stands in a place that cannot be updated: a workload's selector, or a volume claim template.
//!
//! The pods then keep the old label too. So every other selector that picks them by it must keep it as well, and so
//! must the other pods that those selectors pick.

use std::collections::HashSet;

use serde_json::Value;

use crate::k8s::compare::{Comparison, Holder};
use crate::k8s::selector::{self, Selector};
use crate::k8s::{Id, Kind, Object, immutable, job, marks, pod};
use crate::settings::Options;
use crate::yaml::path::{Path, Step, entries, items};

/// Whether a label changes from one deploy to the next without meaning anything.
fn moves(options: &Options, key: &str) -> bool {
    options.settings.stamps.is_known(key)
        || Comparison::FixedPlace.passes_over(key, Holder::PodTemplate)
}

/// A label that goes back to its deployed value on some pods.
#[derive(Clone)]
struct Kept {
    namespace: String,
    /// The pods' template as rendered.
    template: Value,
    key: String,
    value: String,
}

impl Kept {
    /// Whether a selector picks the pods of a template by this label.
    fn is_used_by(&self, selector: &Selector, template: &Value, options: &Options) -> bool {
        let matches = |(label, wanted): (&str, &str)| {
            template.label(label) == Some(wanted) || label != self.key && moves(options, label)
        };
        selector.required().any(|(label, _)| label == self.key) && selector.required().all(matches)
    }
}

/// An object whose selectors or pods may have to follow a kept label.
struct Follower<'a> {
    object: &'a mut Value,
    namespace: String,
    is_deployed: bool,
    /// The selectors that can be changed.
    selectors: Vec<Selector>,
    templates: Vec<Path>,
}

impl<'a> Follower<'a> {
    fn new(object: &'a mut Value, is_deployed: bool, options: &Options) -> Self {
        let (namespace, templates) = (namespace(object, options), pod::templates(object));
        let mut follower = Self {
            object,
            namespace,
            is_deployed,
            selectors: Vec::new(),
            templates,
        };
        follower.read_selectors();
        follower
    }

    fn read_selectors(&mut self) {
        self.selectors = selector::selectors(self.object);
        self.selectors.retain(|selector| {
            !(self.is_deployed && immutable::covers(self.object, &selector.path))
        });
    }

    /// Points the selectors that picked the pods at the kept value, and gives them as they were.
    fn move_selectors(&mut self, kept: &Kept, options: &Options) -> Vec<Selector> {
        let picking = self
            .selectors
            .iter()
            .filter(|selector| kept.is_used_by(selector, &kept.template, options));
        let moved: Vec<Selector> = picking.cloned().collect();
        for selector in &moved {
            selector
                .path
                .key(&kept.key)
                .set(self.object, kept.value.as_str().into());
        }
        if !moved.is_empty() {
            self.read_selectors();
        }
        moved
    }

    /// Other pods that those selectors picked must stay picked.
    fn move_pods(&mut self, kept: &Kept, moved: &[Selector], options: &Options) -> Vec<Kept> {
        let own = &self.object["spec"]["selector"]["matchLabels"][&kept.key];
        if self.is_deployed && !own.is_null() && own != kept.value.as_str() {
            return Vec::new();
        }
        let mut relabelled = Vec::new();
        for path in &self.templates {
            let template = path.get(self.object);
            if moved
                .iter()
                .any(|selector| kept.is_used_by(selector, template, options))
            {
                relabelled.push(Kept {
                    template: template.clone(),
                    ..kept.clone()
                });
                path.key("metadata")
                    .key("labels")
                    .key(&kept.key)
                    .set(self.object, kept.value.as_str().into());
            }
        }
        relabelled
    }
}

fn namespace(object: &Value, options: &Options) -> String {
    object.id().or_in(options.namespace()).namespace
}

/// Keeps stamps and chart versions in workloads' selectors, and with them the pod labels and the other selectors that
/// must match. Gives the fields that it kept.
pub fn selectors<'b>(
    objects: &mut [Value],
    deployed: impl Fn(&Value) -> Option<&'b Value>,
    options: &Options,
) -> Vec<(Id, Path)> {
    let in_selector = Path::keys(["spec", "selector", "matchLabels"]);
    let on_pods = Path::keys(["spec", "template", "metadata", "labels"]);
    let selected_versions = chart_labels_in_selectors(objects);
    let (mut pending, mut fields) = (Vec::new(), Vec::new());
    for object in objects.iter_mut() {
        let has_fixed_selector =
            immutable::covers(object, &in_selector) && object.known_kind() != Kind::Job;
        if !has_fixed_selector {
            continue;
        }
        let Some(old) = deployed(object) else {
            continue;
        };
        let template = object["spec"]["template"].clone();
        for (key, value) in entries(on_pods.get(old)) {
            let Some(value) = value.as_str() else {
                continue;
            };
            let has_changed = template.label(key).is_some_and(|new| new != value);
            let is_in_own_selector = in_selector.get(old).get(key).is_some();
            let must_stay =
                is_in_own_selector && moves(options, key) || selected_versions.contains(key);
            if !has_changed || !must_stay {
                continue;
            }
            for place in [in_selector.key(key), on_pods.key(key)] {
                if !place.get(object).is_null() {
                    place.set(object, value.into());
                }
            }
            let reported = if in_selector.get(object).get(key).is_some() {
                &in_selector
            } else {
                &on_pods
            };
            fields.push((object.id(), reported.key(key)));
            pending.push(Kept {
                namespace: namespace(object, options),
                template: template.clone(),
                key: key.clone(),
                value: value.into(),
            });
        }
    }
    if !pending.is_empty() {
        let followers = objects.iter_mut().map(|object| {
            let is_deployed = deployed(object).is_some();
            Follower::new(object, is_deployed, options)
        });
        fields.extend(follow(pending, followers.collect(), options));
    }
    fields
}

/// The labels with a chart version that any selector requires, as a NetworkPolicy's may. Such a label could only change
/// with a restart of the pods.
fn chart_labels_in_selectors(objects: &[Value]) -> HashSet<String> {
    let mut labels = HashSet::new();
    for selector in selector::in_manifest(objects) {
        for (label, _) in selector.required() {
            if marks::CHART_LABELS.contains(&label) {
                labels.insert(label.to_owned());
            }
        }
    }
    labels
}

/// Spreads each kept label to the selectors and pods that depend on it, and gives the fields that it changed.
fn follow(
    mut pending: Vec<Kept>,
    mut followers: Vec<Follower>,
    options: &Options,
) -> Vec<(Id, Path)> {
    let mut fields = Vec::new();
    while let Some(kept) = pending.pop() {
        let is_near = |follower: &&mut Follower| follower.namespace == kept.namespace;
        let mut moved = Vec::new();
        for follower in followers.iter_mut().filter(is_near) {
            let selectors = follower.move_selectors(&kept, options);
            fields.extend(
                selectors
                    .iter()
                    .map(|selector| (follower.object.id(), selector.path.key(&kept.key))),
            );
            moved.extend(selectors);
        }
        if !moved.is_empty() {
            let near = followers.iter_mut().filter(is_near);
            pending.extend(near.flat_map(|follower| follower.move_pods(&kept, &moved, options)));
        }
    }
    fields
}

/// Keeps such labels and annotations in a StatefulSet's claim templates, or leaves them out if the deployed template
/// lacks them. Gives the fields that it kept.
pub fn claim_templates(object: &mut Value, deployed: &Value, options: &Options) -> Vec<Path> {
    let claims = Path::keys(["spec", "volumeClaimTemplates"]);
    let mut fields = Vec::new();
    for (index, claim) in items(&claims.get(object).clone()).enumerate() {
        let Some(old) = items(claims.get(deployed)).find(|old| old.name() == claim.name()) else {
            continue;
        };
        let place = claims.then(Step::Index(index));
        let Some(edited) = place.get_mut(object) else {
            continue;
        };
        for section in ["labels", "annotations"] {
            let (new, old) = (&claim.metadata()[section], &old.metadata()[section]);
            for (key, _) in entries(new)
                .chain(entries(old))
                .filter(|(key, _)| moves(options, key) && new[key] != old[key])
            {
                match old[key].as_str() {
                    Some(value) => edited.set_metadata(section, key, value),
                    None => edited.remove_metadata(section, key),
                }
                fields.push(place.key("metadata").key(section).key(key));
            }
        }
    }
    fields.sort();
    fields.dedup();
    fields
}

/// A Job from before becalm has a selector that the server generated. Stating it lets a replacement under `--force`
/// pass.
pub fn job_selector(object: &mut Value, deployed: &Value, live: &Value) {
    let template = Path::keys(["spec", "template"]);
    if object["spec"]["manualSelector"] == true
        || template.get(object) != template.get(deployed)
        || object.name() != live.name()
    {
        return;
    }
    Path::keys(["spec", "manualSelector"]).set(object, true.into());
    Path::keys(["spec", "selector"]).set(object, live["spec"]["selector"].clone());
    for label in job::NAME_LABELS.into_iter().chain(job::UID_LABELS) {
        if let Some(value) = template.get(live).label(label) {
            template
                .key("metadata")
                .key("labels")
                .key(label)
                .set(object, value.into());
        }
    }
}
