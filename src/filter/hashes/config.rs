//! The content of each ConfigMap and Secret, and how much of it counts for a pod template.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use serde_json::Value;

use super::partial::PartialHash;
use crate::digest::{Canonical, Digest};
use crate::filter::index::{Index, ObjectInfo, ObjectNumber, stamps};
use crate::filter::references;
use crate::k8s::config;
use crate::k8s::pod::{self, Keys};
use crate::settings::Restart;

/// The ConfigMaps and Secrets of a stream. Each is hashed on first use, since many are for no pod: dashboards, say.
pub struct Configs<'a> {
    index: &'a Index<'a>,
    by_document: Vec<OnceLock<Vec<Content>>>,
}

/// The hashes of one ConfigMap or Secret.
pub struct Content {
    object: ObjectNumber,
    /// Sorted by name.
    keys: Vec<Key>,
    /// `None` if it has no keys.
    pub all_keys: Option<PartialHash>,
    all_but_certificates: Option<PartialHash>,
}

struct Key {
    name: String,
    /// Covers the object's kind and name, the key and its value.
    hash: PartialHash,
    /// Also true for the private key of a certificate.
    is_certificate: bool,
}

/// The config that counts for one pod template.
#[derive(Default)]
pub struct Usage {
    /// `None` if nothing counts.
    pub hash: Option<PartialHash>,
    /// The ConfigMaps and Secrets that went into the hash.
    pub sources: Vec<ObjectNumber>,
}

impl<'a> Configs<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        Self {
            index,
            by_document: index.sources.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// `None` if the object is no ConfigMap or Secret.
    pub fn content(&self, info: &ObjectInfo) -> Option<&Content> {
        if !info.kind.is_config() {
            return None;
        }
        let contents = self.by_document[info.document].get_or_init(|| {
            let read = |info: &ObjectInfo, object: &mut Value| {
                let is_config = info.kind.is_config();
                is_config.then(|| Content::new(self.index, info, object))
            };
            // No error is lost: the index has parsed this document.
            self.index
                .each_object_in(info.document, read)
                .unwrap_or_default()
        });
        let position = contents
            .binary_search_by_key(&info.number, |content| content.object)
            .ok()?;
        Some(&contents[position])
    }

    pub fn usage(&self, workload: &ObjectInfo, template: &Value) -> Usage {
        if workload.policy.restart == Some(Restart::Never) {
            return Usage::default();
        }
        let index = self.index;
        let always_restarted = self.plain_helm_always_restarts(workload, template);
        let outside = self.outside_config(workload);

        let mut parts = Vec::from_iter(&outside);
        let mut sources = Vec::new();
        for read in pod::reads(template) {
            for &number in index.find_config(read.kind, read.name, &workload.id.namespace) {
                let source = &index.objects[number];
                if source.policy.restart == Some(Restart::Never)
                    || (source.hook && !always_restarted)
                {
                    continue;
                }
                let Some(content) = self.content(source) else {
                    continue;
                };
                // Charts that mount a certificate reload it, and often make a new one on every render. So it counts
                // only if the pod relied on restarts, the helper keeps it the same, or the user says so.
                let mounted_certificates_count = always_restarted
                    || index.options.helper.is_some()
                    || workload.policy.restart.is_some()
                    || source.policy.restart.is_some();

                let count_before = parts.len();
                match &read.keys {
                    Keys::Volume if !mounted_certificates_count => {
                        parts.extend(&content.all_but_certificates);
                    }
                    Keys::All | Keys::Volume => parts.extend(&content.all_keys),
                    Keys::Only(names) => {
                        for key in names.iter().filter_map(|name| content.key(name)) {
                            let is_reloaded = key.is_certificate && read.refreshed;
                            if !is_reloaded || mounted_certificates_count {
                                parts.push(&key.hash);
                            }
                        }
                    }
                }
                if parts.len() > count_before {
                    sources.push(number);
                }
            }
        }
        Usage {
            hash: PartialHash::union(parts),
            sources,
        }
    }

    /// Such a workload has so far picked up every change, also in hooks and certificates, and must go on doing so.
    fn plain_helm_always_restarts(&self, workload: &ObjectInfo, template: &Value) -> bool {
        let options = self.index.options;
        match &options.helper {
            Some(helper) => helper.stamped.contains_key(&workload.id),
            None => {
                !stamps::all(options, template).is_empty()
                    || stamps::gets_skaffold_run_id(options, workload)
            }
        }
    }

    /// The config that the workload reads from outside the release, if the helper has looked it up.
    fn outside_config(&self, workload: &ObjectInfo) -> Option<PartialHash> {
        let helper = self.index.options.helper.as_ref()?;
        let hash = helper.stamped.get(&workload.id)?.as_ref()?;
        Some(PartialHash {
            own: Digest::of_bytes(hash.as_bytes()),
            refers_to: Vec::new(),
        })
    }
}

impl Content {
    fn new(index: &Index, info: &ObjectInfo, object: &mut Value) -> Self {
        let mentions = references::mentions(index, info, object);
        references::restore_base_names(index, object, &mentions);
        let mut targets_by_key: HashMap<&str, Vec<ObjectNumber>> = HashMap::new();
        for mention in mentions.iter().filter(|mention| mention.is_reference()) {
            let key = mention.path.outward().next().unwrap_or_default();
            targets_by_key.entry(key).or_default().push(mention.target);
        }

        let data = config::content(object);
        let certificates: HashSet<&str> = config::certificate_keys(&data).into_iter().collect();
        let mut keys = Vec::with_capacity(data.len());

        for (name, bytes) in data {
            let own = Canonical::default()
                .text(&info.id.kind)
                .text(&info.id.name)
                .text(name)
                .bytes(&bytes)
                .finish();
            let refers_to = targets_by_key.remove(name).unwrap_or_default();
            keys.push(Key {
                name: name.into(),
                hash: PartialHash { own, refers_to },
                is_certificate: certificates.contains(name),
            });
        }

        let other_keys = keys.iter().filter(|key| !key.is_certificate);
        Self {
            object: info.number,
            all_keys: PartialHash::union(keys.iter().map(|key| &key.hash)),
            all_but_certificates: PartialHash::union(other_keys.map(|key| &key.hash)),
            keys,
        }
    }

    fn key(&self, name: &str) -> Option<&Key> {
        let position = self
            .keys
            .binary_search_by_key(&name, |key| &key.name)
            .ok()?;
        Some(&self.keys[position])
    }
}
