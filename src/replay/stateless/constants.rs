//! What `helm template` needs beyond replay, since it has no release.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::diagnostic::Result;
use crate::k8s::{Kind, Object, marks, selector};
use crate::release::Source;
use crate::replay::context::Context;
use crate::replay::instrument::Product;
use crate::replay::interface::Rendered;
use crate::replay::record::Record;
use crate::replay::render::{Field, Filling, Finder, Purpose, Render, Spelling, Variation, stamps};
use crate::settings::Stamps;

/// Steadies what can be, and says what the next render will need.
pub fn finish(
    context: Context,
    render: &Render,
    record: Record,
    rendered: &mut Rendered,
) -> Result<()> {
    let baseline = context.deploy.baseline;
    let influence = context.influence(Purpose::SteadyOutput, render, Variation::Other);
    let mut draws = Vec::from_iter(0..render.draws().len());
    draws.retain(|draw| render.draws()[*draw].is_recorded());
    let (mut moving, mut mixed) = (Vec::new(), HashMap::new());
    if !draws.is_empty() {
        let other = influence.varied(&draws)?;
        moving = render.differences(&other);
        mixed = mixed_stamps(render, &other, &moving);
    }
    let has_no_state = matches!(baseline.source, Source::Nothing);
    if has_no_state {
        // Nothing keeps a draw here, so one that only the experiment shows has to be a stamp too.
        let is_drawn = |field: &Field| moving.contains(field) && !mixed.contains_key(field);
        rendered.stamp_keys = stamps::drawn_keys(render, is_drawn);
    }
    let mut stamps = context.deploy.request.options.settings.stamps.clone();
    stamps.narrow_to(rendered.stamp_keys.clone());
    let constants = constants(context, render, rendered, &stamps, &moving, &mixed);
    let constant_fields: HashSet<&Field> = constants.iter().map(|(field, _)| field).collect();
    let matters = |field: &Field| !field.is_stamp(&stamps) && !constant_fields.contains(field);

    // A dry run of an install shows what the install would do, and that holds its values.
    if context.occasion.is_template && has_no_state {
        // The revision is the same in each such render.
        draws.retain(|draw| render.draws()[*draw].product() != Product::Revision);
        let mut rotating = influence.fields(&draws)?;
        rotating.retain(matters);
        rotating.sort_by_key(|field| field.content_key().is_none());
        let describe = |field: &Field| format!("{} {}", render.object_of(field).id(), field.path);
        rendered.rotating = rotating.iter().map(describe).collect();
    }
    rendered.record_to_print = match baseline.render_in_cluster() {
        Some(_) => Some(record),
        None => record_to_print(context, render, &record, matters)?,
    };
    for (field, value) in constants {
        // Helm 3 prints its hooks itself.
        if let Some(object) = rendered.objects.get_mut(field.object) {
            field.path.set(object, value);
        }
    }
    Ok(())
}

/// Constants for what only records that a render happened, and has no earlier value: labels and
/// annotations whose value no other kind of field uses, and the suffixes of Jobs' names. The config
/// hash and versioned names take over their work.
fn constants(
    context: Context,
    render: &Render,
    rendered: &Rendered,
    stamps: &Stamps,
    moving: &[Field],
    mixed: &HashMap<Field, String>,
) -> Vec<(Field, Value)> {
    let selected = selector::labels_in(&render.objects);
    let deploy = context.deploy;
    let is_free = |field: &Field| {
        let (object, policy) = (
            render.object_of(field),
            deploy.policy(render.object_of(field)),
        );
        let is_left = policy.ignore
            || policy.restart.is_some()
            || policy.versioned == Some(false)
            || object.is_hook();
        let is_free_key = field
            .metadata_key()
            .is_some_and(|key| !selected.contains(key))
            && !field.is_stamp(stamps);
        !is_left && (is_free_key || field.is_name() && object.known_kind() == Kind::Job)
    };
    let (free, others): (Vec<&Field>, Vec<&Field>) =
        moving.iter().partition(|field| is_free(field));
    let mut constants = Vec::new();
    for field in free {
        let (object, draws) = (render.object_of(field), draws_at(render, field));
        let is_in_use = draws.iter().any(|draw| {
            let is_plain = matches!(
                render.draws()[*draw].product(),
                Product::Text | Product::Number
            );
            let is_shared = render.places[*draw]
                .iter()
                .any(|place| others.iter().any(|it| it.overlaps(&place.field)));
            !render.draws()[*draw].call.is_moment() && (is_shared || !is_plain)
        });
        let is_mentioned = field.is_name()
            && others.iter().any(|other| {
                crate::replay::render::field::all_text_at(render.object_of(other), &other.path)
                    .contains(object.name())
            });
        let is_checksum = field.is_checksum(object)
            && draws
                .iter()
                .all(|draw| render.draws()[*draw].call.hash_digits().is_some());
        // A pin puts the deployed value into the printed object, and not into the render.
        let printed = rendered.objects.get(field.object).unwrap_or(object);
        let is_kept = deploy.deployed_value(render, field) == field.path.get(printed);
        if is_in_use || is_mentioned || is_checksum || is_kept {
            continue;
        }
        let constant = if field.is_name() {
            render.zeroed(object.name())
        } else {
            mixed
                .get(field)
                .cloned()
                .unwrap_or_else(|| marks::STEADY.into())
        };
        constants.push((field.clone(), constant.into()));
    }
    constants
}

