//! Finds the values of draws in a text. Each find is a *hole*: the part that another outcome of the
//! draw would fill differently.
//!
//! ```text
//! postgres://app:x7Kq2mB9@db/app
//!                ^^^^^^^^ a hole, for the draw whose value is x7Kq2mB9
//! ```

use std::collections::HashMap;
use std::ops::Range;

use super::pem;
use crate::k8s::config;
use crate::replay::instrument::{Draw, Product};
use crate::secrets::spelling;

/// A text is looked up by this many of its first bytes. A shorter one turns up by chance.
const ANCHOR: usize = 5;
/// From this length on, a part of a value or a run of digits is no chance either.
const DISTINCT: usize = 8;
/// As in a Docker config: `user:password` in base64, in JSON, in base64.
const MAX_ENCODINGS: usize = 3;

/// How a value was changed on its way into the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spelling {
    Plain,
    /// A certificate's key.
    PrivateKey,
    /// For a quoted string or a URL.
    Escaped,
    /// A time, in seconds.
    Epoch,
    WithoutDashes,
    Lower,
    Upper,
    /// Only its start.
    Truncated,
    /// Plain, but so short that it may be something else.
    Short,
}

impl From<spelling::Spelling> for Spelling {
    fn from(spelling: spelling::Spelling) -> Self {
        match spelling {
            spelling::Spelling::Plain => Self::Plain,
            spelling::Spelling::Escaped => Self::Escaped,
            spelling::Spelling::WithoutDashes => Self::WithoutDashes,
            spelling::Spelling::Lower => Self::Lower,
            spelling::Spelling::Upper => Self::Upper,
        }
    }
}

pub struct Hole {
    pub range: Range<usize>,
    pub filling: Filling,
}

pub enum Filling {
    /// The positions of the draws that have this value.
    Draws(Vec<usize>, Spelling),
    /// Base64 of a text with holes.
    Encoded(String, Vec<Hole>),
}

struct Needle {
    text: String,
    draws: Vec<usize>,
    spelling: Spelling,
    /// Dates and bcrypt hashes all start alike, so a start tells only of a random text.
    may_be_truncated: bool,
}

#[derive(Default)]
pub struct Finder {
    long: HashMap<[u8; ANCHOR], Vec<Needle>>,
    /// By the first two bytes of each of those, which spares most lookups.
    may_start: Vec<bool>,
    short: HashMap<String, Vec<usize>>,
    /// By the base64 inside each PEM block.
    blocks: HashMap<String, (Vec<usize>, Spelling)>,
}

fn pair_at(bytes: &[u8]) -> usize {
    usize::from(bytes[0]) << 8 | usize::from(bytes[1])
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/".contains(byte)
}

/// The length of the base64 at the start of a text.
pub fn base64_length(text: &[u8]) -> usize {
    let length = text.iter().take_while(|byte| is_base64(byte)).count();
    let padding = text[length..]
        .iter()
        .take_while(|byte| **byte == b'=')
        .count();
    length + padding.min(length.next_multiple_of(4) - length)
}

/// The ways in which charts commonly print a value.
fn spellings(draw: &Draw) -> Vec<(String, Spelling)> {
    let value = &draw.value;
    let mut all = vec![(value.clone(), Spelling::Plain)];
    match draw.product() {
        Product::Time => {
            let seconds = value
                .parse::<jiff::Timestamp>()
                .map(jiff::Timestamp::as_second);
            all = Vec::from_iter(seconds.map(|seconds| (seconds.to_string(), Spelling::Epoch)));
        }
        // The hash is often cut from the user's name.
        Product::Salted if draw.call.function() == "htpasswd" => {
            all[0].0 = value.rsplit(':').next().unwrap_or_default().into();
        }
        Product::Text | Product::Date => {
            let respelled = spelling::spellings(value).into_iter();
            all = respelled.map(|it| (it.text, it.spelling.into())).collect();
        }
        _ => {}
    }
    all
}

impl Finder {
    pub fn new(draws: &[Draw]) -> Self {
        let mut finder = Self {
            may_start: vec![false; 1 << 16],
            ..Self::default()
        };
        for (position, draw) in draws
            .iter()
            .enumerate()
            .filter(|(_, draw)| draw.is_recorded())
        {
            if matches!(draw.product(), Product::Certificate | Product::PrivateKey) {
                finder.add_block(&draw.value, position, Spelling::Plain);
                finder.add_block(&draw.private_key, position, Spelling::PrivateKey);
                continue;
            }
            for (text, spelling) in spellings(draw) {
                let may_be_truncated =
                    draw.product() == Product::Text && spelling != Spelling::Escaped;
                finder.add(
                    Needle {
                        text,
                        draws: Vec::new(),
                        spelling,
                        may_be_truncated,
                    },
                    position,
                );
            }
        }
        finder
    }

