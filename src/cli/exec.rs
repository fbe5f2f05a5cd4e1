//! `becalm exec`.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path};
use std::process::Command;

use clap::Args;

use super::environment;
use super::global::Global;
use crate::diagnostic::{Context, Result};
use crate::helm::{self, process};

#[derive(Args)]
pub struct Arguments {
    /// The program and its arguments
    #[arg(
        value_name = "COMMAND",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    command: Vec<OsString>,
}

pub fn run(global: Global, Arguments { command }: &Arguments) -> Result<u8> {
    // A mistake should show now, and not in the middle of the tool's work.
    environment::options(global.config.as_deref())?;
    environment::helm()?;
    process::forward_signals()?;
    let shim = helm::shim()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(
        [shim.path().to_owned()]
            .into_iter()
            .chain(env::split_paths(&inherited)),
    )
    .context("cannot extend PATH")?;
    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).env("PATH", path);
    // Tools run Helm in other folders.
    let absolute = |file: Option<&Path>| path::absolute(file?).ok();
    let global = Global {
        config: absolute(environment::settings_file(global.config.as_deref())),
        previous: absolute(global.previous.as_deref()),
        ..global
    };
    child.envs(global.variables());
    Ok(process::exit_code(
        process::spawn(&mut child, None)?.wait()?.status,
    ))
}
