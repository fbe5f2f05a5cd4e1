//! API discovery: where the server keeps each kind.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::StatusCode;
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::failure::{Answer, Failure};
use super::transport::{CONCURRENCY, JSON, Transport};
use crate::k8s::Object;
use crate::parallel;
use crate::yaml::path::items;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// Helm stores releases in these core kinds. Every command starts by reading one, and need not ask where they are.
const IN_EVERY_CLUSTER: [(&str, &str); 2] = [("Secret", "secrets"), ("ConfigMap", "configmaps")];

#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Whether its objects can be listed and deleted.
    deletable: bool,
}

#[derive(Default)]
pub struct Discovered {
    /// Each in the most preferred version that has it.
    pub resources: Vec<Resource>,
    /// The API versions whose server does not answer.
    pub broken: Vec<String>,
}

struct Served {
    api_version: String,
    /// `None` if its server does not answer.
    resources: Option<Vec<Resource>>,
}

/// kube encodes the name of an object, and takes the rest of a path as it is given.
fn segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// Reads aggregated discovery.
fn served(listing: &Value) -> Vec<Served> {
    let read = |group: &Value, version: &Value| {
        let api_version = format!("{}/{}", group.name(), version.text("version"))
            .trim_start_matches('/')
            .to_owned();
        let resource = |entry: &Value| Resource {
            api_version: api_version.clone(),
            kind: entry["responseKind"].kind().into(),
            plural: entry.text("resource").into(),
            namespaced: entry["scope"] == "Namespaced",
            deletable: is_deletable(entry),
        };
        let resources = (version["freshness"] != "Stale")
            .then(|| items(&version["resources"]).map(resource).collect());
        Served {
            api_version,
            resources,
        }
    };
    items(&listing["items"])
        .flat_map(|group| items(&group["versions"]).map(move |it| read(group, it)))
        .collect()
}

fn is_deletable(entry: &Value) -> bool {
    ["list", "delete"]
        .iter()
        .all(|verb| items(&entry["verbs"]).any(|offered| offered == verb))
}

impl Resource {
    pub(super) fn path(&self, namespace: &str) -> String {
        let scope = if self.namespaced && !namespace.is_empty() {
            format!("/namespaces/{}", segment(namespace))
        } else {
            String::new()
        };
        format!("{}{scope}/{}", root(&self.api_version), self.plural)
    }
}

/// The resources of each API version that has been asked for so far.
#[derive(Default)]
pub(super) struct Discovery {
    resources: Mutex<HashMap<String, Vec<Resource>>>,
    /// One is held while its API version is asked for, so that many threads ask once.
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

impl Discovery {
    fn known(&self) -> MutexGuard<'_, HashMap<String, Vec<Resource>>> {
        self.resources
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Every resource whose objects can be listed and deleted. It takes two requests, and later ones need no discovery.
    pub fn deletable_resources(&self, transport: &Transport) -> Answer<Discovered> {
        let mut all = Vec::new();
        for root in ["/api", "/apis"] {
            // A server from before Kubernetes 1.27 gives only the groups, which kube's own call takes for none.
            let listing = transport.get(root, ACCEPT_AGGREGATED_DISCOVERY_V2)?;
            all.extend(if listing["items"].is_array() {
                served(&listing)
            } else {
                Self::served_one_by_one(transport, &listing)
            });
        }
        let mut known = self.known();
        let (mut discovered, mut seen) = (Discovered::default(), HashSet::new());
        for Served {
            api_version,
            resources,
        } in all
        {
            let Some(resources) = resources else {
                discovered.broken.push(api_version);
                continue;
            };
            let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
            let is_new = |resource: &&Resource| {
                resource.deletable && seen.insert(format!("{}.{group}", resource.plural))
            };
            discovered
                .resources
                .extend(resources.iter().filter(is_new).cloned());
            known.insert(api_version, resources);
        }
        Ok(discovered)
    }

    /// Each as `apps/v1` and as `apps/v1/Deployment`.
    pub fn capabilities(&self) -> Vec<String> {
        let known = self.known();
        let mut names = BTreeSet::new();
        for resource in known.values().flatten() {
            names.insert(resource.api_version.clone());
            names.insert(format!("{}/{}", resource.api_version, resource.kind));
        }
        Vec::from_iter(names)
    }

    /// From a plain list of the core group's versions, or of the other groups.
    fn served_one_by_one(transport: &Transport, listing: &Value) -> Vec<Served> {
        let grouped = items(&listing["groups"])
            .flat_map(|group| items(&group["versions"]))
            .map(|it| &it["groupVersion"]);
        let api_versions: Vec<&str> = items(&listing["versions"])
            .chain(grouped)
            .filter_map(Value::as_str)
            .collect();
        parallel::map(&api_versions, CONCURRENCY, |api_version| Served {
            api_version: api_version.to_string(),
            resources: Self::discover(transport, api_version).ok(),
        })
    }

    pub fn resource(
        &self,
        transport: &Transport,
        api_version: &str,
        kind: &str,
    ) -> Answer<Resource> {
        if let Some((_, plural)) = IN_EVERY_CLUSTER
            .iter()
            .find(|(own, _)| (api_version, kind) == ("v1", own))
        {
            return Ok(Resource {
                api_version: api_version.into(),
                kind: kind.into(),
                plural: (*plural).into(),
                namespaced: true,
                deletable: true,
            });
        }
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = turns.entry(api_version.into()).or_default().clone();
        drop(turns);
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.known().contains_key(api_version) {
            let resources = Self::discover(transport, api_version)?;
            self.known().insert(api_version.into(), resources);
        }
        self.known()[api_version]
            .iter()
            .find(|resource| resource.kind == kind)
            .cloned()
            .ok_or_else(|| {
                Failure::refused(
                    StatusCode::NOT_FOUND,
                    &json!({"message": format!("the cluster has no kind {kind} in {api_version}")}),
                )
            })
    }

    /// Empty for an API version that the cluster does not serve.
    pub fn discover(transport: &Transport, api_version: &str) -> Answer<Vec<Resource>> {
        let listing = match transport.get(&root(api_version), JSON) {
            Err(failure) if failure.is_not_found() => Value::Null,
            listing => listing?,
        };
        let whole =
            items(&listing["resources"]).filter(|resource| !resource.text("name").contains('/'));
        let resource = |resource: &Value| Resource {
            api_version: api_version.into(),
            kind: resource.kind().into(),
            plural: resource.text("name").into(),
            namespaced: resource["namespaced"] == true,
            deletable: is_deletable(resource),
        };
        Ok(whole.map(resource).collect())
    }
}
