//! Config from outside the release. A workload that restarted on every deploy picked up its changes that way, so
//! under the helper they restart it too.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::digest::{Canonical, Digest, HashKey};
use crate::k8s::pod::{self, Keys};
use crate::k8s::{Object, config, marks};
use crate::yaml::path::{items, leaves};

/// The keys that a workload reads of one object; `None` for all.
pub struct Use<'a> {
    /// Enough of the object to ask the cluster for it.
    pub config: Value,
    keys: Option<Vec<&'a str>>,
}

pub fn uses<'w>(workload: &'w Value, namespace: &str) -> Vec<Use<'w>> {
    let reads = pod::all_reads(workload);
    let to_use = |read: pod::Read<'w>| Use {
        config: json!({"apiVersion": "v1", "kind": read.kind.name(), "metadata": {"name": read.name, "namespace": namespace}}),
        keys: if let Keys::Only(keys) = read.keys {
            Some(keys)
        } else {
            None
        },
    };
    reads.map(to_use).collect()
}

/// For each object outside the release, as KIND/NAME, a hash of what the workload reads of it.
#[derive(Default)]
pub struct Reading {
    pub hashes: BTreeMap<String, String>,
    /// The objects that changed since the last deploy.
    pub changed: Vec<String>,
}

/// `found` pairs each use with the live object. `deployed` is the workload's predecessor and the time of its deploy.
pub fn read(found: &[(&Use, &Value)], deployed: Option<(&Value, i64)>, key: &HashKey) -> Reading {
    let mut digests: BTreeMap<String, (&Value, Vec<Digest>)> = BTreeMap::new();
    for (usage, live) in found {
        let content = config::content(live);
        let read = content
            .iter()
            .filter(|(name, _)| usage.keys.as_ref().is_none_or(|keys| keys.contains(name)));
        let read = read.map(|(name, bytes)| {
            Canonical::default()
                .text(name)
                .digest(&Digest::of_bytes(bytes))
                .finish()
        });
        digests
            .entry(live.id().to_string())
            .or_insert((live, Vec::new()))
            .1
            .extend(read);
    }
    let record: Option<Value> = deployed.and_then(|(workload, _)| {
        serde_json::from_str(workload.annotation(marks::OUTSIDE_HASH)?).ok()
    });
    let mut reading = Reading::default();
    for (name, (live, digests)) in digests {
        let hash = Canonical::default().set(digests).finish().mark(key);
        let changed = deployed.is_some_and(|(workload, time)| {
            match record.as_ref().and_then(|record| record[&name].as_str()) {
                Some(recorded) => recorded != hash,
                // Pods could not start before a required object existed, so they have seen its first content.
                None if record.is_some() && !is_optional(workload, live.name()) => {
                    last_write(live) > time.max(created(live))
                }
                None => last_write(live) > time || record.is_some(),
            }
        });
        reading.changed.extend(changed.then(|| name.clone()));
        reading.hashes.insert(name, hash);
    }
    reading
}

fn is_optional(workload: &Value, name: &str) -> bool {
    leaves(workload)
        .into_iter()
        .filter(|(_, value)| *value == name)
        .any(|(mut path, _)| {
            path.0.pop();
            path.get(workload)["optional"] == true
        })
}

fn seconds(time: &Value) -> i64 {
    time.as_str()
        .and_then(|time| time.parse::<jiff::Timestamp>().ok())
        .map_or(0, jiff::Timestamp::as_second)
}

fn created(live: &Value) -> i64 {
    seconds(&live.metadata()["creationTimestamp"])
}

fn last_write(live: &Value) -> i64 {
    let writers = items(&live.metadata()["managedFields"])
        .filter(|manager| manager["fieldsV1"].get("f:data").is_some());
    writers
        .map(|manager| seconds(&manager["time"]))
        .fold(created(live), i64::max)
}
