//! Looks for what an earlier deploy has left in the way: a hook's last run, or a StatefulSet's stuck pod.
//!
//! For a deploy with no change after one that went well, this asks the cluster nothing.

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::hook::Operation;
use crate::k8s::{Kind, Object, job, selector};
use crate::plan::{Edit, IfStuck, Plan, Wait, hook_runs, stuck_pods, touches_pods};
use crate::release::Deployed;
use crate::settings::Settings;

/// Adds the steps for those to the plan.
pub fn add_obstacles(
    deployed: &Deployed,
    plan: &mut Plan,
    operation: Operation,
    settings: &Settings,
) -> Result<()> {
    if !plan.refusals.is_empty() {
        return Ok(());
    }
    for hook in hook_runs::unfinished(&deployed.history, operation, settings) {
        // A rollback is the only way out of a pending release, so it waits only for a Job that it would delete.
        if deployed.history.is_pending() && !plan.runs_hook(&plan.release.id(hook)) {
            continue;
        }
        if let Some(job) = deployed.cluster.get(hook)?.filter(job::is_running) {
            let if_stuck = IfStuck::Leave;
            plan.steps.waits.push(Wait::JobEnd { job, if_stuck });
        }
    }
    let mut deletes = Vec::new();
    for hook in hook_runs::not_cleared_by_helm(plan, deployed.snapshot()) {
        // A Job is waited for first. A Pod that has not ended is left for Helm to report.
        let is_spent = |live: &Value| {
            live.is_hook() && !["Pending", "Running"].contains(&live["status"].text("phase"))
        };
        if let Some(live) = deployed.cluster.get(hook)?.filter(is_spent) {
            deletes.push(Edit::Delete {
                live,
                propagation: PropagationPolicy::Foreground,
                put_back: false,
            });
        }
    }
    plan.steps.edits.extend(deletes);
    for wanted in plan.manifest.without_hooks() {
        let Some(live) = deployed.live_of(wanted) else {
            continue;
        };
        if live.known_kind() != Kind::StatefulSet
            || !stuck_pods::may_be_stuck(live)
            || settings.checked_policy(wanted)?.ignore
        {
            continue;
        }
        let id = deployed.release.id(wanted);
        let restarts = plan
            .changes
            .iter()
            .any(|change| change.id == id && touches_pods(wanted, &change.fields));
        match deployed.cluster.list(
            "v1",
            "Pod",
            live.namespace(),
            &selector::query_for_pods(live),
        ) {
            Ok(pods) => plan
                .steps
                .stuck_pods
                .extend(stuck_pods::find(live, pods, restarts)),
            Err(failure) => {
                let warning =
                    format!("{id} is not ready, and may be stuck on a pod that becalm cannot see");
                plan.warnings
                    .push(Diagnostic::new(warning).detail(failure.to_string()));
            }
        }
    }
    Ok(())
}
