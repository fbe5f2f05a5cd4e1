//! A blocking client that speaks JSON to the API server, as its administrator.

use std::error::Error;
use std::sync::LazyLock;

use http::Request;
use http_body_util::BodyExt;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
});

/// The API group and resource of each kind that tests read or write.
const KINDS: &[(&str, &str, &str)] = &[
    ("ConfigMap", "api/v1", "configmaps"),
    ("CronJob", "apis/batch/v1", "cronjobs"),
    ("DaemonSet", "apis/apps/v1", "daemonsets"),
    ("Deployment", "apis/apps/v1", "deployments"),
    (
        "HorizontalPodAutoscaler",
        "apis/autoscaling/v2",
        "horizontalpodautoscalers",
    ),
    ("Job", "apis/batch/v1", "jobs"),
    ("PersistentVolumeClaim", "api/v1", "persistentvolumeclaims"),
    ("Pod", "api/v1", "pods"),
    ("ReplicaSet", "apis/apps/v1", "replicasets"),
    ("Role", "apis/rbac.authorization.k8s.io/v1", "roles"),
    (
        "RoleBinding",
        "apis/rbac.authorization.k8s.io/v1",
        "rolebindings",
    ),
    ("Secret", "api/v1", "secrets"),
    ("Service", "api/v1", "services"),
    ("StatefulSet", "apis/apps/v1", "statefulsets"),
];

pub fn known_kinds() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|(kind, ..)| *kind)
}

/// The path of `Kind`, `Kind/name` or `Kind/name/subresource`.
pub fn path(namespace: &str, id: &str) -> String {
    let (kind, rest) = id.split_at(id.find('/').unwrap_or(id.len()));
    let (_, group, resource) = KINDS
        .iter()
        .find(|row| row.0 == kind)
        .unwrap_or_else(|| panic!("no kind {kind}"));
    format!("/{group}/namespaces/{namespace}/{resource}{rest}")
}

#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub fn connect(kubeconfig: &Value) -> Result<Self, Box<dyn Error>> {
        RUNTIME.block_on(async {
            let file = Kubeconfig::from_yaml(&kubeconfig.to_string())?;
            let mut config =
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
            config.proxy_url = None;
            config.read_timeout = None;
            Ok(Self(config.try_into()?))
        })
    }

    /// A PATCH is a JSON merge patch. A reply that is not JSON comes as a string.
    pub fn try_call(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, Box<dyn Error>> {
        let media = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let bytes = if body.is_null() {
            Vec::new()
        } else {
            serde_json::to_vec(body)?
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", media)
            .body(bytes)?;
        let text = RUNTIME.block_on(self.0.request_text(request))?;
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        self.try_call(method, path, body)
            .unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// An object of any kind, as `Kind/name`.
    pub fn find(&self, namespace: &str, id: &str) -> Option<Value> {
        let (kind, name) = id.split_once('/').unwrap();
        let get = |path: &str| self.try_call("GET", path, &Value::Null).ok();
        if known_kinds().any(|known| known == kind) {
            return get(&path(namespace, id));
        }
        let groups = self.get("/apis")["groups"].as_array().unwrap().clone();
        let preferred = |group: &Value| {
            format!(
                "/apis/{}",
                group["preferredVersion"]["groupVersion"].as_str().unwrap()
            )
        };
        // Tests define kinds of one name in several groups.
        for root in ["/api/v1".into()]
            .into_iter()
            .chain(groups.iter().map(preferred))
        {
            let resources = get(&root).unwrap_or_default();
            let mut resources = resources["resources"].as_array().into_iter().flatten();
            let Some(resource) = resources.find(|resource| resource["kind"] == kind) else {
                continue;
            };
            let scope = match resource["namespaced"] == true {
                true => format!("/namespaces/{namespace}"),
                false => String::new(),
            };
            if let Some(found) = get(&format!(
                "{root}{scope}/{}/{name}",
                resource["name"].as_str().unwrap()
            )) {
                return Some(found);
            }
        }
        None
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null)
    }

    /// The events of a watch, until the server ends it or goes away.
    pub fn watch(&self, path: &str, query: &str) -> impl Iterator<Item = Value> + use<> {
        let request = Request::get(format!("{path}?watch=true&{query}"))
            .body(Body::empty())
            .unwrap();
        let response = RUNTIME
            .block_on(self.0.send(request))
            .ok()
            .filter(|response| response.status().is_success());
        let mut body = response.map(http::Response::into_body);
        let mut pending = Vec::new();
        std::iter::from_fn(move || {
            loop {
                if let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                    return serde_json::from_slice(&pending.drain(..=end).collect::<Vec<u8>>())
                        .ok();
                }
                let frame = RUNTIME.block_on(body.as_mut()?.frame())?.ok()?;
                pending.extend_from_slice(frame.data_ref()?);
            }
        })
    }
}
