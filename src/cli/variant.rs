//! `becalm variant`.

use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::environment::{Resolved, take_format};
use super::{Global, console, targets};
use crate::cluster::Cluster;
use crate::commands::targets::Needs;
use crate::commands::worker::{self, Report};
use crate::commands::{variant, variant_clean};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::Release;
use crate::plan::variant::{Scope, Variant};
use crate::plan::variant_copies::Wish;
use crate::report;

const UP_FLAGS: [&str; 5] = [
    "replicas",
    "workload",
    "service",
    "share-volumes",
    "dry-run",
];
const UP_HELP: &str = "A canary takes a chart after the release, and any flags of `helm upgrade`.\n\nFlags:\n  \
    --replicas N|N%                  How many pods, or what share of the primary's [default: 1]\n  \
    --workload NAME                  Only this Deployment; may be repeated\n  \
    --service                        Add ClusterIP Services for the variant alone\n  \
    --share-volumes                  Copy a Deployment although it writes to a PersistentVolumeClaim\n  \
    --dry-run                        Only print the manifests, with secrets hidden";
const CLEAN_HELP: &str =
    "Flags:\n  --dry-run                        Only list what would be deleted";

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Bring a baseline or a canary up beside the release, or up to date, and wait until it is available
    #[command(after_help = help(UP_HELP))]
    Up {
        variant: Variant,
        #[arg(
            value_name = "RELEASE [CHART] [FLAGS]",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        arguments: Vec<String>,
    },
    /// Show the release's variants, with their images, ready replicas and age
    #[command(after_help = help("Flags:"))]
    List {
        #[arg(
            value_name = "RELEASE [FLAGS]",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        arguments: Vec<String>,
    },
    /// Delete every object of a variant; needs neither the chart nor the release
    #[command(after_help = help(CLEAN_HELP))]
    Clean {
        variant: Variant,
        #[arg(
            value_name = "RELEASE [FLAGS]",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        arguments: Vec<String>,
    },
}

fn help(flags: &str) -> String {
    format!(
        "{flags}\n  --output text|json               The report\n\n{}",
        targets::HELP
    )
}

/// A command line that has been checked.
enum Work {
    Up(Wish),
    List,
    Clean(Variant),
}

pub fn run(global: Global, Arguments { action }: &Arguments) -> Result<u8> {
    let (words, arguments) = match action {
        Action::Up { variant, arguments } => (vec!["variant", "up", variant.name()], arguments),
        Action::List { arguments } => (vec!["variant", "list"], arguments),
        Action::Clean { variant, arguments } => {
            (vec!["variant", "clean", variant.name()], arguments)
        }
    };
    let after = |words: &[&str]| {
        CommandLine::parse(
            words
                .iter()
                .copied()
                .chain(arguments.iter().map(String::as_str)),
        )
    };
    let mut line = after(&["upgrade"]);
    let format = take_format(&mut line, &["text", "json"])?;
    let (needs, flags): (_, &[&str]) = match action {
        Action::Up {
            variant: Variant::Canary,
            ..
        } => (Needs::HelmAndValues, &[]),
        Action::Up { .. } => (Needs::Helm, &UP_FLAGS),
        Action::List { .. } => (Needs::Nothing, &[]),
        Action::Clean { .. } => (Needs::Nothing, &["dry-run"]),
    };
    let takes_chart = needs == Needs::HelmAndValues;
    if !takes_chart {
        line.allow_only(&[flags, &targets::FLAGS].concat())?;
    }
    let release = match (takes_chart, &line.operands()[..]) {
        (true, [release, _]) | (false, [release]) => release_name(release)?,
        (true, _) => {
            return Err(Diagnostic::new(
                "`becalm variant up canary` takes a release and a chart",
            ));
        }
        (false, _) => {
            return Err(Diagnostic::new(format!(
                "`becalm {}` takes one release",
                words.join(" ")
            )));
        }
    };
    let work = match action {
        Action::Up { variant, .. } => Work::Up(take_wish(&mut line, *variant)?),
        Action::List { .. } => Work::List,
        Action::Clean { variant, .. } => Work::Clean(*variant),
    };
    if worker::is_worker() {
        return targets::run_here(format, false, || {
            on_one_cluster(global, line, release, &work)
        });
    }
    let all = targets::run_on_each(&global, after(&words), needs)?;
    console::print(&match work {
        _ if format == "json" => report::json(&all.json()),
        Work::List => report::variant::list_table(&all),
        // The whole output is then YAML.
        Work::Up(_) if line.is_on("dry-run") => all.text("# "),
        _ => all.text(""),
    })?;
    Ok(all.code())
}

/// The name goes into a label selector, where a comma would start another condition.
fn release_name(name: &str) -> Result<String> {
    let is_valid = !name.is_empty()
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    is_valid
        .then(|| name.to_owned())
        .ok_or_else(|| Diagnostic::new(format!("`{name}` is not the name of a release")))
}

fn take_wish(line: &mut CommandLine, variant: Variant) -> Result<Wish> {
    let wish = Wish {
        variant,
        workloads: line
            .values("workload")
            .flat_map(|list| list.split(','))
            .map(String::from)
            .collect(),
        replicas: line.value("replicas").unwrap_or("1").parse()?,
        service: line.is_on("service"),
        share_volumes: line.is_on("share-volumes"),
    };
    line.remove(&["workload", "replicas", "service", "share-volumes"]);
    Ok(wish)
}

fn on_one_cluster(
    global: Global,
    mut line: CommandLine,
    name: String,
    work: &Work,
) -> Result<Report> {
    let dry_run = line.is_on("dry-run");
    let variant = match work {
        Work::Up(wish) => {
            let resolved = Resolved::new(global, &mut line)?;
            // Otherwise Helm, not becalm, would be the one to say that there is no such release.
            line.add("install", "true");
            return Ok(report::variant::up(
                &variant::up(&resolved.task(), line, &name, wish)?,
                wish.variant,
                dry_run,
            ));
        }
        Work::List => None,
        Work::Clean(variant) => Some(*variant),
    };
    let cluster = Cluster::connect(&line)?;
    let scope = Scope {
        release: &Release {
            name,
            namespace: cluster.namespace.clone(),
        },
        variant,
    };
    Ok(match work {
        Work::List => {
            report::variant::list(&variant_clean::list(&cluster, scope)?, Timestamp::now())
        }
        _ => report::variant::clean(&variant_clean::clean(&cluster, scope, dry_run)?, dry_run),
    })
}
