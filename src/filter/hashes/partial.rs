//! A hash that still lacks the versions of the objects that it refers to.

use crate::digest::{Canonical, Digest};
use crate::filter::index::ObjectNumber;

/// A pod that waits for `job/migrate` must change when that Job does. But the Job's fingerprint may not be known yet,
/// and may depend on the pod's in turn. So an object is first hashed with base names in its references, and the
/// fingerprints of their targets are added once all are known.
#[derive(Clone, Default)]
pub struct PartialHash {
    pub own: Digest,
    pub refers_to: Vec<ObjectNumber>,
}

impl PartialHash {
    /// One hash for all the parts, in whatever order. `None` if there are none.
    pub fn union<'p>(parts: impl IntoIterator<Item = &'p Self>) -> Option<Self> {
        let mut digests = Vec::new();
        let mut refers_to = Vec::new();
        for part in parts {
            digests.push(part.own);
            refers_to.extend(&part.refers_to);
        }
        if digests.is_empty() {
            return None;
        }
        Some(Self {
            own: Canonical::default().set(digests).finish(),
            refers_to,
        })
    }
}
