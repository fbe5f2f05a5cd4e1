//! `becalm name`.

use clap::Args;

use super::common::{console, environment};
use super::syntax::flags;
use super::syntax::global::Global;
use crate::commands::name;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Args)]
pub struct Arguments {
    /// The release, and the object as the chart names it, such as Job/migrate
    #[arg(value_name = "RELEASE KIND/NAME", required = true)]
    arguments: Vec<String>,
}

pub fn run(global: Global, Arguments { arguments }: &Arguments) -> Result<u8> {
    let mut line = flags::parse(&["name"], arguments);
    global.absorb(&mut line);
    flags::allow_only(&line, &flags::on_one_cluster())?;
    let [release, object] = line.operands()[..] else {
        return Err(Diagnostic::new(
            "`becalm name` takes a release and a KIND/NAME",
        ));
    };
    let name = name::run(&environment::helm()?, &line, release, object)?;
    console::print(&format!("{name}\n"))?;
    Ok(0)
}
