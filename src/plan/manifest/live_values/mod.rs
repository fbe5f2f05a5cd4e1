//! The edits to a manifest that depend on the live objects.

mod empty_fields;
mod keeper;
pub mod leave;
mod tidy;

use std::collections::BTreeSet;

use serde_json::Value;

use super::{restored, text};
use crate::diagnostic::Result;
use crate::k8s::hook::Operation;
use crate::k8s::{Object, job};
use crate::plan::model::reason::HeldReason;
use crate::plan::{Held, Inputs, Manifest, Method};
use crate::release::{Baseline, expired_jobs};
use crate::settings::Run;
use keeper::Keeper;

/// What stands in the place of a field when a whole Job is held back.
const NOT_RUN_AGAIN: &str = "not run again: it succeeded and expired";

/// `baseline` must have the live version of each object, and `autoscalers` are the live ones in
/// [`autoscaler_namespaces`].
pub fn keep_live_values(
    inputs: Inputs,
    mut manifest: Manifest,
    baseline: &Baseline,
    autoscalers: &[Value],
) -> Result<Manifest> {
    let is_rollback = inputs.intent.operation == Operation::Rollback;
    let mut objects = manifest.objects.clone();
    if !is_rollback {
        restored::keep_placeholders(&mut objects, baseline, inputs.requests);
    }
    let keeper = Keeper::new(inputs, baseline, autoscalers, &objects);
    for object in &mut objects {
        if matches!(inputs.intent.method, Method::Apply { .. }) {
            tidy::drop_server_metadata(object);
            tidy::drop_aggregated_rules(object);
        }
        match predecessor(object, baseline) {
            Some(old) if !is_rollback || baseline.live_of(old).is_some() => {
                let fields = keeper.keep_live_values(object, old, &mut manifest.held)?;
                manifest
                    .left_fields
                    .insert(baseline.release.id(object), fields);
            }
            _ if is_rollback => leave::forget_filled_in(object, &inputs.options.hash_key),
            _ => {}
        }
    }

    let mut remaining = Vec::new();
    for object in objects {
        if is_rollback || !has_expired(&object, inputs, &manifest, baseline) {
            remaining.push(Some(object));
            continue;
        }
        manifest.held.push(Held {
            object: object.base_id(),
            field: NOT_RUN_AGAIN.into(),
            reason: HeldReason::JobExpired,
        });
        manifest.expired_jobs.push(object);
        remaining.push(None);
    }
    text::set_objects(&mut manifest, remaining)?;
    for Held {
        object,
        field,
        reason,
    } in &manifest.held
    {
        tracing::debug!(%object, %field, %reason, "held");
    }
    Ok(manifest)
}

/// Whether this is a Job that succeeded and that its TTL removed, and that is not to run again.
fn has_expired(job: &Value, inputs: Inputs, manifest: &Manifest, baseline: &Baseline) -> bool {
    job::expires(job)
        && baseline.live_of(job).is_none()
        // Something may wait for the Job by name.
        && !manifest.mentioned.contains(&baseline.release.base_id(job))
        && !inputs.requests.reruns(job)
        && !manifest.needed_restarts.contains_key(&baseline.release.base_id(job))
        && inputs.options.settings.policy(job).run == Run::OnChange
        && expired_jobs::has_succeeded(job, baseline)
}

/// A hook is made anew each time, so it has nothing to keep.
fn predecessor<'b>(object: &Value, baseline: &'b Baseline) -> Option<&'b Value> {
    baseline.predecessor(object).filter(|_| !object.is_hook())
}

/// The namespaces in which autoscalers matter: those where a workload's live replicas differ from the chart's.
pub fn autoscaler_namespaces(objects: &[Value], baseline: &Baseline) -> BTreeSet<String> {
    let mut namespaces = BTreeSet::new();
    for object in objects {
        if let Some(old) = predecessor(object, baseline)
            && let Some(live) = baseline.live_of(old)
            && [old, object]
                .iter()
                .any(|stated| stated["spec"]["replicas"] != live["spec"]["replicas"])
        {
            namespaces.insert(baseline.release.id(object).namespace);
        }
    }
    namespaces
}
