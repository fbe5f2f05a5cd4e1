//! What prune deleted, or would.

use serde_json::{Value, json};

use crate::apply::prune::Pruned;

pub fn line(pruned: &Pruned, dry_run: bool) -> String {
    match &pruned.failure {
        Some(failure) => format!("cannot delete {}: {failure}", pruned.id),
        None => format!(
            "{} {}: {}",
            if dry_run { "would delete" } else { "deleted" },
            pruned.id,
            pruned.reason
        ),
    }
}

pub fn text(pruned: &[Pruned], dry_run: bool) -> String {
    if pruned.is_empty() {
        "Nothing to prune.\n".into()
    } else {
        pruned
            .iter()
            .map(|pruned| line(pruned, dry_run) + "\n")
            .collect()
    }
}

/// For a summary of several clusters.
pub fn tally(pruned: &[Pruned], dry_run: bool) -> String {
    format!(
        "{} {}",
        if dry_run { "would delete" } else { "deleted" },
        super::count(pruned.len(), "object")
    )
}

pub fn json(pruned: &[Pruned], dry_run: bool) -> Value {
    let entry = |pruned: &Pruned| json!({"object": pruned.id.to_string(), "namespace": pruned.id.namespace, "reason": pruned.reason.to_string(), "error": pruned.failure});
    json!({"dryRun": dry_run, "pruned": pruned.iter().map(entry).collect::<Value>()})
}
