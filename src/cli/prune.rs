//! `becalm prune`.

use clap::Args;

use super::environment::{Resolved, take_format};
use super::{Global, targets};
use crate::commands::prune::{self, Manner};
use crate::commands::targets::{Needs, are_named};
use crate::commands::worker::Report;
use crate::diagnostic::{Context, Diagnostic, Result, unknown};
use crate::helm::CommandLine;
use crate::report;

#[derive(Args)]
#[command(after_help = format!("Flags:\n  \
    --dry-run                        Only list what would be deleted\n  \
    --keep N                         Keep N finished Jobs of older generations for each Job or CronJob\n  \
    --cascade background|foreground  How their pods are deleted\n  \
    --output text|json               The report\n\n{}", targets::HELP))]
pub struct Arguments {
    #[arg(
        value_name = "RELEASE [FLAGS]",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let own = CommandLine::parse(
        ["prune"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str)),
    );
    let mut line = own.clone();
    let format = take_format(&mut line, &["text", "json"])?;
    line.allow_only(&[&["dry-run", "keep", "cascade"][..], &targets::FLAGS].concat())?;
    let [release] = own.operands()[..] else {
        return Err(Diagnostic::new("`becalm prune` takes one release"));
    };
    let propagation = match line.value("cascade").unwrap_or("background") {
        "background" => "Background",
        "foreground" => "Foreground",
        other => {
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
        return targets::report_on_each(&global, own, Needs::Helm, format);
    }
    targets::run_here(format, global.quiet, || {
        let Resolved {
            helm, mut options, ..
        } = Resolved::new(global, &mut line)?;
        options.settings.prune.keep = keep.unwrap_or(options.settings.prune.keep);
        let dry_run = line.is_on("dry-run");
        let pruned = prune::run(
            &helm,
            &line,
            release,
            &options.settings,
            Manner {
                propagation,
                dry_run,
            },
        )?;
        let failure = pruned.iter().find(|pruned| pruned.failure.is_some());
        Ok(Report {
            code: u8::from(failure.is_some()),
            result: failure.map_or(report::prune::tally(&pruned, dry_run), |it| {
                report::prune::line(it, dry_run)
            }),
            text: report::prune::text(&pruned, dry_run),
            json: report::prune::json(&pruned, dry_run),
            ..Report::default()
        })
    })
}
