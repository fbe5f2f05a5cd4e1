//! Carries out what a plan does before Helm goes on, and takes it back if Helm fails.
//!
//! Nothing is written down. Each step leaves the cluster in a state from which the next run's plan finishes the job.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::claims::Claims;
use super::wait::Waiter;
use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::process;
use crate::k8s::job::{self, State};
use crate::k8s::{Kind, Object};
use crate::plan::{self, Step, leave, prune};
use crate::yaml::path::entries;

/// A running Job that has had no pod for this long cannot start one.
const PODLESS_LIMIT: Duration = Duration::from_secs(15);
/// How long to try putting things back while the API server is away.
const UNDO_PATIENCE: Duration = Duration::from_secs(20);
/// What the server sets when it creates or deletes an object.
const SERVER_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

pub struct Steps<'a> {
    cluster: &'a Cluster,
    begun: Vec<&'a Step>,
}

impl<'a> Steps<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            begun: Vec::new(),
        }
    }

    /// All waiting comes first, so that a timeout leaves nothing changed.
    pub fn run(
        &mut self,
        steps: &'a [Step],
        timeout: Duration,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        let stuck = self.wait(steps, Waiter::new(timeout, progress), progress)?;
        let planned = steps.iter().filter_map(|step| {
            if let Step::Delete { live, .. } = step {
                Some(live)
            } else {
                None
            }
        });
        let doomed: Vec<&Value> = stuck.iter().copied().chain(planned).collect();
        let claims = Claims::near(self.cluster, doomed.iter().copied())?;
        stuck
            .iter()
            .try_for_each(|job| claims.delete_sparing(self.cluster, job, "Foreground"))?;
        for step in steps {
            process::check_interrupt()?;
            self.begun.push(step);
            match step {
                Step::Outlast { .. } | Step::AwaitGone { .. } => {}
                Step::Delete { live, propagation } => {
                    claims.delete_sparing(self.cluster, live, propagation)?
                }
                Step::Patch { live, patch, .. } => self.cluster.patch(live, patch)?,
                Step::Disown { live, fields } => {
                    let managers =
                        leave::disowned(&self.cluster.get(live)?.unwrap_or_default(), fields);
                    self.cluster
                        .patch(live, &json!({"metadata": {"managedFields": managers}}))?;
                }
            }
        }
        let waiter = Waiter::new(timeout, progress);
        doomed
            .into_iter()
            .try_for_each(|live| self.see_gone(live, waiter))
    }

    /// Gives the Jobs to delete, since they are getting nowhere.
    fn wait(
        &self,
        steps: &'a [Step],
        waiter: Waiter,
        progress: &dyn Fn(&str),
    ) -> Result<Vec<&'a Value>> {
        let mut stuck = Vec::new();
        for step in steps {
            match step {
                Step::AwaitGone { live } => self.see_gone(live, waiter)?,
                Step::Outlast { job, superseded } if !self.outlast(job, *superseded, waiter)? => {
                    progress(&format!(
                        "not waiting for {}: its pods are crashing or cannot start",
                        job.id()
                    ));
                    stuck.extend(Some(job).filter(|job| !prune::stays_by_choice(job)));
                }
                _ => {}
            }
        }
        Ok(stuck)
    }

    fn see_gone(&self, live: &Value, waiter: Waiter) -> Result<()> {
        let ask = || Ok(self.cluster.get_same(live)?.is_none().then_some(()));
        waiter
            .until(&format!("{} to go", live.id()), ask)?
            .ok_or_else(|| {
                Diagnostic::new(format!(
                    "{} is still being deleted after the timeout",
                    live.id()
                ))
                .hint("run the command again")
            })
    }

    /// True once the Job has ended; false if it is superseded and getting nowhere.
    fn outlast(&self, job: &Value, superseded: bool, waiter: Waiter) -> Result<bool> {
        let labels: Vec<String> = entries(&job["spec"]["selector"]["matchLabels"])
            .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()))
            .collect();
        let mut last_pod = Instant::now();
        let ask = || {
            let is_at_work = |now: &Value| {
                job::state(now) == State::Running || now["status"]["active"].as_u64() > Some(0)
            };
            let Some(now) = self.cluster.get_same(job)?.filter(is_at_work) else {
                return Ok(Some(true));
            };
            let listed = match self
                .cluster
                .list("v1", "Pod", job.namespace(), &labels.join(","))
            {
                Err(failure) if failure.is_forbidden() => return Ok(None),
                listed => listed?,
            };
            let pods: Vec<&Value> = listed
                .iter()
                .filter(|pod| prune::is_owned_by(pod, job))
                .collect();
            last_pod = if pods.is_empty() {
                last_pod
            } else {
                Instant::now()
            };
            Ok(
                (superseded && (plan::is_stuck(&now, &pods) || last_pod.elapsed() > PODLESS_LIMIT))
                    .then_some(false),
            )
        };
        waiter.until(&format!("{} to end", job.id()), ask)?.ok_or_else(|| {
            let way_out = match (superseded, prune::stays_by_choice(job)) {
                (false, _) => "",
                (true, true) => "; `becalm/rollout: gradual` lets it finish beside the new one",
                (true, false) => {
                    "; `becalm/rollout: immediate` stops it, and `gradual` lets it finish beside the new one"
                }
            };
            Diagnostic::new(format!("{} is still running after the timeout", job.id()))
                .detail("Nothing was changed.")
                .hint(format!("deploy later or raise --timeout{way_out}"))
        })
    }

    /// Gives what could not be put back.
    pub fn undo(&self, progress: &dyn Fn(&str)) -> Vec<Diagnostic> {
        let deadline = Instant::now() + UNDO_PATIENCE;
        let undo = |step: &Step| match step {
            Step::Delete { live, .. } if live.known_kind() != Kind::Job => {
                self.put_back(live, progress)
            }
            Step::Patch {
                live,
                undo: Some(patch),
                ..
            } => self.cluster.patch(live, patch).map(|()| true),
            _ => Ok(true),
        };
        let persist = |step: &&Step| loop {
            let cause = match undo(step) {
                Ok(true) => return None,
                Ok(false) => "it is still being deleted".to_owned(),
                Err(failure) => failure.to_string(),
            };
            if let (Step::Delete { live, .. } | Step::Patch { live, .. }, true) =
                (step, Instant::now() > deadline)
            {
                return Some(
                    Diagnostic::new(format!("cannot put back {}: {cause}", live.id()))
                        .hint("the next deploy finishes the job"),
                );
            }
            std::thread::sleep(Duration::from_millis(300));
        };
        self.begun.iter().rev().filter_map(persist).collect()
    }

    /// False while the object is still on its way out. If Helm got as far as creating the new one, that stays.
    fn put_back(&self, live: &Value, progress: &dyn Fn(&str)) -> Answer<bool> {
        if let Some(now) = self.cluster.get(live)? {
            return Ok(!plan::is_terminating(&now));
        }
        let mut object = live.clone();
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        }
        self.cluster.write(&object, Write::Create, Sender::Helm)?;
        progress(&format!("put back {}", live.id()));
        Ok(true)
    }
}
