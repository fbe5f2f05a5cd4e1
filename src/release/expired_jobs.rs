//! What a release remembers of the Jobs that `ttlSecondsAfterFinished` removes. This is a stored format.
//!
//! Such a Job is left out of the manifest once it has gone, or Helm would run it again. Two facts about it are still
//! needed, and each is stored when it becomes known:
//!
//! | Fact | Known | Stored in |
//! |---|---|---|
//! | it was rendered like this, so it is no new Job and keeps its times | in the render, also under `helm template` | replay's record, as [`digests`] |
//! | it succeeded, so it need not run | after Helm has ended | the ConfigMap of [`JobRecord`] |
//!
//! That ConfigMap's `data` has the generation of each Job under `NAMESPACE_NAME`, and the revision that wrote it under
//! `revision`.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{Baseline, Release};
use crate::digest::Digest;
use crate::k8s::job::{self, State, expires};
use crate::k8s::{Object, identity, marks};
use crate::settings::Requests;

const REVISION: &str = "revision";

/// The step that writes the record after a deploy, or deletes it if there is nothing to remember.
pub struct JobRecord {
    /// The ConfigMap, without data.
    pub config_map: Value,
    /// The same as it was live before the deploy.
    pub live: Option<Value>,
    /// The entries of the Jobs that had already expired.
    expired: Map<String, Value>,
    /// The Jobs of the manifest that will expire.
    pub expiring: Vec<ExpiringJob>,
}

pub struct ExpiringJob {
    pub job: Value,
    entry: Option<(String, Value)>,
    /// Whether it had succeeded before the deploy, and is not run again.
    had_succeeded: bool,
}

impl JobRecord {
    /// Enough of a release's record to ask the cluster for it.
    pub fn identity(release: &Release) -> Value {
        let name = format!("becalm.{}.jobs", release.name);
        identity("ConfigMap", &release.namespace, &name)
    }

    /// The same, if any of these objects is a Job that expires.
    pub fn needed_by(objects: &[Value], release: &Release) -> Option<Value> {
        objects.iter().any(expires).then(|| Self::identity(release))
    }

    /// `None` if no Job of the release expires.
    pub fn plan(
        wanted: &[Value],
        expired: &[Value],
        baseline: &Baseline,
        requests: &Requests,
    ) -> Option<Self> {
        let release = &baseline.release;
        let mut expiring = Vec::new();
        for job in wanted.iter().filter(|object| expires(object)) {
            expiring.push(ExpiringJob {
                job: job.clone(),
                entry: entry(release, job),
                had_succeeded: !requests.reruns(job)
                    && baseline.live_of(job).is_some_and(is_success),
            });
        }
        if expiring.is_empty() && expired.is_empty() {
            return None;
        }
        let config_map = Self::identity(release);
        Some(Self {
            live: baseline.live_of(&config_map).cloned(),
            config_map,
            expired: expired
                .iter()
                .filter_map(|job| entry(release, job))
                .collect(),
            expiring,
        })
    }

    /// For an uninstall: with nothing to remember, the record is deleted.
    pub fn emptied(baseline: &Baseline) -> Option<Self> {
        let config_map = Self::identity(&baseline.release);
        Some(Self {
            live: Some(baseline.live_of(&config_map)?.clone()),
            config_map,
            expired: Map::new(),
            expiring: Vec::new(),
        })
    }

    /// The record's `data`, given each expiring Job as it is live after the deploy. `None` if no Job has succeeded.
    pub fn data(&self, live_jobs: &[Option<Value>], revision: u64) -> Option<Value> {
        let mut data = self.expired.clone();
        for (expiring, live) in self.expiring.iter().zip(live_jobs) {
            if live.as_ref().map_or(expiring.had_succeeded, is_success) {
                data.extend(expiring.entry.clone());
            }
        }
        if data.is_empty() {
            return None;
        }
        data.insert(REVISION.into(), revision.to_string().into());
        Some(data.into())
    }
}

/// Of what each expiring Job among these objects runs.
pub fn digests(objects: &[Value]) -> BTreeSet<String> {
    objects.iter().filter_map(digest).collect()
}

/// Whether the object is an expiring Job that an earlier render had just so.
pub fn is_among(object: &Value, digests: &BTreeSet<String>) -> bool {
    digest(object).is_some_and(|own| digests.contains(&own))
}

fn digest(job: &Value) -> Option<String> {
    let pod = &job["spec"]["template"]["spec"];
    expires(job).then(|| Digest::of_value(&json!([job.name(), pod])).mark(&Default::default()))
}

fn is_success(live: &Value) -> bool {
    job::state(live) == State::Succeeded
}

fn entry(release: &Release, job: &Value) -> Option<(String, Value)> {
    let id = release.base_id(job);
    let generation = job.annotation(marks::GENERATION)?;
    Some((format!("{}_{}", id.namespace, id.name), generation.into()))
}

/// Whether this generation of the Job is on record as having succeeded, and as the last that ran. The record must
/// have been fetched.
pub fn has_succeeded(job: &Value, baseline: &Baseline) -> bool {
    let Baseline {
        release, history, ..
    } = baseline;
    let (Some(record), Some((key, generation))) = (
        baseline.live_of(&JobRecord::identity(release)),
        entry(release, job),
    ) else {
        return false;
    };
    // Plain Helm may have deployed other generations since the record was written.
    let is_fresh = history
        .current()
        .is_some_and(|current| record["data"].text(REVISION).parse() == Ok(current.number));
    let is_this_generation = |other: &Value| {
        let both = other.as_str().zip(generation.as_str());
        both.is_some_and(|(other, own)| baseline.key.is_same(other, own))
    };
    // A failed revision may have run another.
    let has_another_run = history
        .objects()
        .filter(|other| other.base_name() == job.base_name())
        .filter_map(|other| entry(release, other))
        .any(|(other_key, other_generation)| {
            other_key == key && !is_this_generation(&other_generation)
        });
    is_fresh && is_this_generation(&record["data"][&key]) && !has_another_run
}
