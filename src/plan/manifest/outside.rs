//! ConfigMaps and Secrets that a workload reads from outside the release.
//!
//! A *stamped* workload has something in its pod template that differs in each render, such as a timestamp. Plain Helm
//! restarts it on every deploy, and that is how it picks up such config. becalm takes that restart away, so it restarts
//! the workload when the config changes. To tell, it notes a hash of the config in `becalm/outside-hash`.
//!
//! A workload that states `becalm/restart: on-change` is treated as a stamped one.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::digest::{Canonical, Digest, HashKey, ReleaseKey};
use crate::k8s::pod::{self, Read};
use crate::k8s::{Id, Kind, Object, config, marks};
use crate::release::Baseline;
use crate::replay::Rendered;
use crate::settings::{Options, Restart, Settings};
use crate::yaml::path::{entries, items, leaves};

/// What the cluster has under each of the names that were needed.
pub type LiveConfig = HashMap<Id, Lookup>;

pub enum Lookup {
    Found(Value),
    Missing,
    Forbidden,
}

struct Stamped<'r> {
    /// Among the rendered objects.
    position: usize,
    namespace: String,
    /// Of config outside the release.
    reads: Vec<Read<'r>>,
}

fn stamped_workloads<'r>(
    rendered: &'r Rendered,
    hidden_hooks: &[&Value],
    baseline: &Baseline,
    settings: &Settings,
) -> Vec<Stamped<'r>> {
    let release = &baseline.release;
    let everything = rendered.objects.iter().chain(hidden_hooks.iter().copied());
    let inside: HashSet<Id> = everything.map(|object| release.id(object)).collect();
    let has_cluster = baseline.is_release();
    let mut workloads = Vec::new();
    for (position, object) in rendered.objects.iter().enumerate() {
        let policy = settings.policy(object);
        if object.is_hook() || policy.ignore || policy.restart == Some(Restart::Never) {
            continue;
        }
        // A Job would not restart, but run again.
        let is_asked =
            policy.restart == Some(Restart::OnChange) && object.known_kind() != Kind::Job;
        if is_asked
            || rendered.restless.contains(&release.base_id(object))
            || has_key(object, |key| settings.stamps.is_known(key))
        {
            let namespace = release.id(object).namespace;
            let mut reads = Vec::from_iter(pod::all_reads(object));
            reads.retain(|read| has_cluster && !inside.contains(&read.id(&namespace)));
            workloads.push(Stamped {
                position,
                namespace,
                reads,
            });
        }
    }
    workloads
}

/// The workloads with a stamp. A checksum over a generated value also restarts pods on every deploy, but nobody meant it to.
pub fn asking_for_restarts(
    rendered: &Rendered,
    baseline: &Baseline,
    settings: &Settings,
) -> HashSet<Id> {
    let stamped = rendered
        .objects
        .iter()
        .filter(|it| has_key(it, |key| settings.stamps.contains(key)));
    let stamped = stamped.map(|object| baseline.release.base_id(object));
    stamped
        .chain(rendered.drawn_stamps.iter().cloned())
        .collect()
}

/// Among the labels and annotations of its pod templates.
fn has_key(object: &Value, is_wanted: impl Fn(&str) -> bool) -> bool {
    pod::templates(object).iter().any(|template| {
        let metadata = template.get(object).metadata();
        entries(&metadata["labels"])
            .chain(entries(&metadata["annotations"]))
            .any(|(key, _)| is_wanted(key))
    })
}

/// The config to look up, each once.
pub fn needed(
    rendered: &Rendered,
    hidden_hooks: &[&Value],
    baseline: &Baseline,
    settings: &Settings,
) -> Vec<Value> {
    let mut needed = BTreeMap::new();
    for Stamped {
        namespace, reads, ..
    } in stamped_workloads(rendered, hidden_hooks, baseline, settings)
    {
        for read in reads {
            needed.insert(read.id(&namespace), read.identity(&namespace));
        }
    }
    needed.into_values().collect()
}

/// What each stamped workload reads from outside the release.
#[derive(Default)]
pub struct Readings {
    by_workload: HashMap<Id, Reading>,
    /// The value of `becalm/outside-hash` for the rendered object at each position.
    annotations: Vec<(usize, String)>,
    pub warnings: Vec<Diagnostic>,
}

impl Readings {
    pub fn take(
        rendered: &Rendered,
        hidden_hooks: &[&Value],
        live: &LiveConfig,
        baseline: &Baseline,
        options: &Options,
    ) -> Self {
        let mut readings = Self::default();
        for Stamped {
            position,
            namespace,
            reads,
        } in stamped_workloads(rendered, hidden_hooks, baseline, &options.settings)
        {
            let workload = &rendered.objects[position];
            let (mut found, mut unreadable) = (Vec::new(), Vec::new());
            for read in &reads {
                let id = read.id(&namespace);
                match live.get(&id) {
                    Some(Lookup::Found(config)) => found.push((read, config)),
                    Some(Lookup::Missing) => {}
                    Some(Lookup::Forbidden) | None => unreadable.push(id.to_string()),
                }
            }
            let id = baseline.release.base_id(workload);
            let deployed_at = baseline.origin(&id).map_or(0, |it| it.deployed_at);
            let deployed = baseline
                .predecessor(workload)
                .map(|object| (object, deployed_at));
            let mut reading = read(&found, deployed, &options.hash_key, baseline.key);
            reading
                .changed
                .retain(|name| !is_as_deployed(name, &found, baseline));
            for config in unreadable {
                let warning = format!(
                    "{id} restarts on every deploy: it reads {config}, which you may not read"
                );
                readings.warnings.push(Diagnostic::new(warning));
                // The run id differs in each deploy.
                reading
                    .hashes
                    .insert(config.clone(), options.run_id.clone().unwrap_or_default());
                reading.changed.push(config);
            }
            if !reads.is_empty() {
                let annotation = baseline.key.conceal_within(&reading.as_annotation());
                readings.annotations.push((position, annotation));
            }
            readings.by_workload.insert(id, reading);
        }
        readings
    }

