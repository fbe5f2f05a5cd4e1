//! Shows what Helm is waiting for: status lines on a terminal, and elsewhere a line for each change.
//!
//! ```text
//! becalm: waiting for Helm, 12s
//!   Deployment/web: 1/2 updated, 2 old left
//!     CrashLoopBackOff: web-5d9c7b6f4-x2k8q
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::awaited::Awaited;
use super::failures::{self, Evidence};
use super::helm_end::HelmEnd;
use crate::apply::waiter::Progress;
use crate::cluster::{Cluster, Watch, WatchEvent};
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Id, Object, pod_health};
use crate::screen;
use crate::secrets::Redactor;

/// A deploy that changes nothing is over by then, and has cost no watch. A hook is watched from the start, since Helm
/// may delete it and its log as soon as it fails.
const FIRST_WATCH: Duration = Duration::from_millis(500);
/// A shorter wait is not worth a line.
const FIRST_LINE: Duration = Duration::from_secs(1);
/// Changes that come within this time are shown as one.
const FRAME: Duration = Duration::from_millis(100);
/// Before a watch that has ended is started again.
const REST: Duration = Duration::from_secs(2);
/// The status lines must fit on a small terminal.
const MOST_LINES: usize = 15;

/// The objects of one kind in one namespace.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    api_version: String,
    kind: String,
    namespace: String,
}

enum SourceState {
    Watched(#[expect(dead_code, reason = "dropping it ends the watch")] Watch),
    DueAt(Instant),
    Forbidden,
}

/// How one awaited object is doing.
#[derive(Clone, PartialEq)]
struct Status {
    readiness: Readiness,
    /// For each reason, the pods that fail for it.
    failing: BTreeMap<String, BTreeSet<String>>,
}

struct Watcher<'a> {
    cluster: &'a Cluster,
    awaited: &'a [Awaited<'a>],
    redactor: &'a Redactor,
    progress: Progress<'a>,
    sources: BTreeMap<Source, SourceState>,
    /// The awaited objects and their pods.
    live: BTreeMap<Id, Value>,
    /// What was last said of each object that has been waited for.
    told: HashMap<Id, Status>,
    evidence: Evidence,
}

/// Runs until Helm ends. Gives what it saw of failing pods that may be gone by then.
pub fn run(
    cluster: &Cluster,
    awaited: &[Awaited],
    redactor: &Redactor,
    end: &HelmEnd,
    progress: Progress,
) -> Evidence {
    let started = Instant::now();
    let has_hooks = awaited.iter().any(|it| it.object.is_hook());
    if awaited.is_empty() || !has_hooks && end.comes_within(FIRST_WATCH) {
        return Evidence::default();
    }
    let mut watcher = Watcher {
        cluster,
        awaited,
        redactor,
        progress,
        sources: sources(awaited),
        live: BTreeMap::new(),
        told: HashMap::new(),
        evidence: Evidence::default(),
    };
    let (sender, events) = mpsc::channel();
    loop {
        watcher.start_watches(&sender);
        let has_ended = end.comes_within(FRAME);
        for (source, event) in events.try_iter() {
            watcher.take(source, event);
        }
        if has_ended {
            screen::show(&[]);
            return watcher.evidence;
        }
        match started.elapsed() {
            elapsed if elapsed < FIRST_LINE => {}
            elapsed if screen::is_live() => screen::show(&watcher.status_lines(elapsed)),
            _ => watcher.tell_changes(),
        }
    }
}

fn sources(awaited: &[Awaited]) -> BTreeMap<Source, SourceState> {
    let mut sources = BTreeMap::new();
    for Awaited { id, object, .. } in awaited {
        for (api_version, kind) in [(object.text("apiVersion"), object.kind()), ("v1", "Pod")] {
            let source = Source {
                api_version: api_version.into(),
                kind: kind.into(),
                namespace: id.namespace.clone(),
            };
            sources.insert(source, SourceState::DueAt(Instant::now()));
        }
    }
    sources
}

