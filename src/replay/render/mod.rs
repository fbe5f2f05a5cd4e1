//! Runs Helm, and says of a render which field depends on which draw.
//!
//! A value that can be seen is found by a search (`hole.rs`), and any other by an experiment (`influence.rs`). This room
//! does not know what is deployed, and chooses no value. `helm.rs` has all the I/O of replay.

pub mod field;
mod helm;
pub mod hole;
pub mod influence;
mod output;
pub mod pem;
mod section;

pub use field::{Field, Lists};
pub use helm::{Attempt, Audience, Experiment, Renderer, Waiting};
pub use hole::{Filling, Finder, Hole, Spelling};
pub use influence::{Influence, Variation};
pub use output::{Place, Render, label, texts_of};
