//! The one way to stdout and stderr. Secrets are hidden here, in all but what is printed [`whole`].
//!
//! A terminal may have status lines at its bottom, which are redrawn in place. Nothing that is printed runs into them.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstream::{AutoStream, ColorChoice};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::secrets::seen;

static IS_LIVE: AtomicBool = AtomicBool::new(false);
/// `None` while there are no status lines.
static SHOWN: Mutex<Option<StatusLines>> = Mutex::new(None);

struct StatusLines {
    area: MultiProgress,
    lines: Vec<ProgressBar>,
}

fn shown() -> MutexGuard<'static, Option<StatusLines>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Allows status lines from now on, if stderr is a terminal that can move its cursor.
pub fn go_live() {
    IS_LIVE.store(!ProgressDrawTarget::stderr().is_hidden(), Ordering::SeqCst);
}

pub fn is_live() -> bool {
    IS_LIVE.load(Ordering::SeqCst)
}

/// On stdout.
pub fn report(color: ColorChoice, report: &str) -> io::Result<()> {
    AutoStream::new(io::stdout(), color).write_all(seen::report(report).as_bytes())
}

/// On stdout, with its secrets: a manifest that is to be applied, or what Helm prints for a real deploy.
pub fn whole(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    above(|| stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// A line on stderr. That being closed is no reason to stop a deploy.
pub fn note(line: &str) {
    let line = seen::message(line);
    let _ = above(|| writeln!(anstream::stderr(), "{line}"));
}

/// Stderr, for Helm's lines and the log. Each write is redacted by itself, so it should be whole lines.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = seen::message(&String::from_utf8_lossy(bytes));
        above(|| io::stderr().write_all(text.as_bytes()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes the status lines away while `print` runs, and draws them again below what it printed.
fn above<R>(print: impl FnOnce() -> R) -> R {
    match &*shown() {
        Some(status) => status.area.suspend(print),
        None => print(),
    }
}

/// Shows these status lines in place of the last ones. Each is cut to the terminal's width.
pub fn show(texts: &[String]) {
    let mut shown = shown();
    if texts.is_empty() {
        if let Some(status) = shown.take() {
            status.lines.iter().for_each(ProgressBar::finish_and_clear);
            let _ = status.area.clear();
        }
        return;
    }
    let StatusLines { area, lines } = shown.get_or_insert_with(|| StatusLines {
        area: MultiProgress::new(),
        lines: Vec::new(),
    });
    for spare in lines.drain(texts.len().min(lines.len())..) {
        area.remove(&spare);
    }
    while lines.len() < texts.len() {
        let style = ProgressStyle::with_template("{wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        lines.push(area.add(ProgressBar::no_length().with_style(style)));
    }
    for (line, text) in lines.iter().zip(texts) {
        line.set_message(printable(&seen::message(text)));
    }
    // Updates are drawn only so often, and this one must not be the one that is left out.
    if let Some(last) = lines.last() {
        last.force_draw();
    }
}

/// Users' text must not steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
