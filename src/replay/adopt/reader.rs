//! Reads what stands in a deployed text where a rendered one has its holes.
//!
//! ```text
//! rendered   postgres://app:x7Kq2mB9@db/app
//! deployed   postgres://app:Zr41pLc0@db/app      so that draw was Zr41pLc0
//! ```

use std::collections::HashMap;
use std::ops::Range;

use super::verify;
use crate::k8s::config;
use crate::replay::instrument::{Draw, Product};
use crate::replay::render::{Filling, Hole, Spelling, hole, pem};
use crate::secrets::spelling::unescapes;

/// How much longer or shorter one date can be than another of its layout, as `May` and `September`.
const DATE_SLACK: usize = 12;
/// What a password that someone typed may hold, so that it is safe in YAML even without quotes.
const HARMLESS_SYMBOLS: &str = "-_.+/=!@#%^*$~";

/// What one hole says of one draw.
pub struct Reading {
    pub draw: usize,
    pub spelling: Spelling,
    /// `None` if the deployed text has nothing there that fits.
    pub value: Option<String>,
    /// Whether other draws have the same value, so that the hole may be theirs.
    pub is_shared: bool,
}

pub struct Reader<'a> {
    pub draws: &'a [Draw],
    /// Whether a password may have any length, as one that was set by hand may.
    pub accepts_any_length: bool,
}

/// A line of the rendered text. A PEM block counts as part of one.
struct Line<'a> {
    holes: &'a [Hole],
    /// The text before, between and after the holes.
    fixed: Vec<&'a str>,
}

/// The range of each line.
fn lines(text: &str) -> Vec<Range<usize>> {
    let (mut lines, mut start, mut at) = (Vec::new(), 0, 0);
    while at < text.len() {
        if text.as_bytes()[at] == b'\n' {
            lines.push(start..at);
            start = at + 1;
        }
        at += pem::length_at(&text.as_bytes()[at..]).unwrap_or(1);
    }
    // Helm 4 may have taken a final line break away.
    if start < text.len() || lines.is_empty() {
        lines.push(start..text.len());
    }
    lines
}

fn split<'a>(text: &'a str, mut holes: &'a [Hole]) -> Vec<Line<'a>> {
    let mut split = Vec::new();
    for range in lines(text) {
        let own;
        (own, holes) = holes.split_at(holes.partition_point(|hole| hole.range.start < range.end));
        let (mut fixed, mut done) = (Vec::new(), range.start);
        for hole in own {
            fixed.push(text.get(done..hole.range.start).unwrap_or_default());
            done = hole.range.end;
        }
        fixed.push(text.get(done..range.end).unwrap_or_default());
        split.push(Line { holes: own, fixed });
    }
    split
}

/// What stood in a hole: a draw's value, or decoded base64.
type Found = Option<String>;

