//! How two versions of an object differ, and what a whole object holds, in a form that may be shown.

mod content;
mod fields;
mod noise;
mod pairs;
mod place;
mod secret_file;

pub use content::Content;
pub use fields::{Detail, Drift, FieldChange, fields, has_same_selector};
pub use noise::Noise;
pub use place::Place;
pub use secret_file::{LineChange, SecretLine};
