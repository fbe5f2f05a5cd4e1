//! YAML as Kubernetes reads it, edited in place. Nothing here knows a Kubernetes kind.
//!
//! A [`Tree`] is parsed from one document and gives its value. To change the document, change the value and
//! hand it to [`Tree::rewrite`], which splices only the differences into the original bytes.

mod emit;
mod error;
mod events;
mod fragile;
mod libyaml;
mod limits;
mod nodes;
mod parse;
pub mod path;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod quick;
mod restyle;
mod scalar;
mod splice;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

pub use emit::document;
pub use error::SyntaxError;
pub use stream::{Document, inline_shared_anchors, split};
pub use tree::{Tree, without_fragile_scalars};
