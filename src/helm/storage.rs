//! How Helm stores a revision: in a Secret or a ConfigMap, as JSON in gzip in base64.
//!
//! The object is called the revision's *record* here, and the JSON in it the *release*, as in Helm's source.

use std::fmt::{self, Display};
use std::io;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::diagnostic::{Context, Result};
use crate::k8s::{Kind, Object, config};
use crate::yaml::path::Path;

/// A Secret holds 1 MiB. Near that a record is compressed as Helm does it, and otherwise several times as fast.
const ROOMY_BYTES: usize = 900 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RevisionStatus {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[default]
    Unknown,
}

const STATUSES: [(RevisionStatus, &str); 8] = [
    (RevisionStatus::Deployed, "deployed"),
    (RevisionStatus::Superseded, "superseded"),
    (RevisionStatus::Failed, "failed"),
    (RevisionStatus::PendingInstall, "pending-install"),
    (RevisionStatus::PendingUpgrade, "pending-upgrade"),
    (RevisionStatus::PendingRollback, "pending-rollback"),
    (RevisionStatus::Uninstalling, "uninstalling"),
    (RevisionStatus::Uninstalled, "uninstalled"),
];

impl RevisionStatus {
    pub fn parse(word: &str) -> Self {
        let row = STATUSES.iter().find(|(_, known)| *known == word);
        row.map_or(Self::Unknown, |(status, _)| *status)
    }

    /// From the record's label, which needs no unpacking.
    pub fn of_record(record: &Value) -> Self {
        Self::parse(record.label("status").unwrap_or_default())
    }

    pub fn has_succeeded(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }

    /// Whether an install, upgrade or rollback has begun and not ended.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback
        )
    }

    /// The same, or an uninstall.
    pub fn is_in_progress(self) -> bool {
        self.is_pending() || self == Self::Uninstalling
    }
}

impl Display for RevisionStatus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = STATUSES.iter().find(|(status, _)| status == self);
        out.write_str(row.map_or("unknown", |(_, word)| word))
    }
}

/// The kind of object that Helm keeps a revision in. `None` under the SQL driver.
pub fn kind() -> Option<&'static str> {
    match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
        "" | "secret" | "secrets" => Some("Secret"),
        "configmap" | "configmaps" => Some("ConfigMap"),
        _ => None,
    }
}

/// Enough of a revision's record to ask the cluster for it. `None` under the SQL driver.
pub fn identity(release_name: &str, revision: u64) -> Option<Value> {
    let name = format!("sh.helm.release.v1.{release_name}.v{revision}");
    Some(json!({"apiVersion": "v1", "kind": kind()?, "metadata": {"name": name}}))
}

/// The label selector for every record of a release.
pub fn selector(release_name: &str) -> String {
    format!("owner=helm,name={release_name}")
}

/// The release in a record.
pub fn unpack(record: &Value) -> Result<Value> {
    let attempt = format!("cannot read {}", record.id());
    let text = config::content(record)
        .remove("release")
        .unwrap_or_default();
    let packed = BASE64_STANDARD.decode(text).context(&attempt)?;
    let json = io::read_to_string(GzDecoder::new(&packed[..])).context(&attempt)?;
    serde_json::from_str(&json).context(&attempt)
}

/// Puts the release into the record, with the label for its status.
pub fn pack(record: &mut Value, release: &Value) {
    let json = release.to_string();
    let pack = |level| {
        let mut packed = Vec::new();
        // Neither side of this copy can fail.
        let _ = io::copy(&mut GzEncoder::new(json.as_bytes(), level), &mut packed);
        BASE64_STANDARD.encode(packed)
    };
    let mut text = pack(Compression::fast());
    if text.len() > ROOMY_BYTES {
        text = pack(Compression::best());
    }
    if record.known_kind() == Kind::Secret {
        text = config::encode(&text);
    }
    Path::keys(["data", "release"]).set(record, text.into());
    record.set_label("status", release["info"].text("status"));
}
