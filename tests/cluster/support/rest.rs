//! Whether controllers are done writing to a namespace's workloads.

use super::objects::{Object, Objects};

/// Never true while a workload other than a Job has a pod that does not become ready.
pub fn is_reached(objects: &Objects) -> bool {
    objects.iter().all(|object| is_at_rest(object, objects))
}

fn is_at_rest(object: &Object, objects: &Objects) -> bool {
    let status = &object["status"];
    let observed = status["observedGeneration"] == object["metadata"]["generation"];
    let counts = ["replicas", "updatedReplicas", "availableReplicas"]
        .map(|field| status[field].as_u64().unwrap_or(0));
    let rolled_out = observed
        && counts
            .iter()
            .all(|count| object["spec"]["replicas"] == *count);
    match object.kind() {
        "Deployment" => {
            let conditions = object.list("/status/conditions");
            rolled_out
                && conditions
                    .iter()
                    .any(|condition| condition["reason"] == "NewReplicaSetAvailable")
        }
        "StatefulSet" => rolled_out && status["currentRevision"] == status["updateRevision"],
        "DaemonSet" => observed,
        "Job" => {
            ["Complete", "Failed", "Suspended"]
                .iter()
                .any(|condition| object.has_condition(condition))
                || runs_on(object, objects)
        }
        _ => true,
    }
}

/// Whether a Job counts as active just the pods that the node is holding.
fn runs_on(job: &Object, objects: &Objects) -> bool {
    let own = objects
        .of_kind("Pod")
        .filter(|pod| pod.text("/metadata/ownerReferences/0/uid") == job.uid());
    let held = own
        .filter(|pod| pod.has_started() && pod.is_unfinished())
        .count();
    held > 0 && job["status"]["active"] == held
}
