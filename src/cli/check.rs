//! `becalm check`.

use clap::Args;

use super::common::console;
use super::common::environment::Resolved;
use super::syntax::flags;
use super::syntax::global::Global;
use crate::commands::check;
use crate::diagnostic::Result;
use crate::report::{self, Format};

#[derive(Args)]
#[command(
    after_help = "`--output config` prints a becalm.yaml under which the post-renderer restarts as little as it can.\n\n\
                  Exits 1 if there are findings."
)]
pub struct Arguments {
    /// The chart, and any flags of `helm template`
    #[arg(value_name = "CHART", required = true)]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = flags::parse(&["template"], arguments);
    let format = flags::take_format(&mut line, flags::CHECK_FORMATS)?;
    let findings = check::run(&Resolved::new(global, &mut line)?.task(), line)?;
    console::print(&match format {
        Format::Json => report::json(&report::check::json(&findings)),
        Format::Config => report::check::config(&findings),
        _ => report::check::text(&findings),
    })?;
    Ok(u8::from(!findings.is_empty()))
}
