//! What replay is asked for, and what it gives to the next stage.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use super::keep::Reason;
use super::record::Record;
use crate::cluster::Answer;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::k8s::Id;
use crate::release::{ChartVersion, Lookups};
use crate::settings::{Options, Requests};
use crate::yaml::path::Path;

/// What the user asks of a render, beyond Helm's command line.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub options: &'a Options,
    pub requests: &'a Requests,
    /// `None` where there is no release in a cluster.
    pub lookups: Option<&'a Lookups<'a>>,
}

impl Request<'_> {
    /// The live version of any object. `None` where there is no release in a cluster.
    pub(super) fn look_up(&self, object: &Value) -> Option<Answer<Option<Value>>> {
        Some(self.lookups?.get(object))
    }
}

/// A chart as Helm rendered it, before the filter's rules.
#[derive(Default)]
pub struct Rendered {
    pub chart: ChartVersion,
    /// The text of `objects`, for `manifest::replace` to keep its comments and quoting.
    pub stream: String,
    pub objects: Vec<Value>,
    /// The hooks that Helm 3 keeps out of the stream.
    pub hidden_hooks: Vec<Value>,
    /// The CRDs in `crds/`, of the chart and its enabled subcharts. None where there is no release.
    pub definitions: Vec<Value>,
    /// The hooks in which a time or revision has moved on, each as it is with the deployed ones.
    pub hooks_at_deployed_time: HashMap<Id, Value>,
    /// Covers every object, but for the values that are new. Only a plan and `--expect` need it.
    pub digest: Option<Digest>,
    /// The hooks that `becalm/hook: on-change` keeps from running, as KIND/NAMESPACE/NAME.
    pub skipped_hooks: BTreeSet<String>,
    pub generated: Vec<Generated>,
    pub idle_rotations: Vec<IdleRotation>,
    pub secret_fields: SecretFields,
    /// Generated values, new and old, that no message may show.
    pub secrets: Vec<String>,
    /// The workloads that plain Helm restarts on every deploy.
    pub restless: HashSet<Id>,
    /// The workloads with a draw that serves only to restart them, such as `rollme: {{ randAlphaNum 5 }}`, and the
    /// Jobs with a draw in their name.
    pub drawn_stamps: HashSet<Id>,
    /// The built-in stamp keys whose values draws made. Any other is data.
    pub stamp_keys: BTreeSet<String>,
    /// For each workload, the fields that are deployed with a hash in place of what the chart still renders for them.
    pub former_stamps: HashMap<Id, Vec<Path>>,
    pub warnings: Vec<Diagnostic>,
    /// With no release to store it in: the record, if the next render will need it.
    pub record_to_print: Option<Record>,
    /// With no earlier render: the fields that are new in each one, as `Secret/db data.password`.
    pub rotating: Vec<String>,
}

/// A generated value, by the first place that it lands in.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    pub object: Id,
    pub field: String,
    pub reason: Reason,
}

impl Generated {
    /// For a value that is replaced in a way that the user may not expect.
    pub fn warning(&self) -> Option<Diagnostic> {
        let Self {
            object,
            field,
            reason,
        } = self;
        reason
            .deserves_warning()
            .then(|| Diagnostic::new(format!("{object} takes a new value at {field}: {reason}")))
    }
}

/// A `--rotate` that names deployed config and replaces nothing in it, as when the chart keeps the value by `lookup`.
#[derive(Clone)]
pub struct IdleRotation {
    /// Such as `--rotate Secret/db`.
    pub option: String,
    /// It is among the render's warnings too.
    pub complaint: Diagnostic,
}

/// What the guard is told of a render. `account/secret_fields.rs` has the words.
#[derive(Clone, Default)]
pub struct SecretFields {
    pub fields: Vec<SecretField>,
    /// The secrets that the record knows to have been deployed.
    pub earlier: Vec<EarlierSecret>,
    /// Why no value could be kept at all.
    pub doubt: Option<String>,
}

/// A field of the render that holds a secret, or is computed from one.
#[derive(Clone)]
pub struct SecretField {
    pub object: Id,
    pub path: Path,
    /// What follows the colon in `--abandon KIND/NAME:KEY`.
    pub key: String,
    /// Decoded, where Kubernetes keeps it in base64.
    pub text: String,
    pub spots: Vec<Spot>,
}

/// The part of a field that one secret fills.
#[derive(Clone, Default)]
pub struct Spot {
    pub range: Range<usize>,
    /// The same in all spots of one secret. `None` if it is not known which it is.
    pub draw: Option<usize>,
    pub making: Making,
    /// Such as `randAlphaNum 32 (templates/db.yaml:7)`.
    pub call: Option<String>,
    /// In a loop, the name of the item that it is for, such as a user's. `None` if it used to be another's.
    pub item: Option<String>,
    pub is_certificate: bool,
    /// What the same call gave in the last deploy, if that was another value.
    pub earlier_value: Option<String>,
}

/// How a spot came by its value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Making {
    /// It was drawn in this deploy.
    #[default]
    New,
    /// The same, for a cause that the guard accepts, such as `--rotate` or a certificate's age.
    Asked,
    Kept,
    /// It is the one in the cluster, which the other fields follow.
    TakenOver,
    /// It is computed from kept secrets, and maybe from settings too.
    Derived,
}

#[derive(Clone)]
pub struct EarlierSecret {
    pub value: String,
    /// Such as `randAlphaNum 16`.
    pub call: String,
}
