//! Status lines at the bottom of a terminal, which are redrawn in place, and printing that does not run into them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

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

/// Takes the status lines away while `print` runs, and draws them again below what it printed.
pub fn above<R>(print: impl FnOnce() -> R) -> R {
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
        line.set_message(printable(text));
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
