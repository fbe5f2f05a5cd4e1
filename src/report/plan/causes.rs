//! Why an object changes, from the most telling cause to the least: what the user asked for, an image, config, a field.

use std::collections::BTreeMap;

use crate::k8s::Id;
use crate::plan::{Change, ChangeReason, FieldChange, Noise};

/// As many digits of an image's digest as `docker images` shows.
const DIGEST_DIGITS: usize = 12;

/// For a heading, under which the diff shows the fields that are no noise.
pub(super) fn above_diff(change: &Change) -> Vec<String> {
    let mut causes = asked_for(change);
    causes.extend(images(&change.fields, |old, new| format!("{old} -> {new}")));
    causes.extend(config(change));
    if causes.is_empty() && fields(change).next().is_none() {
        causes.extend(noise(change));
    }
    causes.extend(circumstances(change));
    causes
}

/// For a line with no diff under it.
pub(super) fn alone(change: &Change) -> Vec<String> {
    let mut causes = asked_for(change);
    causes.extend(images(&change.fields, short_images));
    causes.extend(config(change));
    for field in fields(change).filter(|field| !is_new_image(field)) {
        let place = field.place.briefly();
        if !causes.contains(&place) {
            causes.push(place);
        }
    }
    if causes.is_empty() {
        causes.extend(noise(change));
    }
    causes.extend(circumstances(change));
    causes
}

/// Whether the heading tells all about this field.
pub(super) fn is_new_image(field: &FieldChange) -> bool {
    field.place.is_image()
        && field.before.is_string()
        && field.after.is_string()
        && field.drift.is_none()
}

/// Each once, although several containers may have it.
pub(super) fn images(fields: &[FieldChange], spell: impl Fn(&str, &str) -> String) -> Vec<String> {
    let mut images = Vec::new();
    for field in fields.iter().filter(|field| is_new_image(field)) {
        let [old, new] = [&field.before, &field.after].map(|it| it.as_str().unwrap_or_default());
        let cause = format!("image {}", spell(old, new));
        if !images.contains(&cause) {
            images.push(cause);
        }
    }
    images
}

/// `shop:1 -> shop:2`, without the registry and the folders if those stay.
fn short_images(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|image| match image.find("@sha256:") {
        Some(at) => &image[..image.floor_char_boundary(at + "@sha256:".len() + DIGEST_DIGITS)],
        None => image,
    });
    match (old.rsplit_once('/'), new.rsplit_once('/')) {
        (Some((from, old)), Some((to, new))) if from == to && old != new => {
            format!("{old} -> {new}")
        }
        _ => format!("{old} -> {new}"),
    }
}

/// The pull of a floating tag comes first too: the times and revisions that move with it are no cause.
fn is_asked_for(reason: &ChangeReason) -> bool {
    matches!(
        reason,
        ChangeReason::RerunRequested | ChangeReason::FloatingTag(_) | ChangeReason::SharesImage(_)
    )
}

fn asked_for(change: &Change) -> Vec<String> {
    let reasons = change.reasons.iter();
    let asked = reasons.filter(|reason| is_asked_for(reason));
    asked.map(ToString::to_string).collect()
}

fn config(change: &Change) -> Vec<String> {
    let mut keys: BTreeMap<&Id, Vec<&ChangeReason>> = BTreeMap::new();
    let mut outside = Vec::new();
    for reason in &change.reasons {
        match reason {
            ChangeReason::ConfigKey { config, .. } => keys.entry(config).or_default().push(reason),
            ChangeReason::OutsideConfig(_) => outside.push(reason.to_string()),
            _ => {}
        }
    }
    let inside = keys.iter().map(|(config, reasons)| match reasons[..] {
        [only] => only.to_string(),
        _ => format!("{} keys of {config}", reasons.len()),
    });
    inside.chain(outside).collect()
}

/// The fields that are given as reasons.
fn reason_fields(change: &Change) -> impl Iterator<Item = &FieldChange> {
    change.fields.iter().filter(|field| {
        let mut reasons = change.reasons.iter();
        reasons.any(|reason| matches!(reason, ChangeReason::Field(place) if *place == field.place))
    })
}

fn fields(change: &Change) -> impl Iterator<Item = &FieldChange> {
    reason_fields(change).filter(|field| field.noise.is_none())
}

/// What is folded away is named after all where nothing else explains a restart.
fn noise(change: &Change) -> Vec<String> {
    let has_other_reason = !circumstances(change).is_empty() || !asked_for(change).is_empty();
    let mut causes = Vec::new();
    for field in reason_fields(change) {
        causes.push(match field.noise {
            Some(Noise::Mark) if has_other_reason => continue,
            Some(Noise::Name) => format!("a new name in {}", field.place.briefly()),
            _ => field.place.to_string(),
        });
    }
    causes
}

/// The reasons that are neither config nor a field, and that nothing else in a plan tells.
pub(super) fn circumstances(change: &Change) -> Vec<String> {
    let is_told_elsewhere = |reason: &&ChangeReason| {
        is_asked_for(reason)
            || matches!(
                reason,
                ChangeReason::ConfigKey { .. }
                    | ChangeReason::OutsideConfig(_)
                    | ChangeReason::Field(_)
                    | ChangeReason::NewVersionOf(_)
                    | ChangeReason::ReplacedBy(_)
                    | ChangeReason::Forbidden(_)
            )
    };
    let others = change.reasons.iter().filter(|it| !is_told_elsewhere(it));
    others.map(ToString::to_string).collect()
}
