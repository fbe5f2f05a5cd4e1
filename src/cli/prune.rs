//! `becalm prune`.

use clap::Args;
use kube::api::PropagationPolicy;

use super::common::environment::Resolved;
use super::common::targets;
use super::syntax::flags;
use super::syntax::global::Global;
use crate::apply::prune::Deleting;
use crate::commands::prune;
use crate::diagnostic::{Context, Diagnostic, Result, unknown};
use crate::report;
use crate::variant::clusters::{Needs, are_named};
use crate::variant::worker::Report;

#[derive(Args)]
pub struct Arguments {
    /// The release
    #[arg(value_name = "RELEASE", required = true)]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let own = flags::parse(&["prune"], arguments);
    let mut line = own.clone();
    let format = flags::take_format(&mut line, flags::PLAIN_FORMATS)?;
    flags::allow_only(&line, &flags::prune())?;
    let [release] = own.operands()[..] else {
        return Err(Diagnostic::new("`becalm prune` takes one release"));
    };
    let propagation = match line.value("cascade") {
        None | Some("background") => PropagationPolicy::Background,
        Some("foreground") => PropagationPolicy::Foreground,
        Some(other) => {
            return Err(unknown(
                "--cascade value",
                other,
                ["background", "foreground"],
            ));
        }
    };
    let keep = line
        .value("keep")
        .map(str::parse)
        .transpose()
        .context("--keep takes a number")?;
    if are_named(&line) {
        return targets::report_on_each(global, own, Needs::Helm, format);
    }
    let dry_run = line.is_on("dry-run");
    let deleting = if dry_run {
        Deleting::DryRun
    } else {
        Deleting::With(propagation)
    };
    targets::run_here(format, global.quiet, || {
        let Resolved {
            helm, mut options, ..
        } = Resolved::new(global, &mut line)?;
        if let Some(keep) = keep {
            options.settings.prune.keep = keep;
        }
        let pruned = prune::run(&helm, &line, release, &options.settings, &deleting)?;
        let (code, result) = match pruned.iter().find(|pruned| pruned.failure.is_some()) {
            Some(failed) => (1, report::prune::line(failed, dry_run)),
            None => (0, report::prune::tally(&pruned, dry_run)),
        };
        Ok(Report {
            code,
            result,
            text: report::prune::text(&pruned, dry_run),
            json: report::prune::json(&pruned, dry_run),
            ..Report::default()
        })
    })
}
