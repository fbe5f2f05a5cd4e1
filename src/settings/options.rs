//! Everything besides the stream that the result depends on.

use std::collections::HashMap;

use serde_json::Value;

use super::file::Settings;
use crate::digest::{Digest, HashKey, ReleaseKey};
use crate::k8s::{Id, marks};

#[derive(Clone, Default)]
pub struct Options {
    pub settings: Settings,
    pub hash_key: HashKey,
    /// The token for Jobs that run on every deploy.
    pub run_id: Option<String>,
    /// Set when Skaffold will edit the stream after becalm: the final tag of each image that it built.
    pub skaffold_images: Option<HashMap<String, String>>,
    /// Whether to record each change and its reason.
    pub explain: bool,
    /// `None` in the filter.
    pub helper: Option<Helper>,
}

/// What the helper knows and the filter cannot. Objects are keyed by their name before versioning.
#[derive(Clone, Default)]
pub struct Helper {
    pub namespace: String,
    pub release_key: ReleaseKey,
    /// The workloads that plain Helm restarts on every deploy, each with the hash of the config that it reads
    /// from outside the release, if it reads any.
    pub stamped: HashMap<Id, Option<String>>,

    pub deployed: HashMap<Id, DeployedWorkload>,
}

#[derive(Clone)]
pub struct DeployedWorkload {
    pub object: Value,
    pub fingerprint: Digest,
}

impl Options {
    /// Whether a label changes between deploys without meaning anything to the pod.
    pub fn is_moving_label(&self, label: &str) -> bool {
        marks::CHART_LABELS.contains(&label) || self.settings.stamps.contains(label)
    }

    /// A digest as it is written into a name, a label or an annotation.
    pub fn mark(&self, digest: Digest) -> String {
        let mark = digest.mark(&self.hash_key);
        match &self.helper {
            Some(helper) => helper.release_key.conceal(&mark),
            None => mark,
        }
    }

    pub fn namespace(&self) -> &str {
        self.helper.as_ref().map_or("", |helper| &helper.namespace)
    }

    /// The deployed object, if nothing real has changed in it or in what it reads.
    pub fn equivalent(&self, id: &Id, fingerprint: Digest) -> Option<&Value> {
        let deployed = self.helper.as_ref()?.deployed.get(id)?;
        (deployed.fingerprint == fingerprint).then_some(&deployed.object)
    }
}
