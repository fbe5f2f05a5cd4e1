//! Deletes objects without the PVCs that they own.

use std::collections::{BTreeSet, HashMap};

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::cluster::{Answer, Cluster};
use crate::diagnostic::{Context, Result};
use crate::k8s::claim::Retention;
use crate::k8s::{Object, immutable, owners};
use crate::plan::Patch;

pub struct Deleter<'a> {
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

    /// Deletes the object, and no PVC with it. Even orphaning needs that care: it goes by the garbage collector's
    /// cache, which may be behind.
    pub fn delete(&self, live: &Value, propagation: PropagationPolicy) -> Answer<()> {
        if propagation == PropagationPolicy::Orphan {
            self.free_claims(live)?;
        } else {
            self.spare_claims(live)?;
        }
        tracing::debug!(object = %live.id(), ?propagation, "deleting");
        self.cluster.delete_with(live, propagation)
    }

    /// Sees to it that no PVC goes when the object does, with all that it owns.
    pub fn spare_claims(&self, live: &Value) -> Answer<()> {
        self.free_claims(live)?;
        // An operator's object often has its claims through a StatefulSet.
        if !immutable::is_built_in(live) && !self.claims.is_empty() {
            for set in self
                .cluster
                .list("apps/v1", "StatefulSet", live.namespace(), "")?
            {
                if owners::is_owned_by(&set, live) {
                    self.free_claims(&set)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the object out of the `ownerReferences` of its PVCs.
    pub fn free_claims(&self, owner: &Value) -> Answer<()> {
        let Some(claims) = self.claims.get(owner.uid()) else {
            return Ok(());
        };
        // Its controller would make it their owner again.
        if Retention::WhenDeleted.deletes_claims_of(owner) {
            self.cluster.patch(owner, &Patch::RetainClaims.forward())?;
        }
        for listed in claims {
            if let Some(claim) = self.cluster.get(listed)?
                && let Some(patch) = owners::without_owner(&claim, owner)
            {
                tracing::debug!(claim = %claim.id(), owner = %owner.id(), "freeing a PVC of its owner");
                self.cluster.patch(&claim, &patch)?;
            }
        }
        Ok(())
    }
}
