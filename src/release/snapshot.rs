//! What is deployed, for code that must not reach the cluster.

use std::collections::HashMap;

use serde_json::Value;

use super::Release;
use super::history::History;
use crate::k8s::Id;

/// The part of a `Deployed` that has been read, without its client.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub release: &'a Release,
    pub history: &'a History,
    /// The objects that have been asked for and exist.
    pub live: &'a HashMap<Id, Value>,
}

impl<'a> Snapshot<'a> {
    pub fn live_of(&self, object: &Value) -> Option<&'a Value> {
        self.live.get(&self.release.id(object))
    }
}
