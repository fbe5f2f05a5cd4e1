//! Reads, writes and deletes objects.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use kube::api::{
    DeleteParams, GetParams, ListParams, LogParams, Patch, PatchParams, PostParams, Preconditions,
    PropagationPolicy,
};
use kube::core::Request;
use serde_json::{Value, json};

use super::connection::Connection;
use super::discovery::{Discovered, Discovery, Resource};
use super::failure::{Answer, Failure};
use super::loan::Loan;
use super::transport::{JSON, Transport};
use super::watch::{Watch, WatchEvent};
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Helm};
use crate::k8s::Object;
use crate::yaml::path::{Path, items};

/// As in kubectl.
const PAGE_SIZE: u32 = 500;
/// The API server asks the pod's node for a log, and that node may be the very thing that is broken.
const LOG_TIMEOUT: Duration = Duration::from_secs(5);
/// A single line of a log can have any length.
const LOG_BYTES: i64 = 64 << 10;
const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

pub struct Cluster {
    pub(super) transport: Arc<Transport>,
    discovery: Discovery,
    /// The flags that lead another command here, quoted for a shell.
    flags: String,
    /// Those that lead `kubectl` to this cluster, each a word.
    pub kubectl_flags: Vec<String>,
    /// Helm has it for as long as this lives.
    loan: Option<Arc<Loan>>,
    /// Where Helm puts objects that state no namespace.
    pub namespace: String,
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

/// Which field manager a write is from, and whether it is real.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Becalm,
    Helm,
    /// A dry run of what Helm will send.
    HelmDryRun,
}

impl Cluster {
    /// Honours the connection flags of this command line, and Helm's variables.
    pub fn connect(line: &CommandLine) -> Result<Self> {
        let transport = Transport::new(Connection::read(line)?)?;
        Ok(Self {
            namespace: transport.connection.namespace.clone(),
            loan: None,
            flags: transport.connection.flags(line),
            kubectl_flags: super::kubectl_flags(line),
            discovery: Discovery::default(),
            transport: Arc::new(transport),
        })
    }

    /// For a command that goes on to run Helm.
    pub fn connect_for(helm: &Helm, line: &CommandLine) -> Result<Self> {
        let mut cluster = Self::connect(line)?;
        cluster.lend_credential(helm)?;
        Ok(cluster)
    }

    /// Spares each Helm that starts from now on its own run of the credential plugin.
    pub fn lend_credential(&mut self, helm: &Helm) -> Result<()> {
        if let Some(plugin) = &self.transport.plugin {
            self.loan = Loan::new(&self.transport.connection, plugin)?.map(Arc::new);
        }
        let loan = self.loan.as_ref().map(Arc::downgrade).unwrap_or_default();
        helm.set_variables(move || {
            loan.upgrade()
                .map(|loan| loan.variables())
                .unwrap_or_default()
        });
        Ok(())
    }

    /// Writes an object of becalm's own, whether or not it exists.
    pub fn create_or_replace(&self, object: &Value) -> Answer<()> {
        let write = match self.get(object)? {
            Some(_) => Write::Replace,
            None => Write::Create,
        };
        self.write(object, write, Sender::Becalm).map(drop)
    }

    /// A command for the user to paste, on the same cluster and namespace.
    pub fn suggest(&self, command: &str) -> String {
        format!("`{command} {}`", self.flags)
    }

    /// The API server's address.
    pub fn server(&self) -> String {
        self.transport.connection.server.to_string()
    }

    /// Every resource whose objects can be listed and deleted.
    pub fn deletable_resources(&self) -> Answer<Discovered> {
        self.discovery.deletable_resources(&self.transport)
    }

    /// Such as `v1.34.3`.
    pub fn version(&self) -> Answer<String> {
        Ok(self
            .transport
            .get("/version", JSON)?
            .text("gitVersion")
            .into())
    }

    /// After [`Self::deletable_resources`], all that a chart finds in `.Capabilities.APIVersions`.
    pub fn capabilities(&self) -> Vec<String> {
        self.discovery.capabilities()
    }

