//! Where the secrets of a render stand. These are facts for the guard, which trusts no verdict of keeping.
//!
//! A *secret* is a draw of a password, a key or a certificate that reaches more than names, labels and annotations. A
//! *spot* is the part of a field that it fills.
//!
//! ```text
//! url: postgres://app:x7Kq2mB9@db/app
//!                     ^^^^^^^^
//! ```

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, config, hook};
use crate::release::Source;
use crate::replay::adopt::verify;
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{Call, Product};
use crate::replay::interface::{EarlierSecret, Making, SecretField, SecretFields, Spot};
use crate::replay::keep::Reason;
use crate::replay::record::{Address, Entry, Record, Standing};
use crate::replay::render::{
    Field, Filling, Finder, Hole, Purpose, Render, Spelling, Variation, field,
};
use crate::yaml::path::Path;

/// What keeping has made of a render.
pub struct Chosen<'a> {
    pub render: &'a Render,
    /// For each draw.
    pub reasons: &'a [Reason],
    pub record: &'a Record,
    pub earlier: &'a Record,
    /// The fields that differ from the deployed ones.
    pub changes: &'a [Field],
}

type Spots = BTreeMap<Field, Vec<Spot>>;

pub fn find(context: Context, chosen: &Chosen) -> SecretFields {
    let (deploy, render) = (context.deploy, chosen.render);
    if matches!(deploy.baseline.source, Source::Nothing) {
        return SecretFields::default();
    }
    let mut secrets = BTreeMap::new();
    for position in 0..render.draws().len() {
        secrets.extend(describe(context, chosen, position).map(|spot| (position, spot)));
    }
    let mut spots = visible(render, &secrets);
    add_hidden(context, chosen, &secrets, &mut spots);
    add_derived(chosen, &secrets, &mut spots);
    SecretFields {
        fields: fields(deploy, render, spots),
        earlier: earlier_secrets(chosen, &secrets),
        doubt: None,
    }
}

/// For a chart whose copy does not render: all that differs in a second render is new.
pub fn without_replay(
    deploy: &Deploy,
    render: &Render,
    second: &Render,
    cause: &Diagnostic,
) -> SecretFields {
    let mut spots = Spots::new();
    add_differences(render, second, |_| true, |_| Spot::default(), &mut spots);
    SecretFields {
        fields: fields(deploy, render, spots),
        earlier: Vec::new(),
        doubt: Some(cause.to_string()),
    }
}

fn is_secret(call: &Call) -> bool {
    matches!(
        call.product(),
        Product::Text | Product::PrivateKey | Product::Certificate
    )
}

/// What all spots of a draw have in common. `None` if it is no secret.
fn describe(context: Context, chosen: &Chosen, position: usize) -> Option<Spot> {
    let draw = &chosen.render.draws()[position];
    let is_in_a_name = chosen.render.places[position]
        .iter()
        .any(|place| place.field.is_name());
    if !is_secret(&draw.call) || is_in_a_name {
        return None;
    }
    let mut call = spelled(&draw.call, draw.given.first().and_then(Value::as_u64));
    if let Some(site) = context.copy.locate(&draw.sites) {
        call = format!("{call} ({}:{})", site.file, site.line);
    }
    let making = making(chosen, position);
    let was_another_items = chosen.earlier.draws.values().any(|entry| {
        entry.value == draw.value && item_name(&entry.elements) != item_name(&draw.elements)
    });
    let deployed = chosen
        .earlier
        .draws
        .get(&draw.key)
        .filter(|entry| entry.standing == Standing::Current && !entry.places.is_empty());
    Some(Spot {
        range: 0..0,
        draw: Some(position),
        making,
        call: Some(call),
        item: item_name(&draw.elements).filter(|_| !was_another_items),
        is_certificate: draw.product() == Product::Certificate,
        earlier_value: deployed
            .map(|entry| entry.value.clone())
            .filter(|value| *value != draw.value),
    })
}

/// Of the arguments, only a length is sure to be no secret.
fn spelled(call: &Call, length: Option<u64>) -> String {
    match length {
        Some(length) => format!("{} {length}", call.function()),
        None => call.function().into(),
    }
}

fn item_name(elements: &[String]) -> Option<String> {
    serde_json::from_str(elements.last()?).ok()
}

