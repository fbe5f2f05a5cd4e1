//! Gives each versioned object its name, or finds what stands in the way of renaming it.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use serde_json::Value;

use super::config::Configs;
use super::fingerprint;
use super::partial::PartialHash;
use crate::diagnostic::Result;
use crate::digest::{Canonical, Digest, NAME_DIGITS};
use crate::filter::index::{Index, ObjectInfo, ObjectNumber};
use crate::filter::references::{self, Meaning};
use crate::k8s::manifest::Source;
use crate::k8s::{Kind, Object, job, pod};
use crate::settings::Options;
use crate::yaml::path::Path;

/// The longest name that Kubernetes allows. A Job's must be shorter.
const NAME_LIMIT: usize = 253;

/// The names of a stream's versioned objects.
pub struct Versions {
    pub by_object: HashMap<ObjectNumber, Version>,
    /// For each object of the stream, whether it mentions a versioned one.
    pub has_mentions: Vec<bool>,
}

pub struct Version {
    pub fingerprint: Digest,
    pub name: String,
    /// Why the name does not follow the content after all.
    pub obstacle: Option<Obstacle>,
    /// Whether any other object refers to this one, or may.
    pub mentioned: bool,
}

/// A reason not to rename an object.
pub enum Obstacle {
    /// An object that cannot be edited names it: one that is ignored, or a hook on Helm 3.
    UneditableMention { from: ObjectNumber },
    /// An object may refer to it, and would then be left with the old name.
    DoubtfulMention { from: ObjectNumber, path: Path },
    /// No pod reads this ConfigMap, so something outside the stream must be finding it by its name.
    Unread,
}

/// What one pass over an object finds.
struct Scanned {
    object: ObjectNumber,
    /// `None` unless the object is versioned.
    unnamed: Option<Unnamed>,
    mentions: Vec<BriefMention>,
}

/// A versioned object that is waiting for its name.
struct Unnamed {
    object: ObjectNumber,
    hash: PartialHash,
    name_limit: usize,
}

/// The mentions of a whole stream are in memory at once, so each keeps its path only if a warning may need it.
struct BriefMention {
    target: ObjectNumber,
    reads_config: bool,
    doubtful_at: Option<Path>,
}

/// The mentions of one object by all others, summed up.
#[derive(Default)]
struct MentionsOf {
    first_uneditable: Option<Obstacle>,
    first_doubtful: Option<Obstacle>,
    is_read_as_config: bool,
}

impl Versions {
    pub fn new(index: &Index, configs: &Configs) -> Result<Self> {
        let mut versions = Self {
            by_object: HashMap::new(),
            has_mentions: vec![false; index.objects.len()],
        };
        if !index.has_versioned() {
            return Ok(versions);
        }

        // A mention in config may be in base64, and then does not show in the text.
        let needs_scan = |info: &ObjectInfo, source: &Source| {
            info.versioned
                || info.kind.is_config()
                || references::may_have_mentions(index, source.document.text)
        };
        let all_scanned = index.each_object(needs_scan, |info, object| {
            Some(scan(index, configs, info, object))
        })?;

        let mut unnamed = Vec::new();
        let mut mentions_of: HashMap<ObjectNumber, MentionsOf> = HashMap::new();
        for scanned in all_scanned {
            let from = &index.objects[scanned.object];
            unnamed.extend(scanned.unnamed);
            versions.has_mentions[from.number] = !scanned.mentions.is_empty();
            for mention in scanned.mentions {
                if mention.target != from.number {
                    let sum = mentions_of.entry(mention.target).or_default();
                    sum.add(from, mention);
                }
            }
        }

        versions.by_object.reserve(unnamed.len());
        for (object, fingerprint) in unnamed.iter().zip(complete_fingerprints(&unnamed)) {
            let info = &index.objects[object.object];
            let mentions = mentions_of.remove(&info.number);
            let version = Version::new(
                index.options,
                info,
                fingerprint,
                object.name_limit,
                mentions,
            );
            versions.by_object.insert(info.number, version);
        }
        Ok(versions)
    }
}

