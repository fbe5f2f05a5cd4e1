//! What runs beside Helm: the lease, the watch on what Helm waits for, corrections, and deleting stuck pods.
//!
//! It writes only to Helm's records of the release, and to objects and pods that the plan names.

pub(super) mod awaited;
pub(super) mod corrections;
pub(super) mod failures;
pub(super) mod helm_end;
pub(super) mod lease;
pub(super) mod record_edits;
pub(super) mod stuck_pods;
pub(super) mod watch;
