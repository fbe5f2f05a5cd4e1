//! The memory of the values that have left a release while their data stays. `plan/guard/memory.rs` says when that is.

use serde_json::{Value, json};

use super::format::{Entry, Record, Standing};
use super::memory::Memory;
use super::seal;
use crate::k8s::identity;
use crate::k8s::{Kind, Object, claim, config, owners};
use crate::release::{Baseline, EarlierRender, Release, StoredRecord};

/// Whether an object, as the record names it, is one of these.
fn is_among(named: &str, objects: &[&Value]) -> bool {
    let mut parts = named.rsplit('/');
    let (name, kind) = (parts.next(), parts.nth(1));
    objects
        .iter()
        .any(|object| name == Some(object.base_name()) && kind == Some(object.kind()))
}

fn lands_in(entry: &Entry, objects: &[&Value]) -> bool {
    entry
        .addresses()
        .any(|address| is_among(&address.object, objects))
}

impl Memory {
    /// Its key in a Secret.
    pub const KEY: &str = "memory";

    /// Enough of the release's Secret to ask the cluster for it.
    pub fn secret_of(release: &Release) -> Value {
        identity(
            "Secret",
            &release.namespace,
            &format!("becalm.{}.memory", release.name),
        )
    }

    /// Under `--live` a Secret of the same name is part of the manifest.
    pub fn is_held_by_claims(secret: &Value) -> bool {
        !secret.is_terminating()
            && owners::references(secret).any(|owner| owner.kind() == claim::KIND)
    }

    pub fn of_earlier_render(earlier: &EarlierRender) -> Self {
        let record = match &earlier.record {
            Some(StoredRecord::Json(json)) => Record::from_json(json.to_string().as_bytes()).ok(),
            _ => None,
        };
        Self::new(record.unwrap_or_default(), &earlier.objects, "")
    }

    /// Adds the generated values in `leaving`, and the Secrets that hold any or are `beside` a claim. False if there is
    /// no such thing.
    pub fn add(&mut self, baseline: &Baseline, leaving: &[&Value], beside: &[&Value]) -> bool {
        let mut left = Record::default();
        for revision in &baseline.history.0 {
            let Ok(record) = Record::in_stored_chart(&revision.chart) else {
                continue;
            };
            // What someone has replaced in a Secret is read back from there.
            let mut given = baseline.given_by(revision);
            given.retain(|object| leaving.contains(object) && !is_edited(object, baseline));
            left.draws
                .extend(record.draws.into_iter().filter(|(_, entry)| {
                    lands_in(entry, &given)
                        && !entry.call.is_moment()
                        && entry.standing != Standing::Withdrawn
                }));
            left.texts.extend(record.texts);
        }
        let holds_a_value =
            |secret: &Value| left.draws.values().any(|entry| lands_in(entry, &[secret]));
        let mut secrets = leaving.to_vec();
        secrets.retain(|it| {
            it.known_kind() == Kind::Secret && (beside.contains(it) || holds_a_value(it))
        });
        if secrets.is_empty() && !left.draws.values().any(|entry| lands_in(entry, beside)) {
            return false;
        }
        self.forget(leaving);
        self.objects
            .extend(secrets.into_iter().map(|secret| in_force(secret, baseline)));
        self.record.draws.extend(left.draws);
        self.record.texts.extend(left.texts);
        true
    }

    /// Drops what it has of these objects. False if that is nothing.
    pub fn forget(&mut self, objects: &[&Value]) -> bool {
        let count = self.objects.len() + self.record.draws.len();
        self.objects.retain(|own| {
            !objects
                .iter()
                .any(|it| (it.kind(), it.base_name()) == (own.kind(), own.name()))
        });
        self.record
            .draws
            .retain(|_, entry| !lands_in(entry, objects));
        self.objects.len() + self.record.draws.len() < count
    }
}

fn is_edited(object: &Value, baseline: &Baseline) -> bool {
    let live = baseline
        .live_of(object)
        .filter(|_| object.known_kind() == Kind::Secret);
    live.is_some_and(|live| {
        let mut content = config::content(object).into_iter();
        content.any(|(key, bytes)| config::content_at(live, key).is_some_and(|now| now != bytes))
    })
}

fn in_force(secret: &Value, baseline: &Baseline) -> Value {
    let namespace = baseline.release.id(secret).namespace;
    let mut copy = identity("Secret", &namespace, secret.base_name());
    copy["data"] = json!({});
    for (key, bytes) in config::content(baseline.live_of(secret).unwrap_or(secret)) {
        copy["data"][key] = config::encode_bytes(&bytes).into();
    }
    copy
}

/// The secrets in the record of a printed render, for an install to start from. It has a time and revision of its own.
pub fn secrets_of(earlier: &EarlierRender) -> Option<StoredRecord> {
    let Some(StoredRecord::Sealed(text)) = &earlier.record else {
        return None;
    };
    let mut record = seal::open(text, &earlier.objects).ok()?;
    record.draws.retain(|_, entry| !entry.call.is_moment());
    Some(StoredRecord::Json(record.to_json()))
}

impl Record {
    /// Adds the remembered values of the calls that have none in force.
    pub fn recall(&mut self, remembered: &EarlierRender) {
        let remembered = Memory::of_earlier_render(remembered).record;
        for (key, entry) in remembered.draws {
            let is_in_force = |own: &Entry| {
                own.standing != Standing::Withdrawn && (!own.places.is_empty() || own.has_traces())
            };
            if !self.draws.get(&key).is_some_and(is_in_force) {
                self.draws.insert(key, entry);
            }
        }
        self.texts.extend(remembered.texts);
    }
}
