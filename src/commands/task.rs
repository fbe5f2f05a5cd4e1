//! What every command that runs Helm starts from.

use crate::apply::{self, Applier, Progress, Rivals, Waiting};
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Helm, Major};
use crate::release::Deployed;
use crate::replay;
use crate::settings::{Options, Requests};

pub struct Task<'a> {
    pub helm: &'a Helm,
    pub options: &'a Options,
    pub requests: &'a Requests,
    /// Whether a request that names nothing in this release is an error. It is not when a tool deploys several.
    pub is_only_release: bool,
    pub progress: Progress<'a>,
}

impl Task<'_> {
    pub(super) fn request(&self) -> replay::Request<'_> {
        replay::Request {
            helm: self.helm,
            options: self.options,
            requests: self.requests,
        }
    }

    pub(super) fn is_helm_3(&self) -> Result<bool> {
        Ok(self.helm.major()? == Major::Three)
    }

    pub(super) fn applier<'a>(
        &'a self,
        deployed: &'a Deployed,
        line: &'a CommandLine,
    ) -> Result<Applier<'a>> {
        Ok(Applier {
            deployed,
            rivals: Rivals {
                helm: self.helm,
                line,
                deployed,
            },
            is_helm_paused: false,
            timeout: line.timeout()?,
            is_dry_run: line.is_on("dry-run"),
            waiting: Waiting::of(line),
            started_at: apply::now(),
            progress: self.progress,
        })
    }
}
