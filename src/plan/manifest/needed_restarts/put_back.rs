//! Someone edits a ConfigMap by hand, and restarts its readers. The next deploy puts the chart's value back, and the
//! manifest shows no change. Without a restart, the pods would go on with a setting that is written nowhere.
//!
//! The dry run tells what is put back. The manifest could not: a webhook may rewrite the config on each update.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{jobs, mark};
use crate::diagnostic::Result;
use crate::k8s::{Id, compare, pod};
use crate::plan::manifest::text;
use crate::plan::model::reason::ChangeReason;
use crate::plan::{DryRun, Facts, Inputs, Manifest};
use crate::release::Baseline;
use crate::settings::{Restart, Settings};

pub fn follow(
    inputs: Inputs,
    manifest: &mut Manifest,
    facts: &mut Facts,
    baseline: &Baseline,
) -> Result<()> {
    let settings = &inputs.options.settings;
    let mut restarted = Vec::new();
    for workload in &manifest.objects {
        if mark::may_restart(workload, baseline, settings)
            && !mark::has_new_template(workload, baseline)
        {
            for config in put_back(workload, facts, baseline, settings) {
                let id = baseline.release.base_id(workload);
                restarted.push((id, ChangeReason::ConfigPutBack(config)));
            }
        }
    }
    if restarted.is_empty() {
        return Ok(());
    }
    manifest.need_restarts(restarted);

    let mut objects = manifest.objects.clone();
    for workload in &mut objects {
        if mark::is_due(workload, inputs.intent, manifest, baseline)
            && !mark::has_new_template(workload, baseline)
        {
            mark::restart(workload, baseline);
            mark_dry_run(workload, facts, baseline);
        }
    }
    text::set_objects(manifest, objects.into_iter().map(Some).collect())?;
    jobs::follow(inputs, manifest, baseline);
    Ok(())
}

/// For the preflight, which comes before [`follow`] has marked the workload.
pub fn restarts(workload: &Value, facts: &Facts, baseline: &Baseline, settings: &Settings) -> bool {
    mark::may_restart(workload, baseline, settings)
        && !put_back(workload, facts, baseline, settings).is_empty()
}

/// The config in which the deploy changes a key that the workload reads.
fn put_back(
    workload: &Value,
    facts: &Facts,
    baseline: &Baseline,
    settings: &Settings,
) -> BTreeSet<Id> {
    let namespace = baseline.release.id(workload).namespace;
    let mut configs = BTreeSet::new();
    for read in pod::all_reads(workload) {
        let id = read.id(&namespace);
        if let Some(DryRun::Accepted { result, .. }) = facts.dry_runs.get(&id)
            && let Some(live) = baseline.live.get(&id)
            && settings.policy(result).restart != Some(Restart::Never)
            && !compare::changed_keys(&read, live, result).is_empty()
        {
            configs.insert(id);
        }
    }
    configs
}

/// The plan compares the live workload with its dry run, and an unchanged one has had none.
fn mark_dry_run(workload: &Value, facts: &mut Facts, baseline: &Baseline) {
    let Some(live) = baseline.live_of(workload) else {
        return;
    };
    let unchanged = || DryRun::Accepted {
        result: live.clone(),
        contested: Vec::new(),
    };
    let dry_run = facts.dry_runs.entry(baseline.release.id(workload));
    if let DryRun::Accepted { result, .. } = dry_run.or_insert_with(unchanged) {
        mark::restart(result, baseline);
    }
}
