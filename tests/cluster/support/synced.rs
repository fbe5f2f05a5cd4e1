//! Applies a render as a GitOps tool does, with no Helm release.

use serde::Deserialize;
use serde_json::Value;

use super::{Outcome, Release};

/// The objects of a stream.
pub fn objects(stream: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(stream)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(Value::is_object).collect()
}

/// The one object of this kind whose name starts so.
#[track_caller]
pub fn find(stream: &str, kind: &str, name: &str) -> Value {
    let mut found = objects(stream);
    found.retain(|it| {
        it["kind"] == kind && it["metadata"]["name"].as_str().unwrap().starts_with(name)
    });
    assert_eq!(found.len(), 1, "{kind}/{name} in {stream}");
    found.remove(0)
}

/// `kubectl apply` of the objects alone. Like Argo CD, it drops the comments.
#[track_caller]
pub fn apply(release: &Release, stream: &str, flags: &[&str]) -> Outcome {
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects(stream)});
    let command = [&["apply", "-f", "-"], flags].concat();
    release
        .with_stdin(&list.to_string())
        .kubectl(&command)
        .succeeded()
}

/// The config, workloads and Jobs that came, went or have other content, but for becalm's own Secret.
pub fn changed(outcome: &Outcome) -> Vec<String> {
    let kinds = ["ConfigMap", "Secret", "Deployment", "StatefulSet", "Job"];
    let mut ids = Vec::new();
    for object in outcome.before.iter().chain(outcome.after.iter()) {
        let is_others = object.name().starts_with("becalm.")
            || object.name() == "kube-root-ca.crt"
            || !object.list("/metadata/ownerReferences").is_empty();
        if kinds.contains(&object.kind()) && !is_others && !outcome.kept(&object.id()) {
            ids.push(object.id());
        }
    }
    ids.sort();
    ids.dedup();
    ids
}
