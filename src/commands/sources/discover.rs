//! Finds in the cluster the objects that a chart renders, where nothing lists them. It only reads.
//!
//! What it finds goes into a baseline, which then pairs each rendered object with its earlier self.

use std::collections::{HashMap, HashSet};

use memchr::memmem;
use serde_json::Value;

use crate::cluster::{CONCURRENCY, Cluster, Failure};
use crate::commands::argocd::Application;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::compare::applied::{INSTANCE_LABEL, as_applied, last_applied};
use crate::k8s::{Id, Kind, Object, claim, config, kinds, marks, pod};
use crate::parallel;
use crate::release::Release;
use crate::replay::Newcomer;

/// A shorter text stands in other values by chance.
const SHORTEST_PASSWORD: usize = 8;

pub struct Discoverer<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a Release,
    /// Under Argo CD. Nothing of an object that is not its own gets into a render.
    pub application: Option<&'a Application>,
}

enum Seen {
    Present(Value),
    Absent,
    /// It is not the Application's, or its roles do not cover it.
    Withheld(Diagnostic),
}

#[derive(Default)]
pub struct Found {
    /// Each newcomer that the cluster has, as it was applied.
    pub earlier: Vec<Value>,
    /// The Secrets among them, as they are now.
    pub secrets: Vec<Value>,
}

/// To go on without an answer would replace passwords.
pub fn unreadable(failure: Failure) -> Diagnostic {
    let is_forbidden = failure.is_forbidden();
    let error = Diagnostic::from(failure)
        .detail("Nothing was printed, as generated values would have been lost.");
    if is_forbidden {
        return error.hint("--live needs to read Secrets, ConfigMaps, workloads, and what else holds a generated value");
    }
    error
}

