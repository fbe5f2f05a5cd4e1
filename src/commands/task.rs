//! What every command that runs Helm starts from.

use crate::apply::Progress;
use crate::diagnostic::Result;
use crate::helm::{Helm, Major};
use crate::replay;
use crate::settings::{Options, Requests};

pub struct Task<'a> {
    pub helm: &'a Helm,
    pub options: &'a Options,
    pub requests: &'a Requests,
    pub unmatched: Unmatched,
    pub progress: Progress<'a>,
}

/// What becomes of a request such as `--rerun` that names nothing in this release.
#[derive(Clone, Copy)]
pub enum Unmatched {
    Error,
    /// A tool may deploy several releases, and the request be meant for another.
    Warning,
    /// `becalm exec` checks the requests against all releases together.
    LeftToExec,
}

impl Task<'_> {
    pub(super) fn request(&self) -> replay::Request<'_> {
        replay::Request {
            options: self.options,
            requests: self.requests,
            lookups: None,
        }
    }

    pub(super) fn is_helm_3(&self) -> Result<bool> {
        Ok(self.helm.major()? == Major::Three)
    }
}
