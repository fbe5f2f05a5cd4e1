//! `becalm plan`.

use clap::Args;

use super::environment::{Resolved, take_format};
use super::{Global, targets};
use crate::commands::targets::{Needs, are_named};
use crate::commands::upgrade;
use crate::commands::worker::Report;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::report;

#[derive(Args)]
#[command(after_help = format!(
    "Among the flags, `--output text|json|markdown` picks the report, and `--detailed-exitcode` exits 2 if there are \
     changes.\n\nExits 1 if an update would be refused.\n\n{}",
    targets::HELP
))]
pub struct Arguments {
    /// The release, the chart, and any flags of `helm upgrade`
    #[arg(
        value_name = "RELEASE CHART [HELM_UPGRADE_FLAGS]",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = CommandLine::parse(
        ["upgrade", "--install"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str)),
    );
    let (format, detailed) = (
        take_format(&mut line, &["text", "json", "markdown"])?,
        line.is_on("detailed-exitcode"),
    );
    line.remove(&["detailed-exitcode", "dry-run"]);
    line.release()
        .ok_or_else(|| Diagnostic::new("`becalm plan` takes a release and a chart"))?;
    if are_named(&line) {
        let own = CommandLine::parse(
            ["plan"]
                .into_iter()
                .chain(arguments.iter().map(String::as_str)),
        );
        return targets::report_on_each(&global, own, Needs::HelmAndValues, format);
    }
    line.remove(&["all-targets"]);
    targets::run_here(
        format,
        global.quiet || line.value("quiet").is_some(),
        || {
            let resolved = Resolved::new(global, &mut line)?;
            let plan = upgrade::plan(&resolved.task(), line)?.plan;
            Ok(Report {
                code: if plan.refusals.is_empty() {
                    2 * u8::from(detailed && !plan.changes.is_empty())
                } else {
                    1
                },
                result: report::plan::headline(&plan),
                text: if format == "markdown" {
                    report::plan::markdown(&plan)
                } else {
                    report::plan::text(&plan)
                },
                json: report::plan::json(&plan),
                warnings: targets::texts(&plan.warnings),
                errors: targets::texts(&plan.refusals),
            })
        },
    )
}