fn scan(index: &Index, configs: &Configs, info: &ObjectInfo, object: &Value) -> Scanned {
    let mentions = references::mentions(index, info, object);

    let mut unnamed = None;
    if info.versioned {
        let templates = pod::templates(object);
        unnamed = Some(Unnamed {
            object: info.number,
            hash: fingerprint::partial(index, configs, info, object, &templates, &mentions),
            name_limit: match info.kind {
                Kind::Job => job::name_limit(&object["spec"]),
                _ => NAME_LIMIT,
            },
        });
    }

    let brief = mentions.iter().map(|mention| BriefMention {
        target: mention.target,
        reads_config: mention.meaning == Meaning::ConfigRead,
        doubtful_at: match mention.meaning {
            Meaning::Doubtful => Some(mention.path.clone()),
            _ => None,
        },
    });
    Scanned {
        object: info.number,
        unnamed,
        mentions: brief.collect(),
    }
}

impl MentionsOf {
    fn add(&mut self, info: &ObjectInfo, mention: BriefMention) {
        let from = info.number;
        if info.hidden || (info.policy.ignore && mention.doubtful_at.is_none()) {
            self.first_uneditable
                .get_or_insert(Obstacle::UneditableMention { from });
        }
        if let Some(path) = mention.doubtful_at {
            self.first_doubtful
                .get_or_insert(Obstacle::DoubtfulMention { from, path });
        }
        self.is_read_as_config |= mention.reads_config;
    }

    fn into_obstacle(self, options: &Options, info: &ObjectInfo) -> Option<Obstacle> {
        let is_renamed_already = info.name != info.id.name;
        if is_renamed_already {
            return None;
        }
        if self.first_uneditable.is_some() {
            return self.first_uneditable;
        }
        // Only the helper can change a Job without renaming it. So the filter renames in doubt too, and warns.
        let needs_new_name = info.kind == Kind::Job && options.helper.is_none();
        let user_asked = info.policy.versioned.is_some();
        if needs_new_name || user_asked {
            return None;
        }
        if self.first_doubtful.is_some() {
            return self.first_doubtful;
        }
        if info.kind == Kind::ConfigMap && !self.is_read_as_config {
            return Some(Obstacle::Unread);
        }
        None
    }
}

impl Version {
    fn new(
        options: &Options,
        info: &ObjectInfo,
        fingerprint: Digest,
        name_limit: usize,
        mentions: Option<MentionsOf>,
    ) -> Self {
        let mentioned = mentions.is_some();
        let obstacle = mentions.unwrap_or_default().into_obstacle(options, info);
        let name = if let Some(deployed) = options.equivalent(&info.id, fingerprint) {
            deployed.name().to_owned()
        } else if obstacle.is_some() {
            info.name.clone()
        } else {
            let hash = options.mark(fingerprint);
            versioned_name(&info.id.name, &hash, name_limit)
        };
        Self {
            fingerprint,
            name,
            obstacle,
            mentioned,
        }
    }
}

/// The fingerprint of each object, which covers those of the objects that it refers to.
///
/// Objects that refer to each other in a cycle form a group. Each covers the whole group, and all that the group refers
/// to. An object in no cycle is a group of one. `objects` is in stream order.
fn complete_fingerprints(objects: &[Unnamed]) -> Vec<Digest> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = objects.iter().map(|_| graph.add_node(())).collect();
    for (from, object) in objects.iter().enumerate() {
        for target in &object.hash.refers_to {
            if let Ok(to) = objects.binary_search_by_key(target, |other| other.object) {
                graph.add_edge(nodes[from], nodes[to], ());
            }
        }
    }

    let mut fingerprints: Vec<Option<Digest>> = vec![None; objects.len()];
    // Each group comes after those that it refers to.
    for group in kosaraju_scc(&graph) {
        let inside = group.iter().map(|node| objects[node.index()].hash.own);
        // Targets inside the group have no fingerprint yet, and drop out.
        let outside = group
            .iter()
            .flat_map(|node| graph.neighbors(*node))
            .filter_map(|target| fingerprints[target.index()]);
        let shared = Canonical::default().set(inside).set(outside).finish();

        for node in group {
            let own = &objects[node.index()].hash.own;
            let fingerprint = Canonical::default().digest(own).digest(&shared).finish();
            fingerprints[node.index()] = Some(fingerprint);
        }
    }
    fingerprints.into_iter().flatten().collect()
}

/// `BASE-HASH`, cut to the limit. The hash covers the whole base name, so names that are cut alike stay distinct.
fn versioned_name(base: &str, hash: &str, limit: usize) -> String {
    let room = limit - NAME_DIGITS - "-".len();
    let stem = base[..base.floor_char_boundary(room)].trim_end_matches(['-', '.']);
    format!("{stem}-{}", &hash[..NAME_DIGITS])
}