fn making(chosen: &Chosen, position: usize) -> Making {
    let (draw, reason) = (&chosen.render.draws()[position], chosen.reasons[position]);
    let entry = chosen.record.draws.get(&draw.key);
    let is_stand_in = entry.is_some_and(|entry| entry.standing == Standing::StandIn);
    let was_unused = || {
        chosen
            .earlier
            .draws
            .values()
            .any(|it| it.value == draw.value && it.is_unused())
    };
    if matches!(reason, Reason::ReplacedInCluster | Reason::KeptOnRequest) {
        return Making::TakenOver;
    }
    if reason.keeps() && !reason.is_a_cause() {
        return if is_stand_in || entry.is_some_and(Entry::has_traces) && was_unused() {
            Making::New
        } else {
            Making::Kept
        };
    }
    if reason.is_a_cause() || is_certificate_for_other_names(chosen, position) {
        return Making::Asked;
    }
    Making::New
}

/// Whether the same call, or one in the same field, made a certificate for other names, another key or another authority.
fn is_certificate_for_other_names(chosen: &Chosen, position: usize) -> bool {
    let (draw, places) = (
        &chosen.render.draws()[position],
        &chosen.render.places[position],
    );
    let mut earlier = chosen.earlier.draws.iter().filter(|(key, entry)| {
        let is_in_its_field = places
            .iter()
            .any(|place| entry.places.contains(&place.address));
        entry.call == draw.call
            && !entry.places.is_empty()
            && (**key == draw.key || is_in_its_field)
    });
    let follows_another = draw.signer().is_some() || draw.given_key().is_some();
    draw.product() == Product::Certificate
        && earlier.any(|(_, entry)| {
            entry.arguments != draw.arguments
                && (follows_another || verify::names(&entry.value) != verify::names(&draw.value))
        })
}

/// The spots that a search for the values finds.
fn visible(render: &Render, secrets: &BTreeMap<usize, Spot>) -> Spots {
    let mut spots = Spots::new();
    let finder = Finder::new(render.draws());
    for place in secrets.keys().flat_map(|draw| &render.places[*draw]) {
        spots.entry(place.field.clone()).or_insert_with(|| {
            let holes = finder.holes(&text_of(render, &place.field));
            holes
                .iter()
                .filter_map(|hole| spot_at(hole, secrets))
                .collect()
        });
    }
    spots
}

fn spot_at(hole: &Hole, secrets: &BTreeMap<usize, Spot>) -> Option<Spot> {
    let spot = match &hole.filling {
        Filling::Draws(_, Spelling::Short) => return None,
        Filling::Draws(draws, _) => draws.iter().find_map(|draw| secrets.get(draw))?.clone(),
        // The base64 also changes with the text around a kept value.
        Filling::Encoded(_, inner) => {
            let mut spot = inner
                .iter()
                .filter_map(|hole| spot_at(hole, secrets))
                .max_by_key(|spot| spot.making == Making::New)?;
            if spot.making == Making::Kept {
                spot.making = Making::Derived;
            }
            spot
        }
    };
    Some(Spot {
        range: hole.range.clone(),
        ..spot
    })
}

