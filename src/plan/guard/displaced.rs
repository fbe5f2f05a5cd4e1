//! Whether a secret takes the place of another value in a text.
//!
//! ```text
//! before   password = chosen        ann:x7Kq2mB9
//! after    password = Zr4w9TcE      ann:x7Kq2mB9
//!                                   ben:Zr4w9TcE
//!          displaces `chosen`       displaces nothing
//! ```

use crate::replay::{EarlierSecret, Making, SecretField, Spot};
use crate::yaml::path::Step;

/// What stands for "no password" in a config file.
const BLANKS: [&str; 5] = ["", "\"\"", "''", "null", "~"];

/// The value whose place the spot takes in `old`.
pub fn by<'t>(
    spot: &Spot,
    field: &SecretField,
    old: &'t str,
    earlier: &'t [EarlierSecret],
) -> Option<&'t str> {
    let (new, value) = (field.text.as_str(), field.text.get(spot.range.clone())?);
    if !old.contains(value) {
        if value.trim() == new.trim() {
            return Some(old.trim());
        }
        let mut known = earlier.iter().map(|secret| secret.value.as_str());
        return behind_the_same_words(spot, new, old)
            .or_else(|| known.find(|it| old.contains(it) && !new.contains(it)));
    }
    if spot.making == Making::Kept {
        return swapped(spot, new, old, earlier);
    }
    None
}

/// Whether the field is a kept secret and nothing else on one side of the deploy, and has text joined to it on the other.
/// Whoever reads it as a password gets another one. A list may grow from one item, though.
pub fn gains_or_loses_text(spot: &Spot, field: &SecretField, old: &str) -> bool {
    let value = field
        .text
        .get(spot.range.clone())
        .unwrap_or_default()
        .trim();
    let is_apart = |next: Option<char>| matches!(next, None | Some(',' | '\n' | '\r'));
    let is_joined_in = |text: &str| {
        text.split_once(value).is_some_and(|(before, after)| {
            !is_apart(before.trim_end_matches(' ').chars().next_back())
                || !is_apart(after.chars().next())
        })
    };
    let (old, new) = (old.trim(), field.text.trim());
    // An argument may move into its flag: `--password x` is `--password=x`.
    let is_an_argument = matches!(field.path.0.last(), Some(Step::Index(_)));
    !is_an_argument && (old == value && is_joined_in(new) || new == value && is_joined_in(old))
}

fn is_in_a_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// What followed the word that now stands before the spot, unless it still does.
fn behind_the_same_words<'t>(spot: &Spot, new: &str, old: &'t str) -> Option<&'t str> {
    let (before, after) = (new.get(..spot.range.start)?, new.get(spot.range.end..)?);
    let rest = before
        .trim_end_matches(|it| !is_in_a_word(it))
        .trim_end_matches(is_in_a_word);
    let lead = &before[rest.len()..];
    let end = match after.chars().next() {
        _ if new[spot.range.start..].starts_with("-----BEGIN") => End::Block,
        None | Some('\n' | '\r') => End::Line,
        Some(character) => End::Before(character),
    };
    let mut staying = occupants(new, lead, end);
    for occupant in occupants(old, lead, end) {
        match staying.iter().position(|other| *other == occupant) {
            Some(position) => drop(staying.swap_remove(position)),
            // The first value of a list moves on when another is put before it.
            None if !lead.contains(is_in_a_word) && new.contains(occupant) => {}
            None => return Some(occupant),
        }
    }
    None
}

/// Where a value ends.
#[derive(Clone, Copy)]
enum End {
    Line,
    Before(char),
    /// Of PEM text.
    Block,
}

/// The values that follow `lead`. One without a word stands only at the start.
fn occupants<'t>(text: &'t str, lead: &str, end: End) -> Vec<&'t str> {
    let mut occupants = Vec::new();
    for (at, _) in text.match_indices(lead) {
        if text[..at].ends_with(is_in_a_word) || at > 0 && !lead.contains(is_in_a_word) {
            continue;
        }
        let following = &text[at + lead.len()..];
        let line = following.lines().next().unwrap_or_default();
        let occupant = match end {
            End::Line => Some(line),
            End::Before(character) => line.split_once(character).map(|(occupant, _)| occupant),
            End::Block => following.split_once("-----END").map(|(block, _)| block),
        };
        occupants.extend(occupant.filter(|it| !BLANKS.contains(&it.trim())));
    }
    occupants
}

/// A secret in a text, with the text up to its neighbours.
struct Setting<'t> {
    start: usize,
    value: &'t str,
    before: &'t str,
    after: &'t str,
}

impl Setting<'_> {
    fn whole(&self) -> Option<[&str; 2]> {
        Some([self.before, self.after])
    }

    /// `None` for a line without words, which could be anybody's.
    fn line(&self) -> Option<[&str; 2]> {
        let line = [
            self.before.rsplit('\n').next()?,
            self.after.split('\n').next()?,
        ];
        line[0].contains(is_in_a_word).then_some(line)
    }
}

fn settings<'t>(text: &'t str, secrets: &[EarlierSecret]) -> Vec<Setting<'t>> {
    let mut found: Vec<(usize, &str)> = secrets
        .iter()
        .flat_map(|secret| text.match_indices(&secret.value))
        .collect();
    found.sort_unstable();
    let (mut settings, mut done) = (Vec::<Setting>::new(), 0);
    for (start, value) in found {
        let Some(before) = text.get(done..start) else {
            continue;
        };
        if let Some(last) = settings.last_mut() {
            last.after = before;
        }
        done = start + value.len();
        settings.push(Setting {
            start,
            value,
            before,
            after: &text[done..],
        });
    }
    settings
}

/// The other secret that had just the surroundings which this one has now.
fn swapped<'t>(spot: &Spot, new: &str, old: &'t str, earlier: &[EarlierSecret]) -> Option<&'t str> {
    let (ours, theirs) = (settings(new, earlier), settings(old, earlier));
    let own = ours.iter().find(|it| it.start == spot.range.start)?;
    let tests: [fn(&Setting, &Setting) -> bool; 2] = [
        |a, b| a.whole() == b.whole(),
        |a, b| a.line().is_some() && a.line() == b.line(),
    ];
    for are_alike in tests {
        let alike: Vec<&Setting> = theirs.iter().filter(|it| are_alike(own, it)).collect();
        if let [other] = alike[..]
            && ours.iter().filter(|it| are_alike(own, it)).count() == 1
        {
            return (other.value != own.value).then_some(other.value);
        }
    }
    None
}
