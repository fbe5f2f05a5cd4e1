//! The guard of `plan/guard/`, for a render that another tool applies.

use serde_json::Value;

use super::discover::Discoverer;
use crate::commands::argocd::sync;
use crate::commands::{Consumer, Task};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::plan::Facts;
use crate::plan::guard::{Sides, values, volumes};
use crate::release::Baseline;
use crate::replay::Rendered;

/// Volumes count only where there is a `cluster` to have them.
pub fn check(
    task: &Task,
    consumer: &Consumer,
    baseline: &Baseline,
    rendered: &Rendered,
    cluster: Option<&Discoverer>,
) -> Result<()> {
    let objects = [&rendered.objects[..], &rendered.hidden_hooks].concat();
    let sides = Sides::new(baseline, &objects);
    let (mut facts, mut refusals) = (Facts::default(), Vec::new());
    if let Some(cluster) = cluster {
        for namespace in volumes::namespaces(&sides) {
            let claims = cluster.claims(&namespace);
            facts.claims.insert(namespace, claims);
        }
        refusals.extend(
            deleted_claims(task, consumer, &sides, &facts)
                .or_else(|| volumes::refusal(&sides, &facts.claims, task.requests)),
        );
    }
    refusals.extend(values::refusal(
        &sides,
        &rendered.secret_fields,
        &facts,
        task.requests,
    ));
    let Some(mut refusal) = refusals.pop() else {
        return Ok(());
    };
    for other in refusals {
        refusal = refusal.detail(format!("Also, {other}"));
    }
    Err(refusal.detail(consumer.how_to_answer().unwrap_or_default()))
}

/// The helper keeps a claim that leaves the chart. Argo CD and the provider's Helm would delete it.
fn deleted_claims(
    task: &Task,
    consumer: &Consumer,
    sides: &Sides,
    facts: &Facts,
) -> Option<Diagnostic> {
    let (is_spared, annotation): (fn(&Value) -> bool, _) = match consumer {
        Consumer::Unknown => return None,
        Consumer::ArgoCd(_) => (
            sync::is_never_pruned,
            "argocd.argoproj.io/sync-options=Prune=false",
        ),
        Consumer::Terraform => (Value::is_kept, "helm.sh/resource-policy=keep"),
    };
    volumes::refusal_to_delete(sides, &facts.claims, task.requests, is_spared, annotation)
}
