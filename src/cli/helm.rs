//! `becalm helm`.

use std::os::unix::process::CommandExt;
use std::path::Path;

use clap::Args;

use super::environment::{self, Resolved};
use super::global::Global;
use super::{console, flags, render};
use crate::apply::Outcome;
use crate::commands::{Task, planned, rollback, template, uninstall};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::report;

const UNINSTALL: [&str; 4] = ["uninstall", "delete", "del", "un"];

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
            console::warning(&Diagnostic::new(warning).hint(hint));
        }
        return Err(environment::helm()?.command(arguments).exec()).context("cannot run Helm");
    }
    let resolved = Resolved::new(global, &mut line)?;
    let task = Task {
        is_only_release: !is_shim,
        ..resolved.task()
    };
    // An upgrade reads the release even then.
    let needs_no_cluster =
        subcommand == "install" && line.is_on("dry-run") && line.value("dry-run") != Some("server");
    let outcome = match subcommand.as_str() {
        "install" | "upgrade" if !needs_no_cluster => planned::deploy(&task, line)?,
        "install" | "template" => {
            let previous = match &resolved.global.previous {
                Some(file) => read_previous(file)?,
                None => None,
            };
            let (stream, outcome) = template::run(&task, line, previous.as_deref())?;
            render::write(&[stream])?;
            outcome
        }
        _ if task.requests.expect.is_some() => {
            let error = Diagnostic::new(format!(
                "--expect names a plan, and `helm {subcommand}` has none"
            ));
            return Err(error.detail("Nothing was changed."));
        }
        "rollback" => rollback::run(&task, &line)?,
        _ => uninstall::run(&task, &line)?,
    };
    Ok(conclude(outcome, &resolved))
}

/// Whether becalm does more for this subcommand than to run Helm.
pub fn is_helped(subcommand: &str) -> bool {
    ["install", "upgrade", "template", "rollback"]
        .iter()
        .chain(&UNINSTALL)
        .any(|helped| *helped == subcommand)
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
    if let Some(plan) = &outcome.unexpected {
        console::note(report::plan::text(plan).trim_end());
    }
    if let Some(plan) = &outcome.plan {
        for line in report::summary::lines(plan) {
            progress(&line);
        }
    }
    for pruned in &outcome.pruned {
        progress(&report::prune::line(pruned, false));
    }
    resolved.warn(&outcome.warnings);
    outcome.errors.iter().for_each(console::error);
    outcome.code
}
