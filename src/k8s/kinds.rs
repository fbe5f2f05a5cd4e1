//! Where to teach becalm a kind: the tables below, and a few in other files.
//!
//! Most kinds need no row. Any object with a `template` that holds `spec.containers` counts as a workload, and the API
//! server itself is asked whether an update is allowed.
//!
//! | If the kind | add it to |
//! |---|---|
//! | needs code of its own in a rule or in the plan | [`Kind`] and `KINDS` |
//! | has fields that cannot be updated | [`IMMUTABLE_SPEC_FIELDS`] |
//! | holds data | [`NEVER_DELETED`] |
//! | must outlast its manifest while others need it | [`KEPT_WHILE_IN_USE`] |
//! | has a pod template but does not restart its pods | [`KEEP_RUNNING_PODS`] |
//! | sets another object's replicas | [`AUTOSCALERS`] |
//! | has a field that the server or an injector fills in | [`FILLED_IN`] |
//! | has a short name in kubectl | `SHORT_NAMES` |
//! | has an update strategy whose type rules out other fields | [`STRATEGIES`] |
//! | need not be searched by `variant clean` | [`NEVER_IN_VARIANTS`] |
//! | gets a new name for each version | [`WITH_GENERATIONS`] |
//! | is copied for a baseline or a canary | [`IN_VARIANTS`] |
//! | names a ConfigMap or a Secret in a new field | `REFERENCES` in `by_kind/config.rs` |
//! | keeps volume claim templates in a new field | `CLAIM_FIELDS` in `by_kind/pod.rs` |
//! | is a workload that Helm waits for | `AWAITED` in `by_kind/readiness.rs` |
//! | is to be named after its content | `VERSIONED_KINDS` in `filter/references/kinds.rs`, and `is_versioned` in `filter/index/object_info.rs` |

/// The kinds that rules treat in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Secret,
    Job,
    CronJob,
    Deployment,
    StatefulSet,
    Other,
}

/// Each with its API group and its name.
const KINDS: [(Kind, &str, &str); 6] = [
    (Kind::ConfigMap, "", "ConfigMap"),
    (Kind::Secret, "", "Secret"),
    (Kind::Job, "batch", "Job"),
    (Kind::CronJob, "batch", "CronJob"),
    (Kind::Deployment, "apps", "Deployment"),
    (Kind::StatefulSet, "apps", "StatefulSet"),
];

impl Kind {
    pub(super) fn of(group: &str, name: &str) -> Self {
        KINDS
            .iter()
            .find(|row| (row.1, row.2) == (group, name))
            .map_or(Self::Other, |row| row.0)
    }

    /// As manifests spell it; empty for `Other`.
    pub fn name(self) -> &'static str {
        KINDS
            .iter()
            .find(|row| row.0 == self)
            .map_or("", |row| row.2)
    }

    pub fn is_config(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret)
    }
}

/// By kind, the fields of the spec that the API server refuses to update.
pub const IMMUTABLE_SPEC_FIELDS: [(&str, &[&str]); 6] = [
    (
        "Job",
        &["template", "selector", "completions", "completionMode"],
    ),
    ("Deployment", &["selector"]),
    ("DaemonSet", &["selector"]),
    ("ReplicaSet", &["selector"]),
    (
        "StatefulSet",
        &[
            "selector",
            "volumeClaimTemplates",
            "serviceName",
            "podManagementPolicy",
        ],
    ),
    (
        "Service",
        &[
            "clusterIP",
            "clusterIPs",
            "loadBalancerClass",
            "healthCheckNodePort",
        ],
    ),
];

/// The kinds that becalm never deletes, as API version and kind. Deleting one loses data, or everything in it.
pub const NEVER_DELETED: [(&str, &str); 4] = [
    ("v1", "PersistentVolumeClaim"),
    ("v1", "PersistentVolume"),
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
];

/// The kinds that stay in the cluster when they leave a manifest that still needs them.
pub const KEPT_WHILE_IN_USE: [&str; 6] = [
    "PersistentVolumeClaim",
    "Secret",
    "ConfigMap",
    "ServiceAccount",
    "Namespace",
    "CustomResourceDefinition",
];

/// What the name of a field may call a kind, beside the kind's own name.
pub const OTHER_WORDS: [(&str, &str); 3] = [
    ("PersistentVolumeClaim", "claim"),
    ("PersistentVolumeClaim", "pvc"),
    ("Secret", "certificate"),
];

