//! What runs beside Helm: the heartbeat, the watch on what Helm waits for, corrections, and deleting stuck pods.
//!
//! It writes only to Helm's record of the new revision, and to objects and pods that the plan names.

pub(super) mod awaited;
pub(super) mod corrections;
pub(super) mod failures;
pub(super) mod heartbeat;
pub(super) mod helm_end;
pub(super) mod stuck_pods;
pub(super) mod watch;
