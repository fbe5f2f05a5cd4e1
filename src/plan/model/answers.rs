//! What the cluster says about a manifest before Helm applies it.

use std::collections::HashMap;
use std::fmt::{self, Display};

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::{Id, Status};
use crate::plan::update::correction::Correction;
use crate::release;
use crate::yaml::path::Pattern;

#[derive(Default)]
pub struct Facts {
    /// The release's revisions, as they are after the render. `None` stands for no change since the baseline.
    pub revisions: Option<Vec<release::Listed>>,
    /// Only for the objects that may change.
    pub dry_runs: HashMap<Id, DryRun>,
    /// For the objects that Helm's update alone would leave wrong. Their dry runs include the correction.
    pub corrections: HashMap<Id, Correction>,
    /// The refused objects that pass without becalm's config hash: each as it then is, and its dry run if it still changes.
    pub without_hash: HashMap<Id, (Value, Option<DryRun>)>,
    /// The CRDs in `crds/` that differ from the cluster's.
    pub definitions: Vec<Definition>,
    /// A hook that runs first and seems to apply CRDs.
    pub hook_for_definitions: Option<Id>,
    /// The stored objects whose API version the cluster does not serve.
    pub unserved: Vec<Value>,
    /// The live objects among which to look for older generations.
    pub generations: Vec<Value>,
    /// The pods that could be using old config. `None` if the user may not list them.
    pub pods: Option<Vec<Value>>,
    /// What is in the cluster of the hooks whose last run may be in the way.
    pub last_runs: HashMap<Id, Value>,
    /// What is in the cluster of the hooks that run and hold something: claims, and config with a secret.
    pub live_hooks: HashMap<Id, Value>,
    /// The flags that lead `kubectl` to this cluster.
    pub kubectl_flags: Vec<String>,
    pub new_pods: Vec<NewPod>,
    /// What those pods need, `None` if it does not exist. What the user may not read is not in here.
    pub needed: HashMap<Id, Option<Value>>,
    /// The pods of each StatefulSet that is not ready.
    pub stateful_pods: HashMap<Id, Listed>,
    /// The PVCs, by namespace, wherever the deploy may delete something or has a volume.
    pub claims: HashMap<String, Listed>,
    /// About what the user may not look at.
    pub warnings: Vec<Diagnostic>,
}

/// A pod that the deploy asks for, from a template that is new or has changed.
pub struct NewPod {
    pub workload_id: Id,
    /// As the server would hold it, if that is known. It may be a hook, or the Pod itself.
    pub workload: Value,
    /// As the workload's controller would send it.
    pub pod: Value,
    /// The server's word on it, if it would not take the pod.
    pub objection: Option<Status>,
}

/// Some live objects, or the server's words on why they cannot be listed.
pub type Listed = Result<Vec<Value>, String>;

/// A CRD from the chart's `crds/`.
pub struct Definition {
    pub wanted: Value,
    pub live: Option<Value>,
    /// The server's word on it, if it would not take the wanted one.
    pub objection: Option<Status>,
}

/// The result of a server-side dry run of what Helm will send for one object.
pub enum DryRun {
    Accepted {
        /// The object as it would then be.
        result: Value,
        /// The fields that other field managers must give up first.
        contested: Vec<Pattern>,
    },
    Refused(Box<Rejection>),
    Unchecked(Doubt),
}

/// Why a dry run does not tell what will happen to Helm's real request.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    DefinitionChanges,
    StorageClassChanges,
    QuotaChanges,
    HookDeletesIt(Id),
    /// This object or hook comes first, and may remove what the server objects to.
    EarlierStep(Id),
    /// The server's word on why the user may not read or write the object.
    Forbidden(String),
    /// The server's own words, such as that a webhook cannot answer a dry run.
    Server(String),
}

impl Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DefinitionChanges => out.write_str("its definition changes with this release"),
            Self::StorageClassChanges => {
                out.write_str("its storage class changes with this release")
            }
            Self::QuotaChanges => out.write_str("its quota changes with this release"),
            Self::HookDeletesIt(hook) => {
                write!(
                    out,
                    "the server refuses it now, but the hook {hook} seems to delete it first"
                )
            }
            Self::EarlierStep(step) => {
                write!(
                    out,
                    "the server refuses it now, but {step} comes first and may change that"
                )
            }
            Self::Forbidden(words) | Self::Server(words) => out.write_str(words),
        }
    }
}

/// The server's refusal of an object, and what it says to deleting and creating the object instead.
#[derive(Default)]
pub struct Rejection {
    pub status: Status,
    /// Set if replacing the object could not help.
    pub dead_end: Option<DeadEnd>,
    /// The new object would be refused even if the old one were gone.
    pub is_invalid: bool,
    /// The server's word on it, if it would not let the object be deleted or created.
    pub replacement_forbidden: Option<Status>,
    /// The objects that must never be deleted and that this one owns.
    pub owned_data: Vec<Value>,
    /// The server's word on it, if the user may not look for such objects.
    pub unseen_data: Option<String>,
    /// A StatefulSet's PVCs whose size differs from the new template's.
    pub claims: Vec<Claim>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeadEnd {
    /// Another Service holds its node port or address.
    Allocated,
    /// The user may deploy, but not this object.
    NoRight,
    NoNamespace,
}

/// A PVC that is to take another size.
pub struct Claim {
    pub live: Value,
    pub size: Value,
    /// The server's word on it, if it refuses.
    pub objection: Option<Status>,
}
