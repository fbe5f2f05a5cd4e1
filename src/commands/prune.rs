//! Deletes what a release has left behind.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::claims::Claims;
use super::record;
use super::wait::Waiter;
use crate::cluster::CONCURRENCY;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Id, Kind, Object, marks};
use crate::parallel;
use crate::plan::prune::{self, Current, Stale, Users};
use crate::release::Deployed;
use crate::release::history::History;
use crate::settings::Settings;
use crate::yaml::path::items;

pub struct Pruned {
    pub id: Id,
    pub reason: &'static str,
    /// Why it could not be deleted.
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub propagation: &'static str,
    pub dry_run: bool,
}

pub const USUAL: Manner = Manner {
    propagation: "Background",
    dry_run: false,
};

/// `becalm prune`. `line` says which cluster.
pub fn run(
    helm: &Helm,
    line: &CommandLine,
    name: &str,
    settings: &Settings,
    manner: Manner,
) -> Result<Vec<Pruned>> {
    let site = Deployed::open(helm, line, Some(name))?;
    site.require_release()?;
    let neighbours = site.neighbours(site.history.objects(), true)?;
    // A deploy that began after the release was read may have created what now looks like a leftover.
    let site = Deployed {
        history: History::read(helm, line, &site.cluster, name)?,
        ..site
    };
    site.history.refuse_pending(name)?;
    site.require_release()?;
    sweep(
        &site,
        &Current::new(site.history.objects(), &site.release),
        &neighbours,
        settings,
        manner,
    )
}

/// After a deploy: waits for each Deployment whose older version is still serving, then prunes.
pub(super) fn after_deploy(
    site: &Deployed,
    manifest: &[&Value],
    settings: &Settings,
    waiter: Waiter,
) -> Result<Vec<Pruned>> {
    let current = Current::new(manifest.iter().copied(), &site.release);
    let neighbours = site.neighbours(
        manifest.iter().copied().chain(site.history.objects()),
        false,
    )?;
    let old_versions = neighbours
        .iter()
        .filter(|live| live.known_kind() == Kind::Deployment && current.has_outlived(live));
    for (old, new) in old_versions.filter_map(|old| Some((old, current.successor(old)?))) {
        if !becomes_available(site, new, waiter)? {
            let failure = Diagnostic::new(format!(
                "{} did not become available, so {} goes on serving",
                new.id(),
                old.id()
            ));
            return Err(failure.hint(format!(
                "deploy a fix, or run `becalm helm rollback {}`",
                site.release.name
            )));
        }
    }
    // Another deploy or a rollback may have begun meanwhile, and taken an old generation back.
    let is_overtaken =
        || record::find(site, site.history.next_number() + 1).is_ok_and(|later| later.is_some());
    if !neighbours.iter().any(|live| current.has_outlived(live)) || is_overtaken() {
        return Ok(Vec::new());
    }
    sweep(site, &current, &neighbours, settings, USUAL)
}

fn becomes_available(site: &Deployed, deployment: &Value, waiter: Waiter) -> Result<bool> {
    let outcome = |live: Value| {
        let is_observed = live["status"]["observedGeneration"] == live.metadata()["generation"];
        let is_late = items(&live["status"]["conditions"])
            .any(|it| it["reason"] == "ProgressDeadlineExceeded");
        if prune::is_available(&live) {
            Some(true)
        } else {
            (is_observed && is_late).then_some(false)
        }
    };
    let ask = || Ok(site.cluster.get(deployment)?.and_then(outcome));
    Ok(waiter.until(&format!("{} to be available", deployment.id()), ask)? == Some(true))
}

fn sweep(
    site: &Deployed,
    current: &Current,
    neighbours: &[Value],
    settings: &Settings,
    manner: Manner,
) -> Result<Vec<Pruned>> {
    let outlived = || neighbours.iter().filter(|live| current.has_outlived(live));
    let pods = site.pods_near(outlived())?;
    let is_serving = |new: &Value| {
        site.cluster
            .get(new)
            .is_ok_and(|live| live.is_some_and(|live| prune::is_available(&live)))
    };
    let stale = prune::stale(
        neighbours.iter(),
        current,
        pods.as_deref(),
        settings,
        is_serving,
    );
    let pruned = delete_all(site, &stale, manner);
    if let Some(pods) = pods.filter(|_| !manner.dry_run) {
        let gone: HashSet<&Id> = pruned.iter().map(|pruned| &pruned.id).collect();
        let (configs, workloads): (Vec<_>, Vec<_>) = outlived()
            .filter(|live| !gone.contains(&live.id()))
            .partition(|live| live.known_kind().is_config());
        let users = Users::new(pods.iter().chain(workloads));
        configs
            .into_iter()
            .for_each(|config| hand_over(site, config, users.of(config)));
    }
    Ok(pruned)
}

/// Has the garbage collector remove old config with the last of its users, with no need for another prune. The mark
/// tells a deploy that takes it back to free it of these owners.
fn hand_over(site: &Deployed, config: &Value, users: &[&Value]) {
    let owners: Value = users.iter().copied().map(owner_reference).collect();
    let patch =
        json!({"metadata": {"ownerReferences": owners, "annotations": {marks::RETIRED: "true"}}});
    // If this fails, the next prune deletes it.
    let _ = site.cluster.patch(config, &patch);
}

/// Goes on past a failure.
pub(super) fn delete_all(site: &Deployed, stale: &[Stale], manner: Manner) -> Vec<Pruned> {
    let claims = (!manner.dry_run)
        .then(|| Claims::near(&site.cluster, stale.iter().map(|stale| stale.live)));
    let delete = |live: &Value| match &claims {
        Some(Ok(claims)) => claims.delete_sparing(&site.cluster, live, manner.propagation),
        Some(Err(failure)) => Err(failure.clone()),
        None => Ok(()),
    };
    parallel::map(stale, 2 * CONCURRENCY, |stale| {
        let failure = delete(stale.live).err().map(|failure| failure.to_string());
        Pruned {
            id: stale.live.id(),
            reason: stale.reason,
            failure,
        }
    })
}

pub(super) fn owner_reference(owner: &Value) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.metadata()["uid"]})
}
