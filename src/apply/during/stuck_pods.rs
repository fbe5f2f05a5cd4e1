//! Deletes a StatefulSet's stuck pods while Helm runs, since under `--wait` it would wait for them.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use kube::api::DeleteParams;

use super::helm_end::HelmEnd;
use crate::apply::waiter::Progress;
use crate::cluster::{Answer, Cluster};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::plan::stuck_pods::{StuckPod, Verdict};

const PAUSE: Duration = Duration::from_millis(500);
/// Once Helm has succeeded, the controller sees the new template at once unless it is very busy.
const PATIENCE: Duration = Duration::from_secs(10);
/// For a pod that comes back as it was. That is a race in the controller, which it seldom loses this often.
const MOST_DELETES: usize = 10;

/// How far it has come with one pod.
struct Attempt<'p> {
    stuck: &'p StuckPod,
    deletes: usize,
    /// Why the last look or delete failed.
    failure: String,
}

/// Gives a warning for each pod that is still in the way.
pub fn delete(
    cluster: &Cluster,
    stuck: &[StuckPod],
    end: &HelmEnd,
    progress: Progress,
) -> Vec<Diagnostic> {
    // Helm 4 gives up as soon as its wait sees a crashing pod, so the pod has to go the moment that the template has
    // changed. Without a watch, that is only slower.
    let (sender, changes) = mpsc::channel();
    let mut watches = Vec::new();
    for namespace in BTreeSet::from_iter(stuck.iter().map(|stuck| stuck.pod.namespace())) {
        let sender = sender.clone();
        let report = move |event| drop(sender.send(event));
        watches.push(cluster.watch("apps/v1", "StatefulSet", namespace, "", report));
    }
    let mut open: Vec<Attempt> = stuck.iter().map(Attempt::new).collect();
    let mut deadline = None;
    while !open.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let _ = changes.recv_timeout(PAUSE);
        changes.try_iter().for_each(drop);
        if deadline.is_none() && end.comes_within(Duration::ZERO) {
            // After a failure there is one last look, and no waiting for a template that may never come.
            let patience = if end.is_success() {
                PATIENCE
            } else {
                Duration::ZERO
            };
            deadline = Some(Instant::now() + patience);
        }
        open.retain_mut(|attempt| match attempt.look(cluster, progress) {
            Ok(verdict) => verdict != Verdict::Leave,
            Err(failure) => {
                attempt.failure = failure.to_string();
                true
            }
        });
    }
    open.iter().filter_map(Attempt::warning).collect()
}

impl<'p> Attempt<'p> {
    fn new(stuck: &'p StuckPod) -> Self {
        Self {
            stuck,
            deletes: 0,
            failure: String::new(),
        }
    }

    fn look(&mut self, cluster: &Cluster, progress: Progress) -> Answer<Verdict> {
        // Either is missing for a moment while it is made anew.
        let (Some(stateful_set), Some(pod)) = (
            cluster.get(&self.stuck.stateful_set)?,
            cluster.get(&self.stuck.pod)?,
        ) else {
            return Ok(Verdict::TooEarly);
        };
        let verdict = self.stuck.verdict(&stateful_set, &pod);
        if verdict == Verdict::Delete && self.deletes < MOST_DELETES {
            cluster.delete(&pod, DeleteParams::background())?;
            if self.deletes == 0 {
                let (pod, set) = (pod.id(), stateful_set.id());
                progress(&format!(
                    "deleted {pod}: it never became ready, and kept {set} from rolling out"
                ));
            }
            self.deletes += 1;
        }
        Ok(verdict)
    }

    fn warning(&self) -> Option<Diagnostic> {
        if (1..MOST_DELETES).contains(&self.deletes) {
            return None;
        }
        let (pod, set) = (self.stuck.pod.id(), self.stuck.stateful_set.id());
        let warning = Diagnostic::new(format!("{pod} may still keep {set} from rolling out"));
        Some(
            warning
                .detail(&self.failure)
                .hint("unless it is only slow to start, delete the pod once the StatefulSet has the new template"),
        )
    }
}
