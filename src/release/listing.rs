//! Lists the live objects around a release: older generations, and the pods that use its config.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Baseline, Release};
use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, kinds, marks, selector};
use crate::parallel;

/// Which kinds to list when looking for older generations.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// Jobs, and the kinds of which the release is known to have generations.
    Quick,
    /// Every kind that can have generations.
    Thorough,
}

/// Some objects, and what may be missing among them.
#[derive(Default)]
pub struct Listing {
    pub objects: Vec<Value>,
    /// The server's words on each list that the user may not make.
    pub forbidden: Vec<String>,
}

impl Listing {
    /// Says what follows from the lists that are missing, if any are.
    pub fn gap(&self, consequence: &str) -> Option<Diagnostic> {
        if self.forbidden.is_empty() {
            return None;
        }
        Some(Diagnostic::new(consequence).detail(self.forbidden.join("\n")))
    }
}

/// The objects of a kind in these namespaces.
pub fn list(
    cluster: &Cluster,
    api_version: &str,
    kind: &str,
    namespaces: &BTreeSet<String>,
    labels: &str,
) -> Answer<Listing> {
    let mut listing = Listing::default();
    for namespace in namespaces {
        match cluster.list(api_version, kind, namespace, labels) {
            Err(failure) if failure.is_forbidden() => listing.forbidden.push(failure.to_string()),
            // The cluster has no such kind.
            Err(failure) if failure.is_not_found() => {}
            listed => listing.objects.extend(listed?),
        }
    }
    Ok(listing)
}

/// The live objects among which to look for older generations of `manifest` and of the stored revisions. They
/// include the current generations, and objects of other releases.
pub fn generations(
    cluster: &Cluster,
    baseline: &Baseline,
    manifest: &[Value],
    search: Search,
) -> Answer<Listing> {
    let is_thorough = search == Search::Thorough;
    let namespaces_with = |kind: &str| {
        let mut namespaces = BTreeSet::new();
        for object in manifest.iter().chain(baseline.history.objects()) {
            let has_generations = match object.known_kind() {
                Kind::Job | Kind::CronJob => kind == "Job",
                _ => object.kind() == kind && (is_thorough || object.is_generation()),
            };
            if has_generations && !object.is_hook() {
                namespaces.insert(baseline.release.id(object).namespace);
            }
        }
        namespaces
    };
    let from_helm = selector::query([(marks::MANAGED_BY, "Helm")]);
    let lists = parallel::map(
        &kinds::WITH_GENERATIONS,
        CONCURRENCY,
        |(api_version, kind)| {
            // A CronJob's Jobs lack Helm's label.
            let labels = if *kind == "Job" { "" } else { &from_helm };
            let mut namespaces = namespaces_with(kind);
            let is_in_release = !namespaces.is_empty();
            if is_thorough {
                namespaces.insert(baseline.release.namespace.clone());
            }
            let mut listing = list(cluster, api_version, kind, &namespaces, labels)?;
            // Nobody needs the right to list a kind that the release does not have.
            if !is_in_release {
                listing.forbidden.clear();
            }
            Answer::Ok(listing)
        },
    );
    let mut all = Listing::default();
    for listing in lists {
        let listing = listing?;
        all.objects.extend(listing.objects);
        all.forbidden.extend(listing.forbidden);
    }
    Ok(all)
}

/// The pods that could be using any of the ConfigMaps and Secrets among these objects. `None` if the user may not
/// look, which must not pass for there being none.
pub fn pods_near<'v>(
    cluster: &Cluster,
    release: &Release,
    objects: impl Iterator<Item = &'v Value>,
) -> Answer<Option<Vec<Value>>> {
    let configs = objects.filter(|object| object.known_kind().is_config());
    let namespaces: BTreeSet<String> = configs.map(|config| release.id(config).namespace).collect();
    let lists = namespaces
        .iter()
        .map(|namespace| cluster.list("v1", "Pod", namespace, ""));
    match lists.collect::<Answer<Vec<_>>>() {
        Err(failure) if failure.is_forbidden() => Ok(None),
        lists => Ok(Some(lists?.into_iter().flatten().collect())),
    }
}
