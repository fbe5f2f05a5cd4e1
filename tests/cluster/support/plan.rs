//! The JSON report of `becalm plan`.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::outcome::Outcome;

#[derive(Debug, Deserialize)]
pub struct Plan {
    /// A deploy has none.
    #[serde(deserialize_with = "or_empty")]
    pub digest: String,
    pub changed_hooks: Vec<Value>,
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
pub struct Step {
    pub when: String,
    pub action: String,
    pub object: String,
}

#[derive(Debug, Deserialize)]
pub struct Change {
    pub object: String,
    pub namespace: Option<String>,
    pub action: String,
    pub restarts: bool,
    pub reasons: Vec<String>,
    pub fields: Vec<Field>,
}

#[derive(Debug, Deserialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

fn or_empty<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Plan {
    #[track_caller]
    pub fn of(outcome: &Outcome) -> Self {
        serde_json::from_value(outcome.json()).expect("a plan")
    }

    #[track_caller]
    pub fn change(&self, object: &str) -> &Change {
        let found = self.changes.iter().find(|change| change.object == object);
        found.unwrap_or_else(|| panic!("no change to {object} in {self:#?}"))
    }

    /// Each step as `WHEN ACTION OBJECT`, in order.
    pub fn steps(&self) -> Vec<String> {
        let line = |step: &Step| format!("{} {} {}", step.when, step.action, step.object);
        self.steps.iter().map(line).collect()
    }

    /// The objects, sorted, of the changes that pass the test.
    pub fn objects(&self, test: impl Fn(&Change) -> bool) -> Vec<&str> {
        let mut objects: Vec<&str> = self
            .changes
            .iter()
            .filter(|change| test(change))
            .map(|c| &*c.object)
            .collect();
        objects.sort_unstable();
        objects
    }
}
