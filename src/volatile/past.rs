//! What was deployed, and which deployed object each rendered one follows.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::experiment::Field;
use super::recall;
use crate::k8s::{Id, Object, marks};
use crate::settings::Settings;

/// What was deployed, and what the user asks for.
pub struct Past<'a> {
    /// With hooks, and with names and references as they were before versioning.
    pub objects: Vec<Value>,
    pub namespace: &'a str,
    pub settings: &'a Settings,
    /// Objects, as KIND/NAME, whose values are to be generated anew.
    pub rotate: &'a [String],
    pub is_first_revision: bool,
    pub is_other_chart_version: bool,
    /// The names of the values that the user supplies differently than last time, if that can be known. It is slow.
    pub changed_values: &'a dyn Fn() -> Option<Vec<String>>,
}

impl Past<'_> {
    pub(super) fn id(&self, object: &Value) -> Id {
        object.base_id().or_in(self.namespace)
    }

    /// The deployed version of each object. One whose name moves is found by the fixed part of its name.
    pub(super) fn predecessors(&self, objects: &[Value], fields: &[Field]) -> Vec<Option<&Value>> {
        let key = |object: &Value| (self.id(object), object.is_hook());
        let moving_names = fields
            .iter()
            .filter(|field| field.is_name() && field.moves());
        let moving_names: HashMap<usize, &Field> =
            moving_names.map(|field| (field.object, field)).collect();
        let fixed = objects
            .iter()
            .enumerate()
            .filter(|(index, _)| !moving_names.contains_key(index));
        let fixed: HashSet<_> = fixed.map(|(_, object)| key(object)).collect();
        let by_key: HashMap<_, &Value> = self
            .objects
            .iter()
            .map(|object| (key(object), object))
            .collect();
        let mut strays: Vec<&Value> = self
            .objects
            .iter()
            .filter(|object| !fixed.contains(&key(object)))
            .collect();
        let find = |(index, object): (usize, &Value)| {
            let Some(name) = moving_names.get(&index) else {
                return by_key.get(&key(object)).copied();
            };
            let is_earlier_self = |old: &&Value| {
                let renamed = (
                    Id {
                        name: object.name().into(),
                        ..self.id(old)
                    },
                    old.is_hook(),
                );
                renamed == key(object) && recall::fits(&name.text, &name.holes, old.name())
            };
            strays
                .iter()
                .position(is_earlier_self)
                .map(|position| strays.remove(position))
        };
        objects.iter().enumerate().map(find).collect()
    }

    /// Why nothing in this object may be held.
    pub(super) fn objection(&self, object: &Value) -> Option<String> {
        let id = object.base_id();
        if self
            .rotate
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&id.to_string()))
        {
            return Some(format!("--rotate {id} asks for it"));
        }
        self.settings
            .policy(object)
            .is_ok_and(|policy| policy.ignore)
            .then(|| format!("{id} uses it and is ignored"))
    }

    /// Whether a field of this object may take its deployed value without regard to other places.
    pub(super) fn may_hold_alone(&self, object: &Value) -> bool {
        !object.is_hook() && self.objection(object).is_none()
    }
}

/// A hook that only ran at the install has had its value, and that is the one being held.
pub fn runs_after_install(hook: &Value) -> bool {
    let events = hook
        .annotation(marks::HOOK)
        .into_iter()
        .flat_map(|events| events.split(','));
    events
        .map(str::trim)
        .any(|event| !event.ends_with("-install"))
}
