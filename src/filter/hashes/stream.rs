//! What the rules can ask about the hashes of one stream.

use serde_json::Value;

use super::config::Configs;
use super::fingerprint;
use super::partial::PartialHash;
use super::versions::{Version, Versions};
use crate::diagnostic::Result;
use crate::digest::{Canonical, Digest};
use crate::filter::index::{Index, ObjectInfo, ObjectNumber};
use crate::filter::references::{self, Mention};
use crate::yaml::path::Path;

pub struct Hashes<'a> {
    index: &'a Index<'a>,
    configs: Configs<'a>,
    versions: Versions,
}

/// The hash of the config that one pod template reads.
pub struct ConfigHash {
    pub digest: Digest,
    /// The ConfigMaps and Secrets that went into it.
    pub sources: Vec<ObjectNumber>,
}

impl<'a> Hashes<'a> {
    /// Names the versioned objects. All other hashes depend on those names, and are worked out when asked for.
    pub fn new(index: &'a Index<'a>) -> Result<Self> {
        let configs = Configs::new(index);
        let versions = Versions::new(index, &configs)?;
        Ok(Self {
            index,
            configs,
            versions,
        })
    }

    /// `None` unless the object is versioned.
    pub fn version(&self, object: ObjectNumber) -> Option<&Version> {
        self.versions.by_object.get(&object)
    }

    /// The name that the object has in the output.
    pub fn final_name(&self, object: ObjectNumber) -> &str {
        match self.version(object) {
            Some(version) => &version.name,
            None => &self.index.objects[object].name,
        }
    }

    /// The versioned objects that another object refers to, or may.
    pub fn mentioned(&self) -> impl Iterator<Item = &ObjectInfo> {
        self.versions
            .by_object
            .iter()
            .filter(|(_, version)| version.mentioned)
            .map(|(object, _)| &self.index.objects[*object])
    }

    pub fn has_mentions(&self, info: &ObjectInfo) -> bool {
        self.versions.has_mentions[info.number]
    }

    /// The mentions in an object. One that had none when the names were worked out is not searched again.
    pub fn mentions(&self, info: &ObjectInfo, object: &Value) -> Vec<Mention> {
        if self.has_mentions(info) {
            references::mentions(self.index, info, object)
        } else {
            Vec::new()
        }
    }

    /// The fingerprint of an object, as far as these of its pod templates go.
    pub fn fingerprint(&self, info: &ObjectInfo, object: &Value, templates: &[Path]) -> Digest {
        if let Some(version) = self.version(info.number) {
            return version.fingerprint;
        }
        let mentions = self.mentions(info, object);
        let partial = fingerprint::partial(
            self.index,
            &self.configs,
            info,
            object,
            templates,
            &mentions,
        );
        self.complete(&partial)
    }

    /// `None` if the pod template reads nothing that counts.
    pub fn config_hash(&self, workload: &ObjectInfo, template: &Value) -> Option<ConfigHash> {
        let usage = self.configs.usage(workload, template);
        Some(ConfigHash {
            digest: self.complete(&usage.hash?),
            sources: usage.sources,
        })
    }

    fn complete(&self, partial: &PartialHash) -> Digest {
        let targets = partial
            .refers_to
            .iter()
            .filter_map(|target| self.version(*target))
            .map(|version| version.fingerprint);
        Canonical::default()
            .digest(&partial.own)
            .set(targets)
            .finish()
    }
}
