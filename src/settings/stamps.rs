//! The keys of labels and annotations that only record that a render happened.
//!
//! A key added here changes the pod templates that carry it, which restarts their pods. So the lists are closed,
//! and users extend them in `becalm.yaml`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::k8s::{Object, marks, pod};
use crate::yaml::path::entries;

/// Stamps under exactly these keys.
const KEYS: [&str; 5] = [
    marks::SKAFFOLD_RUN_ID,
    marks::CLOUD_DEPLOY_RELEASE_ID,
    "helm.sh/created",
    "helm.sh/revision",
    "helm.sh/release-revision",
];

/// Stamps under any prefix, in any case, and with any `-`, `_` or `.` between the words.
const NAMES: [&str; 50] = [
    "rollme",
    "timestamp",
    "date",
    "datetime",
    "deployedat",
    "deployedon",
    "deployeddate",
    "deployedtime",
    "deployedtimestamp",
    "deploydate",
    "deploydatetime",
    "deploytime",
    "deploytimestamp",
    "deploymentdate",
    "deploymenttime",
    "deploymenttimestamp",
    "lastdeploy",
    "lastdeployed",
    "lastdeployedat",
    "lastdeployeddate",
    "lastdeployedtime",
    "lastdeployedtimestamp",
    "lastdeploydate",
    "lastdeploytime",
    "lastdeploytimestamp",
    "lastdeployment",
    "lastdeploymentdate",
    "lastdeploymenttime",
    "lastdeploymenttimestamp",
    "redeploy",
    "redeployedat",
    "forceredeploy",
    "redeploytimestamp",
    "forcerestart",
    "forcerollout",
    "rollouttimestamp",
    "releasedate",
    "releasetime",
    "releasetimestamp",
    "helmtimestamp",
    "random",
    "randomannotation",
    "randomstring",
    "releaserevision",
    "helmrevision",
    "helmreleaserevision",
    "passwordlastupdate",
    "passwordlastupdated",
    "passwordslastupdate",
    "lastpasswordupdate",
];

/// Prefixes under which a chart keeps its own checksums. `checksum/date` is the hash of a file called `date`.
const CHECKSUM_PREFIXES: [&str; 3] = ["checksum", "hash", "sha256"];

/// Changes to the built-in stamp keys. A key may hold `*` and `?`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Stamps {
    /// Further label and annotation keys to treat as stamps.
    add: Vec<String>,
    /// Built-in keys to leave as rendered.
    remove: Vec<String>,
}

impl Stamps {
    pub fn contains(&self, key: &str) -> bool {
        let listed = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| WildMatch::new(pattern).matches(key))
        };
        !key.starts_with("becalm/")
            && (is_built_in(key) || listed(&self.add))
            && !listed(&self.remove)
    }

    /// The values of the stamps in a workload's pod templates, but for those that a deploy tool adds to every pod.
    pub fn of_chart<'w>(&self, workload: &'w Value) -> Vec<&'w Value> {
        let of_tools = [marks::SKAFFOLD_RUN_ID, marks::CLOUD_DEPLOY_RELEASE_ID];
        let mut values = Vec::new();
        for template in pod::templates(workload) {
            let metadata = template.get(workload).metadata();
            for (key, value) in
                entries(&metadata["labels"]).chain(entries(&metadata["annotations"]))
            {
                if self.contains(key) && !of_tools.contains(&key.as_str()) {
                    values.push(value);
                }
            }
        }
        values
    }
}

fn is_built_in(key: &str) -> bool {
    let (prefix, name) = key.rsplit_once('/').unwrap_or(("", key));
    let letters = || {
        name.bytes()
            .filter(|byte| !matches!(byte, b'-' | b'_' | b'.'))
            .map(|byte| byte.to_ascii_lowercase())
    };
    let length = letters().count();
    let named = NAMES
        .iter()
        .any(|known| known.len() == length && known.bytes().eq(letters()));
    let is_checksum = || CHECKSUM_PREFIXES.iter().any(|word| prefix.contains(word));
    KEYS.contains(&key) || (named && !is_checksum())
}
