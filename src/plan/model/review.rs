//! The digest of a plan, with which `--expect` deploys only what was reviewed.
//!
//! It covers the revision that the plan started from, the render without its new values, what happens to each
//! object, and which hooks run. It leaves out the waits, since a Job may well end during the review.

use super::change::{Action, Change, Decisions};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::{Canonical, Digest, HashKey, ReleaseKey};
use crate::release::{Baseline, Release, key};
use crate::settings::{ExpectedReport, Requests};

/// A digest of another version matches no plan.
const VERSION: &str = "plan 1";
/// With 128 bits, nobody can make two plans that share a digest.
const DIGITS: usize = 32;

pub struct Review {
    pub digest: String,
    /// Of the starting revision and the render alone. It stays the same when CRDs are applied.
    pub basis: Digest,
}

impl Review {
    pub fn new(render: Digest, baseline: &Baseline, key: &HashKey, decisions: &Decisions) -> Self {
        let Baseline {
            release, history, ..
        } = baseline;
        let mut form = Canonical::default();
        form.text(VERSION)
            .text(&release.name)
            .text(&release.namespace);
        for revision in &history.0 {
            // A reader of the plan does not know these, and so cannot test guesses at a secret.
            form.text(&revision.uid).text(&revision.installation);
            form.text(&revision.number.to_string());
            if let Some(stored) = key::stored_in(revision).and_then(ReleaseKey::to_text) {
                form.text(&stored);
            }
        }
        let basis = form.digest(&render).finish();

        let Decisions { changes, hooks, .. } = decisions;
        let mut form = Canonical::default();
        form.digest(&basis).text(&changes.len().to_string());
        form.set(changes.iter().map(of_change));
        // A hook's name may hold a new value too.
        for hook in hooks {
            form.text(&hook.id.kind);
            for event in &hook.events {
                form.text(&event.to_string());
            }
        }
        let digest = form.finish().keyed(key);
        Self {
            digest: hex::encode(&digest.as_bytes()[..DIGITS / 2]),
            basis,
        }
    }
}

/// Which plan a deploy may carry out.
#[derive(Clone, Copy)]
pub struct Expectation<'a> {
    /// `None` without `--expect`.
    digests: Option<&'a [String]>,
    report: Option<&'a ExpectedReport>,
    /// It counts in place of the digests once the reviewed plan has been confirmed, and its CRDs applied.
    basis: Option<Digest>,
}

impl<'a> Expectation<'a> {
    /// Refuses what cannot be a digest, such as the empty text that a failed step of a pipeline leaves.
    pub fn of(requests: &'a Requests) -> Result<Self> {
        let expectation = Self {
            digests: requests.expect.as_deref(),
            report: requests.expected_report.as_ref(),
            basis: None,
        };
        let Some(digests) = expectation.digests else {
            return Ok(expectation);
        };
        let is_digest =
            |text: &String| text.len() == DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit());
        if !digests.is_empty() && digests.iter().all(is_digest) {
            return Ok(expectation);
        }
        Err(Diagnostic::new(format!(
            "--expect takes a digest of {DIGITS} hexadecimal digits, or a report whose name ends in .json"
        ))
        .nothing_changed()
        .hint("`becalm plan` prints the digest, and `becalm --report plans.json exec` writes a report"))
    }

    pub fn with_basis(self, basis: Digest) -> Self {
        Self {
            basis: Some(basis),
            ..self
        }
    }

    pub fn allows(self, digest: Option<&str>) -> bool {
        self.digests
            .is_none_or(|digests| digests.iter().any(|it| Some(&**it) == digest))
    }

    pub fn check(self, release: &Release, review: Option<&Review>) -> Result<()> {
        let is_met = match self.basis {
            Some(basis) => review.is_some_and(|it| it.basis == basis),
            None => self.allows(review.map(|it| it.digest.as_str())),
        };
        if is_met {
            return Ok(());
        }
        let error = Diagnostic::new("the plan is not the one that --expect names");
        let Some(report) = self.report else {
            return Err(error
                .detail("The release, the cluster, the chart or the values have changed. No object of the release was changed.")
                .hint("review the plan above, and pass its digest"));
        };
        let (name, file) = (&release.name, &report.file_name);
        let cause = if report
            .releases
            .contains(&format!("{}/{name}", release.namespace))
        {
            format!("The plan of release {name} differs from the one in {file}.")
        } else {
            format!("Release {name} is not in {file}.")
        };
        Err(error
            .detail(format!("{cause} No object of the release was changed."))
            .hint("make and review the report again, and give the review and the deploy the same becalm options"))
    }
}

fn of_change(change: &Change) -> Digest {
    let mut form = Canonical::default();
    form.text(&change.id.kind).text(&change.id.namespace);
    // A new name may hold a new value, or a hash of one. The render covers the rest of it.
    if change.action != Action::Create {
        form.text(&change.id.name);
    }
    form.bytes(&[
        change.action as u8,
        change.restarts.into(),
        change.runs.into(),
    ]);
    for field in &change.fields {
        form.text(&field.path.to_string()).value(&field.before);
    }
    form.finish()
}
