//! The secret values that are known, in each of their spellings, and where they stand in a text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::prelude::*;

use super::names::is_placeholder;
use super::scan;
use super::spelling::{in_base64, spellings};
use crate::digest::Digest;

/// Shorter values, such as `1` and `on`, would hide what is no secret.
const SHORTEST: usize = 4;
/// Shorter values are hidden only where they stand alone, as they turn up in other words by chance.
pub const SHORTEST_INSIDE: usize = 6;
/// A word this long is no word of English. With digits too, it may be key material, whatever it is called.
const LONG_WORD: usize = 16;
/// Something longer is a file, which is not respelled as a whole. The secrets in it are learnt one by one.
const LONGEST_RESPELLED: usize = 512;

#[derive(Default)]
pub struct Known {
    /// Each spelling of each value, by its first bytes, so that a text is read once however many there are.
    needles: HashMap<[u8; SHORTEST], Vec<Needle>>,
    /// What has been learnt already. Most values come in several versions of their object.
    learnt: HashSet<Digest>,
}

struct Needle {
    text: String,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    /// Random, so that its start alone tells it, as after `trunc`.
    Random,
    /// The middle of a run of base64, all of which is hidden.
    Base64,
}

impl Known {
    /// A value or a file that is secret as a whole. A part of it may turn up elsewhere without the rest.
    pub fn learn(&mut self, bytes: &[u8]) {
        if bytes.trim_ascii().len() < SHORTEST || !self.learnt.insert(Digest::of_bytes(bytes)) {
            return;
        }
        let Ok(text) = str::from_utf8(bytes) else {
            return self.add(BASE64_STANDARD.encode(bytes), Form::Whole);
        };
        if is_placeholder(text) {
            return;
        }
        self.add(BASE64_STANDARD.encode(bytes), Form::Whole);
        self.learn_value(text.trim());
        for find in scan::secrets_in(text) {
            self.learn_value(&text[find.range]);
        }
        for word in text.split(|it: char| !is_base64(it)) {
            if word.len() < text.trim().len() && looks_like_a_key(word) {
                self.add(word.into(), Form::Whole);
            }
        }
    }

    fn learn_value(&mut self, value: &str) {
        if value.len() > LONGEST_RESPELLED {
            return self.add(value.into(), Form::Whole);
        }
        let form = if is_random(value) {
            Form::Random
        } else {
            Form::Whole
        };
        // A chart may both change the case and escape, or escape twice. `DEBUG` tells nothing of `debug`, though.
        let mut texts = HashSet::from([value.to_owned()]);
        if !is_plain_word(value) {
            for first in spellings(value) {
                texts.extend(spellings(&first.text).into_iter().map(|it| it.text));
            }
        }
        for text in texts {
            self.add(text, form);
        }
        if value.len() < SHORTEST_INSIDE {
            return;
        }
        for spelled in spellings(value) {
            for once in in_base64(spelled.text.as_bytes()) {
                // As in a Docker config: `user:password` in base64, in JSON, in base64.
                for twice in in_base64(once.as_bytes()) {
                    self.add(twice, Form::Base64);
                }
                self.add(once, Form::Base64);
            }
        }
        // What `sha256sum` gives.
        self.add(
            hex::encode(Digest::of_bytes(value.as_bytes()).as_bytes()),
            Form::Whole,
        );
    }

    fn add(&mut self, text: String, form: Form) {
        if let Some(start) = text.as_bytes().first_chunk() {
            let needles = self.needles.entry(*start).or_default();
            if needles.iter().all(|other| other.text != text) {
                needles.push(Needle { text, form });
            }
        }
    }

    /// Where the values are, of those that `counts`.
    pub fn find(&self, text: &str, counts: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for (at, _) in text.char_indices() {
            let start = text.as_bytes()[at..].first_chunk();
            for needle in start
                .and_then(|it| self.needles.get(it))
                .into_iter()
                .flatten()
            {
                ranges.extend(needle.at(text, at).filter(|_| counts(&needle.text)));
            }
        }
        ranges
    }
}

impl Needle {
    /// A user's random token may start with a word, as in `production-x7Kq2mB9`.
    fn is_told_by(&self, start: &str) -> bool {
        let first_word = start.split(['-', '_']).next().unwrap_or_default();
        self.form == Form::Random
            && first_word.len() >= SHORTEST_INSIDE
            && !is_plain_word(first_word)
    }

    /// What to hide, if it stands there.
    fn at(&self, text: &str, at: usize) -> Option<Range<usize>> {
        let (before, rest) = text.split_at(at);
        let length = self
            .text
            .bytes()
            .zip(rest.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        if length < self.text.len() && !self.is_told_by(rest.get(..length)?) {
            return None;
        }
        let after = rest.get(length..)?;
        if self.form == Form::Base64 {
            let after = after.trim_start_matches(is_base64).trim_start_matches('=');
            return Some(before.trim_end_matches(is_base64).len()..text.len() - after.len());
        }
        let is_in_a_word = |it: char| it.is_alphanumeric() || "_-./".contains(it);
        let stands_alone = !before.ends_with(is_in_a_word)
            && !after.trim_end_matches('.').starts_with(is_in_a_word);
        (length >= SHORTEST_INSIDE || stands_alone).then_some(at..at + length)
    }
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/".contains(character)
}

/// Such as `debug`, `Production` or `INFO`.
pub fn is_plain_word(value: &str) -> bool {
    let rest = value.trim_start_matches(|it: char| it.is_ascii_uppercase());
    let capitals = value.len() - rest.len();
    value.len() < LONG_WORD
        && (rest.is_empty() || capitals <= 1 && rest.bytes().all(|it| it.is_ascii_lowercase()))
}

/// Whether it changes between digits, capitals and small letters more often than a name or a path does.
fn is_random(value: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = value
        .as_bytes()
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]));
    value.len() >= LONG_WORD
        && value.chars().all(|it| is_base64(it) || "=-_".contains(it))
        && changes.count() * 5 >= value.len()
}

fn looks_like_a_key(word: &str) -> bool {
    is_random(word) && word.contains(|it: char| it.is_ascii_digit())
}
