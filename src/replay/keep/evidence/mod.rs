//! Finds out the facts from which `decide.rs` says whether a value is kept.
//!
//! `trace.rs` finds the fields that depend on each draw, `in_force.rs` what the cluster has in them, and `lookups.rs`
//! where the chart keeps a value by itself.

pub mod in_force;
pub mod lookups;
pub mod trace;

use std::collections::HashSet;

use super::decide::DrawFacts;
use super::pins;
use crate::k8s::{Object, hook, pod};
use crate::replay::deploy::Deploy;
use crate::replay::record::Record;
use crate::replay::render::{Field, Render, Spelling, field};
use crate::replay::stamps;
use crate::settings::Restart;
use in_force::InForce;
use trace::Dependents;

/// The facts that follow from where each draw lands. `earlier` is the last deploy's record.
pub fn of_fields(
    deploy: &Deploy,
    render: &Render,
    dependents: &Dependents,
    in_force: &InForce,
    earlier: &Record,
) -> Vec<DrawFacts> {
    let changed: HashSet<usize> = if render.objects.iter().any(field::needs_a_new_name_to_change) {
        deploy
            .changes(render)
            .into_iter()
            .map(|field| field.object)
            .collect()
    } else {
        HashSet::new()
    };
    let skipped = stamps::hooks_to_skip(deploy, render, &render.objects);
    let pulling = stamps::pulling_before_patches(deploy, render);
    let pulls = |field: &Field| {
        field.metadata_key().is_some()
            && pulling.contains(&deploy.baseline.release.base_id(render.object_of(field)))
    };
    let mut all = Vec::new();
    for (places, fields) in render.places.iter().zip(dependents) {
        let mut facts = DrawFacts::default();
        for place in places {
            facts.needs_its_key |= place.spelling == Spelling::PrivateKey;
            facts.is_shown |= place.spelling != Spelling::PrivateKey
                && !pins::holds(earlier, render, &place.field);
        }
        let only_in_hooks = fields.iter().all(|field| render.object_of(field).is_hook());
        facts.only_restarts_pods = !fields.is_empty()
            && fields
                .iter()
                .all(|field| restarts_always(deploy, render, field) || pulls(field));
        for field in fields {
            let object = render.object_of(field);
            facts.rotation_is_asked |= rotation_is_asked(deploy, render, field);
            facts.is_in_an_ignored_object |= is_ignored(deploy, render, field);
            facts.was_deleted |= lookups::was_deleted(deploy, render, field, in_force);
            let is_replaced = only_in_hooks
                && deploy.runs(object)
                && pod::runs_pods(object)
                && !skipped.contains(&hook::key(object))
                || field::needs_a_new_name_to_change(object) && changed.contains(&field.object);
            facts.names_what_is_replaced |= field.is_name() && is_replaced;
        }
        all.push(facts);
    }
    all
}

/// `--rotate` on a workload does not reach a value that only its checksum covers.
fn rotation_is_asked(deploy: &Deploy, render: &Render, field: &Field) -> bool {
    let object = render.object_of(field);
    if !deploy.request.requests.rotates(object, field.content_key()) {
        return false;
    }
    let mut places = render.places.iter().flatten();
    !field.is_checksum(object) || places.any(|place| place.field == *field)
}

fn is_ignored(deploy: &Deploy, render: &Render, field: &Field) -> bool {
    let object = render.object_of(field);
    deploy.policy(object).ignore && !field.is_checksum(object)
}

fn restarts_always(deploy: &Deploy, render: &Render, field: &Field) -> bool {
    field.metadata_key().is_some()
        && deploy.policy(render.object_of(field)).restart == Some(Restart::Always)
}
