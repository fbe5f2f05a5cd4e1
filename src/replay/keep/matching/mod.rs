//! Which of the last deploy's values belongs to which draw.
//!
//! A draw with the same call site, loop element and arguments keeps its value wherever it lands, unless another draw
//! now lands in its old place. Say that a new chart version puts a Secret `cache` before the Secret `db`, with the same
//! line in both:
//!
//! ```text
//! recorded   first call -> Secret/db
//! rendered   first call -> Secret/cache
//!            second call -> Secret/db      same call, arguments and place, so it inherits
//! ```
//!
//! In doubt nothing is paired. The draw is then new, and the guard asks the user.

mod renames;
#[cfg(debug_assertions)]
mod sabotage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use super::evidence::trace::Traces;
use super::reason::Reason;
use crate::replay::context::Context;
use crate::replay::instrument::{Draw, Product};
use crate::replay::record::{Address, Entry, Key};
use crate::replay::render::{Place, Render};

/// Starts a loop element that is only a position.
const COUNTER: char = '#';

/// For each draw, the key of the earlier entry whose value it is to have. Each step pairs what the ones before it have
/// left, on weaker evidence:
///
/// 1. It lands in the same place: amid the same lines, then under the same heading, on the same line, in the same field.
/// 2. It has the same call site, and nothing else has a claim to its old place or its new one.
/// 3. Its call was edited, and its key or its object was renamed. See `renames.rs`.
/// 4. It is a moment in the name of the same claim.
/// 5. It lands nowhere, and is the only such draw that is left in its file.
/// 6. It is a time or a revision, which takes any that is left.
///
/// But for step 4, the two must be of one [`Class`].
pub fn pair(
    context: Context,
    earlier: &BTreeMap<Key, Entry>,
    render: &Render,
    traces: &Traces,
) -> Vec<Option<Key>> {
    let mut matcher = Matcher::new(context, earlier, render, traces);
    let names_move = render.has(Product::Revision);
    for nearness in [
        Nearness::Section,
        Nearness::Heading,
        Nearness::Line,
        Nearness::Field,
    ] {
        matcher.by_place(nearness, |entry| nearness.of(entry, names_move));
    }
    matcher.by_call_site();

    // An edit to a call's line gives it another call site. So a renamed key changes both that and the place.
    let is_edited = |entry: &Entry| !entry.site.is_empty() && !context.copy.has_site(&entry.site);
    matcher.by_unique_if(object_or_field, |old, new| {
        is_edited(old) && renames::link(context.deploy, render, old, new)
    });

    matcher.by_unique(claims_named_by_a_moment);
    matcher.by_unique(file_if_nowhere);
    matcher.remaining_moments();
    #[cfg(debug_assertions)]
    sabotage::pair_wrongly(earlier, &mut matcher.pairs);
    matcher.pairs
}

/// What two draws must have in common for one to take the other's value.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    call: String,
    arguments: String,
    /// Without counters.
    elements: Vec<String>,
}

impl Class {
    fn of(entry: &Entry) -> Self {
        let mut elements = entry.elements.clone();
        elements.retain(|element| !element.starts_with(COUNTER));
        Self {
            call: entry.call.0.clone(),
            arguments: entry.arguments.clone(),
            elements,
        }
    }
}

/// Where a draw of some class lands. The parts that do not count are empty.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Landing {
    class: Class,
    address: Address,
    surroundings: String,
}

impl Landing {
    fn at(entry: &Entry, address: Address, surroundings: &str) -> Self {
        Self {
            class: Class::of(entry),
            address,
            surroundings: surroundings.into(),
        }
    }
}

/// How much of two places has to agree. `render/section.rs` has an example of a section.
#[derive(Clone, Copy, PartialEq)]
enum Nearness {
    Section,
    /// The line, and the first line of its section, such as `[db]`.
    Heading,
    Line,
    Field,
}

