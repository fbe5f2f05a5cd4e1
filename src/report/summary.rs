//! The few lines with which `becalm helm` ends.

use std::collections::BTreeSet;

use super::{count, printable, values};
use crate::k8s::Id;
use crate::k8s::kinds::NEVER_DELETED;
use crate::plan::{Action, Decided, hook_runs};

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

fn holds_data(id: &Id) -> bool {
    NEVER_DELETED.iter().any(|(_, kind)| *kind == id.kind)
}

pub fn lines(plan: &Decided) -> Vec<String> {
    let mut lines = Vec::from_iter(super::plan::read_only_notice(plan));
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
            Action::Delete if holds_data(&change.id) => "is deleted, with all that it holds",
            _ => continue,
        };
        let why = if change.reasons.is_empty() {
            String::new()
        } else {
            format!(": {}", some(change.reasons_in_words()))
        };
        lines.push(format!("{} {what}{why}", change.id));
    }
    // Those that run pods come first, so that they are not among the "more".
    let mut hooks: Vec<&Id> = plan.running_hooks().map(|hook| &hook.id).collect();
    let runs_pods = |id: &&Id| matches!(id.kind.as_str(), "Job" | "Pod");
    hooks.sort_by_key(|id| !runs_pods(id));
    if !hooks.is_empty() {
        let names = hooks.iter().map(ToString::to_string);
        lines.push(format!("hooks that run: {}", some(names)));
    }
    for hook in &plan.on_change_hooks.skipped {
        lines.push(format!(
            "the hook {hook} is skipped: {}",
            hook_runs::SKIPPED
        ));
    }
    if plan.steps.stuck_pods.is_empty()
        && !plan
            .changes
            .iter()
            .any(|change| change.runs || change.restarts)
    {
        lines.push(if hooks.iter().any(runs_pods) {
            "nothing restarts".into()
        } else {
            "nothing restarts and no Job runs".into()
        });
    }
    let unchecked = plan.changes.iter().filter(|change| change.is_unchecked());
    let unchecked: Vec<String> = unchecked.map(|change| change.id.to_string()).collect();
    if !unchecked.is_empty() {
        let number = count(unchecked.len(), "object");
        lines.push(format!(
            "{number} unchecked before the deploy: {}",
            some(unchecked)
        ));
    }
    lines.iter().map(|line| printable(line)).collect()
}
