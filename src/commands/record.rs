//! Edits Helm's own record of a revision, for the two things that Helm has no command for: marking a revision as
//! failed, and letting Helm 3 roll back onto a live object.

use std::io;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::cluster::{Answer, Sender, Write};
use crate::diagnostic::{Context, Result};
use crate::k8s::{Kind, Object, config};
use crate::release::Deployed;
use crate::yaml::path::Path;

/// The Secret or ConfigMap that holds a revision. `None` under the SQL storage driver.
pub fn find(site: &Deployed, revision: u64) -> Answer<Option<Value>> {
    let in_config_maps =
        std::env::var("HELM_DRIVER").is_ok_and(|driver| driver.starts_with("configmap"));
    let name = format!("sh.helm.release.v1.{}.v{revision}", site.release.name);
    site.cluster.get(&json!({"apiVersion": "v1", "kind": if in_config_maps { "ConfigMap" } else { "Secret" }, "metadata": {"name": name}}))
}

/// False if there is no such record.
pub fn edit(site: &Deployed, revision: u64, change: impl FnOnce(&mut Value)) -> Result<bool> {
    let Some(mut record) = find(site, revision)? else {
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
    site.cluster.write(&record, Write::Replace, Sender::Helm)?;
    Ok(true)
}
