//! A kept time or revision never changes a decision of the chart.
//!
//! ```text
//! backup-{{ now | date "20060102" }}                  shown as it is, so it may be kept
//! {{ if lt (now | unixEpoch) $end }}open{{ end }}     compared
//! expires: {{ now | dateModify "+24h" | date ... }}   computed with
//! ```
//!
//! The chart is rendered once more, with the present. If the two renders are the same once the old and the new moments are
//! blanked out of both, the chart has only shown them. Any other difference is a *decision*, and gets the present.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::k8s::{Object, config};
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{Draw, Product};
use crate::replay::render::{Field, Render, field};

const BLANK: &str = "\0";
/// A shorter hexadecimal word in a name is too often a number that means something.
const SHORTEST_HASH: usize = 5;
/// Outside labels and annotations, anything shorter than SHA-256 may be a commit.
const SHA_256_DIGITS: usize = 64;

/// The fields of `render` in which `present` differs by more than the moments themselves.
pub fn fields(deploy: &Deploy, render: &Render, present: &Render) -> Vec<Field> {
    let mut differences = render.differences(present);
    differences.retain(|field| deploy.counts(render.object_of(field)));
    if differences.is_empty() {
        return differences;
    }
    let (partners, stamps) = (render.pair(present), deploy.settings_for(render).stamps);
    let (moments, hashes) = (
        shown_moments(render, present),
        hashes_in_names(render, &partners),
    );
    differences.retain(|field| {
        let object = render.object_of(field);
        let text = |object| field::text_at(object, &field.path);
        let (Some(kept), Some(now)) = (text(object), partners[field.object].and_then(text)) else {
            return true;
        };
        let mut spellings = hashes.clone();
        for (draw, own) in &moments {
            // A revision is short enough to turn up anywhere by chance.
            if draw.product() != Product::Revision || render.is_near(draw, field.object) {
                spellings.extend(own.iter().cloned());
            }
        }
        !(field.is_stamp(&stamps)
            || are_checksums(object, field, &kept, &now)
            || differ_only_in(spellings, &kept, &now))
    });
    differences
}

/// The files from which only `present` has some object. A post-renderer may have lost a file's name, which is then empty.
pub fn files_with_new_objects<'p>(
    deploy: &Deploy,
    render: &Render,
    present: &'p Render,
) -> Vec<&'p str> {
    let mut files = Vec::new();
    for (position, partner) in present.pair(render).into_iter().enumerate() {
        if partner.is_none() && deploy.counts(&present.objects[position]) {
            files.push(present.templates[position].as_str());
        }
    }
    files
}

/// Each moment that has moved, with the ways to show it and to show the present one.
fn shown_moments<'r>(render: &'r Render, present: &Render) -> Vec<(&'r Draw, Vec<String>)> {
    let now: HashMap<_, _> = present.draws().iter().map(|it| (&it.key, it)).collect();
    let times = present
        .draws()
        .iter()
        .filter(|it| it.product() == Product::Time);
    let instants: HashSet<Timestamp> = times.filter_map(|it| it.value.parse().ok()).collect();
    let mut moments = Vec::new();
    for kept in render.draws().iter().filter(|it| it.call.is_moment()) {
        if let Some(now) = now.get(&kept.key)
            && now.value != kept.value
            && !is_deadline(now, &instants)
        {
            moments.push((kept, [spellings(kept), spellings(now)].concat()));
        }
    }
    moments
}

/// Whether this is the date of another time than `now`. A mere time of day, as in a schedule that starts in ten minutes,
/// cannot expire. Go's layouts spell a day, a month or a year with one of the words below.
fn is_deadline(draw: &Draw, instants: &HashSet<Timestamp>) -> bool {
    let mut times = draw.given.iter().filter_map(|it| it.as_str()?.parse().ok());
    draw.product() == Product::Date
        && !times.any(|time| instants.contains(&time))
        && ["2", "01", "06", "Jan", "Mon"]
            .iter()
            .any(|part| draw.layout().contains(part))
}

