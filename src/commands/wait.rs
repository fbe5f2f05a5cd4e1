//! Polling with a deadline, that an interrupt ends.

use std::thread;
use std::time::{Duration, Instant};

use crate::diagnostic::Result;
use crate::helm::process;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Waiter<'a> {
    deadline: Instant,
    progress: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Waiter<'a> {
    pub fn new(timeout: Duration, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        // A timeout of centuries would overflow the clock.
        Self {
            deadline: Instant::now() + timeout.min(Duration::from_secs(365 * 86_400)),
            progress,
        }
    }

    /// Asks until there is an answer; `None` if the deadline comes first. `what` follows "waiting for".
    pub fn until<T>(
        &self,
        what: &str,
        mut ask: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut pause, mut next_progress) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE * 4);
        loop {
            process::check_interrupt()?;
            let (answer, now) = (ask()?, Instant::now());
            if answer.is_some() || now >= self.deadline {
                return Ok(answer);
            }
            if now >= next_progress {
                (self.progress)(&format!(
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
