//! A plan for a terminal, for a program, and for a pull request.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::markdown::{block, code};
use super::steps::{self, When};
use super::values::{self, Entry};
use super::{count, printable};
use crate::diagnostic::Diagnostic;
use crate::k8s::Id;
use crate::k8s::hook::Event;
use crate::plan::{Action, Change, Decided, FieldChange, Hook, HookChange};
use crate::secrets::HIDDEN;

/// The shortest diff of two large files takes quadratic time. After this long, a longer one will do.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

/// A line of a diff.
struct Line {
    sign: char,
    text: String,
}

impl Line {
    fn new(sign: char, text: &str) -> Self {
        Self {
            sign,
            text: printable(text),
        }
    }
}

/// What is done to an object, as in `+ create`.
#[derive(Clone, Copy)]
struct Verb {
    sign: char,
    word: &'static str,
}

/// What follows the changes.
struct Section {
    heading: &'static str,
    lines: Vec<String>,
}

fn verb(action: Action) -> Verb {
    let verb = |sign, word| Verb { sign, word };
    match action {
        Action::Create => verb('+', "create"),
        Action::Update => verb('~', "update"),
        Action::Delete => verb('-', "delete"),
        Action::Recreate => verb('!', "recreate"),
        Action::Refused => verb('x', "refused"),
    }
}

fn effect(change: &Change) -> Option<&'static str> {
    if change.restarts {
        Some("restarts")
    } else if change.runs {
        Some("runs")
    } else {
        None
    }
}

fn object(id: &Id, plan: &Decided) -> String {
    if id.namespace == plan.release.namespace {
        id.to_string()
    } else {
        format!("{id} in {}", id.namespace)
    }
}

pub fn headline(plan: &Decided) -> String {
    let name = &plan.release.name;
    if plan.is_empty() {
        return match values::held(plan).len() {
            0 => format!("No changes to release {name}."),
            held => format!(
                "No changes to release {name} ({} held).",
                count(held, "volatile value")
            ),
        };
    }
    let number = |picks: &dyn Fn(&Change) -> bool| {
        plan.changes.iter().filter(|change| picks(change)).count()
    };
    let mut tallies = Vec::new();
    for action in [
        Action::Create,
        Action::Update,
        Action::Recreate,
        Action::Delete,
        Action::Refused,
    ] {
        match number(&|change| change.action == action) {
            0 => {}
            number if action == Action::Refused => tallies.push(format!("{number} refused")),
            number => tallies.push(format!("{number} to {}", verb(action).word)),
        }
    }
    match plan.changed_hooks().count() {
        0 => {}
        hooks => tallies.push(format!("{} changed", count(hooks, "hook"))),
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
    format!(
        "Release {name}: {}; {}.",
        tallies.join(", "),
        effects.join(", ")
    )
}

fn field_lines(field: &FieldChange) -> Vec<Line> {
    let spell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) if !text.is_empty() => format!("{}\n", text.trim_end_matches('\n')),
        other => format!("{other}\n"),
    };
    let (before, after) = (spell(&field.before), spell(&field.after));
    let mut lines = vec![Line::new(' ', &field.path.to_string())];
    if before == after {
        // The difference lies in what is hidden, or in the type or the final line break.
        let brief = |value: &Value| {
            if before.lines().count() > 1 {
                "(a hidden or invisible difference)".into()
            } else {
                value.to_string().replace(&format!("\"{HIDDEN}\""), HIDDEN)
            }
        };
        lines.extend([
            Line::new('-', &format!("  {}", brief(&field.before))),
            Line::new('+', &format!("  {}", brief(&field.after))),
        ]);
    }
    for line in TextDiff::configure()
        .timeout(DIFF_PATIENCE)
        .diff_lines(&before, &after)
        .iter_all_changes()
    {
        let sign = match line.tag() {
            ChangeTag::Equal => continue,
            ChangeTag::Insert => '+',
            ChangeTag::Delete => '-',
        };
        lines.push(Line::new(
            sign,
            &format!("  {}", line.value().trim_end_matches('\n')),
        ));
    }
    lines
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

fn hook_verb(hook: &Hook) -> Verb {
    let verb = |sign, word| Verb { sign, word };
    match hook.change {
        HookChange::New => verb('+', "add hook"),
        HookChange::Removed => verb('-', "remove hook"),
        HookChange::Changed | HookChange::Unchanged => verb('~', "change hook"),
    }
}

/// One changed object or hook, as the text and the Markdown show it.
struct Item<'a> {
    verb: Verb,
    object: String,
    effect: Option<&'static str>,
    reasons: Vec<String>,
    fields: &'a [FieldChange],
}

fn items(plan: &Decided) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    for change in &plan.changes {
        items.push(Item {
            verb: verb(change.action),
            object: object(&change.id, plan),
            effect: effect(change),
            reasons: change.reasons_in_words(),
            fields: &change.fields,
        });
    }
    for hook in plan.changed_hooks() {
        items.push(Item {
            verb: hook_verb(hook),
            object: object(&hook.id, plan),
            effect: (!hook.events.is_empty()).then_some("runs"),
            reasons: Vec::new(),
            fields: &hook.fields,
        });
    }
    items
}

fn event_list(events: &[Event]) -> String {
    let names: Vec<String> = events.iter().map(ToString::to_string).collect();
    names.join(", ")
}

