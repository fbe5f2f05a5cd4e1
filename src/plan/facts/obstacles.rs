//! Looks for what may be in a deploy's way: a hook's last run, a StatefulSet's stuck pod, or a PVC.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::cluster::{Answer, CONCURRENCY, Cluster, Failure};
use crate::diagnostic::Result;
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Id, Kind, Object, claim, hook, pod_health, selector};
use crate::parallel;
use crate::plan::guard::{Sides, volumes};
use crate::plan::model::answers::Listed;
use crate::plan::{DryRun, Facts, Inputs, Manifest, hook_runs, stuck_pods};
use crate::release::Baseline;

pub(super) fn last_runs(
    cluster: &Cluster,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Answer<HashMap<Id, Value>> {
    let hooks = hook_runs::in_question(inputs, manifest, baseline);
    // A user who may create a hook and not read it deploys as with plain Helm.
    get_all(cluster, hooks, baseline, Failure::is_forbidden)
}

pub(super) fn live_hooks(
    cluster: &Cluster,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Answer<HashMap<Id, Value>> {
    let holds_a_secret = |hook: &Value| {
        let mut fields = manifest.secret_fields.fields.iter();
        hook.known_kind().is_config()
            && fields.any(|field| field.object == baseline.release.id(hook))
    };
    let hooks = manifest
        .running_hooks(inputs.intent)
        .filter(|hook| claim::is_claim(hook) || holds_a_secret(hook));
    get_all(cluster, hooks.collect(), baseline, |_| false)
}

fn get_all(
    cluster: &Cluster,
    hooks: Vec<&Value>,
    baseline: &Baseline,
    may_pass: fn(&Failure) -> bool,
) -> Answer<HashMap<Id, Value>> {
    let answers = parallel::map(&hooks, CONCURRENCY, |hook| cluster.get(hook));
    let mut runs = HashMap::new();
    for (hook, answer) in hooks.into_iter().zip(answers) {
        match answer {
            Ok(live) => runs.extend(live.map(|live| (baseline.release.id(hook), live))),
            Err(failure) if may_pass(&failure) => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(runs)
}

pub(super) fn stateful_pods(
    cluster: &Cluster,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Result<HashMap<Id, Listed>> {
    let mut pods = HashMap::new();
    for wanted in manifest.without_hooks() {
        if let Some(live) = baseline.live_of(wanted)
            && live.known_kind() == Kind::StatefulSet
            && stuck_pods::may_be_stuck(live)
            && !inputs.options.settings.checked_policy(wanted)?.ignore
        {
            let listed = cluster.list(
                "v1",
                "Pod",
                live.namespace(),
                &selector::query_for_pods(live),
            );
            pods.insert(
                baseline.release.id(wanted),
                listed.map_err(|it| it.to_string()),
            );
        }
    }
    Ok(pods)
}

/// Before there is a manifest: a StatefulSet that is seen to be stuck on a broken pod. `None` too while a load balancer
/// has no address, for which only Helm 3's way of waiting would wait.
pub fn stuck_stateful_set(cluster: &Cluster, baseline: &Baseline) -> Option<Id> {
    let of_kind = |kind| {
        baseline
            .live
            .values()
            .filter(move |live| live.kind() == kind)
    };
    if of_kind("Service").any(|live| readiness::of(live) != Some(Readiness::Ready)) {
        return None;
    }
    for live in of_kind("StatefulSet").filter(|live| stuck_pods::may_be_stuck(live)) {
        let labels = selector::query_for_pods(live);
        let pods = cluster.list("v1", "Pod", live.namespace(), &labels).ok()?;
        let stuck = stuck_pods::find(live, pods, true);
        if stuck.iter().any(|it| pod_health::is_broken(&it.pod)) {
            return Some(live.id());
        }
    }
    None
}

/// In each namespace where the guard needs them, or where becalm may delete an object, which could own one. An empty namespace stands for all.
pub(super) fn claims(
    cluster: &Cluster,
    manifest: &Manifest,
    baseline: &Baseline,
    facts: &Facts,
) -> Answer<HashMap<String, Listed>> {
    let guarded = volumes::namespaces(&Sides::new(baseline, &manifest.objects));
    let mut namespaces = BTreeSet::from_iter(guarded.iter().map(String::as_str));
    for wanted in manifest.without_hooks() {
        let dry_run = facts.dry_runs.get(&baseline.release.id(wanted));
        if let Some(live) = baseline.live_of(wanted)
            && matches!(dry_run, Some(DryRun::Refused(_)))
        {
            namespaces.insert(live.namespace());
        }
    }
    let jobs = facts
        .generations
        .iter()
        .chain(baseline.live.values())
        .filter(|it| it.known_kind() == Kind::Job);
    namespaces.extend(jobs.map(Object::namespace));
    for hook in manifest
        .hooks()
        .filter(|it| !hook::is_deleted_before_it_runs(it))
    {
        let last_run = facts.last_runs.get(&baseline.release.id(hook));
        namespaces.extend(last_run.map(Object::namespace));
    }
    let mut claims = HashMap::new();
    for namespace in namespaces {
        let listed = match cluster.list("v1", "PersistentVolumeClaim", namespace, "") {
            Err(failure) if failure.is_forbidden() => Err(failure.to_string()),
            listed => Ok(listed?),
        };
        claims.insert(namespace.to_owned(), listed);
    }
    Ok(claims)
}
