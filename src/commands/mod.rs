//! Gathers what a plan needs and carries it out: the only code that changes a cluster.

mod abandoned;
mod adjust;
mod carry_out;
pub mod check;
mod claims;
mod finished;
mod preflight;
mod prepare;
pub mod prune;
mod record;
pub mod rollback;
mod stamped;
mod steady;
mod steps;
pub mod targets;
pub mod template;
pub mod uninstall;
pub mod upgrade;
pub mod variant;
pub mod variant_clean;
mod wait;
pub mod worker;

pub use carry_out::Outcome;

use crate::helm::Helm;
use crate::plan::Requests;
use crate::settings::Options;

/// What every command that runs Helm starts from.
pub struct Task<'a> {
    pub helm: &'a Helm,
    pub options: &'a Options,
    pub requests: &'a Requests,
    /// Whether a request that names nothing in this release is an error. It is not when a tool deploys several.
    pub is_only_release: bool,
    /// Shows a line of progress.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

impl Task<'_> {
    fn request(&self) -> crate::replay::Request<'_> {
        crate::replay::Request {
            helm: self.helm,
            options: self.options,
            requests: self.requests,
        }
    }
}
