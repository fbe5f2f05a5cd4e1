//! `becalm plan`.

use clap::Args;

use super::common::environment::Resolved;
use super::common::{console, targets};
use super::exec::journal::Journal;
use super::syntax::flags;
use super::syntax::global::Global;
use crate::commands::upgrade;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::Decided;
use crate::report::{self, Format};
use crate::variant::clusters::{Needs, are_named};
use crate::variant::worker::{self, Report};

#[derive(Args)]
#[command(after_help = "Exits 1 if an update would be refused.")]
pub struct Arguments {
    /// The release, the chart, and any flags of `helm upgrade`
    #[arg(value_name = "RELEASE CHART", required = true)]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = flags::parse(&["upgrade", "--install"], arguments);
    let format = flags::take_format(&mut line, flags::PLAN_FORMATS)?;
    let has_detailed_code = line.is_on("detailed-exitcode");
    if line.release().is_none() {
        return Err(Diagnostic::new("`becalm plan` takes a release and a chart"));
    }
    if are_named(&line) {
        let own = flags::parse(&["plan"], arguments);
        return targets::report_on_each(global, own, Needs::HelmAndValues, format);
    }
    line.remove(&["detailed-exitcode", "dry-run", "all-targets"]);
    let global = global.absorb(&mut line);
    targets::run_here(format, global.quiet, || {
        let resolved = Resolved::new(global, &mut line)?;
        let journal = Journal::of_command(&line, &resolved);
        let task = resolved.task();
        let (plan, _) = journal.noting_failure(upgrade::plan(&task, line))?;
        journal.note_plan(&plan);
        let are_shown = format != Format::Json && !worker::is_worker() && console::is_one_stream();
        let for_stderr = |messages| targets::texts(if are_shown { &[] } else { messages });
        Ok(Report {
            code: exit_code(&plan, has_detailed_code),
            result: report::plan::headline(&plan),
            text: match format {
                Format::Markdown => report::plan::markdown(&plan, resolved.depth()),
                _ => report::plan::text(&plan, resolved.depth()),
            },
            json: report::plan::json(&plan),
            warnings: for_stderr(&plan.warnings),
            errors: for_stderr(&plan.refusals),
        })
    })
}

fn exit_code(plan: &Decided, is_detailed: bool) -> u8 {
    if !plan.refusals.is_empty() {
        1
    } else if is_detailed && !plan.is_empty() {
        2
    } else {
        0
    }
}
