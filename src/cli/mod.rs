//! The command line: one file per command.

mod check;
mod console;
mod environment;
mod exec;
mod generate;
mod helm;
mod plan;
mod prune;
mod render;
mod setup;
mod targets;
mod variant;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, panic};

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{SHIM_NAME, relay};

/// A Helm post-renderer and deploy helper: an upgrade changes exactly what you changed.
///
/// With no command, becalm filters the manifests on stdin to stdout, as `helm --post-renderer becalm` needs.
#[derive(Parser)]
#[command(name = "becalm", bin_name = "becalm", version)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

/// Skaffold passes no arguments, so each of these has a variable too.
#[derive(Args, Clone, Default)]
struct Global {
    /// The settings file [default: ./becalm.yaml, if there is one]
    #[arg(long, value_name = "FILE", env = "BECALM_CONFIG", value_parser = any_path)]
    config: Option<PathBuf>,
    /// Print each change and its reason to stderr
    #[arg(long, env = "BECALM_EXPLAIN", value_parser = clap::builder::FalseyValueParser::new())]
    explain: bool,
    /// Print no warnings, progress or summary
    #[arg(long, short, env = "BECALM_QUIET", value_parser = clap::builder::FalseyValueParser::new())]
    quiet: bool,
    /// Run this Job again although it has not changed
    #[arg(long, value_name = "JOB", env = "BECALM_RERUN", value_delimiter = ',')]
    rerun: Vec<String>,
    /// Take this object's generated values from the new render
    #[arg(
        long,
        value_name = "KIND/NAME",
        env = "BECALM_ROTATE",
        value_delimiter = ','
    )]
    rotate: Vec<String>,
    /// Delete and create this object if its update is refused
    #[arg(
        long,
        value_name = "KIND/NAME",
        env = "BECALM_RECREATE",
        value_delimiter = ','
    )]
    recreate: Vec<String>,
    /// For `helm template`: hold volatile values from this earlier render
    #[arg(long, value_name = "FILE", env = "BECALM_PREVIOUS", value_parser = any_path)]
    previous: Option<PathBuf>,
}

/// Unlike clap's own parser this takes an empty variable, which stands for an unset one.
fn any_path(text: &str) -> std::result::Result<PathBuf, std::convert::Infallible> {
    Ok(text.into())
}

#[derive(Subcommand)]
enum Command {
    /// Filter manifests, as becalm does with no command
    Render(render::Arguments),
    /// Register the post-renderer plugin `becalm` with Helm 4
    Setup(setup::Arguments),
    /// Produce shell completions, man pages or the JSON Schema of becalm.yaml
    #[command(subcommand)]
    Generate(generate::Product),
    /// Run Helm, with the helper around install, upgrade, rollback, uninstall and template
    Helm(helm::Arguments),
    /// Run Skaffold, helmfile or a script with that helm first on PATH
    Exec(exec::Arguments),
    /// List what in a chart differs from one render to the next; needs no cluster
    Check(check::Arguments),
    /// Show what `becalm helm upgrade` would change, restart and run
    Plan(plan::Arguments),
    /// Delete the older generations that a release has left behind
    Prune(prune::Arguments),
    /// Run a baseline and a canary beside a release, on one cluster or several
    Variant(variant::Arguments),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let called_as = arguments
        .first()
        .and_then(|program| Path::new(program).file_name())
        .map(ToOwned::to_owned)
        .unwrap_or_default();
    let is_shim = called_as == SHIM_NAME;
    // `helm becalm upgrade` is short for `helm becalm helm upgrade`.
    let is_helped = arguments
        .get(1)
        .and_then(|word| word.to_str())
        .is_some_and(helm::is_helped);
    if is_shim || is_helped && environment::is_helm_plugin() {
        arguments.insert(1, "helm".into());
    }
    let parsed = Cli::try_parse_from(&arguments);
    let is_filter = match &parsed {
        Ok(cli) => matches!(cli.command, None | Some(Command::Render(_))),
        Err(_) => !arguments
            .iter()
            .skip(1)
            .any(|word| word != "render" && Cli::command().find_subcommand(word).is_some()),
    };
    // A panic's own message may quote the text that was being worked on.
    panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        console::error(&Diagnostic::new(format!(
            "a bug in becalm stopped it at {place}"
        )));
    }));
    let code = match parsed {
        Err(usage) => {
            let _ = usage.print();
            Some(0).filter(|_| !usage.use_stderr())
        }
        Ok(cli) => {
            let run = || {
                if called_as == relay::NAME {
                    render::relay()
                } else {
                    dispatch(cli, is_shim)
                }
            };
            panic::catch_unwind(panic::AssertUnwindSafe(run))
                .ok()
                .and_then(|result| result.inspect_err(console::error).ok())
        }
    };
    if code.is_none() && is_filter && !io::stdout().is_terminal() {
        let _ = render::write(&[render::POISON]);
    }
    ExitCode::from(code.unwrap_or(1))
}

/// Gives the exit status.
fn dispatch(Cli { global, command }: Cli, is_shim: bool) -> Result<u8> {
    match command {
        None if io::stdin().is_terminal() => {
            console::print(&Cli::command().render_long_help().ansi().to_string()).map(|()| 0)
        }
        None => render::run(global, render::Arguments::default()),
        Some(Command::Render(arguments)) => render::run(global, arguments),
        Some(Command::Setup(arguments)) => setup::run(&arguments),
        Some(Command::Generate(product)) => generate::run(&product, Cli::command()),
        Some(Command::Helm(arguments)) => helm::run(global, &arguments, is_shim),
        Some(Command::Exec(arguments)) => exec::run(&global, &arguments),
        Some(Command::Check(arguments)) => check::run(global, &arguments),
        Some(Command::Plan(arguments)) => plan::run(global, &arguments),
        Some(Command::Prune(arguments)) => prune::run(global, &arguments),
        Some(Command::Variant(arguments)) => variant::run(global, &arguments),
    }
}
