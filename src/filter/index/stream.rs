//! The index of one stream.
//!
//! It keeps no parsed document. Each is parsed when it is needed and dropped again, so memory stays near the size of
//! the input.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::batches::{Gathered, gather};
use super::object_info::{ObjectInfo, ObjectNumber};
use crate::diagnostic::Result;
use crate::k8s::Kind;
use crate::k8s::manifest::{self, Source};
use crate::k8s::selector::{self, Selector};
use crate::parallel;
use crate::settings::Options;

/// Below this many bytes, starting threads costs more than they save.
const PARALLEL_FROM: usize = 64 << 10;

/// The size of the table of name lengths. Kubernetes allows 253 characters, and longer words wrap around.
const NAME_LENGTHS: usize = 256;

/// The objects that go by each name, sorted by kind and namespace. An object is listed under its name in the stream
/// and under its base name.
type ByName = HashMap<String, Vec<ObjectNumber>>;

pub struct Index<'a> {
    pub options: &'a Options,
    /// The documents of the stream, and then those of the hidden hooks.
    pub sources: Vec<Source<'a>>,
    pub objects: Vec<ObjectInfo>,
    /// For each document, the number of the first object after it.
    document_ends: Vec<ObjectNumber>,
    /// ConfigMaps and Secrets.
    configs: ByName,
    versioned: ByName,
    /// Which lengths the versioned names have. That rules out most words of a stream faster than hashing them would.
    versioned_lengths: [bool; NAME_LENGTHS],
    /// Whether any versioned Job's pods have host names, which change when the Job is renamed.
    pub has_pod_hosts: bool,
    /// For each stamp or chart label, the selectors that use it. Few streams need this, so it is read on first use.
    selectors: OnceLock<HashMap<String, Vec<Selector>>>,
    threads: usize,
}

impl<'a> Index<'a> {
    /// Parses every document but the CRDs, so a later parse of any object's document cannot fail.
    pub fn new(stream: &'a str, hidden_hooks: &'a str, options: &'a Options) -> Result<Self> {
        let mut sources = manifest::sources(stream)?;
        let first_hidden = sources.len();
        sources.extend(manifest::sources(hidden_hooks)?);
        let threads = if stream.len() < PARALLEL_FROM {
            1
        } else {
            parallel::cores()
        };

        let found = gather(&sources, threads, |document, source| {
            ObjectInfo::read_all(document, source, options)
        })?;
        let mut objects = Vec::with_capacity(sources.len());
        for mut info in found {
            info.number = objects.len();
            info.hidden = info.document >= first_hidden;
            objects.push(info);
        }

        let document_ends = (0..sources.len())
            .map(|document| objects.partition_point(|info| info.document <= document))
            .collect();
        let configs = by_name(&objects, |info| info.kind.is_config());
        let versioned = by_name(&objects, |info| info.versioned);
        let mut versioned_lengths = [false; NAME_LENGTHS];
        for name in versioned.keys() {
            versioned_lengths[name.len() % NAME_LENGTHS] = true;
        }
        let has_pod_hosts = objects
            .iter()
            .any(|info| info.versioned && info.pod_subdomain.is_some());

        Ok(Self {
            options,
            sources,
            objects,
            document_ends,
            configs,
            versioned,
            versioned_lengths,
            has_pod_hosts,
            selectors: OnceLock::new(),
            threads,
        })
    }

    pub fn in_document(&self, document: usize) -> &[ObjectInfo] {
        let start = match document {
            0 => 0,
            _ => self.document_ends[document - 1],
        };
        &self.objects[start..self.document_ends[document]]
    }

    /// The ConfigMaps or Secrets that a pod in `namespace` may mean by this name.
    pub fn find_config(&self, kind: Kind, name: &str, namespace: &str) -> &[ObjectNumber] {
        self.find(&self.configs, kind, name, namespace)
    }

    /// The versioned objects that an object in `namespace` may mean by this name.
    pub fn find_versioned(&self, kind: Kind, name: &str, namespace: &str) -> &[ObjectNumber] {
        self.find(&self.versioned, kind, name, namespace)
    }

    pub fn is_versioned_name(&self, word: &str) -> bool {
        self.versioned_lengths[word.len() % NAME_LENGTHS] && self.versioned.contains_key(word)
    }

    pub fn has_versioned(&self) -> bool {
        !self.versioned.is_empty()
    }

