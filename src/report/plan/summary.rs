//! The few lines with which `becalm helm` ends.

use std::collections::BTreeSet;

use super::frame::{self, holds_data};
use super::{causes, values};
use crate::k8s::hook::Operation;
use crate::plan::{Action, Change, Decided, Hook, hook_runs};
use crate::report::count;
use crate::screen::printable;

/// With `becalm: ` before it, a line has at most 100 columns.
const WIDTH: usize = 92;
/// A change to one of these starts or stops pods, although it restarts none.
const POD_COUNTS: [&str; 4] = ["replicas", "parallelism", "suspend", "paused"];

/// After a success.
pub fn lines(plan: &Decided) -> Vec<String> {
    let mut lines = effects(plan);
    lines.extend(assurance(plan).map(String::from));
    let held = values::held(plan);
    if !held.is_empty() {
        let objects: BTreeSet<String> = held.iter().map(|entry| entry.object.to_string()).collect();
        let start = format!("kept {} in", count(held.len(), "value"));
        lines.push(with_some(&start, objects));
    }
    lines.iter().flat_map(|line| wrapped(line)).collect()
}

/// After a failure, which leaves nothing to be assured of.
pub fn lines_after_failure(plan: &Decided) -> Vec<String> {
    let mut lines = effects(plan);
    if !lines.is_empty() {
        lines.insert(
            0,
            "the deploy failed, and may not have got to all of this:".into(),
        );
    }
    lines.iter().flat_map(|line| wrapped(line)).collect()
}

fn effects(plan: &Decided) -> Vec<String> {
    let mut lines = Vec::from_iter(frame::read_only_notice(plan));
    for (object, fields) in values::replaced(plan) {
        lines.push(with_some(&format!("{object} gets a new value:"), fields));
    }
    lines.extend(plan.changes.iter().filter_map(effect));

    let mut created: Vec<&Change> = plan.changes.iter().collect();
    created.retain(|it| it.action == Action::Create && !it.is_a_version() && !it.runs);
    created.sort_by_key(|change| !change.has_pods);
    let mut deleted = frame::deletions(plan);
    // Each of these has a line of its own.
    deleted.retain(|change| !holds_data(&change.id) && !change.has_pods);
    for change in frame::deletions(plan) {
        if holds_data(&change.id) {
            lines.push(format!("{} is deleted, with all that it holds", change.id));
        } else if change.has_pods {
            lines.push(with_some(
                &format!("{} is deleted:", change.id),
                causes::circumstances(change),
            ));
        }
    }
    for (start, changes) in [("deleted:", deleted), ("created:", created)] {
        if !changes.is_empty() {
            lines.push(with_some(start, changes.iter().map(|it| it.id.to_string())));
        }
    }

    // Those with pods come first, so that they are not among the "more".
    let mut hooks: Vec<&Hook> = plan.running_hooks().collect();
    hooks.sort_by_key(|hook| !hook.has_pods());
    if !hooks.is_empty() {
        lines.push(with_some(
            "hooks that run:",
            hooks.iter().map(|it| it.id.to_string()),
        ));
    }
    for hook in &plan.on_change_hooks.skipped {
        lines.push(format!(
            "the hook {hook} is skipped: {}",
            hook_runs::SKIPPED
        ));
    }
    let unchecked = plan.changes.iter().filter(|change| change.is_unchecked());
    let unchecked: Vec<String> = unchecked.map(|change| change.id.to_string()).collect();
    if !unchecked.is_empty() {
        let start = format!(
            "{} unchecked before the deploy:",
            count(unchecked.len(), "object")
        );
        lines.push(with_some(&start, unchecked));
    }
    lines
}

/// For an object that stays.
fn effect(change: &Change) -> Option<String> {
    let (what, causes) = match change.action {
        _ if change.runs => ("runs", causes::alone(change)),
        Action::Recreate => ("is recreated", causes::alone(change)),
        _ if change.restarts => ("restarts", causes::alone(change)),
        Action::Update => ("changes its pods", pod_counts(change)),
        _ => return None,
    };
    if causes.is_empty() && change.action == Action::Update && !change.restarts {
        return None;
    }
    Some(with_some(&format!("{} {what}:", change.id), causes))
}

/// Such as `replicas 1 -> 3`.
fn pod_counts(change: &Change) -> Vec<String> {
    let mut found = Vec::new();
    for field in &change.fields {
        if let [key, "spec"] = Vec::from_iter(field.path.outward())[..]
            && POD_COUNTS.contains(&key)
        {
            found.push(format!("{key} {} -> {}", field.before, field.after));
        }
    }
    found
}

/// Only for a deploy that neither starts nor stops any pod of the release.
fn assurance(plan: &Decided) -> Option<&'static str> {
    let moves_pods = |change: &Change| {
        let comes_or_goes = change.action != Action::Update && !change.is_pruned();
        change.runs
            || change.restarts
            || change.has_pods && comes_or_goes
            || !pod_counts(change).is_empty()
    };
    if !plan.steps.stuck_pods.is_empty()
        || plan.changes.iter().any(moves_pods)
        || plan.operation == Operation::Uninstall
    {
        None
    } else if plan.running_hooks().any(Hook::has_pods) {
        Some("no pod starts or stops but those of the hooks")
    } else {
        Some("nothing restarts and no Job runs")
    }
}

/// `start`, the first item, as many others as fit the line, and the number of the rest.
fn with_some(start: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    let with = |shown: usize| match items.len() - shown {
        0 => format!("{start} {}", items.join(", ")),
        more => format!("{start} {} and {more} more", items[..shown].join(", ")),
    };
    if items.is_empty() {
        return start.trim_end_matches(':').into();
    }
    let fitting = (2..=items.len().min(WIDTH)).rfind(|shown| with(*shown).len() <= WIDTH);
    with(fitting.unwrap_or(1))
}

/// A line that is too long goes on below: after its colon, so that a cause stays in one piece, or else at a space.
fn wrapped(line: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = printable(line);
    while rest.len() > WIDTH {
        let head = &rest[..rest.floor_char_boundary(WIDTH + 1)];
        let colon = head
            .find(": ")
            .filter(|_| lines.is_empty())
            .map(|at| at + 1);
        let space = head.rfind(' ').filter(|at| !head[..*at].trim().is_empty());
        let Some(at) = colon.or(space) else {
            break;
        };
        lines.push(rest[..at].to_owned());
        rest = format!("  {}", &rest[at + 1..]);
    }
    lines.push(rest);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_is_counted_and_the_first_cause_is_never_cut() {
        let names = (0..30).map(|number| format!("ConfigMap/part-{number}"));
        assert_eq!(
            with_some("created:", names),
            "created: ConfigMap/part-0, ConfigMap/part-1, ConfigMap/part-2, ConfigMap/part-3 and 26 more"
        );
        let cause = format!("image {}:1 -> {0}:2", "é".repeat(18));
        assert_eq!(
            wrapped(&with_some("Deployment/web restarts:", [cause.clone()])),
            ["Deployment/web restarts:".into(), format!("  {cause}")]
        );
        assert_eq!(wrapped(&"x".repeat(200)).len(), 1);
    }
}
