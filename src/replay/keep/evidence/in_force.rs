//! The cluster says which value is in force, whatever the record has.
//!
//! Someone may have replaced a password in its Secret, as after a leak. A Secret may have been restored before an
//! install, or kept by an uninstall. Its value is then *taken over*: read back, and given to the draw. `--keep-value`
//! asks for the same, and does not hold the value to its call.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::trace::Dependents;
use crate::diagnostic::Result;
use crate::k8s::{Kind, Object};
use crate::replay::adopt::{Reader, Reading, verify};
use crate::replay::deploy::Deploy;
use crate::replay::instrument::Product;
use crate::replay::render::{Field, Filling, Finder, Hole, Render, Spelling, field};

/// The text of each field that depends on a draw, or that `--keep-value` names.
#[derive(Default)]
pub struct InForce(pub BTreeMap<Field, Texts>);

pub struct Texts {
    pub deployed: Option<String>,
    /// From a Secret in the cluster, or from what is remembered of an object that is not. An empty key counts as none.
    pub live: Option<String>,
    /// Whether the object is in the deployed manifest. A hook or a Secret from outside may be out of date.
    pub is_managed: bool,
    /// Whether the live Secret is there, and lacks the key.
    pub is_removed: bool,
    /// Whether `--keep-value` names it.
    pub is_to_be_kept: bool,
}

impl Texts {
    pub fn current(&self) -> Option<&str> {
        self.live.as_deref().or(self.deployed.as_deref())
    }

    /// The live text, if it is not the deployed one.
    fn edited(&self) -> Option<&str> {
        let deployed = self.deployed.as_deref().map(str::trim);
        self.live
            .as_deref()
            .filter(|live| Some(live.trim()) != deployed)
    }
}

/// The object as it is outside the deployed manifest.
pub fn live_object(deploy: &Deploy, object: &Value) -> Result<Option<Value>> {
    let mut live = None;
    if object.known_kind() == Kind::Secret && !object.name().is_empty() {
        live = deploy.live(object).cloned();
        let is_unread = deploy.partner(object).is_none() || object.is_hook() && deploy.runs(object);
        if is_unread {
            match deploy.request.look_up(object) {
                Some(Ok(found)) => live = found.filter(|it| !it.is_terminating()),
                // Helm cannot deploy a Secret that it may not read, and the plan says so.
                Some(Err(failure)) if !failure.is_forbidden() => return Err(failure.into()),
                Some(Err(_)) | None => {}
            }
        }
    }
    let remembered = deploy
        .baseline
        .remembered_as(&deploy.baseline.release.base_id(object))
        .filter(|_| deploy.partner(object).is_none());
    Ok(live.or_else(|| remembered.cloned()))
}

impl InForce {
    pub fn read(deploy: &Deploy, render: &Render, dependents: &Dependents) -> Result<Self> {
        let mut fields: BTreeSet<Field> = dependents.iter().flatten().cloned().collect();
        fields.extend(deploy.fields_to_be_kept(render));
        let (mut all, mut live_objects) = (BTreeMap::new(), HashMap::new());
        for field in fields {
            let object = render.object_of(&field);
            let live = match live_objects.entry(field.object) {
                Occupied(known) => known.into_mut(),
                Vacant(unknown) => unknown.insert(live_object(deploy, object)?),
            };
            let text_in = |other: &Value| {
                field::text_in_other(object, &field, other).filter(|text| !text.is_empty())
            };
            let is_content = field.content_key().is_some() || object.known_kind() != Kind::Secret;
            let live = live.as_ref().filter(|_| is_content);
            let texts = Texts {
                deployed: deploy.partner(object).and_then(text_in),
                live: live.and_then(text_in),
                is_managed: !object.is_hook() && deploy.partner(object).is_some(),
                is_removed: live.is_some_and(|live| text_in(live).is_none()),
                is_to_be_kept: deploy.is_to_be_kept(render, &field),
            };
            all.insert(field, texts);
        }
        Ok(Self(all))
    }
}

