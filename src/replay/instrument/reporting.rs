//! Which files' output the runtime reports, because Helm's own stream cannot be relied on for it.

use serde::Serialize;

use crate::diagnostic::Result;
use crate::helm::{Major, Session};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reporting {
    Nothing,
    /// Helm 3 shows a post-renderer no hooks.
    Hooks,
    /// Helm 4 changes some values on their way to a post-renderer.
    Everything,
}

impl Reporting {
    pub fn of(session: &Session) -> Result<Self> {
        Ok(match session.helm.major()? {
            Major::Three => Self::Hooks,
            // Plain Helm would give that post-renderer the changed values too.
            Major::Four if session.has_post_renderer() => Self::Nothing,
            Major::Four => Self::Everything,
        })
    }
}
