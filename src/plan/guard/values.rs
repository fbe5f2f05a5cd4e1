//! Refuses a deploy that would replace a password or a key, unless the user or the chart has asked for that.
//!
//! A value is *displaced* if a secret stands where it stood: in the same field of the same object, or in what a workload
//! sees under the same variable or file. Adding a value, or dropping one with nothing in its place, displaces nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::sides::{Pair, Sides};
use super::views::{self, Origin, View};
use super::{displaced, volumes};
use crate::diagnostic::Diagnostic;
use crate::k8s::compare::lists::counterpart;
use crate::k8s::{Id, Kind, Object, claim, config, pod};
use crate::plan::model::answers::Facts;
use crate::plan::model::current::config_id;
use crate::replay::{Making, SecretField, SecretFields, Spot};
use crate::settings::Requests;
use crate::yaml::path::Path;

/// What stood where a secret field stands.
struct Former {
    /// The object that held it.
    holder: Id,
    /// `None` if it is in an object that could not be read.
    text: Option<String>,
    /// Whether someone changed it in the cluster.
    is_edited: bool,
}

/// A value that the deploy would lose.
struct Loss<'a> {
    field: &'a SecretField,
    spot: &'a Spot,
    cause: String,
    /// False if nothing is left to keep.
    can_be_kept: bool,
}

struct Guard<'a> {
    sides: &'a Sides<'a>,
    secrets: &'a SecretFields,
    facts: &'a Facts,
    requests: &'a Requests,
}

pub fn refusal(
    sides: &Sides,
    secrets: &SecretFields,
    facts: &Facts,
    requests: &Requests,
) -> Option<Diagnostic> {
    if secrets.fields.is_empty() {
        return None;
    }
    let guard = Guard {
        sides,
        secrets,
        facts,
        requests,
    };
    let mut formers = guard.formers_by_view();
    let mut losses = Vec::new();
    for (index, field) in secrets.fields.iter().enumerate() {
        let mut all = guard.formers_by_name(field);
        all.extend(formers.remove(&index).unwrap_or_default());
        if all.is_empty() {
            losses.extend(
                guard
                    .moved_and_replaced(field)
                    .or_else(|| guard.over_old_data(field)),
            );
        }
        for former in &all {
            losses.extend(guard.losses(field, former));
        }
    }
    guard.word(&guard.without_repeats_and_consent(losses))
}

/// The config from outside the release that a deployed workload reads. A new secret may be about to take its place.
pub fn outside_config(sides: &Sides, secrets: &SecretFields) -> Vec<Value> {
    let mut spots = secrets.fields.iter().flat_map(|field| &field.spots);
    let mut config = Vec::new();
    if !spots.any(|spot| spot.making == Making::New) {
        return config;
    }
    for Pair { old, new } in sides.workloads() {
        let namespace = sides.id(old).namespace;
        for read in pod::all_reads(old) {
            if !pod::all_reads(new).any(|other| (other.kind, other.name) == (read.kind, read.name))
            {
                config.push(read.identity(&namespace));
            }
        }
    }
    config
}

