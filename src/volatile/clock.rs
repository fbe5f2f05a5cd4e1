//! Recognises the time of the render, in whatever layout a chart prints it.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;
use jiff::tz::Offset;

use super::text::{self, is_digits};

const NAMES: [&str; 19] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];
const NUMBER_LAYOUTS: &str = "%Y %y %m %-m %d %-d %H %I %-I %M %S %s";
const SEPARATORS: &str = "-/.:_,+= ";
/// A render that takes longer is recognised by its start only.
const LONGEST_RENDER: usize = 120;

/// When the renders happened.
#[derive(Clone)]
pub struct Clock {
    /// Seconds since the epoch.
    pub during: RangeInclusive<i64>,
    /// The real render's zone, in seconds east of UTC.
    pub offset: i32,
}

/// The numbers and names that a clock in one zone, or in UTC, showed during the renders.
pub struct Face {
    parts: HashSet<String>,
    /// The digits of moments that are exact enough to be no coincidence.
    moments: HashSet<String>,
    /// One of these is in every such moment.
    hints: HashSet<String>,
}

impl Clock {
    /// `shifts` are the seconds by which the render's templates may have been ahead.
    pub fn face(&self, offset: i32, shifts: &[i64]) -> Face {
        let mut face = Face {
            parts: HashSet::new(),
            moments: HashSet::new(),
            hints: HashSet::new(),
        };
        let minutes = offset.abs() / 60;
        face.parts
            .extend([0, minutes / 60, minutes % 60].map(|part| format!("{part:02}")));
        let instants = self
            .during
            .clone()
            .take(LONGEST_RENDER)
            .flat_map(|second| shifts.iter().map(move |shift| second + shift))
            .flat_map(Timestamp::from_second);
        for (instant, zone) in instants.flat_map(|instant| {
            [0, offset]
                .into_iter()
                .flat_map(Offset::from_seconds)
                .map(move |zone| (instant, zone))
        }) {
            let time = instant.to_zoned_datetime(zone.to_time_zone());
            let spell = |layouts: &str| {
                time.strftime(layouts)
                    .to_string()
                    .split(' ')
                    .map(String::from)
                    .collect::<Vec<_>>()
            };
            face.parts.extend(
                spell(NUMBER_LAYOUTS)
                    .into_iter()
                    .chain(spell("%b %B %a %A")),
            );
            face.moments.extend(spell("%s %Y%m%d%H%M"));
            face.hints.extend(spell("%s %Y"));
        }
        face
    }
}

fn tokens(line: &str) -> Vec<Range<usize>> {
    text::runs(line, |character| {
        character
            .is_ascii_alphanumeric()
            .then_some(character.is_ascii_digit())
    })
}

fn is_name(word: &str) -> bool {
    word.len() >= 3 && NAMES.iter().any(|name| *name == word || name[..3] == *word)
}

/// `T`, `Z`, `PM`, a zone's abbreviation, or the `m` before Go's monotonic reading.
fn is_filler(word: &str) -> bool {
    matches!(word, "T" | "Z" | "m" | "AM" | "PM" | "am" | "pm" | "UTC")
        || (3..=4).contains(&word.len())
            && word.ends_with('T')
            && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether the text could be part of some time, at any date.
pub fn is_clocklike(text: &str) -> bool {
    tokens(text)
        .into_iter()
        .map(|token| &text[token])
        .all(|token| {
            is_digits(token) || is_name(token) || is_filler(token) || SEPARATORS.contains(token)
        })
}

/// Whether the line has anything in the shape of a date or a time of day.
pub fn has_date_shape(line: &str) -> bool {
    let words: Vec<&str> = tokens(line).into_iter().map(|token| &line[token]).collect();
    words
        .iter()
        .any(|word| is_name(word) || is_digits(word) && word.len() >= 4)
        || words
            .windows(3)
            .any(|run| is_digits(run[0]) && ":/.-".contains(run[1]) && is_digits(run[2]))
}

impl Face {
    /// The stretches of a line that spell the time of the render, down to a plain date.
    pub fn times(&self, line: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let (mut run, mut weight): (Option<Range<usize>>, usize) = (None, 0);
        for token in tokens(line)
            .into_iter()
            .chain(std::iter::once(line.len()..line.len()))
        {
            let word = &line[token.clone()];
            let gap = run.as_ref().map(|run| &line[run.end..token.start]);
            let is_fraction = weight >= 6 && matches!(gap, Some("." | "=+")) && is_digits(word);
            if self.shows(word) || is_fraction || weight >= 4 && is_filler(word) {
                run = Some(run.map_or(token.start, |run| run.start)..token.end);
                weight += if is_digits(word) { word.len() } else { 2 };
            } else if word.is_empty()
                || !SEPARATORS.contains(word)
                || gap.is_some_and(|gap| gap.len() >= 2)
            {
                found.extend(
                    run.take()
                        .filter(|run| weight >= 4 && !is_inside_word(line, run)),
                );
                weight = 0;
            }
        }
        found
    }

    /// The stretches that spell the very minute of the render. They show even if two renders agree.
    pub fn moments(&self, text: &str) -> Vec<Range<usize>> {
        if !self.hints.iter().any(|hint| text.contains(hint.as_str())) {
            return Vec::new();
        }
        let is_moment = |time: &Range<usize>| {
            let digits: String = text[time.clone()]
                .chars()
                .filter(char::is_ascii_digit)
                .collect();
            [10, 12].iter().any(|length| {
                digits
                    .get(..*length)
                    .is_some_and(|start| self.moments.contains(start))
            })
        };
        self.times(text).into_iter().filter(is_moment).collect()
    }

    /// Whether the word is parts of the time run together, or epoch seconds with a fraction.
    fn shows(&self, word: &str) -> bool {
        if !is_digits(word) || word.len() > 20 {
            return self.parts.contains(word);
        }
        let is_epoch = word.len() >= 10 && self.parts.contains(&word[..10]);
        let splits = |length: &usize| {
            word.len() > *length
                && self.parts.contains(&word[..*length])
                && word.len().is_multiple_of(2)
                && self.shows(&word[*length..])
        };
        is_epoch || self.parts.contains(word) || [2, 4].iter().any(splits)
    }
}

/// A few digits in the middle of a random word are no time.
fn is_inside_word(line: &str, run: &Range<usize>) -> bool {
    let glued = line[..run.start].ends_with(char::is_alphanumeric)
        || line[run.end..].starts_with(char::is_alphanumeric);
    glued && run.len() < 8
}
