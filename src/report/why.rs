//! What `becalm why` prints.

use serde_json::{Value, json};

use super::printable;
use crate::plan::explanation::Explanation;
use crate::release::{Revision, RevisionStatus};

fn date(revision: &Revision) -> String {
    jiff::Timestamp::from_second(revision.deployed_at)
        .map(|date| date.to_string())
        .unwrap_or_default()
}

pub fn text(release: &str, revision: &Revision, explanation: &Explanation) -> String {
    let Revision { number, status, .. } = revision;
    let mut lines = vec![format!(
        "Revision {number} of release {release}, from {}, is {status}.",
        date(revision)
    )];
    if *status == RevisionStatus::Failed {
        lines.push("It may not have got to all of this.".into());
    }
    let Explanation {
        restarted,
        ran,
        skipped,
        recreated,
        rotated,
        ..
    } = explanation;
    if restarted.is_empty() && ran.is_empty() && rotated.is_empty() {
        lines.push("Nothing restarted, ran or rotated.".into());
    }
    for (entries, verb) in [
        (restarted, "restarted"),
        (ran, "ran"),
        (skipped, "did not run"),
        (recreated, "was recreated"),
        (rotated, "got new values"),
    ] {
        for entry in entries {
            lines.extend([String::new(), format!("{} {verb}", entry.object)]);
            lines.extend(entry.reasons.iter().map(|reason| format!("  {reason}")));
        }
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

pub fn json(release: &str, revision: &Revision, explanation: &Explanation) -> Value {
    json!({
        "release": release,
        "revision": revision.number,
        "status": revision.status.to_string(),
        "deployed": date(revision),
        "restarted": explanation.restarted,
        "ran": explanation.ran,
        "skipped": explanation.skipped,
        "recreated": explanation.recreated,
        "rotated": explanation.rotated,
    })
}
