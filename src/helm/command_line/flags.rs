//! Helm's flags, and the values that a switch takes.

/// Flags that take the next word as their value. Any other flag has a value only after `=`.
pub(super) const VALUED: [&str; 54] = [
    "api-versions",
    "backend",
    "backend-args",
    "burst-limit",
    "ca-file",
    "cascade",
    "cert-file",
    "color",
    "colour",
    "content-cache",
    "description",
    "history-max",
    "key-file",
    "keyring",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-context",
    "kube-tls-server-name",
    "kube-token",
    "kube-version",
    "kubeconfig",
    "labels",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "name-template",
    "namespace",
    "output",
    "output-dir",
    "password",
    "post-renderer",
    "post-renderer-args",
    "qps",
    "registry-config",
    "repo",
    "repository-cache",
    "repository-config",
    "revision",
    "set",
    "set-file",
    "set-json",
    "set-literal",
    "set-string",
    "show-only",
    "stderrthreshold",
    "template",
    "timeout",
    "username",
    "v",
    "values",
    "version",
    "vmodule",
];

/// Flags that take a value only after `=`.
pub(super) const SWITCHES: [&str; 43] = [
    "atomic",
    "cleanup-on-fail",
    "create-namespace",
    "debug",
    "dependency-update",
    "devel",
    "disable-openapi-validation",
    "dry-run",
    "enable-dns",
    "force",
    "force-conflicts",
    "force-replace",
    "generate-name",
    "help",
    "hide-notes",
    "hide-secret",
    "ignore-not-found",
    "include-crds",
    "insecure-skip-tls-verify",
    "install",
    "is-upgrade",
    "keep-history",
    "kube-insecure-skip-tls-verify",
    "no-hooks",
    "pass-credentials",
    "plain-http",
    "recreate-pods",
    "release-name",
    "render-subchart-notes",
    "replace",
    "reset-then-reuse-values",
    "reset-values",
    "reuse-values",
    "rollback-on-failure",
    "server-side",
    "skip-crds",
    "skip-schema-validation",
    "skip-tests",
    "take-ownership",
    "validate",
    "verify",
    "wait",
    "wait-for-jobs",
];

pub(super) const SHORT: [(char, &str); 11] = [
    ('a', "api-versions"),
    ('b', "backend"),
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
    ('s', "show-only"),
    ('v', "v"),
];

/// Flags that say which cluster and namespace to work on, and as whom.
pub(super) const CONNECTION: [&str; 12] = [
    "namespace",
    "kubeconfig",
    "kube-context",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-insecure-skip-tls-verify",
    "kube-tls-server-name",
    "kube-token",
    "burst-limit",
    "qps",
];

/// A plugin that runs the rest of the command line as Helm.
pub(super) const WRAPPER: &str = "secrets";

/// Switches of that plugin, which take the next word if it is `true` or `false`.
pub(super) const WRAPPER_SWITCHES: [&str; 4] = [
    "decrypt-secrets-in-tmp-dir",
    "evaluate-templates",
    "evaluate-templates-decode-secrets",
    "ignore-missing-values",
];

/// What a switch takes besides true and false. Helm 3 reads an empty `--dry-run=` as `none`.
pub(super) fn modes(switch: &str) -> &'static [&'static str] {
    match switch {
        "dry-run" => &["client", "server", "none", ""],
        "server-side" => &["auto"],
        "wait" => &["watcher", "legacy", "hookOnly"],
        _ => &[],
    }
}

/// As Go's `strconv.ParseBool`, with which Helm reads a switch.
pub(super) fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// The value of one of becalm's own switches: what Helm takes, and the other usual words, in any case.
pub fn switch_value(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "y" | "yes" | "on" => Some(true),
        "n" | "no" | "off" | "" => Some(false),
        other => go_bool(other),
    }
}
