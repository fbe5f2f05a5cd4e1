//! Pods that restart on `shop:latest` may start new code. Plain Helm would run `Job/migrate-{{ .Release.Revision }}` from
//! that image in the same deploy, so the Job runs although it has not changed.

use std::collections::HashSet;

use serde_json::Value;

use super::mark;
use crate::k8s::{Kind, Object, job, pod, readiness};
use crate::plan::manifest::restored;
use crate::plan::model::reason::ChangeReason;
use crate::plan::{Inputs, Manifest};
use crate::release::Baseline;

/// The workloads have their final pod templates.
pub fn follow(inputs: Inputs, manifest: &mut Manifest, baseline: &Baseline) {
    if !baseline.is_release() {
        return;
    }
    let mut pulled = HashSet::new();
    for workload in manifest.without_hooks() {
        if readiness::replaces_pods(workload) && mark::has_new_template(workload, baseline) {
            pulled.extend(pod::floating_images(workload));
        }
    }
    let mut runs = Vec::new();
    for job in manifest.without_hooks() {
        let id = baseline.release.base_id(job);
        if job.known_kind() == Kind::Job
            && !manifest.needed_restarts.contains_key(&id)
            && helm_would_run(job, inputs, manifest, baseline)
            && let Some(image) = (pod::images(job).into_iter()).find(|it| pulled.contains(it))
        {
            runs.push((id, ChangeReason::SharesImage(image.into())));
        }
    }
    manifest.need_restarts(runs);
}

/// It would have a new name or stamp, or its TTL has removed it.
fn helm_would_run(job: &Value, inputs: Inputs, manifest: &Manifest, baseline: &Baseline) -> bool {
    let settings = &inputs.options.settings;
    let is_spared = manifest.substitution.is_some()
        && restored::skips(job, baseline.predecessor(job), settings);
    let has_expired = job::expires(job) && baseline.live_of(job).is_none();
    let is_new_each_time = manifest
        .drawn_stamps
        .contains(&baseline.release.base_id(job));
    (has_expired || is_new_each_time) && !is_spared && !settings.policy(job).ignore
}