impl Watcher<'_> {
    fn start_watches(&mut self, sender: &Sender<(Source, WatchEvent)>) {
        for (source, state) in &mut self.sources {
            if !matches!(state, SourceState::DueAt(time) if *time <= Instant::now()) {
                continue;
            }
            // The new watch starts with all that there is, and would not say what has gone meanwhile.
            self.live
                .retain(|id, _| (&id.kind, &id.namespace) != (&source.kind, &source.namespace));
            let (sender, from) = (sender.clone(), source.clone());
            let report = move |event| drop(sender.send((from.clone(), event)));
            *state = match self.cluster.watch(
                &source.api_version,
                &source.kind,
                &source.namespace,
                "",
                report,
            ) {
                Ok(watch) => SourceState::Watched(watch),
                Err(_) => SourceState::DueAt(Instant::now() + REST),
            };
        }
    }

    fn take(&mut self, source: Source, event: WatchEvent) {
        match event {
            WatchEvent::Seen(live) => self.note(live),
            WatchEvent::Deleted(live) => drop(self.live.remove(&live.id())),
            WatchEvent::Ended(Err(failure)) if failure.is_forbidden() => {
                if !self.evidence.has_met_a_refusal {
                    (self.progress)(&format!("cannot show all that Helm waits for: {failure}"));
                }
                self.evidence.has_met_a_refusal = true;
                self.sources.insert(source, SourceState::Forbidden);
            }
            WatchEvent::Ended(_) => drop(
                self.sources
                    .insert(source, SourceState::DueAt(Instant::now() + REST)),
            ),
        }
    }

    fn note(&mut self, live: Value) {
        let id = live.id();
        let is_pod_of = |it: &Awaited| live.kind() == "Pod" && readiness::has_pod(&it.id, &live);
        let Some(owner) = self.awaited.iter().find(|it| it.id == id || is_pod_of(it)) else {
            return;
        };
        if owner.is_earlier(&live) {
            return;
        }
        // One that had failed before the watch began is left from an earlier deploy.
        let was_seen = self
            .live
            .get(&id)
            .is_some_and(|old| old.uid() == live.uid());
        if is_pod_of(owner)
            && owner.must_end()
            && was_seen
            && !pod_health::failures(&live).is_empty()
        {
            failures::preserve(
                self.cluster,
                &owner.id,
                &live,
                self.redactor,
                &mut self.evidence,
            );
        }
        self.live.insert(id, live);
    }

    /// `None` while the object is not there.
    fn status(&self, id: &Id) -> Option<Status> {
        let readiness = readiness::of(self.live.get(id)?)?;
        let mut failing: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        if matches!(readiness, Readiness::Waiting(_)) {
            let pods = self
                .live
                .values()
                .filter(|live| live.kind() == "Pod" && !live.is_terminating());
            for pod in pods.filter(|pod| readiness::has_pod(id, pod)) {
                for trouble in pod_health::failures(pod) {
                    failing
                        .entry(trouble.reason.into())
                        .or_default()
                        .insert(pod.name().into());
                }
            }
        }
        Some(Status { readiness, failing })
    }

    fn tell_changes(&mut self) {
        for Awaited { id, .. } in self.awaited {
            let Some(status) = self.status(id) else {
                continue;
            };
            let told = self.told.get(id);
            let line = match &status.readiness {
                _ if told == Some(&status) => continue,
                Readiness::Waiting(words) => {
                    let parts = [vec![words.clone()], status.failures()].concat();
                    format!("waiting for {id}: {}", parts.join("; "))
                }
                _ if told.is_none() => continue,
                Readiness::Ready => format!("{id} is ready"),
                Readiness::Completed => format!("{id} has completed"),
                Readiness::Failed => format!("{id} has failed"),
            };
            (self.progress)(&screen::printable(&line));
            self.told.insert(id.clone(), status);
        }
    }

    fn status_lines(&self, elapsed: Duration) -> Vec<String> {
        let mut waiting = Vec::new();
        for Awaited { id, .. } in self.awaited {
            if let Some(status) = self.status(id)
                && let Readiness::Waiting(words) = &status.readiness
            {
                waiting.push((format!("  {id}: {words}"), status.failures()));
            }
        }
        // What fails must not be among what is cut off.
        waiting.sort_by_key(|(_, failures)| failures.is_empty());
        let mut lines = vec![format!("becalm: waiting for Helm, {}s", elapsed.as_secs())];
        for (position, (line, failures)) in waiting.iter().enumerate() {
            if lines.len() + failures.len() >= MOST_LINES {
                lines.push(format!("  and {} more", waiting.len() - position));
                break;
            }
            lines.push(line.clone());
            lines.extend(failures.iter().map(|failure| format!("    {failure}")));
        }
        lines
    }
}

impl Status {
    /// Each starts with the reason, which a narrow terminal then still shows.
    fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        for (reason, pods) in &self.failing {
            let first = pods.first().map_or("", String::as_str);
            failures.push(match pods.len() {
                0 | 1 => format!("{reason}: {first}"),
                count => format!("{reason}: {first} and {} more", count - 1),
            });
        }
        failures
    }
}