fn spellings(draw: &Draw) -> Vec<String> {
    let mut all = vec![draw.value.clone()];
    if let (Some(bare), Ok(time)) = (draw.bare_time(), draw.value.parse::<Timestamp>()) {
        all.extend(bare.split_once('.').map(|(seconds, _)| seconds.to_owned()));
        all.push(bare);
        all.extend(
            [
                time.as_second(),
                time.as_millisecond(),
                time.as_microsecond(),
            ]
            .map(|it| it.to_string()),
        );
        all.push(time.as_nanosecond().to_string());
    }
    if draw.product() != Product::Revision {
        let encoded = Vec::from_iter(all.iter().map(|text| config::encode(text)));
        all.extend(encoded);
    }
    all
}

/// A hash of a moment only makes a name unique: `migrate-3fa85f` and `migrate-c91d07` are the same Job.
fn hashes_in_names(render: &Render, partners: &[Option<&Value>]) -> Vec<String> {
    let mut hashes = Vec::new();
    for (object, partner) in render.objects.iter().zip(partners) {
        let names = [object.name(), partner.map_or("", Object::name)];
        let [kept, now] = names.map(|name| name.split(['-', '.']));
        for (kept, now) in kept.zip(now) {
            if kept != now && kept.len() >= SHORTEST_HASH && are_hashes(kept, now) {
                hashes.extend([kept.to_owned(), now.to_owned()]);
            }
        }
    }
    hashes
}

fn are_hashes(one: &str, other: &str) -> bool {
    one.len() == other.len()
        && one
            .bytes()
            .chain(other.bytes())
            .all(|it| it.is_ascii_hexdigit())
}

/// A checksum follows what it covers. Digits alone are a number, such as the seconds of a deadline.
fn are_checksums(object: &Value, field: &Field, kept: &str, now: &str) -> bool {
    let is_in_place = field.metadata_key().is_some() && kept.len() >= SHORTEST_HASH
        || field.is_checksum(object) && kept.len() >= SHA_256_DIGITS;
    let has_letters = [kept, now]
        .iter()
        .any(|it| it.contains(|it: char| it.is_ascii_alphabetic()));
    let [kept, now] = [kept, now].map(|text| {
        if are_hashes(text, text) {
            text.into()
        } else {
            config::decode_text(text).unwrap_or_default()
        }
    });
    is_in_place && has_letters && !kept.is_empty() && are_hashes(&kept, &now)
}

fn differ_only_in(spellings: Vec<String>, kept: &str, now: &str) -> bool {
    if blanked(kept, &spellings) == blanked(now, &spellings) {
        return true;
    }
    // A label or a name cannot hold the colons and capitals of a time, so charts replace those.
    let bare = |text: &str| {
        text.to_lowercase()
            .replace(|it: char| !it.is_alphanumeric(), "")
    };
    let spellings = Vec::from_iter(spellings.iter().map(|it| bare(it)));
    !kept.contains('\n')
        && bare(kept) != bare(now)
        && blanked(&bare(kept), &spellings) == blanked(&bare(now), &spellings)
}

fn blanked(text: &str, spellings: &[String]) -> String {
    let mut longest_first = Vec::from_iter(spellings.iter().filter(|it| !it.is_empty()));
    longest_first.sort_by_key(|it| std::cmp::Reverse(it.len()));
    let mut text = text.to_owned();
    for spelling in longest_first {
        text = text.replace(spelling, BLANK);
    }
    let pieces: Vec<&str> = text.split(BLANK).map(without_zone).collect();
    pieces.join(BLANK)
}

/// Go prints the machine's zone after a time, as ` +0100 CET`, and the next deploy may come from another machine.
fn without_zone(rest: &str) -> &str {
    match rest
        .strip_prefix(" +")
        .or(rest.strip_prefix(" -"))
        .and_then(|it| it.split_once(' '))
    {
        Some((offset, rest))
            if offset.len() == 4 && offset.bytes().all(|it| it.is_ascii_digit()) =>
        {
            rest.trim_start_matches(|it: char| {
                it.is_ascii_uppercase() || it.is_ascii_digit() || "+-".contains(it)
            })
        }
        _ => rest,
    }
}
