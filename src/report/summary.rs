//! The few lines with which `becalm helm` ends.

use std::collections::BTreeSet;

use super::{count, printable};
use crate::plan::{Action, Plan};

/// More names than this are counted instead of listed.
const LISTED: usize = 4;

fn some(names: impl Iterator<Item = String>) -> String {
    let names: Vec<String> = names.collect();
    let more = Some(names.len().saturating_sub(LISTED))
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    names[..names.len().min(LISTED)].join(", ") + &more.unwrap_or_default()
}

pub fn lines(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    if !plan.held.is_empty() {
        let objects: BTreeSet<String> = plan.held.iter().map(|(id, _)| id.to_string()).collect();
        lines.push(format!(
            "held {} in {}",
            count(plan.held.len(), "value"),
            some(objects.into_iter())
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
            format!(": {}", some(change.reasons.iter().cloned()))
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
    let unchecked = plan.changes.iter().filter(|change| {
        change
            .reasons
            .iter()
            .any(|reason| reason.starts_with("unchecked"))
    });
    let unchecked = some(unchecked.map(|change| change.id.to_string()));
    lines.extend(
        (!unchecked.is_empty()).then(|| format!("unchecked before the deploy: {unchecked}")),
    );
    lines.iter().map(|line| printable(line)).collect()
}
