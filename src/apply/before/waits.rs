//! Waits for Jobs to end and for deleted objects to go.

use std::time::Instant;

use serde_json::Value;

use crate::apply::waiter::Waiter;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, job, owners, selector};
use crate::plan::{IfStuck, Wait, jobs};

#[derive(PartialEq)]
enum JobEnd {
    Ended,
    Stuck,
}

/// Gives the Jobs that got stuck, and that the plan says to delete in that case.
pub fn run<'p>(cluster: &Cluster, waits: &'p [Wait], waiter: Waiter) -> Result<Vec<&'p Value>> {
    let mut to_delete = Vec::new();
    for wait in waits {
        match wait {
            Wait::Gone(live) => until_gone(cluster, live, waiter)?,
            Wait::JobEnd { job, if_stuck } => {
                if until_job_ends(cluster, job, *if_stuck, waiter)? == JobEnd::Ended {
                    continue;
                }
                waiter.say(&format!(
                    "not waiting for {}: its pods are crashing or cannot start",
                    job.id()
                ));
                if *if_stuck == IfStuck::Delete {
                    to_delete.push(job);
                }
            }
        }
    }
    Ok(to_delete)
}

/// Where there is no plan to carry out: waits for those of these Jobs that are running and getting somewhere.
pub fn until_jobs_end<'j>(
    cluster: &Cluster,
    jobs: impl IntoIterator<Item = &'j Value>,
    waiter: Waiter,
) -> Result<()> {
    for job in jobs {
        if let Some(live) = cluster.get(job)? {
            until_job_ends(cluster, &live, IfStuck::Leave, waiter)?;
        }
    }
    Ok(())
}

pub fn until_gone(cluster: &Cluster, live: &Value, waiter: Waiter) -> Result<()> {
    let id = live.id();
    let ask = || Ok(cluster.get_same(live)?.is_none().then_some(()));
    waiter.until(&format!("{id} to go"), ask)?.ok_or_else(|| {
        Diagnostic::new(format!("{id} is still being deleted after the timeout"))
            .hint("run the command again")
    })
}

fn until_job_ends(
    cluster: &Cluster,
    job: &Value,
    if_stuck: IfStuck,
    waiter: Waiter,
) -> Result<JobEnd> {
    let labels = selector::query_for_pods(job);
    let mut last_seen_with_pod = Instant::now();
    let ask = || {
        let now = match cluster.get_same(job)? {
            Some(now) if job::is_unfinished(&now) || job::has_active_pods(&now) => now,
            _ => return Ok(Some(JobEnd::Ended)),
        };
        if if_stuck == IfStuck::KeepWaiting {
            return Ok(None);
        }
        if now.kind() == "Pod" {
            return Ok(jobs::is_pod_stuck(&now).then_some(JobEnd::Stuck));
        }
        let listed = match cluster.list("v1", "Pod", job.namespace(), &labels) {
            // Without a look at its pods, it must not be taken for stuck.
            Err(failure) if failure.is_forbidden() => return Ok(None),
            listed => listed?,
        };
        let pods: Vec<&Value> = listed
            .iter()
            .filter(|pod| owners::is_owned_by(pod, job))
            .collect();
        if !pods.is_empty() {
            last_seen_with_pod = Instant::now();
        }
        Ok(jobs::is_stuck(&now, &pods, last_seen_with_pod.elapsed()).then_some(JobEnd::Stuck))
    };
    let end = waiter.until(&format!("{} to end", job.id()), ask)?;
    end.ok_or_else(|| still_running(job, if_stuck))
}

fn still_running(job: &Value, if_stuck: IfStuck) -> Diagnostic {
    let other_way = match if_stuck {
        IfStuck::KeepWaiting => "",
        IfStuck::Leave => "; `becalm/rollout: gradual` lets it finish beside the new one",
        IfStuck::Delete => {
            "; `becalm/rollout: immediate` stops it, and `gradual` lets it finish beside the new one"
        }
    };
    Diagnostic::new(format!("{} is still running after the timeout", job.id()))
        .nothing_changed()
        .hint(format!("deploy later or raise --timeout{other_way}"))
}
