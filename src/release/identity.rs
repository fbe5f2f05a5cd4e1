//! A release by name and namespace, and the objects that belong to it.

use serde_json::Value;

use crate::k8s::{Id, Object, marks};

#[derive(Clone, Debug, Default)]
pub struct Release {
    pub name: String,
    pub namespace: String,
}

impl Release {
    /// A name goes into label selectors, where a comma would start another condition.
    pub fn is_valid_name(name: &str) -> bool {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-.".contains(it);
        !name.is_empty() && name.chars().all(is_allowed)
    }

    /// An object's identity in the cluster.
    pub fn id(&self, object: &Value) -> Id {
        object.id().or_in(&self.namespace)
    }

    pub fn base_id(&self, object: &Value) -> Id {
        object.base_id().or_in(&self.namespace)
    }

    /// By the annotations that Helm itself goes by.
    pub fn owns(&self, live: &Value) -> bool {
        live.annotation(marks::RELEASE_NAME) == Some(&self.name)
            && live.annotation(marks::RELEASE_NAMESPACE) == Some(&self.namespace)
    }

    /// The name of the release that has taken a live object over, if one has.
    pub fn other_owner<'v>(&self, live: &'v Value) -> Option<&'v str> {
        live.annotation(marks::RELEASE_NAME)
            .filter(|_| !self.owns(live))
    }
}
