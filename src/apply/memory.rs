//! Writes the Secret that remembers values for a release's volumes.

use kube::api::DeleteParams;

use crate::cluster::{Answer, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::plan::Remembering;

pub(super) fn before_helm(cluster: &Cluster, step: &Remembering) -> Result<()> {
    let Some(secret) = &step.before else {
        return Ok(());
    };
    cluster.create_or_replace(secret).map_err(|failure| {
        let error = format!(
            "cannot write {}, which keeps the passwords of the volumes that stay: {failure}",
            secret.id()
        );
        Diagnostic::new(error)
            .nothing_changed()
            .hint("try again, or give the passwords up with `--abandon Secret/NAME`")
    })
}

pub(super) fn after_helm(cluster: &Cluster, step: &Remembering) -> Answer<()> {
    if let Some(secret) = &step.after {
        cluster.create_or_replace(secret)?;
    }
    if let Some(secret) = &step.spent
        && let Some(live) = cluster.get(secret)?
    {
        cluster.delete(&live, DeleteParams::background())?;
    }
    Ok(())
}
