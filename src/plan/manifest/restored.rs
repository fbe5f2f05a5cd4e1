//! The manifest of a rollback: the objects of the revision that it restores.
//!
//! Under `becalm/rollback: skip` it brings back the old pods, and does not run the old migration. The old Job comes back
//! as a placeholder, since the old pods may wait for it by name.

use serde_json::Value;

use super::outside::{self, LiveConfig, Readings};
use crate::diagnostic::Diagnostic;
use crate::digest::{Canonical, Digest};
use crate::k8s::compare::Agreement;
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Kind, Object, claim, marks, placeholder, pod};
use crate::plan::model::reason::ChangeReason;
use crate::plan::{Inputs, Manifest, Substitution};
use crate::release::{Baseline, Revision, RevisionStatus};
use crate::replay;
use crate::replay::Rendered;
use crate::settings::{Requests, Rollback, Settings};

/// The revision as the rules for restarts see it. Plain Helm would have given each deploy other stamps, so going back
/// restarts the workloads that have one. Those that a failed upgrade never reached are left out.
pub fn as_rendered(revision: &Revision, baseline: &Baseline, settings: &Settings) -> Rendered {
    let mut rendered = Rendered::default();
    for object in &revision.objects {
        let id = baseline.release.base_id(object);
        let is_in_place = baseline
            .origin(&id)
            .is_some_and(|it| it.number == revision.number);
        if is_in_place && pod::runs_pods(object) {
            continue;
        }
        if object.annotation(marks::OUTSIDE_HASH).is_some() {
            rendered.restless.insert(id.clone());
        }
        if !settings.stamps.of_chart(object).is_empty() {
            rendered.drawn_stamps.insert(id);
        }
        rendered.objects.push(object.clone());
    }
    rendered
}

pub fn manifest(
    inputs: Inputs,
    revision: Revision,
    baseline: &Baseline,
    outside_config: &LiveConfig,
) -> Manifest {
    let settings = &inputs.options.settings;
    let rendered = as_rendered(&revision, baseline, settings);
    let readings = Readings::take(&rendered, &[], outside_config, baseline, inputs.options);
    let mut form = Canonical::default();
    form.text("rollback").text(&revision.number.to_string());
    form.set(revision.objects.iter().map(Digest::of_value));
    let revival = replay::by_rollback(baseline, &revision);
    let mut manifest = Manifest {
        chart: revision.chart_version(),
        render_digest: Some(form.finish()),
        objects: revision.objects,
        successors: revival.successors,
        warnings: revival.warnings,
        asking_for_restarts: outside::asking_for_restarts(&rendered, baseline, settings),
        drawn_stamps: rendered.drawn_stamps,
        ..Manifest::default()
    };
    for (workload, configs) in readings.changes() {
        // A Job would not restart, but run again.
        if workload.known_kind() != Kind::Job {
            let reasons = configs.into_iter().map(ChangeReason::OutsideConfig);
            manifest.need_restarts(reasons.map(|reason| (workload.clone(), reason)));
        }
    }
    let mut substitution = Substitution {
        revision: revision.number,
        jobs: Vec::new(),
        hooks: Vec::new(),
        edited: Vec::new(),
    };
    for object in manifest.objects.iter().filter(|it| claim::is_claim(it)) {
        // Helm would delete it with its data, and create it again.
        if inputs.intent.fires(object)
            && !hook::is_deleted_after_success(object)
            && baseline.predecessor(object).is_some()
        {
            manifest.skipped_hooks.insert(hook::key(object));
            substitution.hooks.push(object.clone());
        }
    }
    for job in &mut manifest.objects {
        if !skips(job, baseline.predecessor(job), settings) {
            continue;
        }
        let is_asked_for = inputs.requests.reruns(job);
        if job.is_hook() {
            if !hook::events_during(job, Operation::Rollback).is_empty() && !is_asked_for {
                manifest.skipped_hooks.insert(hook::key(job));
                substitution.hooks.push(job.clone());
            }
            continue;
        }
        let has_run = baseline
            .live_of(job)
            .is_some_and(|live| is_same_job(live, job) && !placeholder::is_placeholder(live));
        if !has_run && !is_asked_for {
            placeholder::make(job);
            if revision.status == RevisionStatus::Failed {
                manifest
                    .warnings
                    .push(may_never_have_run(job, revision.number));
            }
        }
        substitution.jobs.push(job.clone());
    }
    manifest.substitution = Some(substitution);
    manifest
}

/// A placeholder stands for a Job that ran once, which cannot be said of a failed revision's.
fn may_never_have_run(job: &Value, revision: u64) -> Diagnostic {
    let warning = format!(
        "revision {revision} failed, so {} may never have run; later upgrades skip it too",
        job.id()
    );
    Diagnostic::new(warning).hint(format!("--rerun {} runs it", job.base_name()))
}

/// The old revision may be from before the annotation, so the Job's deployed version counts too.
pub fn skips(job: &Value, deployed: Option<&Value>, settings: &Settings) -> bool {
    let says_so = |job: &Value| settings.policy(job).rollback == Rollback::Skip;
    job.known_kind() == Kind::Job && (says_so(job) || deployed.is_some_and(says_so))
}

/// A Job from before becalm has no generation, and then its containers tell.
fn is_same_job(live: &Value, wanted: &Value) -> bool {
    if live.is_terminating() {
        return false;
    }
    match wanted.annotation(marks::GENERATION) {
        Some(generation) => live.annotation(marks::GENERATION) == Some(generation),
        None => {
            Agreement::of(&wanted["spec"]["template"], &live["spec"]["template"]).different == 0
        }
    }
}

/// For an upgrade after such a rollback: a placeholder stays one for as long as its Job does not change.
pub fn keep_placeholders(objects: &mut [Value], baseline: &Baseline, requests: &Requests) {
    for job in objects {
        let stays = baseline
            .live_of(job)
            .is_some_and(|live| placeholder::is_placeholder(live) && is_same_job(live, job));
        if stays && !job.is_hook() && !requests.reruns(job) {
            placeholder::make(job);
        }
    }
}
