//! The filter: a stream of manifests and options in, the edited stream and notes out. It reads no clock, network or
//! state.
//!
//! Each part uses only those before it:
//!
//! 1. `index` lists the objects of the stream.
//! 2. `references` finds where one object spells the name of another.
//! 3. `hashes` works out what each workload consists of, and the names of versioned objects.
//! 4. `rules` edit one object at a time.
//! 5. `render` runs them over a stream, and `krm` over a `ResourceList`.
//!
//! Two terms are used throughout. A *stamp* is a label or annotation that only records that a render happened, such
//! as `rollme: x7Kq2`. A *versioned* object is named after its content: the Job that the chart calls `migrate`, which
//! is its *base name*, becomes `migrate-42f24325ba`.

mod hashes;
mod index;
mod krm;
mod references;
mod render;
mod rules;

pub use krm::ResourceList;
pub use references::words;
pub use render::{NOTHING, fingerprints, render};
#[cfg(any(test, fuzzing))]
pub use rules::Notes;
