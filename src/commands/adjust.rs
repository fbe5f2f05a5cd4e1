//! The last edits to a manifest: those that depend on the live objects.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::Task;
use super::steady::Steadied;
use crate::diagnostic::Result;
use crate::k8s::{Id, Kind, Object};
use crate::plan::{Method, keep, leave};
use crate::release::Deployed;
use crate::yaml::path::Pattern;

/// Gives, for each object, the fields that it leaves to other controllers.
pub fn adjust(
    task: &Task,
    site: &Deployed,
    steadied: &mut Steadied,
    objects: &mut [Value],
    method: Method,
) -> Result<HashMap<Id, Vec<Pattern>>> {
    let Steadied { baseline, held, .. } = steadied;
    let past = |object: &Value| {
        baseline
            .get(&site.release.base_id(object))
            .filter(|_| !object.is_hook())
    };
    let was_scaled = |object: &&Value| {
        let Some((old, live)) = past(object).and_then(|old| Some((old, site.live_of(old)?))) else {
            return false;
        };
        [old, object]
            .iter()
            .any(|stated| stated["spec"]["replicas"] != live["spec"]["replicas"])
    };
    let namespaces: BTreeSet<String> = objects
        .iter()
        .filter(was_scaled)
        .map(|object| site.release.id(object).namespace)
        .collect();
    let autoscalers = site.list("autoscaling/v2", "HorizontalPodAutoscaler", &namespaces, "")?;
    // The release's own autoscalers go on only if the chart still has them.
    let lasting = autoscalers
        .iter()
        .filter(|live| !site.release.owns(live) || live.is_kept());
    let (scaled, scaled_so_far) = (
        targets(site, lasting.chain(&*objects)),
        targets(site, autoscalers.iter()),
    );
    let mut left = HashMap::new();
    for object in objects {
        let policy = task.options.settings.policy(object)?;
        let Some(deployed) = past(object).filter(|_| !policy.ignore) else {
            continue;
        };
        let id = site.release.id(object);
        held.extend(
            keep::claim_templates(object, deployed, task.options)
                .into_iter()
                .map(|path| (id.clone(), path)),
        );
        let Some(live) = site.live_of(deployed) else {
            continue;
        };
        if object.known_kind() == Kind::Job {
            keep::job_selector(object, deployed, live);
        }
        let is_among = |targets: &HashSet<Target>| {
            [&*id.name, live.name()]
                .iter()
                .any(|name| targets.contains(&target(&id.namespace, &id.kind, name)))
        };
        let mut patterns = policy.leave;
        patterns.extend(is_among(&scaled).then(leave::replicas));
        let kept = leave::apply(
            object,
            &patterns,
            deployed,
            live,
            method == Method::Replace,
            &task.options.hash_key,
        );
        held.extend(kept.into_iter().map(|path| (id.clone(), path)));
        // The chart takes the replicas back from an autoscaler that goes.
        patterns.extend((is_among(&scaled_so_far) && !is_among(&scaled)).then(leave::replicas));
        left.insert(id, patterns);
    }
    Ok(left)
}

/// A workload by namespace, kind and name. An autoscaler need not state its group.
type Target = [String; 3];

fn target(namespace: &str, kind: &str, name: &str) -> Target {
    [namespace, kind, name].map(String::from)
}

/// What the autoscalers among the objects scale.
fn targets<'v>(site: &Deployed, objects: impl Iterator<Item = &'v Value>) -> HashSet<Target> {
    let target_of = |object: &Value| {
        leave::scale_target(object)
            .map(|(kind, name)| target(&site.release.id(object).namespace, kind, name))
    };
    objects.filter_map(target_of).collect()
}
