//! A password lasts as long as its data.
//!
//! An uninstall, a rollback or a switch that goes off takes a database's Secret away, and leaves its claim. The Secret
//! `becalm.RELEASE.memory` then holds what left. The claims own it, so Kubernetes removes it with the last of them.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::sides::Sides;
use super::volumes;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Kind, Object, claim, config, owners, pod};
use crate::plan::model::answers::Listed;
use crate::plan::model::change::{Action, Change};
use crate::plan::model::steps::Remembering;
use crate::replay::Memory;
use crate::settings::Requests;

/// A Secret holds 1 MiB.
const ROOM: usize = 1000 << 10;

/// `changes` say which objects the command deletes.
pub fn decide(
    sides: &Sides,
    claims: &HashMap<String, Listed>,
    changes: &[Change],
    requests: &Requests,
) -> Result<Remembering> {
    let baseline = sides.baseline;
    let is_deleted = |object: &Value| {
        let id = baseline.release.id(object);
        changes
            .iter()
            .any(|change| change.id == id && change.action == Action::Delete)
    };
    let mut leaving: Vec<&Value> = sides.leaving().collect();
    leaving.retain(|object| {
        is_deleted(object) && !requests.abandons(object, None) && !lives_on(object, sides)
    });

    let mut owners = Vec::new();
    let mut beside: Vec<&Value> = Vec::new();
    for claim in volumes::present(claims, &baseline.release.namespace).unwrap_or_default() {
        let mut workloads: Vec<&Value> = sides.before.values().copied().collect();
        workloads.retain(|workload| claim::is_mounted_by(claim.name(), workload));
        let is_used = |object: &&&Value| workloads.iter().any(|workload| uses(workload, object));
        let used: Vec<&Value> = leaving.iter().filter(is_used).copied().collect();
        if !used.is_empty() && !is_deleted(claim) {
            owners.push(owners::reference_to(claim));
            beside.extend(used);
        }
    }

    let identity = Memory::secret_of(&baseline.release);
    let live = baseline
        .live_of(&identity)
        .filter(|live| Memory::is_held_by_claims(live));
    let mut memory = Memory::of_earlier_render(&baseline.remembered);
    let mut remembering = Remembering::default();
    if !owners.is_empty() && memory.add(baseline, &leaving, &beside) {
        for earlier in live.into_iter().flat_map(owners::references) {
            if !owners.contains(earlier) {
                owners.push(earlier.clone());
            }
        }
        remembering.before = Some(as_secret(&memory, &identity, &owners)?);
    } else if let Some(live) = live {
        owners = owners::references(live).cloned().collect();
    } else {
        return Ok(remembering);
    }
    if memory.forget(&Vec::from_iter(sides.after.values().copied())) {
        if memory.objects.is_empty() && !memory.has_values() {
            remembering.spent = Some(identity);
        } else {
            remembering.after = Some(as_secret(&memory, &identity, &owners)?);
        }
    }
    Ok(remembering)
}

/// Whether a Secret leaves only in name.
fn lives_on(object: &Value, sides: &Sides) -> bool {
    let wanted = sides
        .after
        .values()
        .filter(|other| other.known_kind() == Kind::Secret);
    let values: Vec<_> = wanted
        .flat_map(|other| config::content(other).into_values())
        .collect();
    object.known_kind() == Kind::Secret
        && config::content(object)
            .values()
            .all(|value| values.contains(value))
}

/// A workload has the values in its own variables, and in the config that it reads.
fn uses(workload: &Value, object: &Value) -> bool {
    workload == object || pod::reads_config(workload, object)
}

fn as_secret(memory: &Memory, identity: &Value, owners: &[Value]) -> Result<Value> {
    let Some(packed) = memory.pack(ROOM)? else {
        let error = Diagnostic::new(
            "the values that leave the release are too large to be remembered for its volumes",
        );
        return Err(error
            .nothing_changed()
            .hint("save them yourself, and name their Secrets with --abandon"));
    };
    let mut secret = identity.clone();
    secret["metadata"]["ownerReferences"] = owners.into();
    secret["data"] = json!({Memory::KEY: config::encode_bytes(&packed)});
    Ok(secret)
}