/// What stands in the cluster in place of a draw.
pub enum Found {
    Value {
        value: String,
        private_key: String,
    },
    /// Something that cannot be taken over.
    Unusable,
}

/// Reads draws from the texts in force.
pub struct Takeover<'a> {
    render: &'a Render,
    in_force: &'a InForce,
    finder: Finder,
    readings: HashMap<&'a Field, Vec<Reading>>,
}

impl<'a> Takeover<'a> {
    pub fn new(render: &'a Render, in_force: &'a InForce) -> Self {
        Self {
            render,
            in_force,
            finder: Finder::new(render.draws()),
            readings: HashMap::new(),
        }
    }

    /// `None` if the cluster has nothing to say. A draw `is_in_use` if it has a value in the deployed manifest.
    pub fn of(&mut self, position: usize, fields: &'a [Field], is_in_use: bool) -> Option<Found> {
        let (render, in_force) = (self.render, self.in_force);
        let draw = &render.draws()[position];
        let is_asked = fields.iter().any(|field| in_force.0[field].is_to_be_kept);
        let mut speaking: Vec<(&Field, &Texts)> = fields
            .iter()
            .map(|field| (field, &in_force.0[field]))
            .collect();
        speaking.retain(|(_, texts)| {
            is_asked && texts.current().is_some()
                || texts.edited().is_some() && (texts.is_managed || !is_in_use)
        });
        // The last word is with an edit, and with the field that the user has named.
        speaking.sort_by_key(|(_, texts)| (texts.is_to_be_kept, texts.edited().is_some()));
        let (mut value, mut private_key, mut is_gone) = (None, None, false);
        for (field, texts) in speaking {
            let text = texts.current().unwrap_or_default();
            let rendered = field::text_at(render.object_of(field), &field.path).unwrap_or_default();
            if is_asked && draw.product() == Product::Text && rendered == draw.value {
                value = Some(text.to_owned());
                continue;
            }
            let is_still_there =
                text.trim() == rendered.trim() || holds(&self.finder.holes(text), position);
            if is_still_there && is_in_use && !is_asked {
                continue;
            }
            let readings = self.readings(field, &rendered, text);
            let own: Vec<&Reading> = readings.iter().filter(|it| it.draw == position).collect();
            // In a file, the edit may be far from what is computed from the draw.
            let is_unread = own.is_empty() && !text.trim().contains('\n')
                || own.iter().any(|it| it.value.is_none());
            is_gone |= is_unread && !is_still_there && texts.edited().is_some();
            for reading in own.into_iter().filter(|it| it.value.is_some()) {
                match reading.spelling {
                    Spelling::PrivateKey => private_key = reading.value.clone(),
                    _ => value = reading.value.clone(),
                }
            }
        }
        if is_gone || value.is_none() && private_key.is_some() {
            return Some(Found::Unusable);
        }
        let (value, private_key) = (value?, private_key.unwrap_or_default());
        if is_asked || verify::fits_its_arguments(draw, &value, &private_key, |_| false) {
            return Some(Found::Value { value, private_key });
        }
        Some(Found::Unusable)
    }

    fn readings(&mut self, field: &'a Field, rendered: &str, text: &str) -> &[Reading] {
        let reader = Reader {
            draws: self.render.draws(),
            accepts_any_length: true,
        };
        self.readings
            .entry(field)
            .or_insert_with(|| reader.read(rendered, &self.finder.holes(rendered), text))
    }
}

fn holds(holes: &[Hole], draw: usize) -> bool {
    holes.iter().any(|hole| match &hole.filling {
        Filling::Draws(draws, spelling) => {
            draws.contains(&draw) && *spelling != Spelling::Truncated
        }
        Filling::Encoded(_, inner) => holds(inner, draw),
    })
}
