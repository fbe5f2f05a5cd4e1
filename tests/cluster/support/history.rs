//! A watch of a namespace that misses nothing: it replays every write that the API server stored.

use serde_json::Value;

use super::api::{self, Api};
use super::objects::{Object, Objects};

pub struct History {
    api: Api,
    namespace: String,
    start: u64,
}

pub struct Event {
    pub deleted: bool,
    pub object: Object,
}

impl History {
    pub(super) fn begin(api: Api, namespace: &str) -> Self {
        let start = revision(&api.get(&api::path(namespace, "Pod")));
        Self {
            api,
            namespace: namespace.into(),
            start,
        }
    }

    /// The writes to objects of these kinds since the history began, in order.
    pub fn events(&self, kinds: &[&str]) -> Vec<Event> {
        let query = format!("resourceVersion={}&timeoutSeconds=2", self.start);
        let watches: Vec<_> = kinds
            .iter()
            .map(|kind| self.api.watch(&api::path(&self.namespace, kind), &query))
            .collect();
        let read = |mut event: Value| {
            assert_ne!(event["type"], "ERROR", "{event}");
            Event {
                deleted: event["type"] == "DELETED",
                object: Object(event["object"].take()),
            }
        };
        let mut events: Vec<Event> = watches.into_iter().flatten().map(read).collect();
        events.sort_by_key(|event| revision(&event.object));
        events
    }

    pub fn most_pods_at_once(&self, counts: impl Fn(&Object) -> bool) -> usize {
        self.pod_counts(counts).max().unwrap()
    }

    pub fn fewest_pods_at_once(&self, counts: impl Fn(&Object) -> bool) -> usize {
        self.pod_counts(counts).min().unwrap()
    }

    fn pod_counts(&self, counts: impl Fn(&Object) -> bool) -> impl Iterator<Item = usize> {
        self.pod_states()
            .into_iter()
            .map(move |pods| pods.iter().filter(|pod| counts(pod)).count())
    }

    /// Every state that the namespace's pods have been in since the history began.
    fn pod_states(&self) -> Vec<Objects> {
        let path = api::path(&self.namespace, "Pod");
        let first = Object(self.api.get(&format!(
            "{path}?resourceVersion={}&resourceVersionMatch=Exact",
            self.start
        )));
        let mut pods = Objects::default();
        for item in first.list("/items") {
            let mut pod = Object(item.clone());
            pod.0["kind"] = "Pod".into();
            pods.0.insert(pod.id(), pod);
        }
        let mut states = vec![pods.clone()];
        for Event { deleted, object } in self.events(&["Pod"]) {
            match deleted {
                true => pods.0.remove(&object.id()),
                false => pods.0.insert(object.id(), object),
            };
            states.push(pods.clone());
        }
        assert!(states.len() > 1, "the watch saw nothing happen");
        states
    }
}

/// All kinds are in one etcd, so their resource versions are on one scale.
fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}
