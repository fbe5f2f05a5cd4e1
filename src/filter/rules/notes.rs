//! What the rules have to tell the user.

use crate::diagnostic::Diagnostic;
use crate::k8s::Id;

#[derive(Default)]
pub struct Notes {
    /// Each change with its reason. Recorded only under `--explain`.
    pub changes: Vec<(Id, String)>,
    /// Things that may go wrong unless the user acts.
    pub warnings: Vec<Diagnostic>,
    /// Things that are usually fine. Recorded only under `--explain`.
    pub cautions: Vec<Diagnostic>,
}

impl Notes {
    pub fn append(&mut self, other: Self) {
        self.changes.extend(other.changes);
        self.warnings.extend(other.warnings);
        self.cautions.extend(other.cautions);
    }
}
