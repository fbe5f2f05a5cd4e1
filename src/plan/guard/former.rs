//! What stood where a secret stands now: in the same field of the same object, or in what a workload sees under the same
//! variable or file.

use std::collections::HashMap;

use serde_json::Value;

use super::sides::{Pair, Sides};
use super::views::{self, Place, Source};
use crate::k8s::compare::lists::counterpart;
use crate::k8s::{Id, config};
use crate::plan::model::answers::Facts;
use crate::replay::SecretField;

pub struct Former {
    /// The object that held it.
    pub holder: Id,
    /// `None` if it is in an object that could not be read.
    pub text: Option<String>,
    /// Whether someone changed it in the cluster.
    pub is_edited: bool,
}

struct Finder<'a> {
    sides: &'a Sides<'a>,
    facts: &'a Facts,
    renamed_secrets: Vec<Pair<'a>>,
}

/// In the order of the fields.
pub fn of_each(fields: &[SecretField], sides: &Sides, facts: &Facts) -> Vec<Vec<Former>> {
    let finder = Finder {
        sides,
        facts,
        renamed_secrets: sides.renamed_secrets(),
    };
    let mut formers = Vec::from_iter(fields.iter().map(|field| finder.by_name(field)));
    finder.add_by_view(fields, &mut formers);
    formers
}

pub fn text_at(object: &Value, key: &str) -> Option<String> {
    let bytes = config::content_at(object, key).filter(|bytes| !bytes.trim_ascii().is_empty())?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

impl Finder<'_> {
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

    fn by_name(&self, field: &SecretField) -> Vec<Former> {
        let id = &field.object;
        if !id.known_kind().is_config() {
            let old = self.sides.deployed(id).or(self.sides.live(id));
            return Vec::from_iter(old.and_then(|old| {
                self.former_scalar(old, counterpart(self.sides.wanted(id), &field.path, old))
            }));
        }
        let mut formers = Vec::from_iter(self.former_key(id, &field.key));
        if !self.sides.before.contains_key(id) {
            for Pair { old, new } in &self.renamed_secrets {
                if self.sides.id(new) == *id {
                    formers.extend(self.former_key(&self.sides.id(old), &field.key));
                }
            }
        }
        formers
    }

    /// What the readers of each field saw in its place, if that came from somewhere else.
    fn add_by_view(&self, fields: &[SecretField], formers: &mut [Vec<Former>]) {
        let positions: HashMap<Source, usize> = fields.iter().map(Source::of).zip(0..).collect();
        for Pair { old, new } in self.sides.workloads() {
            let before = views::of(old, &self.sides.before, self.sides.baseline);
            let after = views::of(new, &self.sides.after, self.sides.baseline);
            for (view, source) in &after {
                let Some(index) = positions.get(source) else {
                    continue;
                };
                let Some(earlier) = views::same(view, &before).filter(|earlier| *earlier != source)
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
                formers[*index].extend(former);
            }
        }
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
}
