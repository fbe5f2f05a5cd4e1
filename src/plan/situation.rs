//! Everything that a plan is decided from, arranged for looking things up.

use std::collections::HashMap;

use serde_json::Value;

use super::current::Current;
use super::diff::{self, FieldChange};
use super::draft::Draft;
use super::facts::Facts;
use crate::k8s::Id;
use crate::release::{Release, Snapshot};
use crate::secrets::Redactor;
use crate::settings::{Policy, Requests, Settings};

pub(super) struct Situation<'a> {
    pub release: &'a Release,
    pub settings: &'a Settings,
    pub requests: &'a Requests,
    pub draft: &'a Draft,
    pub facts: &'a Facts,
    /// The wanted objects, without hooks.
    pub current: Current<'a>,
    /// The manifest that Helm will compare those with.
    pub stored: HashMap<Id, &'a Value>,
    /// The live version of each wanted or stored object that has one.
    pub live: &'a HashMap<Id, Value>,
    pub redactor: Redactor,
}

impl<'a> Situation<'a> {
    pub fn new(
        draft: &'a Draft,
        facts: &'a Facts,
        deployed: Snapshot<'a>,
        settings: &'a Settings,
        requests: &'a Requests,
    ) -> Self {
        let every_version = (draft.manifest.objects.iter())
            .chain(draft.intent.stored_with_hooks(deployed))
            .chain(draft.predecessors.values())
            .chain(deployed.live.values());
        Self {
            release: deployed.release,
            settings,
            requests,
            draft,
            facts,
            current: Current::new(draft.manifest.without_hooks(), deployed.release),
            stored: draft.intent.stored(deployed),
            live: deployed.live,
            redactor: Redactor::new(every_version, &draft.secrets),
        }
    }

    pub fn policy(&self, object: &Value) -> Policy {
        self.settings.policy(object)
    }

    /// The version of an object that the cluster was last given, under whichever versioned name.
    pub fn predecessor(&self, object: &Value) -> Option<&'a Value> {
        self.draft.predecessors.get(&self.release.base_id(object))
    }

    pub fn is_stored(&self, object: &Value) -> bool {
        self.stored.contains_key(&self.release.id(object))
    }

    pub fn compare(&self, before: &Value, after: &Value) -> Vec<FieldChange> {
        diff::fields(before, after, self.settings, &self.redactor)
    }
}
