//! The *heartbeat*, by which any machine tells a silent deploy from a live one. This is a stored format.
//!
//! While Helm's record of a revision is pending, becalm counts up in the annotation `becalm/heartbeat` on that very
//! record, as in `2:7`. That leaves nothing behind: each write of Helm's removes it. A listener compares no clocks. It
//! only sees whether the record changes.
//!
//! Version 2 is a lease: its writer holds Helm still before [`SILENCE`] has passed since its last beat. Version 1 looks
//! the same, and promises nothing. Its readers took over any silent deploy, and leave version 2 alone.

use std::time::Duration;

use serde_json::{Value, json};

use super::waiter::{Progress, Waiter};
use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::diagnostic::Result;
use crate::k8s::{Object, marks};

const FORMAT_VERSION: &str = "2";
const KNOWN_VERSIONS: [&str; 2] = ["1", FORMAT_VERSION];
/// What the deploy that takes over leaves in place of the count.
pub const REVOKED: &str = "2:revoked";

pub const BEAT_EVERY: Duration = Duration::from_secs(4);
/// Five beats, so that a slow API server is no death.
pub const SILENCE: Duration = Duration::from_secs(20);
/// Short enough to try again twice before the lease runs out.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// `seen` is the record's metadata. The write is refused if anyone has written since, so it undoes nothing.
pub fn beat(cluster: &Cluster, record: &Value, seen: &Value, count: u64) -> Answer<()> {
    let beat = format!("{FORMAT_VERSION}:{count}");
    let metadata =
        json!({"resourceVersion": version(seen), "annotations": {marks::HEARTBEAT: beat}});
    match cluster.patch_metadata(record, &metadata, REQUEST_TIMEOUT) {
        // Helm's own rights are to get and to update.
        Err(failure) if failure.is_forbidden() => {
            let mut whole = cluster.get(record)?.ok_or(failure)?;
            whole["metadata"] = seen.metadata().clone();
            whole.annotate(marks::HEARTBEAT, &beat);
            cluster
                .write(&whole, Write::Replace, Sender::Becalm)
                .map(drop)
        }
        patched => patched,
    }
}

/// False for what plain Helm or a later becalm deploys.
pub fn is_on(record: &Value) -> bool {
    let beat = record.annotation(marks::HEARTBEAT).unwrap_or_default();
    beat.split_once(':')
        .is_some_and(|(version, _)| KNOWN_VERSIONS.contains(&version))
}

/// Whether nobody writes to a pending revision's record, or deletes it, for all of [`SILENCE`].
pub fn stays_silent(cluster: &Cluster, record: &Value, progress: Progress) -> Result<bool> {
    let ask = || {
        let now = cluster.get_metadata(record, SILENCE)?;
        Ok(now
            .is_none_or(|now| version(&now) != version(record))
            .then_some(()))
    };
    let revision = record.label("version").unwrap_or_default();
    let what = format!("a sign of life from the deploy of revision {revision}");
    Ok(Waiter::new(SILENCE, progress).until(&what, ask)?.is_none())
}

fn version(record: &Value) -> &str {
    record.metadata().text("resourceVersion")
}
