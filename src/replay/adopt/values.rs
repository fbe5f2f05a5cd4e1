//! Reads each draw's value from the deployed objects.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::reader::{Reader, Reading};
use super::starting::StartingRecord;
use super::verify;
use crate::diagnostic::Result;
use crate::k8s::{Object, marks};
use crate::release::Revision;
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{Draw, Product};
use crate::replay::keep::Loss;
use crate::replay::record::{Entry, Key, Record, Standing};
use crate::replay::render::{
    Experiment, Field, Finder, Render, Spelling, field, influence, texts_of,
};

/// One for each link in the longest chain of draws, such as a key, an authority and a certificate,
/// and some to tell equal values apart.
const MAX_ROUNDS: usize = 10;
/// Revisions that have to be told apart start this far from the real one.
const SPREAD_FROM: i32 = 20;

/// What the deployed objects say of one draw.
#[derive(Default)]
struct Votes {
    /// The values from the most telling places, and how telling those are. Lower is better.
    values: BTreeSet<String>,
    rank: Option<(bool, Spelling)>,
    keys: BTreeSet<String>,
    is_shared: bool,
    /// Whether a deployed field that matters has a place for its value, and for its key.
    is_deployed: bool,
    key_is_deployed: bool,
}

/// What was read of one draw.
#[derive(Clone, Default)]
struct Recovered {
    value: Option<String>,
    /// A certificate's.
    key: Option<String>,
}

#[derive(Default)]
struct Adopter {
    read: HashMap<Key, Recovered>,
    losses: HashMap<Key, Loss>,
    /// The draws that were given other values, since they had the same as another.
    spread: HashSet<Key>,
}

/// Gives the record, and the reference render that it replays.
pub fn read_back(
    context: Context,
    base: &Experiment,
    mut render: Arc<Render>,
    revision: Option<&Revision>,
) -> Result<(StartingRecord, Arc<Render>)> {
    let mut adopter = Adopter::default();
    let mut has_versions = base.setup.versions.is_empty();
    let mut is_verified = false;
    for _ in 0..MAX_ROUNDS {
        let to_spread = adopter.count(&render, &votes(context.deploy, &render));
        let mut record = adopter.record(&render, revision);
        if to_spread.is_empty() && has_versions && replays(&record, &render) {
            let misfits = adopter.verify(&render);
            is_verified = misfits.is_empty();
            if is_verified {
                break;
            }
            record.draws.retain(|key, _| !misfits.contains(key));
        }
        for (draw, distance) in to_spread.iter().zip(SPREAD_FROM..) {
            influence::vary(&mut record, &render.draws()[*draw], distance);
        }
        match context.renderer.experiment(&Experiment {
            record,
            ..base.clone()
        }) {
            Ok(next) => render = next,
            // A chart may refuse the revision that was made up for it.
            Err(_) if !to_spread.is_empty() => {}
            Err(error) => return Err(error),
        }
        has_versions = true;
    }
    if !is_verified {
        adopter.verify(&render);
    }
    Ok((adopter.finish(context.deploy, &render), render))
}

/// The deployed object for each rendered one. One with a draw in its name is found by the rest.
pub fn partners<'p>(deploy: &'p Deploy, render: &Render) -> Vec<Option<&'p Value>> {
    let (finder, reader) = (
        Finder::new(render.draws()),
        Reader {
            draws: render.draws(),
            accepts_any_length: false,
        },
    );
    let mut partners: Vec<Option<&Value>> =
        render.objects.iter().map(|it| deploy.partner(it)).collect();
    let taken: HashSet<_> = partners
        .iter()
        .flatten()
        .map(|old| std::ptr::from_ref(*old))
        .collect();
    let mut left: Vec<&Value> = deploy
        .objects
        .iter()
        .filter(|old| !taken.contains(&std::ptr::from_ref(*old)))
        .collect();
    for (object, partner) in render
        .objects
        .iter()
        .zip(&mut partners)
        .filter(|(_, partner)| partner.is_none())
    {
        let holes = finder.holes(object.name());
        let fits = |old: &&Value| {
            (old.kind(), old.namespace(), old.is_hook())
                == (object.kind(), object.namespace(), object.is_hook())
                && reader.fits(object.name(), &holes, old.name())
        };
        // Objects whose names look alike are deployed in the order in which they are rendered.
        *partner = left
            .iter()
            .position(fits)
            .map(|position| left.remove(position));
    }
    partners
}

