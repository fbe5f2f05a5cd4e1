//! Keeps volume claims from going along with an object that owns them.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::cluster::{Answer, Cluster};
use crate::k8s::Object;
use crate::plan::prune;
use crate::yaml::path::items;

/// The claims near some objects that are about to be deleted, by the UID of each owner.
pub struct Claims(HashMap<String, Vec<Value>>);

impl Claims {
    /// A user who may not list claims sees none.
    pub fn near<'v>(cluster: &Cluster, doomed: impl Iterator<Item = &'v Value>) -> Answer<Self> {
        let mut by_owner: HashMap<String, Vec<Value>> = HashMap::new();
        for namespace in doomed.map(Object::namespace).collect::<BTreeSet<_>>() {
            let claims = match cluster.list("v1", "PersistentVolumeClaim", namespace, "") {
                Err(failure) if failure.is_forbidden() => continue,
                claims => claims?,
            };
            for claim in &claims {
                for owner in items(&claim.metadata()["ownerReferences"]) {
                    by_owner
                        .entry(owner.text("uid").into())
                        .or_default()
                        .push(claim.clone());
                }
            }
        }
        Ok(Self(by_owner))
    }

    /// Deletes an object once it owns no claim. That holds even for orphaning, which goes by the garbage collector's
    /// cache, and that may be behind.
    pub fn delete_sparing(&self, cluster: &Cluster, live: &Value, propagation: &str) -> Answer<()> {
        for listed in self
            .0
            .get(live.metadata().text("uid"))
            .into_iter()
            .flatten()
        {
            let Some(claim) = cluster.get(listed)? else {
                continue;
            };
            if let Some(patch) = prune::without_owner(&claim, live) {
                cluster.patch(&claim, &patch)?;
            }
        }
        cluster.delete(live, propagation, false)
    }
}
