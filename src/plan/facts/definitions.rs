//! Compares the chart's `crds/` with the cluster's CRDs, and finds stored objects whose API version is gone.

use serde_json::Value;

use super::reply::{Reply, reply};
use crate::cluster::{Answer, CONCURRENCY, Cluster, Sender, Write};
use crate::k8s::{Object, Status, definition};
use crate::parallel;
use crate::plan::Definition;
use crate::plan::manifest::live_values::leave;
use crate::settings::Requests;
use crate::yaml::path::Path;

/// Those that differ.
pub(super) fn compare(
    cluster: &Cluster,
    wanted: &[Value],
    requests: &Requests,
) -> Answer<Vec<Definition>> {
    let answers = parallel::map(wanted, CONCURRENCY, |it| compare_one(cluster, it, requests));
    answers.into_iter().filter_map(Answer::transpose).collect()
}

fn compare_one(
    cluster: &Cluster,
    wanted: &Value,
    requests: &Requests,
) -> Answer<Option<Definition>> {
    let mut definition = Definition {
        wanted: wanted.clone(),
        live: None,
        objection: None,
    };
    match cluster.get(wanted) {
        Ok(live) => definition.live = live,
        // CRDs are then someone else's to look after, and Helm needs no such right for an upgrade.
        Err(failure) if failure.is_forbidden() => {
            definition.objection = Some(Status::from(failure.to_string()));
            return Ok(requests.upgrade_crds.then_some(definition));
        }
        Err(failure) => return Err(failure),
    }
    if let Some(live) = &definition.live {
        for pattern in leave::filled_in(wanted) {
            let path = Path(pattern.0.into_iter().flatten().collect());
            if !path.get(live).is_null() {
                path.set(&mut definition.wanted, path.get(live).clone());
            }
        }
        if definition::is_in_place(&definition.wanted, live) {
            return Ok(None);
        }
    } else if !requests.upgrade_crds {
        return Ok(Some(definition));
    }
    let apply = Write::Apply { force: true };
    match reply(cluster.write(&definition.wanted, apply, Sender::HelmDryRun))? {
        // The difference was only in how the server spells it.
        Reply::Yes(result)
            if definition
                .live
                .as_ref()
                .is_some_and(|it| it["spec"] == result["spec"]) =>
        {
            return Ok(None);
        }
        Reply::Yes(_) => {}
        Reply::No(_, status) => definition.objection = Some(status),
    }
    Ok(Some(definition))
}

pub(super) fn unserved(cluster: &Cluster, stored: &[Value]) -> Answer<Vec<Value>> {
    let mut unserved = Vec::new();
    for object in stored {
        if !object.is_hook()
            && !object.kind().is_empty()
            && !cluster.serves(object.text("apiVersion"), object.kind())?
        {
            unserved.push(object.clone());
        }
    }
    Ok(unserved)
}
