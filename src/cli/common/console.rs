//! Reports go to stdout, and everything else to stderr. Colour follows the terminal and `NO_COLOR`.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use anstream::ColorChoice;
use anstyle::AnsiColor;

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::screen;
pub use crate::screen::note;

pub fn print(report: &str) -> Result<()> {
    print_in(ColorChoice::Auto, report)
}

/// The same, where the caller has a say in the colour.
pub fn print_in(color: ColorChoice, report: &str) -> Result<()> {
    screen::report(color, report).context("cannot write the output")
}

pub fn error(error: &Diagnostic) {
    let style = AnsiColor::Red.on_default().bold();
    note(&format!("{style}error{style:#}: {error}"));
}

pub fn warning(warning: &Diagnostic) {
    let style = AnsiColor::Yellow.on_default().bold();
    note(&format!("{style}warning{style:#}: {warning}"));
}

/// Whether stdout and stderr go to one place, such as a terminal. A report's warnings are then not repeated on stderr.
pub fn is_one_stream() -> bool {
    let metadata = |stream: BorrowedFd| File::from(stream.try_clone_to_owned()?).metadata();
    match (
        metadata(io::stdout().as_fd()),
        metadata(io::stderr().as_fd()),
    ) {
        (Ok(out), Ok(err)) => out.dev() == err.dev() && out.ino() == err.ino(),
        _ => false,
    }
}
