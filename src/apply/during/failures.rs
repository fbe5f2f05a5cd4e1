//! After Helm has failed: each pod that was in its way, with the reason, its warning events and the end of its log.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::awaited::Awaited;
use crate::cluster::{CONCURRENCY, Cluster};
use crate::diagnostic::Diagnostic;
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Id, Kind, Object, pod, pod_health};
use crate::secrets::{HIDDEN, Redactor};
use crate::yaml::path::items;
use crate::{parallel, screen};

const LOG_LINES: i64 = 10;
const EVENTS: usize = 3;
/// The further pods of a workload are only named, since they mostly fail alike.
const PODS_IN_FULL: usize = 3;
/// In characters.
const LONGEST_LINE: usize = 400;

/// What the watch has seen.
#[derive(Default)]
pub struct Evidence {
    /// The lines about failing pods of Jobs and hooks, by their workload and their name.
    pods: BTreeMap<Id, BTreeMap<String, Vec<String>>>,
    /// Whether the user has been told of a right that they lack.
    pub has_met_a_refusal: bool,
}

/// Describes a pod now, since Helm or the Job controller may delete it before the deploy ends.
pub fn preserve(
    cluster: &Cluster,
    workload: &Id,
    pod: &Value,
    redactor: &Redactor,
    evidence: &mut Evidence,
) {
    let pods = evidence.pods.entry(workload.clone()).or_default();
    if pods.len() < PODS_IN_FULL && !pods.contains_key(pod.name()) {
        let describer = Describer { cluster, redactor };
        pods.insert(pod.name().into(), describer.pod(pod, true, true));
    }
}

/// One error for each awaited object that is not there yet.
pub fn report(
    cluster: &Cluster,
    awaited: &[Awaited],
    redactor: &Redactor,
    evidence: Evidence,
) -> Vec<Diagnostic> {
    let namespaces: BTreeSet<&str> = awaited.iter().map(|it| it.id.namespace.as_str()).collect();
    let (mut pods, mut gap) = (Vec::new(), None);
    for namespace in namespaces {
        match cluster.list("v1", "Pod", namespace, "") {
            Ok(listed) => pods.extend(listed),
            Err(failure) if !failure.is_forbidden() => {
                return vec![Diagnostic::new(format!(
                    "cannot tell which pods failed: {failure}"
                ))];
            }
            Err(_) if evidence.has_met_a_refusal => {}
            Err(failure) => gap = Some(format!("its pods cannot be shown: {failure}")),
        }
    }
    let describer = Describer { cluster, redactor };
    let errors = parallel::map(awaited, CONCURRENCY, |it| {
        describer.workload(it, &pods, evidence.pods.get(&it.id))
    });
    let mut errors: Vec<Diagnostic> = errors.into_iter().flatten().collect();
    if let Some(gap) = gap
        && let Some(last) = errors.pop()
    {
        errors.push(last.detail(gap));
    }
    errors
}

struct Describer<'a> {
    cluster: &'a Cluster,
    redactor: &'a Redactor,
}

