//! Asks whether a refused object could be deleted and created instead, and what that would take.

use http::StatusCode;
use kube::api::DeleteParams;
use serde_json::Value;

use super::reply::{Reply, reply};
use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::k8s::kinds::NEVER_DELETED;
use crate::k8s::{Object, Status, claim, immutable, owners};
use crate::plan::{Claim, DryRun, Patch, Rejection};
use crate::release::listing;

pub(super) fn try_replacing(
    cluster: &Cluster,
    sent: &Value,
    live: Option<&Value>,
    status: Status,
) -> Answer<DryRun> {
    let mut rejection = Rejection {
        status,
        ..Rejection::default()
    };
    let live = match live {
        Some(live) if !rejection.status.conflict => live,
        _ => return Ok(DryRun::Refused(Box::new(rejection))),
    };
    // The server admits and validates a new object before it notices that the name is taken.
    match reply(cluster.write(sent, Write::Create, Sender::HelmDryRun))? {
        Reply::No(StatusCode::UNPROCESSABLE_ENTITY, status) if !status.needs_allocation() => {
            rejection.status = status;
            rejection.is_invalid = true;
        }
        // A quota is no obstacle, since the delete frees the object's share of it.
        Reply::No(StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST, status)
            if status.exceeded_quota().is_none() =>
        {
            rejection.replacement_forbidden = Some(status);
        }
        _ => {}
    }
    if !immutable::is_never_deleted(live) {
        let deletion = cluster.delete(live, DeleteParams::background().dry_run());
        if let Reply::No(_, status) = reply(deletion)? {
            rejection.replacement_forbidden.get_or_insert(status);
        }
        let mut data = data_near(cluster, live, &mut rejection)?;
        rejection.claims = claims_to_resize(cluster, sent, &data)?;
        data.retain(|other| owners::is_owned_by(other, live));
        rejection.owned_data = data;
    }
    Ok(DryRun::Refused(Box::new(rejection)))
}

/// The objects that are never deleted and that this one could own. Notes it if some cannot be seen.
fn data_near(cluster: &Cluster, live: &Value, rejection: &mut Rejection) -> Answer<Vec<Value>> {
    let namespace = [live.namespace().to_owned()].into();
    let mut data = Vec::new();
    for (api_version, kind) in NEVER_DELETED {
        // An object in a namespace can own only objects in that namespace.
        if live.namespace().is_empty() || kind == "PersistentVolumeClaim" {
            let listing = listing::list(cluster, api_version, kind, &namespace, "")?;
            data.extend(listing.objects);
            if let Some(words) = listing.forbidden.into_iter().next() {
                rejection.unseen_data.get_or_insert(words);
            }
        }
    }
    Ok(data)
}

/// A StatefulSet's PVCs whose size is not that of its new templates.
fn claims_to_resize(cluster: &Cluster, sent: &Value, claims: &[Value]) -> Answer<Vec<Claim>> {
    let storage = claim::size();
    let mut resized = Vec::new();
    for template in claim::templates(sent) {
        let size = storage.get(template);
        let volume = claim::Volume::of_template(template, sent);
        for claim in claims {
            if !volume.uses(claim.name()) || storage.get(claim) == size {
                continue;
            }
            let patch = Patch::ResizeClaim(size.clone()).forward();
            let objection =
                match reply(cluster.write(claim, Write::Merge(&patch), Sender::HelmDryRun))? {
                    // The same size, spelled in another way.
                    Reply::Yes(result) if storage.get(&result) == storage.get(claim) => continue,
                    Reply::Yes(_) => None,
                    Reply::No(_, status) => Some(status),
                };
            resized.push(Claim {
                live: claim.clone(),
                size: size.clone(),
                objection,
            });
        }
    }
    Ok(resized)
}
