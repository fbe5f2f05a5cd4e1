//! Which of the last deploy's values belongs to which draw.
//!
//! The key is a first guess, and the place decides. Say that a new chart version puts a Secret
//! `cache` before the Secret `db`, with the same line in both:
//!
//! ```text
//! recorded   first call -> Secret/db
//! rendered   first call -> Secret/cache    lands only somewhere else, so it was matched wrongly
//!            second call -> Secret/db      same call, arguments and place, so it inherits
//! ```

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use serde_json::Value;

use super::call::Product;
use super::record::{Address, Entry, Key};
use super::render::Render;
use crate::yaml::path::leaves;

/// For each draw, the key of the earlier entry whose value it is to have.
pub fn pair(earlier: &BTreeMap<Key, Entry>, render: &Render) -> Vec<Option<Key>> {
    let mut rendered: Vec<Entry> = render.draws().iter().map(|draw| draw.entry()).collect();
    for (entry, places) in rendered.iter_mut().zip(&render.places) {
        entry.places = places.iter().map(|place| place.address.clone()).collect();
    }
    let mut matcher = Matcher {
        earlier,
        render,
        pairs: vec![None; rendered.len()],
        rendered,
        taken: HashSet::new(),
    };
    let names_move = render.has(Product::Revision);

    matcher.by_key(|old, new| old.places.iter().any(|place| new.places.contains(place)));
    matcher.by_unique(|entry| {
        entry
            .places
            .iter()
            .map(|place| (class(entry), place.clone()))
            .collect()
    });
    matcher.by_key(|old, new| {
        let fields: HashSet<_> = new
            .places
            .iter()
            .map(|place| field(place, names_move))
            .collect();
        let is_unseen = old.places.is_empty() || new.places.is_empty();
        is_unseen
            || old
                .places
                .iter()
                .any(|place| fields.contains(&field(place, names_move)))
    });
    matcher.by_unique(|entry| {
        entry
            .places
            .iter()
            .map(|place| (class(entry), field(place, names_move)))
            .collect()
    });
    matcher.by_unique(|entry| {
        let named = entry
            .places
            .iter()
            .filter(|place| is_named_by_its_element(entry, place));
        named
            .map(|place| (entry.call.clone(), entry.arguments.clone(), place.clone()))
            .collect()
    });
    // A claim's name must never move, even if the time that it came from is lost.
    matcher.by_unique(|entry| {
        let claims = entry
            .places
            .iter()
            .filter(|place| entry.call.is_moment() && names_a_claim(place));
        claims
            .map(|place| (entry.elements.clone(), place.clone()))
            .collect()
    });
    matcher.by_unique(|entry| match entry.places[..] {
        [] => vec![(class(entry), entry.scope.clone())],
        _ => Vec::new(),
    });
    matcher.remaining_moments();
    matcher.pairs
}

/// The places of the earlier values that no draw has taken, each with its loop elements.
pub fn displaced(
    earlier: &BTreeMap<Key, Entry>,
    pairs: &[Option<Key>],
) -> HashSet<(Vec<String>, Address)> {
    let taken: HashSet<&Key> = pairs.iter().flatten().collect();
    let mut places = HashSet::new();
    for (_, entry) in earlier.iter().filter(|(key, _)| !taken.contains(key)) {
        places.extend(
            entry
                .places
                .iter()
                .map(|place| (entry.elements.clone(), place.clone())),
        );
    }
    places
}

/// What two draws must have in common for one to take the other's value.
fn class(entry: &Entry) -> (String, String, Vec<String>) {
    (
        entry.call.0.clone(),
        entry.arguments.clone(),
        entry.elements.clone(),
    )
}

/// A place without its line. Where the revision may be in a name, numbers in that do not count.
fn field(place: &Address, names_move: bool) -> (String, String) {
    let mut object = place.object.clone();
    if names_move {
        object.retain(|character| !character.is_ascii_digit());
    }
    (object, place.field.clone())
}

fn names_a_claim(place: &Address) -> bool {
    place.field == "metadata.name" && place.object.starts_with("/PersistentVolumeClaim/")
}

/// A loop element without a name goes by all of its settings, and by another once one of those
/// changes. If the place is named after one of its settings, that tells whose it is.
fn is_named_by_its_element(entry: &Entry, place: &Address) -> bool {
    let name = place.object.rsplit('/').next().unwrap_or_default();
    let element = entry
        .elements
        .last()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    element.filter(Value::is_object).is_some_and(|element| {
        let mut words = leaves(&element)
            .into_iter()
            .filter_map(|(_, value)| value.as_str());
        words.any(|word| word.len() > 1 && (name.contains(word) || place.field.contains(word)))
    })
}

struct Matcher<'a> {
    earlier: &'a BTreeMap<Key, Entry>,
    render: &'a Render,
    rendered: Vec<Entry>,
    pairs: Vec<Option<Key>>,
    taken: HashSet<&'a Key>,
}

impl<'a> Matcher<'a> {
    fn open_draws(&self) -> Vec<usize> {
        let is_open = |position: &usize| {
            self.pairs[*position].is_none() && self.render.draws()[*position].is_recorded()
        };
        (0..self.pairs.len()).filter(is_open).collect()
    }

    fn join(&mut self, draw: usize, key: &'a Key) {
        if self.pairs[draw].is_none() && self.taken.insert(key) {
            self.pairs[draw] = Some(key.clone());
        }
    }

    fn by_key(&mut self, agree: impl Fn(&Entry, &Entry) -> bool) {
        for draw in self.open_draws() {
            let new = &self.rendered[draw];
            if let Some((key, old)) = self.earlier.get_key_value(&self.render.draws()[draw].key)
                && class(old) == class(new)
                && agree(old, new)
            {
                self.join(draw, key);
            }
        }
    }

    /// Pairs a draw and an entry that are the only ones left with some trait.
    fn by_unique<T: Hash + Eq>(&mut self, traits: impl Fn(&Entry) -> Vec<T>) {
        let open = self.open_draws();
        let mut holders: HashMap<T, (HashSet<usize>, HashSet<&'a Key>)> = HashMap::new();
        for draw in &open {
            for own in traits(&self.rendered[*draw]) {
                holders.entry(own).or_default().0.insert(*draw);
            }
        }
        for (key, entry) in self
            .earlier
            .iter()
            .filter(|(key, _)| !self.taken.contains(key))
        {
            for own in traits(entry) {
                holders.entry(own).or_default().1.insert(key);
            }
        }
        for draw in open {
            for own in traits(&self.rendered[draw]) {
                let (draws, keys) = &holders[&own];
                if let (1, 1, Some(key)) = (draws.len(), keys.len(), keys.iter().next()) {
                    self.join(draw, key);
                }
            }
        }
    }

    /// A time or revision is nobody's secret, so one that has no place may take any that is left.
    /// If that was wrong, its object differs, and gets the present.
    fn remaining_moments(&mut self) {
        for draw in self.open_draws() {
            let new = &self.rendered[draw];
            if !matches!(new.call.product(), Product::Time | Product::Revision) {
                continue;
            }
            let left = self
                .earlier
                .iter()
                .filter(|(key, old)| !self.taken.contains(key) && class(old) == class(new));
            if let Some((key, _)) = left.min_by_key(|(_, old)| old.scope != new.scope) {
                self.join(draw, key);
            }
        }
    }
}
