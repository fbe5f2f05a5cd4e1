//! What is deployed: the revisions that Helm has stored, and the live objects.

pub mod baseline;
mod before;
mod deployed;
pub mod history;
mod identity;
mod observed;
mod snapshot;

pub use before::Before;
pub use deployed::{Deployed, Search};
pub use identity::Release;
pub use observed::Observed;
pub use snapshot::Snapshot;
