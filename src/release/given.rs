//! What the cluster was last given. After a failed upgrade that differs from object to object.

use std::collections::HashMap;

use serde_json::Value;

use super::Release;
use crate::filter::words;
use crate::k8s::compare::Agreement;
use crate::k8s::{Id, Object, config, filled};
use crate::yaml::path::leaves;

/// Where an object is among several manifests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Position {
    pub batch: usize,
    pub object: usize,
}

/// For each object, by its name before versioning, the version that the live one came from. `batches` are oldest first.
pub(super) fn choose(
    batches: &[&[Value]],
    release: &Release,
    live: &HashMap<Id, Value>,
) -> Vec<Position> {
    let likeness = |object: &Value| {
        let agreement = Agreement::of(object, live.get(&release.id(object))?);
        Some(agreement.same as i64 - agreement.different as i64)
    };
    let (mut chosen, mut slots) = (Vec::<Position>::new(), HashMap::new());
    for (batch, objects) in batches.iter().enumerate() {
        for (index, object) in objects.iter().enumerate() {
            let position = Position {
                batch,
                object: index,
            };
            let slot = *slots
                .entry((release.base_id(object), object.is_hook()))
                .or_insert(chosen.len());
            let Some(earlier) = chosen.get(slot).map(|it| &batches[it.batch][it.object]) else {
                chosen.push(position);
                continue;
            };
            // On a tie the older one stands: its pods have not seen the config that the failed revision brought.
            let is_newer = match (likeness(object), likeness(earlier)) {
                (Some(newer), Some(older)) => newer > older || object.name() != earlier.name(),
                (_, older) => older.is_none(),
            };
            if is_newer {
                chosen[slot] = position;
            }
        }
    }
    chosen
}

/// The objects as the chart has them: with no versioned name, and nothing that a controller has filled in.
pub fn unversioned(objects: &[&Value]) -> Vec<Value> {
    let bases: HashMap<&str, &str> = objects
        .iter()
        .map(|object| (object.name(), object.base_name()))
        .filter(|(name, base)| name != base)
        .collect();
    let mut restored: Vec<Value> = objects.iter().copied().cloned().collect();
    restored.iter_mut().for_each(filled::empty_again);
    if bases.is_empty() {
        return restored;
    }
    for (object, restored) in objects.iter().zip(&mut restored) {
        for (path, value) in leaves(object) {
            let Some(text) = value.as_str() else { continue };
            let section = path.outward().last().unwrap_or_default();
            let respelled = if config::is_encoded(object.known_kind(), section) {
                config::decode_text(text)
                    .and_then(|text| respell(&text, &bases))
                    .map(|text| config::encode(&text))
            } else {
                respell(text, &bases)
            };
            if let Some(text) = respelled {
                path.set(restored, text.into());
            }
        }
    }
    restored
}

/// `None` if the text has none of the names.
fn respell(text: &str, bases: &HashMap<&str, &str>) -> Option<String> {
    let (mut respelled, mut copied) = (String::new(), 0);
    for (start, word) in words(text) {
        if let Some(base) = bases.get(word) {
            respelled.extend([&text[copied..start], base]);
            copied = start + word.len();
        }
    }
    (copied > 0).then(|| respelled + &text[copied..])
}