impl Reader<'_> {
    pub fn read(&self, rendered: &str, holes: &[Hole], deployed: &str) -> Vec<Reading> {
        let ours = split(rendered, holes);
        let theirs: Vec<&str> = lines(deployed)
            .into_iter()
            .map(|line| &deployed[line])
            .collect();
        let found = self
            .in_step(&ours, &theirs)
            .unwrap_or_else(|| self.line_by_line(&ours, &theirs));
        let mut readings = Vec::new();
        for (hole, found) in holes.iter().zip(found) {
            match &hole.filling {
                Filling::Encoded(text, inner) => {
                    readings.extend(self.read(text, inner, &found.unwrap_or_default()))
                }
                Filling::Draws(draws, spelling) => readings.extend(draws.iter().map(|draw| {
                    Reading {
                        draw: *draw,
                        spelling: *spelling,
                        value: found
                            .clone()
                            .filter(|value| self.is_usable(&self.draws[*draw], *spelling, value)),
                        is_shared: draws.len() > 1,
                    }
                })),
            }
        }
        readings
    }

    /// Whether the two texts differ in nothing but the holes.
    pub fn fits(&self, rendered: &str, holes: &[Hole], deployed: &str) -> bool {
        self.in_step(&split(rendered, holes), &[deployed]).is_some()
    }

    fn is_usable(&self, draw: &Draw, spelling: Spelling, value: &str) -> bool {
        let is_typed =
            self.accepts_any_length && is_harmless(value) && draw.product() == Product::Text;
        spelling == Spelling::PrivateKey || is_typed || verify::has_the_form(draw, value)
    }

    fn in_step(&self, ours: &[Line], theirs: &[&str]) -> Option<Vec<Found>> {
        if ours.len() != theirs.len() {
            return None;
        }
        let mut found = Vec::new();
        for (line, deployed) in ours.iter().zip(theirs) {
            found.extend(self.whole_line(line, deployed)?);
        }
        Some(found)
    }

    /// For a text whose fixed part has changed. A line is read only from the one deployed line that
    /// fits it. Among lines that look alike, as in a list of users, both neighbours must agree too.
    fn line_by_line(&self, ours: &[Line], theirs: &[&str]) -> Vec<Found> {
        let mut counts: HashMap<&[&str], usize> = HashMap::new();
        for line in ours {
            *counts.entry(&line.fixed).or_default() += 1;
        }
        let agree = |own: Option<usize>, other: Option<usize>| match (
            own.and_then(|at| ours.get(at)),
            other.and_then(|at| theirs.get(at)),
        ) {
            (Some(line), Some(deployed)) => self.whole_line(line, deployed).is_some(),
            (line, deployed) => line.is_none() && deployed.is_none(),
        };
        let mut found = Vec::new();
        for (own, line) in ours
            .iter()
            .enumerate()
            .filter(|(_, line)| !line.holes.is_empty())
        {
            let mut fitting: Vec<usize> = (0..theirs.len())
                .filter(|other| agree(Some(own), Some(*other)))
                .collect();
            let has_look_alikes = counts[&line.fixed[..]] > 1 || fitting.len() > 1;
            if has_look_alikes {
                fitting.retain(|other| {
                    agree(own.checked_sub(1), other.checked_sub(1))
                        && agree(Some(own + 1), Some(other + 1))
                });
            }
            for index in 0..line.holes.len() {
                found.push(match fitting[..] {
                    [other] => self
                        .whole_line(line, theirs[other])
                        .and_then(|mut all| all.swap_remove(index)),
                    [] if !has_look_alikes => self.by_neighbours(line, index, ours, theirs),
                    _ => None,
                });
            }
        }
        found
    }

    fn whole_line(&self, line: &Line, deployed: &str) -> Option<Vec<Found>> {
        let mut rest = deployed.strip_prefix(line.fixed[0])?;
        let mut found = Vec::new();
        for (index, (hole, after)) in line.holes.iter().zip(&line.fixed[1..]).enumerate() {
            let is_last = index + 1 == line.holes.len();
            let (length, value) = self
                .candidates(hole, rest)
                .into_iter()
                .find(|(length, _)| {
                    if is_last {
                        rest[*length..] == **after
                    } else {
                        rest[*length..].starts_with(after)
                    }
                })?;
            found.push(Some(value));
            rest = &rest[length + after.len()..];
        }
        rest.is_empty().then_some(found)
    }

    /// For a line that has itself changed: the one value that follows the same word, and ends at
    /// the same character.
    fn by_neighbours(&self, line: &Line, index: usize, ours: &[Line], theirs: &[&str]) -> Found {
        let (hole, before, after) = (&line.holes[index], line.fixed[index], line.fixed[index + 1]);
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let lead = &before[before
            .trim_end_matches(|it| !is_word(it))
            .trim_end_matches(is_word)
            .len()..];
        let is_at_start = index == 0 && before.is_empty() && ours.len() == 1;
        let is_unique = ours
            .iter()
            .flat_map(|line| &line.fixed)
            .filter(|text| text.ends_with(lead))
            .count()
            == 1;
        let is_doubtful = matches!(
            hole.filling,
            Filling::Draws(_, Spelling::Short | Spelling::Truncated)
        );
        if is_doubtful || !(is_at_start || is_unique && lead.contains(is_word)) {
            return None;
        }
        let mut values = Vec::new();
        for deployed in theirs {
            let starts =
                deployed
                    .match_indices(lead)
                    .take(if is_at_start { 1 } else { usize::MAX });
            for rest in starts.map(|(at, _)| &deployed[at + lead.len()..]) {
                let ends_alike = |(length, _): &(usize, String)| {
                    rest[*length..].chars().next() == after.chars().next()
                };
                values.extend(self.candidates(hole, rest).into_iter().find(ends_alike));
            }
        }
        match values.len() {
            1 => values.pop().map(|(_, value)| value),
            _ => None,
        }
    }

    /// What the hole could have held at the start of `rest`, the likeliest first: how many bytes
    /// that takes, and the value.
    fn candidates(&self, hole: &Hole, rest: &str) -> Vec<(usize, String)> {
        let take = |length: usize| Some((length, rest.get(..length)?.to_owned()));
        let (draw, spelling) = match &hole.filling {
            Filling::Draws(draws, spelling) => (&self.draws[draws[0]], *spelling),
            Filling::Encoded(..) => {
                let length = hole::base64_length(rest.as_bytes());
                return Vec::from_iter(
                    config::decode_text(&rest[..length]).map(|text| (length, text)),
                );
            }
        };
        let (length, digits) = (
            hole.range.len(),
            rest.bytes().take_while(u8::is_ascii_digit).count(),
        );
        let mut candidates: Vec<(usize, String)> = match (draw.product(), spelling) {
            (Product::Certificate | Product::PrivateKey, _) => {
                let block = pem::length_at(rest.as_bytes()).and_then(take);
                Vec::from_iter(block.map(|(length, block)| (length, pem::canonical(&block))))
            }
            (Product::Number | Product::Revision, _) => {
                Vec::from_iter(take(digits).filter(|_| digits > 0))
            }
            (Product::Time, _) => Vec::from_iter(take(digits).and_then(|(length, seconds)| {
                let time = jiff::Timestamp::new(seconds.parse().ok()?, 0).ok()?;
                let nanoseconds = draw
                    .value
                    .parse::<jiff::Timestamp>()
                    .ok()?
                    .subsec_nanosecond();
                Some((
                    length,
                    time.checked_add(jiff::SignedDuration::new(0, nanoseconds))
                        .ok()?
                        .to_string(),
                ))
            })),
            (Product::Date, _) => {
                let others = (length.saturating_sub(DATE_SLACK).max(1)..=length + DATE_SLACK).rev();
                let all = [length].into_iter().chain(others).filter_map(take);
                all.filter(|(_, date)| verify::has_the_form(draw, date))
                    .collect()
            }
            (Product::Text, Spelling::Plain | Spelling::Escaped) => {
                unescapes(rest, draw.value.chars().count())
            }
            _ => Vec::from_iter(
                take(length).map(|(length, text)| (length, restore(draw, spelling, text))),
            ),
        };
        if self.accepts_any_length && draw.product() == Product::Text && spelling == Spelling::Plain
        {
            candidates.extend(
                (1..=rest.len())
                    .map_while(take)
                    .take_while(|(_, text)| is_harmless(text)),
            );
        }
        candidates
    }
}

pub fn is_harmless(value: &str) -> bool {
    value.starts_with(|first: char| first.is_ascii_alphanumeric())
        && value
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || HARMLESS_SYMBOLS.contains(it))
}

/// A value of the draw that would be spelled as this text. Where a part was lost, any will do.
fn restore(draw: &Draw, spelling: Spelling, mut text: String) -> String {
    let is_uuid = draw.call.0 == "uuidv4";
    let lacks_dashes = is_uuid && text.len() > 8 && !text.contains('-');
    if lacks_dashes {
        for (at, _) in draw.value.match_indices('-') {
            if at < text.len() && text.is_char_boundary(at) {
                text.insert(at, '-');
            }
        }
    }
    if is_uuid || draw.call.hash_digits().is_some() {
        text.make_ascii_lowercase();
    }
    match (draw.value.rsplit_once(':'), spelling) {
        (Some((user, _)), _) if draw.call.0 == "htpasswd" => format!("{user}:{text}"),
        (_, Spelling::Truncated) => {
            format!("{text}{}", draw.value.get(text.len()..).unwrap_or_default())
        }
        _ => text,
    }
}
