//! `becalm` and `becalm render`: the filter, also as a KRM function.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Args;

use super::common::input::read;
use super::common::{console, environment};
use super::syntax::global::Global;
use crate::diagnostic::{Context, Result};
use crate::filter::ResourceList;
use crate::filter::render;
use crate::helm::{UNDER_HELPER, relay};
use crate::k8s::manifest;
use crate::settings::Options;

/// What stdout gets on any failure. Skaffold ignores the exit status, and Helm 3 takes empty output for an order to
/// delete the release; no YAML parser accepts this.
const POISON: &str = "}{ becalm failed, so nothing must be deployed: see its error message }{\n";

/// Helm has rendered before it starts a post-renderer, so its manifests come at once. This leaves room for a busy
/// machine, and is only ever waited out on a pipe that stays open and empty.
const INPUT_PATIENCE: Duration = Duration::from_secs(2);
/// The size of a pipe's buffer on Linux.
const OUTPUT_BUFFER: usize = 64 << 10;

#[derive(Args, Default)]
pub struct Arguments {
    /// The manifests [default: stdin]
    file: Option<PathBuf>,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print each change and its reason to stderr
    #[arg(long)]
    explain: bool,
}

pub fn run(global: Global, arguments: Arguments) -> Result<u8> {
    let input = read(arguments.file.as_deref())?;
    let config = arguments.config.or(global.config);
    // The helper runs the same rules afterwards. Only settings that it does not have need this pass.
    if environment::variable(UNDER_HELPER).is_some()
        && config == environment::variable("BECALM_CONFIG").map(PathBuf::from)
    {
        return write(&[input]).map(|()| 0);
    }
    let (explain, skaffold_images) = (
        global.explain || arguments.explain,
        environment::skaffold_images()?,
    );
    let options = Options {
        explain,
        skaffold_images,
        ..environment::options(config.as_deref())?
    };
    let stream = manifest::untangle(&input)?;
    let rendered = match ResourceList::find(&stream) {
        Some(list) => list.render(&Options {
            settings: list.settings()?.unwrap_or(options.settings),
            ..options
        })?,
        None => render(&stream, "", &options)?,
    };
    let notes = &rendered.notes;
    for edit in &notes.changes {
        console::note(&edit.to_string());
    }
    if !global.quiet {
        for warning in notes.warnings.iter().chain(&notes.cautions) {
            console::warning(warning);
        }
    }
    write(&rendered.pieces).map(|()| 0)
}

/// The post-renderer that `becalm helm` gives to Helm.
pub fn relay() -> Result<u8> {
    write(&[relay::serve(&read(None)?)?]).map(|()| 0)
}

/// Makes sure that whatever reads stdout deploys nothing.
pub fn poison_output() {
    if !io::stdout().is_terminal() {
        let _ = write(&[POISON]);
    }
}

/// Whether a program or a file is giving becalm something on stdin. Takes a byte of it.
pub fn is_fed_input() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || sender.send(io::stdin().read_exact(&mut [0]).is_ok()));
    answer.recv_timeout(INPUT_PATIENCE) == Ok(true)
}

/// Goes around the standard stream, which would search everything for line breaks.
pub fn write(pieces: &[impl AsRef<str>]) -> Result<()> {
    let attempt = "cannot write the output";
    let stdout = io::stdout().as_fd().try_clone_to_owned().context(attempt)?;
    let size: usize = pieces.iter().map(|piece| piece.as_ref().len()).sum();
    let mut output = BufWriter::with_capacity(size.min(OUTPUT_BUFFER), File::from(stdout));
    for piece in pieces {
        output
            .write_all(piece.as_ref().as_bytes())
            .context(attempt)?;
    }
    output.flush().context(attempt)
}
