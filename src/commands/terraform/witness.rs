//! A module cannot see its provider's settings, so becalm may have read another cluster than the provider deploys to.
//!
//! The *witness* is an object of the cluster that was read, such as the Namespace `kube-system`. The carrier looks it up
//! through the provider, and fails before it applies anything unless the UID is the same.

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, identity};

/// Its kind is of the core API.
#[derive(Deserialize, Serialize)]
pub struct Witness {
    kind: String,
    namespace: String,
    name: String,
    uid: String,
}

impl Witness {
    /// The provider may have fewer rights than becalm, so an object of the release's own namespace comes first.
    pub fn find(cluster: &Cluster) -> Result<Self> {
        let own = cluster.namespace.as_str();
        for (kind, namespace, name) in [
            ("ConfigMap", own, "kube-root-ca.crt"),
            ("ServiceAccount", own, "default"),
            ("Namespace", "", "kube-system"),
        ] {
            let candidate = Self {
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
                uid: String::new(),
            };
            if let Some(uid) = candidate.uid_in(cluster)? {
                return Ok(Self { uid, ..candidate });
            }
        }
        let error = Diagnostic::new(
            "cannot tell which cluster this is, so the provider could not check that it deploys there",
        );
        Err(error.hint(format!(
            "allow `get` on the ConfigMap kube-root-ca.crt in namespace {own}, or on the Namespace kube-system"
        )))
    }

    pub fn is_in(&self, cluster: &Cluster) -> Result<bool> {
        Ok(self.uid_in(cluster)?.as_ref() == Some(&self.uid))
    }

    /// `None` if it cannot serve as a witness there.
    fn uid_in(&self, cluster: &Cluster) -> Result<Option<String>> {
        match cluster.get(&identity(&self.kind, &self.namespace, &self.name)) {
            Err(failure) if failure.is_forbidden() => Ok(None),
            live => Ok(live?.map(|it| it.uid().into())),
        }
    }
}
