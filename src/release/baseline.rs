//! The *baseline*: what is deployed, wherever that is known from. Every command compares its target with one.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::given::{self, Position};
use super::history::History;
use super::identity::Release;
use super::revision::Revision;
use crate::cluster::{Answer, CONCURRENCY, Cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::ReleaseKey;
use crate::k8s::hook::Operation;
use crate::k8s::{Id, Object};
use crate::parallel;

/// The fewest that Helm takes before it has rendered an upgrade.
const HELMS_ROUND_TRIPS: usize = 6;

/// Where a baseline comes from.
#[derive(Clone, Default)]
pub enum Source {
    /// Helm's revisions of the release. Before the install there are none.
    Release,
    /// The render from before helmfile's patches, which the patched release keeps.
    Patched(EarlierRender),
    /// Under `--live`: the render that was last applied, and the live objects.
    Live(EarlierRender),
    /// Under `--previous`.
    File(EarlierRender),
    #[default]
    Nothing,
}

/// What an earlier `helm template` gave, where no revision stores that.
#[derive(Clone, Default)]
pub struct EarlierRender {
    pub objects: Vec<Value>,
    pub record: Option<StoredRecord>,
    /// Further objects that were found in the cluster, and that the record knows nothing of.
    pub unrecorded: Vec<Value>,
    /// The operations whose hooks will run. Argo CD runs those of an install and of an upgrade alike.
    pub operations: Vec<Operation>,
    /// Whether `lookup` finds the earlier objects that still exist.
    pub has_lookups: bool,
}

/// The record of an earlier render's generated values, for `replay` to open.
#[derive(Clone)]
pub enum StoredRecord {
    Json(Value),
    /// The whole text of the render, whose last line may hold it.
    Sealed(String),
}

/// It is plain data: only the methods that are given a cluster read one.
#[derive(Clone, Default)]
pub struct Baseline {
    pub release: Release,
    pub source: Source,
    /// Empty unless the source is a release.
    pub history: History,
    /// Conceals the hashes of the next manifest. There is none with `BECALM_HASH_KEY`, or with nowhere to store it.
    pub key: ReleaseKey,
    /// The objects that have been asked for and exist.
    pub live: HashMap<Id, Value>,
    /// Those that the user may not read, each with the server's word on it.
    pub unreadable: HashMap<Id, String>,
    /// The values that have left the release, and that are remembered since their volumes stay.
    pub remembered: EarlierRender,
    asked: HashSet<Id>,
    /// Where the version of each object is that the cluster was last given.
    given: Vec<Position>,
    /// Where each is in `given`, by its name before versioning. A hook may share its name with another object.
    by_id: HashMap<Id, usize>,
    hooks_by_id: HashMap<Id, usize>,
}

/// Objects that were deployed together.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// `None` for an earlier render.
    pub revision: Option<&'a Revision>,
    pub objects: &'a [Value],
}

impl Baseline {
    /// From Helm's revisions, with those live objects that are already known.
    pub fn of_release(release: Release, history: History, live: HashMap<Id, Value>) -> Self {
        let mut baseline = Self {
            release,
            source: Source::Release,
            history,
            live,
            ..Self::default()
        };
        baseline.choose();
        baseline
    }

    /// From any other source. Of the live objects only Secrets matter, in which someone may have replaced a value.
    pub fn of_render(release: Release, mut source: Source, live: HashMap<Id, Value>) -> Self {
        if let Source::Patched(earlier) | Source::Live(earlier) = &mut source {
            earlier.objects.extend(earlier.unrecorded.iter().cloned());
        }
        let mut baseline = Self {
            release,
            source,
            live,
            ..Self::default()
        };
        baseline.choose();
        baseline
    }

    /// From Helm's revisions, with the live version of each of their objects.
    pub fn read(cluster: &Cluster, release: Release, history: History) -> Answer<Self> {
        let mut baseline = Self::of_release(release, history, HashMap::new());
        baseline.fetch_stored(cluster)?;
        Ok(baseline)
    }

    pub fn set_history(&mut self, history: History) {
        self.history = history;
        self.choose();
    }

    /// Adds the live version of each object in the revisions.
    pub fn fetch_stored(&mut self, cluster: &Cluster) -> Answer<()> {
        self.fetch_stored_over(cluster, CONCURRENCY)
    }

    /// The same while Helm starts. It takes some round trips anyway, so fewer connections do, each of which costs a
    /// TLS handshake.
    pub fn fetch_stored_beside_helm(&mut self, cluster: &Cluster) -> Answer<()> {
        let connections = self.history.objects().count().div_ceil(HELMS_ROUND_TRIPS);
        self.fetch_stored_over(cluster, connections.min(CONCURRENCY))
    }

    fn fetch_stored_over(&mut self, cluster: &Cluster, connections: usize) -> Answer<()> {
        let history = std::mem::take(&mut self.history);
        let fetched = self.fetch_over(cluster, history.objects(), connections);
        self.set_history(history);
        fetched
    }