fn votes(deploy: &Deploy, render: &Render) -> Vec<Votes> {
    let (finder, reader) = (
        Finder::new(render.draws()),
        Reader {
            draws: render.draws(),
            // A live value may be one that someone chose.
            accepts_any_length: deploy.baseline.render_in_cluster().is_some(),
        },
    );
    let mut votes: Vec<Votes> = render.draws().iter().map(|_| Votes::default()).collect();
    for (index, (object, partner)) in render
        .objects
        .iter()
        .zip(partners(deploy, render))
        .enumerate()
    {
        let Some(old) = partner else { continue };
        for (path, text) in texts_of(object) {
            let (holes, field) = (
                finder.holes(&text),
                Field {
                    object: index,
                    path,
                },
            );
            let Some(deployed) = deployed_text(object, &field, old).filter(|_| !holes.is_empty())
            else {
                continue;
            };
            // The filter has replaced a stamp, and a hook that was stored may never have run.
            let is_doubtful = deploy.is_stamp(&field) || object.is_hook();
            let matters = !deploy.is_stamp(&field)
                && deploy.counts(object)
                && (!object.is_hook() || object.known_kind().is_config());
            for reading in reader.read(&text, &holes, &deployed) {
                let draw = &render.draws()[reading.draw];
                let is_chance = reading.spelling == Spelling::Short
                    && reading.value.as_ref().is_none_or(|it| *it == draw.value);
                let is_elsewhere = (draw.call.is_moment() || reading.spelling == Spelling::Short)
                    && !render.is_near(draw, index);
                let is_zeroed = field.is_name()
                    && reading
                        .value
                        .as_ref()
                        .is_none_or(|it| it.bytes().all(|byte| byte == b'0'));
                if !is_chance && !is_elsewhere && !is_zeroed {
                    votes[reading.draw].add(reading, is_doubtful, matters);
                }
            }
        }
    }
    votes
}

/// `None` where the field is new, or was given a constant for want of an earlier render.
fn deployed_text(object: &Value, field: &Field, old: &Value) -> Option<String> {
    let text = field::text_in_other(object, field, old)?;
    let is_constant = field.metadata_key().is_some() && text.contains(marks::STEADY);
    (!is_constant).then_some(text)
}

impl Votes {
    fn add(&mut self, reading: Reading, is_doubtful: bool, matters: bool) {
        if reading.spelling == Spelling::PrivateKey {
            self.key_is_deployed |= matters;
            if !is_doubtful || self.keys.is_empty() {
                self.keys.extend(reading.value);
            }
            return;
        }
        self.is_deployed |= matters;
        let (Some(value), rank) = (reading.value, (is_doubtful, reading.spelling)) else {
            return;
        };
        if self.rank.is_none_or(|best| rank < best) {
            (self.rank, self.values, self.is_shared) = (Some(rank), BTreeSet::new(), false);
        }
        if self.rank == Some(rank) {
            self.values.insert(value);
            self.is_shared |= reading.is_shared;
        }
    }
}

fn replays(record: &Record, render: &Render) -> bool {
    render
        .draws()
        .iter()
        .filter(|draw| draw.is_recorded())
        .all(|draw| {
            record.draws.get(&draw.key).is_some_and(|entry| {
                entry.value == draw.value
                    && (entry.private_key.is_empty() || entry.private_key == draw.private_key)
            })
        })
}

