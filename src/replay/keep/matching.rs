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

use super::reason::Reason;
use super::trace::Traces;
use crate::replay::instrument::{Draw, Product};
use crate::replay::record::{Address, Entry, Key};
use crate::replay::render::{Place, Render};
use crate::yaml::path::leaves;

/// Starts a loop element that is only a position.
const COUNTER: char = '#';

/// For each draw, the key of the earlier entry whose value it is to have. Each step pairs what the
/// ones before it have left, on weaker evidence.
pub fn pair(earlier: &BTreeMap<Key, Entry>, render: &Render, traces: &Traces) -> Vec<Option<Key>> {
    let mut rendered: Vec<Entry> = (0..render.draws().len())
        .map(|it| render.entry(it))
        .collect();
    for (position, entry) in rendered.iter_mut().enumerate() {
        entry.places = render.places[position]
            .iter()
            .map(|place| place.address.clone())
            .collect();
        entry.traced = traces.get(&render.draws()[position].key).cloned();
    }
    let names_move = render.has(Product::Revision);
    let fields = |entry: &Entry| fields(entry, names_move);
    let shifted_lines = shifted(earlier, &rendered, lines);
    let shifted_fields = shifted(earlier, &rendered, fields);
    let mut matcher = Matcher {
        earlier,
        render,
        pairs: vec![None; rendered.len()],
        rendered,
        taken: HashSet::new(),
    };

    matcher.by_key(is_same_line_and_section);
    matcher.by_unique(line_and_section);
    matcher.by_key(|old, new| shares_a_line(old, new, &shifted_lines));
    matcher.by_unique(lines);
    matcher.by_own_name();
    matcher.by_key(|old, new| shares_a_field(old, new, &shifted_fields, names_move));
    matcher.by_unique(|entry| fields_unless_counted(entry, names_move));
    matcher.by_unique(claims_named_by_a_moment);
    matcher.by_unique(scope_if_unseen);
    matcher.remaining_moments();
    matcher.pairs
}

/// What two draws must have in common for one to take the other's value: call, arguments and loop elements.
type Class = (String, String, Vec<String>);
/// A line that a draw of some class lands on.
type Line = (Class, Address);
/// An object and a field that a draw of some class lands in.
type ObjectField = (Class, (String, String));

fn lines(entry: &Entry) -> Vec<Line> {
    let places = entry.places.iter();
    places.map(|place| (class(entry), place.clone())).collect()
}

fn fields(entry: &Entry, names_move: bool) -> Vec<ObjectField> {
    let places = entry.places.iter().chain(entry.traced.iter().flatten());
    places
        .map(|place| (class(entry), field(place, names_move)))
        .collect()
}

fn is_same_line_and_section(old: &Entry, new: &Entry) -> bool {
    old.section == new.section && !old.places.is_empty() && old.places.first() == new.places.first()
}

fn line_and_section(entry: &Entry) -> Vec<(Line, String)> {
    match entry.places.first() {
        Some(place) => vec![((class(entry), place.clone()), entry.section.clone())],
        None => Vec::new(),
    }
}

fn shares_a_line(old: &Entry, new: &Entry, shifted: &HashSet<Line>) -> bool {
    lines(old)
        .iter()
        .any(|line| new.places.contains(&line.1) && !shifted.contains(line))
}

/// Whether only a counter tells the draw from others of its loop. That says nothing of whose value it is, so the
/// same field is not enough for such a draw: the line has to agree.
fn is_counted(entry: &Entry) -> bool {
    !entry.call.is_moment()
        && !entry.places.is_empty()
        && entry.elements.iter().any(|it| it.starts_with(COUNTER))
}

fn shares_a_field(
    old: &Entry,
    new: &Entry,
    shifted: &HashSet<ObjectField>,
    names_move: bool,
) -> bool {
    let theirs = fields(old, names_move);
    let own: HashSet<_> = fields(new, names_move).into_iter().collect();
    if theirs.is_empty() || own.is_empty() {
        return true;
    }
    // Unseen values in one field have nothing but their order to go by.
    let is_firm = |field| new.places.is_empty() || !shifted.contains(field);
    !is_counted(new)
        && theirs
            .iter()
            .any(|field| own.contains(field) && is_firm(field))
}

fn fields_unless_counted(entry: &Entry, names_move: bool) -> Vec<ObjectField> {
    if is_counted(entry) {
        Vec::new()
    } else {
        fields(entry, names_move)
    }
}

/// A claim's name must never move, even if the time that it came from is lost.
fn claims_named_by_a_moment(entry: &Entry) -> Vec<(Vec<String>, Address)> {
    let mut claims = Vec::new();
    for place in &entry.places {
        if entry.call.is_moment() && names_a_claim(place) {
            claims.push((entry.elements.clone(), place.clone()));
        }
    }
    claims
}

