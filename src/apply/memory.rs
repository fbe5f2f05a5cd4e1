//! Writes the Secret that remembers values for a release's volumes.

use kube::api::DeleteParams;
use serde_json::Value;

use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::plan::Remembering;

pub(super) fn before_helm(cluster: &Cluster, step: &Remembering) -> Result<()> {
    let Some(secret) = &step.before else {
        return Ok(());
    };
    write(cluster, secret).map_err(|failure| {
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
        write(cluster, secret)?;
    }
    if let Some(secret) = &step.spent
        && let Some(live) = cluster.get(secret)?
    {
        cluster.delete(&live, DeleteParams::background())?;
    }
    Ok(())
}

fn write(cluster: &Cluster, secret: &Value) -> Answer<()> {
    let write = match cluster.get(secret)? {
        Some(_) => Write::Replace,
        None => Write::Create,
    };
    cluster.write(secret, write, Sender::Becalm).map(drop)
}
