//! Reads and edits Helm's own record of a revision, for what Helm has no command for: marking a revision as failed,
//! letting Helm 3 roll back onto a live object, and keeping a rollback from running a Job.

use std::process::Output;

use serde_json::Value;

use crate::cluster::{Answer, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::storage::{self, RevisionStatus};
use crate::k8s::{Object, manifest, marks};
use crate::plan::Steps;
use crate::plan::Substitution;
use crate::release::Store;
use crate::yaml::path::{Path, items};

pub fn find(store: Store, revision: u64) -> Answer<Option<Value>> {
    match storage::identity(store.name, revision) {
        Some(record) => store.cluster.get(&record),
        None => Ok(None),
    }
}

/// Stores the release in the record. That is a conflict if the record has changed since it was read.
pub fn write(store: Store, mut record: Value, release: &Value) -> Answer<()> {
    tracing::debug!(record = record.name(), "editing Helm's record");
    storage::pack(&mut record, release);
    store.cluster.write(&record, Write::Replace, Sender::Helm)?;
    Ok(())
}

/// Marks a pending revision as failed, as Helm would have. False if someone has written to the record meanwhile.
pub fn mark_failed(store: Store, mut record: Value) -> Result<bool> {
    let mut release = storage::unpack(&record)?;
    if !RevisionStatus::of_record(&record).is_pending() {
        return Ok(false);
    }
    Path::keys(["info", "status"]).set(&mut release, "failed".into());
    Path::keys(["info", "description"]).set(&mut release, "Helm was cut off".into());
    record.remove_metadata("annotations", marks::HEARTBEAT);
    match write(store, record, &release) {
        Ok(()) => Ok(true),
        Err(failure) if failure.is_conflict() => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// Has the plan's declaration and its substitution in Helm's records for as long as Helm runs.
pub fn while_edited(
    store: Store,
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
            while_changed(store, declaration.revision, declare, run_helm)
        }
        None => run_helm(),
    };
    let Some(substitution) = &steps.substitution else {
        return run_declared();
    };
    if substitution.prevents_a_run() && storage::kind().is_none() {
        return Err(Diagnostic::new(
            "`becalm/rollback: skip` does not work with Helm's SQL storage driver",
        )
        .hint("upgrade to the old version of the chart without that Job"));
    }
    let change = |release: &mut Value| substitute(release, substitution);
    while_changed(store, substitution.revision, change, run_declared)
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
    store: Store,
    revision: u64,
    change: impl FnOnce(&mut Value) -> Result<()>,
    run_helm: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    let Some(record) = find(store, revision)? else {
        return run_helm();
    };
    let mut release = storage::unpack(&record)?;
    let originals = ["manifest", "hooks"].map(|field| (field, release[field].clone()));
    change(&mut release)?;
    write(store, record, &release)?;
    let output = run_helm();
    // Helm may have changed the record's status, or dropped it.
    if let Some(record) = find(store, revision)? {
        let mut release = storage::unpack(&record)?;
        for (field, original) in originals {
            Path::keys([field]).set(&mut release, original);
        }
        write(store, record, &release)?;
    }
    output
}