    /// Notes on each workload what it reads now, for the next deploy to compare with.
    pub fn annotate(&self, rendered: &mut [Value]) {
        for (position, annotation) in &self.annotations {
            rendered[*position].annotate(marks::OUTSIDE_HASH, annotation);
        }
    }

    /// What goes into the config hash of each stamped workload.
    pub fn as_rendered(&self) -> HashMap<Id, Option<String>> {
        let mut hashes = HashMap::new();
        for (id, reading) in &self.by_workload {
            let hash = (!reading.hashes.is_empty()).then(|| reading.as_annotation());
            hashes.insert(id.clone(), hash);
        }
        hashes
    }

    /// The same for the deployed workloads. All that matters is whether it differs.
    pub fn as_deployed(&self) -> HashMap<Id, Option<String>> {
        let mut hashes = self.as_rendered();
        for (id, reading) in &self.by_workload {
            if !reading.changed.is_empty() {
                hashes.insert(id.clone(), Some(String::new()));
            }
        }
        hashes
    }

    /// For each workload, the config that changed since the last deploy.
    pub fn changes(&self) -> HashMap<Id, Vec<String>> {
        self.by_workload
            .iter()
            .map(|(id, reading)| (id.clone(), reading.changed.clone()))
            .collect()
    }
}

/// Whether this config has only just left the release, and still holds what that gave it.
fn is_as_deployed(name: &str, found: &[(&Read, &Value)], baseline: &Baseline) -> bool {
    found.iter().any(|(_, live)| {
        let stored = baseline
            .predecessor(live)
            .filter(|_| live.id().to_string() == name);
        stored.is_some_and(|stored| {
            !stored.is_hook() && config::content(stored) == config::content(live)
        })
    })
}

#[derive(Default)]
pub struct Reading {
    /// For each object outside the release, as KIND/NAME, a hash of what the workload reads of it.
    pub hashes: BTreeMap<String, String>,
    /// The objects that changed since the last deploy.
    pub changed: Vec<String>,
}

impl Reading {
    fn as_annotation(&self) -> String {
        Value::from_iter(self.hashes.clone()).to_string()
    }
}

/// `found` pairs each read with the live object. `deployed` is the workload's predecessor and the time of its deploy.
pub fn read(
    found: &[(&Read, &Value)],
    deployed: Option<(&Value, i64)>,
    key: &HashKey,
    release_key: ReleaseKey,
) -> Reading {
    let mut by_config: BTreeMap<String, (&Value, Vec<Digest>)> = BTreeMap::new();
    for (read, live) in found {
        let (_, digests) = by_config
            .entry(live.id().to_string())
            .or_insert((live, Vec::new()));
        for (name, bytes) in &config::content(live) {
            if read.covers(name) {
                digests.push(
                    Canonical::default()
                        .text(name)
                        .digest(&Digest::of_bytes(bytes))
                        .finish(),
                );
            }
        }
    }
    let mut reading = Reading::default();
    for (name, (live, digests)) in by_config {
        let hash = Canonical::default().set(digests).finish().mark(key);
        if let Some((workload, deployed_at)) = deployed
            && has_changed(live, &hash, release_key, workload, deployed_at)
        {
            reading.changed.push(name.clone());
        }
        reading.hashes.insert(name, hash);
    }
    reading
}

/// Whether live config, which now has this hash, has changed since the workload was deployed.
fn has_changed(
    live: &Value,
    hash: &str,
    key: ReleaseKey,
    workload: &Value,
    deployed_at: i64,
) -> bool {
    let annotation = workload.annotation(marks::OUTSIDE_HASH).unwrap_or_default();
    let Ok(recorded) = serde_json::from_str::<Value>(annotation) else {
        // Plain Helm deployed it, so only the time can tell.
        return last_write(live) > deployed_at;
    };
    if let Some(recorded) = recorded[live.id().to_string()].as_str() {
        return !key.is_same(recorded, hash);
    }
    // The config did not exist at the last deploy. Pods could not start before a required object did, so they have
    // seen its first content.
    is_optional(workload, live.name()) || last_write(live) > deployed_at.max(created(live))
}

fn is_optional(workload: &Value, name: &str) -> bool {
    let mut leaves = leaves(workload).into_iter();
    leaves.any(|(path, value)| *value == name && path.parent().get(workload)["optional"] == true)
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
