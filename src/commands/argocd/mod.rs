//! What a render needs when Argo CD asks for it. `cli/argocd.rs` reads the request.
//!
//! `application.rs` decides what may be read of the cluster, and `sync.rs` adapts the manifest. Neither writes to it.

mod application;
pub(super) mod sync;

pub use application::Application;
