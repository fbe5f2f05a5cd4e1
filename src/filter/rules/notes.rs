//! What the rules have to tell the user.

use std::fmt::{self, Display};

use crate::diagnostic::Diagnostic;
use crate::k8s::Id;

#[derive(Default)]
pub struct Notes {
    /// Each change with its reason. Recorded only under `--explain`.
    pub changes: Vec<Edit>,
    /// Things that may go wrong unless the user acts.
    pub warnings: Vec<Diagnostic>,
    /// Things that are usually fine. Recorded only under `--explain`.
    pub cautions: Vec<Diagnostic>,
}

/// What a rule did to an object, and why.
pub struct Edit {
    pub object: Id,
    pub words: String,
}

impl Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.object, self.words)
    }
}

impl Notes {
    pub fn append(&mut self, other: Self) {
        self.changes.extend(other.changes);
        self.warnings.extend(other.warnings);
        self.cautions.extend(other.cautions);
    }
}
