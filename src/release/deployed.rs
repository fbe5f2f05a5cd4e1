//! One release in one cluster: what Helm has stored, and what is live.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Id, Kind, Object, marks};
use crate::parallel;
use crate::plan::{Release, prune};
use crate::release::history::History;

pub struct Deployed {
    pub cluster: Cluster,
    pub release: Release,
    pub history: History,
    /// The objects that have been asked for and exist.
    pub live: HashMap<Id, Value>,
    /// Those that the user may not read, each with the server's word on it.
    pub unreadable: HashMap<Id, String>,
    pub asked: HashSet<Id>,
}

impl Deployed {
    /// `name` is `None` if Helm is yet to make one up.
    pub fn open(helm: &Helm, line: &CommandLine, name: Option<&str>) -> Result<Self> {
        let cluster = Cluster::connect(line)?;
        let history = name
            .map(|name| History::read(helm, line, &cluster, name))
            .transpose()?
            .unwrap_or_default();
        let release = Release {
            name: name.unwrap_or_default().into(),
            namespace: cluster.namespace.clone(),
        };
        Ok(Self {
            cluster,
            release,
            history,
            live: HashMap::new(),
            unreadable: HashMap::new(),
            asked: HashSet::new(),
        })
    }

    pub fn require_release(&self) -> Result<()> {
        let Release { name, namespace } = &self.release;
        self.history.latest().map(drop).ok_or_else(|| {
            Diagnostic::new(format!(
                "there is no release {name} in namespace {namespace}"
            ))
        })
    }

    /// Reads the live version of each stored object.
    pub fn fetch_stored(mut self) -> Result<Self> {
        let history = std::mem::take(&mut self.history);
        self.fetch(history.objects())?;
        Ok(Self { history, ..self })
    }

    /// Reads the live version of each object that has not been read yet.
    pub fn fetch<'v>(&mut self, objects: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        let is_new = |object: &&Value| {
            let id = self.release.id(object);
            // Fields differ between API versions, so the live object is read in the one that it is compared with.
            let is_other_version = self
                .live
                .get(&id)
                .is_some_and(|live| live["apiVersion"] != object["apiVersion"]);
            !object.name().is_empty()
                && !object.is_hook()
                && (self.asked.insert(id) || is_other_version)
        };
        let wanted: Vec<&Value> = objects.into_iter().filter(is_new).collect();
        for (object, answer) in wanted
            .iter()
            .zip(parallel::map(&wanted, CONCURRENCY, |object| {
                self.cluster.get(object)
            }))
        {
            let id = self.release.id(object);
            match answer {
                Ok(live) => self.live.extend(live.map(|live| (id, live))),
                Err(failure) if failure.is_forbidden() => {
                    drop(self.unreadable.insert(id, failure.to_string()))
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    pub fn live_of(&self, object: &Value) -> Option<&Value> {
        self.live.get(&self.release.id(object))
    }

    /// The objects of a kind in these namespaces. What the user may not list counts as not there.
    pub fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespaces: &BTreeSet<String>,
        labels: &str,
    ) -> Answer<Vec<Value>> {
        let in_namespace =
            |namespace: &String| match self.cluster.list(api_version, kind, namespace, labels) {
                Err(failure) if failure.is_forbidden() || failure.is_not_found() => Ok(Vec::new()),
                listed => listed,
            };
        Ok(namespaces
            .iter()
            .map(in_namespace)
            .collect::<Answer<Vec<_>>>()?
            .concat())
    }

    /// The live objects that may be of an older generation than these. Unless `thorough`, kinds of which the release
    /// has no generations are passed over.
    pub fn neighbours<'v>(
        &self,
        objects: impl Iterator<Item = &'v Value> + Clone,
        thorough: bool,
    ) -> Result<Vec<Value>> {
        let namespaces_with = |kind: &str| {
            let has_generations = |object: &&Value| match object.known_kind() {
                Kind::Job | Kind::CronJob => kind == "Job",
                _ => object.kind() == kind && (thorough || prune::has_marks(object)),
            };
            let namespaces = objects
                .clone()
                .filter(has_generations)
                .map(|object| self.release.id(object).namespace);
            namespaces
                .chain(thorough.then(|| self.release.namespace.clone()))
                .collect::<BTreeSet<_>>()
        };
        let requests =
            prune::KINDS.map(|(api_version, kind)| (api_version, kind, namespaces_with(kind)));
        let from_helm = format!("{}=Helm", marks::MANAGED_BY);
        let listed = parallel::map(&requests, CONCURRENCY, |(api_version, kind, namespaces)| {
            // A CronJob's Jobs lack Helm's label.
            self.list(
                api_version,
                kind,
                namespaces,
                if *kind == "Job" { "" } else { &from_helm },
            )
        });
        Ok(listed
            .into_iter()
            .collect::<Answer<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The pods that could be using any of the ConfigMaps and Secrets among these objects. `None` if the user may not
    /// look, which must not pass for there being none.
    pub fn pods_near<'v>(
        &self,
        objects: impl Iterator<Item = &'v Value>,
    ) -> Result<Option<Vec<Value>>> {
        let configs = objects.filter(|object| object.known_kind().is_config());
        let namespaces: BTreeSet<String> = configs
            .map(|config| self.release.id(config).namespace)
            .collect();
        let lists = namespaces
            .iter()
            .map(|namespace| self.cluster.list("v1", "Pod", namespace, ""));
        match lists.collect::<Answer<Vec<_>>>() {
            Err(failure) if failure.is_forbidden() => Ok(None),
            lists => Ok(Some(lists?.into_iter().flatten().collect())),
        }
    }
}
