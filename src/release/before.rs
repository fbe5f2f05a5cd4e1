//! What the cluster was last given, object by object.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use super::history::{History, Revision};
use super::{Deployed, Observed, Release, baseline};
use crate::cluster::Answer;
use crate::k8s::{Id, Object};

/// What was deployed before.
pub struct Before<'a> {
    pub release: &'a Release,
    pub history: &'a History,
    /// `None` where the history is only an earlier render.
    pub deployed: Option<&'a Deployed>,
    /// Where it is an earlier render, and the cluster was read all the same.
    pub observed: Option<&'a Observed>,
    /// Each object as the cluster was last given it, with the revision that gave it.
    pub given: Vec<(&'a Revision, &'a Value)>,
    /// The same, by name before versioning.
    pub by_id: HashMap<Id, (&'a Revision, &'a Value)>,
    /// What the cluster has said of other objects, so that each render is judged by the same answers.
    answers: Mutex<HashMap<Id, Answer<Option<Value>>>>,
}

impl<'a> Before<'a> {
    pub fn in_cluster(deployed: &'a Deployed) -> Self {
        Self::new(&deployed.release, &deployed.history, Some(deployed))
    }

    pub fn observing(release: &'a Release, history: &'a History, observed: &'a Observed) -> Self {
        Self {
            observed: Some(observed),
            ..Self::new(release, history, None)
        }
    }

    pub fn new(release: &'a Release, history: &'a History, deployed: Option<&'a Deployed>) -> Self {
        let revisions: Vec<&[Value]> = history
            .0
            .iter()
            .map(|revision| &revision.objects[..])
            .collect();
        let nothing_live = HashMap::new();
        let chosen = baseline::choose(
            &revisions,
            release,
            deployed.map_or(&nothing_live, |deployed| &deployed.live),
        );
        let given: Vec<_> = chosen
            .into_iter()
            .map(|(index, object)| (&history.0[index], object))
            .collect();
        // A hook may share its name with an object of the manifest, which then takes its place.
        let (hooks, others): (Vec<_>, Vec<_>) = given
            .iter()
            .copied()
            .partition(|(_, object)| object.is_hook());
        let by_id = hooks
            .into_iter()
            .chain(others)
            .map(|entry| (release.base_id(entry.1), entry))
            .collect();
        Self {
            release,
            history,
            deployed,
            observed: None,
            given,
            by_id,
            answers: Mutex::default(),
        }
    }

    /// Whether the values are those of a cluster, which other charts and versions will be rendered for too.
    pub fn is_in_a_cluster(&self) -> bool {
        self.deployed.is_some() || self.observed.is_some()
    }

    /// The live version of any object. `None` where there is no release in a cluster.
    pub fn look_up(&self, object: &Value) -> Option<Answer<Option<Value>>> {
        let cluster = &self.deployed?.cluster;
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = answers
            .entry(self.release.id(object))
            .or_insert_with(|| cluster.get(object));
        Some(answer.clone())
    }

    /// The earlier self of a rendered object, and the revision that it came from.
    pub fn predecessor(&self, object: &Value) -> Option<(&'a Revision, &'a Value)> {
        self.by_id.get(&self.release.base_id(object)).copied()
    }
}
