//! What a deploy puts in place before it sends an object, such as a CRD or a larger quota.
//!
//! A dry run sees none of that, so an update that the server refuses now may pass when Helm sends it. A rejection is
//! set aside only for such an earlier step.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::k8s::hook::{self, Event};
use crate::k8s::kinds::{self, ADMISSION, INSTALL_ORDER};
use crate::k8s::{Id, Object, Status, definition, pod, service};
use crate::plan::model::answers::{Definition, Doubt};
use crate::release::Baseline;
use crate::yaml::path::{items, leaves};

#[derive(Default)]
pub struct Prerequisites<'a> {
    namespace: &'a str,
    /// The objects that come or change, in the order in which they are sent.
    steps: Vec<Arrival<'a>>,
}

struct Arrival<'a> {
    id: Id,
    object: &'a Value,
    /// `None` if it is new.
    live: Option<&'a Value>,
}

impl<'a> Prerequisites<'a> {
    /// `definitions` are those from `crds/` that are applied first. `event` is the one whose hooks run before Helm sends
    /// anything, such as `pre-upgrade`.
    pub fn new(
        wanted: &'a [Value],
        definitions: &'a [Definition],
        stored: &HashMap<Id, &Value>,
        baseline: &'a Baseline,
        event: Option<Event>,
    ) -> Self {
        let release = &baseline.release;
        let mut steps = Vec::new();
        for object in wanted {
            let (id, live) = (release.id(object), baseline.live_of(object));
            let arrives = if object.is_hook() {
                event.is_some_and(|event| hook::events(object).contains(&event))
            } else {
                live.is_none() || stored.get(&id).is_none_or(|old| differs(old, object))
            };
            if arrives {
                steps.push(Arrival { id, object, live });
            }
        }
        steps.sort_by_key(|step| {
            let kind = step.object.kind();
            let rank = INSTALL_ORDER.iter().position(|known| *known == kind);
            (!step.object.is_hook(), rank.unwrap_or(usize::MAX), kind)
        });
        let first = definitions.iter().map(|it| Arrival {
            id: it.wanted.id(),
            object: &it.wanted,
            live: it.live.as_ref(),
        });
        Self {
            namespace: &release.namespace,
            steps: first.chain(steps).collect(),
        }
    }

    fn before(&self, object: &Value) -> &[Arrival<'a>] {
        let id = object.id().or_in(self.namespace);
        let own = |step: &Arrival| step.id == id && !step.object.is_hook();
        &self.steps[..self.steps.iter().position(own).unwrap_or(self.steps.len())]
    }

    /// Why the refusal may no longer hold when Helm sends the object.
    pub fn doubt(&self, object: &Value, is_new: bool, status: &Status) -> Option<Doubt> {
        if status.missing_namespace() == Some(self.namespace) {
            // Helm makes it, or else cannot even store the release.
            return Some(Doubt::Server(status.summary()));
        }
        let mut steps = self.before(object).iter();
        steps.find_map(|step| step.cures(object, is_new, status))
    }

    /// Whether an earlier step may give the user more rights.
    pub fn may_grant_rights_to(&self, object: &Value) -> bool {
        let is_rbac = |step: &Arrival| step.object.group().starts_with("rbac.");
        self.before(object).iter().any(is_rbac)
    }

    /// A hook that runs first and seems to apply CRDs, as some charts have.
    pub fn hook_for_definitions(&self) -> Option<&Id> {
        let mut steps = self.steps.iter();
        Some(&steps.find(|step| applies_definitions(step.object))?.id)
    }
}

/// Every label may change with the chart's version.
fn differs(old: &Value, new: &Value) -> bool {
    let differs_in = |(key, value): (&String, &Value)| key != "metadata" && old[key] != *value;
    crate::yaml::path::entries(new).any(differs_in)
        || new.kind() == "Namespace" && old.metadata() != new.metadata()
}

