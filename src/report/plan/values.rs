//! The values of a plan that stay as deployed, and the generated ones that do not.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::k8s::Id;
use crate::plan::Decided;
use crate::replay::{Generated, Reason};
use crate::report::some;

/// Where a value is, and why it is kept or new. Never the value itself.
pub(super) struct Entry<'a> {
    pub object: &'a Id,
    field: &'a str,
    reason: String,
}

impl<'a> Entry<'a> {
    fn of(generated: &'a Generated) -> Self {
        Self {
            object: &generated.object,
            field: &generated.field,
            reason: generated.reason.to_string(),
        }
    }

    pub fn line(&self) -> String {
        format!("{}: {} ({})", self.object, self.field, self.reason)
    }

    pub fn json(&self) -> Value {
        json!({"object": self.object.to_string(), "field": self.field, "reason": self.reason})
    }
}

pub(super) fn held(plan: &Decided) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for held in &plan.held {
        entries.push(Entry {
            object: &held.object,
            field: &held.field,
            reason: held.reason.to_string(),
        });
    }
    entries.extend(
        plan.generated
            .iter()
            .filter(|value| value.reason.keeps())
            .map(Entry::of),
    );
    entries
}

pub(super) fn newly_kept(plan: &Decided) -> Vec<Entry<'_>> {
    plan.newly_kept().map(Entry::of).collect()
}

pub(super) fn new(plan: &Decided) -> Vec<Entry<'_>> {
    plan.generated
        .iter()
        .filter(|value| !value.reason.keeps())
        .map(Entry::of)
        .collect()
}

/// A new time, stamp or name only follows from another change, and some reasons have a warning already.
fn is_news(reason: &Reason) -> bool {
    let follows = matches!(
        reason,
        Reason::ObjectChanges | Reason::RestartsAlways | Reason::NamesWhatIsReplaced
    );
    !reason.keeps() && !follows && !reason.deserves_warning()
}

/// For each object, the fields in which a new secret takes the place of a deployed one.
pub(super) fn replaced(plan: &Decided) -> BTreeMap<&Id, BTreeSet<String>> {
    let mut fields: BTreeMap<&Id, BTreeSet<String>> = BTreeMap::new();
    for value in plan.generated.iter().filter(|it| is_news(&it.reason)) {
        if value.reason == Reason::Rotated || replaces_one(value, plan) {
            fields
                .entry(&value.object)
                .or_default()
                .insert(value.field.clone());
        }
    }
    fields
}

/// A line for each object and reason.
pub(super) fn new_secrets(plan: &Decided) -> Vec<String> {
    let mut by_object: BTreeMap<&Id, BTreeMap<String, Vec<String>>> = BTreeMap::new();
    for value in plan.generated.iter().filter(|it| is_news(&it.reason)) {
        let by_reason = by_object.entry(&value.object).or_default();
        let reason = if replaces_one(value, plan) {
            format!(", in place of the deployed one: {}", value.reason)
        } else {
            format!(": {}", value.reason)
        };
        let fields = by_reason.entry(reason).or_default();
        if !fields.contains(&value.field) {
            fields.push(value.field.clone());
        }
    }
    let mut lines = Vec::new();
    for (object, by_reason) in by_object {
        for (reason, fields) in by_reason {
            lines.push(format!("{object} at {}{reason}", some(fields)));
        }
    }
    lines
}

fn replaces_one(value: &Generated, plan: &Decided) -> bool {
    let id = value.object.clone().or_in(&plan.release.namespace);
    // A diff has all of a Secret's content under `data`.
    let path = value.field.replacen("stringData", "data", 1);
    let changes = plan.changes.iter().filter(|change| change.id == id);
    changes
        .flat_map(|change| &change.fields)
        .any(|field| !field.before.is_null() && field.path.to_string() == path)
}
