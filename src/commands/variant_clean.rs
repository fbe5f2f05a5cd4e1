//! Finds a release's variants by their labels, and deletes them. Needs neither Helm nor the release.

use http::StatusCode;
use serde_json::Value;

use super::prune::Pruned;
use crate::cluster::{Answer, CONCURRENCY, Cluster, Resource};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, immutable};
use crate::parallel;
use crate::plan::variant::{self, KINDS, Scope};

/// The lists are many and mostly empty, and each that runs beside another costs a connection.
const LISTS_AT_ONCE: usize = 4;

pub struct Cleaned {
    pub deleted: Vec<Pruned>,
    /// What could not be searched, and what was spared.
    pub warnings: Vec<Diagnostic>,
}

pub fn clean(cluster: &Cluster, scope: Scope, dry_run: bool) -> Result<Cleaned> {
    let discovered = cluster.deletable_resources()?;
    let unsearched = |what: &str, why: &str| {
        Diagnostic::new(format!("{what} was not searched for variants: {why}"))
    };
    let mut warnings: Vec<Diagnostic> = discovered
        .broken
        .iter()
        .map(|api| unsearched(api, "it is down"))
        .collect();
    let is_ours = |it: &Resource| {
        KINDS
            .iter()
            .any(|row| row.0 == it.api_version && row.1 == it.kind)
    };
    let mut resources = discovered.resources;
    resources.retain(|resource| variant::is_searched(&resource.api_version, &resource.kind));
    let answers = parallel::map(&resources, LISTS_AT_ONCE, |resource| {
        match is_ours(resource) {
            true => everywhere(cluster, &resource.api_version, &resource.kind, scope),
            false => cluster.list_cached(resource, &scope.release.namespace, &scope.selector()),
        }
    });
    let mut found = Vec::new();
    for (resource, answer) in resources.iter().zip(answers) {
        let shut = [
            StatusCode::FORBIDDEN,
            StatusCode::NOT_FOUND,
            StatusCode::METHOD_NOT_ALLOWED,
        ];
        match answer {
            Ok(objects) => found.extend(objects.into_iter().filter(|live| scope.contains(live))),
            // Being unable to look must not pass for there being no variant.
            Err(failure)
                if is_ours(resource)
                    && (resource.kind == "Deployment" || !failure.is_forbidden()) =>
            {
                return Err(failure.into());
            }
            Err(failure)
                if !is_ours(resource)
                    && failure.code().is_some_and(|code| shut.contains(&code)) => {}
            Err(failure) => warnings.push(unsearched(&resource.kind, &failure.to_string())),
        }
    }
    let (spared, found): (Vec<Value>, Vec<Value>) =
        found.into_iter().partition(immutable::is_never_deleted);
    warnings.extend(
        spared
            .iter()
            .map(|live| Diagnostic::new(format!("{} stays: it may hold data", live.id()))),
    );
    Ok(Cleaned {
        deleted: delete(cluster, &found, "part of a variant", dry_run),
        warnings,
    })
}

/// The variants' Deployments.
pub fn list(cluster: &Cluster, scope: Scope) -> Result<Vec<Value>> {
    Ok(everywhere(cluster, "apps/v1", "Deployment", scope)?
        .into_iter()
        .filter(|live| scope.contains(live))
        .collect())
}

/// What `variant up` has made, as far as the user may see.
pub(super) fn find_made(cluster: &Cluster, scope: Scope) -> Result<Vec<Value>> {
    let lists = parallel::map(&KINDS, LISTS_AT_ONCE, |(api_version, kind, _)| {
        everywhere(cluster, api_version, kind, scope).or_else(|failure| {
            if failure.is_forbidden() {
                Ok(Vec::new())
            } else {
                Err(failure)
            }
        })
    });
    let lists = lists.into_iter().collect::<Answer<Vec<_>>>()?;
    Ok(lists
        .into_iter()
        .flatten()
        .filter(|live| scope.has_made(live))
        .collect())
}

/// A chart may put objects in any namespace. A user who may not look in all gets those of the release's own.
fn everywhere(
    cluster: &Cluster,
    api_version: &str,
    kind: &str,
    scope: Scope,
) -> Answer<Vec<Value>> {
    let list = |namespace| cluster.list(api_version, kind, namespace, &scope.selector());
    list("").or_else(|failure| {
        if failure.is_forbidden() {
            list(&scope.release.namespace)
        } else {
            Err(failure)
        }
    })
}

/// Stops after a stage in which something could not be deleted, since that may need what comes later.
pub(super) fn delete(
    cluster: &Cluster,
    objects: &[Value],
    reason: &'static str,
    dry_run: bool,
) -> Vec<Pruned> {
    let mut deleted: Vec<Pruned> = Vec::new();
    for stage in variant::deletion_stages(objects) {
        // Never orphans: the primary's selector matches a variant's ReplicaSets, and would adopt them.
        deleted.extend(parallel::map(&stage, CONCURRENCY, |live| {
            let failure = if dry_run {
                None
            } else {
                cluster.delete(live, "Background", false).err()
            };
            Pruned {
                id: live.id(),
                reason,
                failure: failure.map(|failure| failure.to_string()),
            }
        }));
        if deleted.iter().any(|pruned| pruned.failure.is_some()) {
            break;
        }
    }
    deleted
}
