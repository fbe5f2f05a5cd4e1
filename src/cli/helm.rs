//! `becalm helm`.

use std::os::unix::process::CommandExt;
use std::path::Path;

use clap::Args;

use super::environment::{self, Resolved};
use super::{Global, console, render};
use crate::cluster::Cluster;
use crate::commands::{Outcome, rollback, template, uninstall, upgrade};
use crate::diagnostic::{Context, Result};
use crate::helm::CommandLine;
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
    let mut line = CommandLine::parse(arguments);
    let subcommand = line.subcommand().to_owned();
    if !is_helped(&subcommand) || line.is_on("help") || line.operands().is_empty() {
        return Err(environment::helm()?.command(arguments).exec()).context("cannot run Helm");
    }
    let resolved = Resolved::new(global, &mut line)?;
    let task = crate::commands::Task {
        is_only_release: !is_shim,
        ..resolved.task()
    };
    let needs_no_cluster = || {
        line.is_on("dry-run")
            && line.value("dry-run") != Some("server")
            && Cluster::connect(&line).is_err()
    };
    let outcome = match subcommand.as_str() {
        "install" | "upgrade" if !needs_no_cluster() => upgrade::deploy(&task, line)?,
        "install" | "upgrade" | "template" => {
            let previous = resolved
                .global
                .previous
                .as_deref()
                .map(read_previous)
                .transpose()?
                .flatten();
            let (stream, outcome) = template::run(&task, line, previous.as_deref())?;
            render::write(&[stream])?;
            outcome
        }
        "rollback" => rollback::run(&task, &line)?,
        _ => uninstall::run(&task, &line)?,
    };
    Ok(conclude(outcome, &resolved))
}

pub fn is_helped(subcommand: &str) -> bool {
    ["install", "upgrade", "template", "rollback"]
        .iter()
        .chain(&UNINSTALL)
        .any(|helped| *helped == subcommand)
}

/// There is no earlier render before the first.
fn read_previous(file: &Path) -> Result<Option<String>> {
    if !file.exists() {
        console::warning(&crate::diagnostic::Diagnostic::new(format!(
            "{} does not exist, so no value is held",
            file.display()
        )));
        return Ok(None);
    }
    let text = render::read(Some(file))?;
    if text.trim().is_empty() {
        let empty = crate::diagnostic::Diagnostic::new(format!(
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
    let pruned = outcome
        .pruned
        .iter()
        .map(|pruned| report::prune::line(pruned, false));
    outcome
        .plan
        .iter()
        .flat_map(report::summary::lines)
        .chain(pruned)
        .for_each(|line| (resolved.task().progress)(&line));
    resolved.warn(&outcome.warnings);
    outcome.errors.iter().for_each(console::error);
    outcome.code
}
