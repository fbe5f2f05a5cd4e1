//! `becalm helm rollback`: the same preflight and steps, around a manifest that Helm already has.

use std::collections::{HashMap, HashSet};
use std::process::Output;

use serde_json::Value;

use super::carry_out::{Outcome, carry_out};
use super::preflight::{self, Intent};
use super::prepare::{self, Prepared};
use super::{Task, record};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Object, manifest};
use crate::plan::{Requests, baseline};
use crate::release::Deployed;
use crate::release::history::{self, History};
use crate::yaml::path::Path;

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let operands = line.operands();
    let mut site = Deployed::open(task.helm, line, operands.first().copied())?.fetch_stored()?;
    let stated = operands
        .get(1)
        .map_or(Some(0), |number| number.parse().ok());
    let number = stated.zip(site.history.latest()).map(|(stated, latest)| {
        if stated == 0 {
            latest.number - 1
        } else {
            stated
        }
    });
    let target = number
        .filter(|number| *number > 0)
        .map(|number| history::revision(task.helm, line, &site.release.name, Some(number)));
    // With no such revision, Helm says so itself.
    let Some(target) = target.transpose()?.flatten() else {
        return Ok(Outcome::of(&task.helm.run(line)?));
    };
    site.fetch(&target.objects)?;
    let revisions: Vec<_> = site
        .history
        .0
        .iter()
        .map(|revision| &revision.objects[..])
        .collect();
    let given = baseline::choose(&revisions, &site.release, &site.live);
    let intent = Intent {
        line,
        wanted: &target.objects,
        stored: revisions.last().copied().unwrap_or_default(),
        baseline: &given
            .into_iter()
            .map(|(_, object)| (site.release.base_id(object), object.clone()))
            .collect(),
        method: preflight::method(line, task.helm.major()?, Some(target.server_side)),
        left: HashMap::new(),
        secrets: &[],
        warnings: Vec::new(),
        outside_changes: HashMap::new(),
    };
    let mut plan = preflight::plan(task, &site, intent)?;
    plan.hooks = prepare::hooks(line, &target.objects, "rollback");
    for job in plan
        .changes
        .iter()
        .filter(|change| change.runs && plan.refusals.is_empty())
    {
        (task.progress)(&format!("{} will run again", job.id));
    }
    let needs_strays = task.helm.major()? == 3 && !line.is_on("dry-run");
    let strays = if needs_strays {
        strays(&site, &target.objects)
    } else {
        String::new()
    };
    let prepared = Prepared {
        site,
        stream: String::new(),
        objects: target.objects,
        plan,
        skipped: Vec::new(),
    };
    carry_out(task, line, prepared, |site, _| {
        with_declared(site, &strays, || task.helm.run(line))
    })
}

/// The objects of the target revision that are still live although the latest manifest lacks them.
fn strays(site: &Deployed, target: &[Value]) -> String {
    let latest = site
        .history
        .latest()
        .into_iter()
        .flat_map(|latest| &latest.objects);
    let stored: HashSet<_> = latest
        .filter(|object| !object.is_hook())
        .map(|object| site.release.id(object))
        .collect();
    let is_stray = |object: &&Value| {
        let is_live = site
            .live_of(object)
            .is_some_and(|live| site.release.owns(live));
        is_live && !object.is_hook() && !stored.contains(&site.release.id(object))
    };
    manifest::stream_of(target.iter().filter(is_stray))
}

/// Helm 3 cannot roll back onto a live object that the latest manifest lacks, so while `run` lasts it has them.
fn with_declared(
    site: &Deployed,
    strays: &str,
    run: impl FnOnce() -> Result<Output>,
) -> Result<Output> {
    let Some(latest) = site.history.latest().filter(|_| !strays.is_empty()) else {
        return run();
    };
    let (place, mut original) = (Path::keys(["manifest"]), String::new());
    record::edit(site, latest.number, |release| {
        original = release.text("manifest").to_owned();
        place.set(release, format!("{original}\n{strays}").into());
    })?;
    let output = run();
    record::edit(site, latest.number, |release| {
        place.set(release, original.into())
    })?;
    output
}

/// Helm's own rollback after a failure trips over an object that becalm replaced or kept serving. This one does not.
pub(super) fn finish_atomic(task: &Task, line: &CommandLine, site: &Deployed) -> Result<()> {
    let name = &site.release.name;
    let has_failed = History::read(task.helm, line, &site.cluster, name)?
        .latest()
        .is_some_and(|latest| latest.status == "failed");
    let Some(deployed) = site.history.current().filter(|_| has_failed) else {
        return Ok(());
    };
    let mut rollback = line.on_same_cluster(&["rollback", name, &deployed.number.to_string()]);
    line.value("timeout")
        .into_iter()
        .for_each(|timeout| rollback.add("timeout", timeout));
    let requests = &Requests {
        recreate: task.requests.recreate.clone(),
        ..Requests::default()
    };
    let outcome = run(&Task { requests, ..*task }, &rollback)?;
    let failure = || {
        Diagnostic::new(format!(
            "cannot roll {name} back to revision {}",
            deployed.number
        ))
    };
    if outcome.code == 0 {
        Ok(())
    } else {
        Err(outcome.errors.into_iter().next().unwrap_or_else(failure))
    }
}
