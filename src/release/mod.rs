//! What is deployed: a [`Baseline`], from Helm's revisions, an earlier render or the live objects.
//!
//! `store.rs`, `listing.rs` and `lookups.rs` read the cluster. Nothing in here writes to it.

mod baseline;
pub mod expired_jobs;
mod given;
mod history;
mod identity;
pub mod key;
pub mod listing;
mod lookups;
mod on_change;
mod revision;
mod store;
mod undo;

pub use baseline::{Baseline, EarlierRender, Source, StoredRecord};
pub use given::unversioned;
pub use history::{History, Listed};
pub use identity::Release;
#[cfg(test)]
pub use lookups::LiveObjects;
pub use lookups::Lookups;
pub use on_change::OnChangeHooks;
pub use revision::{ChartVersion, HookRun, Revision, stored_file};
pub use store::Store;
pub use undo::Undo;

pub use crate::helm::storage::RevisionStatus;
