//! Sends each new pod to the API server as a dry run, and looks for what it needs in order to start.

use std::collections::{BTreeMap, HashMap};

use http::StatusCode;
use serde_json::Value;

use super::reply::{Reply, reply};
use crate::cluster::{Answer, CONCURRENCY, Cluster, Sender, Write};
use crate::k8s::{Id, Object, Status, pod};
use crate::parallel;
use crate::plan::decide::pods::admission::{self, Cause};
use crate::plan::decide::pods::needs;
use crate::plan::{Manifest, NewPod};
use crate::release::Baseline;

/// Fills in each pod's `objection`.
pub(super) fn admit(cluster: &Cluster, manifest: &Manifest, pods: &mut [NewPod]) -> Answer<()> {
    let answers = parallel::map(pods, CONCURRENCY, |it| {
        objection(cluster, manifest, &it.pod)
    });
    for (pod, answer) in pods.iter_mut().zip(answers) {
        pod.objection = answer?;
    }
    Ok(())
}

/// The server gives only its first objection. Where that is to an object which the deploy may bring, the pod is sent
/// again without it.
fn objection(cluster: &Cluster, manifest: &Manifest, original: &Value) -> Answer<Option<Status>> {
    let mut pod = original.clone();
    loop {
        let status = match reply(cluster.write(&pod, Write::Create, Sender::HelmDryRun))? {
            // A name that is taken is noticed only after admission.
            Reply::Yes(_) | Reply::No(StatusCode::CONFLICT, _) => return Ok(None),
            Reply::No(code, _) if code.is_server_error() => return Ok(None),
            Reply::No(_, status) => status,
        };
        let cause = Cause::of(&status);
        let fields = admission::fields_to_try_without(cause, &pod, manifest);
        let spec = pod["spec"].as_object_mut();
        if let Some(spec) = spec.filter(|spec| fields.iter().any(|it| spec.contains_key(*it))) {
            spec.retain(|key, _| !fields.contains(&key.as_str()));
            continue;
        }
        let is_of_this_pod = match cause {
            Cause::NoVerdict | Cause::Account => false,
            // A policy may go by the account.
            Cause::Policy => pod::account(&pod) == pod::account(original),
            // OpenShift first fills in a pod's security context, by who is asking.
            Cause::PodSecurity => !cluster.has_capability("security.openshift.io/v1")?,
            _ => true,
        };
        return Ok(is_of_this_pod.then_some(status));
    }
}

pub(super) fn needed(
    cluster: &Cluster,
    pods: &[NewPod],
    baseline: &Baseline,
) -> Answer<HashMap<Id, Option<Value>>> {
    let (mut found, mut unknown) = (HashMap::new(), BTreeMap::new());
    for NewPod { pod, .. } in pods {
        for need in needs::of(pod) {
            let object = need.identity(pod.namespace());
            match baseline.live_of(&object) {
                Some(live) => drop(found.insert(object.id(), Some(live.clone()))),
                None => drop(unknown.insert(object.id(), object)),
            }
        }
    }
    let unknown = Vec::from_iter(unknown.into_values());
    let answers = parallel::map(&unknown, CONCURRENCY, |object| cluster.get(object));
    for (object, answer) in unknown.iter().zip(answers) {
        if let Reply::Yes(live) = reply(answer)? {
            found.insert(object.id(), live);
        }
    }
    Ok(found)
}
