//! The command line: one file or folder per command. `syntax/` parses it, and `common/` has what the commands share.

mod argocd;
mod check;
mod common;
mod diff;
mod exec;
mod generate;
mod helm;
mod name;
mod plan;
mod prune;
mod render;
mod setup;
mod syntax;
mod terraform;
mod variant;
mod why;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::{env, panic};

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{SHIM_NAME, relay, tether};
use common::{console, environment, log};
use syntax::grammar::{self, Cli, Command};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let program = arguments.first().cloned().unwrap_or_default();
    let called_as = Path::new(&program).file_name().unwrap_or_default();
    if called_as == tether::NAME {
        tether::serve();
        return ExitCode::SUCCESS;
    }
    // `helm becalm upgrade` is short for `helm becalm helm upgrade`.
    let first_word = arguments.get(1).and_then(|word| word.to_str());
    if called_as == SHIM_NAME
        || first_word.is_some_and(helm::is_helped) && environment::is_helm_plugin()
    {
        arguments.insert(1, "helm".into());
    }
    report_panics_without_their_message();
    log::start();
    ExitCode::from(match grammar::parse(&arguments) {
        Ok(cli) => run(cli, called_as),
        Err(usage) => explain_usage(&usage, &arguments),
    })
}

/// A panic's own message may quote the text that was being worked on.
fn report_panics_without_their_message() {
    panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        console::error(&Diagnostic::new(format!(
            "a bug in becalm stopped it at {place}"
        )));
    }));
}

/// Prints the help, the version, or what is wrong with the command line. Gives the exit status.
fn explain_usage(usage: &clap::Error, arguments: &[OsString]) -> u8 {
    match usage.get(ContextKind::InvalidSubcommand) {
        Some(ContextValue::String(word)) if helm::is_helped(word) => console::error(
            &Diagnostic::new(format!("`{word}` is a command of Helm's, not of becalm's"))
                .hint(format!("run `becalm helm {word}` with the same arguments")),
        ),
        _ => drop(usage.print()),
    }
    if !usage.use_stderr() {
        return 0;
    }
    // An unknown word is a mistyped command, unless manifests come with it: then it is in `--post-renderer-args`.
    let may_be_post_renderer = !grammar::names_helper_command(arguments)
        && (usage.kind() != ErrorKind::InvalidSubcommand || render::is_fed_input());
    if may_be_post_renderer {
        render::poison_output();
    }
    1
}

/// Gives the exit status.
fn run(cli: Cli, called_as: &OsStr) -> u8 {
    let is_filter = matches!(cli.command, None | Some(Command::Render(_)));
    match panic::catch_unwind(panic::AssertUnwindSafe(|| dispatch(cli, called_as))) {
        Ok(Ok(code)) => return code,
        Ok(Err(error)) => console::error(&error),
        // The panic hook has spoken.
        Err(_) => {}
    }
    if is_filter {
        render::poison_output();
    }
    1
}

fn dispatch(
    Cli {
        global,
        command,
        typed,
    }: Cli,
    called_as: &OsStr,
) -> Result<u8> {
    if called_as == relay::NAME {
        return render::relay();
    }
    typed.check(&global)?;
    match command {
        None if io::stdin().is_terminal() => {
            console::print(&grammar::for_help().render_help().ansi().to_string())?;
            Ok(0)
        }
        None => render::run(global, render::Arguments::default()),
        Some(Command::Render(arguments)) => render::run(global, arguments),
        Some(Command::Setup(arguments)) => setup::run(&arguments),
        Some(Command::Generate(product)) => generate::run(&product, grammar::documented()),
        Some(Command::Helm(arguments)) => helm::run(global, &arguments, called_as == SHIM_NAME),
        Some(Command::Exec(arguments)) => exec::run(global, &arguments),
        Some(Command::Argocd) => argocd::run(global),
        Some(Command::Terraform) => terraform::run(global),
        Some(Command::Check(arguments)) => check::run(global, &arguments),
        Some(Command::Plan(arguments)) => plan::run(global, &arguments),
        Some(Command::Why(arguments)) => why::run(global, &arguments),
        Some(Command::Name(arguments)) => name::run(global, &arguments),
        Some(Command::Prune(arguments)) => prune::run(global, &arguments),
        Some(Command::Variant(arguments)) => variant::run(global, &arguments),
    }
}
