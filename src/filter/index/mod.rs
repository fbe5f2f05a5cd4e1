//! Which objects a stream holds, and how to find one by name.

mod batches;
mod object_info;
pub mod stamps;
mod stream;

pub use object_info::{ObjectInfo, ObjectNumber};
pub use stream::Index;
