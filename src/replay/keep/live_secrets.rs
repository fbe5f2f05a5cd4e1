//! Finds the generated values that only a live Secret has: someone has replaced them, as after a leak, or the Secret
//! was kept when it left the release.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::Result;
use crate::k8s::{Kind, Object, config};
use crate::replay::adopt::{Reader, verify};
use crate::replay::previous::Previous;
use crate::replay::render::{Field, Filling, Finder, Hole, Render, Spelling, field};

/// What stands in the live Secret in place of a draw.
pub enum Replacement {
    Usable { value: String, private_key: String },
    Unusable,
}

/// By the position of the draw.
pub fn find(previous: &Previous, render: &Render) -> BTreeMap<usize, Replacement> {
    let edited: Vec<(&Field, String)> = fields_with_draws(render)
        .into_iter()
        .filter_map(|field| Some((field, edited_text(previous, render, field)?)))
        .collect();
    read(render, edited, Unchanged::LeftOut)
}

/// The values in each Secret that comes back into the release. An uninstall or an earlier upgrade kept it, so its
/// password is still the one that opens the data.
pub fn in_returning_secrets(
    previous: &Previous,
    render: &Render,
) -> Result<BTreeMap<usize, Replacement>> {
    let baseline = previous.baseline;
    let mut texts = Vec::new();
    for field in fields_with_draws(render) {
        let (object, Some(key)) = (render.object_of(field), field.content_key()) else {
            continue;
        };
        if object.known_kind() != Kind::Secret
            || object.is_hook()
            || object.name().is_empty()
            || baseline.predecessor(object).is_some()
        {
            continue;
        }
        let live = match previous.request.look_up(object) {
            Some(Ok(live)) => {
                live.filter(|live| baseline.release.owns(live) && !live.is_terminating())
            }
            // Helm cannot deploy a Secret that it may not read, and the plan says so.
            Some(Err(failure)) if !failure.is_forbidden() => return Err(failure.into()),
            _ => None,
        };
        if let Some(secret) = live.as_ref().or(baseline.remembered_as(object))
            && let Some(bytes) = config::content_at(secret, key).filter(|it| !it.is_empty())
        {
            texts.push((field, String::from_utf8_lossy(&bytes).into_owned()));
        }
    }
    Ok(read(render, texts, Unchanged::Read))
}

/// What to do with a value that the live text has just as it is rendered.
#[derive(Clone, Copy, PartialEq)]
enum Unchanged {
    LeftOut,
    Read,
}

fn fields_with_draws(render: &Render) -> BTreeSet<&Field> {
    let places = render.places.iter().flatten();
    places.map(|place| &place.field).collect()
}

/// `edited` are some fields, each with its live text.
fn read(
    render: &Render,
    edited: Vec<(&Field, String)>,
    unchanged: Unchanged,
) -> BTreeMap<usize, Replacement> {
    if edited.is_empty() {
        return BTreeMap::new();
    }
    let (finder, reader) = (
        Finder::new(render.draws()),
        Reader {
            draws: render.draws(),
            accepts_any_length: true,
        },
    );
    // For each draw, its value and its key. `None` is what could not be read.
    let mut found: BTreeMap<usize, [Option<String>; 2]> = BTreeMap::new();
    for (field, live) in edited {
        let rendered = field::text_at(render.object_of(field), &field.path).unwrap_or_default();
        let still_there = finder.holes(&live);
        for reading in reader.read(&rendered, &finder.holes(&rendered), &live) {
            let draw = &render.draws()[reading.draw];
            let is_certain = reading.spelling != Spelling::Short && !draw.call.is_moment();
            if is_certain && (unchanged == Unchanged::Read || !holds(&still_there, reading.draw)) {
                let is_key = reading.spelling == Spelling::PrivateKey;
                let parts = found
                    .entry(reading.draw)
                    .or_insert([Some(draw.value.clone()), Some(String::new())]);
                parts[usize::from(is_key)] = reading.value;
            }
        }
    }
    let judge = |(position, parts): (usize, [Option<String>; 2])| match parts {
        [Some(value), Some(private_key)]
            if verify::fits_its_arguments(
                &render.draws()[position],
                &value,
                &private_key,
                |_| false,
            ) =>
        {
            (position, Replacement::Usable { value, private_key })
        }
        _ => (position, Replacement::Unusable),
    };
    found.into_iter().map(judge).collect()
}

/// The live text of a Secret's key, if it is not what was deployed. A key that is gone or empty
/// asks for nothing, and Helm puts it back.
pub fn edited_text(previous: &Previous, render: &Render, field: &Field) -> Option<String> {
    let (object, key) = (render.object_of(field), field.content_key()?);
    if object.known_kind() != Kind::Secret || object.is_hook() {
        return None;
    }
    let deployed = previous.baseline.predecessor(object)?;
    let live = config::content_at(previous.live(object)?, key)?;
    let deployed = config::content_at(deployed, key)?;
    let is_edited = live.trim_ascii() != deployed.trim_ascii() && !live.is_empty();
    is_edited.then(|| String::from_utf8_lossy(&live).into_owned())
}

fn holds(holes: &[Hole], draw: usize) -> bool {
    holes.iter().any(|hole| match &hole.filling {
        Filling::Draws(draws, spelling) => {
            draws.contains(&draw) && *spelling != Spelling::Truncated
        }
        Filling::Encoded(_, inner) => holds(inner, draw),
    })
}
