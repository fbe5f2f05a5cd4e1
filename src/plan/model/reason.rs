//! The reasons that a plan gives, and their wording.

use std::fmt::{self, Display};

use super::diff::Place;
use crate::k8s::Id;

/// Why an object changes, restarts, runs, stays or goes. Any text in here has had its secrets masked.
#[derive(Clone, Debug, PartialEq)]
pub enum ChangeReason {
    // An object is created.
    NewVersionOf(Id),
    Missing,

    // A workload restarts, or a Job runs.
    ConfigKey {
        config: Id,
        key: String,
    },
    /// The config, as KIND/NAME.
    OutsideConfig(String),
    Field(Place),
    RerunRequested,
    FailedLastTime,
    BackToItsSpec,
    /// An image with a floating tag, beside a stamp.
    FloatingTag(String),
    /// The same, if `--resolve-images` cannot tell whether it has moved.
    ImageInDoubt(String),
    ImageMoved(String),
    /// A hook makes the pods' ServiceAccount anew.
    NewServiceAccount(Id),
    /// The pods name this object, and it changes.
    NamedObject(Id),
    /// The deploy undoes an edit to this config.
    ConfigPutBack(Id),
    /// The Job has this image, and pods restart that may pull a new one.
    SharesImage(String),
    /// The Job is a placeholder.
    NotRunOnRollback,

    // A Job is in the way.
    RunningJobAwaited,
    RunningJobStopped,
    RunningJobFinishes,
    AwaitsKeptJob(Id),

    // An object leaves the manifest.
    ReplacedBy(Id),
    StaysUntilPruned,
    ServesUntilReplaced,
    StaysWhileInUse,
    Pruned(PruneReason),
    KeptFor(Id),
    KeptForItsData,
    /// The name of the release that has taken it over.
    TakenOverBy(String),
    HookIsMadeAnew,
    LeftByFailure,
    MovedToCrdsFolder,
    /// A PVC goes because this StatefulSet is deleted or scaled down.
    RetentionPolicyOf(Id),

    // A CRD comes from the chart's `crds/`.
    FromCrdsFolder,

    // An update cannot go through as it is.
    BeingDeleted,
    NotOwned,
    /// What the server objects to.
    Rejected(String),
    /// What the user can do about that.
    Help(String),
    ClaimGrows(Id),
    /// Why the dry run tells nothing.
    Unchecked(String),
    /// The same where the user lacks the right to it.
    Forbidden(String),
}

impl Display for ChangeReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NewVersionOf(old) => write!(out, "a new version of {old}"),
            Self::Missing => write!(out, "it is missing from the cluster"),
            Self::ConfigKey { config, key } => write!(out, "{config}: key {key}"),
            Self::OutsideConfig(config) => write!(out, "{config}: changed outside the release"),
            Self::Field(place) => write!(out, "{place}"),
            Self::RerunRequested => write!(out, "--rerun asks for it"),
            Self::FailedLastTime => write!(out, "it failed last time"),
            Self::BackToItsSpec => write!(out, "the release goes back to its spec"),
            Self::FloatingTag(image) => write!(
                out,
                "the chart restarts it on every deploy, which pulls the latest {image}"
            ),
            Self::ImageInDoubt(image) => write!(
                out,
                "it is not known whether the latest {image} is the one that its pods pulled"
            ),
            Self::ImageMoved(image) => write!(out, "the digest of {image} has moved"),
            Self::NewServiceAccount(account) => write!(
                out,
                "a hook recreates {account}, which makes its pods' tokens invalid"
            ),
            Self::NamedObject(object) => write!(out, "its pods name {object}, which changes"),
            Self::ConfigPutBack(config) => {
                write!(out, "{config} was changed in the cluster, and is put back")
            }
            Self::SharesImage(image) => write!(out, "pods restart that may pull a new {image}"),
            Self::NotRunOnRollback => write!(
                out,
                "it is created with nothing to run (becalm/rollback: skip)"
            ),
            Self::RunningJobAwaited => write!(
                out,
                "it is running, and the deploy waits for it to end (becalm/rollout: wait)"
            ),
            Self::RunningJobStopped => write!(
                out,
                "it is running, and is stopped first (becalm/rollout: immediate)"
            ),
            Self::RunningJobFinishes => write!(
                out,
                "it is running, finishes beside the new one, and is pruned afterwards (becalm/rollout: gradual)"
            ),
            Self::AwaitsKeptJob(job) => write!(
                out,
                "it waits for {job} to end, which is running and is kept"
            ),
            Self::ReplacedBy(successor) => write!(out, "replaced by {successor}"),
            Self::StaysUntilPruned => write!(out, "it stays until it is pruned"),
            Self::ServesUntilReplaced => {
                write!(out, "it serves until the new version is available")
            }
            Self::StaysWhileInUse => write!(out, "it stays while pods use it"),
            Self::Pruned(reason) => write!(out, "pruned: {reason}"),
            Self::KeptFor(user) => write!(
                out,
                "it leaves the release, and is kept since {user} uses it"
            ),
            Self::KeptForItsData => write!(out, "it leaves the release, and is kept with its data"),
            Self::TakenOverBy(release) => write!(
                out,
                "it leaves the release, and stays since it now belongs to {release}"
            ),
            Self::HookIsMadeAnew => {
                write!(out, "it is a hook, which Helm deletes and creates again")
            }
            Self::LeftByFailure => write!(out, "a failed upgrade left it behind"),
            Self::MovedToCrdsFolder => write!(
                out,
                "it leaves the release, and is kept since it is now in the chart's crds/"
            ),
            Self::RetentionPolicyOf(set) => write!(
                out,
                "the persistentVolumeClaimRetentionPolicy of {set} says Delete"
            ),
            Self::FromCrdsFolder => write!(out, "it is in the chart's crds/"),
            Self::BeingDeleted => write!(out, "it is being deleted"),
            Self::NotOwned => write!(out, "it exists and is not this release's"),
            Self::Rejected(cause) => write!(out, "{cause}"),
            Self::Help(way_out) => write!(out, "help: {way_out}"),
            Self::ClaimGrows(claim) => write!(out, "{claim} grows"),
            Self::Unchecked(doubt) | Self::Forbidden(doubt) => write!(out, "unchecked: {doubt}"),
        }
    }
}

/// Why becalm deletes an object that no manifest has any more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PruneReason {
    OldDeployment,
    RunningJob,
    FinishedJob,
    UnusedConfig,
    Uninstalled,
    VariantCleaned,
    LeftItsVariant,
}

impl Display for PruneReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::OldDeployment => "an old version",
            Self::RunningJob => "a running Job of an older generation",
            Self::FinishedJob => "a finished Job of an older generation",
            Self::UnusedConfig => "an old version that no pod uses",
            Self::Uninstalled => "left from the release",
            Self::VariantCleaned => "part of a variant",
            Self::LeftItsVariant => "no longer wanted",
        })
    }
}

/// Why a field that is no generated value stays as it is deployed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeldReason {
    Selector,
    ClaimTemplate,
    LeftToController,
    JobExpired,
    ClaimHasGrown,
    CannotGoBack,
}

impl Display for HeldReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Selector => "a selector depends on this label",
            Self::ClaimTemplate => "a volume claim template cannot change",
            Self::LeftToController => "another controller manages it",
            Self::ClaimHasGrown => "a claim cannot shrink",
            Self::CannotGoBack => "a rollback cannot take it back",
            Self::JobExpired => "it has not changed since its TTL removed it",
        })
    }
}
