//! From a render and a release to the manifest that Helm is to apply, and the plan of what that does.

use serde_json::Value;

use super::preflight::{self, Intent};
use super::steady::{Steadied, or_nothing, steady};
use super::{Task, adjust, finished};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Id, Object, manifest, marks};
use crate::plan::Plan;
use crate::release::Before;
use crate::release::Deployed;
use crate::replay::Rendered;
use crate::settings::Run;

pub struct Prepared {
    pub site: Deployed,
    pub stream: String,
    /// The objects of the stream, with every hook.
    pub objects: Vec<Value>,
    pub plan: Plan,
    /// Jobs that succeeded and expired, and so are left out.
    pub skipped: Vec<Value>,
}

pub fn prepare(
    task: &Task,
    line: &CommandLine,
    rendered: Rendered,
    mut site: Deployed,
) -> Result<Prepared> {
    site.history.refuse_pending(&site.release.name)?;
    let mut steadied = steady(task, rendered, &Before::in_cluster(&site))?;
    let mut objects = manifest::objects(&steadied.stream)?;
    steadied
        .warnings
        .extend(check_requests(task, &objects, &site)?);
    let record = objects
        .iter()
        .any(finished::expires)
        .then(|| finished::record_of(&site.release));
    site.fetch(objects.iter().chain(&record))?;
    let method = preflight::method(
        line,
        task.helm.major()?,
        site.history.latest().map(|latest| latest.server_side),
    );
    let left = adjust::adjust(task, &site, &mut steadied, &mut objects, method)?;

    let is_done = |job: &Value| is_done(task, &site, &steadied, job);
    let remaining = objects
        .iter()
        .map(|object| (!is_done(object)).then(|| object.clone()));
    let stream = or_nothing(&manifest::replace(&steadied.stream, remaining)?).to_owned();
    let (skipped, mut objects): (Vec<Value>, Vec<Value>) = objects.into_iter().partition(is_done);
    objects.append(&mut steadied.hidden_hooks);

    let intent = Intent {
        line,
        wanted: &objects,
        stored: site
            .history
            .current()
            .map_or(&[], |current| &current.objects),
        baseline: &steadied.baseline,
        method,
        left,
        secrets: &steadied.secrets,
        warnings: steadied.warnings,
        outside_changes: steadied.outside_changes,
    };
    let mut plan = preflight::plan(task, &site, intent)?;
    plan.hooks = hooks(
        line,
        &objects,
        if site.history.latest().is_none() {
            "install"
        } else {
            "upgrade"
        },
    );
    plan.held = steadied
        .held
        .into_iter()
        .map(|(id, path)| (id, path.to_string()))
        .collect();
    let kept = steadied
        .generated
        .into_iter()
        .filter(|value| value.reason.keeps());
    plan.held
        .extend(kept.map(|value| (value.object, value.field)));
    plan.held.extend(skipped.iter().map(|job| {
        (
            job.base_id(),
            "not run again: it succeeded and expired".into(),
        )
    }));
    Ok(Prepared {
        site,
        stream,
        objects,
        plan,
        skipped,
    })
}

/// Refuses an option that names nothing, or gives it as a warning where it may be meant for another release.
fn check_requests(task: &Task, objects: &[Value], site: &Deployed) -> Result<Vec<Diagnostic>> {
    let complain = |request| {
        Diagnostic::new(format!(
            "{request} names nothing in release {}",
            site.release.name
        ))
    };
    let mut complaints: Vec<Diagnostic> = task
        .requests
        .unmatched(objects)
        .into_iter()
        .map(complain)
        .collect();
    match complaints.pop_if(|_| task.is_only_release) {
        Some(error) => Err(error.detail("Nothing was changed.")),
        None => Ok(complaints),
    }
}

/// Whether this is a Job that its TTL removed, and that has no reason to run again.
fn is_done(task: &Task, site: &Deployed, steadied: &Steadied, job: &Value) -> bool {
    finished::expires(job)
        && site.live_of(job).is_none()
        && !steadied.mentioned.contains(&site.release.base_id(job))
        && !task.requests.reruns(job)
        && task
            .options
            .settings
            .policy(job)
            .is_ok_and(|policy| policy.run == Run::OnChange)
        && finished::has_succeeded(site, job)
}

/// The hooks that run around this event.
pub(super) fn hooks(line: &CommandLine, objects: &[Value], event: &str) -> Vec<(Id, String)> {
    let events = |hook: &Value| {
        let all = hook
            .annotation(marks::HOOK)
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        all.filter(|name| name.ends_with(event) && !line.is_on("no-hooks"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    objects
        .iter()
        .map(|object| (object.id(), events(object)))
        .filter(|(_, events)| !events.is_empty())
        .collect()
}
