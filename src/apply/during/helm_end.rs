//! Tells the threads that work beside Helm that it has ended.

use std::process::Output;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::diagnostic::Result;

#[derive(Default)]
pub struct HelmEnd {
    /// Whether Helm succeeded. `None` while it runs.
    success: Mutex<Option<bool>>,
    changed: Condvar,
}

/// Announces the end when it is dropped, so that no thread waits for ever after a panic.
struct Announcement<'a> {
    end: &'a HelmEnd,
    is_success: bool,
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        let HelmEnd { success, changed } = self.end;
        *success.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.is_success);
        changed.notify_all();
    }
}

impl HelmEnd {
    pub fn after(&self, run_helm: impl FnOnce() -> Result<Output>) -> Result<Output> {
        let mut announcement = Announcement {
            end: self,
            is_success: false,
        };
        let helm = run_helm();
        announcement.is_success = helm.as_ref().is_ok_and(|helm| helm.status.success());
        helm
    }

    /// Sleeps for this long, or until Helm has ended. True if it has.
    pub fn comes_within(&self, pause: Duration) -> bool {
        let success = self.success.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = self
            .changed
            .wait_timeout_while(success, pause, |success| success.is_none());
        woken.unwrap_or_else(PoisonError::into_inner).0.is_some()
    }

    pub fn is_success(&self) -> bool {
        *self.success.lock().unwrap_or_else(PoisonError::into_inner) == Some(true)
    }
}
