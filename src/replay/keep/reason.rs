//! Why a generated value is kept or new, as `--explain` and `plan` say it.

use std::fmt::{self, Display};

use crate::replay::record::PinCause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    // The value is kept.
    Unchanged,
    CallMoved,
    ReadBack,
    ReplacedInCluster,
    /// By an answer that only a new revision stores.
    KeptOnRequest,
    /// By an answer that is stored already, or that cannot be.
    KeptOnRequestAgain,
    Reinstated,
    Pinned(PinCause),
    // The value is new.
    FirstUse,
    Withdrawn,
    OtherArguments,
    OtherOwner,
    Rotated,
    /// The plan's verdict on a kept value whose field changes with the guard's consent.
    Abandoned,
    Ignored,
    RestartsAlways,
    NamesWhatIsReplaced,
    Expiring,
    KeyUnknown,
    ObjectDeleted,
    ChartAsks,
    ObjectChanges,
    UnusableReplacement,
    Lost(Loss),
}

/// Why a deployed value could not be read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    NotFound,
    Ambiguous,
    DoesNotFit,
    Hidden,
}

impl Reason {
    pub fn keeps(&self) -> bool {
        matches!(
            self,
            Self::Unchanged
                | Self::CallMoved
                | Self::ReadBack
                | Self::ReplacedInCluster
                | Self::KeptOnRequest
                | Self::KeptOnRequestAgain
                | Self::Reinstated
                | Self::Pinned(_)
        )
    }

    /// Whether the user, the chart or the calendar asks for the new value. The guard accepts no other cause.
    pub fn is_a_cause(&self) -> bool {
        matches!(
            self,
            Self::Rotated
                | Self::Reinstated
                | Self::Ignored
                | Self::RestartsAlways
                | Self::NamesWhatIsReplaced
                | Self::Expiring
                | Self::KeyUnknown
                | Self::ObjectDeleted
                | Self::ChartAsks
        )
    }

    /// Whether the earlier value is not to come back with a rollback, as it may have leaked.
    pub fn retires_the_earlier(&self) -> bool {
        matches!(
            self,
            Self::Rotated | Self::ObjectDeleted | Self::ChartAsks | Self::UnusableReplacement
        )
    }

    /// Whether a deployed value is replaced in a way that the user may not expect.
    pub fn deserves_warning(&self) -> bool {
        matches!(
            self,
            Self::OtherArguments
                | Self::Reinstated
                | Self::OtherOwner
                | Self::Expiring
                | Self::KeyUnknown
                | Self::ObjectDeleted
                | Self::ChartAsks
                | Self::UnusableReplacement
                | Self::Lost(_)
        )
    }
}

impl Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unchanged => "it was deployed, and nothing asks for a new one",
            Self::CallMoved => "its call has moved in the chart, or has been edited",
            Self::KeptOnRequest | Self::KeptOnRequestAgain => "--keep-value asks for it",
            Self::Reinstated => "a rollback had brought back the value that this one replaced",
            Self::ReadBack => "it was read back from what is deployed",
            Self::ReplacedInCluster => "it is the one in the live Secret",
            Self::Pinned(PinCause::Unreadable) => {
                "the value behind it cannot be read back, and the chart computes the same for it"
            }
            Self::Pinned(PinCause::Order) => "only the order of `keys` or `values` differs",
            Self::Pinned(PinCause::Checksum) => "nothing real that the checksum covers has changed",
            Self::Pinned(PinCause::FormerStamp) => "it was deployed as a stamp, and the chart computes the same for it",
            Self::Pinned(PinCause::LineBreaks) => {
                "it differs only by line breaks that Helm 4 changed around a post-renderer"
            }
            Self::FirstUse => "no earlier value belongs here",
            Self::Withdrawn => "the earlier one had left the manifest, and does not come back",
            Self::OtherArguments => "the arguments of its call have changed",
            Self::OtherOwner => "the earlier value in that field may have been someone else's",
            Self::Rotated => "--rotate asks for it",
            Self::Abandoned => "--abandon accepts it",
            Self::Ignored => "an object with becalm/ignore uses it",
            Self::RestartsAlways => "it restarts pods that have becalm/restart: always, or a floating tag",
            Self::NamesWhatIsReplaced => "it names an object that has to be made anew",
            Self::Expiring => "under a third of the certificate's life is left",
            Self::KeyUnknown => "the certificate's key is needed now, and was never deployed",
            Self::ObjectDeleted => "the chart keeps it by `lookup`, and it was deleted from the cluster",
            Self::ChartAsks => "the chart keeps it by `lookup`, and now asks for a new one",
            Self::ObjectChanges => "an object that holds it changes or runs, or the chart decides something by it",
            Self::UnusableReplacement => {
                "someone replaced it in the live Secret, with something that its call could not make"
            }
            Self::Lost(Loss::NotFound) => "the deployed one cannot be found in that field",
            Self::Lost(Loss::Ambiguous) => "the deployed places disagree about it",
            Self::Lost(Loss::DoesNotFit) => "the deployed one is not what its call makes",
            Self::Lost(Loss::Hidden) => {
                "the value behind it cannot be read back, and something that uses that has changed"
            }
        })
    }
}
