//! `becalm variant`.

use clap::{Args, Subcommand, ValueEnum};
use jiff::Timestamp;

use super::common::environment::Resolved;
use super::common::{console, targets};
use super::syntax::flags;
use super::syntax::global::Global;
use crate::cluster::Cluster;
use crate::commands;
use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::helm::CommandLine;
use crate::release::Release;
use crate::report::{self, Format};
use crate::variant::clusters::Needs;
use crate::variant::copies::VariantSpec;
use crate::variant::worker::{self, Report};
use crate::variant::{Variant, VariantSet, clean};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Bring a baseline or a canary up beside the release, or up to date, and wait until it is available
    Up {
        /// The release. A canary takes a chart after it, and any flags of `helm upgrade`
        #[arg(value_name = "RELEASE [CHART]", required = true)]
        arguments: Vec<String>,
    },
    /// Show the release's variants, with their images, ready replicas and age
    List {
        /// The release
        #[arg(value_name = "RELEASE", required = true)]
        arguments: Vec<String>,
    },
    /// Delete every object of a variant; needs neither the chart nor the release
    Clean {
        /// The release
        #[arg(value_name = "RELEASE", required = true)]
        arguments: Vec<String>,
    },
}

/// A command line that has been checked.
enum Work {
    Up(VariantSpec),
    List,
    Clean(Variant),
}

pub fn run(global: Global, Arguments { action }: &Arguments) -> Result<u8> {
    let (Action::Up { arguments } | Action::List { arguments } | Action::Clean { arguments }) =
        action;
    let own = flags::parse(&["variant", action.name()], arguments);
    // It becomes a `helm upgrade`, which a canary hands to Helm.
    let mut line = flags::parse(&[], arguments);
    let work = match action {
        Action::Up { .. } => {
            let variant = take_variant(&mut line)?;
            if variant == Variant::Baseline {
                flags::allow_only(&line, &flags::variant_up_baseline())?;
            }
            Work::Up(take_spec(&mut line, variant)?)
        }
        Action::List { .. } => {
            line = flags::parse(&["upgrade"], arguments);
            flags::allow_only(&line, &flags::variant_list())?;
            Work::List
        }
        Action::Clean { .. } => {
            let variant = take_variant(&mut line)?;
            flags::allow_only(&line, &flags::variant_clean())?;
            Work::Clean(variant)
        }
    };
    let format = flags::take_format(&mut line, flags::PLAIN_FORMATS)?;
    let release = match (work.needs(), &line.operands()[..]) {
        (Needs::HelmAndValues, [release, _]) | (Needs::Helm | Needs::Nothing, [release]) => {
            release.to_string()
        }
        _ => return Err(Diagnostic::new(work.usage())),
    };
    if !Release::is_valid_name(&release) {
        return Err(Diagnostic::new(format!(
            "`{release}` is not the name of a release"
        )));
    }
    if worker::is_worker() {
        return targets::run_here(format, false, || {
            on_one_cluster(global, line, release, &work)
        });
    }
    let all = targets::run_on_each(global, own, work.needs())?;
    console::print(&match work {
        _ if format == Format::Json => report::json(&all.json()),
        Work::List => report::variant::list_table(&all),
        // The whole output is then YAML.
        Work::Up(_) if line.is_on("dry-run") => all.text("# "),
        _ => all.text(""),
    })?;
    Ok(all.code())
}

impl Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Up { .. } => "up",
            Self::List { .. } => "list",
            Self::Clean { .. } => "clean",
        }
    }
}

impl Work {
    fn needs(&self) -> Needs {
        match self {
            Self::Up(spec) if spec.variant == Variant::Canary => Needs::HelmAndValues,
            Self::Up(_) => Needs::Helm,
            Self::List | Self::Clean(_) => Needs::Nothing,
        }
    }

    fn usage(&self) -> String {
        match self {
            Self::Up(spec) if spec.variant == Variant::Canary => {
                "`becalm variant up canary` takes a release and a chart".into()
            }
            Self::Up(_) => "`becalm variant up baseline` takes one release".into(),
            Self::List => "`becalm variant list` takes one release".into(),
            Self::Clean(variant) => format!("`becalm variant clean {variant}` takes one release"),
        }
    }
}

/// Gives the first word, and puts `upgrade` in its place.
fn take_variant(line: &mut CommandLine) -> Result<Variant> {
    let Ok(variant) = Variant::from_str(line.subcommand(), false) else {
        let known = Variant::value_variants()
            .iter()
            .map(|variant| variant.name());
        return Err(unknown("variant", line.subcommand(), known));
    };
    line.set_subcommand("upgrade");
    Ok(variant)
}

fn take_spec(line: &mut CommandLine, variant: Variant) -> Result<VariantSpec> {
    let spec = VariantSpec {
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
    Ok(spec)
}

fn on_one_cluster(
    global: Global,
    mut line: CommandLine,
    name: String,
    work: &Work,
) -> Result<Report> {
    let dry_run = line.is_on("dry-run");
    let variant = match work {
        Work::Up(spec) => {
            let resolved = Resolved::new(global, &mut line)?;
            // Otherwise Helm, not becalm, would be the one to say that there is no such release.
            line.add("install", "true");
            return Ok(report::variant::up(
                &commands::variant::up(&resolved.task(), line, &name, spec)?,
                spec.variant,
                dry_run,
            ));
        }
        Work::List => None,
        Work::Clean(variant) => Some(*variant),
    };
    let cluster = Cluster::connect(&line)?;
    let set = VariantSet {
        release: &Release {
            name,
            namespace: cluster.namespace.clone(),
        },
        variant,
    };
    Ok(match work {
        Work::List => report::variant::list(&clean::list(&cluster, set)?, Timestamp::now()),
        _ => report::variant::clean(&clean::clean(&cluster, set, dry_run)?, dry_run),
    })
}
