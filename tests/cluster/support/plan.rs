//! The JSON report of `becalm plan`.

use serde::Deserialize;

use super::outcome::Outcome;

#[derive(Debug, Deserialize)]
pub struct Plan {
    pub digest: String,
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
