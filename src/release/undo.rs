//! How to put back a revision that a rollback has edited. This is a stored format.
//!
//! The edit and its undo go into Helm's record in one write, so there is no moment at which being killed would lose the
//! revision. The undo is a field of the release that Helm does not read. It has only the documents that differ, since a
//! record may be near its size limit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::Object;
use crate::yaml::path::{Path, items};

const FIELD: &str = "becalm_undo";
const FORMAT_VERSION: u64 = 1;
const SEPARATOR: &str = "\n---";

#[derive(Serialize, Deserialize)]
pub struct Undo {
    version: u64,
    /// How many documents the manifest had.
    length: usize,
    /// By position, those that the edit has changed.
    documents: BTreeMap<usize, String>,
    /// The events of each hook.
    events: Vec<Value>,
}

impl Undo {
    /// Adds to an edited release the way back to the original. Only the manifest and the hooks' events may differ.
    pub fn attach(original: &Value, edited: &mut Value) {
        let mut undo = Self {
            version: FORMAT_VERSION,
            length: documents(original).len(),
            documents: BTreeMap::new(),
            events: (items(&original["hooks"]).map(|hook| hook["events"].clone())).collect(),
        };
        let now = documents(edited);
        for (position, document) in documents(original).into_iter().enumerate() {
            if now.get(position) != Some(&document) {
                undo.documents.insert(position, document);
            }
        }
        Path::keys([FIELD]).set(edited, json!(undo));
    }

    /// Makes a release what it was before the edit. One without an undo stays as it is.
    pub fn apply_own(release: &mut Value) -> Result<()> {
        let Some(undo) = release.as_object_mut().and_then(|it| it.remove(FIELD)) else {
            return Ok(());
        };
        if undo["version"] != FORMAT_VERSION {
            return Err(Diagnostic::new("a later becalm has edited it"));
        }
        let undo: Self = serde_json::from_value(undo).context("cannot undo a rollback's edit")?;
        let mut now = documents(release).into_iter();
        let mut restored = Vec::new();
        for position in 0..undo.length {
            match undo.documents.get(&position).cloned().or(now.next()) {
                Some(document) => restored.push(document),
                None => return Err(Diagnostic::new("a rollback's edit is damaged")),
            }
        }
        Path::keys(["manifest"]).set(release, restored.join(SEPARATOR).into());
        let hooks = release.get_mut("hooks").and_then(Value::as_array_mut);
        for (hook, events) in hooks.into_iter().flatten().zip(undo.events) {
            Path::keys(["events"]).set(hook, events);
        }
        Ok(())
    }
}

fn documents(release: &Value) -> Vec<String> {
    let documents = release.text("manifest").split(SEPARATOR);
    documents.map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(manifest: &str, events: &[&str]) -> Value {
        json!({"manifest": manifest, "hooks": [{"name": "drain", "events": events}]})
    }

    #[test]
    fn any_edit_is_undone_byte_for_byte() {
        let original = release("---\na: 1\n---\nb: 2 # two\n", &["pre-rollback"]);
        for manifest in [
            "---\na: 1\n---\nb: 3\n",
            "---\na: 1\n---\nb: 2\n---\nc: 3",
            "",
        ] {
            let mut edited = release(manifest, &[]);
            Undo::attach(&original, &mut edited);
            Undo::apply_own(&mut edited).unwrap();
            assert_eq!(edited, original, "{manifest}");
        }
    }

    #[test]
    fn version_1_opens_and_a_later_one_is_refused() {
        let mut edited = release("a: 1\n---\nb: 3\n---\nc: 3", &[]);
        edited[FIELD] =
            json!({"version": 1, "length": 2, "documents": {"1": "\nb: 2"}, "events": [["test"]]});
        let mut later = edited.clone();
        later[FIELD]["version"] = 2.into();
        Undo::apply_own(&mut edited).unwrap();
        assert_eq!(edited, release("a: 1\n---\nb: 2", &["test"]));
        assert!(Undo::apply_own(&mut later).is_err());
    }
}
