//! The fields that a plan folds away, since they only follow from another change.

use serde::Serialize;

use crate::k8s::compare::{Comparison, Holder};
use crate::k8s::marks;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Noise {
    /// `helm.sh/chart: shop-1.5.0`.
    Version,
    /// `checksum/config: 9f86...`.
    Checksum,
    /// One of becalm's own labels and annotations, or a stamp.
    Mark,
    /// The suffix of a versioned name, as in `job/migrate-3c4d`.
    Name,
}

impl Noise {
    /// For a label or an annotation that its key alone gives away.
    pub fn of_key(key: &str) -> Option<Self> {
        let is_mark = if key.starts_with("becalm/") {
            // Not a setting, such as `becalm/restart`.
            marks::ANNOTATIONS.contains(&key) || key == marks::VERSION
        } else {
            Comparison::RestartCause.passes_over(key, Holder::PodTemplate)
        };
        if is_mark {
            Some(Self::Mark)
        } else if marks::CHART_LABELS.contains(&key) || key == marks::APP_VERSION {
            Some(Self::Version)
        } else if key.starts_with("checksum/") {
            Some(Self::Checksum)
        } else {
            None
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Version => "version labels",
            Self::Checksum => "checksums",
            Self::Mark => "becalm marks",
            Self::Name => "references to a new version",
        }
    }
}
