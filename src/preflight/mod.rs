//! Asks the cluster for what a plan is decided from. Nothing in here changes a cluster: every write is a dry run.

mod definitions;
mod dry_run;
mod images;
mod intent;
mod obstacles;
mod replacement;
mod reply;

use std::collections::HashMap;

use serde_json::Value;

pub use images::floating_tags;
pub use intent::intent;
pub use obstacles::add_obstacles;

use crate::cluster::{CONCURRENCY, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Id, Object};
use crate::parallel;
use crate::plan::outside::{LiveConfig, Lookup};
use crate::plan::{self, Current, Draft, Facts, Plan, unseen_claims};
use crate::release::{Deployed, Search};
use crate::settings::Requests;

/// Looks up ConfigMaps and Secrets that are not the release's.
pub fn outside_config(cluster: &Cluster, needed: &[Value]) -> Result<LiveConfig> {
    let answers = parallel::map(needed, CONCURRENCY, |config| cluster.get(config));
    let mut live = LiveConfig::new();
    for (config, answer) in needed.iter().zip(answers) {
        let lookup = match answer {
            Ok(Some(found)) => Lookup::Found(found),
            Ok(None) => Lookup::Missing,
            Err(failure) if failure.is_forbidden() => Lookup::Forbidden,
            Err(failure) => return Err(failure.into()),
        };
        live.insert(config.id(), lookup);
    }
    Ok(live)
}

/// The live autoscalers that may have scaled any of these objects, and a warning if some cannot be seen.
pub fn autoscalers(
    deployed: &Deployed,
    objects: &[Value],
    predecessors: &HashMap<Id, Value>,
) -> Result<(Vec<Value>, Option<Diagnostic>)> {
    let namespaces = plan::autoscaler_namespaces(objects, predecessors, deployed.snapshot());
    let listing = deployed.list("autoscaling/v2", "HorizontalPodAutoscaler", &namespaces, "")?;
    let warning = listing
        .gap("replicas that an autoscaler has set may go back to the chart's, as with plain Helm");
    Ok((listing.objects, warning))
}

/// The live objects of the draft must have been fetched.
pub fn facts(deployed: &Deployed, draft: &Draft, requests: &Requests) -> Result<Facts> {
    let definitions = definitions::compare(&deployed.cluster, &draft.definitions, requests)?;
    let (mut applied, others): (Vec<_>, Vec<_>) = (definitions.into_iter())
        .partition(|it| plan::definitions::is_applied(it, &draft.intent, requests));
    let dry_runs = dry_run::of_each_object(deployed, draft, &applied)?;
    applied.extend(others);
    let listing = deployed.list_generations(&draft.manifest.objects, Search::Quick)?;
    let warning =
        listing.gap("older generations that cannot be listed are neither waited for nor pruned");
    let generations = listing.objects;

    // Pods matter only where there is old config that they could be using.
    let current = Current::new(draft.manifest.without_hooks(), &deployed.release);
    let mut old: Vec<&Value> = generations
        .iter()
        .filter(|live| current.is_outdated(live))
        .collect();
    for stored in draft.intent.stored(deployed.snapshot()).values() {
        if let Some(live) = deployed.live_of(stored)
            && current
                .successor(live)
                .is_some_and(|new| new.name() != live.name())
        {
            old.push(live);
        }
    }
    let pods = deployed.pods_near(old.into_iter())?;
    Ok(Facts {
        definitions: applied,
        unserved: definitions::unserved(deployed, draft)?,
        generations,
        pods,
        warnings: warning.into_iter().collect(),
        ..dry_runs
    })
}

/// Takes out of a plan each delete for which the PVCs cannot be checked. Asks nothing if there is no delete.
pub fn guard_claims(deployed: &Deployed, plan: Plan) -> Result<Plan> {
    let mut closed = HashMap::new();
    for namespace in unseen_claims::namespaces(&plan) {
        let mut listing = deployed.list(
            "v1",
            "PersistentVolumeClaim",
            &[namespace.clone()].into(),
            "",
        )?;
        if let Some(words) = listing.forbidden.pop() {
            closed.insert(namespace, words);
        }
    }
    Ok(unseen_claims::spare(plan, &closed))
}