    pub fn serves(&self, api_version: &str, kind: &str) -> Answer<bool> {
        match self.discovery.resource(&self.transport, api_version, kind) {
            Err(failure) if failure.is_not_found() => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// As `.Capabilities.APIVersions.Has` in a chart: for `apps/v1`, or for `apps/v1/Deployment`.
    pub fn has_capability(&self, name: &str) -> Answer<bool> {
        match name.rsplit_once('/') {
            Some((api_version, kind)) if kind.starts_with(char::is_uppercase) => {
                self.serves(api_version, kind)
            }
            _ => Ok(!Discovery::discover(&self.transport, name)?.is_empty()),
        }
    }

    /// The live object with this one's identity.
    pub fn get(&self, object: &Value) -> Answer<Option<Value>> {
        if !can_be_name(object.name()) {
            return Ok(None);
        }
        let live = self.collection_of(object).and_then(|collection| {
            self.transport
                .send(collection.get(object.name(), &GetParams::default()))
        });
        match live {
            Err(failure) if failure.is_not_found() => Ok(None),
            live => live.map(Some),
        }
    }

    /// Only the `metadata` of the live object. A request that stalls is given up after `timeout`.
    pub fn get_metadata(&self, object: &Value, timeout: Duration) -> Answer<Option<Value>> {
        let request = self
            .collection_of(object)?
            .get_metadata(object.name(), &GetParams::default());
        match self.transport.send_for(timeout, request) {
            Err(failure) if failure.is_not_found() => Ok(None),
            live => live.map(Some),
        }
    }

    /// A merge patch whose answer is as small as itself, however large the object is.
    pub fn patch_metadata(
        &self,
        object: &Value,
        metadata: &Value,
        timeout: Duration,
    ) -> Answer<()> {
        let params = PatchParams {
            field_manager: Some("becalm".into()),
            ..PatchParams::default()
        };
        let patch = Patch::Merge(json!({"metadata": metadata}));
        let request = self
            .collection_of(object)?
            .patch_metadata(object.name(), &params, &patch);
        self.transport.send_for(timeout, request).map(drop)
    }

    /// Only the `metadata` of each object of a core kind in Helm's namespace that has these labels.
    pub fn list_metadata(&self, kind: &str, labels: &str) -> Answer<Vec<Value>> {
        let collection = self.collection_of(&json!({"apiVersion": "v1", "kind": kind}))?;
        let list = self
            .transport
            .send(collection.list_metadata(&with_labels(labels)))?;
        Ok(items(&list["items"]).cloned().collect())
    }

    /// Reports each object of a kind that has these labels, and then each change to one, until the watch ends or is dropped.
    pub fn watch(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        labels: &str,
        report: impl Fn(WatchEvent) + Send + Sync + 'static,
    ) -> Answer<Watch> {
        let resource = self
            .discovery
            .resource(&self.transport, api_version, kind)?;
        Watch::start(&self.transport, resource.path(namespace), labels, report)
    }

    /// The Events of type `Warning` about this very object.
    pub fn warnings_about(&self, live: &Value) -> Answer<Vec<Value>> {
        let resource = self.discovery.resource(&self.transport, "v1", "Event")?;
        let fields = format!("involvedObject.uid={},type=Warning", live.uid());
        let params = ListParams::default().fields(&fields);
        self.list_pages(&resource, self.namespace_of(live), params)
    }

    /// The last lines of a container's log, or of the log of its `previous` run. A line that was cut short is left out.
    pub fn log(&self, pod: &Value, container: &str, previous: bool, lines: i64) -> Answer<String> {
        let params = LogParams {
            container: Some(container.into()),
            previous,
            tail_lines: Some(lines),
            limit_bytes: Some(LOG_BYTES),
            ..LogParams::default()
        };
        let request = self.collection_of(pod)?.logs(pod.name(), &params);
        let mut log = self.transport.send_within(LOG_TIMEOUT, request)?;
        if log.len() as i64 >= LOG_BYTES {
            log.truncate(memchr::memrchr(b'\n', &log).unwrap_or(0));
        }
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    /// The object as it is now, unless it has gone or another has taken its name.
    pub fn get_same(&self, live: &Value) -> Answer<Option<Value>> {
        Ok(self.get(live)?.filter(|now| now.uid() == live.uid()))
    }

    /// Every object of a kind that has these labels, page by page. An empty namespace stands for all.
    pub fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        labels: &str,
    ) -> Answer<Vec<Value>> {
        let resource = self
            .discovery
            .resource(&self.transport, api_version, kind)?;
        match self.list_pages(&resource, namespace, with_labels(labels).limit(PAGE_SIZE)) {
            // The server has compacted away the moment that the pages are of. A list in one piece cannot expire.
            Err(failure) if failure.code() == Some(StatusCode::GONE) => {
                self.list_pages(&resource, namespace, with_labels(labels))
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
        self.list_pages(resource, namespace, with_labels(labels).at("0"))
    }

    fn list_pages(
        &self,
        resource: &Resource,
        namespace: &str,
        mut params: ListParams,
    ) -> Answer<Vec<Value>> {
        let collection = Request::new(resource.path(namespace));
        let mut objects = Vec::new();
        loop {
            let mut page = self.transport.send(collection.list(&params))?;
            let Some(items) = page.get_mut("items") else {
                return Err(Failure::Unreadable(format!(
                    "it is no list of {}",
                    resource.plural
                )));
            };
            let items = items.as_array_mut();
            for item in items.into_iter().flatten().filter(|item| item.is_object()) {
                item["apiVersion"] = resource.api_version.as_str().into();
                item["kind"] = resource.kind.as_str().into();
                objects.push(item.take());
            }
            match page.metadata().text("continue") {
                "" => return Ok(objects),
                token => params = params.continue_token(token),
            }
        }
    }

    /// Gives the object as the server then has it, or would.
    pub fn write(&self, object: &Value, write: Write, sender: Sender) -> Answer<Value> {
        let manager = match sender {
            Sender::Becalm => "becalm",
            Sender::Helm | Sender::HelmDryRun => "helm",
        };
        let post = PostParams {
            dry_run: sender == Sender::HelmDryRun,
            field_manager: Some(manager.into()),
        };
        let patch = PatchParams {
            dry_run: post.dry_run,
            field_manager: post.field_manager.clone(),
            ..PatchParams::default()
        };
        let collection = self.collection_of(object)?;
        let name = object.name();
        self.transport.send(match write {
            Write::Create => collection.create(&post, object.to_string().into()),
            Write::Replace => collection.replace(name, &post, object.to_string().into()),
            Write::Merge(merge) => collection.patch(name, &patch, &Patch::Merge(merge)),
            Write::Apply { force } => {
                collection.patch(name, &PatchParams { force, ..patch }, &Patch::Apply(object))
            }
        })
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
    pub fn delete(&self, live: &Value, mut params: DeleteParams) -> Answer<()> {
        params.preconditions = Some(Preconditions {
            uid: live.metadata()["uid"].as_str().map(String::from),
            resource_version: None,
        });
        let request = self.collection_of(live)?.delete(live.name(), &params);
        match self.transport.send(request) {
            Err(failure) if !failure.is_not_found() && !failure.is_conflict() => Err(failure),
            _ => Ok(()),
        }
    }

    /// The same, with this policy for what the object owns.
    pub fn delete_with(&self, live: &Value, propagation: PropagationPolicy) -> Answer<()> {
        let params = DeleteParams {
            propagation_policy: Some(propagation),
            ..DeleteParams::default()
        };
        self.delete(live, params)
    }

    /// Whether RBAC lets this user do `verb` to the object.
    pub fn allows(&self, verb: &str, object: &Value) -> Answer<bool> {
        let resource = self.resource_of(object)?;
        let namespace = if resource.namespaced {
            self.namespace_of(object)
        } else {
            ""
        };
        let review = json!({"spec": {"resourceAttributes": {
            "verb": verb,
            "group": object.group(),
            "resource": resource.plural,
            "namespace": namespace,
            "name": object.name(),
        }}});
        let request =
            Request::new(ACCESS_REVIEWS).create(&PostParams::default(), review.to_string().into());
        Ok(self.transport.send(request)?["status"]["allowed"] == true)
    }

    fn namespace_of<'a>(&'a self, object: &'a Value) -> &'a str {
        if object.namespace().is_empty() {
            &self.namespace
        } else {
            object.namespace()
        }
    }

    fn resource_of(&self, object: &Value) -> Answer<Resource> {
        self.discovery
            .resource(&self.transport, object.text("apiVersion"), object.kind())
    }

    /// Builds the requests for the objects of this one's kind and namespace.
    pub(super) fn collection_of(&self, object: &Value) -> Answer<Request> {
        Ok(Request::new(
            self.resource_of(object)?.path(self.namespace_of(object)),
        ))
    }
}

/// What the API server asks of every name. Most kinds ask for more.
fn can_be_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '%'])
}

fn with_labels(labels: &str) -> ListParams {
    if labels.is_empty() {
        ListParams::default()
    } else {
        ListParams::default().labels(labels)
    }
}
