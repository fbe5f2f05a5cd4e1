//! Under the helper, a key such as `rollme` is a stamp only where a draw made its whole value.
//!
//! ```text
//! rollme: {{ randAlphaNum 5 }}                         a stamp
//! rollme: {{ .Values.rollme | default (now | toJson) }}   data, once the value is set
//! rollme: {{ .Values.build }}-{{ randAlphaNum 5 }}     data, in which replay keeps the random part
//! ```
//!
//! So doubt costs nothing: a draw that is not recognised here is kept like any other.

use std::collections::BTreeSet;

use super::field::{self, Field};
use super::hole::{Filling, Finder, Hole, Spelling};
use super::output::Render;
use crate::k8s::Object;
use crate::replay::instrument::{Draw, Product};
use crate::settings::Stamps;
use crate::yaml::path::{entries, find};

/// The built-in stamp keys that hold nothing but a draw, wherever the render has them. `is_drawn` may know of more fields.
pub fn drawn_keys(render: &Render, is_drawn: impl Fn(&Field) -> bool) -> BTreeSet<String> {
    let fields = known_fields(render);
    if fields.is_empty() {
        return BTreeSet::new();
    }
    let finder = Finder::new(render.draws());
    let (mut drawn, mut data) = (BTreeSet::new(), BTreeSet::new());
    for field in &fields {
        let key = field.metadata_key().unwrap_or_default().to_owned();
        if is_drawn(field) || shows_only_a_draw(render, &finder, field) {
            drawn.insert(key);
        } else {
            data.insert(key);
        }
    }
    &drawn - &data
}

fn known_fields(render: &Render) -> Vec<Field> {
    let (built_in, mut fields) = (Stamps::default(), Vec::new());
    for (position, object) in render.objects.iter().enumerate() {
        if object.is_definition() || render.draws().is_empty() {
            continue;
        }
        for metadata in find(object, |key, _| key == "metadata") {
            for section in ["labels", "annotations"].map(|name| metadata.key(name)) {
                for (key, _) in
                    entries(section.get(object)).filter(|(key, _)| built_in.contains(key))
                {
                    fields.push(Field {
                        object: position,
                        path: section.key(key),
                    });
                }
            }
        }
    }
    fields
}

fn shows_only_a_draw(render: &Render, finder: &Finder, field: &Field) -> bool {
    let text = field::text_at(render.object_of(field), &field.path).unwrap_or_default();
    let is_proof = |draw: &Draw| render.is_near(draw, field.object) && is_unmistakable(draw);
    let is_bare_time = |draw: &Draw| {
        draw.bare_time()
            .is_some_and(|time| text.starts_with(&time) && text.split(' ').count() == 4)
    };
    let whole = draws_that_fill(&text, &finder.holes(&text));
    whole.iter().any(|draw| is_proof(&render.draws()[*draw]))
        || render.draws().iter().any(is_bare_time)
}

fn draws_that_fill(text: &str, holes: &[Hole]) -> Vec<usize> {
    match holes {
        [hole] if hole.range.len() == text.len() => match &hole.filling {
            Filling::Draws(_, Spelling::Short) => Vec::new(),
            Filling::Draws(draws, _) => draws.clone(),
            Filling::Encoded(text, inner) => draws_that_fill(text, inner),
        },
        _ => Vec::new(),
    }
}

/// A user may well set a value to today's date. Go's layouts spell the seconds `05`.
fn is_unmistakable(draw: &Draw) -> bool {
    draw.product() != Product::Date || draw.layout().contains("05")
}
