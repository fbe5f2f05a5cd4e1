//! One release in one cluster: what Helm has stored, and what is live.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::history::{self, History};
use super::{Release, Snapshot};
use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Id, Kind, Object, kinds, marks, selector};
use crate::parallel;

/// Which kinds to list when looking for older generations.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// Jobs, and the kinds of which the release is known to have generations.
    Quick,
    /// Every kind that can have generations.
    Thorough,
}

/// Some objects, and what may be missing among them.
#[derive(Default)]
pub struct Listing {
    pub objects: Vec<Value>,
    /// The server's words on each list that the user may not make.
    pub forbidden: Vec<String>,
}

pub struct Deployed {
    pub cluster: Cluster,
    pub release: Release,
    pub history: History,
    /// The objects that have been asked for and exist.
    pub live: HashMap<Id, Value>,
    /// Those that the user may not read, each with the server's word on it.
    pub unreadable: HashMap<Id, String>,
    asked: HashSet<Id>,
}

impl Listing {
    /// Says what follows from the lists that are missing, if any are.
    pub fn gap(&self, consequence: &str) -> Option<Diagnostic> {
        if self.forbidden.is_empty() {
            return None;
        }
        Some(Diagnostic::new(consequence).detail(self.forbidden.join("\n")))
    }
}

impl Deployed {
    /// `name` is `None` if Helm is yet to make one up.
    pub fn open(helm: &Helm, line: &CommandLine, name: Option<&str>) -> Result<Self> {
        let mut cluster = Cluster::connect(line)?;
        cluster.lend_credential(helm)?;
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

    /// With the history as Helm has it by now.
    pub fn reread_history(self, helm: &Helm, line: &CommandLine) -> Result<Self> {
        let history = History::read(helm, line, &self.cluster, &self.release.name)?;
        Ok(Self { history, ..self })
    }

    pub fn require_release(&self) -> Result<()> {
        if self.history.latest().is_some() {
            return Ok(());
        }
        let Release { name, namespace } = &self.release;
        Err(Diagnostic::new(format!(
            "there is no release {name} in namespace {namespace}"
        )))
    }

    /// With the command that frees this very release.
    pub fn refuse_pending(&self) -> Result<()> {
        let name = &self.release.name;
        self.history.refuse_pending(name).map_err(|error| {
            let command = match self.history.latest() {
                Some(latest) if latest.status == "uninstalling" => format!("uninstall {name}"),
                // There is nothing earlier to go back to, so this finishes the install.
                Some(latest) if latest.number == 1 || latest.status == "pending-install" => {
                    format!("rollback {name} {}", latest.number)
                }
                // The revision just before the pending one may be a failed one.
                _ => match self.highest_revision("status=deployed") {
                    Ok(Some(good)) => format!("rollback {name} {good}"),
                    Ok(None) | Err(_) => format!("rollback {name}"),
                },
            };
            let command = self.cluster.suggest(&format!("becalm helm {command}"));
            error.hint(format!(
                "wait for it; if it was cut off, {command} frees the release"
            ))
        })
    }

    /// The highest number among the revisions whose records have these labels. `None` also under the SQL driver.
    pub fn highest_revision(&self, labels: &str) -> Answer<Option<u64>> {
        let Some(kind) = history::storage_kind() else {
            return Ok(None);
        };
        let Release { name, namespace } = &self.release;
        let labels = format!("owner=helm,name={name},{labels}");
        let records = self.cluster.list("v1", kind, namespace, &labels)?;
        let number = |record: &Value| record.label("version")?.parse().ok();
        Ok(records.iter().filter_map(number).max())
    }

    /// With the live version of each stored object.
    pub fn fetch_stored(mut self) -> Result<Self> {
        let history = std::mem::take(&mut self.history);
        let fetched = self.fetch(history.objects())?;
        Ok(Self { history, ..fetched })
    }

    /// With the live version of these objects too. None is read twice.
    pub fn fetch<'v>(mut self, objects: impl IntoIterator<Item = &'v Value>) -> Result<Self> {
        let mut wanted = Vec::new();
        for object in objects {
            if object.name().is_empty() || object.is_hook() {
                continue;
            }
            // Fields differ between API versions, so the live object is read in the one that it is compared with.
            let is_other_version = self
                .live_of(object)
                .is_some_and(|live| live["apiVersion"] != object["apiVersion"]);
            if self.asked.insert(self.release.id(object)) || is_other_version {
                wanted.push(object);
            }
        }
        let answers = parallel::map(&wanted, CONCURRENCY, |object| self.cluster.get(object));
        for (object, answer) in wanted.into_iter().zip(answers) {
            let id = self.release.id(object);
            match answer {
                Ok(Some(live)) => {
                    self.live.insert(id, live);
                }
                Ok(None) => {}
                Err(failure) if failure.is_forbidden() => {
                    self.unreadable.insert(id, failure.to_string());
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(self)
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            release: &self.release,
            history: &self.history,
            live: &self.live,
        }
    }

    pub fn live_of(&self, object: &Value) -> Option<&Value> {
        self.snapshot().live_of(object)
    }

    /// The objects of a kind in these namespaces.
    pub fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespaces: &BTreeSet<String>,
        labels: &str,
    ) -> Answer<Listing> {
        let mut listing = Listing::default();
        for namespace in namespaces {
            match self.cluster.list(api_version, kind, namespace, labels) {
                Err(failure) if failure.is_forbidden() => {
                    listing.forbidden.push(failure.to_string())
                }
                // The cluster has no such kind.
                Err(failure) if failure.is_not_found() => {}
                listed => listing.objects.extend(listed?),
            }
        }
        Ok(listing)
    }

    /// The live objects among which to look for older generations of `manifest` and of the stored revisions. They
    /// include the current generations, and objects of other releases.
    pub fn list_generations(&self, manifest: &[Value], search: Search) -> Result<Listing> {
        let is_thorough = search == Search::Thorough;
        let namespaces_with = |kind: &str| {
            let mut namespaces = BTreeSet::new();
            for object in manifest.iter().chain(self.history.objects()) {
                let has_generations = match object.known_kind() {
                    Kind::Job | Kind::CronJob => kind == "Job",
                    _ => object.kind() == kind && (is_thorough || object.is_generation()),
                };
                if has_generations && !object.is_hook() {
                    namespaces.insert(self.release.id(object).namespace);
                }
            }
            namespaces
        };
        let from_helm = selector::query([(marks::MANAGED_BY, "Helm")]);
        let lists = parallel::map(
            &kinds::WITH_GENERATIONS,
            CONCURRENCY,
            |(api_version, kind)| {
                // A CronJob's Jobs lack Helm's label.
                let labels = if *kind == "Job" { "" } else { &from_helm };
                let mut namespaces = namespaces_with(kind);
                let is_in_release = !namespaces.is_empty();
                if is_thorough {
                    namespaces.insert(self.release.namespace.clone());
                }
                let mut listing = self.list(api_version, kind, &namespaces, labels)?;
                // Nobody needs the right to list a kind that the release does not have.
                if !is_in_release {
                    listing.forbidden.clear();
                }
                Answer::Ok(listing)
            },
        );
        let mut all = Listing::default();
        for listing in lists {
            let listing = listing?;
            all.objects.extend(listing.objects);
            all.forbidden.extend(listing.forbidden);
        }
        Ok(all)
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