    /// The filter does not know the release's namespace. So if no object is in exactly this one, an empty
    /// namespace on either side matches any other.
    fn find<'t>(
        &self,
        table: &'t ByName,
        kind: Kind,
        name: &str,
        namespace: &str,
    ) -> &'t [ObjectNumber] {
        let Some(named) = table.get(name) else {
            return &[];
        };
        let of_kind = equal_range(named, |number| self.objects[number].kind.cmp(&kind));
        let in_namespace = |namespace: &str| {
            equal_range(of_kind, |number| {
                self.objects[number].id.namespace.as_str().cmp(namespace)
            })
        };
        match in_namespace(namespace) {
            [] if namespace.is_empty() => of_kind,
            [] => in_namespace(""),
            exact => exact,
        }
    }

    /// Runs `work` on each document, given its number, and yields in order what it finds.
    pub fn each_document<Found: IntoIterator<Item: Send>>(
        &self,
        work: impl Fn(usize, &Source<'a>) -> Result<Found> + Sync,
    ) -> Result<Gathered<Found::Item>> {
        gather(&self.sources, self.threads, work)
    }

    /// Parses each document that has a `wanted` object, runs `work` on all of its objects, and yields in order what
    /// that finds.
    pub fn each_object<R: Send>(
        &self,
        wanted: impl Fn(&ObjectInfo, &Source) -> bool + Sync,
        work: impl Fn(&ObjectInfo, &mut Value) -> Option<R> + Sync,
    ) -> Result<Gathered<R>> {
        self.each_document(|document, source| {
            let objects = self.in_document(document);
            if objects.iter().any(|info| wanted(info, source)) {
                self.each_object_in(document, &work)
            } else {
                Ok(Vec::new())
            }
        })
    }

    /// Parses one document, and returns what `work` finds in each of its objects.
    pub fn each_object_in<R>(
        &self,
        document: usize,
        work: impl Fn(&ObjectInfo, &mut Value) -> Option<R>,
    ) -> Result<Vec<R>> {
        let mut root = self.sources[document].parse()?.value();
        let objects = manifest::objects_in(&mut root);
        let mut found = Vec::new();
        for (info, object) in self.in_document(document).iter().zip(objects) {
            found.extend(work(info, object));
        }
        found.shrink_to_fit();
        Ok(found)
    }

    /// The selectors anywhere in the stream that use this label, which is a stamp or a chart label.
    pub fn selectors_using(&self, label: &str) -> &[Selector] {
        let by_label = self.selectors.get_or_init(|| self.read_selectors());
        by_label.get(label).map_or(&[], Vec::as_slice)
    }

    fn read_selectors(&self) -> HashMap<String, Vec<Selector>> {
        let read = |_: &ObjectInfo, object: &mut Value| {
            let mut uses = Vec::new();
            for selector in selector::selectors(object) {
                for label in selector.labels() {
                    if self.options.is_moving_label(label) {
                        uses.push((label.to_owned(), selector.clone()));
                    }
                }
            }
            Some(uses)
        };
        // No error is lost: `new` has parsed these documents.
        let found = self
            .each_object(|info, _| !info.kind.is_config(), read)
            .unwrap_or_default();

        let mut by_label: HashMap<String, Vec<Selector>> = HashMap::new();
        for (label, selector) in found.flatten() {
            by_label.entry(label).or_default().push(selector);
        }
        by_label
    }
}

fn by_name(objects: &[ObjectInfo], wanted: impl Fn(&ObjectInfo) -> bool) -> ByName {
    let mut table = ByName::new();
    for info in objects.iter().filter(|info| wanted(info)) {
        let mut add = |name: &str| table.entry(name.into()).or_default().push(info.number);
        add(&info.name);
        if info.id.name != info.name {
            add(&info.id.name);
        }
    }
    for numbers in table.values_mut() {
        numbers.sort_by_key(|number| (objects[*number].kind, &objects[*number].id.namespace));
    }
    table
}

/// The run of a sorted list for which `compare` gives `Equal`.
fn equal_range(
    sorted: &[ObjectNumber],
    compare: impl Fn(ObjectNumber) -> Ordering,
) -> &[ObjectNumber] {
    let start = sorted.partition_point(|number| compare(*number).is_lt());
    let end = sorted.partition_point(|number| compare(*number).is_le());
    &sorted[start..end]
}
