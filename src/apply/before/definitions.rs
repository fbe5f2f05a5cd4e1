//! Applies the CRDs of `crds/`, and waits until the cluster serves them.

use serde_json::Value;

use crate::apply::waiter::Waiter;
use crate::cluster::{Cluster, Sender, Write};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::{Object, definition};

pub fn apply(cluster: &Cluster, definitions: &[Value], waiter: Waiter) -> Result<()> {
    for wanted in definitions {
        cluster
            .write(wanted, Write::Apply { force: true }, Sender::Helm)
            .context(format!("cannot apply {}", wanted.id()))?;
        waiter.say(&format!("applied {}", wanted.id()));
    }
    let ask = || Ok(are_served(cluster, definitions)?.then_some(()));
    waiter.until("the CRDs to be served", ask)?.ok_or_else(|| {
        Diagnostic::new("the CRDs are applied, but not served after the timeout")
            .hint("`kubectl describe crd` says why")
    })
}

/// Asks the same discovery that Helm does.
fn are_served(cluster: &Cluster, definitions: &[Value]) -> Result<bool> {
    let resources = cluster.deletable_resources()?.resources;
    for wanted in definitions {
        let (group, kind) = (wanted["spec"].text("group"), wanted["spec"]["names"].kind());
        let is_listed = (resources.iter())
            .any(|it| it.kind == kind && it.api_version.split('/').next() == Some(group));
        for api_version in definition::served_versions(wanted) {
            if !is_listed || !cluster.serves(&api_version, kind)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
