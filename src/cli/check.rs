//! `becalm check`.

use clap::Args;

use super::environment::{Resolved, take_format};
use super::{Global, console};
use crate::commands::check;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::report;

#[derive(Args)]
#[command(
    after_help = "Among the flags, `--output text|json|config` picks the report. `config` is a becalm.yaml that \
                        steadies the chart under the plain filter.\n\nExits 1 if there are findings."
)]
pub struct Arguments {
    /// The chart, and any flags of `helm template`
    #[arg(
        value_name = "CHART [HELM_TEMPLATE_FLAGS]",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = CommandLine::parse(
        ["template"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str)),
    );
    let format = take_format(&mut line, &["text", "json", "config"])?;
    let findings = check::run(&Resolved::new(global, &mut line)?.task(), line)?;
    console::print(&match format {
        "json" => report::json(&report::check::json(&findings)),
        "config" => report::check::config(&findings),
        _ => report::check::text(&findings),
    })?;
    Ok(u8::from(!findings.is_empty()))
}
