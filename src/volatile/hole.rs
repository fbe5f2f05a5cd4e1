//! Compares two renders of one text, and marks the parts that move.
//!
//! A hole must cover all of a random value, although two of them may agree in a character by chance. And it must
//! cover nothing else, since a change to what it covers goes unseen.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::REVISION_SHIFT;
use super::clock::{self, Face};
use super::text::{self, BCRYPT, PEM, is_digits};

/// This many characters in a row may agree by chance.
const CHANCE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// Digits, as from `randInt`.
    Number,
    /// Characters of a fixed count.
    Random,
    /// Characters whose count varies, as after escaping.
    Loose,
    Revision,
    Time,
    /// A bcrypt hash.
    Salted,
    /// A certificate or a key.
    Pem,
    /// The whole name of an object, with a moving part in it.
    Name,
    /// A whole text whose words come in any order.
    Shuffled,
    /// Another hole's value, escaped. That value is all that it has `seen`.
    Escaped,
}

#[derive(Clone, Debug)]
pub struct Hole {
    pub range: Range<usize>,
    pub class: Class,
    /// What the extra renders had in its place.
    pub seen: Vec<String>,
}

/// A hole as its ranges in both texts.
type Pair = (Class, Range<usize>, Range<usize>);

/// The clock faces of the real render and of an extra one.
#[derive(Clone, Copy)]
pub struct Faces<'a> {
    pub ours: &'a Face,
    pub theirs: &'a Face,
    pub zones_differ: bool,
}

pub fn compare(ours: &str, theirs: &str, faces: Faces) -> Vec<Hole> {
    if is_shuffle(ours, theirs) && !clock::is_clocklike(ours) {
        return vec![Hole {
            range: 0..ours.len(),
            class: Class::Shuffled,
            seen: vec![theirs.into()],
        }];
    }
    let mut holes = Vec::new();
    for (our_line, their_line) in paired_lines(ours, theirs) {
        let (a, b) = (&ours[our_line.clone()], &theirs[their_line]);
        for (class, ours, theirs) in if a == b {
            Vec::new()
        } else {
            compare_line(a, b, faces)
        } {
            let (value, seen) = (&a[ours.clone()], &b[theirs]);
            // A fixed date moves with the zone too. If this is a random number instead, a render in our zone shows it.
            let by_zone = faces.zones_differ
                && class < Class::Revision
                && clock::is_clocklike(value)
                && clock::has_date_shape(a);
            if !by_zone && !value.is_empty() && !text::has_marker(value) {
                holes.push(Hole {
                    range: our_line.start + ours.start..our_line.start + ours.end,
                    class,
                    seen: vec![seen.into()],
                });
            }
        }
    }
    holes
}

/// Joins holes that overlap.
pub fn unite(mut holes: Vec<Hole>) -> Vec<Hole> {
    // If another render has other words, it was by chance that one had the same.
    if holes.iter().any(|hole| hole.class != Class::Shuffled) {
        holes.retain(|hole| hole.class != Class::Shuffled);
    }
    holes.sort_by_key(|hole| hole.range.start);
    holes.dedup_by(|later, kept| {
        let overlaps = later.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(later.range.end);
            kept.class = kept.class.max(later.class);
            kept.seen.append(&mut later.seen);
        }
        overlaps
    });
    holes
}

pub fn is_shuffle(a: &str, b: &str) -> bool {
    fn sorted_words(text: &str) -> Vec<&str> {
        let mut words: Vec<&str> = words(text).into_iter().map(|word| &text[word]).collect();
        words.sort_unstable();
        words
    }
    a.len() == b.len() && sorted_words(a) == sorted_words(b)
}

fn words(text: &str) -> Vec<Range<usize>> {
    text::runs(text, |character| {
        character.is_ascii_alphanumeric().then_some(())
    })
}

