//! The commands, and how a command line is parsed into one.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};

use super::global::Global;
use super::scope::Typed;
use super::{flags, help};
use crate::cli::{check, exec, generate, helm, name, plan, prune, render, setup, variant, why};
use crate::variant::Variant;

/// The name of the field in which a command gets its words whole, with the flags among them.
const WORDS: &str = "arguments";

/// A Helm post-renderer and deploy helper: an upgrade changes exactly what you changed
#[derive(Parser)]
#[command(name = "becalm", bin_name = "becalm", version)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[arg(skip)]
    pub typed: Typed,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run any Helm command; a deploy keeps generated values and restarts only what changed
    Helm(helm::Arguments),
    /// Show what `becalm helm upgrade` would change, restart and run
    Plan(plan::Arguments),
    /// Tell what a revision restarted, ran and rotated, and why
    Why(why::Arguments),
    /// Run helmfile, Skaffold or a script with `becalm helm` in place of helm
    Exec(exec::Arguments),
    /// List what in a chart differs from one render to the next; needs no cluster
    Check(check::Arguments),
    /// Print the current name of an object that is named after its content
    Name(name::Arguments),
    /// Delete the older Jobs and config that a release has left behind
    Prune(prune::Arguments),
    /// Run a baseline and a canary beside a release, on one cluster or several
    Variant(variant::Arguments),
    /// Edit manifests as a post-renderer, which becalm also does with no command
    Render(render::Arguments),
    /// Render the chart in this folder for Argo CD, as its config management plugin
    Argocd,
    /// Render a chart for the Terraform module, as the program of its data source
    Terraform,
    /// Register the post-renderer plugin `becalm` with Helm 4
    Setup(setup::Arguments),
    /// Produce shell completions, man pages or the JSON Schema of becalm.yaml
    #[command(subcommand)]
    Generate(generate::Product),
}

fn becalm() -> clap::Command {
    fn with_words_whole(command: clap::Command) -> clap::Command {
        command
            .mut_args(|it| {
                if it.get_id() == WORDS {
                    it.trailing_var_arg(true).allow_hyphen_values(true)
                } else {
                    it
                }
            })
            .mut_subcommands(with_words_whole)
    }
    with_words_whole(Cli::command())
}

/// Every command with all of its flags, for help, completions and man pages.
pub fn documented() -> clap::Command {
    let with_variant = |command: clap::Command| {
        let variant = Arg::new("VARIANT")
            .value_parser(value_parser!(Variant))
            .required(true);
        command
            .arg(variant.index(1))
            .mut_arg(WORDS, |words| words.index(2))
    };
    let action = |action: clap::Command| match action.get_name() {
        "up" => with_variant(action).args(flags::variant_up_canary()),
        "clean" => with_variant(action).args(flags::variant_clean()),
        _ => action.args(flags::variant_list()),
    };
    becalm().mut_subcommands(|command| match command.get_name() {
        "check" => command.args(flags::check()),
        "plan" => command.args(flags::plan()),
        "why" => command.args(flags::why()),
        "name" => command.args(flags::on_one_cluster()),
        "prune" => command.args(flags::prune()),
        "variant" => command.mut_subcommands(action),
        _ => command,
    })
}

/// The same, as `--help` shows it.
pub fn for_help() -> clap::Command {
    help::grouped(documented()).mut_args(|flag| flag.hide_env(true))
}

/// As in clap, a request for help is an error that prints the help.
pub fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    let matches = match with_values_for_switches(becalm()).try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return Err(for_help()
                .try_get_matches_from(arguments)
                .err()
                .unwrap_or(error));
        }
        Err(error) => return Err(error),
    };
    let (mut path, mut innermost) = (vec!["becalm"], &matches);
    while let Some((name, inner)) = innermost.subcommand() {
        path.push(name);
        innermost = inner;
    }
    let words: Vec<String> = match innermost.try_get_many(WORDS) {
        Ok(Some(words)) => words.cloned().collect(),
        _ => Vec::new(),
    };
    let line = flags::parse(&[], &words);
    // What follows `becalm helm` is Helm's, `--help` included.
    if path != ["becalm", "helm"] && line.is_on("help") {
        path.push("--help");
        documented().try_get_matches_from(&path)?;
    }
    let mut leading = Global::flags();
    leading.retain(|flag| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    let typed = Typed {
        command: path[1..].join(" "),
        leading: leading
            .iter()
            .filter_map(Arg::get_long)
            .map(String::from)
            .collect(),
        line,
    };
    Ok(Cli {
        typed,
        ..Cli::from_arg_matches(&matches)?
    })
}

/// Lets each switch be written as in Helm: `--quiet=false`.
fn with_values_for_switches(command: clap::Command) -> clap::Command {
    command
        .mut_args(|flag| match flag.get_action() {
            ArgAction::SetTrue => flag.num_args(0..=1).require_equals(true),
            _ => flag,
        })
        .mut_subcommands(with_values_for_switches)
}

/// Whether a command line that does not parse names a command other than the filter.
pub fn names_helper_command(arguments: &[OsString]) -> bool {
    let becalm = Cli::command();
    arguments
        .iter()
        .skip(1)
        .any(|word| word != "render" && becalm.find_subcommand(word).is_some())
}
