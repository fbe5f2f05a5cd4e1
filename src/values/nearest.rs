//! Finds the key that was meant, among those that the chart reads.

use serde_json::Value;

use super::known::Known;
use super::tree::{are_same, has, keys, name};
use crate::yaml::path::{Path, entries, is_empty};

/// More would be no help.
const MOST_SUGGESTIONS: usize = 3;
/// In a shorter name, two slips make another word.
const LONG_NAME: usize = 6;
/// By Jaro and Winkler's measure, `replicas` and `replicaCount` reach this.
const SIMILAR: f64 = 0.88;
/// Keys that are added, left out or replaced on the way to a key. Further off it only shares its name.
const FARTHEST_MOVE: usize = 2;

pub struct Finder<'a> {
    known: &'a Known,
    /// The defaults of the deployed chart.
    earlier: &'a Value,
    candidates: Vec<Path>,
}

impl<'a> Finder<'a> {
    pub fn new(known: &'a Known, earlier: &'a Value) -> Self {
        let mut candidates = keys(&known.defaults);
        candidates.extend(
            keys(&known.read)
                .into_iter()
                .filter(|path| !has(&known.defaults, path)),
        );
        Self {
            known,
            earlier,
            candidates,
        }
    }

    /// For a key that is not misspelt, by the likeliest other mistake. None if nothing is near.
    pub fn otherwise(&self, path: &Path) -> Vec<Path> {
        let searches = [
            Self::dotted,
            Self::indented,
            Self::renamed,
            Self::similar,
            Self::moved,
        ];
        let mut found = searches.iter().map(|search| search(self, path));
        found.find(|paths| !paths.is_empty()).unwrap_or_default()
    }

    /// `replcas`, or `image_pull_policy`.
    pub fn misspelt(&self, path: &Path) -> Vec<Path> {
        let own = plain(name(path));
        let slips = if own.len() < LONG_NAME { 1 } else { 2 };
        self.best(path, self.siblings(path), |other| {
            let distance = strsim::damerau_levenshtein(&own, &plain(name(other)));
            (distance <= slips && distance < own.len()).then_some(distance)
        })
    }

    /// `image.tag: 2` in a file, where a dot does not nest.
    fn dotted(&self, path: &Path) -> Vec<Path> {
        let nested = name(path)
            .split('.')
            .fold(path.parent(), |path, key| path.key(key));
        self.best(
            path,
            self.candidates
                .iter()
                .filter(|other| **other == nested)
                .cloned(),
            |_| Some(0),
        )
    }

    /// One level too deep, or not deep enough.
    fn indented(&self, path: &Path) -> Vec<Path> {
        self.best(path, self.namesakes(path), |other| {
            let is_one_level_off = other.0.len() != path.0.len() && moves(path, other) == 1;
            is_one_level_off.then_some(0)
        })
    }

    /// The key has left the chart's defaults, and a new one has the default that it had.
    fn renamed(&self, path: &Path) -> Vec<Path> {
        let default = path.get(self.earlier);
        if !has(self.earlier, path) {
            return Vec::new();
        }
        let is_common = default.is_boolean() || is_empty(default);
        let new = self
            .candidates
            .iter()
            .filter(|other| !has(self.earlier, other));
        self.best(path, new.cloned(), |other| {
            let is_in_place = !is_common || other.parent() == path.parent();
            let has_its_default = has(&self.known.defaults, other)
                && are_same(other.get(&self.known.defaults), default);
            (is_in_place && has_its_default).then(|| moves(path, other))
        })
    }

    fn similar(&self, path: &Path) -> Vec<Path> {
        let own = plain(name(path));
        self.best(path, self.siblings(path), |other| {
            let other = plain(name(other));
            (strsim::jaro_winkler(&own, &other) >= SIMILAR)
                .then(|| strsim::levenshtein(&own, &other))
        })
    }

    fn moved(&self, path: &Path) -> Vec<Path> {
        self.best(path, self.namesakes(path), |other| {
            Some(moves(path, other)).filter(|count| *count <= FARTHEST_MOVE)
        })
    }

    fn siblings(&self, path: &Path) -> impl Iterator<Item = Path> {
        let parent = path.parent();
        let trees = [&self.known.defaults, &self.known.read].map(|tree| parent.get(tree));
        trees
            .into_iter()
            .flat_map(entries)
            .map(move |(key, _)| parent.key(key))
    }

    fn namesakes(&self, path: &Path) -> impl Iterator<Item = Path> {
        self.candidates
            .iter()
            .filter(|other| name(other).eq_ignore_ascii_case(name(path)))
            .cloned()
    }

    /// Those at the least distance, where `None` is too far.
    fn best(
        &self,
        path: &Path,
        others: impl Iterator<Item = Path>,
        distance: impl Fn(&Path) -> Option<usize>,
    ) -> Vec<Path> {
        let (mut best, mut least) = (Vec::new(), usize::MAX);
        for other in others.filter(|other| other != path) {
            match distance(&other) {
                _ if !self.known.may_read(&other) || best.contains(&other) => {}
                Some(distance) if distance < least => (best, least) = (vec![other], distance),
                Some(distance) if distance == least => best.push(other),
                _ => {}
            }
        }
        best.truncate(MOST_SUGGESTIONS);
        best
    }
}

fn moves(from: &Path, to: &Path) -> usize {
    strsim::generic_levenshtein(&from.0, &to.0)
}

/// Without case and separators.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}
