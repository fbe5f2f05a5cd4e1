//! The kinds that can be versioned, as kubectl and RBAC rules spell them.

use crate::k8s::Kind;

pub struct KindNames {
    pub kind: Kind,
    pub singular: &'static str,
    pub plural: &'static str,
    short: &'static str,
    pub group: &'static str,
}

pub const VERSIONED_KINDS: [KindNames; 4] = [
    KindNames {
        kind: Kind::Job,
        singular: "job",
        plural: "jobs",
        short: "job",
        group: "batch",
    },
    KindNames {
        kind: Kind::Deployment,
        singular: "deployment",
        plural: "deployments",
        short: "deploy",
        group: "apps",
    },
    KindNames {
        kind: Kind::ConfigMap,
        singular: "configmap",
        plural: "configmaps",
        short: "cm",
        group: "",
    },
    KindNames {
        kind: Kind::Secret,
        singular: "secret",
        plural: "secrets",
        short: "secret",
        group: "",
    },
];

impl KindNames {
    /// Whether kubectl would take the word for this kind: `job`, `Jobs`, `jobs.batch` or `job.v1.batch`.
    pub fn matches(&self, word: &str) -> bool {
        let (noun, group) = word.split_once('.').unwrap_or((word, self.group));
        [self.singular, self.plural, self.short]
            .iter()
            .any(|form| noun.eq_ignore_ascii_case(form))
            && group.ends_with(self.group)
    }
}
