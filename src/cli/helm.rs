//! `becalm helm`.

use std::os::unix::process::CommandExt;
use std::path::Path;

use clap::Args;

use super::common::environment::{self, Resolved};
use super::common::{console, input};
use super::exec::journal::{self, Journal};
use super::exec::review;
use super::syntax::flags;
use super::syntax::global::Global;
use super::syntax::scope::{UNINSTALL, only_renders};
use super::{diff, render};
use crate::apply::{Ending, Outcome};
use crate::commands::template::Values;
use crate::commands::{Consumer, Task, planned, rollback, template, uninstall};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;
use crate::report::plan::summary;
use crate::report::releases::Stage;
use crate::{report, screen};

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Any Helm command line
    #[arg(value_name = "HELM_ARGS")]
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
        if let Some(uninstall) = review::uninstall_after(arguments) {
            journal::note_uninstall_to_come(&uninstall);
        }
        return Err(environment::helm()?.command(arguments).exec()).context("cannot run Helm");
    }
    let mut resolved = Resolved::new(global, &mut line)?;
    if !only_renders(&line) {
        review::Reviewed::take_from(&mut resolved)?;
    }
    if !resolved.global.quiet {
        screen::go_live();
    }
    let task = Task {
        unmatched: journal::unmatched(is_shim),
        ..resolved.task()
    };
    let is_uninstall = UNINSTALL.contains(&subcommand.as_str());
    let journal = Journal::of_command(&line, &resolved);
    if !only_renders(&line) {
        journal.noting_failure(review::require_expected_uninstalls(&task, is_uninstall))?;
    }
    if !is_uninstall {
        return run_one(&task, line, &resolved);
    }
    // As Helm does, it takes the releases in turn and stops at the first that fails.
    for line in journal.noting_failure(uninstall::one_by_one(&task, &line))? {
        let code = run_one(&task, line, &resolved)?;
        if code != 0 {
            return Ok(code);
        }
    }
    Ok(0)
}

fn run_one(task: &Task, line: CommandLine, resolved: &Resolved) -> Result<u8> {
    let journal = Journal::of_command(&line, resolved);
    let stage = stage_of(&line);
    let Helped { outcome, rendered } =
        journal.noting_failure(help(task, line, &resolved.global))?;
    journal.note_outcome(stage, &outcome, rendered.as_ref());
    conclude(outcome, resolved)
}

struct Helped {
    outcome: Outcome,
    /// If the command has only rendered.
    rendered: Option<journal::Render>,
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
                rendered: Some(journal::Render {
                    objects: printed.objects,
                    idle_rotations: printed.idle_rotations,
                }),
            });
        }
        "install" | "upgrade" => planned::deploy(task, line)?,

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
            "{} does not exist, so no value is kept",
            file.display()
        )));
        return Ok(None);
    }
    let text = input::read(Some(file))?;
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

fn conclude(outcome: Outcome, resolved: &Resolved) -> Result<u8> {
    let progress = resolved.task().progress;
    let tell = |lines: Vec<String>| lines.iter().for_each(|line| progress(line));
    let mut errors = &outcome.errors[..];
    match &outcome.ending {
        Ending::Applied(plan) => tell(summary::lines(plan)),
        Ending::Failed(plan) => {
            // The cause comes first.
            std::mem::take(&mut errors).iter().for_each(console::error);
            tell(summary::lines_after_failure(plan));
        }
        Ending::Unexpected(plan) => {
            console::note(report::plan::text(plan, resolved.depth()).trim_end());
        }
        Ending::Previewed(plan) => {
            console::print(&report::plan::text(plan, resolved.depth()))?;
            if !console::is_one_stream() {
                resolved.warn(&plan.warnings);
                plan.refusals.iter().for_each(console::error);
            }
        }
        Ending::NotApplied | Ending::Skipped(_) => {}
    }
    for pruned in &outcome.pruned {
        progress(&report::prune::line(pruned, false));
    }
    resolved.warn(&outcome.warnings);
    errors.iter().for_each(console::error);
    Ok(outcome.code)
}
