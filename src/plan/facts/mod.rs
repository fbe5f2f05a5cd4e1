//! Asks the cluster, and registries, for what a plan is decided from. This is all the I/O of planning. It decides
//! nothing and changes nothing: every write is a dry run.

mod definitions;
mod dry_run;
mod images;
mod obstacles;
mod pods;
mod replacement;
mod reply;

use std::thread;

use serde_json::Value;

pub use obstacles::stuck_stateful_set;

use super::decide::definitions::is_applied;
use super::decide::pods::admission;
use super::guard::{Sides, values};
use super::manifest::live_values::autoscaler_namespaces;
use super::manifest::outside::{LiveConfig, Lookup};
use super::manifest::{restored, rules};
use super::{Current, Facts, Inputs, Manifest, Surroundings, Target};
use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::k8s::hook::Operation;
use crate::parallel;
use crate::release::expired_jobs::JobRecord;
use crate::release::listing::{self, Listing, Search};
use crate::release::{Baseline, Store};

/// What `prepare` needs.
pub fn surroundings(
    cluster: &Cluster,
    inputs: Inputs,
    target: &Target,
    baseline: &Baseline,
) -> Result<Surroundings> {
    let restored;
    let rendered = match target {
        Target::Chart(rendered) => &**rendered,
        Target::Revision(revision) => {
            restored = restored::as_rendered(revision, baseline, &inputs.options.settings);
            &restored
        }
        Target::Nothing => return Ok(Surroundings::default()),
    };
    let (floating, warnings) = images::floating_tags(
        rendered,
        baseline,
        &inputs.options.settings,
        inputs.requests,
    );
    let config = outside_config(cluster, &rules::outside_config(inputs, rendered, baseline))?;
    Ok(Surroundings {
        config,
        floating,
        warnings,
    })
}

fn outside_config(cluster: &Cluster, needed: &[Value]) -> Result<LiveConfig> {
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

/// What `keep_live_values` needs. Adds the live version of the manifest's objects to the baseline, and gives the
/// autoscalers that may have scaled them.
pub fn live_objects(
    cluster: &Cluster,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &mut Baseline,
) -> Answer<Listing> {
    let job_record = match inputs.intent.operation {
        Operation::Uninstall => Some(JobRecord::identity(&baseline.release)),
        _ => JobRecord::needed_by(&manifest.objects, &baseline.release),
    };
    let outside = values::outside_config(
        &Sides::new(baseline, &manifest.objects),
        &manifest.secret_fields,
    );
    baseline.fetch(
        cluster,
        manifest.objects.iter().chain(&job_record).chain(&outside),
    )?;
    let namespaces = autoscaler_namespaces(&manifest.objects, baseline);
    listing::list(
        cluster,
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        &namespaces,
        "",
    )
}

/// What `decide` needs.
pub fn gather(
    store: Store,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Result<Facts> {
    thread::scope(|scope| {
        // Helm has read the release by itself, later than becalm. This tells whether both saw the same.
        let revisions = scope.spawn(|| store.list());
        let cluster = store.cluster;
        let last_runs = scope.spawn(|| obstacles::last_runs(cluster, inputs, manifest, baseline));
        let mut facts = of_objects(store, inputs, manifest, baseline)?;
        facts.revisions = Some(parallel::join(revisions)?);
        facts.last_runs = parallel::join(last_runs)?;
        if inputs.intent.operation == Operation::Uninstall {
            return Ok(facts);
        }
        facts.claims = obstacles::claims(cluster, manifest, baseline, &facts)?;
        Ok(facts)
    })
}

fn of_objects(
    store: Store,
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Result<Facts> {
    let cluster = store.cluster;
    if inputs.intent.operation == Operation::Uninstall {
        let listing = listing::generations(cluster, baseline, &[], Search::Thorough)?;
        return Ok(Facts {
            warnings: Vec::from_iter(
                listing.gap("older generations that cannot be listed stay in the cluster"),
            ),
            generations: listing.objects,
            claims: obstacles::claims(cluster, manifest, baseline, &Facts::default())?,
            ..Facts::default()
        });
    }
    let definitions = definitions::compare(cluster, &manifest.definitions, inputs.requests)?;
    let (mut applied, others): (Vec<_>, Vec<_>) =
        (definitions.into_iter()).partition(|it| is_applied(it, &inputs.intent, inputs.requests));
    let mut facts = dry_run::of_each_object(store, inputs.intent, manifest, baseline, &applied)?;
    applied.extend(others);
    facts.definitions = applied;
    facts.unserved = definitions::unserved(cluster, inputs.intent.stored_with_hooks(baseline))?;

    let listing = listing::generations(cluster, baseline, &manifest.objects, Search::Quick)?;
    facts.warnings.extend(
        listing.gap("older generations that cannot be listed are neither waited for nor pruned"),
    );
    facts.generations = listing.objects;
    let old = old_generations(inputs, manifest, baseline, &facts.generations);
    facts.pods = listing::pods_near(cluster, &baseline.release, old.into_iter())?;

    facts.live_hooks = obstacles::live_hooks(cluster, inputs, manifest, baseline)?;
    facts.kubectl_flags = cluster.kubectl_flags.clone();
    let mut new_pods = admission::new_pods(inputs, manifest, baseline, &facts);
    pods::admit(cluster, manifest, &mut new_pods)?;
    facts.needed = pods::needed(cluster, &new_pods, baseline)?;
    facts.new_pods = new_pods;
    facts.stateful_pods = obstacles::stateful_pods(cluster, inputs, manifest, baseline)?;
    Ok(facts)
}

/// Pods matter only where there is old config that they could be using.
fn old_generations<'a>(
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &'a Baseline,
    generations: &'a [Value],
) -> Vec<&'a Value> {
    let current = Current::new(manifest.without_hooks(), &baseline.release);
    let mut old: Vec<&Value> = generations
        .iter()
        .filter(|live| current.is_outdated(live))
        .collect();
    for stored in inputs.intent.stored(baseline).values() {
        if let Some(live) = baseline.live_of(stored)
            && current
                .successor(live)
                .is_some_and(|new| new.name() != live.name())
        {
            old.push(live);
        }
    }
    old
}
