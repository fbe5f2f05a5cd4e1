//! The keys of labels and annotations that only record that a render happened.
//!
//! A key added here changes the pod templates that carry it, which restarts their pods. So the lists are closed,
//! and users extend them in `becalm.yaml`.
//!
//! The filter has only the key to go by. The helper also knows where a value came from, so for it
//! `release-date: {{ .Values.released }}` is data, and `release-date: {{ now }}` is a stamp.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::k8s::{Object, marks, pod};
use crate::yaml::path::entries;

/// A deploy tool puts these on every pod.
const KEYS_OF_TOOLS: [&str; 2] = [marks::SKAFFOLD_RUN_ID, marks::CLOUD_DEPLOY_RELEASE_ID];

/// Stamps under exactly these keys.
const KEYS: [&str; 3] = [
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
    /// Under the helper, only these of the built-in keys count.
    #[serde(skip)]
    drawn: Option<BTreeSet<String>>,
}

impl Stamps {
    /// For a render in which draws made the values of these keys.
    pub fn narrow_to(&mut self, drawn: BTreeSet<String>) {
        self.drawn = Some(drawn);
    }

    pub fn contains(&self, key: &str) -> bool {
        self.includes(key, self.drawn.as_ref().is_none_or(|it| it.contains(key)))
    }

    /// Whether the filter would take the key for a stamp, whatever made its value.
    pub fn is_known(&self, key: &str) -> bool {
        self.includes(key, true)
    }

    fn includes(&self, key: &str, is_drawn: bool) -> bool {
        let listed = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| WildMatch::new(pattern).matches(key))
        };
        !key.starts_with("becalm/")
            && (is_drawn && is_built_in(key) || KEYS_OF_TOOLS.contains(&key) || listed(&self.add))
            && !listed(&self.remove)
    }

    /// The values of the stamps in a workload's pod templates, but for those that a deploy tool adds to every pod.
    pub fn of_chart<'w>(&self, workload: &'w Value) -> Vec<&'w Value> {
        let mut values = Vec::new();
        for template in pod::templates(workload) {
            let metadata = template.get(workload).metadata();
            for (key, value) in
                entries(&metadata["labels"]).chain(entries(&metadata["annotations"]))
            {
                if self.contains(key) && !KEYS_OF_TOOLS.contains(&key.as_str()) {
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
