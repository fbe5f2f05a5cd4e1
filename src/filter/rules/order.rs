//! Which rules apply to an object, and in what order.

use serde_json::Value;

use super::draft::Draft;
use super::notes::Notes;
use super::{config_hash, equivalent, generation, job, references, stamps, versioned};
use crate::diagnostic::Result;
use crate::filter::hashes::Hashes;
use crate::filter::index::{Index, ObjectInfo};
use crate::k8s::Kind;

type Rule = fn(&mut Draft) -> Result<()>;

/// `equivalent` comes last, because it may put the deployed pod template in place of what the others wrote.
const RULES: &[Rule] = &[
    references::apply,
    versioned::apply,
    job::apply,
    generation::apply,
    config_hash::apply,
    stamps::apply,
    equivalent::apply,
];

/// For hooks, and Jobs with only a `generateName`. They are created anew on every deploy, whatever they hold.
const ONLY_REFERENCES: &[Rule] = &[references::apply];

/// The object as the rules want it; `None` if they leave it alone.
pub fn apply(
    index: &Index,
    hashes: &Hashes,
    info: &ObjectInfo,
    original: &Value,
    notes: &mut Notes,
) -> Result<Option<Value>> {
    if info.policy.ignore || info.id.kind == "CustomResourceDefinition" {
        return Ok(None);
    }
    let is_unnamed_job = info.kind == Kind::Job && info.name.is_empty();
    let rules = if info.hook || is_unnamed_job {
        ONLY_REFERENCES
    } else {
        RULES
    };

    let mut draft = Draft::new(index, hashes, info, original, notes);
    for rule in rules {
        rule(&mut draft)?;
    }
    draft.finish()
}
