//! Where a release keeps its [`ReleaseKey`]. This is a stored format.
//!
//! It is a comment in a template of the chart's copy. Helm stores that with the revision, so the key is as secret as the
//! release's Secrets, and is there whenever the manifest is whose hashes it conceals.

use super::history::History;
use super::revision::{Revision, stored_file};
use crate::diagnostic::Result;
use crate::digest::ReleaseKey;

pub const FILE: &str = "templates/_becalm-key.tpl";
const START: &str = "{{/* ";
const END: &str = " */}}";

/// The content of [`FILE`].
pub fn template(key: ReleaseKey) -> Option<String> {
    Some(format!("{START}{}{END}", key.to_text()?))
}

pub fn stored_in(revision: &Revision) -> Option<ReleaseKey> {
    let text = String::from_utf8(stored_file(&revision.chart, FILE)?).ok()?;
    ReleaseKey::parse(text.strip_prefix(START)?.strip_suffix(END)?)
}

/// The key for the next revision.
pub fn next(history: &History) -> Result<ReleaseKey> {
    if let Some(stored) = history.0.iter().rev().find_map(stored_in) {
        return Ok(stored);
    }
    match history.latest() {
        // So the Jobs in a plan have the names that the deploy will give them.
        Some(latest) if !latest.uid.is_empty() => Ok(ReleaseKey::from_uid(&latest.uid)),
        _ => ReleaseKey::random(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::config;

    const MARK: &str = "0123456789abcdef";

    fn revision(uid: &str, template: &str) -> Revision {
        let file = json!({"name": "templates/_becalm-key.tpl", "data": config::encode(template)});
        Revision {
            uid: uid.into(),
            chart: json!({"templates": [file]}),
            ..Revision::default()
        }
    }

    fn concealed(revisions: &[Revision]) -> String {
        next(&History(revisions.to_vec())).unwrap().conceal(MARK)
    }

    #[test]
    fn version_1_conceals_as_it_always_did() {
        let stored = format!("{{{{/* v1:{} */}}}}", "2a".repeat(32));
        // A failed revision from plain Helm follows.
        let revisions = [revision("a", &stored), revision("b", "")];
        assert_eq!(concealed(&revisions), "70232e4f889f125b");
        assert_eq!(
            template(next(&History(revisions.into())).unwrap()),
            Some(stored)
        );
    }

    #[test]
    fn a_release_without_a_key_gets_the_same_in_a_plan_and_its_deploy() {
        let after = |uid| concealed(&[revision(uid, "{{/* v2:00 */}}")]);
        assert_eq!(after("a"), after("a"));
        assert_ne!(after("a"), after("b"));
    }

    #[test]
    fn with_no_uid_the_key_is_random() {
        assert_ne!(concealed(&[]), concealed(&[]));
        assert_ne!(
            concealed(&[revision("", "")]),
            concealed(&[revision("", "")])
        );
    }
}