impl Arrival<'_> {
    fn cures(&self, object: &Value, is_new: bool, status: &Status) -> Option<Doubt> {
        let step = self.object;
        let is_custom = !crate::k8s::immutable::is_built_in(object);
        match step.kind() {
            "CustomResourceDefinition" if definition::defines(step, object) => {
                return self
                    .changes_rules(object, status)
                    .then_some(Doubt::DefinitionChanges);
            }
            "StorageClass"
                if object["spec"]["storageClassName"] == step.name() && !status.names_a_field() =>
            {
                return Some(Doubt::StorageClassChanges);
            }
            "ResourceQuota" if status.exceeded_quota() == Some(step.name()) => {
                return Some(Doubt::QuotaChanges);
            }
            "Service" if status.needs_allocation() => {
                let live = self.live?;
                let is_freed = |it: &&Value| {
                    service::allocations(live).contains(it) && service::gives_up(live, step, it)
                };
                let frees = service::allocations(object).iter().any(is_freed);
                return frees.then(|| Doubt::EarlierStep(self.id.clone()));
            }
            _ => {}
        }
        let words = command_words(step);
        if words.contains("delete") && names(&words, object) {
            return Some(Doubt::HookDeletesIt(step.id()));
        }
        let is_by_schema = status.names_a_field() || status.is_about_schema();
        let may_cure = if let Some(namespace) = status.missing_namespace() {
            step.kind() == "Namespace" && step.name() == namespace || words.contains(namespace)
        } else if is_custom && applies_definitions(step) && !status.is_from_webhook() {
            true
        } else if is_by_schema && !status.is_from_webhook() || status.exceeded_quota().is_some() {
            false
        } else {
            self.may_satisfy_admission(object, is_new, status)
        };
        may_cure.then(|| Doubt::EarlierStep(self.id.clone()))
    }

    /// For a CRD: whether what the server objects to is among the things that change.
    fn changes_rules(&self, object: &Value, status: &Status) -> bool {
        let old = self
            .live
            .and_then(|live| definition::schema_for(live, object));
        let (Some(old), Some(new)) = (old, definition::schema_for(self.object, object)) else {
            return true;
        };
        match &status.fields()[..] {
            [] => definition::rules_differ(old, new, "") && !status.is_from_webhook(),
            fields => fields
                .iter()
                .all(|field| definition::rules_differ(old, new, field)),
        }
    }

    /// A policy may want another object to exist: one that its message names, or that the denied one refers to.
    fn may_satisfy_admission(&self, object: &Value, is_new: bool, status: &Status) -> bool {
        let (kind, name) = (self.object.kind(), self.object.name());
        if ADMISSION.contains(&kind) {
            return true;
        }
        if name == object.name() && kind == object.kind() {
            return false;
        }
        // The message starts by naming the denied object itself, and others often share that name.
        let message = status
            .message
            .replacen(&format!("\"{}\"", object.name()), "", 1);
        let mut words = message.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
        let is_named = words.any(|word| {
            let word = word.trim_end_matches('.');
            word == name
                || self.live.is_none() && kind != object.kind() && word.eq_ignore_ascii_case(kind)
        });
        let refers_to_it = || {
            let mut fields = leaves(object).into_iter();
            fields.any(|(path, value)| *value == name && path.outward().last() != Some("metadata"))
        };
        is_named || is_new && self.live.is_none() && refers_to_it()
    }
}

fn applies_definitions(object: &Value) -> bool {
    let mentions = |word: &str| {
        word.to_lowercase()
            .split('-')
            .any(|it| it == "crd" || it == "crds")
    };
    let runs_pods = object.is_hook() && hook::has_pods(object.kind());
    runs_pods && (mentions(object.name()) || command_words(object).into_iter().any(mentions))
}

/// None unless the object is a hook that runs pods.
fn command_words(hook: &Value) -> HashSet<&str> {
    if !hook.is_hook() {
        return HashSet::new();
    }
    let template = if hook.kind() == "Pod" {
        hook
    } else {
        &hook["spec"]["template"]
    };
    let parts =
        pod::containers(template).flat_map(|it| items(&it["command"]).chain(items(&it["args"])));
    parts
        .filter_map(Value::as_str)
        .flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '-'))
        .collect()
}

/// Whether the words of a command name both the kind and the name of the object.
fn names(words: &HashSet<&str>, object: &Value) -> bool {
    let is_kind = |word: &&str| kinds::is_called(object.kind(), word);
    words.contains(object.name()) && words.iter().any(is_kind)
}
