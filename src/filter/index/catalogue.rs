//! Which objects the stream holds, and how to find one by name.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde_json::Value;

use super::Options;
use super::batches::gather;
use crate::diagnostic::Result;
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, Kind, Object, job, pod};
use crate::settings::Policy;
use crate::yaml::path::entries;

/// The top-level fields that say what an object is.
const HEADER: [&str; 5] = ["apiVersion", "kind", "metadata", "immutable", "items"];

/// One object of the stream.
pub struct Member {
    pub index: usize,
    /// The position of its document in the stream.
    pub(super) document: usize,
    /// With the name before versioning.
    pub id: Id,
    /// The name in the stream, which differs if becalm has been over it before.
    pub name: String,
    pub kind: Kind,
    pub policy: Policy,
    pub hook: bool,
    /// A hook that Helm 3 keeps from the post-renderer, so that it cannot be edited.
    pub hidden: bool,
    /// Whether the object's kind and policy call for a name that follows its content.
    pub versioned: bool,
    /// For an Indexed Job whose pods have names in DNS, their subdomain.
    pub(super) peer_domain: Option<Box<str>>,
    /// False if at most its references could need a change.
    pub(super) has_work: bool,
}

pub struct Catalogue {
    pub members: Vec<Member>,
    /// By document: where its members end.
    ends: Vec<usize>,
    configs: ByName,
    versioned: ByName,
    /// The lengths of the versioned names. Most words of a stream fail this test, which is quicker than a look-up.
    lengths: [bool; 256],
    pub(super) has_peers: bool,
}

/// The members that go by each name, sorted by kind and namespace.
type ByName = HashMap<String, Vec<usize>>;

impl Member {
    fn new(object: &Value, has_templates: bool, options: &Options) -> Result<Self> {
        let (kind, hook, policy) = (
            object.known_kind(),
            object.is_hook(),
            options.settings.policy(object)?,
        );
        let by_default = match kind {
            Kind::Job => Some(true),
            Kind::ConfigMap => Some(object["immutable"] == true && !object.is_kept()),
            Kind::Secret | Kind::Deployment => Some(false),
            _ => None,
        };
        let wanted = by_default.is_some_and(|default| policy.versioned.unwrap_or(default));
        let versioned = wanted && !hook && !policy.ignore && !object.name().is_empty();
        let id = object.base_id().or_in(options.namespace());
        let stamped = entries(&object.metadata()["annotations"])
            .any(|(key, _)| options.settings.stamps.contains(key));
        let has_work = has_templates || versioned || stamped || kind == Kind::Job;
        let (name, peer_domain) = (
            object.name().into(),
            job::peer_domain(&object["spec"]).map(Box::from),
        );
        Ok(Self {
            index: 0,
            document: 0,
            id,
            name,
            kind,
            policy,
            hook,
            hidden: false,
            versioned,
            peer_domain,
            has_work,
        })
    }

    fn place(&self) -> (Kind, &str) {
        (self.kind, &self.id.namespace)
    }
}

impl Catalogue {
    pub fn new(
        sources: &[Source],
        visible: usize,
        options: &Options,
        threads: usize,
    ) -> Result<Self> {
        let read = |position: usize, source: &Source| -> Result<Vec<Member>> {
            if source.is_definition() {
                return Ok(Vec::new());
            }
            let tree = source.parse()?;
            let needs_spec =
                source.document.text.contains("becalm/") || tree.may_hold(|word| word == "Indexed");
            let mut root = if needs_spec {
                tree.value()
            } else {
                tree.excerpt(&HEADER)
            };
            let has_templates =
                tree.may_hold(|word| word == "template" || pod::CLAIM_FIELDS.contains(&word));
            let member = |object: &mut Value| match Member::new(object, has_templates, options) {
                Ok(member) => Ok(Member {
                    document: position,
                    hidden: position >= visible,
                    ..member
                }),
                Err(error) => Err(source.locate(error, object)),
            };
            manifest::objects_in(&mut root)
                .into_iter()
                .map(member)
                .collect()
        };
        let (members, (ends, configs, versioned)) =
            (Vec::with_capacity(sources.len()), Default::default());
        let mut catalogue = Self {
            members,
            ends,
            configs,
            versioned,
            lengths: [false; 256],
            has_peers: false,
        };
        gather(sources, threads, read)?.for_each(|member| catalogue.add(member));
        let end = |position| {
            catalogue
                .members
                .partition_point(|member| member.document <= position)
        };
        catalogue.ends = (0..sources.len()).map(end).collect();
        for namesakes in catalogue
            .configs
            .values_mut()
            .chain(catalogue.versioned.values_mut())
        {
            namesakes.sort_by_key(|index| catalogue.members[*index].place());
        }
        catalogue
            .versioned
            .keys()
            .for_each(|name| catalogue.lengths[name.len() % 256] = true);
        Ok(catalogue)
    }

    fn add(&mut self, member: Member) {
        let index = self.members.len();
        let base = (member.id.name != member.name).then_some(&member.id.name);
        for name in [&member.name].into_iter().chain(base) {
            for (wanted, by_name) in [
                (member.kind.is_config(), &mut self.configs),
                (member.versioned, &mut self.versioned),
            ] {
                if wanted {
                    by_name.entry(name.clone()).or_default().push(index);
                }
            }
        }
        self.has_peers |= member.versioned && member.peer_domain.is_some();
        self.members.push(Member { index, ..member });
    }

    pub fn in_document(&self, position: usize) -> &[Member] {
        let start = position
            .checked_sub(1)
            .map_or(0, |before| self.ends[before]);
        &self.members[start..self.ends[position]]
    }

    /// The ConfigMaps or Secrets that a pod in `namespace` may mean by this name.
    pub fn config(&self, kind: Kind, name: &str, namespace: &str) -> Vec<&Member> {
        self.find(self.configs.get(name), kind, namespace)
            .iter()
            .map(|index| &self.members[*index])
            .collect()
    }

    /// The versioned members that an object in `namespace` may mean by this name.
    pub(super) fn versioned(&self, kind: Kind, name: &str, namespace: &str) -> &[usize] {
        self.find(self.versioned.get(name), kind, namespace)
    }

    pub(super) fn is_versioned_name(&self, word: &str) -> bool {
        self.lengths[word.len() % 256] && self.versioned.contains_key(word)
    }

    pub fn has_versioned(&self) -> bool {
        !self.versioned.is_empty()
    }

    /// The plain filter does not know the release's namespace, so failing an exact match, a side that states none
    /// matches any.
    fn find<'c>(
        &self,
        namesakes: Option<&'c Vec<usize>>,
        kind: Kind,
        namespace: &str,
    ) -> &'c [usize] {
        let of_kind = equal_range(namesakes.map_or(&[], Vec::as_slice), |index| {
            self.members[index].kind.cmp(&kind)
        });
        let within = |namespace| {
            equal_range(of_kind, |index| {
                self.members[index].id.namespace.as_str().cmp(namespace)
            })
        };
        match within(namespace) {
            [] if namespace.is_empty() => of_kind,
            [] => within(""),
            exact => exact,
        }
    }
}

fn equal_range(sorted: &[usize], compare: impl Fn(usize) -> Ordering) -> &[usize] {
    let end = sorted.partition_point(|item| compare(*item).is_le());
    &sorted[sorted.partition_point(|item| compare(*item).is_lt())..end]
}
