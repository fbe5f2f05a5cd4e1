//! The fields in which two versions of an object differ.

use std::collections::BTreeSet;

use serde_json::Value;

use super::noise::Noise;
use super::pairs;
use super::place::Place;
use super::secret_file::{self, SecretLine};
use crate::digest::{Digest, is_unset};
use crate::k8s::compare::{self, Holder, with_plain_content};
use crate::k8s::{Kind, Object, config, marks};
use crate::secrets::{HIDDEN, Redactor, name_within};
use crate::settings::Settings;
use crate::yaml::path::{Path, Step, entries, items};

/// Null stands for an absent value. Secrets are hidden in both.
pub struct FieldChange {
    pub path: Path,
    pub place: Place,
    pub before: Value,
    pub after: Value,
    pub detail: Detail,
    pub noise: Option<Noise>,
    pub drift: Option<Drift>,
}

pub enum Detail {
    /// `before` and `after` tell all.
    Values,
    /// They are the names of a list's items, whose order changes.
    Order,
    /// They are hidden, and these are the lines that change.
    SecretFile(Vec<SecretLine>),
}

/// Someone has changed the field in the cluster.
pub struct Drift {
    /// `None` if the field was removed, of which the server keeps no note.
    pub manager: Option<String>,
    /// If not, the chart changes it too.
    pub is_put_back: bool,
}

impl Drift {
    pub fn cause(&self) -> String {
        match &self.manager {
            Some(manager) => format!("changed in the cluster by {manager}"),
            None => "removed in the cluster".into(),
        }
    }
}

/// One field, by the positions and by the names of the items on the way to it.
#[derive(Clone, Default)]
struct Location {
    path: Path,
    place: Place,
}

impl Location {
    fn key(&self, key: &str) -> Self {
        Self {
            path: self.path.key(key),
            place: self.place.key(key),
        }
    }

    fn item(&self, item: &Value, index: usize) -> Self {
        Self {
            path: self.path.then(Step::Index(index)),
            place: self.place.item(item, index),
        }
    }
}

pub fn fields(
    before: &Value,
    after: &Value,
    settings: &Settings,
    redactor: &Redactor,
) -> Vec<FieldChange> {
    let (old, new) = (essence(before, settings), essence(after, settings));
    let mut comparison = Comparison {
        redactor,
        is_secret: after.known_kind() == Kind::Secret,
        found: Vec::new(),
    };
    comparison.compare(
        Side {
            name: "",
            value: &old,
        },
        Side {
            name: "",
            value: &new,
        },
        &Location::default(),
    );
    let mut found = comparison.found;
    if after.known_kind() == Kind::Secret {
        for field in &mut found {
            if let [Step::Key(section), Step::Key(key)] = &field.path.0[..]
                && section == "data"
                && let [Some(old), Some(new)] =
                    [before, after].map(|it| config::content_at(it, key))
            {
                let lines = secret_file::changed_lines(&old, &new, redactor);
                if !lines.is_empty() {
                    field.detail = Detail::SecretFile(lines);
                }
            }
        }
    }
    found
}

/// Whether two workloads select the same pods. An unset field and an empty one are the same.
pub fn has_same_selector(one: &Value, other: &Value) -> bool {
    Digest::of_value(&one["spec"]["selector"]) == Digest::of_value(&other["spec"]["selector"])
}