fn scope_if_unseen(entry: &Entry) -> Vec<(Class, String)> {
    if entry.places.is_empty() && !entry.has_traces() {
        vec![(class(entry), entry.scope.clone())]
    } else {
        Vec::new()
    }
}

/// The traits that more or fewer values have than before. Among those, the order of the calls no
/// longer tells which is which.
fn shifted<T: Hash + Eq>(
    earlier: &BTreeMap<Key, Entry>,
    rendered: &[Entry],
    traits: impl Fn(&Entry) -> Vec<T>,
) -> HashSet<T> {
    let mut balance: HashMap<T, i64> = HashMap::new();
    let old = earlier.values().map(|entry| (entry, -1));
    for (entry, weight) in old.chain(rendered.iter().map(|entry| (entry, 1))) {
        if !entry.call.is_moment() {
            for own in HashSet::<T>::from_iter(traits(entry)) {
                *balance.entry(own).or_default() += weight;
            }
        }
    }
    balance.retain(|_, difference| *difference != 0);
    balance.into_keys().collect()
}

/// The earlier values that no draw has taken, by their object and field.
pub struct Displaced<'a>(HashMap<(&'a str, &'a str), Vec<(&'a Entry, &'a Address)>>);

impl<'a> Displaced<'a> {
    pub fn new(earlier: &'a BTreeMap<Key, Entry>, pairs: &[Option<Key>]) -> Self {
        let taken: HashSet<&Key> = pairs.iter().flatten().collect();
        let mut by_field: HashMap<_, Vec<_>> = HashMap::new();
        for (_, entry) in earlier.iter().filter(|(key, _)| !taken.contains(key)) {
            for place in &entry.places {
                by_field
                    .entry((&place.object[..], &place.field[..]))
                    .or_default()
                    .push((entry, place));
            }
        }
        Self(by_field)
    }

    /// Why a draw does not get the value that stood where it lands; `None` if none did.
    pub fn by(&self, draw: &Draw, places: &[Place]) -> Option<Reason> {
        let mut reason = None;
        for Place { address, .. } in places.iter().filter(|_| !draw.call.is_moment()) {
            let others = self.0.get(&(&address.object[..], &address.field[..]));
            for (entry, place) in others.into_iter().flatten() {
                if entry.call == draw.call && entry.arguments == draw.arguments {
                    reason = Some(Reason::OtherOwner);
                } else if entry.elements == draw.elements && *place == address {
                    return Some(Reason::OtherArguments);
                }
            }
        }
        reason
    }
}

fn class(entry: &Entry) -> Class {
    let mut elements = entry.elements.clone();
    elements.retain(|element| !element.starts_with(COUNTER));
    (entry.call.0.clone(), entry.arguments.clone(), elements)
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

/// Whether the place is named after the draw's loop element, or after one of its settings.
fn is_named_by_its_element(draw: &Draw, place: &Place) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let words = text.split(|it: char| !it.is_alphanumeric());
        words
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let name = place.address.object.rsplit('/').next().unwrap_or_default();
    let shown = words(&[name, &place.address.field, &place.lead].join(" "));
    let element = draw
        .elements
        .last()
        .and_then(|text| serde_json::from_str(text).ok());
    let settings = Value::from([element.unwrap_or_default(), draw.names.clone()]);
    let mut texts = leaves(&settings)
        .into_iter()
        .filter_map(|(_, value)| value.as_str());
    texts.any(|text| text.len() > 1 && !words(text).is_empty() && words(text).is_subset(&shown))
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

    /// Pairs a draw with the entry that has its key, if the two agree.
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

    /// A loop element goes by another identity once its name or a setting changes, or once the loop is
    /// new. If its place is named after it, that tells whose the value there is.
    fn by_own_name(&mut self) {
        let mut left: HashMap<&Address, Vec<&'a Key>> = HashMap::new();
        for (key, entry) in self
            .earlier
            .iter()
            .filter(|(key, _)| !self.taken.contains(key))
        {
            for place in &entry.places {
                left.entry(place).or_default().push(key);
            }
        }
        for position in self.open_draws() {
            let (draw, places) = (
                &self.render.draws()[position],
                &self.render.places[position],
            );
            for place in places {
                if let Some([key]) = left.get(&place.address).map(Vec::as_slice)
                    && self.earlier[*key].call == draw.call
                    && self.earlier[*key].arguments == draw.arguments
                    && is_named_by_its_element(draw, place)
                {
                    self.join(position, key);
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
