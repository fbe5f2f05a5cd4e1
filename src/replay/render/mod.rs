//! Runs Helm, and says of a render which field depends on which draw.
//!
//! A value that can be seen is found by a search (`hole.rs`), and any other by an experiment (`influence.rs`). This room
//! does not know what is deployed, and chooses no value. The rest of replay reaches Helm only through the trait in
//! `renderer.rs`.

pub mod field;
mod helm;
pub mod hole;
pub mod influence;
mod output;
mod paused;
pub mod pem;
mod renderer;
mod section;
pub mod stamps;

pub use field::{Field, Lists};
pub use helm::{Attempt, Audience, HelmRenderer, Waiting};
pub use hole::{Filling, Finder, Hole, Spelling};
pub use influence::{Influence, Variation};
pub use output::{Place, Render, texts_of};
pub use paused::Paused;
pub use renderer::{Experiment, NoRender, Purpose, Renderer};
