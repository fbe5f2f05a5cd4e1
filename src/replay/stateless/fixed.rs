//! Keeps the values that nothing holds from moving pods and Job names as well.
//!
//! With no earlier render, a password is new each time, and so would be every hash that covers it. The *fixed render* is
//! the chart with a fixed value for each draw. It changes only when something real does, so hashes are taken from it.
//! None of its values is ever printed.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::k8s::lists::counterpart;
use crate::k8s::{Object, config, marks, selector};
use crate::replay::context::Context;
use crate::replay::instrument::{Draw, Product};
use crate::replay::record::{Entry, Record};
use crate::replay::render::{Field, Purpose, Render, Variation};
use crate::settings::FixedContent;

/// One for each link in the longest chain of draws, such as a key, an authority and a certificate, and one to confirm.
const MAX_RENDERS: usize = 6;

/// Helm's `buildCustomCert` wants a certificate and a key that parse. The key is Ed25519, of 32 zero bytes.
const CERTIFICATE: &str = include_str!("fixed.crt");
const KEY_START: [u8; 16] = *b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// What the fixed render gives.
#[derive(Default)]
pub struct Fixed {
    /// For the checksums on pods that cover a draw.
    pub checksums: Vec<(Field, Value)>,
    pub content: FixedContent,
    /// The other fields that differ in each render.
    pub rotating: Vec<Field>,
}

/// For a render that has no earlier one.
pub fn everything(context: Context, render: &Render) -> Result<Fixed> {
    let Ok(other) = fixed_render(context, render) else {
        // A chart may refuse such values. Its hashes then move, and miss no change.
        let mut draws: Vec<usize> = (0..render.draws().len()).collect();
        draws.retain(|draw| is_unsteady(&render.draws()[*draw]));
        return Ok(Fixed {
            rotating: context
                .influence(Purpose::SteadyOutput, render, Variation::Other)
                .fields(&draws)?,
            ..Fixed::default()
        });
    };
    Ok(other.map_or_else(Fixed::default, |other| compare(context, render, &other)))
}

/// For one that has: the checksums that were fixed in it stay so, or their pods would restart.
pub fn earlier_checksums(context: Context, render: &Render) -> Result<Vec<(Field, Value)>> {
    let was_fixed = |field: &Field| {
        let earlier = context.previous.value(render, field).as_str();
        earlier.is_some_and(marks::is_fixed_checksum)
    };
    let has_one = |object: &Value| {
        let mut values = crate::yaml::path::leaves(object).into_iter();
        values.any(|(_, value)| value.as_str().is_some_and(marks::is_fixed_checksum))
    };
    if !context.previous.objects.iter().any(has_one) {
        return Ok(Vec::new());
    }
    let mut checksums = everything(context, render)?.checksums;
    checksums.retain(|(field, _)| was_fixed(field));
    Ok(checksums)
}

fn is_unsteady(draw: &Draw) -> bool {
    draw.is_recorded() && draw.product() != Product::Revision
}

/// `None` if nothing is drawn. A draw's arguments may be draws, so it takes a render for each link.
fn fixed_render(context: Context, render: &Render) -> Result<Option<Arc<Render>>> {
    if !render.draws().iter().any(is_unsteady) {
        return Ok(None);
    }
    let mut record = fixed_record(render);
    for _ in 0..MAX_RENDERS {
        let next = context
            .renderer
            .experiment(&context.experiment(Purpose::SteadyOutput, record.clone()))?;
        let next_record = fixed_record(&next);
        if next_record == record {
            return Ok(Some(next));
        }
        record = next_record;
    }
    Err(Diagnostic::new("the fixed render does not settle"))
}

fn fixed_record(render: &Render) -> Record {
    let mut record = Record {
        texts: render.texts.clone(),
        ..Record::default()
    };
    for draw in render.draws() {
        if let Some(value) = fixed_value(draw) {
            let mut entry = Entry {
                value,
                arguments: String::new(),
                ..draw.entry()
            };
            if draw.product() == Product::Certificate {
                entry.private_key = fixed_key();
            }
            record.draws.insert(draw.key.clone(), entry);
        }
    }
    record
}

fn fixed_key() -> String {
    let body = config::encode_bytes(&[&KEY_START[..], &[0; 32]].concat());
    let label = "PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

/// It has the form of a real one, and changes with the call's arguments: another password under `htpasswd` is a real
/// change. `None` for what follows from other draws, or is steady by itself.
fn fixed_value(draw: &Draw) -> Option<String> {
    let filled = |filler: char| {
        let keeps = |character: char| match draw.call.function() {
            "uuidv4" => character == '-',
            "randBytes" => character == '=',
            _ => false,
        };
        let characters = draw.value.chars();
        characters
            .map(|it| if keeps(it) { it } else { filler })
            .collect()
    };
    Some(match draw.product() {
        Product::Text if draw.call.function() == "shuffle" => draw.given.first()?.as_str()?.into(),
        Product::Text if draw.call.function() == "randNumeric" => filled('1'),
        Product::Text => filled('a'),
        Product::Number => draw.given.first()?.to_string(),
        Product::Time => "2001-02-03T04:05:06.000000007Z".into(),
        Product::Salted => draw.arguments.clone(),
        // A parser of PEM passes over what follows the block.
        Product::PrivateKey => fixed_key() + &draw.arguments,
        Product::Certificate => format!("{CERTIFICATE}{}", draw.arguments),
        Product::Revision | Product::Date | Product::Order => return None,
    })
}

fn compare(context: Context, render: &Render, other: &Render) -> Fixed {
    let previous = context.previous;
    let selected: HashSet<String> = selector::in_manifest(&render.objects)
        .flat_map(|it| Vec::from_iter(it.labels().map(String::from)))
        .collect();
    let partners = render.pair(other);
    let mut fixed = Fixed::default();
    for field in render.differences(other) {
        let (object, partner) = (render.object_of(&field), partners[field.object]);
        let policy = previous.policy(object);
        let is_free_checksum = field.is_checksum(object)
            && field
                .metadata_key()
                .is_some_and(|key| !selected.contains(key))
            && !(previous.is_stamp(&field) || policy.ignore || policy.restart.is_some())
            && !is_shown_elsewhere(render, &field);
        if is_free_checksum && let Some(partner) = partner {
            let digest = Digest::of_value(counterpart(object, &field.path, partner));
            let checksum = marks::fixed_checksum(&digest.mark(&previous.request.options.hash_key));
            fixed.checksums.push((field, checksum.into()));
            continue;
        }
        // What cannot be updated needs a new name for a new value, and its readers with it.
        let can_be_updated = object["immutable"] != true && policy.versioned != Some(true);
        if object.known_kind().is_config()
            && can_be_updated
            && let (Some(key), Some(partner)) = (field.content_key(), partner)
            && let Some(bytes) = config::content(partner).remove(key)
        {
            let id = previous.baseline.release.base_id(object);
            let keys = fixed.content.entry(id).or_default();
            keys.insert(key.into(), bytes.into_owned());
        }
        fixed.rotating.push(field);
    }
    fixed
}

/// Such a field is no mere checksum: it has to agree with the other place.
fn is_shown_elsewhere(render: &Render, field: &Field) -> bool {
    render.places.iter().any(|places| {
        places.iter().any(|place| place.field == *field)
            && places
                .iter()
                .any(|place| place.field.metadata_key().is_none())
    })
}
