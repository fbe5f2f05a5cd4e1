//! Edits Helm's own record of a revision, for the two things that Helm has no command for: marking a revision as
//! failed, and letting Helm 3 roll back onto a live object.

use std::io;
use std::process::Output;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::cluster::{Answer, Sender, Write};
use crate::diagnostic::{Context, Result};
use crate::k8s::{Kind, Object, config, manifest};
use crate::plan::Declaration;
use crate::release::Deployed;
use crate::yaml::path::Path;

/// The Secret or ConfigMap that holds a revision. `None` under the SQL storage driver.
pub fn find(deployed: &Deployed, revision: u64) -> Answer<Option<Value>> {
    let in_config_maps =
        std::env::var("HELM_DRIVER").is_ok_and(|driver| driver.starts_with("configmap"));
    let name = format!("sh.helm.release.v1.{}.v{revision}", deployed.release.name);
    let kind = if in_config_maps {
        "ConfigMap"
    } else {
        "Secret"
    };
    deployed
        .cluster
        .get(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}))
}

/// Marks a pending revision as failed, as Helm would have. False if there is no such record.
pub fn mark_failed(deployed: &Deployed, revision: u64) -> Result<bool> {
    edit(deployed, revision, |release| {
        Path::keys(["info", "status"]).set(release, "failed".into());
        Path::keys(["info", "description"]).set(release, "Helm was cut off".into());
    })
}

/// Has the declared objects in the revision's manifest for as long as Helm runs.
pub fn while_declared(
    deployed: &Deployed,
    declaration: &Declaration,
    run_helm: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    let place = Path::keys(["manifest"]);
    let declared = manifest::stream_of(&declaration.objects);
    let mut original = String::new();
    edit(deployed, declaration.revision, |release| {
        original = release.text("manifest").to_owned();
        place.set(release, format!("{original}\n{declared}").into());
    })?;
    let output = run_helm();
    edit(deployed, declaration.revision, |release| {
        place.set(release, original.into())
    })?;
    output
}

/// `change` gets Helm's description of the release, which is stored as JSON in gzip in base64. False if there is no
/// such record.
fn edit(deployed: &Deployed, revision: u64, change: impl FnOnce(&mut Value)) -> Result<bool> {
    let Some(mut record) = find(deployed, revision)? else {
        return Ok(false);
    };
    let attempt = format!("cannot read Helm's record of revision {revision}");
    let packed = config::content(&record)
        .get("release")
        .map(|text| BASE64_STANDARD.decode(text))
        .transpose()
        .context(&attempt)?;
    let mut release: Value =
        serde_json::from_reader(GzDecoder::new(&packed.unwrap_or_default()[..]))
            .context(&attempt)?;
    tracing::debug!(revision, "editing Helm's record");
    change(&mut release);
    let mut packed = Vec::new();
    io::copy(
        &mut GzEncoder::new(release.to_string().as_bytes(), Compression::default()),
        &mut packed,
    )
    .context(&attempt)?;
    let text = BASE64_STANDARD.encode(packed);
    let stored = if record.known_kind() == Kind::Secret {
        config::encode(&text)
    } else {
        text
    };
    Path::keys(["data", "release"]).set(&mut record, stored.into());
    record.set_label("status", release["info"].text("status"));
    deployed
        .cluster
        .write(&record, Write::Replace, Sender::Helm)?;
    Ok(true)
}
