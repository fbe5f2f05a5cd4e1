//! Polling with a deadline, that an interrupt ends.

use std::thread;
use std::time::{Duration, Instant};

use crate::diagnostic::Result;
use crate::helm::process;

/// The pause between two questions grows from the first to the longest: most waits are over in a moment, and a long one
/// should not burden the API server.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A shorter wait is not worth a line.
const FIRST_PROGRESS: Duration = Duration::from_millis(200);
/// Often enough to show that becalm is alive, without flooding a CI log.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);
/// A timeout of centuries would overflow the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// Shows the user a line of progress.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

#[derive(Clone, Copy)]
pub struct Waiter<'a> {
    deadline: Instant,
    progress: Progress<'a>,
    /// Its error ends a wait that has lost its point.
    guard: fn() -> Result<()>,
}

impl<'a> Waiter<'a> {
    pub fn new(timeout: Duration, progress: Progress<'a>) -> Self {
        Self {
            deadline: Instant::now() + timeout.min(LONGEST_TIMEOUT),
            progress,
            guard: || Ok(()),
        }
    }

    pub(super) fn guarded_by(self, guard: fn() -> Result<()>) -> Self {
        Self { guard, ..self }
    }

    pub(super) fn say(&self, line: &str) {
        (self.progress)(line);
    }

    /// Asks until there is an answer; `None` if the deadline comes first. `what` follows "waiting for".
    pub fn until<T>(
        &self,
        what: &str,
        mut ask: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut pause, mut next_progress) = (FIRST_PAUSE, Instant::now() + FIRST_PROGRESS);
        loop {
            process::check_interrupt()?;
            (self.guard)()?;
            let (answer, now) = (ask()?, Instant::now());
            if answer.is_some() || now >= self.deadline {
                return Ok(answer);
            }
            if now >= next_progress {
                self.say(&format!(
                    "waiting for {what} ({}s left)",
                    (self.deadline - now).as_secs()
                ));
                next_progress = now + PROGRESS_EVERY;
            }
            thread::sleep(pause.min(self.deadline - now));
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }
}
