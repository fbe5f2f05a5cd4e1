//! `becalm helm`.

use std::os::unix::process::CommandExt;
use std::path::Path;

use clap::Args;
use serde_json::Value;

use super::environment::{self, Resolved};
use super::global::Global;
use super::journal::{self, Journal};
use super::scope::{UNINSTALL, only_renders};
use super::{console, diff, flags, render};
use crate::apply::{Ending, Outcome};
use crate::commands::template::Values;
use crate::commands::{Consumer, Task, planned, rollback, template, uninstall};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;
use crate::report::releases::Stage;
use crate::{report, screen};

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Any Helm command line
    #[arg(
        value_name = "HELM_ARGS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments, is_shim: bool) -> Result<u8> {
    if let Some(diff) = diff::recognize(arguments)? {
        return diff.run(global, is_shim);
    }
    let mut line = flags::parse(&[], arguments);
    let subcommand = line.subcommand().to_owned();
    if !is_helped(&subcommand) || line.is_on("help") || line.operands().is_empty() {
        if let Some(word) = line.hidden_deploy() {
            let warning = format!(
                "`helm {subcommand} ... {word}` goes ahead without becalm, so generated values may rotate"
            );
            let hint = format!(
                "put `{word}` first; of the plugins that wrap Helm, becalm knows only `secrets`"
            );
            journal::warn_of_plugin(&line, &Diagnostic::new(warning).hint(hint));
        }
        return Err(environment::helm()?.command(arguments).exec()).context("cannot run Helm");
    }
    let resolved = Resolved::new(global, &mut line)?;
    if !resolved.global.quiet {
        screen::go_live();
    }
    let task = Task {
        unmatched: journal::unmatched(is_shim),
        ..resolved.task()
    };
    let journal = Journal::of_command(&line, &resolved);
    let stage = stage_of(&line);
    let Helped { outcome, rendered } =
        journal.noting_failure(help(&task, line, &resolved.global))?;
    journal.note_outcome(stage, &outcome, rendered.as_deref());
    Ok(conclude(outcome, &resolved))
}

struct Helped {
    outcome: Outcome,
    /// The objects, if the command has only rendered them.
    rendered: Option<Vec<Value>>,
}

fn help(task: &Task, line: CommandLine, global: &Global) -> Result<Helped> {
    let is_template = line.subcommand() == "template";
    let outcome = match line.subcommand() {
        _ if only_renders(&line) => {
            let printed =
                template::run(task, line, &source(global, is_template)?, Consumer::Unknown)?;
            render::write(&[printed.stdout])?;
            return Ok(Helped {
                outcome: printed.outcome,
                rendered: Some(printed.objects),
            });
        }
        "install" | "upgrade" => planned::deploy(task, line)?,
        other if task.requests.expect.is_some() => {
            let error = Diagnostic::new(format!(
                "--expect names a plan, and `helm {other}` has none"
            ));
            return Err(error.nothing_changed());
        }
        "rollback" => rollback::run(task, &line)?,
        _ => uninstall::run(task, &line)?,
    };
    Ok(Helped {
        outcome,
        rendered: None,
    })
}

/// What the command will have done if it succeeds.
fn stage_of(line: &CommandLine) -> Stage {
    match line.subcommand() {
        _ if only_renders(line) => Stage::Rendered,
        _ if line.is_on("dry-run") => Stage::Planned,
        "install" | "upgrade" => Stage::Deployed,
        "rollback" => Stage::RolledBack,
        _ => Stage::Uninstalled,
    }
}

/// Whether becalm does more for this subcommand than to run Helm.
pub fn is_helped(subcommand: &str) -> bool {
    ["install", "upgrade", "template", "rollback"]
        .iter()
        .chain(&UNINSTALL)
        .any(|helped| *helped == subcommand)
}

fn source(global: &Global, is_template: bool) -> Result<Values> {
    match (&global.previous, global.live && is_template) {
        (Some(_), true) => Err(Diagnostic::new(
            "--live and --previous both say where values come from",
        )
        .hint("use one of them")),
        (Some(file), false) => read_previous(file).map(Values::File),
        (None, true) => Ok(Values::Live),
        (None, false) => Ok(Values::Nowhere),
    }
}

/// There is no earlier render before the first.
fn read_previous(file: &Path) -> Result<Option<String>> {
    if !file.exists() {
        console::warning(&Diagnostic::new(format!(
            "{} does not exist, so no value is held",
            file.display()
        )));
        return Ok(None);
    }
    let text = render::read(Some(file))?;
    if text.trim().is_empty() {
        let empty = Diagnostic::new(format!(
            "{} is empty, so every generated value would be new",
            file.display()
        ));
        return Err(empty.hint(
            "a shell empties the file that it redirects to before becalm starts: write to another file, then rename it",
        ));
    }
    Ok(Some(text))
}

fn conclude(outcome: Outcome, resolved: &Resolved) -> u8 {
    let progress = resolved.task().progress;
    let summarise = |plan| {
        for line in report::summary::lines(plan) {
            progress(&line);
        }
    };
    match &outcome.ending {
        Ending::Applied(plan) => summarise(plan),
        Ending::Failed(plan) => {
            progress("the deploy failed, and may not have got to all of this:");
            summarise(plan);
        }
        Ending::Unexpected(plan) => console::note(report::plan::text(plan).trim_end()),
        Ending::NotApplied | Ending::Skipped => {}
    }
    for pruned in &outcome.pruned {
        progress(&report::prune::line(pruned, false));
    }
    resolved.warn(&outcome.warnings);
    outcome.errors.iter().for_each(console::error);
    outcome.code
}