impl Adopter {
    /// Takes the values that the votes agree on. Gives the draws that have to be told apart first.
    fn count(&mut self, render: &Render, votes: &[Votes]) -> Vec<usize> {
        let is_open = |draw: &Draw| {
            !self.read.contains_key(&draw.key) && !self.losses.contains_key(&draw.key)
        };
        let open: Vec<usize> = (0..votes.len())
            .filter(|position| is_open(&render.draws()[*position]))
            .collect();
        // Moments share a value as a rule, and mostly did when they were deployed.
        let is_mixed_up = |position: &usize| {
            let (draw, votes) = (&render.draws()[*position], &votes[*position]);
            votes.is_shared
                && (votes.values.len() > 1 || !draw.call.is_moment())
                && !self.spread.contains(&draw.key)
        };
        let mut to_spread: Vec<usize> = open.iter().copied().filter(is_mixed_up).collect();
        if to_spread
            .iter()
            .any(|position| render.draws()[*position].call.is_moment())
        {
            to_spread.extend(
                open.iter()
                    .filter(|position| render.draws()[**position].call.is_moment()),
            );
            to_spread.sort_unstable();
            to_spread.dedup();
        }
        self.spread.extend(
            to_spread
                .iter()
                .map(|position| render.draws()[*position].key.clone()),
        );
        for position in open
            .into_iter()
            .filter(|position| to_spread.binary_search(position).is_err())
        {
            let (key, votes) = (render.draws()[position].key.clone(), &votes[position]);
            if votes.values.len() > 1 || votes.keys.len() > 1 {
                self.losses.insert(key, Loss::Ambiguous);
            } else if votes.values.len() + votes.keys.len() > 0 {
                self.read.insert(
                    key,
                    Recovered {
                        value: votes.values.first().cloned(),
                        key: votes.keys.first().cloned(),
                    },
                );
            }
        }
        to_spread
    }

    /// The values for the next reference render.
    fn record(&self, render: &Render, revision: Option<&Revision>) -> Record {
        let mut record = render.replay();
        for (position, draw) in render.draws().iter().enumerate() {
            let Some(entry) = record.draws.get_mut(&draw.key) else {
                continue;
            };
            match (self.read.get(&draw.key), draw.product()) {
                (Some(read), _) => {
                    take_over(entry, draw, read);
                    // The arguments may be draws that are being read back too.
                    entry.arguments.clear();
                }
                (None, Product::Revision) if let Some(revision) = revision => {
                    entry.value = revision.number.to_string()
                }
                (None, Product::Time)
                    if let Some(revision) = revision.filter(|it| it.deployed_at > 0) =>
                {
                    let time = jiff::Timestamp::new(revision.deployed_at, position as i32 + 1);
                    entry.value = time.map_or(draw.value.clone(), |time| time.to_string());
                }
                (None, _) => {}
            }
        }
        record
    }

    /// Drops what was read and does not fit its call. Gives those draws.
    fn verify(&mut self, render: &Render) -> Vec<Key> {
        let mut unknown: HashSet<&str> = HashSet::new();
        let mut misfits = Vec::new();
        for (draw, places) in render.draws().iter().zip(&render.places) {
            let Some(Recovered {
                value: Some(value),
                key,
            }) = self.read.get(&draw.key)
            else {
                if places
                    .iter()
                    .all(|place| place.spelling == Spelling::PrivateKey)
                {
                    unknown.insert(&draw.value);
                }
                continue;
            };
            let is_unknown = |argument: &str| unknown.contains(argument);
            if !verify::fits_its_arguments(
                draw,
                value,
                key.as_deref().unwrap_or_default(),
                is_unknown,
            ) {
                self.read.remove(&draw.key);
                self.losses.insert(draw.key.clone(), Loss::DoesNotFit);
                misfits.push(draw.key.clone());
            }
        }
        misfits
    }

    fn finish(mut self, deploy: &Deploy, render: &Render) -> StartingRecord {
        let mut record = Record {
            texts: render.texts.clone(),
            ..Record::default()
        };
        for ((position, draw), votes) in
            render.draws().iter().enumerate().zip(votes(deploy, render))
        {
            let (mut entry, read) = (render.entry(position), self.read.get(&draw.key));
            let Recovered { value, key } = read.cloned().unwrap_or_default();
            if votes.is_deployed && value.is_none() || votes.key_is_deployed && key.is_none() {
                self.losses
                    .entry(draw.key.clone())
                    .or_insert(Loss::NotFound);
            }
            if let Some(read) = read {
                take_over(&mut entry, draw, read);
            }
            // What was read of a moment may be only the day, or another draw's.
            if value.is_none() || draw.call.is_moment() {
                entry.standing = Standing::StandIn;
            }
            if draw.is_recorded() {
                record.draws.insert(draw.key.clone(), entry);
            }
        }
        StartingRecord {
            record,
            is_adopted: true,
            losses: self.losses,
            ..StartingRecord::default()
        }
    }
}

fn take_over(entry: &mut Entry, draw: &Draw, Recovered { value, key }: &Recovered) {
    if let Some(value) = value {
        entry.value = value.clone();
    }
    entry.private_key = key
        .as_deref()
        .or(draw.given_key())
        .unwrap_or_default()
        .into();
}
