//! `becalm helm template`, where there is no release. An earlier render may stand in for one, or the live objects.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::Value;

use super::Consumer;
use super::Task;
use super::printer::{Printed, Printer};
use super::sources::{file, live, patched};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, chartify};
use crate::k8s::{Object, marks};
use crate::replay;

/// More fields than this are counted instead of named.
const NAMED_FIELDS: usize = 20;

/// Where the generated values come from.
pub enum Values {
    Nowhere,
    /// `--previous`. There is no earlier render before the first.
    File(Option<String>),
    Live,
}

pub fn run(task: &Task, line: CommandLine, source: &Values, consumer: Consumer) -> Result<Printed> {
    if chartify::is_first_render(&line) && chartify::is_for_a_cluster(&line) {
        return patched::run(task, line);
    }
    let baseline = match source {
        Values::Live => return live::run(task, line, consumer),
        Values::File(text) => file::baseline(&line, text.as_deref())?,
        Values::Nowhere => file::baseline(&line, None)?,
    };
    let printer = Printer::new(task, line, consumer)?;
    let line = &printer.line;
    let mut ready = match printer.render(task, &baseline, None)? {
        Continue(ready) => ready,
        Break(outcome) => return Ok(outcome.into()),
    };
    if matches!(source, Values::Nowhere) && !ready.rotating.is_empty() {
        ready.warnings.push(rotation_warning(&ready.rotating, line));
    }
    let record = ready.record.take();
    let mut printed = printer.print(task, ready)?;
    let prints_all = line.subcommand() == "template"
        && line.value("show-only").is_none()
        && line.value("output-dir").is_none();
    if let Some(record) = record
        && prints_all
        && printed.outcome.code == 0
    {
        let mut shown = printed.objects.clone();
        shown.retain(|object| is_printed(object, line));
        printed.stdout.extend(replay::seal(&record, &shown));
    }
    Ok(printed)
}

fn rotation_warning(fields: &[String], line: &CommandLine) -> Diagnostic {
    let mut warning = Diagnostic::new(
        "these generated values are new in every render, as nothing keeps them, and their readers restart with them",
    );
    for field in fields.iter().take(NAMED_FIELDS) {
        warning = warning.detail(field);
    }
    if fields.len() > NAMED_FIELDS {
        warning = warning.detail(format!("and {} more", fields.len() - NAMED_FIELDS));
    }
    if chartify::is_first_render(line) {
        return warning.hint(
            "helmfile named no cluster for this render; `helmfile template` needs --live, and a deploy needs a later helmfile",
        );
    }
    warning.hint("--live keeps them from the cluster, and --previous FILE from an earlier render")
}

fn is_printed(object: &Value, line: &CommandLine) -> bool {
    match object.annotation(marks::HOOK) {
        Some(events) => {
            let is_skipped_test = line.is_on("skip-tests") && events.contains("test");
            !is_skipped_test && !line.is_on("no-hooks")
        }
        None => true,
    }
}
