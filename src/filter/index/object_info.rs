//! The few facts about an object that stay in memory after its document has been dropped.

use serde_json::Value;

use crate::diagnostic::Result;
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, Kind, Object, job, pod};
use crate::settings::{Options, Policy};
use crate::yaml::path::entries;

/// The top-level fields that say what an object is.
const HEADER: [&str; 5] = ["apiVersion", "kind", "metadata", "immutable", "items"];

/// An object's position in the stream, from 0. Each item of a List has its own.
pub type ObjectNumber = usize;

pub struct ObjectInfo {
    pub number: ObjectNumber,
    /// The position of its document in the stream.
    pub document: usize,
    /// Holds the base name.
    pub id: Id,
    /// The name in the stream. It differs from the base name if the stream has been filtered before.
    pub name: String,
    pub kind: Kind,
    pub policy: Policy,
    pub hook: bool,
    /// A hook that Helm 3 keeps from the post-renderer, so that it cannot be edited.
    pub hidden: bool,
    /// Whether its kind and policy call for a name that follows its content.
    pub versioned: bool,
    /// For an Indexed Job whose pods have names in DNS, their subdomain: `workers` in `train-0.workers`.
    pub pod_subdomain: Option<Box<str>>,
    /// If false, no rule but `references` can change the object. Unless it mentions a versioned object, its document
    /// is then not parsed again.
    pub may_need_rules: bool,
}

impl ObjectInfo {
    /// The objects of one document. The caller fills in `number` and `hidden`.
    pub(super) fn read_all(
        document: usize,
        source: &Source,
        options: &Options,
    ) -> Result<Vec<Self>> {
        if source.is_definition() {
            return Ok(Vec::new());
        }
        let tree = source.parse()?;

        // Building the value of `spec` is slow. It is needed only for becalm's annotations on a pod template, and for
        // the subdomain of an Indexed Job.
        let needs_spec =
            source.document.text.contains("becalm/") || tree.may_hold(|word| word == "Indexed");
        let mut root = if needs_spec {
            tree.value()
        } else {
            tree.excerpt(&HEADER)
        };
        let may_have_templates =
            tree.may_hold(|word| word == "template" || pod::CLAIM_FIELDS.contains(&word));

        let mut found = Vec::new();
        for object in manifest::objects_in(&mut root) {
            let info = Self::new(document, object, may_have_templates, options)
                .map_err(|error| source.locate(error, object))?;
            found.push(info);
        }
        Ok(found)
    }

    fn new(
        document: usize,
        object: &Value,
        may_have_templates: bool,
        options: &Options,
    ) -> Result<Self> {
        let kind = object.known_kind();
        let policy = options.settings.checked_policy(object)?;
        let versioned = is_versioned(object, kind, &policy);
        let has_stamp = entries(&object.metadata()["annotations"])
            .any(|(key, _)| options.settings.stamps.contains(key));
        Ok(Self {
            number: 0,
            document,
            id: object.base_id().or_in(options.namespace()),
            name: object.name().into(),
            kind,
            policy,
            hook: object.is_hook(),
            hidden: false,
            versioned,
            pod_subdomain: job::peer_domain(&object["spec"]).map(Box::from),
            may_need_rules: may_have_templates || versioned || has_stamp || kind == Kind::Job,
        })
    }
}

fn is_versioned(object: &Value, kind: Kind, policy: &Policy) -> bool {
    let by_default = match kind {
        Kind::Job => true,
        Kind::ConfigMap => object["immutable"] == true && !object.is_kept(),
        Kind::Secret | Kind::Deployment => false,
        _ => return false,
    };
    policy.versioned.unwrap_or(by_default)
        && !policy.ignore
        && !object.is_hook()
        && !object.name().is_empty()
}
