//! Reports go to stdout, and everything else to stderr. Colour follows the terminal and `NO_COLOR`.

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
