//! What becalm knows about Kubernetes, mostly as tables. Nothing here does I/O.
//!
//! `kinds.rs` says where to teach it a kind, `by_kind/` has what holds for one kind alone, and `compare/` compares two
//! versions of an object. The other files hold for any object.

mod by_kind;
pub mod compare;
pub mod filled;
pub mod hook;
pub mod immutable;
pub mod kinds;
pub mod kubectl;
pub mod managers;
pub mod manifest;
pub mod marks;
mod object;
pub mod owners;
pub mod selector;
mod status;

pub use by_kind::{
    claim, config, definition, deployment, job, placeholder, pod, pod_health, readiness, service,
};
pub use kinds::Kind;
pub use object::{Id, Object, identity};
pub use status::{Status, StatusCause};