    fn add_block(&mut self, block: &str, draw: usize, spelling: Spelling) {
        let body = pem::body(block);
        if !body.is_empty() {
            // A certificate that was made for a given key shares it with the draw that made the key.
            self.blocks.entry(body).or_insert((vec![draw], spelling));
        }
    }

    fn add(&mut self, needle: Needle, draw: usize) {
        let text = needle.text.clone();
        let is_short_number =
            text.len() < DISTINCT && text.bytes().all(|byte| byte.is_ascii_digit());
        let draws = match text.as_bytes().first_chunk() {
            Some(anchor) if !is_short_number => {
                self.may_start[pair_at(anchor)] = true;
                let needles = self.long.entry(*anchor).or_default();
                let position = needles.iter().position(|needle| needle.text == text);
                let position = position.unwrap_or_else(|| {
                    needles.push(needle);
                    needles.len() - 1
                });
                &mut needles[position].draws
            }
            _ => self.short.entry(text).or_default(),
        };
        if draws.last() != Some(&draw) {
            draws.push(draw);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.long.is_empty() && self.short.is_empty() && self.blocks.is_empty()
    }

    /// In order, and without overlaps.
    pub fn holes(&self, text: &str) -> Vec<Hole> {
        self.holes_at_depth(text, 0)
    }

    fn holes_at_depth(&self, text: &str, depth: usize) -> Vec<Hole> {
        let (mut holes, mut at) = (Vec::new(), 0);
        while at < text.len() {
            match self.hole_at(text, at, depth) {
                Some((length, filling)) if text.is_char_boundary(at + length) => {
                    holes.push(Hole {
                        range: at..at + length,
                        filling,
                    });
                    at += length;
                }
                _ => at += 1,
            }
        }
        holes
    }

    fn hole_at(&self, text: &str, at: usize, depth: usize) -> Option<(usize, Filling)> {
        let (before, rest) = text.as_bytes().split_at(at);
        if let Some(length) = pem::length_at(rest)
            && let Some((draws, spelling)) = self.blocks.get(&pem::body(text.get(at..at + length)?))
        {
            return Some((length, Filling::Draws(draws.clone(), *spelling)));
        }
        let starts_word = !before.last().is_some_and(is_word);
        if let Some(found) = self.long_at(rest, starts_word) {
            return Some(found);
        }
        // The number in `v3` or `rev3`.
        let letters = before.iter().rev().take(4).take_while(|byte| is_word(byte));
        let follows_a_prefix = rest[0].is_ascii_digit()
            && letters.clone().count() < 4
            && letters.clone().all(u8::is_ascii_alphabetic);
        if !starts_word && !follows_a_prefix {
            return None;
        }
        if depth < MAX_ENCODINGS && !before.last().is_some_and(is_base64) {
            let length = base64_length(rest);
            if length >= DISTINCT
                && length.is_multiple_of(4)
                && let Some(decoded) = config::decode_text(text.get(at..at + length)?)
            {
                let holes = self.holes_at_depth(&decoded, depth + 1);
                if !holes.is_empty() {
                    return Some((length, Filling::Encoded(decoded, holes)));
                }
            }
        }
        let length = rest.iter().take_while(|byte| is_word(byte)).count();
        let draws = self
            .short
            .get(text.get(at..at + length).filter(|word| !word.is_empty())?)?;
        Some((length, Filling::Draws(draws.clone(), Spelling::Short)))
    }

    fn long_at(&self, rest: &[u8], starts_word: bool) -> Option<(usize, Filling)> {
        let anchor = rest.first_chunk::<ANCHOR>()?;
        if !self.may_start[pair_at(anchor)] {
            return None;
        }
        let mut best: Option<(bool, usize, &Needle)> = None;
        for needle in self.long.get(anchor)? {
            let length = needle
                .text
                .bytes()
                .zip(rest)
                .take_while(|(a, b)| a == *b)
                .count();
            let is_whole = length == needle.text.len();
            let stands_alone = starts_word && !rest.get(length).is_some_and(is_word);
            let is_truncated = needle.may_be_truncated && (length >= DISTINCT || stands_alone);
            if (is_whole || is_truncated)
                && best.is_none_or(|best| (is_whole, length) > (best.0, best.1))
            {
                best = Some((is_whole, length, needle));
            }
        }
        let (is_whole, length, needle) = best?;
        let spelling = if is_whole {
            needle.spelling
        } else {
            Spelling::Truncated
        };
        Some((length, Filling::Draws(needle.draws.clone(), spelling)))
    }
}