/// The object without what the server, Helm and becalm note on it, and with a Secret's content in one section.
pub(super) fn essence(object: &Value, settings: &Settings) -> Value {
    let mut essence = with_plain_content(object).into_owned();

    for section in ["labels", "annotations"] {
        for (key, _) in entries(&object.metadata()[section]) {
            if settings.is_noise(compare::Comparison::Plan, key, Holder::Object) {
                essence.remove_metadata(section, key);
            }
        }
    }
    let server_fields = marks::SERVER_METADATA
        .into_iter()
        .chain(["namespace"])
        .map(|key| Path::keys(["metadata", key]));
    let generation = Path::keys([
        "spec",
        "jobTemplate",
        "metadata",
        "annotations",
        marks::GENERATION,
    ]);
    // A controller writes the rules of an aggregated role, whatever the chart says.
    let aggregated = object["aggregationRule"]
        .is_object()
        .then(|| Path::keys(["rules"]));
    let others = [
        Path::keys(["status"]),
        Path::keys(["spec", "manualSelector"]),
        generation,
    ];
    for path in server_fields.chain(others).chain(aggregated) {
        if !path.get(object).is_null() {
            path.set(&mut essence, Value::Null);
        }
    }
    essence
}

/// A value and what it goes by, which may differ from one side to the other when a variable is renamed.
#[derive(Clone, Copy)]
struct Side<'a> {
    name: &'a str,
    value: &'a Value,
}

impl<'a> Side<'a> {
    fn entry(self, key: &'a str) -> Self {
        Self {
            name: name_within(self.value, self.name, key),
            value: &self.value[key],
        }
    }

    fn with(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    fn is_mapping(self) -> bool {
        self.value.is_object()
            || self.value.is_null()
                && matches!(self.name, "data" | "labels" | "annotations" | "metadata")
    }

    fn is_list_of_mappings(self) -> bool {
        self.value.is_array() && items(self.value).all(Value::is_object)
    }
}

struct Comparison<'a> {
    redactor: &'a Redactor,
    is_secret: bool,
    found: Vec<FieldChange>,
}

impl Comparison<'_> {
    fn compare(&mut self, before: Side, after: Side, at: &Location) {
        if before.value == after.value
            || is_unset(before.name, before.value) && is_unset(after.name, after.value)
        {
            return;
        }
        if before.is_mapping() && after.is_mapping() {
            let keys: BTreeSet<_> = entries(before.value)
                .chain(entries(after.value))
                .map(|(key, _)| key)
                .collect();
            for key in keys {
                self.compare(before.entry(key), after.entry(key), &at.key(key));
            }
        } else if before.is_list_of_mappings() && after.is_list_of_mappings() {
            self.compare_lists(before, after, at);
        } else {
            self.note(before, after, at.clone(), Detail::Values);
        }
    }

    fn compare_lists(&mut self, before: Side, after: Side, at: &Location) {
        let (Some(old), Some(new)) = (before.value.as_array(), after.value.as_array()) else {
            return;
        };
        let pairs = pairs::pair(after.name, old, new);
        for (index, (item, earlier)) in new.iter().zip(&pairs).enumerate() {
            let earlier = earlier.map_or(&Value::Null, |position| &old[position]);
            self.compare(
                before.with(earlier),
                after.with(item),
                &at.item(item, index),
            );
        }
        for (index, item) in old.iter().enumerate() {
            if !pairs.contains(&Some(index)) {
                let (removed, nothing) = (before.with(item), after.with(&Value::Null));
                self.note(removed, nothing, at.item(item, index), Detail::Values);
            }
        }
        if pairs::is_reordered(&pairs) {
            let [old, new]: [Value; 2] =
                [old, new].map(|list| list.iter().map(|it| it["name"].clone()).collect());
            self.note(
                before.with(&old),
                after.with(&new),
                at.clone(),
                Detail::Order,
            );
        }
    }

    fn note(&mut self, before: Side, after: Side, at: Location, detail: Detail) {
        let Location { path, place } = at;
        let is_secret = self.is_secret && path.outward().last() == Some("data");
        let show = |side: Side| {
            if is_secret && !side.value.is_null() {
                HIDDEN.into()
            } else {
                self.redactor.value(side.name, side.value)
            }
        };
        self.found.push(FieldChange {
            before: show(before),
            after: show(after),
            path,
            place,
            detail,
            noise: None,
            drift: None,
        });
    }
}
