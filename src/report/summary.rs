//! The few lines with which `becalm helm` ends.

use std::collections::BTreeSet;

use super::{count, printable, values};
use crate::plan::{Action, Plan};

/// More names than this are counted instead of listed, to keep to one line.
const LISTED: usize = 4;

/// `a, b, c, d and 2 more`.
fn some(names: impl IntoIterator<Item = String>) -> String {
    let names: Vec<String> = names.into_iter().collect();
    if names.len() <= LISTED {
        return names.join(", ");
    }
    format!(
        "{} and {} more",
        names[..LISTED].join(", "),
        names.len() - LISTED
    )
}

pub fn lines(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    let held = values::held(plan);
    if !held.is_empty() {
        let objects: BTreeSet<String> = held.iter().map(|entry| entry.object.to_string()).collect();
        lines.push(format!(
            "held {} in {}",
            count(held.len(), "value"),
            some(objects)
        ));
    }
    for change in &plan.changes {
        let what = match change.action {
            _ if change.runs => "runs",
            Action::Recreate => "is recreated",
            _ if change.restarts => "restarts",
            _ => continue,
        };
        let why = if change.reasons.is_empty() {
            String::new()
        } else {
            format!(": {}", some(change.reasons_in_words()))
        };
        lines.push(format!("{} {what}{why}", change.id));
    }
    if !plan
        .changes
        .iter()
        .any(|change| change.runs || change.restarts)
    {
        lines.push("nothing restarts and no Job runs".into());
    }
    let unchecked = plan.changes.iter().filter(|change| change.is_unchecked());
    let unchecked = some(unchecked.map(|change| change.id.to_string()));
    if !unchecked.is_empty() {
        lines.push(format!("unchecked before the deploy: {unchecked}"));
    }
    lines.iter().map(|line| printable(line)).collect()
}
