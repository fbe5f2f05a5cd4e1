//! The content of each ConfigMap and Secret, and how much of it a pod template reads.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::fingerprint::Partial;
use super::{Member, Survey};
use crate::digest::{Canonical, Digest};
use crate::k8s::config;
use crate::k8s::pod::{self, Keys};
use crate::settings::Restart;

pub(super) struct Config {
    /// Sorted by name.
    keys: Vec<Key>,
    /// Every key, and every key but certificate material. `None` stands for no keys.
    pub whole: Option<Partial>,
    settings: Option<Partial>,
}

struct Key {
    name: String,
    /// Over the owner's kind and name, the key and the value.
    content: Partial,
    certificate: bool,
}

impl Config {
    fn key(&self, name: &str) -> Option<&Key> {
        self.keys
            .binary_search_by_key(&name, |key| &key.name)
            .ok()
            .map(|at| &self.keys[at])
    }
}

/// The config that one pod template reads.
#[derive(Default)]
pub struct Usage {
    /// `None` if nothing counts.
    pub(super) content: Option<Partial>,
    /// The members that count.
    pub counted: Vec<usize>,
}

impl Survey<'_> {
    /// A document's config is read on first use, as much of it is for no pod: dashboards, say.
    pub(super) fn config(&self, member: &Member) -> Option<&Config> {
        let read = || {
            let work = |member: &Member, object: &mut Value| {
                member.kind.is_config().then(|| self.read(member, object))
            };
            // The catalogue has parsed every document, so none can fail here.
            self.each_object_in(member.document, work)
                .unwrap_or_default()
        };
        let in_document = member
            .kind
            .is_config()
            .then(|| self.configs[member.document].get_or_init(read))?;
        in_document
            .binary_search_by_key(&member.index, |(index, _)| *index)
            .ok()
            .map(|at| &in_document[at].1)
    }

    fn read(&self, member: &Member, object: &mut Value) -> Config {
        let mentions = self.mentions(member, object);
        let mut targets: HashMap<&str, Vec<usize>> = HashMap::new();
        for mention in self.unversion(object, &mentions) {
            targets
                .entry(mention.path.outward().next().unwrap_or_default())
                .or_default()
                .push(mention.target);
        }
        let content = config::content(object);
        let certificates: HashSet<&str> = config::certificate_keys(&content).into_iter().collect();
        let mut keys = Vec::with_capacity(content.len());
        for (name, bytes) in content {
            let own = Canonical::default()
                .text(&member.id.kind)
                .text(&member.id.name)
                .text(name)
                .bytes(&bytes)
                .finish();
            let content = Partial {
                own,
                refers_to: targets.remove(name).unwrap_or_default(),
            };
            keys.push(Key {
                name: name.into(),
                content,
                certificate: certificates.contains(name),
            });
        }
        let settings = Partial::union(
            keys.iter()
                .filter(|key| !key.certificate)
                .map(|key| &key.content),
        );
        Config {
            whole: Partial::union(keys.iter().map(|key| &key.content)),
            settings,
            keys,
        }
    }

    pub fn usage(&self, member: &Member, template: &Value) -> Usage {
        if member.policy.restart == Some(Restart::Never) {
            return Usage::default();
        }
        let helper = self.options.helper.as_ref();
        let outside = helper.and_then(|helper| helper.stamped.get(&member.id));
        let stamped = if helper.is_some() {
            outside.is_some()
        } else {
            self.stamps(template).next().is_some() || self.gets_run_id(member)
        };
        let outside = outside.and_then(Option::as_ref);
        let outside = outside.map(|hash| Partial {
            own: Digest::of_bytes(hash.as_bytes()),
            refers_to: Vec::new(),
        });
        let (mut parts, mut counted) = (Vec::from_iter(&outside), Vec::new());
        for read in pod::reads(template) {
            for source in self
                .catalogue
                .config(read.kind, read.name, &member.id.namespace)
            {
                let ignored =
                    source.policy.restart == Some(Restart::Never) || source.hook && !stamped;
                let Some(config) = (!ignored).then(|| self.config(source)).flatten() else {
                    continue;
                };
                // Charts that mount a certificate reload it, and often make a new one on every render.
                let opted_in = stamped
                    || helper.is_some()
                    || member.policy.restart.or(source.policy.restart).is_some();
                let counts = |key: &&Key| opted_in || !read.refreshed || !key.certificate;
                let before = parts.len();
                match &read.keys {
                    Keys::Volume if !opted_in => parts.extend(&config.settings),
                    Keys::All | Keys::Volume => parts.extend(&config.whole),
                    Keys::Only(keys) => parts.extend(
                        keys.iter()
                            .filter_map(|name| config.key(name))
                            .filter(counts)
                            .map(|key| &key.content),
                    ),
                }
                counted.extend((parts.len() > before).then_some(source.index));
            }
        }
        Usage {
            content: Partial::union(parts),
            counted,
        }
    }

    /// `None` if the template reads nothing that counts.
    pub fn config_hash(&self, usage: Usage) -> Option<Digest> {
        usage.content.map(|content| self.complete(&content))
    }
}