impl Nearness {
    /// Where the revision may be in names, their numbers do not count.
    fn of(self, entry: &Entry, names_move: bool) -> Vec<Landing> {
        let first_place = |surroundings: &str| {
            Vec::from_iter(
                entry
                    .places
                    .first()
                    .map(|place| Landing::at(entry, place.clone(), surroundings)),
            )
        };
        let field = |place: &Address| {
            let mut address = Address {
                line: String::new(),
                ..place.clone()
            };
            if names_move {
                address
                    .object
                    .retain(|character| !character.is_ascii_digit());
            }
            Landing::at(entry, address, "")
        };
        match self {
            Self::Section => first_place(&entry.section),
            Self::Heading if entry.heading.is_empty() => Vec::new(),
            Self::Heading => first_place(&entry.heading),
            Self::Line => entry
                .places
                .iter()
                .map(|place| Landing::at(entry, place.clone(), ""))
                .collect(),
            Self::Field if is_counted(entry) => Vec::new(),
            Self::Field => entry.addresses().map(field).collect(),
        }
    }
}

/// In `range until 3`, a password is known only by its index, and inserting a user shifts the indexes. So its line has
/// to agree.
fn is_counted(entry: &Entry) -> bool {
    !entry.call.is_moment() && !entry.places.is_empty() && has_a_counter(&entry.elements)
}

pub fn has_a_counter(elements: &[String]) -> bool {
    elements.iter().any(|it| it.starts_with(COUNTER))
}

/// The same object under any field, and the same field in any object.
fn object_or_field(entry: &Entry) -> Vec<Landing> {
    let mut landings = Vec::new();
    if is_counted(entry) || entry.call.is_moment() {
        return landings;
    }
    for Address { object, field, .. } in entry.addresses() {
        let in_object = Address {
            object: object.clone(),
            ..Address::default()
        };
        let in_field = Address {
            field: field.clone(),
            ..Address::default()
        };
        landings.extend([in_object, in_field].map(|address| Landing::at(entry, address, "")));
    }
    landings
}

/// A claim's name must never move, even if the time that it came from is lost.
fn claims_named_by_a_moment(entry: &Entry) -> Vec<(Vec<String>, Address)> {
    let mut claims = Vec::new();
    for place in &entry.places {
        if entry.call.is_moment()
            && place.field == "metadata.name"
            && place.object.starts_with("/PersistentVolumeClaim/")
        {
            claims.push((entry.elements.clone(), place.clone()));
        }
    }
    claims
}

/// For a draw that only a checksum covers.
fn file_if_nowhere(entry: &Entry) -> Vec<Landing> {
    match entry.addresses().next() {
        Some(_) => Vec::new(),
        None => vec![Landing::at(entry, Address::default(), &entry.scope)],
    }
}

struct Matcher<'a> {
    earlier: &'a BTreeMap<Key, Entry>,
    render: &'a Render,
    /// An entry for each draw, with all of its places.
    rendered: Vec<Entry>,
    /// The draws that may still get a pair.
    open: Vec<usize>,
    pairs: Vec<Option<Key>>,
    taken: HashSet<&'a Key>,
}

impl<'a> Matcher<'a> {
    fn new(
        context: Context,
        earlier: &'a BTreeMap<Key, Entry>,
        render: &'a Render,
        traces: &Traces,
    ) -> Self {
        let mut rendered = Vec::new();
        for (position, draw) in render.draws().iter().enumerate() {
            rendered.push(Entry {
                places: render.places[position]
                    .iter()
                    .map(|place| place.address.clone())
                    .collect(),
                traced: traces.get(&draw.key).cloned(),
                ..render.entry(position)
            });
        }
        let resized = shifted(earlier, &rendered, |entry| {
            Vec::from_iter(is_counted(entry).then(|| Class::of(entry)))
        });
        // In `passwords: *,*,*` nothing says whose each is, so once the list is longer or shorter only the user knows.
        let is_anybodys =
            |place: &Place| !place.is_named && !context.deploy.is_to_be_kept(render, &place.field);
        let mut open = Vec::new();
        for (position, entry) in rendered.iter().enumerate() {
            let is_in_doubt = is_counted(entry)
                && resized.contains(&Class::of(entry))
                && render.places[position].iter().all(is_anybodys);
            if render.draws()[position].is_recorded() && !is_in_doubt {
                open.push(position);
            }
        }
        Self {
            earlier,
            render,
            open,
            pairs: vec![None; rendered.len()],
            rendered,
            taken: HashSet::new(),
        }
    }

