//! The labels and annotations that becalm writes, and those of others that it heeds.
//!
//! Releases store these names, so none of them may change.

pub const CONFIG_HASH: &str = "becalm/config-hash";
pub const GENERATION: &str = "becalm/generation";
pub const NAME: &str = "becalm/name";
pub const VERSION: &str = "becalm/version";
pub const VARIANT: &str = "becalm/variant";
/// Labels that say whose variant an object is.
pub const VARIANT_RELEASE: &str = "becalm/release";
pub const VARIANT_NAMESPACE: &str = "becalm/release-namespace";
/// From the first release, and only read: for each checksum that it held, what the chart last rendered.
pub const CHECKSUMS: &str = "becalm/checksums";
/// A hash of the config outside the release that a stamped workload reads.
pub const OUTSIDE_HASH: &str = "becalm/outside-hash";
/// For each field left to another controller, a hash of the chart's own value.
pub const LEFT: &str = "becalm/left";
/// For each field that a controller has filled in, the empty value that the chart gives it.
pub const FILLED: &str = "becalm/filled";
/// On a live object that outlasts its place in the manifest, until it is pruned.
pub const RETIRED: &str = "becalm/retired";
/// On an object that becalm corrects after Helm: the revision, which tells that Helm has written it.
pub const CORRECTED: &str = "becalm/corrected";
/// On a stored hook that its revision did not run: the events that the chart gave it.
pub const SKIPPED: &str = "becalm/skipped";
/// On a Job that a rollback did not run: the fields that the chart gave it in place of `completions: 0`.
pub const PLACEHOLDER: &str = "becalm/placeholder";
/// On a pod template: the revision that restarted its pods although nothing in the manifest changed for them.
pub const RESTARTED: &str = "becalm/restarted";
/// On a workload with a floating tag: what is known of the images that its pods pulled.
pub const IMAGES: &str = "becalm/images";
/// On Helm's record of a pending revision. It changes every few seconds while the deploy is alive.
pub const HEARTBEAT: &str = "becalm/heartbeat";
/// On Helm's record of a revision, while a rollback has edited it.
pub const EDITED: &str = "becalm/edited";

/// The annotations among the above, which are no settings.
pub const ANNOTATIONS: [&str; 14] = [
    FILLED,
    CORRECTED,
    CONFIG_HASH,
    GENERATION,
    NAME,
    CHECKSUMS,
    OUTSIDE_HASH,
    LEFT,
    RETIRED,
    SKIPPED,
    PLACEHOLDER,
    RESTARTED,
    IMAGES,
    HEARTBEAT,
];

/// Stands where a value may neither move nor go.
pub const STEADY: &str = "steady";

/// Only read: with no state, the second release printed this and a hash for a checksum over a generated value.
const FIXED_CHECKSUM: &str = "steady-";

pub fn is_fixed_checksum(text: &str) -> bool {
    text.strip_prefix(FIXED_CHECKSUM).is_some_and(is_hash)
}

/// Whether the text has the form of the hashes that becalm writes.
pub fn is_hash(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub const HOOK: &str = "helm.sh/hook";
pub const HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const HELM_FILENAME: &str = "postrenderer.helm.sh/postrender-filename";
pub const CHART_LABELS: [&str; 2] = ["helm.sh/chart", "chart"];
pub const SKAFFOLD_RUN_ID: &str = "skaffold.dev/run-id";
pub const CLOUD_DEPLOY_RELEASE_ID: &str = "deploy.cloud.google.com/release-id";
pub const APP_VERSION: &str = "app.kubernetes.io/version";

/// The fields of `metadata` that the server fills in.
pub const SERVER_METADATA: [&str; 5] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "uid",
    "creationTimestamp",
];
