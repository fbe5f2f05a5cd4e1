//! Patches the objects that Helm's update leaves wrong, each as soon as Helm has written it.

use std::process::Output;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::{Object, marks};
use crate::plan::{Correction, Plan, patch};
use crate::yaml::path::Path;

/// Shorter than a pod takes to start, so that none runs with what Helm wrote.
const PAUSE: Duration = Duration::from_millis(100);
/// The patch carries a resource version, which a controller may outdate at any time.
const ATTEMPTS: usize = 10;

pub fn while_helm_runs(
    cluster: &Cluster,
    plan: &Plan,
    run_helm: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    if plan.steps.corrections.is_empty() {
        return run_helm();
    }
    let revision = plan.revision.to_string();
    let is_written = |live: &Value| live.annotation(marks::CORRECTED) == Some(&revision);
    let mut left: Vec<&Correction> = plan.steps.corrections.iter().collect();
    let output = thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let (left, is_written) = (&mut left, &is_written);
        scope.spawn(move || {
            while !left.is_empty() && ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                // One that fails is tried again, and reported at the end.
                left.retain(|it| !matches!(correct(cluster, it, is_written), Ok(true)));
            }
        });
        run_helm()
    })?;
    let has_succeeded = output.status.success();
    for correction in left {
        let attempt = format!(
            "Helm has left {} unlike the chart, and becalm cannot correct it",
            correction.wanted.id()
        );
        correct(cluster, correction, |live| {
            has_succeeded || is_written(live)
        })
        .context(attempt)
        .map_err(|error: Diagnostic| {
            error.hint("compare it with `helm get manifest`, and edit it")
        })?;
    }
    Ok(output)
}

/// False if the object is not ready for it.
fn correct(
    cluster: &Cluster,
    correction: &Correction,
    is_ready: impl Fn(&Value) -> bool,
) -> Answer<bool> {
    let version = Path::keys(["metadata", "resourceVersion"]);
    let mut attempt = 0;
    loop {
        let Some(now) = cluster.get(&correction.wanted)?.filter(&is_ready) else {
            return Ok(false);
        };
        let mut change = patch::between(&now, &correction.applied_to(&now));
        version.set(&mut change, version.get(&now).clone());
        tracing::debug!(object = %now.id(), "correcting");
        attempt += 1;
        match cluster.write(&now, Write::Merge(&change), Sender::Helm) {
            Err(failure) if failure.is_conflict() && attempt < ATTEMPTS => {}
            written => return written.map(|_| true),
        }
    }
}