fn spelled<'t>(text: &'t str, ranges: &[Range<usize>]) -> Vec<&'t str> {
    ranges.iter().map(|range| &text[range.clone()]).collect()
}

fn paired_lines(ours: &str, theirs: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let (a, b) = (text::lines(ours), text::lines(theirs));
    if a.len() == b.len() {
        return a.into_iter().zip(b).collect();
    }
    let operations =
        capture_diff_slices(Algorithm::Myers, &spelled(ours, &a), &spelled(theirs, &b));
    let even = operations
        .iter()
        .filter(|operation| operation.old_range().len() == operation.new_range().len());
    even.flat_map(|operation| operation.old_range().zip(operation.new_range()))
        .map(|(i, j)| (a[i].clone(), b[j].clone()))
        .collect()
}

/// Sets aside the values with a shape of their own, then compares what lies between them.
fn compare_line(a: &str, b: &str, faces: Faces) -> Vec<Pair> {
    let matches = |pattern: &regex::Regex, line: &str| {
        pattern
            .find_iter(line)
            .map(|found| found.range())
            .collect::<Vec<_>>()
    };
    let shapes = [Class::Pem, Class::Salted, Class::Time]
        .into_iter()
        .map(|class| match class {
            Class::Pem => (class, matches(&PEM, a), matches(&PEM, b)),
            Class::Salted => (class, matches(&BCRYPT, a), matches(&BCRYPT, b)),
            _ => (class, faces.ours.times(a), faces.theirs.times(b)),
        });
    let Some((class, ours, theirs)) =
        { shapes }.find(|(_, ours, theirs)| !ours.is_empty() && ours.len() == theirs.len())
    else {
        return compare_plain(a, b);
    };
    let (mut pairs, mut done) = (Vec::new(), (0, 0));
    for (ours, theirs) in ours
        .into_iter()
        .zip(theirs)
        .chain([(a.len()..a.len(), b.len()..b.len())])
    {
        let (between_a, between_b) = (&a[done.0..ours.start], &b[done.1..theirs.start]);
        let between = if between_a == between_b {
            Vec::new()
        } else {
            compare_line(between_a, between_b, faces)
        };
        pairs.extend(between.into_iter().map(|(class, x, y)| {
            (
                class,
                x.start + done.0..x.end + done.0,
                y.start + done.1..y.end + done.1,
            )
        }));
        done = (ours.end, theirs.end);
        pairs.extend((a[ours.clone()] != b[theirs.clone()]).then_some((class, ours, theirs)));
    }
    pairs
}

fn compare_plain(a: &str, b: &str) -> Vec<Pair> {
    by_words(a, b)
        .or_else(|| (a.len() == b.len()).then(|| by_position(a, b)))
        .unwrap_or_else(|| by_edits(a, b))
}

/// For lines in which the same punctuation separates words.
fn by_words(a: &str, b: &str) -> Option<Vec<Pair>> {
    let (ours, theirs) = (words(a), words(b));
    if ours.len() != theirs.len() {
        return None;
    }
    let mut pairs: Vec<Pair> = Vec::new();
    for (x, y) in ours
        .into_iter()
        .zip(theirs)
        .filter(|(x, y)| a[x.clone()] != b[y.clone()])
    {
        let (class, inner_x, inner_y) = within_word(&a[x.clone()], &b[y.clone()])?;
        let (x, y) = (
            x.start + inner_x.start..x.start + inner_x.end,
            y.start + inner_y.start..y.start + inner_y.end,
        );
        // The groups of a UUID, and the pieces of base64, are one value.
        match pairs.last_mut() {
            Some(last)
                if matches!(&a[last.1.end..x.start], "-" | "+" | "/")
                    && last.0.max(class) == Class::Random =>
            {
                *last = (Class::Random, last.1.start..x.end, last.2.start..y.end);
            }
            _ => pairs.push((class, x, y)),
        }
    }
    Some(pairs)
}

