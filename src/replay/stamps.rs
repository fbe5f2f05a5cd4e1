//! The restarts that a chart asks for with a draw, and what has to run along with them.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::deploy::Deploy;
use super::instrument::Product;
use super::render::{Field, Render};
use crate::k8s::{Id, Kind, Object, pod, readiness};
use crate::release::{OnChangeHooks, Source};

/// The workloads whose pod template has a time, a revision, or a random label or annotation, under any key. Also the
/// Jobs with any draw in their name.
pub fn drawn(deploy: &Deploy, render: &Render) -> HashSet<Id> {
    let templates: Vec<_> = render.objects.iter().map(pod::templates).collect();
    let in_template = |field: &&Field| {
        templates[field.object]
            .iter()
            .any(|it| field.path.starts_with(it))
    };
    let stamps = &deploy.request.options.settings.stamps;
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
        let is_only_for_pods = places().all(|field| in_template(&field) || deploy.is_stamp(field));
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
    let id = |index: usize| deploy.baseline.release.base_id(&render.objects[index]);
    holders.into_iter().map(id).collect()
}

/// The workloads that restart on every deploy, to pull a floating tag.
pub fn pulling(deploy: &Deploy, render: &Render) -> HashSet<Id> {
    let mut floating = HashSet::new();
    for object in render.objects.iter().filter(|it| may_pull(deploy, it)) {
        if deploy.policy(object).restart.is_none() {
            floating.insert(deploy.baseline.release.base_id(object));
        }
    }
    if floating.is_empty() {
        return floating;
    }
    &floating & &drawn(deploy, render)
}

/// The same before helmfile's patches. The rules will see that render as plain text, so only a new stamp restarts them.
pub fn pulling_before_patches(deploy: &Deploy, render: &Render) -> HashSet<Id> {
    if !matches!(deploy.baseline.source, Source::Patched(_))
        || deploy.request.requests.resolve_images
    {
        return HashSet::new();
    }
    pulling(deploy, render)
}

pub fn may_pull(deploy: &Deploy, object: &Value) -> bool {
    matches!(deploy.baseline.source, Source::Release | Source::Patched(_))
        && !object.is_hook()
        && readiness::replaces_pods(object)
        && !pod::floating_images(object).is_empty()
}

/// The hooks that `becalm/hook: on-change` keeps from running. `objects` are the render's, perhaps with its pins.
///
/// Helm 3 has to be told that before the plan knows what restarts. So a hook runs if pods with its floating image may.
pub fn hooks_to_skip(deploy: &Deploy, render: &Render, objects: &[Value]) -> BTreeSet<String> {
    if !objects
        .iter()
        .any(|object| deploy.hooks.is_on_change(object))
    {
        return BTreeSet::new();
    }
    let mut pulled = BTreeSet::new();
    if objects.iter().any(|object| may_pull(deploy, object)) {
        let (pulling, changes) = (pulling(deploy, render), deploy.changes(render));
        let changes_in = |position: usize| changes.iter().any(|field| field.object == position);
        for (position, workload) in objects
            .iter()
            .enumerate()
            .filter(|(_, it)| may_pull(deploy, it))
        {
            if deploy.request.requests.resolve_images
                || pulling.contains(&deploy.baseline.release.base_id(workload))
                || changes_in(position)
                || changes
                    .iter()
                    .any(|field| pod::reads_config(workload, render.object_of(field)))
            {
                pulled.extend(pod::floating_images(workload));
            }
        }
    }
    let settings = &deploy.settings_for(render);
    OnChangeHooks {
        settings,
        ..deploy.hooks
    }
    .to_skip(objects, &pulled)
}
