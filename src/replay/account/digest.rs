//! The digest of a render without its new values, which the deploy draws anew after the plan was reviewed.
//!
//! ```text
//! url: postgres://app:x7Kq2mB9@db/app    counts as    postgres://app:*@db/app
//! checksum/secret: 9f86d081...           counts as    *
//! ```
//!
//! A second render with other new values shows which fields depend on them.

use serde_json::Value;

use crate::diagnostic::Result;
use crate::digest::{Canonical, Digest};
use crate::helm::supplied::Supplied;
use crate::k8s::Object;
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::Product;
use crate::replay::interface::Rendered;
use crate::replay::keep::Reason;
use crate::replay::record::{Record, Standing};
use crate::replay::render::{
    Field, Filling, Finder, Hole, Purpose, Render, Spelling, Variation, field,
};
use crate::secrets::Redactor;
use crate::yaml::path::leaves;

const MASK: &str = "*";
/// None of these occurs in hexadecimal, base64 or bcrypt.
const WORD_ENDS: &str = "\"'<>,;(){}[]";

/// Each field that depends on a new value, with what is left of it without that.
pub fn masks(
    context: Context,
    render: &Render,
    reasons: &[Reason],
    record: &Record,
) -> Result<Vec<(Field, String)>> {
    let mut new = Vec::new();
    for (position, draw) in render.draws().iter().enumerate() {
        let entry = record.draws.get(&draw.key);
        let is_made_up = entry.is_some_and(|entry| entry.standing == Standing::StandIn);
        // The revision is the same in the plan and in the deploy.
        let is_random = draw.is_recorded() && draw.product() != Product::Revision;
        if is_random && (is_made_up || !reasons[position].keeps()) {
            new.push(position);
        }
    }
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let other = context
        .influence(Purpose::MaskNewValues, render, Variation::Other)
        .varied(&new)?;
    let partners = render.pair(&other);
    let finders = [render, &other].map(|it| Finder::new(it.draws()));
    let mut masks = Vec::new();
    for field in render.differences(&other) {
        let rest = |object: &Value, finder: &Finder| {
            let text = field::text_at(object, &field.path)?;
            Some(without(&text, &finder.holes(&text)))
        };
        let ours = rest(render.object_of(&field), &finders[0]);
        let theirs = partners[field.object].and_then(|object| rest(object, &finders[1]));
        let common = ours
            .zip(theirs)
            .and_then(|(ours, theirs)| common_words(&ours, &theirs));
        masks.push((field, common.unwrap_or_else(|| MASK.into())));
    }
    Ok(masks)
}

/// The text with a mask for each word that differs in the other, such as a password's hash in a config file. `None` if
/// their words cannot be paired.
fn common_words(ours: &str, theirs: &str) -> Option<String> {
    if ours == theirs {
        return Some(ours.into());
    }
    // Two certificates have some lines in common, and it is chance which.
    if ours.contains("-----BEGIN") {
        return None;
    }
    let ends_a_word = |it: char| it.is_whitespace() || WORD_ENDS.contains(it);
    let mut other_words = theirs.split_inclusive(ends_a_word);
    let mut common = String::new();
    for word in ours.split_inclusive(ends_a_word) {
        common += if word == other_words.next()? {
            word
        } else {
            MASK
        };
    }
    other_words.next().is_none().then_some(common)
}

fn without(text: &str, holes: &[Hole]) -> String {
    let mut rest = text.to_owned();
    for hole in holes.iter().rev() {
        match &hole.filling {
            Filling::Draws(_, Spelling::Short) => {}
            Filling::Draws(..) => rest.replace_range(hole.range.clone(), MASK),
            Filling::Encoded(text, inner) => {
                rest.replace_range(hole.range.clone(), &without(text, inner))
            }
        }
    }
    rest
}

/// Stamps are left out too: the filter replaces them, and the plan says what restarts.
pub fn digest(
    deploy: &Deploy,
    rendered: &Rendered,
    masks: &[(Field, String)],
    supplied: &Supplied,
) -> Digest {
    let mut objects = [
        &rendered.objects[..],
        &rendered.hidden_hooks,
        &rendered.definitions,
    ]
    .concat();
    for (field, rest) in masks {
        if let Some(object) = objects.get_mut(field.object) {
            field.path.set(object, rest.as_str().into());
        }
    }
    let mut stamps = deploy.request.options.settings.stamps.clone();
    stamps.narrow_to(rendered.stamp_keys.clone());
    for (position, object) in objects.iter_mut().enumerate() {
        if object.is_definition() {
            continue;
        }
        let mut fields = Vec::new();
        for (path, _) in leaves(object) {
            fields.push(Field {
                object: position,
                path,
            });
        }
        for field in fields.iter().filter(|field| field.is_stamp(&stamps)) {
            field.path.set(object, MASK.into());
        }
    }
    // Before the install, a plan and its deploy share nothing that the plan's reader does not know. A digest of a
    // password would let that reader test guesses, so it covers only what a plan may show.
    if deploy.baseline.history.latest().is_none() && !deploy.request.options.hash_key.is_set() {
        let redactor = Redactor::new(&objects, &supplied.secrets());
        for object in objects.iter_mut().filter(|it| !it.is_definition()) {
            *object = redactor.object(object);
        }
    }
    Canonical::default()
        .set(objects.iter().map(Digest::of_value))
        .finish()
}