impl Describer<'_> {
    fn workload(
        &self,
        awaited: &Awaited,
        all_pods: &[Value],
        preserved: Option<&BTreeMap<String, Vec<String>>>,
    ) -> Option<Diagnostic> {
        let id = &awaited.id;
        // This only adds to Helm's own error, so what cannot be read is left out.
        let live = self.cluster.get(awaited.object).ok().flatten();
        let live = live.filter(|live| !awaited.is_earlier(live));
        let headline = match live.as_ref().and_then(readiness::of) {
            Some(Readiness::Ready | Readiness::Completed) => return None,
            Some(Readiness::Waiting(_)) if awaited.must_end() => format!("{id} has not ended"),
            Some(Readiness::Waiting(words)) => format!("{id} is not ready: {words}"),
            None if preserved.is_none() => return None,
            Some(Readiness::Failed) | None => format!("{id} has failed"),
        };
        let mut lines = Vec::new();
        lines.extend(
            live.as_ref()
                .and_then(readiness::complaint)
                .map(|words| shown(words, &[self.redactor])),
        );

        let mut pods = preserved.cloned().unwrap_or_default();
        let mut in_full = 0;
        for pod in all_pods.iter().filter(|pod| {
            readiness::has_pod(id, pod) && !pod.is_terminating() && !awaited.is_earlier(pod)
        }) {
            let described = self.pod(pod, awaited.must_end(), in_full < PODS_IN_FULL);
            if !described.is_empty() {
                in_full += 1;
                pods.insert(pod.name().into(), described);
            }
        }
        // Such as a quota that keeps the controller from making any pod.
        if pods.is_empty()
            && let Some(live) = &live
        {
            lines.extend(self.events(live, &[self.redactor]));
        }
        lines.extend(pods.into_values().flatten());
        Some(Diagnostic::new(headline).detail(lines.join("\n")))
    }

    /// Nothing if the pod is not in the way.
    fn pod(&self, pod: &Value, must_end: bool, in_full: bool) -> Vec<String> {
        let troubles = pod_health::obstacles(pod, must_end);
        if troubles.is_empty() {
            return Vec::new();
        }
        let own_redactor = in_full.then(|| self.redactor_for(pod));
        let mut redactors = vec![self.redactor];
        redactors.extend(own_redactor.iter().flatten());

        let mut lines = Vec::new();
        for trouble in &troubles {
            let mut line = pod.id().to_string();
            line.extend(trouble.container.map(|name| format!(", container {name}")));
            line.extend([": ", trouble.reason]);
            if in_full && !trouble.detail.is_empty() {
                line.push_str(&format!(" ({})", trouble.detail));
            }
            lines.push(shown(&line, &redactors));
        }
        let Some(own_redactor) = &own_redactor else {
            return lines;
        };
        let mut more = self.events(pod, &redactors);
        match own_redactor {
            Ok(_) => {
                for container in troubles.iter().filter_map(|trouble| trouble.container) {
                    more.extend(self.log(pod, container, &redactors));
                }
            }
            Err(secret) => more.push(format!(
                "its log is not shown, since it may quote {secret}, which cannot be read"
            )),
        }
        lines.extend(more.iter().map(|line| format!("  {line}")));
        lines
    }

    /// For the secrets that this pod is given, also from outside the release. The error is a Secret that cannot be read.
    fn redactor_for(&self, pod: &Value) -> Result<Redactor, Id> {
        let mut secrets = BTreeMap::new();
        for read in pod::reads(pod)
            .iter()
            .filter(|read| read.kind == Kind::Secret)
        {
            let secret = read.identity(pod.namespace());
            if let Entry::Vacant(entry) = secrets.entry(read.name) {
                entry.insert(self.cluster.get(&secret).map_err(|_| secret.id())?);
            }
        }
        let mut values = Vec::new();
        for variable in pod::containers(pod).flat_map(|container| items(&container["env"])) {
            if self
                .redactor
                .value(variable.text("name"), &variable["value"])
                == HIDDEN
            {
                values.push(variable.text("value").to_owned());
            }
        }
        Ok(Redactor::new(secrets.values().flatten(), &values))
    }

    fn events(&self, live: &Value, redactors: &[&Redactor]) -> Vec<String> {
        let mut events = match self.cluster.warnings_about(live) {
            Ok(events) => events,
            Err(failure) => {
                return vec![shown(
                    &format!("its events cannot be read: {failure}"),
                    redactors,
                )];
            }
        };
        let time = |event: &Value| {
            let times = [
                &event["series"]["lastObservedTime"],
                &event["lastTimestamp"],
                &event["eventTime"],
            ];
            times.into_iter().find_map(Value::as_str).map(String::from)
        };
        events.sort_by_key(time);
        let recent = &events[events.len().saturating_sub(EVENTS)..];
        let words =
            |event: &Value| format!("event {}: {}", event.text("reason"), event.text("message"));
        recent
            .iter()
            .map(|event| shown(&words(event), redactors))
            .collect()
    }

    fn log(&self, pod: &Value, container: &str, redactors: &[&Redactor]) -> Vec<String> {
        if !pod_health::has_run(pod, container) {
            return Vec::new();
        }
        // A container that has only just been restarted has written nothing yet.
        let log = match self.cluster.log(pod, container, false, LOG_LINES) {
            Ok(log) if log.trim().is_empty() => self
                .cluster
                .log(pod, container, true, LOG_LINES)
                .unwrap_or_default(),
            Ok(log) => log,
            Err(failure) => {
                return vec![shown(
                    &format!("its log cannot be read: {failure}"),
                    redactors,
                )];
            }
        };
        // A secret may span several lines.
        let log = redactors
            .iter()
            .fold(log, |log, redactor| redactor.prose(&log));
        log.lines()
            .map(|line| format!("{container} | {}", shown(line, redactors)))
            .collect()
    }
}

/// Masked before it is cut, so that no part of a secret is left.
fn shown(text: &str, redactors: &[&Redactor]) -> String {
    let masked = redactors
        .iter()
        .fold(text.to_owned(), |text, redactor| redactor.prose(&text));
    let mut shown: String = masked.chars().take(LONGEST_LINE).collect();
    if shown.len() < masked.len() {
        shown.push_str("...");
    }
    screen::printable(&shown)
}