/// The labels and annotations that show a draw beside other words, each with a constant that keeps those: `41-steady` for
/// `{{ .Values.build }}-{{ randAlphaNum 5 }}`, so that a new build is not missed. `other` has other draws.
fn mixed_stamps(render: &Render, other: &Render, moving: &[Field]) -> HashMap<Field, String> {
    let [ours, theirs] = [render, other].map(|it| Finder::new(it.draws()));
    let (partners, mut mixed) = (render.pair(other), HashMap::new());
    for field in moving.iter().filter(|field| field.metadata_key().is_some()) {
        let constant = |object, finder| without_draws(field.path.get(object).as_str()?, finder);
        if let Some(own) = constant(render.object_of(field), &ours)
            && partners[field.object]
                .and_then(|it| constant(it, &theirs))
                .as_ref()
                == Some(&own)
        {
            mixed.insert(field.clone(), own);
        }
    }
    mixed
}

fn without_draws(text: &str, finder: &Finder) -> Option<String> {
    let (mut holes, mut text) = (finder.holes(text), text.to_owned());
    holes.retain(|hole| !matches!(hole.filling, Filling::Draws(_, Spelling::Short)));
    if holes.is_empty() {
        return None;
    }
    for hole in holes.into_iter().rev() {
        text.replace_range(hole.range, marks::STEADY);
    }
    text.replace(marks::STEADY, "")
        .contains(char::is_alphanumeric)
        .then_some(text)
}

fn draws_at(render: &Render, field: &Field) -> Vec<usize> {
    let lands_there = |draw: &usize| {
        render.places[*draw]
            .iter()
            .any(|place| place.field == *field)
    };
    (0..render.places.len()).filter(lands_there).collect()
}

/// The record for the next render, unless all that it has is in stamps and constants.
fn record_to_print(
    context: Context,
    render: &Render,
    record: &Record,
    matters: impl Fn(&Field) -> bool,
) -> Result<Option<Record>> {
    let (mut is_needed, mut unseen) = (!record.pins.is_empty(), Vec::new());
    let mut record = record.clone();
    for (position, (draw, places)) in render.draws().iter().zip(&render.places).enumerate() {
        let Some(entry) = record
            .draws
            .get_mut(&draw.key)
            .filter(|_| !draw.call.is_moment())
        else {
            continue;
        };
        if places.is_empty() {
            unseen.push(position);
        }
        is_needed |= places.iter().any(|place| matters(&place.field));
        // An authority's key that the chart throws away must not be printed, even sealed.
        if places
            .iter()
            .all(|place| place.spelling != Spelling::PrivateKey)
            && draw.given_key().is_none()
        {
            entry.private_key.clear();
        }
    }
    if !is_needed {
        is_needed = context
            .influence(Purpose::SteadyOutput, render, Variation::Other)
            .fields(&unseen)?
            .iter()
            .any(matters);
    }
    Ok(is_needed.then_some(record))
}
