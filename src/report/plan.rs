//! A plan for a terminal, for a program, and for a pull request.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::{count, printable};
use crate::plan::{Action, Change, FieldChange, Plan};

/// The shortest diff of two large files takes quadratic time. After this long, a longer one will do.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

/// A line of a diff, by its first character.
type Line = (char, String);

fn verb(action: Action) -> (char, &'static str) {
    match action {
        Action::Create => ('+', "create"),
        Action::Update => ('~', "update"),
        Action::Delete => ('-', "delete"),
        Action::Recreate => ('!', "recreate"),
        Action::Refused => ('x', "refused"),
    }
}

fn effect(change: &Change) -> &'static str {
    match change {
        Change { restarts: true, .. } => "restarts",
        Change { runs: true, .. } => "runs",
        _ => "",
    }
}

fn object(change: &Change, plan: &Plan) -> String {
    if change.id.namespace == plan.release.namespace {
        change.id.to_string()
    } else {
        format!("{} in {}", change.id, change.id.namespace)
    }
}

pub fn headline(plan: &Plan) -> String {
    let name = &plan.release.name;
    if plan.changes.is_empty() {
        return match plan.held.len() {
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
    let tally = |action| match number(&|change| change.action == action) {
        0 => None,
        number if action == Action::Refused => Some(format!("{number} refused")),
        number => Some(format!("{number} to {}", verb(action).1)),
    };
    let actions = [
        Action::Create,
        Action::Update,
        Action::Recreate,
        Action::Delete,
        Action::Refused,
    ];
    let tallies: Vec<String> = actions.into_iter().filter_map(tally).collect();
    let restarts = count(number(&|change| change.restarts), "restart");
    let runs = count(number(&|change| change.runs), "Job run");
    format!(
        "Release {name}: {}; {restarts}, {runs}.",
        tallies.join(", ")
    )
}

fn field_lines(field: &FieldChange) -> Vec<Line> {
    let spell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) if !text.is_empty() => format!("{}\n", text.trim_end_matches('\n')),
        other => format!("{other}\n"),
    };
    let (before, after) = (spell(&field.before), spell(&field.after));
    let mut lines = vec![(' ', field.path.to_string())];
    if before == after {
        // The difference lies in what is hidden, or in the type or the final line break.
        let brief = |value: &Value| {
            if before.lines().count() > 1 {
                "(a hidden or invisible difference)".into()
            } else {
                value.to_string().replace("\"(hidden)\"", "(hidden)")
            }
        };
        lines.extend([
            ('-', format!("  {}", brief(&field.before))),
            ('+', format!("  {}", brief(&field.after))),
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
        lines.push((sign, format!("  {}", line.value().trim_end_matches('\n'))));
    }
    lines
        .into_iter()
        .map(|(sign, text)| (sign, printable(&text)))
        .collect()
}

/// Hooks and held values, each as a heading and its entries.
fn asides(plan: &Plan) -> impl Iterator<Item = (&'static str, Vec<String>)> {
    let list = |entries: &[(crate::k8s::Id, String)]| {
        entries
            .iter()
            .map(|(id, detail)| printable(&format!("{id}: {detail}")))
            .collect::<Vec<_>>()
    };
    [
        ("Hooks that run", list(&plan.hooks)),
        ("Held", list(&plan.held)),
    ]
    .into_iter()
    .filter(|(_, entries)| !entries.is_empty())
}

/// With colours, which the output stream strips where they are not wanted.
pub fn text(plan: &Plan) -> String {
    let paint = |sign: char, text: String| {
        let style = match sign {
            '+' => AnsiColor::Green.on_default(),
            '-' | 'x' => AnsiColor::Red.on_default(),
            '~' | '!' => AnsiColor::Yellow.on_default(),
            _ => Style::new(),
        };
        format!("{style}{text}{style:#}")
    };
    let mut lines = Vec::new();
    for change in &plan.changes {
        let (sign, verb) = verb(change.action);
        let effect = match effect(change) {
            "" => String::new(),
            effect => format!(" ({effect})"),
        };
        lines.push(paint(
            sign,
            printable(&format!("{sign} {verb} {}{effect}", object(change, plan))),
        ));
        lines.extend(
            change
                .reasons
                .iter()
                .map(|reason| format!("  > {}", printable(reason))),
        );
        lines.extend(
            change
                .fields
                .iter()
                .flat_map(field_lines)
                .map(|(sign, text)| paint(sign, format!("  {sign} {text}"))),
        );
        lines.push(String::new());
    }
    for (heading, entries) in asides(plan).filter(|_| !plan.changes.is_empty()) {
        lines.push(format!("{heading}:\n  {}\n", entries.join("\n  ")));
    }
    lines.push(headline(plan));
    lines.join("\n") + "\n"
}

pub fn json(plan: &Plan) -> Value {
    let field = |field: &FieldChange| json!({"path": field.path.to_string(), "before": field.before, "after": field.after});
    let change = |change: &Change| {
        json!({
            "object": change.id.to_string(),
            "namespace": change.id.namespace,
            "action": change.action,
            "restarts": change.restarts,
            "runs": change.runs,
            "reasons": change.reasons,
            "fields": change.fields.iter().map(field).collect::<Value>(),
        })
    };
    json!({
        "release": plan.release.name,
        "namespace": plan.release.namespace,
        "changes": plan.changes.iter().map(change).collect::<Value>(),
        "hooks": plan.hooks.iter().map(|(id, events)| json!({"object": id.to_string(), "events": events})).collect::<Value>(),
        "held": plan.held.iter().map(|(id, field)| json!({"object": id.to_string(), "field": field})).collect::<Value>(),
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Value>(),
    })
}

/// More backticks than any run in the text, so that nothing in it can close them.
fn fence(text: &str, at_least: usize) -> String {
    "`".repeat(
        text.split(|character| character != '`')
            .map(|run| run.len() + 1)
            .fold(at_least, usize::max),
    )
}

fn code(text: &str) -> String {
    let (fence, text) = (fence(text, 1), printable(text).replace('|', "\\|"));
    if fence.len() > 1 {
        format!("{fence} {text} {fence}")
    } else {
        format!("{fence}{text}{fence}")
    }
}

pub(super) fn block(language: &str, text: &str) -> String {
    format!(
        "{fence}{language}\n{text}\n{fence}\n",
        fence = fence(text, 3)
    )
}

pub fn markdown(plan: &Plan) -> String {
    let mut parts = vec![format!("{}\n", headline(plan))];
    if plan.changes.is_empty() {
        return parts.concat();
    }
    let row = |change: &Change| {
        let reasons: Vec<String> = change.reasons.iter().map(|reason| code(reason)).collect();
        format!(
            "| {} | {} | {} | {} |\n",
            code(&object(change, plan)),
            verb(change.action).1,
            effect(change),
            reasons.join("<br>")
        )
    };
    parts.push(format!(
        "| Object | Action | Effect | Why |\n|---|---|---|---|\n{}",
        plan.changes.iter().map(row).collect::<String>()
    ));
    for change in plan
        .changes
        .iter()
        .filter(|change| !change.fields.is_empty())
    {
        let lines: Vec<String> = change
            .fields
            .iter()
            .flat_map(field_lines)
            .map(|(sign, text)| format!("{sign} {text}"))
            .collect();
        parts.push(format!(
            "{}\n\n{}",
            code(&object(change, plan)),
            block("diff", &lines.join("\n"))
        ));
    }
    let messages = [("Refused", &plan.refusals), ("Warnings", &plan.warnings)]
        .map(|(heading, all)| (heading, all.iter().map(ToString::to_string).collect()));
    for (heading, entries) in messages
        .into_iter()
        .chain(asides(plan))
        .filter(|(_, entries)| !Vec::is_empty(entries))
    {
        parts.push(format!(
            "**{heading}**\n\n{}",
            block("text", &entries.join("\n"))
        ));
    }
    parts.join("\n")
}
