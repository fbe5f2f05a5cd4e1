//! Live objects that only a render shows to be of interest, such as a Secret that comes back into the release.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use super::revision::Revision;
use crate::cluster::{Answer, Cluster};
use crate::helm::storage;
use crate::k8s::{Id, Object};

/// A cluster, or a test's stand-in for one.
pub trait LiveObjects {
    fn get(&self, object: &Value) -> Answer<Option<Value>>;
}

impl LiveObjects for Cluster {
    fn get(&self, object: &Value) -> Answer<Option<Value>> {
        Cluster::get(self, object)
    }
}

/// Each object is asked for once, so that every render is judged by the same answers.
pub struct Lookups<'a> {
    namespace: &'a str,
    cluster: &'a dyn LiveObjects,
    answers: RefCell<HashMap<Id, Answer<Option<Value>>>>,
}

impl<'a> Lookups<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self::through(&cluster.namespace, cluster)
    }

    pub fn through(namespace: &'a str, cluster: &'a dyn LiveObjects) -> Self {
        Self {
            namespace,
            cluster,
            answers: RefCell::default(),
        }
    }

    /// For a warning, which can do without: `None` also if it cannot be read, as under the SQL driver.
    pub fn revision(&self, release: &str, number: u64) -> Option<Revision> {
        let record = self.get(&storage::identity(release, number)?).ok()??;
        Revision::from_record(&record).ok()
    }

    pub fn get(&self, object: &Value) -> Answer<Option<Value>> {
        let mut answers = self.answers.borrow_mut();
        let id = object.id().or_in(self.namespace);
        answers
            .entry(id)
            .or_insert_with(|| self.cluster.get(object))
            .clone()
    }
}