fn text_at(object: &Value, key: &str) -> Option<String> {
    let bytes = config::content_at(object, key).filter(|bytes| !bytes.trim_ascii().is_empty())?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

impl<'a> Guard<'a> {
    fn wanted(&self, field: &SecretField) -> &'a Value {
        self.sides
            .after
            .get(&field.object)
            .copied()
            .unwrap_or(&Value::Null)
    }

    /// The cluster says what is in force. Where it has nothing, the last deploy does.
    fn former_key(&self, holder: &Id, key: &str) -> Option<Former> {
        let deployed = self
            .sides
            .deployed(holder)
            .and_then(|object| text_at(object, key));
        let live = self
            .sides
            .live(holder)
            .or(self.facts.live_hooks.get(holder));
        let live = live.and_then(|object| text_at(object, key));
        Some(Former {
            holder: holder.clone(),
            is_edited: live
                .as_ref()
                .is_some_and(|live| Some(live.trim()) != deployed.as_deref().map(str::trim)),
            text: Some(live.or(deployed)?),
        })
    }

    fn former_scalar(&self, holder: &Value, value: &Value) -> Option<Former> {
        Some(Former {
            holder: self.sides.id(holder),
            text: Some(scalar(value)?),
            is_edited: false,
        })
    }

    fn formers_by_name(&self, field: &SecretField) -> Vec<Former> {
        let id = &field.object;
        if !id.known_kind().is_config() {
            let old = self.sides.deployed(id).or(self.sides.live(id));
            return Vec::from_iter(old.and_then(|old| {
                self.former_scalar(old, counterpart(self.wanted(field), &field.path, old))
            }));
        }
        let mut formers = Vec::from_iter(self.former_key(id, &field.key));
        if !self.sides.before.contains_key(id) {
            for Pair { old, new } in self.sides.renamed_secrets() {
                if self.sides.id(new) == *id {
                    formers.extend(self.former_key(&self.sides.id(old), &field.key));
                }
            }
        }
        formers
    }

    /// By the position of each secret field: what its readers saw in its place, if that came from somewhere else.
    fn formers_by_view(&self) -> HashMap<usize, Vec<Former>> {
        let mut positions: HashMap<(&Id, Place), usize> = HashMap::new();
        for (index, field) in self.secrets.fields.iter().enumerate() {
            let place = if field.object.known_kind().is_config() {
                Place::Key(field.key.clone())
            } else {
                Place::Path(field.path.clone())
            };
            positions.insert((&field.object, place), index);
        }
        let mut formers: HashMap<usize, Vec<Former>> = HashMap::new();
        for Pair { old, new } in self.sides.workloads() {
            let (before, after) = (
                self.views(old, &self.sides.before),
                self.views(new, &self.sides.after),
            );
            for (view, source) in &after {
                let Some(index) = positions.get(&(&source.object, source.place.clone())) else {
                    continue;
                };
                let Some(earlier) = same_view(view, &before).filter(|earlier| *earlier != source)
                else {
                    continue;
                };
                let former = match &earlier.place {
                    Place::Path(path) => self.former_scalar(old, path.get(old)),
                    Place::Key(key) => self
                        .former_key(&earlier.object, key)
                        .or_else(|| self.unread(&earlier.object)),
                };
                // A variable may be pointed at another key, while its old value stays where it was.
                let former = former.filter(|former| !self.stays(earlier, former));
                formers.entry(*index).or_default().extend(former);
            }
        }
        formers
    }

    fn stays(&self, source: &Source, former: &Former) -> bool {
        match (&source.place, self.sides.after.get(&source.object)) {
            (Place::Key(key), Some(wanted)) => text_at(wanted, key) == former.text,
            _ => false,
        }
    }

    /// Config from outside the release, unless it is known not to exist.
    fn unread(&self, id: &Id) -> Option<Former> {
        let baseline = self.sides.baseline;
        let is_unknown = self.sides.deployed(id).is_none()
            && (!baseline.is_release() || baseline.unreadable.contains_key(id));
        is_unknown.then(|| Former {
            holder: id.clone(),
            text: None,
            is_edited: false,
        })
    }

    fn views(&self, workload: &Value, side: &BTreeMap<Id, &Value>) -> BTreeMap<View, Source> {
        let own = self.sides.id(workload);
        // A workload names versioned config with its suffix.
        let id_of = |kind: Kind, name: &str| {
            let id = config_id(kind, &own.namespace, name);
            let found = side.iter().find(|(base, object)| {
                object.name() == name && (&base.kind, &base.namespace) == (&id.kind, &id.namespace)
            });
            found.map_or(id, |(base, _)| base.clone())
        };
        let keys_of = |kind: Kind, name: &str| {
            let id = id_of(kind, name);
            let object = side.get(&id).copied().or(self.sides.baseline.live.get(&id));
            object.map_or_else(Vec::new, |it| {
                config::content(it).into_keys().map(String::from).collect()
            })
        };
        let mut sources = BTreeMap::new();
        for (view, origin) in views::of(workload, &keys_of) {
            let source = match origin {
                Origin::Key { kind, name, key } => Source {
                    object: id_of(kind, &name),
                    place: Place::Key(key),
                },
                Origin::Literal(path) => Source {
                    object: own.clone(),
                    place: Place::Path(path),
                },
            };
            sources.insert(view, source);
        }
        sources
    }

    fn losses(&self, field: &'a SecretField, former: &Former) -> Vec<Loss<'a>> {
        let loss = |spot, cause| Loss {
            field,
            spot,
            cause,
            can_be_kept: self.secrets.doubt.is_none() && former.holder == field.object,
        };
        let Some(old) = &former.text else {
            let new = field.spots.iter().filter(|spot| spot.making == Making::New);
            return new
                .map(|spot| {
                    loss(
                        spot,
                        format!("its readers had the one in {}", former.holder),
                    )
                })
                .collect();
        };
        // A pin or `becalm/leave` may have put the old text back.
        let wanted = self.wanted(field);
        let last_word = text_at(wanted, &field.key).or_else(|| scalar(field.path.get(wanted)));
        if last_word.is_some_and(|text| text.trim() == old.trim()) {
            return Vec::new();
        }
        let mut losses = Vec::new();
        for spot in field
            .spots
            .iter()
            .filter(|spot| spot.making != Making::Asked)
        {
            if displaced::gains_or_loses_text(spot, field, old) {
                let cause =
                    "its generated part is kept, but the chart changes the text around that";
                losses.push(Loss {
                    can_be_kept: false,
                    ..loss(spot, cause.into())
                });
                continue;
            }
            let displaced = match spot.making {
                Making::Derived | Making::TakenOver if !former.is_edited => None,
                _ => displaced::by(spot, field, old, &self.secrets.earlier),
            };
            if let Some(value) = displaced
                && !self.only_changes_a_list(spot, field, former, value)
            {
                losses.push(loss(spot, self.cause(spot, field, former, value)));
            }
        }
        losses
    }

    /// In a list of users, one's password may come to stand where another's did. Each still has her own.
    fn only_changes_a_list(
        &self,
        spot: &Spot,
        field: &SecretField,
        former: &Former,
        displaced: &str,
    ) -> bool {
        let Some(item) = &spot.item else {
            return false;
        };
        let mut lines = former.text.as_deref().unwrap_or_default().lines();
        let was_its_own = lines.any(|line| line.contains(displaced) && has_word(line, item))
            || has_word(&former.holder.name, item)
                && displaced == former.text.as_deref().unwrap_or_default().trim();
        if was_its_own {
            return false;
        }
        let is_new_item = (has_word(&field.text, item) || has_word(&field.object.name, item))
            && !has_word(former.text.as_deref().unwrap_or_default(), item)
            && !has_word(&former.holder.name, item);
        let is_known = self
            .secrets
            .earlier
            .iter()
            .any(|secret| secret.value == displaced);
        let has_moved = is_known
            && self
                .secrets
                .fields
                .iter()
                .any(|other| other.text.contains(displaced));
        is_new_item || has_moved || spot.making == Making::Kept && is_known
    }

    fn cause(&self, spot: &Spot, field: &SecretField, former: &Former, displaced: &str) -> String {
        if let Some(doubt) = &self.secrets.doubt {
            return format!("no generated value can be kept: {doubt}");
        }
        if former.is_edited && former.holder == field.object {
            return "the one in the cluster is not the one that was deployed, and cannot be taken over".into();
        }
        let Some(call) = &spot.call else {
            return "it is made anew in each render, in a way that cannot be kept".into();
        };
        let earlier = self
            .secrets
            .earlier
            .iter()
            .find(|secret| secret.value == displaced);
        match earlier {
            Some(earlier) if !call.starts_with(&format!("{} ", earlier.call)) => {
                format!(
                    "the chart now calls {call}, where it called {}",
                    earlier.call
                )
            }
            Some(_) => {
                format!("it cannot be told whether the deployed one belongs to the call of {call}")
            }
            None if former.holder != field.object => format!(
                "the chart now calls {call}, in place of the one in {}",
                former.holder
            ),
            None => format!(
                "the chart now calls {call}; the deployed one may have come from a value that is no longer set"
            ),
        }
    }

    /// A call whose field has a new name, and whose value is new too.
    fn moved_and_replaced(&self, field: &'a SecretField) -> Option<Loss<'a>> {
        let is_gone = |value: &String| {
            self.secrets
                .fields
                .iter()
                .all(|other| !other.text.contains(value))
        };
        let spot = field.spots.iter().find(|spot| {
            spot.making == Making::New && spot.earlier_value.as_ref().is_some_and(is_gone)
        })?;
        let cause = format!(
            "the call of {} has made a value that is deployed under another name",
            spot.call.as_ref()?
        );
        Some(Loss {
            field,
            spot,
            cause,
            can_be_kept: false,
        })
    }

    /// A new password for a new workload, whose volume is left from an earlier install.
    fn over_old_data(&self, field: &'a SecretField) -> Option<Loss<'a>> {
        let spot = field
            .spots
            .iter()
            .find(|spot| spot.making == Making::New && !spot.is_certificate)?;
        let claim = self
            .readers(field)
            .into_iter()
            .find_map(|reader| volumes::left_for(reader, self.sides, &self.facts.claims))?;
        let cause = format!(
            "{} is left from an earlier install, whose value is not remembered",
            claim.id()
        );
        Some(Loss {
            field,
            spot,
            cause,
            can_be_kept: false,
        })
    }

    fn readers(&self, field: &SecretField) -> Vec<&'a Value> {
        let wanted = self.wanted(field);
        let reads_it = |workload: &&Value| {
            let mut reads = pod::all_reads(workload);
            self.sides.id(workload) == field.object
                || reads.any(|read| {
                    (read.kind, read.name) == (wanted.known_kind(), wanted.name())
                        && read.covers(&field.key)
                })
        };
        self.sides
            .after
            .values()
            .copied()
            .filter(reads_it)
            .collect()
    }

    /// One answer holds for a secret wherever it stands, so each is named once: where a user would look for it.
    fn without_repeats_and_consent(&self, mut losses: Vec<Loss<'a>>) -> Vec<Loss<'a>> {
        let is_given_up = |field: &SecretField| {
            let (object, key) = (self.wanted(field), Some(field.key.as_str()));
            self.requests.abandons(object, key) || self.requests.rotates(object, key)
        };
        let mut answered = HashSet::new();
        for field in self
            .secrets
            .fields
            .iter()
            .filter(|field| is_given_up(field))
        {
            answered.extend(field.spots.iter().filter_map(|spot| spot.draw));
        }
        losses.sort_by_key(|loss| {
            (
                loss.field.object.known_kind() != Kind::Secret,
                loss.spot.range.len() < loss.field.text.trim().len(),
            )
        });
        let mut named = HashSet::new();
        losses.retain(|loss| {
            // A certificate can be kept only together with its key, so both are named.
            let is_open = match loss.spot.draw {
                Some(draw) if loss.spot.is_certificate => !answered.contains(&draw),
                Some(draw) => answered.insert(draw),
                None => true,
            };
            is_open && !is_given_up(loss.field) && named.insert(name_of(loss.field))
        });
        losses
    }

    fn word(&self, losses: &[Loss]) -> Option<Diagnostic> {
        let (mut refusal, keeps, takes) = match losses {
            [] => return None,
            [only] => (
                Diagnostic::new(self.headline(only)).detail(&only.cause),
                "keeps the deployed one",
                "takes the new one",
            ),
            _ => (
                Diagnostic::new(format!("{} values would be replaced", losses.len())),
                "keeps the deployed ones",
                "takes the new ones",
            ),
        };
        if losses.len() > 1 {
            for loss in losses {
                refusal = refusal
                    .detail(self.headline(loss))
                    .detail(format!("  {}", loss.cause));
            }
        }
        let all: Vec<String> = losses.iter().map(|loss| name_of(loss.field)).collect();
        let keepable: Vec<String> = losses
            .iter()
            .filter(|loss| loss.can_be_kept)
            .map(|loss| name_of(loss.field))
            .collect();
        let mut hint = format!("`--abandon {}` {takes}", all.join(","));
        if keepable.is_empty() {
            hint = format!("set the earlier value in the chart's values, or {hint}");
        } else {
            hint = format!("`--keep-value {}` {keeps}. {hint}", keepable.join(","));
        }
        Some(refusal.nothing_changed().hint(hint))
    }

    fn headline(&self, loss: &Loss) -> String {
        let field = loss.field;
        let headline = format!("{} would get a new {}", field.object, field.key);
        match self
            .readers(field)
            .into_iter()
            .find(|reader| claim::has_any(reader))
        {
            Some(reader) => format!(
                "{headline}, and {} has a volume that may know the old one",
                reader.base_id()
            ),
            None => headline,
        }
    }
}

/// The field that fills a view.
#[derive(PartialEq)]
struct Source {
    object: Id,
    place: Place,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Key(String),
    Path(Path),
}

/// A container may have been renamed with its workload.
fn same_view<'s>(view: &View, before: &'s BTreeMap<View, Source>) -> Option<&'s Source> {
    if before.keys().any(|other| other.container == view.container) {
        return before.get(view);
    }
    before
        .iter()
        .find(|(other, _)| other.name == view.name)
        .map(|(_, source)| source)
}

fn name_of(field: &SecretField) -> String {
    format!("{}:{}", field.object, field.key)
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_word = |it: char| it.is_alphanumeric();
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_a_word) && !text[at + word.len()..].starts_with(is_in_a_word)
    })
}
