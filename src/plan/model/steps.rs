//! The steps that becalm takes before it lets Helm apply the manifest.

use kube::api::PropagationPolicy;
use serde_json::{Value, json};

use super::intent::Intent;
use crate::k8s::hook::Operation;
use crate::k8s::{Object, marks};
use crate::release::Baseline;
use crate::yaml::path::{Path, Pattern};

/// Puts back Helm's record of a revision, in which a rollback that was cut off has left its edit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recovery {
    pub revision: u64,
}

#[derive(Debug)]
pub enum Wait {
    /// For a running Job to end.
    JobEnd { job: Value, if_stuck: IfStuck },
    /// For an object to go that is already being deleted.
    Gone(Value),
}

/// What to do when a Job that is waited for gets nowhere, as `jobs::is_stuck` tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IfStuck {
    KeepWaiting,
    /// Stop waiting, and leave it as it is.
    Leave,
    /// Stop waiting, and delete it with its pods.
    Delete,
}

#[derive(Debug)]
pub enum Edit {
    /// Take the object out of the `ownerReferences` of every PVC, delete it, and see it gone.
    Delete {
        live: Value,
        propagation: PropagationPolicy,
        /// Whether to create it again if Helm fails.
        put_back: bool,
    },
    Patch {
        live: Value,
        patch: Patch,
    },
    /// Take an object that Helm is about to delete out of the `ownerReferences` of every PVC.
    FreeClaims {
        live: Value,
    },
    /// Take fields from their other managers in `managedFields`, so that server-side apply can set them.
    Disown {
        live: Value,
        fields: Vec<Pattern>,
    },
    /// Set the strategy at this place, and leave it without a manager. See `strategy.rs`.
    SwitchStrategy {
        live: Value,
        path: Path,
        strategy: Value,
    },
}

impl Edit {
    pub fn object(&self) -> &Value {
        match self {
            Self::Delete { live, .. }
            | Self::Patch { live, .. }
            | Self::FreeClaims { live }
            | Self::Disown { live, .. }
            | Self::SwitchStrategy { live, .. } => live,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Patch {
    /// Have Helm leave an object in the cluster although it leaves the manifest, for becalm to prune later.
    Retire,
    /// The same for good.
    Keep,
    /// The same for as long as Helm runs, for an object that another release has taken over.
    Shield,
    /// Take a retired object back into the release, and free it of the owners that pruning gave it.
    Revive,
    /// Give a PVC this size.
    ResizeClaim(Value),
    /// Keep a StatefulSet's controller from making it the owner of its PVCs.
    RetainClaims,
    /// Take back a failed upgrade's changes with this merge patch.
    Restore(Value),
}

impl Patch {
    /// As a JSON merge patch.
    pub fn forward(&self) -> Value {
        match self {
            Self::Retire => retirement(Some("keep"), Some("true")),
            Self::Keep | Self::Shield => retirement(Some("keep"), None),
            Self::Revive => {
                let mut patch = retirement(None, None);
                patch["metadata"]["ownerReferences"] = Value::Null;
                patch
            }
            Self::ResizeClaim(size) => {
                json!({"spec": {"resources": {"requests": {"storage": size}}}})
            }
            Self::RetainClaims => claim_retention("Retain"),
            Self::Restore(patch) => patch.clone(),
        }
    }

    /// The merge patch to apply if Helm fails. A volume cannot shrink, and a revived or restored object does no harm.
    pub fn undo(&self) -> Option<Value> {
        match self {
            Self::Retire | Self::Keep | Self::Shield => Some(retirement(None, None)),
            Self::RetainClaims => Some(claim_retention("Delete")),
            Self::Revive | Self::ResizeClaim(_) | Self::Restore(_) => None,
        }
    }
}

fn retirement(policy: Option<&str>, retired: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {marks::RESOURCE_POLICY: policy, marks::RETIRED: retired}}})
}

fn claim_retention(when_deleted: &str) -> Value {
    json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}})
}

/// Objects that are added to the manifest in Helm's record of a revision while Helm runs, and taken out afterwards.
///
/// Helm 3 cannot roll back onto a live object that the latest manifest lacks, such as one that was retired.
pub struct Declaration {
    pub revision: u64,
    pub objects: Vec<Value>,
}

impl Declaration {
    pub fn needed_for(wanted: &[Value], intent: &Intent, baseline: &Baseline) -> Option<Self> {
        if intent.operation != Operation::Rollback || !intent.is_helm_3 {
            return None;
        }
        let release = &baseline.release;
        let stored = intent.stored(baseline);
        let mut objects = Vec::new();
        for object in wanted.iter().filter(|object| !object.is_hook()) {
            let is_live = baseline
                .live_of(object)
                .is_some_and(|live| release.owns(live));
            if is_live && !stored.contains_key(&release.id(object)) {
                objects.push(object.clone());
            }
        }
        if objects.is_empty() {
            return None;
        }
        Some(Self {
            revision: baseline.history.latest()?.number,
            objects,
        })
    }
}

/// What becomes of the Secret that remembers values for the release's volumes.
#[derive(Default)]
pub struct Remembering {
    /// It is written before Helm deletes anything.
    pub before: Option<Value>,
    /// Once Helm has succeeded, it is written without the values that are back in the release.
    pub after: Option<Value>,
    /// Or it is deleted then, if that leaves none.
    pub spent: Option<Value>,
}