impl Discoverer<'_> {
    fn see(&self, object: &Value) -> Result<Seen> {
        Ok(match (self.cluster.get(object), self.application) {
            (Ok(None), _) => Seen::Absent,
            (Ok(Some(live)), _) => match self.objection(&live) {
                Some(objection) => Seen::Withheld(objection),
                None => Seen::Present(live),
            },
            (Err(failure), Some(application)) if failure.is_forbidden() => {
                Seen::Withheld(application.forbidden(failure.into()))
            }
            (Err(failure), _) => return Err(unreadable(failure)),
        })
    }

    fn see_all(&self, objects: &[&Value]) -> Result<Vec<Seen>> {
        let seen = parallel::map(objects, CONCURRENCY, |object| self.see(object));
        seen.into_iter().collect()
    }

    fn objection(&self, live: &Value) -> Option<Diagnostic> {
        self.application?.objection(live)
    }

    /// The live version of an object that no render can do without.
    pub fn get(&self, object: &Value) -> Result<Option<Value>> {
        match self.see(object)? {
            Seen::Present(live) => Ok(Some(live)),
            Seen::Absent => Ok(None),
            Seen::Withheld(objection) => Err(objection),
        }
    }

    /// The live versions of the Secrets in a memory. Whoever may deploy a Secret may forge a memory.
    pub fn secrets_among(
        &self,
        objects: &[Value],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Value>> {
        let mut secrets: Vec<&Value> = objects.iter().collect();
        secrets.retain(|object| object.known_kind() == Kind::Secret && !object.is_hook());
        let mut found = Vec::new();
        for seen in self.see_all(&secrets)? {
            match seen {
                Seen::Present(live) => found.push(live),
                Seen::Absent => {}
                Seen::Withheld(objection) => {
                    warnings.push(objection.detail("An edit to it is not taken over."));
                }
            }
        }
        Ok(found)
    }

    /// The live claims, or why they are not known. The guard then takes those of the earlier render to exist.
    pub fn claims(&self, namespace: &str) -> std::result::Result<Vec<Value>, String> {
        if self.application.is_some_and(|it| it.namespace != namespace) {
            return Err("they are outside the destination's namespace".into());
        }
        let listed = self.cluster.list("v1", claim::KIND, namespace, "");
        listed.map_err(|failure| failure.to_string())
    }

    /// Finds nothing of an application that is not deployed yet.
    pub fn find(&self, newcomers: &[Newcomer], warnings: &mut Vec<Diagnostic>) -> Result<Found> {
        let (needed, mut others): (Vec<&Newcomer>, Vec<&Newcomer>) =
            newcomers.iter().partition(|it| matters(it));
        let seen = self.see_all(&Vec::from_iter(needed.iter().map(|it| &it.object)))?;
        let (mut wanted, mut found) = (Vec::new(), Vec::new());
        for (newcomer, seen) in needed.into_iter().zip(seen) {
            found.push(match seen {
                Seen::Present(live) => Some(live),
                Seen::Absent => None,
                // A sync would replace the value in it.
                Seen::Withheld(objection) if newcomer.is_generated() => return Err(objection),
                Seen::Withheld(_) => {
                    others.push(newcomer);
                    continue;
                }
            });
            wanted.push(newcomer);
        }
        if found.iter().all(Option::is_none) {
            return Ok(Found::default());
        }
        self.find_renamed(&wanted, &mut found, warnings)?;

        // No decision depends on the others, so they need no right to be read, and pass for unchanged.
        let mut earlier: Vec<Value> = others.iter().map(|it| it.object.clone()).collect();
        for (Newcomer { object, .. }, live) in wanted.into_iter().zip(&found) {
            let Some(live) = live else { continue };
            if is_edited_in_part(live, &found) {
                earlier.push(as_applied(object, &last_applied(live)));
            } else {
                earlier.push(as_applied(object, live));
            }
        }
        let secrets = found
            .into_iter()
            .flatten()
            .filter(|live| live.known_kind() == Kind::Secret);
        Ok(Found {
            earlier,
            secrets: secrets.collect(),
        })
    }

    /// Looks for those that have another name in the cluster: a generated one, or one that becalm gave them. Only an
    /// object counts that has the same owner as one that was found by its name.
    fn find_renamed(
        &self,
        wanted: &[&Newcomer],
        found: &mut [Option<Value>],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let owners: HashSet<_> = found.iter().flatten().map(owner).collect();
        let mut taken: HashSet<String> = found
            .iter()
            .flatten()
            .map(|live| live.uid().into())
            .collect();
        let mut lists: HashMap<Id, Vec<Value>> = HashMap::new();
        for (newcomer, found) in wanted.iter().zip(found) {
            let object = &newcomer.object;
            let may_be_versioned =
                kinds::WITH_GENERATIONS.contains(&(object.text("apiVersion"), object.kind()));
            if found.is_some() || object.is_hook() || newcomer.names.is_none() && !may_be_versioned
            {
                continue;
            }
            let collection = Id {
                name: String::new(),
                ..self.release.id(object)
            };
            if !lists.contains_key(&collection) {
                let listed = self.list(newcomer, &collection.namespace, warnings)?;
                lists.insert(collection.clone(), listed);
            }
            let mut candidates: Vec<&Value> = lists[&collection].iter().collect();
            candidates.retain(|live| {
                newcomer.may_be(live)
                    && owners.contains(&owner(live))
                    && !taken.contains(live.uid())
            });
            // Older Jobs and older versions linger. Of several other objects, any may be someone else's.
            if candidates.len() > 1 && newcomer.names.is_some() && object.known_kind() != Kind::Job
            {
                warnings.push(Diagnostic::new(format!(
                    "{} takes a new name and new values: several live objects have a name like it",
                    object.id()
                )));
                continue;
            }
            let created = |live: &&Value| live.metadata().text("creationTimestamp").to_owned();
            *found = candidates.into_iter().max_by_key(created).cloned();
            taken.extend(found.iter().map(|live| live.uid().into()));
        }
        Ok(())
    }

    fn list(
        &self,
        newcomer: &Newcomer,
        namespace: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Value>> {
        let object = &newcomer.object;
        match self
            .cluster
            .list(object.text("apiVersion"), object.kind(), namespace, "")
        {
            // The cluster has no such kind.
            Err(failure) if failure.is_not_found() => Ok(Vec::new()),
            // At worst the filter gives it the name that it has already.
            Err(failure) if failure.is_forbidden() && !newcomer.is_generated() => {
                let warning = format!("cannot look for an earlier version of {}", object.id());
                warnings.push(Diagnostic::new(warning).detail(failure.to_string()));
                Ok(Vec::new())
            }
            Err(failure) => Err(unreadable(failure)),
            Ok(mut listed) => {
                listed.retain(|live| self.objection(live).is_none());
                Ok(listed)
            }
        }
    }
}

/// Whether someone has replaced a password in this Secret while the old one still stands elsewhere, as in a URL. The
/// live objects then disagree about it. From the Secret as it was applied, replay sees the edit and carries it through.
fn is_edited_in_part(secret: &Value, all: &[Option<Value>]) -> bool {
    if secret.known_kind() != Kind::Secret {
        return false;
    }
    let (applied, now) = (last_applied(secret), config::content(secret));
    let stands_elsewhere = |old: &[u8]| {
        let configs = all
            .iter()
            .flatten()
            .filter(|it| it.known_kind().is_config());
        let mut values = configs.flat_map(|it| config::content(it).into_values());
        values.any(|value| memmem::find(&value, old).is_some())
    };
    config::content(&applied).iter().any(|(key, old)| {
        now.get(key).is_some_and(|new| new != old)
            && old.len() >= SHORTEST_PASSWORD
            && stands_elsewhere(old)
    })
}

/// Whether its live version can tell what to keep, or whether pods restart.
fn matters(newcomer: &Newcomer) -> bool {
    let object = &newcomer.object;
    let runs_pods =
        !object.is_hook() && !object.is_definition() && !pod::templates(object).is_empty();
    newcomer.is_generated() || object.known_kind().is_config() || runs_pods
}

/// What Argo CD, Helm and charts mark an application's objects with.
fn owner(live: &Value) -> [Option<String>; 3] {
    let application = Application::tracking(live);
    let release = live.annotation(marks::RELEASE_NAME);
    // Charts label only some of their objects, so this counts only where no tool has marked them.
    let instance = live
        .label(INSTANCE_LABEL)
        .filter(|_| application.or(release).is_none());
    [application, release, instance].map(|mark| mark.map(String::from))
}
