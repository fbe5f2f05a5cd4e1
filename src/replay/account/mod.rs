//! From a settled render to what the next stage gets: the objects with their pins, and an account of
//! each generated value.
//!
//! The other files add what the plan needs besides: the facts for the guard, the digest, and warnings. Nothing in this
//! room changes which values are kept.

pub mod certificates;
pub mod digest;
mod requests;
pub mod secret_fields;
pub mod user_values;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::context::Context;
use super::deploy::Deploy;
use super::instrument::Product;
use super::interface::{Generated, Rendered};
use super::keep::{Loss, Pinning, Reason};
use super::record::{PinCause, Record};
use super::render::{Field, Render, stamps};
use crate::k8s::{Id, Object, pod};
use crate::yaml::path::leaves;

/// A render in which nothing was replayed.
pub fn as_rendered(render: &Render) -> Rendered {
    let (visible, hidden) = render.objects.split_at(render.visible);
    Rendered {
        stream: render.stream.clone(),
        objects: visible.to_vec(),
        hidden_hooks: hidden.to_vec(),
        ..Rendered::default()
    }
}

/// For each hook of `render` that differs in `other`, what it is there.
pub fn hooks_in(other: &Render, render: &Render) -> HashMap<Id, Value> {
    let mut hooks = HashMap::new();
    for (object, partner) in render.objects.iter().zip(render.pair(other)) {
        if let Some(partner) = partner
            && object.is_hook()
            && partner != object
        {
            hooks.insert(object.id(), partner.clone());
        }
    }
    hooks
}

/// The values of a record that no message may show. Times, numbers and parts of names are no secret.
pub fn values_to_mask(record: &Record) -> Vec<String> {
    let mut values = Vec::new();
    for entry in record.draws.values() {
        let is_in_a_name = entry
            .places
            .iter()
            .any(|place| place.field == "metadata.name");
        if !entry.call.is_moment() && entry.call.product() != Product::Number && !is_in_a_name {
            values.extend([entry.value.clone(), entry.private_key.clone()]);
        }
    }
    values
}

/// `reasons` has one for each draw.
pub fn replayed(
    context: Context,
    render: &Render,
    reasons: &[Reason],
    pinning: &Pinning,
) -> Rendered {
    let deploy = context.deploy;
    let mut rendered = as_rendered(render);
    let account = |field: &Field, reason| Generated {
        object: render.object_of(field).id(),
        field: field.path.to_string(),
        reason,
    };
    for ((position, draw), reason) in render.draws().iter().enumerate().zip(reasons) {
        let places = render.places[position].iter().map(|place| &place.field);
        let mut places: Vec<&Field> = places
            .filter(|field| !deploy.is_stamp(field) && deploy.counts(render.object_of(field)))
            .collect();
        // A Secret is where a user would look for it.
        places.sort_by_key(|field| !render.object_of(field).known_kind().is_config());
        if let Some(field) = places.first() {
            rendered.generated.push(account(field, *reason));
        } else if let (Some(field), []) = (
            render.sightings[position].first(),
            &render.places[position][..],
        ) {
            let object = render.object_of(field).id();
            rendered.generated.push(Generated {
                object,
                field: draw.call.0.clone(),
                reason: *reason,
            });
        }
        tracing::debug!(
            call = draw.call.0,
            scope = draw.scope,
            ?reason,
            "decided on a draw"
        );
    }
    rendered.stamp_keys = stamps::drawn_keys(render, |_| false);
    for (field, cause) in &pinning.pinned {
        if *cause == PinCause::FormerStamp {
            let id = deploy.baseline.release.base_id(render.object_of(field));
            rendered
                .former_stamps
                .entry(id)
                .or_default()
                .push(field.path.clone());
            continue;
        }
        field.path.set(
            &mut rendered.objects[field.object],
            deploy.deployed_value(render, field).clone(),
        );
        rendered
            .generated
            .push(account(field, Reason::Pinned(*cause)));
    }
    for kept in &pinning.on_request {
        kept.field
            .path
            .set(&mut rendered.objects[kept.field.object], kept.value.clone());
        let reason = if kept.lasts && !kept.is_stored {
            Reason::KeptOnRequest
        } else {
            Reason::KeptOnRequestAgain
        };
        let own = account(&kept.field, reason);
        rendered
            .generated
            .retain(|other| (&other.object, &other.field) != (&own.object, &own.field));
        rendered.generated.push(own);
    }
    rendered.generated.extend(
        pinning
            .lost
            .iter()
            .map(|field| account(field, Reason::Lost(Loss::Hidden))),
    );
    rendered
        .generated
        .extend(requests::kept_before_patches(context, render));
    rendered.generated.dedup();
    rendered
        .warnings
        .extend(rendered.generated.iter().filter_map(Generated::warning));
    rendered.idle_rotations = requests::idle_rotations(deploy, render, reasons, &pinning.changes);
    let idle = rendered.idle_rotations.iter();
    rendered
        .warnings
        .extend(idle.map(|it| it.complaint.clone()));
    rendered.restless = restless(deploy, render);
    rendered
}

/// The workloads with a draw in their pod template, or with a checksum that may cover one.
fn restless(deploy: &Deploy, render: &Render) -> HashSet<Id> {
    let (mut holders, mut files) = (HashSet::new(), HashSet::new());
    for (position, draw) in render.draws().iter().enumerate() {
        let places = || render.places[position].iter().map(|place| &place.field);
        let sightings = render.sightings[position]
            .iter()
            .filter(|_| draw.product() == Product::Revision);
        let in_templates = places()
            .chain(sightings)
            .filter(|field| field.is_in_pod_template(render.object_of(field)));
        holders.extend(in_templates.map(|field| field.object));
        // What the chart keeps by `lookup` moves no checksum.
        if places().any(|field| {
            render
                .log
                .looked_up(render.object_of(field), deploy.namespace())
                .is_none()
        }) {
            files.extend(
                draw.files
                    .keys()
                    .filter(|file| **file != draw.scope || draw.files.len() == 1),
            );
        }
    }
    let mut restless = HashSet::new();
    for (index, object) in render.objects.iter().enumerate() {
        let has_checksum = || {
            let mut paths = leaves(object).into_iter().map(|(path, _)| path);
            paths.any(|path| {
                Field {
                    object: index,
                    path,
                }
                .is_checksum(object)
            })
        };
        let may_cover_a_draw = files.contains(&render.templates[index])
            && !pod::templates(object).is_empty()
            && has_checksum();
        if holders.contains(&index) || may_cover_a_draw {
            restless.insert(deploy.baseline.release.base_id(object));
        }
    }
    restless
}