fn sections(plan: &Decided) -> Vec<Section> {
    let steps = steps::describe(plan);
    let steps_at = |when| {
        let due = steps.iter().filter(|step| step.when == when);
        due.map(|step| printable(&step.description)).collect()
    };
    let lines = |entries: Vec<Entry>| {
        entries
            .iter()
            .map(|entry| printable(&entry.line()))
            .collect()
    };
    let hooks = plan
        .running_hooks()
        .map(|hook| printable(&format!("{}: {}", hook.id, event_list(&hook.events))));
    let skipped = plan
        .on_change_hooks
        .skipped
        .iter()
        .map(|hook| printable(&hook.to_string()));
    let section = |heading, lines| Section { heading, lines };
    let hooks = section("Hooks that run", hooks.collect());
    let mut sections = if plan.is_empty() && !plan.steps.precede_helm() {
        // The headline counts the held values, and JSON has the rest.
        vec![hooks]
    } else {
        vec![
            section("Steps before Helm applies", steps_at(When::Before)),
            section("Steps afterwards", steps_at(When::After)),
            hooks,
            section("Hooks that are skipped", skipped.collect()),
            section("Held", lines(values::held(plan))),
            section("New values", lines(values::new(plan))),
        ]
    };
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// With colours, which the output stream strips where they are not wanted.
pub fn text(plan: &Decided) -> String {
    let paint = |sign: char, text: String| {
        let style = match sign {
            '+' => AnsiColor::Green.on_default(),
            '-' | 'x' => AnsiColor::Red.on_default(),
            '~' | '!' => AnsiColor::Yellow.on_default(),
            _ => Style::new(),
        };
        format!("{style}{text}{style:#}")
    };
    let mut lines = Vec::from_iter(read_only_notice(plan).map(|notice| notice + "\n"));
    for change in items(plan) {
        let Verb { sign, word } = change.verb;
        let mut heading = format!("{sign} {word} {}", change.object);
        if let Some(effect) = change.effect {
            heading += &format!(" ({effect})");
        }
        lines.push(paint(sign, printable(&heading)));
        for reason in change.reasons {
            lines.push(format!("  > {}", printable(&reason)));
        }
        for Line { sign, text } in change.fields.iter().flat_map(field_lines) {
            lines.push(paint(sign, format!("  {sign} {text}")));
        }
        lines.push(String::new());
    }
    for Section {
        heading,
        lines: entries,
    } in sections(plan)
    {
        lines.push(format!("{heading}:\n  {}\n", entries.join("\n  ")));
    }
    lines.push(headline(plan));
    lines.extend(plan.digest().map(|digest| format!("Digest: {digest}")));
    lines.join("\n") + "\n"
}

pub fn json(plan: &Decided) -> Value {
    let field = |field: &FieldChange| json!({"path": field.path.to_string(), "before": field.before, "after": field.after});
    let change = |change: &Change| {
        json!({
            "object": change.id.to_string(),
            "namespace": change.id.namespace,
            "action": change.action,
            "restarts": change.restarts,
            "runs": change.runs,
            "reasons": change.reasons_in_words(),
            "fields": change.fields.iter().map(field).collect::<Value>(),
        })
    };
    let hook = |hook: &Hook| {
        json!({
            "object": hook.id.to_string(),
            "events": event_list(&hook.events),
            "change": hook.change,
            "fields": hook.fields.iter().map(field).collect::<Value>(),
        })
    };
    json!({
        "release": plan.release.name,
        "namespace": plan.release.namespace,
        "changes": plan.changes.iter().map(change).collect::<Value>(),
        "digest": plan.digest(),
        "unchecked": plan.changes.iter().filter(|change| change.is_unchecked()).count(),
        "hooks": plan.running_hooks().map(hook).collect::<Value>(),
        "changed_hooks": plan.changed_hooks().map(hook).collect::<Value>(),
        "steps": steps::describe(plan).iter().map(|step| step.json()).collect::<Value>(),
        "held": values::held(plan).iter().map(Entry::json).collect::<Value>(),
        "generated": values::new(plan).iter().map(Entry::json).collect::<Value>(),
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Value>(),
    })
}

pub fn markdown(plan: &Decided) -> String {
    let mut parts = Vec::from_iter(read_only_notice(plan).map(|notice| format!("**{notice}**\n")));
    parts.push(format!("{}\n", headline(plan)));
    let items = items(plan);
    let row = |item: &Item| {
        let reasons: Vec<String> = item.reasons.iter().map(|reason| code(reason)).collect();
        format!(
            "| {} | {} | {} | {} |\n",
            code(&item.object),
            item.verb.word,
            item.effect.unwrap_or_default(),
            reasons.join("<br>")
        )
    };
    if !items.is_empty() {
        let rows: String = items.iter().map(row).collect();
        parts.push(format!(
            "| Object | Action | Effect | Why |\n|---|---|---|---|\n{rows}"
        ));
    }
    for change in items.iter().filter(|item| !item.fields.is_empty()) {
        let lines: Vec<String> = change
            .fields
            .iter()
            .flat_map(field_lines)
            .map(|Line { sign, text }| format!("{sign} {text}"))
            .collect();
        parts.push(format!(
            "{}\n\n{}",
            code(&change.object),
            block("diff", &lines.join("\n"))
        ));
    }
    let messages = |heading, all: &[Diagnostic]| Section {
        heading,
        lines: all.iter().map(ToString::to_string).collect(),
    };
    let first = [
        messages("Refused", &plan.refusals),
        messages("Warnings", &plan.warnings),
    ];
    for Section { heading, lines } in first.into_iter().chain(sections(plan)) {
        if !lines.is_empty() {
            parts.push(format!(
                "**{heading}**\n\n{}",
                block("text", &lines.join("\n"))
            ));
        }
    }
    parts.extend(
        plan.digest()
            .map(|digest| format!("Digest: {}\n", code(&digest))),
    );
    parts.join("\n")
}
