//! Which labels and annotations are *noise*: they differ between two deploys although nobody changed anything.
//!
//! `helm.sh/chart: shop-1.5.0` on a pod is noise when becalm asks whether the pod has changed. It is none in a plan,
//! which has to show every field that is written. So each row names the comparisons that pass over it.
//!
//! A stamp is noise in every comparison. Which keys are stamps is a setting, so callers ask `Settings::is_noise`.

use Comparison::{Fingerprint, FixedPlace, Hook, JobFingerprint, Plan, Render, RestartCause};

use crate::k8s::{deployment, job, marks};

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Does a rendered object differ from the deployed one, which went through the filter?
    Render,
    /// Is a hook the same as when it last ran?
    Hook,
    /// Which of an object's own labels and annotations does a plan show?
    Plan,
    /// Is a changed label or annotation of a pod template the cause of its restart, or only an effect?
    RestartCause,
    /// May a label keep its deployed value where Kubernetes refuses an update, as in a selector?
    FixedPlace,
    /// What is always left out of a pod template's hash? Hashes are stored, so no row may gain or lose these two.
    Fingerprint,
    JobFingerprint,
}

enum Keys {
    Labels(&'static [&'static str]),
    Annotations(&'static [&'static str]),
    Prefix(&'static str),
    /// Only outside a pod template. Pods may read such a label.
    OutsidePods(&'static str),
}

struct Row {
    keys: Keys,
    is_noise_in: &'static [Comparison],
}

const fn row(keys: Keys, is_noise_in: &'static [Comparison]) -> Row {
    Row { keys, is_noise_in }
}

#[rustfmt::skip]
const NOISE: [Row; 12] = [
    // Versions. A fingerprint leaves a chart label out only where no selector uses it.
    row(Keys::Labels(&marks::CHART_LABELS), &[Render, Hook, FixedPlace]),
    row(Keys::Labels(&[marks::APP_VERSION]), &[FixedPlace]),
    row(Keys::OutsidePods(marks::APP_VERSION), &[Render, Hook]),
    // becalm's own. A plan shows those that are settings, such as `becalm/restart`.
    row(Keys::Prefix("becalm/"), &[Render, Hook, RestartCause]),
    row(Keys::Annotations(&marks::ANNOTATIONS), &[Plan]),
    row(Keys::Annotations(&[marks::CONFIG_HASH, marks::RESTARTED]), &[Fingerprint, JobFingerprint]),
    row(Keys::Labels(&[marks::VERSION]), &[Fingerprint, JobFingerprint]),
    // What Kubernetes puts on a Job's pods, and becalm states in its place.
    row(Keys::Labels(&job::GENERATED_LABELS), &[Render, RestartCause, JobFingerprint]),
    row(Keys::Prefix("batch.kubernetes.io/"), &[Render]),
    // Notes of Helm, kubectl and the controllers.
    row(Keys::Annotations(&[marks::HELM_FILENAME]), &[Render, Hook, Plan]),
    row(Keys::Labels(&[marks::MANAGED_BY]), &[Plan]),
    row(Keys::Annotations(&[
        marks::RELEASE_NAME,
        marks::RELEASE_NAMESPACE,
        deployment::REVISION,
        "deprecated.daemonset.template.generation",
        "kubectl.kubernetes.io/last-applied-configuration",
    ]), &[Plan]),
];

/// Whose label or annotation it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Object,
    PodTemplate,
}

impl Comparison {
    fn rows(self) -> impl Iterator<Item = &'static Keys> {
        let own = NOISE
            .iter()
            .filter(move |row| row.is_noise_in.contains(&self));
        own.map(|row| &row.keys)
    }

    /// A chart may use a label's key for an annotation too, so this does not tell the two apart.
    pub fn passes_over(self, key: &str, holder: Holder) -> bool {
        self.rows().any(|keys| match keys {
            Keys::Labels(keys) | Keys::Annotations(keys) => keys.contains(&key),
            Keys::Prefix(prefix) => key.starts_with(prefix),
            Keys::OutsidePods(own) => *own == key && holder == Holder::Object,
        })
    }

    /// The keys that the table lists by name for `labels` or for `annotations`.
    pub fn listed(self, section: &str) -> impl Iterator<Item = &'static str> {
        let of_section = move |keys: &Keys| match (keys, section) {
            (Keys::Labels(keys), "labels") | (Keys::Annotations(keys), "annotations") => *keys,
            _ => &[],
        };
        self.rows().flat_map(of_section).copied()
    }
}