/// Adds what is computed from a new secret, and what a Secret draws out of replay's reach. Both differ in a second
/// render, which a deploy with no new secret and no changed Secret does without.
fn add_hidden(
    context: Context,
    chosen: &Chosen,
    secrets: &BTreeMap<usize, Spot>,
    spots: &mut Spots,
) {
    let (deploy, render) = (context.deploy, chosen.render);
    let is_unused = |position: usize| {
        let entry = chosen.record.draws.get(&render.draws()[position].key);
        entry.is_some_and(Entry::is_unused)
    };
    let mut new = Vec::new();
    for (position, spot) in secrets {
        if spot.making == Making::New && !is_unused(*position) {
            new.push(*position);
        }
    }
    let unseen: Vec<&usize> = new
        .iter()
        .filter(|draw| render.places[**draw].is_empty())
        .collect();
    let is_in_a_secret = |field: &Field| {
        render.object_of(field).known_kind() == Kind::Secret && field.content_key().is_some()
    };
    let changed_keys: Vec<&Field> = chosen
        .changes
        .iter()
        .filter(|field| is_in_a_secret(field))
        .collect();
    let is_install = deploy.objects.is_empty();
    let may_hide = !unseen.is_empty() || !new.is_empty() && !is_install;
    if changed_keys.is_empty() && (!may_hide || chosen.changes.is_empty()) {
        return;
    }
    // The record has traced the unseen ones to their fields.
    let like = |field: &Field| {
        let feeds_it = |draw: &&&usize| {
            let entry = chosen.record.draws.get(&render.draws()[***draw].key);
            entry.is_some_and(|entry| entry.addresses().any(|it| *it == render.address(field)))
        };
        unseen
            .iter()
            .find(feeds_it)
            .map_or_else(Spot::default, |draw| secrets[*draw].clone())
    };
    match context
        .influence(Purpose::TraceDraws, render, Variation::Other)
        .varied(&new)
    {
        Ok(other) => add_differences(
            render,
            &other,
            |field| !new.is_empty() || is_in_a_secret(field),
            like,
            spots,
        ),
        Err(_) if unseen.is_empty() => {}
        // Any of them may hold it.
        Err(_) => {
            for field in changed_keys {
                let range = 0..text_of(render, field).len();
                spots.entry(field.clone()).or_default().push(Spot {
                    range,
                    ..like(field)
                });
            }
        }
    }
}

fn add_differences(
    render: &Render,
    other: &Render,
    counts: impl Fn(&Field) -> bool,
    like: impl Fn(&Field) -> Spot,
    spots: &mut Spots,
) {
    let partners = render.pair(other);
    for field in render.differences(other).into_iter().filter(counts) {
        let Some(theirs) =
            partners[field.object].and_then(|object| field::text_at(object, &field.path))
        else {
            continue;
        };
        let ranges = differing_words(&text_of(render, &field), &theirs);
        let like = like(&field);
        let known = spots.entry(field).or_default();
        for range in ranges {
            if !known
                .iter()
                .any(|spot| spot.range.start < range.end && range.start < spot.range.end)
            {
                known.push(Spot {
                    range,
                    ..like.clone()
                });
            }
        }
    }
}

/// Where two texts of one shape differ: at most one stretch in each line.
fn differing_words(ours: &str, theirs: &str) -> Vec<Range<usize>> {
    if ours.split('\n').count() != theirs.split('\n').count() {
        return vec![differing_stretch(ours, theirs)];
    }
    let (mut ranges, mut offset) = (Vec::new(), 0);
    for (our_line, their_line) in ours.split('\n').zip(theirs.split('\n')) {
        if our_line != their_line {
            let range = differing_stretch(our_line, their_line);
            ranges.push(offset + range.start..offset + range.end);
        }
        offset += our_line.len() + 1;
    }
    ranges
}

/// Two random words may start or end alike, so the stretch takes whole words.
fn differing_stretch(ours: &str, theirs: &str) -> Range<usize> {
    let is_in_a_word = |it: char| it.is_alphanumeric() || "+/_-".contains(it);
    let same = |(a, b): &(u8, u8)| a == b;
    let start = ours.floor_char_boundary(ours.bytes().zip(theirs.bytes()).take_while(same).count());
    let tail = ours
        .bytes()
        .rev()
        .zip(theirs.bytes().rev())
        .take_while(same)
        .count();
    let end = ours.ceil_char_boundary(ours.len() - tail).max(start);
    ours[..start].trim_end_matches(is_in_a_word).len()
        ..ours.len() - ours[end..].trim_start_matches(is_in_a_word).len()
}

/// Adds the keys of config that are computed from a kept secret and do not show it.
fn add_derived(chosen: &Chosen, secrets: &BTreeMap<usize, Spot>, spots: &mut Spots) {
    let render = chosen.render;
    let mut sources: HashMap<&Address, Vec<&Entry>> = HashMap::new();
    for (position, _) in secrets
        .iter()
        .filter(|(_, spot)| spot.making != Making::Asked)
    {
        if let Some(entry) = chosen.record.draws.get(&render.draws()[*position].key) {
            for address in entry.traced.iter().flatten() {
                sources.entry(address).or_default().push(entry);
            }
        }
    }
    for (object, value) in render
        .objects
        .iter()
        .enumerate()
        .filter(|(_, it)| it.known_kind().is_config())
    {
        for section in config::SECTIONS {
            for key in value[section]
                .as_object()
                .into_iter()
                .flat_map(|it| it.keys())
            {
                let field = Field {
                    object,
                    path: Path::keys([section, key]),
                };
                let address = render.address(&field);
                if let Some(entries) = sources.get(&address) {
                    let spot = Spot {
                        range: 0..text_of(render, &field).len(),
                        making: if has_changed_hands(chosen.earlier, &address, entries) {
                            Making::New
                        } else {
                            Making::Derived
                        },
                        ..Spot::default()
                    };
                    spots.entry(field).or_default().push(spot);
                }
            }
        }
    }
}

