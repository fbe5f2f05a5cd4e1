//! The fields in which two versions of an object differ.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::digest::{Digest, is_unset};
use crate::k8s::compare::{self, Holder, with_plain_content};
use crate::k8s::{Kind, Object, lists, marks};
use crate::secrets::{HIDDEN, Redactor, name_within};
use crate::settings::Settings;
use crate::yaml::path::{Path, Step, entries, items};

/// Metadata that the server keeps.
const SERVER_METADATA: [&str; 6] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "uid",
    "creationTimestamp",
    "namespace",
];

/// Null stands for an absent value. Secrets are hidden in both.
pub struct FieldChange {
    pub path: Path,
    pub before: Value,
    pub after: Value,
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
        &Path::default(),
    );
    comparison.found
}

/// Whether two workloads select the same pods. An unset field and an empty one are the same.
pub fn has_same_selector(one: &Value, other: &Value) -> bool {
    Digest::of_value(&one["spec"]["selector"]) == Digest::of_value(&other["spec"]["selector"])
}

/// The object without what the server, Helm and becalm note on it, and with a Secret's content in one section.
fn essence(object: &Value, settings: &Settings) -> Value {
    let mut essence = with_plain_content(object).into_owned();

    for section in ["labels", "annotations"] {
        for (key, _) in entries(&object.metadata()[section]) {
            if settings.is_noise(compare::Comparison::Plan, key, Holder::Object) {
                essence.remove_metadata(section, key);
            }
        }
    }
    let server_fields = SERVER_METADATA
        .iter()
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
    fn compare(&mut self, before: Side, after: Side, path: &Path) {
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
                self.compare(before.entry(key), after.entry(key), &path.key(key));
            }
        } else if before.is_list_of_mappings() && after.is_list_of_mappings() {
            self.compare_lists(before, after, path);
        } else {
            self.note(before, after, path.clone());
        }
    }

    fn compare_lists(&mut self, before: Side, after: Side, path: &Path) {
        let (old, new, found_so_far) = (before.value, after.value, self.found.len());
        for (index, item) in items(new).enumerate() {
            self.compare(
                before.with(lists::twin(new, index, old)),
                after.with(item),
                &path.then(Step::Index(index)),
            );
        }
        for (index, removed) in items(old)
            .enumerate()
            .filter(|(index, _)| lists::twin(old, *index, new).is_null())
        {
            self.note(
                before.with(removed),
                after.with(&Value::Null),
                path.then(Step::Index(index)),
            );
        }
        let [old_order, new_order]: [Value; 2] =
            [old, new].map(|list| items(list).map(|it| it["name"].clone()).collect());
        if self.found.len() == found_so_far && old_order != new_order {
            self.note(
                before.with(&old_order),
                after.with(&new_order),
                path.clone(),
            );
        }
    }

    fn note(&mut self, before: Side, after: Side, path: Path) {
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
        });
    }
}
