//! The values of a plan that stay as deployed, and the generated ones that do not.

use serde_json::{Value, json};

use crate::k8s::Id;
use crate::plan::Decided;
use crate::replay::Generated;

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

pub(super) fn new(plan: &Decided) -> Vec<Entry<'_>> {
    plan.generated
        .iter()
        .filter(|value| !value.reason.keeps())
        .map(Entry::of)
        .collect()
}
