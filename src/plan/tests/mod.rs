//! Plans for small scenes, with no cluster. This file builds the scenes.

mod diffs;
mod job_decisions;
mod live_values;
mod patches;
mod pruning;
mod remedies;

use std::collections::HashMap;

use serde_json::{Value, json};

use super::decide::refusal;
use super::manifest::{labels, outside};
use super::model::diff;
use super::model::prune::AtPruning;
use super::model::prune::Pruning;
use super::model::reason::ChangeReason;
use super::update::prerequisites::Prerequisites;
use super::*;
use crate::digest::{HashKey, ReleaseKey};
use crate::k8s::hook::{Event, Operation};
use crate::k8s::{Object, Status, StatusCause, compare, marks, readiness};
use crate::release::Release;
use crate::release::{Baseline, History, Revision};
use crate::secrets::Redactor;
use crate::settings::Options;
use crate::settings::{Requests, Settings};
use crate::yaml::path::Path;

const UPGRADE: Intent = Intent {
    operation: Operation::Upgrade,
    method: Method::Patch,
    runs_hooks: true,
    takes_ownership: false,
    is_helm_3: false,
    is_contradictory: false,
    confuses_versions: false,
};

fn release() -> Release {
    Release {
        name: "shop".into(),
        namespace: "eu".into(),
    }
}

/// An object as the release has deployed it. `rest` is YAML.
fn object(api_version: &str, id: &str, rest: &str) -> Value {
    let (kind, name) = id.split_once('/').unwrap();
    let mut object = yaml(&format!(
        "{{apiVersion: {api_version}, kind: {kind}, {rest}}}"
    ));
    for (key, value) in [("name", name), ("namespace", "eu"), ("uid", id)] {
        object["metadata"][key] = value.into();
    }
    patch::as_sent(&object, &release())
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn with(mut object: Value, path: &str, value: &str) -> Value {
    Path::keys(path.split('.')).set(&mut object, yaml(value));
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object.annotate(key, value);
    object
}

fn versioned(object: Value) -> Value {
    let base = object.name().rsplit_once('-').unwrap().0.to_owned();
    annotated(object, marks::NAME, &base)
}

fn secret(value: &str) -> Value {
    object(
        "v1",
        "Secret/db",
        &format!("stringData: {}", json!({"key": value})),
    )
}

fn web(containers: &str) -> Value {
    object(
        "apps/v1",
        "Deployment/web",
        &format!("spec: {{template: {{spec: {{containers: {containers}}}}}}}"),
    )
}

fn job(name: &str, generation: &str) -> Value {
    let spec = "spec: {template: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: theme-1}}]}]}}}";
    annotated(
        object("batch/v1", &format!("Job/{name}"), spec),
        marks::GENERATION,
        generation,
    )
}

fn complete(job: Value) -> Value {
    with(
        job,
        "status.conditions",
        "[{type: Complete, status: 'True'}]",
    )
}

fn naming(field: &str, message: &str) -> Status {
    Status {
        causes: vec![StatusCause::new(field, message)],
        ..Status::default()
    }
}

/// An upgrade in which the server refuses every update, or else is not asked.
#[derive(Default)]
struct Scene {
    wanted: Vec<Value>,
    /// Stored and live.
    deployed: Vec<Value>,
    /// Only live.
    leftovers: Vec<Value>,
    refusal: Option<Status>,
    settings: Settings,
    requests: Requests,
    is_rollback_on_helm_3: bool,
}

impl Scene {
    fn plan(&self) -> Plan {
        let release = &release();
        let history = History(vec![Revision {
            number: 7,
            objects: self.deployed.clone(),
            ..Revision::default()
        }]);
        let generations = [&self.deployed[..], &self.leftovers].concat();
        let live = generations
            .iter()
            .map(|live| (live.id(), live.clone()))
            .collect();
        let intent = if self.is_rollback_on_helm_3 {
            Intent {
                operation: Operation::Rollback,
                is_helm_3: true,
                ..UPGRADE
            }
        } else {
            UPGRADE
        };
        let dry_run = |object| {
            let rejection = Rejection {
                status: self.refusal.clone()?,
                ..Rejection::default()
            };
            Some((release.id(object), DryRun::Refused(Box::new(rejection))))
        };
        let facts = Facts {
            dry_runs: self.wanted.iter().filter_map(dry_run).collect(),
            generations,
            pods: Some(Vec::new()),
            ..Facts::default()
        };
        let options = &Options {
            settings: self.settings.clone(),
            ..Options::default()
        };
        let inputs = Inputs {
            intent,
            options,
            requests: &self.requests,
        };
        let manifest = Manifest {
            objects: self.wanted.clone(),
            ..Manifest::default()
        };
        decide(
            inputs,
            manifest,
            facts,
            &Baseline::of_release(release.clone(), history, live),
        )
        .unwrap()
    }

    /// The waits and edits, each in a few words.
    fn steps(&self) -> Vec<String> {
        let Steps { waits, edits, .. } = self.plan().into_report().steps;
        let waits = waits.iter().map(|wait| match wait {
            Wait::JobEnd { job, if_stuck } => format!("await {} or {if_stuck:?}", job.name()),
            Wait::Gone(live) => format!("see {} gone", live.name()),
        });
        let edits = edits.iter().map(|edit| match edit {
            Edit::Delete {
                live, propagation, ..
            } => format!("delete {} {propagation:?}", live.name()),
            Edit::Patch { live, patch } => format!("{patch:?} {}", live.name()),
            Edit::FreeClaims { live } => format!("free the claims of {}", live.name()),
            Edit::Disown { live, .. } => format!("disown {}", live.name()),
            Edit::SwitchStrategy { live, .. } => format!("switch {}", live.id()),
        });
        waits.chain(edits).collect()
    }

    fn of(live: Value, wanted: Value, refusal: Option<Status>) -> Self {
        Self {
            wanted: vec![wanted],
            deployed: vec![live],
            refusal,
            ..Self::default()
        }
    }
}
