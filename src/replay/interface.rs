//! What replay is asked for, and what it gives to the next stage.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::keep::Reason;
use super::record::Record;
use crate::cluster::Answer;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::k8s::Id;
use crate::release::Lookups;
use crate::settings::{FixedContent, Options, Requests};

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
    /// Generated values, new and old, that no message may show.
    pub secrets: Vec<String>,
    /// The workloads that plain Helm restarts on every deploy.
    pub restless: HashSet<Id>,
    /// The workloads with a draw that serves only to restart them, such as `rollme: {{ randAlphaNum 5 }}`, and the
    /// Jobs with a draw in their name.
    pub drawn_stamps: HashSet<Id>,
    /// For each workload, the stamp keys that the user's values set to ask for a restart.
    pub user_stamps: HashMap<Id, Vec<String>>,
    pub warnings: Vec<Diagnostic>,
    /// With no release to store it in: the record, if the next render will need it.
    pub record_to_print: Option<Record>,
    /// With no earlier render: the fields that are new in each one, as `Secret/db data.password`.
    pub rotating: Vec<String>,
    pub fixed_content: FixedContent,
}

/// A generated value, by the first place that it lands in.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    pub object: Id,
    pub field: String,
    pub reason: Reason,
}
