//! `ownerReferences`. The garbage collector deletes an object once all of its owners are gone.

use serde_json::{Value, json};

use super::Object;
use crate::yaml::path::items;

pub fn references(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live.metadata()["ownerReferences"])
}

pub fn reference_to(owner: &Value) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid()})
}

pub fn is_owned_by(owned: &Value, owner: &Value) -> bool {
    references(owned).any(|reference| reference["uid"] == owner.uid())
}

/// The merge patch that frees an object of this owner. `None` if it is not an owner.
pub fn without_owner(owned: &Value, owner: &Value) -> Option<Value> {
    if !is_owned_by(owned, owner) {
        return None;
    }
    let others: Vec<&Value> = references(owned)
        .filter(|reference| reference["uid"] != owner.uid())
        .collect();
    Some(json!({"metadata": {"ownerReferences": others}}))
}
