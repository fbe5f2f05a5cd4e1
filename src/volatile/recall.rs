//! Reads, from the deployed version of a text, what filled each of its holes.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::clock;
use super::hole::{self, Class, Hole};
use super::text::{self, BCRYPT, PEM};

const LONGEST_TIME: usize = 64;
const LONGEST_LOOSE: usize = 512;

/// One line of the new text: its holes, and the fixed text before, between and after them.
struct Line<'a> {
    holes: Vec<(Class, &'a str)>,
    fixed: Vec<&'a str>,
    first_hole: usize,
}

/// For each hole, the old value, if the old text has one that can be told.
pub fn recall(text: &str, holes: &[Hole], old: &str) -> Vec<Option<String>> {
    if let [
        Hole {
            class: Class::Shuffled,
            ..
        },
    ] = holes
    {
        return vec![hole::is_shuffle(text, old).then(|| old.to_owned())];
    }
    let lines = split(text, holes);
    let old_lines: Vec<&str> = text::lines(old)
        .into_iter()
        .map(|line| &old[line])
        .collect();
    let mut values = vec![None; holes.len()];
    // Lines are aligned by their fixed text, so that of two like lines each finds its own predecessor.
    let outlines: Vec<String> = lines.iter().map(|line| line.fixed.join("\0")).collect();
    let plain: HashSet<&str> = lines
        .iter()
        .filter(|line| line.holes.is_empty())
        .map(|line| line.fixed[0])
        .collect();
    let patterns: Vec<(&Line, &String)> = lines
        .iter()
        .zip(&outlines)
        .filter(|(line, _)| !line.holes.is_empty())
        .collect();
    let outline_of = |old: &&str| {
        let fitting = patterns
            .iter()
            .find(|(line, _)| !plain.contains(old) && line.read(old).is_some());
        fitting.map_or_else(|| (*old).to_owned(), |(_, outline)| (*outline).clone())
    };
    let old_outlines: Vec<String> = old_lines.iter().map(outline_of).collect();
    let mut unpaired = Vec::new();
    for operation in capture_diff_slices(Algorithm::Patience, &outlines, &old_outlines) {
        if operation.tag() != DiffTag::Equal {
            unpaired.extend(&old_lines[operation.new_range()]);
            continue;
        }
        for (line, old) in lines[operation.old_range()]
            .iter()
            .zip(&old_lines[operation.new_range()])
        {
            let read = line.read(old).into_iter().flatten();
            values[line.first_hole..]
                .iter_mut()
                .zip(read)
                .for_each(|(value, old)| *value = Some(old.to_owned()));
        }
    }
    let alone = lines.len() == 1 && old_lines.len() == 1;
    for line in &lines {
        for index in 0..line.holes.len() {
            let value = &mut values[line.first_hole + index];
            *value = value
                .take()
                .or_else(|| line.search(index, &unpaired, alone).map(String::from));
        }
    }
    values
}

/// Whether `old` is this text with other values in its holes.
pub fn fits(text: &str, holes: &[Hole], old: &str) -> bool {
    matches!(&split(text, holes)[..], [line] if line.read(old).is_some())
}

fn split<'a>(text: &'a str, holes: &[Hole]) -> Vec<Line<'a>> {
    let mut next = 0;
    let line = |range: Range<usize>| {
        let mut line = Line {
            holes: Vec::new(),
            fixed: Vec::new(),
            first_hole: next,
        };
        let mut done = range.start;
        while let Some(hole) = holes.get(next).filter(|hole| hole.range.end <= range.end) {
            line.fixed
                .push(text.get(done..hole.range.start).unwrap_or_default());
            line.holes.push((hole.class, &text[hole.range.clone()]));
            (done, next) = (hole.range.end, next + 1);
        }
        line.fixed
            .push(text.get(done..range.end).unwrap_or_default());
        line
    };
    text::lines(text).into_iter().map(line).collect()
}

