//! The stamps that ask for a restart: those that the user sets, and those that the chart draws.
//!
//! `--set podAnnotations.rollme=2` is a real change, although the filter takes `rollme` for a stamp.

use std::collections::{HashMap, HashSet};

use super::instrument::Product;
use super::previous::Previous;
use super::render::{Field, Render};
use crate::helm::supplied::{self, Supplied};
use crate::k8s::{Id, Kind, Object, pod};
use crate::yaml::path::entries;

const WISHES: [&str; 3] = ["rollme", "redeploy", "force"];
/// The length of the hash that the filter gives a stamp.
const MARK_DIGITS: usize = 16;

fn asks_for_restart(key: &str) -> bool {
    let name = key
        .rsplit('/')
        .next()
        .unwrap_or(key)
        .to_lowercase()
        .replace(['-', '_', '.'], "");
    WISHES.iter().any(|wish| name.starts_with(wish))
}

/// The keys of those stamps, for each workload.
pub fn set_by_user(
    previous: &Previous,
    render: &Render,
    supplied: &Supplied,
) -> HashMap<Id, Vec<String>> {
    let mut stamps: HashMap<Id, Vec<String>> = HashMap::new();
    let baseline = previous.baseline;
    if !baseline.is_in_a_cluster() {
        return stamps;
    }
    let stored = baseline
        .history
        .current()
        .map(|it| supplied::settings_in(&it.values))
        .unwrap_or_default();
    for object in &render.objects {
        for (template, section) in pod::templates(object)
            .iter()
            .flat_map(|it| [(it, "labels"), (it, "annotations")])
        {
            let path = template.key("metadata").key(section);
            for (key, value) in entries(path.get(object)) {
                if !asks_for_restart(key) || !previous.request.options.settings.stamps.contains(key)
                {
                    continue;
                }
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), String::from);
                let settings: Vec<_> = supplied
                    .settings
                    .iter()
                    .filter(|(_, value)| *value == text)
                    .collect();
                // Where the filter has put its hash, that stays until the user sets another value.
                let deployed = previous
                    .partner(object)
                    .map_or("", |old| path.get(old).text(key));
                let is_hashed = deployed != text
                    && deployed.len() == MARK_DIGITS
                    && hex::decode(deployed).is_ok();
                let is_new = settings.iter().any(|setting| !stored.contains(setting));
                if !settings.is_empty() && (is_new || !is_hashed) {
                    stamps
                        .entry(baseline.release.base_id(object))
                        .or_default()
                        .push(key.clone());
                }
            }
        }
    }
    stamps
}

/// The workloads whose pod template has a time, a revision, or a random label or annotation, under any key. Also the
/// Jobs with any draw in their name.
pub fn drawn(previous: &Previous, render: &Render) -> HashSet<Id> {
    let templates: Vec<_> = render.objects.iter().map(pod::templates).collect();
    let in_template = |field: &&Field| {
        templates[field.object]
            .iter()
            .any(|it| field.path.starts_with(it))
    };
    let stamps = &previous.request.options.settings.stamps;
    let mut stamped = Vec::from_iter(0..render.objects.len());
    stamped.retain(|index| {
        !templates[*index].is_empty() && !stamps.of_chart(&render.objects[*index]).is_empty()
    });
    let mut holders: HashSet<usize> = HashSet::new();
    for (position, draw) in render.draws().iter().enumerate() {
        if draw.product() == Product::Order {
            continue;
        }
        let places = || render.places[position].iter().map(|place| &place.field);
        let fields = || places().chain(&render.sightings[position]);
        // A value that is also in a Secret, say, is a password.
        let is_only_for_pods =
            places().all(|field| in_template(&field) || previous.is_stamp(field));
        for field in fields().filter(in_template) {
            if draw.call.is_moment() || is_only_for_pods && field.metadata_key().is_some() {
                holders.insert(field.object);
            }
        }
        let names_a_job =
            |field: &&Field| field.is_name() && render.object_of(field).known_kind() == Kind::Job;
        holders.extend(fields().filter(names_a_job).map(|field| field.object));
        // One that cannot be seen anywhere may be behind any stamp nearby, as in `randAlphaNum 5 | upper`.
        if fields().next().is_none() {
            holders.extend(stamped.iter().filter(|index| render.is_near(draw, **index)));
        }
    }
    let id = |index: usize| previous.baseline.release.base_id(&render.objects[index]);
    holders.into_iter().map(id).collect()
}
