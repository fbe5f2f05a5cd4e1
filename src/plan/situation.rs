//! Everything that a plan is decided from.

use std::collections::HashMap;

use serde_json::Value;

use super::prune::Current;
use super::{Mask, Refusal};
use crate::k8s::{Id, Object};
use crate::release::Release;
use crate::settings::{Policy, Requests, Settings};
use crate::yaml::path::Pattern;

/// How Helm sends an update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Patch,
    Replace,
    Apply { force: bool },
}

/// What the server said to a dry run.
pub enum Verdict {
    /// The object as it would then be. `contested` are left fields that other managers must give up first.
    Accepted {
        result: Value,
        contested: Vec<Pattern>,
    },
    Refused(Box<Rejection>),
    /// It cannot be judged yet, for this reason.
    Unchecked(Refusal),
}

/// A refusal, and what the cluster says about replacing the object instead.
#[derive(Default)]
pub struct Rejection {
    pub refusal: Refusal,
    /// The new object would be refused even if the old one were gone.
    pub invalid: bool,
    /// The server's word on it, if it would not let the object be deleted or created.
    pub forbidden: Option<Refusal>,
    /// The objects that must never be deleted and that this one owns.
    pub owned: Vec<Value>,
    /// A StatefulSet's claims whose size differs from the new template's.
    pub claims: Vec<Claim>,
}

pub struct Claim {
    pub live: Value,
    pub patch: Value,
    /// Why it cannot take the new size.
    pub objection: Option<String>,
}

pub struct Situation<'a> {
    pub release: &'a Release,
    pub settings: &'a Settings,
    pub requests: &'a Requests,
    pub mask: &'a Mask,
    /// What Helm is about to apply, with hooks.
    pub wanted: &'a [Value],
    /// The same without hooks, by name.
    pub current: &'a Current<'a>,
    /// The manifest that Helm will compare that with.
    pub stored: HashMap<Id, &'a Value>,
    /// What the cluster was last given, with hooks, by name before versioning.
    pub baseline: &'a HashMap<Id, Value>,
    /// The live version of each wanted or stored object that has one.
    pub live: &'a HashMap<Id, Value>,
    /// Only for objects that may change.
    pub verdicts: HashMap<Id, Verdict>,
    /// The live Jobs, and the other objects that may be left from earlier revisions, in the release's namespaces.
    pub neighbours: Vec<Value>,
    /// The pods in those namespaces, if any decision depends on them. `None` if the user may not list them.
    pub pods: Option<Vec<Value>>,
    /// For each workload, the config outside the release that changed.
    pub outside_changes: &'a HashMap<Id, Vec<String>>,
    pub takes_ownership: bool,
}

impl Situation<'_> {
    /// The render has already refused objects whose annotations are wrong.
    pub(super) fn policy(&self, object: &Value) -> Policy {
        self.settings.policy(object).unwrap_or_default()
    }

    pub(super) fn predecessor(&self, object: &Value) -> Option<&Value> {
        self.baseline.get(&self.release.base_id(object))
    }

    pub(super) fn manifest(&self) -> impl Iterator<Item = &Value> {
        self.wanted.iter().filter(|object| !object.is_hook())
    }
}
