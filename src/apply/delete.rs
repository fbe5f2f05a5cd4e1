//! Deletes objects without the PVCs that they own.

use std::collections::{BTreeSet, HashMap};

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::cluster::{Answer, Cluster};
use crate::diagnostic::{Context, Result};
use crate::k8s::{Object, immutable, owners};

pub(super) struct Deleter<'a> {
    cluster: &'a Cluster,
    /// By the UID of each owner.
    claims: HashMap<String, Vec<Value>>,
}

/// Deletes what a failed upgrade left behind. The deploy has succeeded, so a failure here is only a warning.
pub(super) fn leftovers(cluster: &Cluster, leftovers: &[Value]) -> Result<()> {
    let attempt = "cannot delete what a failed upgrade left behind";
    let deleter = Deleter::new(cluster, leftovers.iter()).context(attempt)?;
    for live in leftovers {
        // What a custom object owns may own data in turn, so that stays.
        let propagation = if immutable::is_built_in(live) {
            PropagationPolicy::Background
        } else {
            PropagationPolicy::Orphan
        };
        deleter.delete(live, propagation).context(attempt)?;
    }
    Ok(())
}

impl<'a> Deleter<'a> {
    /// Lists the PVCs in the namespaces of the objects that are about to be deleted. That happens only now, since one
    /// may have been made while the deploy waited. Without that list, nothing may be deleted.
    pub fn new<'v>(cluster: &'a Cluster, objects: impl Iterator<Item = &'v Value>) -> Result<Self> {
        let mut claims: HashMap<String, Vec<Value>> = HashMap::new();
        for namespace in objects.map(Object::namespace).collect::<BTreeSet<_>>() {
            let listed = cluster
                .list("v1", "PersistentVolumeClaim", namespace, "")
                .context("cannot tell which PVCs a delete would take along")?;
            for claim in &listed {
                for owner in owners::references(claim) {
                    claims
                        .entry(owner.text("uid").into())
                        .or_default()
                        .push(claim.clone());
                }
            }
        }
        Ok(Self { cluster, claims })
    }

    /// Takes the object out of the `ownerReferences` of its PVCs, and then deletes it. Even orphaning needs that: it
    /// goes by the garbage collector's cache, which may be behind.
    pub fn delete(&self, live: &Value, propagation: PropagationPolicy) -> Answer<()> {
        for listed in self.claims.get(live.uid()).into_iter().flatten() {
            if let Some(claim) = self.cluster.get(listed)?
                && let Some(patch) = owners::without_owner(&claim, live)
            {
                tracing::debug!(claim = %claim.id(), owner = %live.id(), "freeing a PVC of its owner");
                self.cluster.patch(&claim, &patch)?;
            }
        }
        tracing::debug!(object = %live.id(), ?propagation, "deleting");
        self.cluster.delete_with(live, propagation)
    }
}
