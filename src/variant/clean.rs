//! Finds a release's variants by their labels, and deletes them. Needs neither Helm nor the release.

use http::StatusCode;
use kube::api::PropagationPolicy;
use serde_json::Value;

use super::identity::{VariantSet, is_from_up};
use crate::apply::Deleter;
use crate::apply::prune::Pruned;
use crate::cluster::{Answer, CONCURRENCY, Cluster, Failure, Resource};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::kinds::{IN_VARIANTS, NEVER_IN_VARIANTS};
use crate::k8s::{Object, immutable, owners, pod};
use crate::parallel;
use crate::plan::PruneReason;

/// The lists are many and mostly empty, and each that runs beside another costs a connection.
const LISTS_AT_ONCE: usize = 4;

/// The answers to a list that mean that this user can have put nothing there.
const CLOSED: [StatusCode; 3] = [
    StatusCode::FORBIDDEN,
    StatusCode::NOT_FOUND,
    StatusCode::METHOD_NOT_ALLOWED,
];

pub struct Cleaned {
    pub deleted: Vec<Pruned>,
    /// What could not be searched, and what was spared.
    pub warnings: Vec<Diagnostic>,
}

/// Searches every kind, since a user may have labelled objects of their own to be cleaned with the variant.
pub fn clean(cluster: &Cluster, set: VariantSet, is_dry_run: bool) -> Result<Cleaned> {
    let unsearched = |what: &str, why: &str| {
        Diagnostic::new(format!("{what} was not searched for variants: {why}"))
    };
    let discovered = cluster.deletable_resources()?;
    let mut warnings: Vec<Diagnostic> = discovered
        .broken
        .iter()
        .map(|api| unsearched(api, "it is down"))
        .collect();
    let mut resources = discovered.resources;
    resources.retain(is_searched);
    let answers = parallel::map(&resources, LISTS_AT_ONCE, |resource| {
        if is_made_by_up(resource) {
            list_everywhere(cluster, &resource.api_version, &resource.kind, set)
        } else {
            cluster.list_cached(resource, &set.release.namespace, &set.selector())
        }
    });
    let mut found = Vec::new();
    for (resource, answer) in resources.iter().zip(answers) {
        match answer {
            Ok(objects) => found.extend(objects.into_iter().filter(|live| set.contains(live))),
            Err(failure) if hides_a_variant(resource, &failure) => return Err(failure.into()),
            Err(failure) => {
                let is_closed = failure.code().is_some_and(|code| CLOSED.contains(&code));
                if is_made_by_up(resource) || !is_closed {
                    warnings.push(unsearched(&resource.kind, &failure.to_string()));
                }
            }
        }
    }
    let (spared, found): (Vec<Value>, Vec<Value>) =
        found.into_iter().partition(immutable::is_never_deleted);
    for live in spared {
        warnings.push(Diagnostic::new(format!(
            "{} stays: it may hold data",
            live.id()
        )));
    }
    Ok(Cleaned {
        deleted: delete(cluster, &found, PruneReason::VariantCleaned, is_dry_run),
        warnings,
    })
}

fn is_searched(resource: &Resource) -> bool {
    let group = resource
        .api_version
        .split_once('/')
        .map_or("", |(group, _)| group);
    !NEVER_IN_VARIANTS
        .iter()
        .any(|(other, kinds)| *other == group && kinds.contains(&resource.kind.as_str()))
}

fn is_made_by_up(resource: &Resource) -> bool {
    IN_VARIANTS.iter().any(|(api_version, kind, _)| {
        *api_version == resource.api_version && *kind == resource.kind
    })
}

/// Being unable to look must not pass for there being no variant.
fn hides_a_variant(resource: &Resource, failure: &Failure) -> bool {
    is_made_by_up(resource) && (resource.kind == "Deployment" || !failure.is_forbidden())
}

/// The variants' Deployments.
pub fn list(cluster: &Cluster, set: VariantSet) -> Result<Vec<Value>> {
    let mut deployments = list_everywhere(cluster, "apps/v1", "Deployment", set)?;
    deployments.retain(|live| set.contains(live));
    Ok(deployments)
}

/// What `variant up` has made, as far as the user may see.
pub(super) fn find_made(cluster: &Cluster, set: VariantSet) -> Result<Vec<Value>> {
    let lists = parallel::map(&IN_VARIANTS, LISTS_AT_ONCE, |(api_version, kind, _)| {
        list_everywhere(cluster, api_version, kind, set)
    });
    let mut made = Vec::new();
    for list in lists {
        match list {
            Err(failure) if failure.is_forbidden() => {}
            list => made.extend(list?),
        }
    }
    made.retain(|live| set.has_made(live));
    Ok(made)
}

/// A chart may put objects in any namespace. A user who may not look in all gets those of the release's own.
fn list_everywhere(
    cluster: &Cluster,
    api_version: &str,
    kind: &str,
    set: VariantSet,
) -> Answer<Vec<Value>> {
    let list = |namespace| cluster.list(api_version, kind, namespace, &set.selector());
    match list("") {
        Err(failure) if failure.is_forbidden() => list(&set.release.namespace),
        listed => listed,
    }
}

/// The order of deletion: traffic stops before pods do, and pods before what they need.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    Services,
    Workloads,
    OthersInNamespaces,
    ClusterWide,
}

impl Round {
    const ALL: [Self; 4] = [
        Self::Services,
        Self::Workloads,
        Self::OthersInNamespaces,
        Self::ClusterWide,
    ];

    fn of(live: &Value) -> Self {
        if live.namespace().is_empty() {
            Self::ClusterWide
        } else if (live.group(), live.kind()) == ("", "Service") {
            Self::Services
        } else if live.kind() == "Pod" || !pod::templates(live).is_empty() {
            Self::Workloads
        } else {
            Self::OthersInNamespaces
        }
    }
}

/// Stops after a round in which something could not be deleted, since that may need what comes later. What one of the
/// objects owns is left to the garbage collector, unless it is a PVC.
pub(super) fn delete(
    cluster: &Cluster,
    objects: &[Value],
    reason: PruneReason,
    is_dry_run: bool,
) -> Vec<Pruned> {
    let is_owned = |live: &Value| objects.iter().any(|other| owners::is_owned_by(live, other));
    let mut deleted: Vec<Pruned> = Vec::new();
    for round in Round::ALL {
        let mut due: Vec<&Value> = objects
            .iter()
            .filter(|live| Round::of(live) == round && !is_owned(live))
            .collect();
        due.sort_by_key(|live| live.id());
        if is_dry_run {
            deleted.extend(due.iter().map(|live| Pruned::due(live, reason)));
            continue;
        }
        let deleter = Deleter::new(cluster, due.iter().copied());
        // Never orphans: the primary's selector matches a variant's ReplicaSets, and would adopt them.
        let propagation = || PropagationPolicy::Background;
        deleted.extend(parallel::map(&due, CONCURRENCY, |live| match &deleter {
            Ok(deleter) => {
                let mut owned = objects.iter().filter(|it| owners::is_owned_by(it, live));
                let freed = owned.try_for_each(|it| deleter.free_claims(it));
                Pruned::new(
                    live,
                    reason,
                    freed.and_then(|()| deleter.delete(live, propagation())),
                )
            }
            // `variant up` makes nothing that owns a claim, so cleaning up after it takes no right to list those.
            Err(_) if is_from_up(live) => {
                Pruned::new(live, reason, cluster.delete_with(live, propagation()))
            }
            Err(error) => Pruned::new(live, reason, Err(error)),
        }));
        if deleted.iter().any(|pruned| pruned.failure.is_some()) {
            break;
        }
    }
    deleted
}
