//! Looks for what may be in a deploy's way: a hook's last run, a StatefulSet's stuck pod, or a PVC.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::Result;
use crate::k8s::{Id, Kind, Object, claim, selector};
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
    get_all(
        cluster,
        hook_runs::in_question(inputs, manifest, baseline),
        baseline,
    )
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
    get_all(cluster, hooks.collect(), baseline)
}

fn get_all(
    cluster: &Cluster,
    hooks: Vec<&Value>,
    baseline: &Baseline,
) -> Answer<HashMap<Id, Value>> {
    let answers = parallel::map(&hooks, CONCURRENCY, |hook| cluster.get(hook));
    let mut runs = HashMap::new();
    for (hook, answer) in hooks.into_iter().zip(answers) {
        runs.extend(answer?.map(|live| (baseline.release.id(hook), live)));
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
    namespaces.extend(jobs.chain(facts.last_runs.values()).map(Object::namespace));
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
