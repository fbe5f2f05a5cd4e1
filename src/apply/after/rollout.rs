//! Under `--atomic`, a deploy has succeeded only once a new pod of each workload runs. Helm 3 does not always wait for one.

use serde_json::Value;

use crate::apply::helm_record;
use crate::apply::own_revision::OwnRevision;
use crate::apply::waiter::Waiter;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, deployment, readiness};
use crate::plan::Plan;
use crate::release::{History, RevisionStatus, Store};

pub fn until_new_pods_run(cluster: &Cluster, plan: &Plan, waiter: Waiter) -> Result<()> {
    for wanted in plan
        .manifest
        .without_hooks()
        .filter(|it| may_be_overlooked(it))
    {
        let id = plan.release.id(wanted);

        let ask = || {
            Ok(match cluster.get(wanted)? {
                Some(live) if deployment::has_given_up(&live) => Some(false),
                Some(live) if readiness::runs_no_new_pod(&live) => None,
                _ => Some(true),
            })
        };
        if waiter.until(&format!("a new pod of {id} to be ready"), ask)? != Some(true) {
            return Err(Diagnostic::new(format!(
                "no new pod of {id} became ready, although Helm did not wait for one"
            )));
        }
    }
    Ok(())
}

fn may_be_overlooked(wanted: &Value) -> bool {
    match wanted.kind() {
        "Deployment" => deployment::max_unavailable(wanted) >= readiness::replicas(wanted),
        kind => kind == "DaemonSet",
    }
}

/// Leaves the history as Helm would have, had its own wait failed. `before` is the release before the deploy.
pub fn record_failure(store: Store, own: OwnRevision, before: &History) -> Result<()> {
    let Some(mut record) = own
        .read(store)?
        .filter(|it| it.status() == RevisionStatus::Deployed)
    else {
        return Ok(());
    };
    record.set_failed("No new pod became ready");
    record.write(store)?;
    if let Some(good) = before
        .current()
        .filter(|it| it.status == RevisionStatus::Deployed)
        && let Some(mut record) = helm_record::read(store, good.number)?
    {
        record.set_status(RevisionStatus::Deployed);
        record.write(store)?;
    }
    Ok(())
}