    /// Adds the live version of these objects. None is read twice.
    pub fn fetch<'v>(
        &mut self,
        cluster: &Cluster,
        objects: impl IntoIterator<Item = &'v Value>,
    ) -> Answer<()> {
        self.fetch_over(cluster, objects, CONCURRENCY)
    }

    fn fetch_over<'v>(
        &mut self,
        cluster: &Cluster,
        objects: impl IntoIterator<Item = &'v Value>,
        connections: usize,
    ) -> Answer<()> {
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
        let answers = parallel::map(&wanted, connections, |object| cluster.get(object));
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
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    fn choose(&mut self) {
        let batches: Vec<&[Value]> = self.batches().iter().map(|it| it.objects).collect();
        let given = given::choose(&batches, &self.release, &self.live);
        let (mut by_id, mut hooks_by_id) = (HashMap::new(), HashMap::new());
        for (index, position) in given.iter().enumerate() {
            let object = self.object_at(*position);
            let id = self.release.base_id(object);
            if object.is_hook() {
                by_id.entry(id.clone()).or_insert(index);
                hooks_by_id.insert(id, index);
            } else {
                by_id.insert(id, index);
            }
        }
        (self.given, self.by_id, self.hooks_by_id) = (given, by_id, hooks_by_id);
    }

    fn object_at(&self, position: Position) -> &Value {
        match self.earlier_render() {
            Some(earlier) => &earlier.objects[position.object],
            None => &self.history.0[position.batch].objects[position.object],
        }
    }

    pub fn is_release(&self) -> bool {
        matches!(self.source, Source::Release)
    }

    /// Whether the values are those of a cluster, which other charts and versions will be rendered for too.
    fn is_in_a_cluster(&self) -> bool {
        !matches!(self.source, Source::File(_) | Source::Nothing)
    }

    pub fn earlier_render(&self) -> Option<&EarlierRender> {
        match &self.source {
            Source::Patched(earlier) | Source::Live(earlier) | Source::File(earlier) => {
                Some(earlier)
            }
            Source::Release | Source::Nothing => None,
        }
    }

    /// The earlier render, if the cluster was read for it.
    pub fn render_in_cluster(&self) -> Option<&EarlierRender> {
        self.earlier_render().filter(|_| self.is_in_a_cluster())
    }

    /// Oldest first. None if nothing has been deployed or rendered before.
    pub fn batches(&self) -> Vec<Batch<'_>> {
        let mut batches = Vec::new();
        if let Some(earlier) = self.earlier_render()
            && (earlier.record.is_some() || !earlier.objects.is_empty())
        {
            batches.push(Batch {
                revision: None,
                objects: &earlier.objects,
            });
        }
        for revision in &self.history.0 {
            batches.push(Batch {
                revision: Some(revision),
                objects: &revision.objects,
            });
        }
        batches
    }

    /// Each object, hooks too, as the cluster was last given it.
    pub fn given(&self) -> Vec<&Value> {
        self.given.iter().map(|it| self.object_at(*it)).collect()
    }

    /// Those that came from this revision.
    pub fn given_by(&self, revision: &Revision) -> Vec<&Value> {
        let is_its = |it: &&Position| {
            self.history
                .0
                .get(it.batch)
                .is_some_and(|own| own.number == revision.number)
        };
        self.given
            .iter()
            .filter(is_its)
            .map(|it| self.object_at(*it))
            .collect()
    }

    /// The earlier self of an object: what the cluster was last given under its name in the chart.
    pub fn predecessor(&self, object: &Value) -> Option<&Value> {
        self.predecessor_named(&self.release.base_id(object))
    }

    pub fn predecessor_named(&self, id: &Id) -> Option<&Value> {
        Some(self.object_at(self.given[*self.by_id.get(id)?]))
    }

    /// Where a predecessor is in [`Self::given`], among the hooks or among the other objects.
    pub fn position_in_given(&self, id: &Id, is_hook: bool) -> Option<usize> {
        let by_id = if is_hook {
            &self.hooks_by_id
        } else {
            &self.by_id
        };
        let index = *by_id.get(id)?;
        (self.object_at(self.given[index]).is_hook() == is_hook).then_some(index)
    }

    /// Every predecessor, by its name in the chart.
    pub fn predecessors(&self) -> impl Iterator<Item = (&Id, &Value)> {
        self.by_id
            .iter()
            .map(|(id, index)| (id, self.object_at(self.given[*index])))
    }

    /// The revision that an object's predecessor came from.
    pub fn origin(&self, id: &Id) -> Option<&Revision> {
        self.history.0.get(self.given[*self.by_id.get(id)?].batch)
    }

    /// `id` has the object's name in the chart.
    pub fn remembered_as(&self, id: &Id) -> Option<&Value> {
        self.remembered.objects.iter().find(|own| own.id() == *id)
    }

    pub fn live_of(&self, object: &Value) -> Option<&Value> {
        self.live.get(&self.release.id(object))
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
}