/// The API groups of Kubernetes itself that have a dot in their name, without their `.k8s.io`. Add-ons use that
/// suffix too. Helm has no schema for `apiregistration`.
pub const OWN_GROUPS: [&str; 13] = [
    "admissionregistration",
    "apiextensions",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// The workloads that leave their running pods alone when the pod template changes. Any other restarts them.
pub const KEEP_RUNNING_PODS: [&str; 6] = [
    "Job",
    "CronJob",
    "ScaledJob",
    "ReplicaSet",
    "ReplicationController",
    "PodTemplate",
];

/// The kinds that set the replicas of the workload in their `spec.scaleTargetRef`.
pub const AUTOSCALERS: [&str; 2] = ["HorizontalPodAutoscaler", "ScaledObject"];

/// The kinds of which an older generation can outlast an upgrade, and is pruned later. As API version and kind.
pub const WITH_GENERATIONS: [(&str, &str); 4] = [
    ("batch/v1", "Job"),
    ("apps/v1", "Deployment"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
];

/// What kubectl calls a kind, beside its name and its plural.
const SHORT_NAMES: [(&str, &str); 5] = [
    ("statefulset", "sts"),
    ("deployment", "deploy"),
    ("daemonset", "ds"),
    ("service", "svc"),
    ("configmap", "cm"),
];

/// Whether kubectl takes the word for this kind.
pub fn is_called(kind: &str, word: &str) -> bool {
    let (kind, word) = (kind.to_lowercase(), word.to_lowercase());
    word == kind || word.strip_suffix('s') == Some(&kind) || SHORT_NAMES.contains(&(&kind, &word))
}

/// The kinds that a variant is made of, as API version and kind, and the longest name that each is given.
pub const IN_VARIANTS: [(&str, &str, usize); 4] = [
    ("apps/v1", "Deployment", 63),
    ("v1", "Service", 63),
    ("v1", "ConfigMap", 253),
    ("v1", "Secret", 253),
];

/// By group, the kinds that `becalm variant clean` does not search: they record or mirror other objects, or make up the cluster itself.
pub const NEVER_IN_VARIANTS: [(&str, &[&str]); 12] = [
    (
        "",
        &[
            "Endpoints",
            "Event",
            "Namespace",
            "Node",
            "PersistentVolume",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &["ControllerRevision"]),
    ("certificates.k8s.io", &["CertificateSigningRequest"]),
    ("discovery.k8s.io", &["EndpointSlice"]),
    ("events.k8s.io", &["Event"]),
    (
        "flowcontrol.apiserver.k8s.io",
        &["FlowSchema", "PriorityLevelConfiguration"],
    ),
    (
        "networking.k8s.io",
        &["IPAddress", "IngressClass", "ServiceCIDR"],
    ),
    ("node.k8s.io", &["RuntimeClass"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceSlice"]),
    (
        "storage.k8s.io",
        &[
            "CSIDriver",
            "CSINode",
            "CSIStorageCapacity",
            "StorageClass",
            "VolumeAttachment",
            "VolumeAttributesClass",
        ],
    ),
];

/// By kind, the fields that the server or a controller fills in where a chart leaves them empty.
pub const FILLED_IN: [(&str, &str); 9] = [
    (
        "MutatingWebhookConfiguration",
        "webhooks[*].clientConfig.caBundle",
    ),
    (
        "ValidatingWebhookConfiguration",
        "webhooks[*].clientConfig.caBundle",
    ),
    (
        "CustomResourceDefinition",
        "spec.conversion.webhook.clientConfig.caBundle",
    ),
    ("APIService", "spec.caBundle"),
    ("PersistentVolumeClaim", "spec.volumeName"),
    ("PersistentVolumeClaim", "spec.storageClassName"),
    ("PersistentVolumeClaim", "metadata.finalizers"),
    ("PersistentVolume", "spec.claimRef"),
    ("PersistentVolume", "metadata.finalizers"),
];

/// Kubernetes' own kinds whose controller makes pods from the template as it stands, each with the kind that owns those.
pub const POD_MAKERS: [(&str, &str, &str); 7] = [
    ("Deployment", "apps/v1", "ReplicaSet"),
    ("ReplicaSet", "apps/v1", "ReplicaSet"),
    ("StatefulSet", "apps/v1", "StatefulSet"),
    ("DaemonSet", "apps/v1", "DaemonSet"),
    ("ReplicationController", "v1", "ReplicationController"),
    ("Job", "batch/v1", "Job"),
    ("CronJob", "batch/v1", "Job"),
];

/// By kind, the field of the spec that holds a strategy. Its `rollingUpdate` has defaults, which no other type allows.
pub const STRATEGIES: [(&str, &str); 2] = [
    ("Deployment", "strategy"),
    ("StatefulSet", "updateStrategy"),
];

/// The kinds that decide what else the API server admits.
pub const ADMISSION: [&str; 6] = [
    "Namespace",
    "LimitRange",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];

/// The order in which Helm sends objects. Other kinds follow, by name.
pub const INSTALL_ORDER: [&str; 38] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];
