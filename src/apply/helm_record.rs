//! Reads and edits Helm's own record of a revision, for what Helm has no command for: marking a revision as failed,
//! letting Helm 3 roll back onto a live object, and keeping a rollback from running a Job.

use std::io;
use std::process::Output;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::cluster::{Answer, Sender, Write};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::{Kind, Object, config, manifest, marks};
use crate::plan::Steps;
use crate::plan::rollback::Substitution;
use crate::release::{Deployed, history};
use crate::yaml::path::{Path, items};

/// A Secret holds 1 MiB. Near that a record is compressed as Helm does it, and otherwise several times as fast.
const ROOMY_BYTES: usize = 900 << 10;

/// Enough of the Secret or ConfigMap that holds a revision to ask for it. `None` under the SQL storage driver.
pub fn identity(deployed: &Deployed, revision: u64) -> Option<Value> {
    let name = format!("sh.helm.release.v1.{}.v{revision}", deployed.release.name);
    Some(json!({"apiVersion": "v1", "kind": history::storage_kind()?, "metadata": {"name": name}}))
}

pub fn find(deployed: &Deployed, revision: u64) -> Answer<Option<Value>> {
    match identity(deployed, revision) {
        Some(record) => deployed.cluster.get(&record),
        None => Ok(None),
    }
}

/// Helm's description of the release, which is stored as JSON in gzip in base64.
pub fn unpack(record: &Value) -> Result<Value> {
    let attempt = format!("cannot read {}", record.id());
    let text = config::content(record)
        .remove("release")
        .unwrap_or_default();
    let packed = BASE64_STANDARD.decode(text).context(&attempt)?;
    let json = io::read_to_string(GzDecoder::new(&packed[..])).context(&attempt)?;
    serde_json::from_str(&json).context(&attempt)
}

/// Stores the description in the record. That is a conflict if the record has changed since it was read.
pub fn store(deployed: &Deployed, mut record: Value, release: &Value) -> Answer<()> {
    let json = release.to_string();
    let pack = |level| {
        let mut packed = Vec::new();
        // Neither side of this copy can fail.
        let _ = io::copy(&mut GzEncoder::new(json.as_bytes(), level), &mut packed);
        BASE64_STANDARD.encode(packed)
    };
    let mut text = pack(Compression::fast());
    if text.len() > ROOMY_BYTES {
        text = pack(Compression::best());
    }
    if record.known_kind() == Kind::Secret {
        text = config::encode(&text);
    }
    tracing::debug!(record = record.name(), "editing Helm's record");
    Path::keys(["data", "release"]).set(&mut record, text.into());
    record.set_label("status", release["info"].text("status"));
    deployed
        .cluster
        .write(&record, Write::Replace, Sender::Helm)?;
    Ok(())
}

/// Marks a pending revision as failed, as Helm would have. False if someone has written to the record meanwhile.
pub fn mark_failed(deployed: &Deployed, mut record: Value) -> Result<bool> {
    let mut release = unpack(&record)?;
    if !release["info"].text("status").starts_with("pending") {
        return Ok(false);
    }
    Path::keys(["info", "status"]).set(&mut release, "failed".into());
    Path::keys(["info", "description"]).set(&mut release, "Helm was cut off".into());
    record.remove_metadata("annotations", marks::HEARTBEAT);
    match store(deployed, record, &release) {
        Ok(()) => Ok(true),
        Err(failure) if failure.is_conflict() => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// Has the plan's declaration and its substitution in Helm's records for as long as Helm runs.
pub fn while_edited(
    deployed: &Deployed,
    steps: &Steps,
    run_helm: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    let run_declared = || match &steps.declaration {
        Some(declaration) => {
            let declare = |release: &mut Value| {
                let declared = manifest::stream_of(&declaration.objects);
                let manifest = format!("{}\n{declared}", release.text("manifest"));
                Path::keys(["manifest"]).set(release, manifest.into());
                Ok(())
            };
            while_changed(deployed, declaration.revision, declare, run_helm)
        }
        None => run_helm(),
    };
    let Some(substitution) = &steps.substitution else {
        return run_declared();
    };
    if substitution.prevents_a_run() && history::storage_kind().is_none() {
        return Err(Diagnostic::new(
            "`becalm/rollback: skip` does not work with Helm's SQL storage driver",
        )
        .hint("upgrade to the old version of the chart without that Job"));
    }
    let change = |release: &mut Value| substitute(release, substitution);
    while_changed(deployed, substitution.revision, change, run_declared)
}

fn substitute(release: &mut Value, substitution: &Substitution) -> Result<()> {
    let stream = release.text("manifest");
    let in_place_of = |stored: Value| {
        let mut substitutes = substitution.edited.iter().chain(&substitution.jobs);
        let substitute = substitutes.find(|object| object.id() == stored.id());
        Some(substitute.cloned().unwrap_or(stored))
    };
    let stream = manifest::replace(
        stream,
        manifest::objects(stream)?.into_iter().map(in_place_of),
    )?;
    Path::keys(["manifest"]).set(release, stream.into());
    let hooks = release.get_mut("hooks").and_then(Value::as_array_mut);
    for hook in hooks.into_iter().flatten() {
        let is_it =
            |skipped: &Value| (skipped.kind(), skipped.name()) == (hook.kind(), hook.text("name"));
        if substitution.hooks.iter().any(is_it) {
            let others = items(&hook["events"]).filter(|event| {
                !["pre-rollback", "post-rollback"]
                    .iter()
                    .any(|it| *event == it)
            });
            hook["events"] = others.cloned().collect();
        }
    }
    Ok(())
}

/// `change` may edit the manifest and the hooks. Without such a record, Helm runs all the same.
fn while_changed(
    deployed: &Deployed,
    revision: u64,
    change: impl FnOnce(&mut Value) -> Result<()>,
    run_helm: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    let Some(record) = find(deployed, revision)? else {
        return run_helm();
    };
    let mut release = unpack(&record)?;
    let originals = ["manifest", "hooks"].map(|field| (field, release[field].clone()));
    change(&mut release)?;
    store(deployed, record, &release)?;
    let output = run_helm();
    // Helm may have changed the record's status, or dropped it.
    if let Some(record) = find(deployed, revision)? {
        let mut release = unpack(&record)?;
        for (field, original) in originals {
            Path::keys([field]).set(&mut release, original);
        }
        store(deployed, record, &release)?;
    }
    output
}
