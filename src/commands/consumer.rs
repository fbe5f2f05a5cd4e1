//! What will apply a render.

use super::argocd::Application;

pub enum Consumer {
    Unknown,
    ArgoCd(Application),
    Terraform,
}

impl Consumer {
    pub fn application(&self) -> Option<&Application> {
        match self {
            Self::ArgoCd(application) => Some(application),
            Self::Unknown | Self::Terraform => None,
        }
    }

    /// For a message that names becalm's flags, where the user has no command line.
    pub(super) fn how_to_answer(&self) -> Option<&'static str> {
        match self {
            Self::Unknown => None,
            Self::ArgoCd(_) => Some(
                "Under Argo CD, what follows `--abandon` or `--keep-value` goes into the array of the plugin's parameter of that name.",
            ),
            Self::Terraform => Some(
                "Under Terraform, what follows `--abandon` or `--keep-value` goes into the module's list `abandon` or `keep_value`.",
            ),
        }
    }
}
