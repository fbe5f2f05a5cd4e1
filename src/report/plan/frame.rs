//! What a plan says around its changes: the heading, what needs attention, and the tally.

use super::values;
use crate::k8s::Id;
use crate::k8s::hook::Operation;
use crate::k8s::kinds::NEVER_DELETED;
use crate::plan::{Action, Change, Decided};
use crate::report::{count, some};
use crate::screen::printable;

/// Something that a reviewer must not miss. It may have several lines.
pub(super) struct Notice {
    pub kind: NoticeKind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NoticeKind {
    Refusal,
    NewValue,
    KeptValue,
    Deletion,
    Warning,
}

impl NoticeKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Refusal => "error",
            Self::NewValue => "new value",
            Self::KeptValue => "kept from now on",
            Self::Deletion => "deleted",
            Self::Warning => "warning",
        }
    }
}

/// `KIND/NAME`, with its namespace if that is not the release's.
pub(super) fn object(id: &Id, plan: &Decided) -> String {
    if id.namespace.is_empty() || id.namespace == plan.release.namespace {
        printable(&id.to_string())
    } else {
        printable(&format!("{id} in {}", id.namespace))
    }
}

pub(super) fn holds_data(id: &Id) -> bool {
    NEVER_DELETED.iter().any(|(_, kind)| *kind == id.kind)
}

/// `Release shop: chart 1.4.0 -> 1.5.0, revision 7 -> 8`.
pub(super) fn heading(plan: &Decided) -> String {
    if plan.is_empty() {
        return headline(plan);
    }
    let (next, latest) = (plan.revision, plan.revision.saturating_sub(1));
    let revisions = match (plan.operation, &plan.manifest.substitution) {
        (Operation::Install, _) => "install".into(),
        (Operation::Uninstall, _) => format!("uninstall of revision {latest}"),
        (Operation::Rollback, Some(restored)) => {
            format!(
                "revision {latest} -> {next}, a rollback to {}",
                restored.revision
            )
        }
        _ => format!("revision {latest} -> {next}"),
    };
    let (old, new) = (&plan.deployed_chart, &plan.manifest.chart);
    let mut parts = Vec::from_iter(chart_versions(plan).map(|it| format!("chart {it}")));
    if old.app != new.app && !old.app.is_empty() && !new.app.is_empty() {
        parts.push(format!("app {} -> {}", old.app, new.app));
    }
    parts.push(revisions);
    printable(&format!(
        "Release {}: {}",
        plan.release.name,
        parts.join(", ")
    ))
}

/// `1.4.0 -> 1.5.0`, or the only one.
pub(super) fn chart_versions(plan: &Decided) -> Option<String> {
    match (
        &plan.deployed_chart.chart[..],
        &plan.manifest.chart.chart[..],
    ) {
        ("", "") => None,
        (only, "") | ("", only) => Some(only.into()),
        (old, new) if old == new => Some(new.into()),
        (old, new) => Some(format!("{old} -> {new}")),
    }
}

/// The whole plan in one sentence.
pub fn headline(plan: &Decided) -> String {
    let name = &plan.release.name;
    if !plan.is_empty() {
        return format!("Release {name}: {}.", tally(plan));
    }
    let mut remarks = Vec::new();
    if plan.deployed_chart.chart != plan.manifest.chart.chart {
        remarks.extend(chart_versions(plan).map(|it| format!("chart {it}")));
    }
    match values::held(plan).len() {
        0 => {}
        kept => remarks.push(format!("{} kept", count(kept, "value"))),
    }
    if remarks.is_empty() {
        return format!("No changes to release {name}.");
    }
    printable(&format!(
        "No changes to release {name} ({}).",
        remarks.join(", ")
    ))
}

/// `1 to create, 16 to update; 1 restart, 0 Job runs`.
pub(super) fn tally(plan: &Decided) -> String {
    let number = |picks: &dyn Fn(&Change) -> bool| {
        plan.changes.iter().filter(|change| picks(change)).count()
    };
    let doing = |action| number(&|change| change.action == action && !change.is_a_version());
    let replaced = number(&|change| change.action == Action::Create && change.is_a_version());
    let deleted = number(&|change| {
        change.action == Action::Delete && !plan.changes.iter().any(|new| new.succeeds(change))
    });
    let mut tallies = Vec::new();
    for (number, words) in [
        (doing(Action::Create), "to create"),
        (doing(Action::Update), "to update"),
        (replaced, "to replace"),
        (doing(Action::Recreate), "to recreate"),
        (deleted, "to delete"),
        (doing(Action::Refused), "refused"),
    ] {
        if number > 0 {
            tallies.push(format!("{number} {words}"));
        }
    }
    match plan.changed_hooks().count() {
        0 => {}
        hooks => tallies.push(format!("{} changed", count(hooks, "hook"))),
    }
    match plan.newly_kept().count() {
        0 => {}
        values => tallies.push(format!("{} to keep", count(values, "value"))),
    }
    if tallies.is_empty() {
        tallies.push("no object changes".into());
    }
    let restarts = count(number(&|change| change.restarts), "restart");
    let mut effects = vec![restarts, count(number(&|change| change.runs), "Job run")];
    match plan.running_hooks().count() {
        0 => {}
        hooks => effects.push(count(hooks, "hook run")),
    }
    match number(&Change::is_unchecked) {
        0 => {}
        unchecked => effects.push(format!("{unchecked} unchecked")),
    }
    let verdict = if plan.refusals.is_empty() {
        ""
    } else {
        "; the plan is refused"
    };
    format!("{}; {}{verdict}", tallies.join(", "), effects.join(", "))
}

/// Comes first, since such a plan shows the chart's changes and not the server's verdict.
pub(super) fn read_only_notice(plan: &Decided) -> Option<String> {
    let unchecked = plan.changes.iter().filter(|change| change.is_forbidden());
    match unchecked.count() {
        0 => None,
        number => Some(format!(
            "These credentials may not write or read {}, so the API server has not checked this plan in full.",
            count(number, "object")
        )),
    }
}

/// The objects that go with no successor, those with data first and then those with pods. Pruning is routine.
pub(super) fn deletions(plan: &Decided) -> Vec<&Change> {
    let mut deleted: Vec<&Change> = plan.changes.iter().collect();
    deleted.retain(|it| it.action == Action::Delete && !it.is_a_version() && !it.is_pruned());
    deleted.sort_by_key(|change| (!holds_data(&change.id), !change.has_pods));
    deleted
}

pub(super) fn notices(plan: &Decided) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut add = |kind, text: String| {
        let lines: Vec<String> = text.lines().map(printable).collect();
        notices.push(Notice {
            kind,
            text: lines.join("\n"),
        });
    };
    for refusal in &plan.refusals {
        add(NoticeKind::Refusal, refusal.to_string());
    }
    if !plan.is_empty() {
        for line in values::new_secrets(plan) {
            add(NoticeKind::NewValue, line);
        }
    }
    for entry in values::newly_kept(plan) {
        add(NoticeKind::KeptValue, entry.line());
    }
    let (with_data, others): (Vec<&Change>, Vec<&Change>) =
        deletions(plan).iter().partition(|it| holds_data(&it.id));
    for change in with_data {
        let text = format!("{}, with all that it holds", object(&change.id, plan));
        add(NoticeKind::Deletion, text);
    }
    if !others.is_empty() {
        let names = others.iter().map(|change| object(&change.id, plan));
        add(NoticeKind::Deletion, some(names));
    }
    for warning in &plan.warnings {
        add(NoticeKind::Warning, warning.to_string());
    }
    notices
}
