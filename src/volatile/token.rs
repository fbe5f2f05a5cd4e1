//! Generated values, each with every place that uses it. Values that depend on each other are held all or none.

use std::collections::{BTreeSet, HashMap};

use petgraph::unionfind::UnionFind;
use sha2::{Digest, Sha256, Sha512};

use super::certificate;
use super::escape::ESCAPES;
use super::hole::{Class, Hole};
use super::salted::{self, Guess};
use crate::k8s::config;

/// Shorter values turn up inside others by chance.
const SHORTEST_PART: usize = 5;

const ED25519_KEY_BYTES: usize = 48;

/// Template functions that charts pass a generated value through.
const DERIVATIONS: [fn(&str) -> String; 5] = [
    |value| hex::encode(Sha256::digest(value)),
    |value| hex::encode(Sha512::digest(value)),
    |value| config::encode(value).trim_end_matches('=').to_owned(),
    str::to_lowercase,
    str::to_uppercase,
];

pub struct Token {
    pub class: Class,
    pub value: String,
    /// What the extra renders made instead.
    pub seen: Vec<String>,
    /// The objects that use it.
    pub objects: BTreeSet<usize>,
    /// The name of the first field that uses it.
    pub place: String,
    /// What those places had before.
    pub recalled: BTreeSet<String>,
    /// Why it must not be held.
    pub objection: Option<String>,
}

/// The value to put back, or the reason for taking the new one.
pub type Resolution = Result<String, String>;

impl Token {
    pub fn new(hole: &Hole, value: &str, place: String) -> Self {
        let (objects, recalled) = (BTreeSet::new(), BTreeSet::new());
        Self {
            class: hole.class,
            value: value.into(),
            seen: hole.seen.clone(),
            objects,
            place,
            recalled,
            objection: None,
        }
    }

    /// Whether text from an extra render uses the value, plainly or through a function.
    pub fn is_seen_in(&self, text: &str) -> bool {
        self.seen
            .iter()
            .filter(|seen| seen.len() >= 4)
            .any(|seen| match self.class {
                Class::Pem => certificate::body(seen)
                    .get(64..128)
                    .or(Some(seen))
                    .is_some_and(|line| text.contains(line)),
                Class::Name => {
                    crate::filter::words(text).any(|(_, word)| word.starts_with(seen.as_str()))
                }
                // The ends of a long value may be fixed text that was glued to it.
                _ => {
                    text.contains(
                        seen.get(2..seen.len() - 2)
                            .filter(|core| core.len() >= 8)
                            .unwrap_or(seen),
                    ) || DERIVATIONS
                        .iter()
                        .chain(&ESCAPES)
                        .any(|derive| text.contains(&derive(seen)))
                }
            })
    }

    fn contains(&self, part: &Self) -> bool {
        let in_probe = self
            .seen
            .iter()
            .any(|seen| part.seen.iter().any(|part| seen.contains(part.as_str())));
        let plain = self.class != Class::Pem && part.class <= Class::Loose;
        plain
            && (SHORTEST_PART..self.value.len()).contains(&part.value.len())
            && self.value.contains(&part.value)
            && in_probe
    }
}

pub fn resolve(
    tokens: &[Token],
    guesses: impl FnOnce() -> Vec<Guess>,
    now: i64,
) -> Vec<Resolution> {
    let own_value = |token: &Token| match (
        &token.objection,
        token.recalled.first(),
        token.recalled.len(),
    ) {
        (Some(objection), ..) => Err(objection.clone()),
        (None, Some(old), 1) => Ok(old.clone()),
        (None, None, _) => Err("nothing like it was deployed in its place".into()),
        (None, ..) => Err("the places that now share it had different values".into()),
    };
    let mut resolver = Resolver {
        tokens,
        values: tokens.iter().map(own_value).collect(),
        units: UnionFind::new(tokens.len()),
    };
    resolver.link_parts();
    resolver.link_derivations();
    resolver.link_certificates(now);
    if tokens.iter().any(|token| token.class == Class::Salted) {
        resolver.link_salted(guesses());
    }
    let Resolver { values, units, .. } = resolver;
    let mut objections: HashMap<usize, &String> = HashMap::new();
    for (index, value) in values.iter().enumerate().rev() {
        objections.extend(
            value
                .as_ref()
                .err()
                .map(|reason| (units.find(index), reason)),
        );
    }
    let settle = |(index, value): (usize, &Resolution)| {
        objections
            .get(&units.find(index))
            .map_or_else(|| value.clone(), |reason| Err((*reason).clone()))
    };
    values.iter().enumerate().map(settle).collect()
}

struct Resolver<'t> {
    tokens: &'t [Token],
    values: Vec<Resolution>,
    units: UnionFind<usize>,
}