/// Whether a field is computed from recorded secrets, none of which it was computed from before.
fn has_changed_hands(earlier: &Record, address: &Address, sources: &[&Entry]) -> bool {
    let fed_it = |entry: &&Entry| {
        is_secret(&entry.call) && entry.traced.iter().flatten().any(|it| it == address)
    };
    let is_source = |entry: &Entry| sources.iter().any(|source| source.value == entry.value);
    let is_an_items = sources
        .iter()
        .any(|source| item_name(&source.elements).is_some());
    let former: Vec<&Entry> = earlier.draws.values().filter(fed_it).collect();
    !former.is_empty()
        && !former.into_iter().any(is_source)
        && earlier.draws.values().any(is_source)
        && !is_an_items
}

fn text_of(render: &Render, field: &Field) -> String {
    field::text_at(render.object_of(field), &field.path).unwrap_or_default()
}

/// Without names, labels, annotations and checksums, and without the hooks that do not run.
fn fields(deploy: &Deploy, render: &Render, spots: Spots) -> Vec<SecretField> {
    let mut fields = Vec::new();
    for (field, spots) in spots {
        let object = render.object_of(&field);
        let is_applied = !object.is_hook()
            || deploy.runs(object)
            || !deploy.baseline.is_release() && !hook::is_only_a_test(object);
        let is_computed = spots
            .iter()
            .all(|spot| spot.draw.is_none_or(|draw| render.places[draw].is_empty()));
        let is_checksum = is_computed
            && field.is_checksum(object)
            && field.label(object).to_lowercase().contains("checksum");
        if !is_applied
            || is_checksum
            || field.metadata_key().is_some()
            || field.is_name()
            || spots.is_empty()
        {
            continue;
        }
        fields.push(SecretField {
            object: deploy.baseline.release.id(object),
            key: field.key_in_requests(object),
            text: text_of(render, &field),
            path: field.path,
            spots,
        });
    }
    fields
}

/// Without those whose replacement is asked for.
fn earlier_secrets(chosen: &Chosen, secrets: &BTreeMap<usize, Spot>) -> Vec<EarlierSecret> {
    let mut asked = HashSet::new();
    for (position, _) in secrets
        .iter()
        .filter(|(_, spot)| spot.making == Making::Asked)
    {
        asked.insert(&chosen.render.draws()[*position].key);
    }
    let mut earlier = Vec::new();
    for (key, entry) in &chosen.earlier.draws {
        if is_secret(&entry.call) && !entry.places.is_empty() && !asked.contains(key) {
            earlier.push(EarlierSecret {
                value: entry.value.clone(),
                call: spelled(&entry.call, length_of(entry)),
            });
        }
    }
    earlier
}

/// The record has only a digest of the arguments, but these calls show theirs in the result.
fn length_of(entry: &Entry) -> Option<u64> {
    let is_counted = entry.call.0.starts_with("rand")
        && entry.call.0 != "randBytes"
        && entry.call.hash_digits().is_none();
    is_counted.then_some(entry.value.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing<'t>(ours: &'t str, theirs: &str) -> Vec<&'t str> {
        differing_words(ours, theirs)
            .into_iter()
            .map(|range| &ours[range])
            .collect()
    }

    #[test]
    fn a_spot_is_the_whole_word_that_differs_in_a_second_render() {
        assert_eq!(
            differing("a = 1\nkey = \"5f0e\"\n", "a = 1\nkey = \"5a1e\"\n"),
            ["5f0e"]
        );
        assert_eq!(differing("é:äb", "é:öb"), ["äb"]);
        assert_eq!(differing("<\nab\ncd\n>", "<\nxy\n>"), ["ab\ncd"]);
    }
}
