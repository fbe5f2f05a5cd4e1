//! The manifest that Helm is to apply, with what is known of how it came about.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::intent::Intent;
use super::reason::{ChangeReason, HeldReason};
use super::substitution::Substitution;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::k8s::{Id, Object, hook};
use crate::release::ChartVersion;
use crate::replay::Successors;
use crate::replay::{Generated, IdleRotation, SecretFields};
use crate::yaml::path::{Path, Pattern};

/// It holds secrets, and is never printed as part of a plan.
#[derive(Default)]
pub struct Manifest {
    /// Empty for an uninstall.
    pub chart: ChartVersion,
    /// The text for Helm. Empty for a rollback and an uninstall, whose manifest Helm already has.
    pub stream: String,
    /// Its objects, and then the hooks that Helm 3 keeps out of it.
    pub objects: Vec<Value>,
    /// The CRDs in `crds/`.
    pub definitions: Vec<Value>,
    /// The hooks that are kept from running, as KIND/NAMESPACE/NAME.
    pub skipped_hooks: BTreeSet<String>,
    /// The hooks in which a time or revision has moved on, each as it is with the deployed ones.
    pub hooks_at_deployed_time: HashMap<Id, Value>,
    pub render_digest: Option<Digest>,
    /// For a rollback: how this differs from the revision that it restores.
    pub substitution: Option<Substitution>,
    /// For a rollback: the later values that it undoes.
    pub successors: Successors,
    /// For each object, the fields that Helm may take from another field manager without a real conflict.
    pub left_fields: HashMap<Id, Vec<Pattern>>,
    /// The versioned objects that another object refers to, or may.
    pub mentioned: HashSet<Id>,
    /// The Jobs that are left out, because they succeeded and their TTL removed them.
    pub expired_jobs: Vec<Value>,
    pub held: Vec<Held>,
    pub generated: Vec<Generated>,
    pub idle_rotations: Vec<IdleRotation>,
    pub secret_fields: SecretFields,
    /// Generated values that no message may show.
    pub secrets: Vec<String>,
    /// For each workload, the config outside the release that changed.
    pub outside_changes: HashMap<Id, Vec<String>>,
    /// The workloads that the chart or Skaffold gives a new stamp in every deploy.
    pub asking_for_restarts: HashSet<Id>,
    /// See `Rendered::drawn_stamps`.
    pub drawn_stamps: HashSet<Id>,
    /// For each workload that restarts, and each Job that runs, with no change to it: why. By its base name.
    pub needed_restarts: HashMap<Id, Vec<ChangeReason>>,
    /// Under `--explain`, each edit that a rule made, with its reason.
    pub explanations: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Manifest {
    pub fn without_hooks(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|object| !object.is_hook())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|object| object.is_hook())
    }

    pub fn need_restarts(&mut self, reasons: impl IntoIterator<Item = (Id, ChangeReason)>) {
        for (workload, reason) in reasons {
            self.needed_restarts
                .entry(workload)
                .or_default()
                .push(reason);
        }
    }

    pub fn skips(&self, hook: &Value) -> bool {
        self.skipped_hooks.contains(&hook::key(hook))
    }

    /// The hooks that Helm will run.
    pub fn running_hooks(&self, intent: Intent) -> impl Iterator<Item = &Value> {
        self.hooks()
            .filter(move |hook| intent.fires(hook) && !self.skips(hook))
    }
}

/// A field that keeps its deployed value although the chart rendered another.
pub struct Held {
    pub object: Id,
    pub field: String,
    pub reason: HeldReason,
}

impl Held {
    pub fn at(object: &Id, path: &Path, reason: HeldReason) -> Self {
        Self {
            object: object.clone(),
            field: path.to_string(),
            reason,
        }
    }
}