impl Resolver<'_> {
    fn is_new(&self, index: usize) -> bool {
        self.tokens[index].recalled.is_empty() && self.tokens[index].objection.is_none()
    }

    /// One value inside another, as in a name with a random suffix that is also a label.
    fn link_parts(&mut self) {
        let indices = 0..self.tokens.len();
        for (whole, part) in indices
            .clone()
            .flat_map(|whole| indices.clone().map(move |part| (whole, part)))
        {
            let (outer, inner) = (&self.tokens[whole], &self.tokens[part]);
            if !outer.contains(inner) {
                continue;
            }
            self.units.union(whole, part);
            match (self.values[whole].clone(), self.values[part].clone()) {
                (so_far, Ok(old)) if self.is_new(whole) => {
                    self.values[whole] = Ok(so_far
                        .unwrap_or_else(|_| outer.value.clone())
                        .replace(&inner.value, &old));
                }
                (Ok(old), Err(reason)) if self.is_new(part) && old.len() == outer.value.len() => {
                    let cut = outer
                        .value
                        .find(&inner.value)
                        .and_then(|at| old.get(at..at + inner.value.len()));
                    self.values[part] = cut.map(String::from).ok_or(reason);
                }
                (Ok(old), Ok(old_part)) if !old.contains(&old_part) => {
                    self.values[whole] =
                        Err("the places that now share it had different values".into());
                }
                _ => {}
            }
        }
    }

    fn link_derivations(&mut self) {
        let by_value: HashMap<&str, usize> = self
            .tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.class != Class::Escaped)
            .map(|(index, token)| (token.value.as_str(), index))
            .collect();
        for (index, token) in self
            .tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.class == Class::Escaped)
        {
            let whole = token
                .seen
                .first()
                .and_then(|value| by_value.get(value.as_str()));
            self.units.union(index, whole.copied().unwrap_or(index));
        }
        for (source, token) in self.tokens.iter().enumerate().filter(|(_, token)| {
            token.value.len() >= SHORTEST_PART && token.class != Class::Escaped
        }) {
            for derive in DERIVATIONS {
                let Some(&derived) = by_value
                    .get(derive(&token.value).as_str())
                    .filter(|derived| **derived != source)
                else {
                    continue;
                };
                self.units.union(source, derived);
                if let (Ok(old), None) = (&self.values[source], &self.tokens[derived].objection) {
                    self.values[derived] = Ok(derive(old));
                }
            }
        }
    }

    fn link_certificates(&mut self, now: i64) {
        let blocks = self
            .tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.class == Class::Pem);
        let blocks: Vec<(usize, Vec<u8>)> = blocks
            .map(|(index, token)| (index, certificate::der(&token.value)))
            .collect();
        let certificates: Vec<&(usize, Vec<u8>)> = blocks
            .iter()
            .filter(|(_, der)| certificate::is_certificate(der))
            .collect();
        for (index, der) in &blocks {
            let token = &self.tokens[*index];
            let mut partners: Vec<usize> = certificates
                .iter()
                .filter(|(_, other)| certificate::belongs_with(other, der))
                .map(|found| found.0)
                .collect();
            if partners.is_empty() && der.len() == ED25519_KEY_BYTES {
                // An Ed25519 key does not hold its public half.
                partners.extend(
                    certificates
                        .iter()
                        .map(|found| found.0)
                        .filter(|other| !self.tokens[*other].objects.is_disjoint(&token.objects)),
                );
            }
            for partner in partners {
                self.units.union(*index, partner);
            }
            let probed = token.seen.first().map_or("", String::as_str);
            if let Some(reason) = self.values[*index]
                .as_ref()
                .ok()
                .and_then(|old| certificate::objection(&token.value, probed, old, now))
            {
                self.values[*index] = Err(reason.into());
            }
        }
    }

    fn link_salted(&mut self, mut guesses: Vec<Guess>) {
        let generated = self
            .tokens
            .iter()
            .filter(|token| token.class <= Class::Loose);
        guesses.extend(generated.map(|token| Guess {
            name: format!("password {}", token.place),
            value: token.value.clone(),
        }));
        for (index, token) in self
            .tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.class == Class::Salted)
        {
            let Some(input) = salted::input(&token.value, &token.place, &guesses) else {
                self.values[index] = Err(
                    "it is a salted hash whose input is not among the values or Secrets".into(),
                );
                continue;
            };
            let source = self.tokens.iter().position(|other| {
                other.class <= Class::Loose
                    && input.contains(&other.value)
                    && other.value.len() >= SHORTEST_PART
            });
            let held_input = source.and_then(|source| {
                Some(input.replace(
                    &self.tokens[source].value,
                    self.values[source].as_ref().ok()?,
                ))
            });
            self.units.union(index, source.unwrap_or(index));
            self.values[index] = match (&self.values[index], held_input) {
                (Ok(old), held) if salted::matches(old, held.as_deref().unwrap_or(input)) => {
                    Ok(old.clone())
                }
                (_, Some(held)) if token.objection.is_none() => {
                    salted::rehash(&token.value, &held).ok_or("it cannot be hashed again".into())
                }
                (Ok(_), _) => Err("the password that it hashes changed".into()),
                (Err(reason), _) => Err(reason.clone()),
            };
        }
    }
}
