//! Live objects that only a render shows to be of interest, such as a Secret that comes back into the release.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::cluster::{Answer, Cluster};
use crate::k8s::{Id, Object};

/// Each object is asked for once, so that every render is judged by the same answers.
pub struct Lookups<'a> {
    cluster: &'a Cluster,
    answers: Mutex<HashMap<Id, Answer<Option<Value>>>>,
}

impl<'a> Lookups<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            answers: Mutex::default(),
        }
    }

    pub fn get(&self, object: &Value) -> Answer<Option<Value>> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let id = object.id().or_in(&self.cluster.namespace);
        answers
            .entry(id)
            .or_insert_with(|| self.cluster.get(object))
            .clone()
    }
}