fn within_word(a: &str, b: &str) -> Option<Pair> {
    if ![a, b]
        .iter()
        .all(|word| word.starts_with(|first: char| first.is_ascii_alphanumeric()))
    {
        return None;
    }
    let shared_letters = |pairs: &mut dyn Iterator<Item = (u8, u8)>| {
        pairs
            .take_while(|(x, y)| x == y && !x.is_ascii_digit())
            .count()
    };
    let front = shared_letters(&mut a.bytes().zip(b.bytes()));
    let back = shared_letters(&mut a[front..].bytes().rev().zip(b[front..].bytes().rev()));
    let (x, y) = (front..a.len() - back, front..b.len() - back);
    if is_digits(&a[x.clone()]) && is_digits(&b[y.clone()]) {
        let shift = b[y.clone()]
            .parse::<u64>()
            .ok()
            .zip(a[x.clone()].parse().ok())
            .and_then(|(theirs, ours)| theirs.checked_sub(ours));
        let class = if shift == Some(REVISION_SHIFT) {
            Class::Revision
        } else {
            Class::Number
        };
        return Some((class, x, y));
    }
    (a.len() == b.len())
        .then(|| by_position(a, b))
        .and_then(|pairs| {
            let whole = pairs.first()?.1.start..pairs.last()?.1.end;
            Some((Class::Random, whole.clone(), whole))
        })
}

/// For texts of one length, such as those with `randAscii` in them.
fn by_position(a: &str, b: &str) -> Vec<Pair> {
    let differing = a
        .bytes()
        .zip(b.bytes())
        .enumerate()
        .filter(|(_, (x, y))| x != y)
        .map(|(at, _)| at..at + 1);
    let mut ranges: Vec<Range<usize>> = differing.collect();
    let join = |ranges: &mut Vec<Range<usize>>, gap: usize| {
        ranges.dedup_by(|later, kept| {
            let near = later.start < kept.end + gap;
            kept.end = if near {
                kept.end.max(later.end)
            } else {
                kept.end
            };
            near
        });
    };
    join(&mut ranges, CHANCE);
    // A short stretch to the word's edge may agree by chance. A longer one is fixed text, but for its last bytes.
    let reach = |stretch: usize| {
        if stretch <= CHANCE {
            stretch
        } else {
            CHANCE - 1
        }
    };
    for range in &mut ranges {
        range.start -= reach(
            a.as_bytes()[..range.start]
                .iter()
                .rev()
                .take_while(|byte| byte.is_ascii_alphanumeric())
                .count(),
        );
        range.end += reach(
            a.as_bytes()[range.end..]
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric())
                .count(),
        );
    }
    join(&mut ranges, 1);
    let whole_characters =
        |range: &Range<usize>| a.get(range.clone()).is_some() && b.get(range.clone()).is_some();
    ranges
        .into_iter()
        .filter(whole_characters)
        .map(|range| (Class::Random, range.clone(), range))
        .collect()
}

fn by_edits(a: &str, b: &str) -> Vec<Pair> {
    let (ours, theirs) = (words(a), words(b));
    let bytes = |words: &[Range<usize>], span: Range<usize>, length: usize| {
        let offset = |index: usize| words.get(index).map_or(length, |word| word.start);
        offset(span.start)..offset(span.end)
    };
    let operations =
        capture_diff_slices(Algorithm::Myers, &spelled(a, &ours), &spelled(b, &theirs));
    let edits = operations
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal);
    let mut pairs: Vec<Pair> = edits
        .map(|edit| {
            (
                Class::Loose,
                bytes(&ours, edit.old_range(), a.len()),
                bytes(&theirs, edit.new_range(), b.len()),
            )
        })
        .collect();
    pairs.dedup_by(|later, kept| {
        let near = later.1.start <= kept.1.end + CHANCE;
        if near {
            (kept.1.end, kept.2.end) = (later.1.end, later.2.end);
        }
        near
    });
    pairs
}
