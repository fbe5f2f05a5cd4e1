//! The steps before Helm applies: CRDs, waits for Jobs, and edits to live objects.
//!
//! It touches only objects that the plan names, and takes its edits back if Helm fails.

pub mod definitions;
pub(super) mod edits;
pub mod waits;
