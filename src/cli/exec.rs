//! `becalm exec`.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::Command;

use clap::Args;

use super::{Global, environment};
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

pub fn run(global: &Global, Arguments { command }: &Arguments) -> Result<u8> {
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
    let absolute = |file: Option<PathBuf>| {
        file.and_then(|file| path::absolute(file).ok())
            .map(OsString::from)
    };
    let list = |names: &[String]| Some(names.join(",").into()).filter(|_| !names.is_empty());
    let options = [
        (
            "BECALM_CONFIG",
            absolute(environment::settings_file(global.config.as_deref()).map(PathBuf::from)),
        ),
        ("BECALM_PREVIOUS", absolute(global.previous.clone())),
        ("BECALM_RERUN", list(&global.rerun)),
        ("BECALM_ROTATE", list(&global.rotate)),
        ("BECALM_RECREATE", list(&global.recreate)),
        ("BECALM_EXPLAIN", global.explain.then(|| "1".into())),
        ("BECALM_QUIET", global.quiet.then(|| "1".into())),
    ];
    child.envs(
        options
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Ok(process::exit_code(
        process::spawn(&mut child, None)?.wait()?.status,
    ))
}
