//! Remembers the Jobs that becalm saw succeed and that their TTL will remove, so that they need not run again.
//!
//! A Job that is skipped is not in the manifest, so the record is a ConfigMap of its own.

use serde_json::{Map, Value, json};

use crate::cluster::{Answer, Sender, Write};
use crate::k8s::job::{self, State};
use crate::k8s::{Kind, Object, marks};
use crate::plan::Release;
use crate::release::Deployed;

const REVISION: &str = "revision";

pub fn record_of(release: &Release) -> Value {
    let name = format!("becalm.{}.jobs", release.name);
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": release.namespace}})
}

pub fn expires(object: &Value) -> bool {
    object.known_kind() == Kind::Job
        && !object.is_hook()
        && !object["spec"]["ttlSecondsAfterFinished"].is_null()
}

fn entry(site: &Deployed, job: &Value) -> Option<(String, Value)> {
    let id = site.release.base_id(job);
    Some((
        format!("{}_{}", id.namespace, id.name),
        job.annotation(marks::GENERATION)?.into(),
    ))
}

/// Whether this generation of the Job is known to have succeeded, and to be the last that ran. The record must have
/// been fetched. It holds only for the revision that wrote it, since plain Helm may have deployed other generations
/// after that.
pub fn has_succeeded(site: &Deployed, job: &Value) -> bool {
    let record = site.live_of(&record_of(&site.release));
    let Some((record, (key, generation))) = record.zip(entry(site, job)) else {
        return false;
    };
    let is_fresh = site
        .history
        .current()
        .is_some_and(|current| record["data"].text(REVISION).parse() == Ok(current.number));
    // A failed revision may have run another.
    let mut deployed = site
        .history
        .objects()
        .filter(|other| other.base_name() == job.base_name());
    let is_another = |other: &Value| {
        entry(site, other).is_some_and(|other| other.0 == key && other.1 != generation)
    };
    is_fresh && record["data"][&key] == generation && !deployed.any(is_another)
}

/// After a deploy, records those of the expiring Jobs that were skipped or are seen to have succeeded.
pub fn record(
    site: &Deployed,
    skipped: &[Value],
    deployed: &[&Value],
    rerun: impl Fn(&Value) -> bool,
) -> Answer<()> {
    let mut data: Map<String, Value> = skipped.iter().filter_map(|job| entry(site, job)).collect();
    for job in deployed {
        let live = site
            .cluster
            .get(job)?
            .or_else(|| site.live_of(job).filter(|_| !rerun(job)).cloned());
        data.extend(
            entry(site, job)
                .filter(|_| live.is_some_and(|live| job::state(&live) == State::Succeeded)),
        );
    }
    let mut record = record_of(&site.release);
    if data.is_empty() {
        return site.live_of(&record).map_or(Ok(()), |live| {
            site.cluster.delete(live, "Background", false)
        });
    }
    let revision = site.history.next_number();
    data.insert(REVISION.into(), revision.to_string().into());
    // Owned by Helm's own record of the revision, it goes with a plain `helm uninstall` too.
    let owner = super::record::find(site, revision).ok().flatten();
    record["metadata"]["ownerReferences"] =
        owner.iter().map(super::prune::owner_reference).collect();
    record["data"] = data.into();
    let write = if site.cluster.get(&record)?.is_some() {
        Write::Replace
    } else {
        Write::Create
    };
    site.cluster.write(&record, write, Sender::Becalm).map(drop)
}
