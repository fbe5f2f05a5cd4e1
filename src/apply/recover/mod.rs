//! Mends what a deploy that was cut off has left. It touches only Helm's records of the release.

pub mod recovery;