impl Line<'_> {
    /// The values, if `old` has the same fixed text.
    fn read<'o>(&self, old: &'o str) -> Option<Vec<&'o str>> {
        let mut rest = old.strip_prefix(self.fixed[0])?;
        let mut values = Vec::new();
        for (index, (hole, after)) in self.holes.iter().zip(&self.fixed[1..]).enumerate() {
            let is_last = index + 1 == self.holes.len();
            let value = values_at(*hole, rest).find(|value| {
                if is_last {
                    rest[value.len()..] == **after
                } else {
                    rest[value.len()..].starts_with(after)
                }
            })?;
            values.push(value);
            rest = &rest[value.len() + after.len()..];
        }
        rest.is_empty().then_some(values)
    }

    /// For a line whose fixed text changed: the one value in the old lines that has the same neighbours. A word must
    /// be among them, unless the line is all there is.
    fn search<'o>(&self, index: usize, old_lines: &[&'o str], alone: bool) -> Option<&'o str> {
        let (before, after) = (self.fixed[index], self.fixed[index + 1]);
        let (at_start, at_end) = (
            index == 0 && before.is_empty(),
            index + 1 == self.holes.len() && after.is_empty(),
        );
        let is_word = |character: char| character.is_alphanumeric();
        // A letter or two glued to the value say too little, so the word before them counts as well.
        let lead = Some(before.trim_end_matches(is_word))
            .filter(|lead| before.len() - lead.len() < 3)
            .unwrap_or(before);
        let word_before = &before[lead
            .trim_end_matches(|c| !is_word(c))
            .trim_end_matches(is_word)
            .len()..];
        let word_after = &after[..after.len()
            - after
                .trim_start_matches(|c| !is_word(c))
                .trim_start_matches(is_word)
                .len()];
        let mark_before = &before[before.floor_char_boundary(before.len().saturating_sub(1))..];
        let mark_after = &after[..after.ceil_char_boundary(1)];
        let contexts = [
            (word_before, word_after),
            (word_before, mark_after),
            (mark_before, word_after),
            (mark_before, mark_after),
        ];
        let hole = self.holes[index];
        let telling = |(left, right): &(&str, &str)| {
            left.contains(is_word) && left.len() > 1
                || right.contains(is_word) && right.len() > 1
                || hole.0 >= Class::Salted
                || alone && hole.1.len() >= 8
        };
        contexts
            .into_iter()
            .filter(telling)
            .find_map(|(left, right)| {
                let starts = old_lines.iter().flat_map(|old| {
                    let starts = old
                        .match_indices(left)
                        .map(|(at, _)| at + left.len())
                        .filter(|start| !at_start || *start == 0);
                    starts.map(|start| &old[start..])
                });
                let ends_right = |rest: &str, value: &str| {
                    if at_end {
                        value == rest
                    } else {
                        rest[value.len()..].starts_with(right)
                    }
                };
                let mut found = starts.filter_map(|rest| {
                    values_at(hole, rest)
                        .find(|value| ends_right(rest, value) && resembles(hole, value))
                });
                found.next().filter(|first| {
                    found.all(|other| {
                        other == *first || hole.0 == Class::Time && first.ends_with(other)
                    })
                })
            })
    }
}

/// Without the whole line to vouch for it, a value must not hold punctuation where the new one has none.
fn resembles((class, new): (Class, &str), old: &str) -> bool {
    let is_plain = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
    };
    class != Class::Loose && (class > Class::Random || !is_plain(new) || is_plain(old))
}

/// The beginnings of `rest` that could be a value for the hole, the likeliest first.
fn values_at<'o>((class, new): (Class, &str), rest: &'o str) -> impl Iterator<Item = &'o str> {
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let anchored = |pattern: &regex::Regex, opening: &str| {
        rest.starts_with(opening)
            .then(|| pattern.find(rest))
            .flatten()
            .filter(|found| found.start() == 0)
            .map(|found| found.end())
    };
    let lengths: Vec<usize> = match class {
        Class::Random => vec![new.len()],
        // A long number is a token, whose length is a setting. A short word may be all digits by chance.
        Class::Number if new.len() > 9 => vec![new.len()],
        Class::Number if new.len() > 3 => vec![digits, new.len()],
        Class::Number | Class::Revision => vec![digits],
        Class::Salted => anchored(&BCRYPT, "$2").into_iter().collect(),
        Class::Pem => anchored(&PEM, "-----").into_iter().collect(),
        Class::Time => [new.len()]
            .into_iter()
            .chain((4..LONGEST_TIME).rev())
            .collect(),
        Class::Loose => (1..LONGEST_LOOSE).collect(),
        Class::Name | Class::Shuffled | Class::Escaped => Vec::new(),
    };
    let is_valid = move |value: &&str| {
        !value.is_empty()
            && !text::has_marker(value)
            && (class != Class::Time || clock::is_clocklike(value))
    };
    lengths
        .into_iter()
        .filter_map(|length| rest.get(..length))
        .filter(is_valid)
}
