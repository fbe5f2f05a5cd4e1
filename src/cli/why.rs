//! `becalm why`.

use clap::Args;

use super::common::{console, environment};
use super::syntax::flags;
use super::syntax::global::Global;
use crate::commands::why;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::report::{self, Format};

#[derive(Args)]
pub struct Arguments {
    /// The release
    #[arg(value_name = "RELEASE", required = true)]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = flags::parse(&["why"], arguments);
    global.absorb(&mut line);
    let format = flags::take_format(&mut line, flags::PLAIN_FORMATS)?;
    flags::allow_only(&line, &flags::why())?;
    let [release] = line.operands()[..] else {
        return Err(Diagnostic::new("`becalm why` takes one release"));
    };
    let number = line
        .value("revision")
        .map(str::parse)
        .transpose()
        .context("--revision takes a number")?;
    let (revision, explanation) = why::run(&environment::helm()?, &line, release, number)?;
    console::print(&match format {
        Format::Json => report::json(&report::why::json(release, &revision, &explanation)),
        _ => report::why::text(release, &revision, &explanation),
    })?;
    Ok(0)
}