    fn open_draws(&self) -> Vec<usize> {
        let mut open = self.open.clone();
        open.retain(|draw| self.pairs[*draw].is_none());
        open
    }

    fn open_entries(&self) -> impl Iterator<Item = (&'a Key, &'a Entry)> {
        self.earlier
            .iter()
            .filter(|(key, _)| !self.taken.contains(key))
    }

    fn join(&mut self, draw: usize, key: &'a Key) {
        if self.pairs[draw].is_none() && self.taken.insert(key) {
            self.pairs[draw] = Some(key.clone());
        }
    }

    /// Pairs the draws that have stayed in their place, and then those that have taken another's.
    fn by_place(&mut self, nearness: Nearness, landings: impl Fn(&Entry) -> Vec<Landing>) {
        let shifted = shifted(self.earlier, &self.rendered, &landings);
        self.by_key(|old, new| {
            // Values that cannot be seen, or whose sections are all alike, have nothing but their order to go by.
            let trusts_order = nearness == Nearness::Section || new.places.is_empty();
            let theirs = landings(old);
            nearness != Nearness::Heading
                && landings(new)
                    .iter()
                    .any(|own| theirs.contains(own) && (trusts_order || !shifted.contains(own)))
        });
        self.by_unique(landings);
    }

    /// Pairs the draws that land somewhere else, unless another draw or value has a claim to either place.
    fn by_call_site(&mut self) {
        let landings = |entry: &Entry| {
            Vec::from_iter(
                entry
                    .addresses()
                    .map(|it| Landing::at(entry, it.clone(), "")),
            )
        };
        let held: HashSet<Landing> = self
            .open_entries()
            .flat_map(|(_, entry)| landings(entry))
            .collect();
        let wanted: HashSet<Landing> = self
            .open_draws()
            .into_iter()
            .flat_map(|draw| landings(&self.rendered[draw]))
            .collect();
        self.by_key(|old, new| {
            let has_no_place = old.addresses().next().is_none() || new.addresses().next().is_none();
            has_no_place
                || !is_counted(new)
                    && !landings(old).iter().any(|place| wanted.contains(place))
                    && !landings(new).iter().any(|place| held.contains(place))
        });
    }

    /// Pairs a draw with the entry that has its key, if the two agree.
    fn by_key(&mut self, agree: impl Fn(&Entry, &Entry) -> bool) {
        for draw in self.open_draws() {
            let new = &self.rendered[draw];
            if let Some((key, old)) = self.earlier.get_key_value(&self.render.draws()[draw].key)
                && Class::of(old) == Class::of(new)
                && agree(old, new)
            {
                self.join(draw, key);
            }
        }
    }

    /// Pairs a draw and an entry that are the only ones left with some trait.
    fn by_unique<T: Hash + Eq>(&mut self, traits: impl Fn(&Entry) -> Vec<T>) {
        self.by_unique_if(traits, |_, _| true);
    }

    fn by_unique_if<T: Hash + Eq>(
        &mut self,
        traits: impl Fn(&Entry) -> Vec<T>,
        agree: impl Fn(&Entry, &Entry) -> bool,
    ) {
        let open = self.open_draws();
        let mut draws: HashMap<T, HashSet<usize>> = HashMap::new();
        for draw in &open {
            for own in traits(&self.rendered[*draw]) {
                draws.entry(own).or_default().insert(*draw);
            }
        }
        let mut keys: HashMap<T, HashSet<&'a Key>> = HashMap::new();
        for (key, entry) in self.open_entries() {
            for own in traits(entry) {
                keys.entry(own).or_default().insert(key);
            }
        }
        for draw in open {
            for own in traits(&self.rendered[draw]) {
                if let Some(keys) = keys.get(&own)
                    && keys.len() == 1
                    && draws[&own].len() == 1
                    && let Some(key) = keys.iter().next()
                    && agree(&self.earlier[*key], &self.rendered[draw])
                {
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
                .open_entries()
                .filter(|(_, old)| Class::of(old) == Class::of(new));
            if let Some((key, _)) = left.min_by_key(|(_, old)| old.scope != new.scope) {
                self.join(draw, key);
            }
        }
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
