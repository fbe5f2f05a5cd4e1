//! A blocking client for the API server that Helm talks to. Objects are plain JSON.

mod connection;
mod failure;
mod resources;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};

pub use connection::contexts;
pub use failure::{Answer, Failure};
pub use resources::Resource;

use crate::diagnostic::{Context, Result};
use crate::helm::CommandLine;
use crate::k8s::Object;
use crate::yaml::path::Path;

/// How many requests one task has under way at once.
pub const CONCURRENCY: usize = 12;
/// Includes the client's own retries after a 429 or a 503.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
const PAGE_SIZE: &str = "500";
const MERGE_PATCH: &str = "application/merge-patch+json";
const JSON: &str = "application/json";

pub struct Cluster {
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    /// The API server's address.
    pub server: String,
    /// Where Helm puts objects that state no namespace.
    pub namespace: String,
    resources: Mutex<HashMap<String, Vec<Resource>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write<'a> {
    Create,
    Replace,
    /// A JSON merge patch.
    Merge(&'a Value),
    /// Server-side apply.
    Apply {
        force: bool,
    },
}

/// Who a write is from, and whether it is real.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Becalm,
    Helm,
    /// A dry run of what Helm will send.
    HelmRehearsal,
}

impl Cluster {
    /// Honours the connection flags of this command line, and Helm's variables.
    pub fn connect(line: &CommandLine) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = runtime.context("cannot start the Kubernetes client")?;
        let config = runtime.block_on(connection::config(line))?;
        let (server, namespace) = (
            config.cluster_url.to_string(),
            config.default_namespace.clone(),
        );
        let client = runtime
            .block_on(async { kube::Client::try_from(config) })
            .map_err(|error| failure::cause_of(&error))
            .context("cannot set up the Kubernetes client")?;
        Ok(Self {
            client,
            runtime,
            server,
            namespace,
            resources: Mutex::default(),
        })
    }

    /// The live object with this one's identity.
    pub fn get(&self, object: &Value) -> Answer<Option<Value>> {
        let live = self
            .path_of(object)
            .and_then(|path| self.request(Method::GET, &path, &[], JSON, &Value::Null));
        match live {
            Err(failure) if failure.is_not_found() => Ok(None),
            live => live.map(Some),
        }
    }

    /// The object as it is now, unless it has gone or another has taken its name.
    pub fn get_same(&self, live: &Value) -> Answer<Option<Value>> {
        Ok(self
            .get(live)?
            .filter(|now| now.metadata()["uid"] == live.metadata()["uid"]))
    }

    /// Every object of a kind that has these labels, page by page. An empty namespace stands for all.
    pub fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        labels: &str,
    ) -> Answer<Vec<Value>> {
        self.list_resource(&self.resource(api_version, kind)?, namespace, labels)
    }

    pub fn list_resource(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
    ) -> Answer<Vec<Value>> {
        match self.list_pages(resource, namespace, labels, ("limit", PAGE_SIZE)) {
            // The server has compacted away the moment that the pages are of. A list in one piece cannot expire.
            Err(failure) if failure.code() == Some(StatusCode::GONE) => {
                self.list_pages(resource, namespace, labels, ("limit", ""))
            }
            listed => listed,
        }
    }

    /// From the server's cache, which may be a moment behind but spares a round to etcd.
    pub fn list_cached(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
    ) -> Answer<Vec<Value>> {
        self.list_pages(resource, namespace, labels, ("resourceVersion", "0"))
    }

    fn list_pages(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
        option: (&str, &str),
    ) -> Answer<Vec<Value>> {
        let (mut objects, mut next) = (Vec::new(), String::new());
        loop {
            let query = [option, ("labelSelector", labels), ("continue", &next)];
            let mut page = self.request(
                Method::GET,
                &resource.path(namespace),
                &query,
                JSON,
                &Value::Null,
            )?;
            next = page.metadata().text("continue").to_owned();
            let listed = page
                .get_mut("items")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            for item in listed.filter(|item| item.is_object()) {
                item["apiVersion"] = resource.api_version.as_str().into();
                item["kind"] = resource.kind.as_str().into();
                objects.push(item.take());
            }
            if next.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// Gives the object as the server then has it, or would.
    pub fn write(&self, object: &Value, write: Write, sender: Sender) -> Answer<Value> {
        let mut query = vec![(
            "fieldManager",
            if sender == Sender::Becalm {
                "becalm"
            } else {
                "helm"
            },
        )];
        query.extend((sender == Sender::HelmRehearsal).then_some(("dryRun", "All")));
        let path = self.path_of(object)?;
        match write {
            Write::Create => self.request(
                Method::POST,
                path.rsplit_once('/').map_or("", |(parent, _)| parent),
                &query,
                JSON,
                object,
            ),
            Write::Replace => self.request(Method::PUT, &path, &query, JSON, object),
            Write::Merge(patch) => self.request(Method::PATCH, &path, &query, MERGE_PATCH, patch),
            Write::Apply { force } => {
                query.push(("force", if force { "true" } else { "false" }));
                self.request(
                    Method::PATCH,
                    &path,
                    &query,
                    "application/apply-patch+yaml",
                    object,
                )
            }
        }
    }

    /// Applies a merge patch to this very object, never to a successor of the same name. One that has gone is no error.
    pub fn patch(&self, live: &Value, patch: &Value) -> Answer<()> {
        let mut patch = patch.clone();
        Path::keys(["metadata", "uid"]).set(&mut patch, live.metadata()["uid"].clone());
        match self.write(live, Write::Merge(&patch), Sender::Becalm) {
            Err(Failure::Status(..)) if self.get_same(live)?.is_none() => Ok(()),
            written => written.map(drop),
        }
    }

    /// Deletes this very object, never a successor of the same name. One that has already gone is no error.
    /// `propagation` is `Background`, `Foreground` or `Orphan`.
    pub fn delete(&self, live: &Value, propagation: &str, dry_run: bool) -> Answer<()> {
        let dry_run: &[&str] = if dry_run { &["All"] } else { &[] };
        let options = json!({"propagationPolicy": propagation, "preconditions": {"uid": live["metadata"]["uid"]}, "dryRun": dry_run});
        match self.request(Method::DELETE, &self.path_of(live)?, &[], JSON, &options) {
            Err(failure) if !failure.is_not_found() && !failure.is_conflict() => Err(failure),
            _ => Ok(()),
        }
    }

    /// Whether RBAC lets this user do `verb` to the object.
    pub fn allows(&self, verb: &str, object: &Value) -> Answer<bool> {
        let resource = self.resource(object.text("apiVersion"), object.kind())?;
        let namespace = if resource.namespaced {
            self.namespace_of(object)
        } else {
            ""
        };
        let attributes = json!({"verb": verb, "group": object.group(), "resource": resource.plural, "namespace": namespace, "name": object.name()});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review = self.request(
            Method::POST,
            path,
            &[],
            JSON,
            &json!({"spec": {"resourceAttributes": attributes}}),
        )?;
        Ok(review["status"]["allowed"] == true)
    }

    pub fn namespace_of<'a>(&'a self, object: &'a Value) -> &'a str {
        if object.namespace().is_empty() {
            &self.namespace
        } else {
            object.namespace()
        }
    }

    fn path_of(&self, object: &Value) -> Answer<String> {
        let resource = self.resource(object.text("apiVersion"), object.kind())?;
        Ok(format!(
            "{}/{}",
            resource.path(self.namespace_of(object)),
            resources::segment(object.name())
        ))
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        media_type: &str,
        body: &Value,
    ) -> Answer<Value> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()))
            .finish();
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let accepted = if method == Method::GET {
            media_type
        } else {
            JSON
        };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{path}?{query}"));
        let request = request
            .header("Content-Type", media_type)
            .header("Accept", accepted)
            .body(body.into())
            .map_err(Failure::unreachable)?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head.status, body.collect().await?.to_bytes()))
        };
        let timed = self
            .runtime
            .block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, exchange).await });
        let (status, bytes) = timed
            .map_err(Failure::unreachable)?
            .map_err(Failure::unreachable)?;
        let reply = serde_json::from_slice(&bytes);
        if status.is_success() {
            reply.map_err(Failure::unreachable)
        } else {
            Err(Failure::refused(status, &reply.unwrap_or_default()))
        }
    }
}
