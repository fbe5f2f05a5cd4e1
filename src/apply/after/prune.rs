//! Looks at the cluster for the conditions of a `Pruning`, and deletes what is due.

use std::collections::HashSet;

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::apply::delete::Deleter;
use crate::apply::rivals::Rivals;
use crate::apply::waiter::Waiter;
use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Id, Object, deployment};
use crate::parallel;
use crate::plan::prune::{AtPruning, Condition, Deletion, Pruning};
use crate::plan::{Plan, PruneReason};
use crate::release::{
    Baseline, Store,
    listing::{self, Search},
};

/// A CronJob can leave thousands of Jobs, and a delete has no body to speak of.
const DELETES_AT_ONCE: usize = 2 * CONCURRENCY;

pub struct Pruned {
    pub id: Id,
    pub reason: PruneReason,
    /// Why it could not be deleted.
    pub failure: Option<String>,
}

impl Pruned {
    /// For a dry run.
    pub fn due(live: &Value, reason: PruneReason) -> Self {
        Self::new(live, reason, Answer::Ok(()))
    }

    pub fn new(
        live: &Value,
        reason: PruneReason,
        answer: std::result::Result<(), impl ToString>,
    ) -> Self {
        Self {
            id: live.id(),
            reason,
            failure: answer.err().map(|failure| failure.to_string()),
        }
    }
}

/// Whether to delete, and how.
#[derive(Clone)]
pub enum Deleting {
    DryRun,
    With(PropagationPolicy),
}

/// Waits for each Deployment whose older version is still serving, and then prunes.
pub fn after_deploy(
    cluster: &Cluster,
    baseline: &Baseline,
    plan: &Plan,
    rivals: Rivals,
    waiter: Waiter,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Pruned>> {
    let pruning = &plan.steps.pruning;
    if pruning.at_risk().is_empty() {
        return Ok(Vec::new());
    }
    let listing = listing::generations(cluster, baseline, &plan.manifest.objects, Search::Quick)?;
    // What cannot be seen may be using old config.
    if let Some(warning) =
        listing.gap("nothing was pruned, since not all older generations can be listed")
    {
        warnings.push(warning);
        return Ok(Vec::new());
    }
    let generations = listing.objects;
    let remaining = pruning.remaining(&generations);
    for (old, condition) in &remaining {
        if let Condition::Replaced(Some(new)) = condition
            && !becomes_available(cluster, new, waiter)?
        {
            let message = format!(
                "{} did not become available, so {} goes on serving",
                new.id(),
                old.id()
            );
            // The revision just before this one may be a failed one.
            let good = baseline
                .history
                .current()
                .map(|good| format!(" {}", good.number));
            let rollback = format!(
                "becalm helm rollback {}{}",
                plan.release.name,
                good.unwrap_or_default()
            );
            let way_out = format!("deploy a fix, or run {}", cluster.suggest(&rollback));
            return Err(Diagnostic::new(message).hint(way_out));
        }
    }
    if remaining.is_empty() {
        return Ok(Vec::new());
    }
    // Another deploy or a rollback may have taken an old generation back.
    let is_overtaken = rivals.have_overtaken(plan.revision).map_err(|cause| {
        Diagnostic::new("nothing was pruned, since another deploy may have begun")
            .detail(cause.to_string())
    })?;
    if is_overtaken {
        waiter.say("nothing was pruned, since another deploy has begun");
        return Ok(Vec::new());
    }
    run(
        cluster,
        baseline,
        pruning,
        &generations,
        &Deleting::With(PropagationPolicy::Background),
    )
}

/// Deletes what Helm has left of the release's older generations.
pub fn after_uninstall(
    store: Store,
    baseline: &Baseline,
    pruning: &Pruning,
) -> Result<Vec<Pruned>> {
    if pruning.candidates.is_empty() {
        return Ok(Vec::new());
    }
    let generations = listing::generations(store.cluster, baseline, &[], Search::Thorough)?.objects;
    let sweep = pruning.sweep(&AtPruning {
        generations: &generations,
        pods: None,
        still_serving: HashSet::new(),
    });
    let propagation = match store.line.value("cascade") {
        Some("orphan") => PropagationPolicy::Orphan,
        _ => PropagationPolicy::Background,
    };
    Ok(delete_all(
        store.cluster,
        &sweep.deletions,
        &Deleting::With(propagation),
    ))
}

fn becomes_available(cluster: &Cluster, wanted: &Value, waiter: Waiter) -> Result<bool> {
    let ask = || {
        Ok(match cluster.get(wanted)? {
            Some(live) if deployment::is_available(&live) => Some(true),
            Some(live) if deployment::has_given_up(&live) => Some(false),
            _ => None,
        })
    };
    Ok(waiter.until(&format!("{} to be available", wanted.id()), ask)? == Some(true))
}

/// Prunes without waiting for anything. `generations` are the live objects, as they have just been listed.
pub fn run(
    cluster: &Cluster,
    baseline: &Baseline,
    pruning: &Pruning,
    generations: &[Value],
    deleting: &Deleting,
) -> Result<Vec<Pruned>> {
    let remaining = pruning.remaining(generations);
    let pods = listing::pods_near(
        cluster,
        &baseline.release,
        remaining.iter().map(|(live, _)| *live),
    )?;
    let mut still_serving = HashSet::new();
    for (old, condition) in remaining {
        // An old version stays unless the new one is seen to be available.
        if let Condition::Replaced(Some(new)) = condition
            && !cluster
                .get(new)?
                .is_some_and(|live| deployment::is_available(&live))
        {
            still_serving.insert(old.uid());
        }
    }
    let sweep = pruning.sweep(&AtPruning {
        generations,
        pods: pods.as_deref(),
        still_serving,
    });
    let pruned = delete_all(cluster, &sweep.deletions, deleting);
    if let Deleting::With(_) = deleting {
        for handover in &sweep.handovers {
            tracing::debug!(object = %handover.config.id(), "handing old config over to its users");
            // If this fails, the next prune deletes it.
            let _ = cluster.patch(handover.config, &handover.patch);
        }
    }
    Ok(pruned)
}

/// Goes on past a failure.
fn delete_all(cluster: &Cluster, deletions: &[Deletion], deleting: &Deleting) -> Vec<Pruned> {
    let Deleting::With(propagation) = deleting else {
        return deletions
            .iter()
            .map(|deletion| Pruned::due(deletion.live, deletion.reason))
            .collect();
    };
    let deleter = Deleter::new(cluster, deletions.iter().map(|deletion| deletion.live));
    parallel::map(deletions, DELETES_AT_ONCE, |&Deletion { live, reason }| {
        tracing::debug!(object = %live.id(), %reason, "pruning");
        match &deleter {
            Ok(deleter) => Pruned::new(live, reason, deleter.delete(live, propagation.clone())),
            Err(error) => Pruned::new(live, reason, Err(error)),
        }
    })
}
