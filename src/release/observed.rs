//! What is known of the cluster where an earlier render stands in for Helm's history.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::Id;
use crate::k8s::hook::Operation;

#[derive(Default)]
pub struct Observed {
    /// The live Secrets, in which someone may have replaced a value.
    pub live: HashMap<Id, Value>,
    /// Those of the earlier objects that were found in the cluster, and that the earlier record knows nothing of.
    pub unrecorded: Vec<Value>,
    /// The operations whose hooks will run. Argo CD runs those of an install and of an upgrade alike.
    pub operations: Vec<Operation>,
    /// Whether `lookup` finds the earlier objects that still exist.
    pub has_lookups: bool,
}
