//! From a render and the past to a manifest in which only real changes show: holding, then the filter's rules with
//! what only the helper knows.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Task;
use super::stamped::Stamped;
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::{self, NOTHING, render};
use crate::k8s::hook::runs_after_install;
use crate::k8s::{Id, Object, manifest, marks};
use crate::plan::{keep, leave};
use crate::release::Before;
use crate::replay::{Generated, Rendered};
use crate::settings::{DeployedWorkload, Helper, Options};
use crate::yaml::path::Path;

pub struct Steadied {
    pub stream: String,
    /// The hooks that Helm 3 runs unseen, as an extra render had them.
    pub hidden_hooks: Vec<Value>,
    /// What the cluster was last given, by name before versioning.
    pub baseline: HashMap<Id, Value>,
    pub held: Vec<(Id, Path)>,
    pub generated: Vec<Generated>,
    pub secrets: Vec<String>,
    /// The versioned objects that another object refers to, or may.
    pub mentioned: HashSet<Id>,
    pub outside_changes: HashMap<Id, Vec<String>>,
    pub warnings: Vec<Diagnostic>,
}

pub fn steady(task: &Task, mut held: Rendered, before: &Before) -> Result<Steadied> {
    let helper = Helper {
        namespace: before.release.namespace.clone(),
        user_stamps: held.user_stamps.clone(),
        ..Helper::default()
    };
    let mut options = Options {
        helper: Some(helper.clone()),
        ..task.options.clone()
    };
    options
        .run_id
        .get_or_insert_with(|| jiff::Timestamp::now().as_nanosecond().to_string());
    let predecessor = |object: &Value| before.predecessor(object).map(|(_, deployed)| deployed);
    let kept_selectors = keep::selectors(&mut held.objects, predecessor, &options);

    // On Helm 3, config in a hook that ran only at the install is rendered anew but never applied.
    let is_upgrade_on_helm_3 = task.helm.major()? == 3 && before.history.latest().is_some();
    let counts = |object: &Value| {
        !(is_upgrade_on_helm_3 && object.is_hook() && object.known_kind().is_config())
            || runs_after_install(object)
    };
    let hidden_hooks = held.hidden_hooks.clone();
    let context: Vec<&Value> = hidden_hooks.iter().filter(|hook| counts(hook)).collect();
    let stamped = Stamped::find(&mut held, &context, before, &options)?;

    let helper_then = Helper {
        stamped: stamped.as_deployed(),
        ..helper.clone()
    };
    let options_then = Options {
        run_id: Some(String::new()),
        helper: Some(helper_then),
        ..options.clone()
    };
    let deployed = fingerprints(before, counts, &held.objects, &options_then)?;
    options.helper = Some(Helper {
        stamped: stamped.as_rendered(),
        deployed,
        ..helper
    });

    let stream = manifest::replace(&held.stream, held.objects.into_iter().map(Some))?;
    let context = manifest::stream_of(context);
    let rendered = render(&stream, &context, &options)?;
    rendered
        .notes
        .changes
        .iter()
        .for_each(|(id, change)| (task.progress)(&format!("{id}: {change}")));
    Ok(Steadied {
        stream: rendered.pieces.concat(),
        hidden_hooks,
        baseline: before
            .by_id
            .iter()
            .map(|(id, (_, object))| (id.clone(), (*object).clone()))
            .collect(),
        held: kept_selectors,
        generated: held.generated,
        secrets: held.secrets,
        mentioned: rendered.mentioned,
        outside_changes: stamped.changes(),
        warnings: [
            held.warnings,
            stamped.warnings,
            rendered.notes.warnings,
            rendered.notes.cautions,
        ]
        .concat(),
    })
}

/// Helm 4 takes an empty stream for a failure.
pub fn or_nothing(stream: &str) -> &str {
    if stream.trim().is_empty() {
        NOTHING
    } else {
        stream
    }
}

/// Each deployed workload and versioned object, with its fingerprint among the config of its own revision.
fn fingerprints(
    before: &Before,
    counts: impl Fn(&Value) -> bool,
    rendered: &[Value],
    options: &Options,
) -> Result<HashMap<Id, DeployedWorkload>> {
    let release = before.release;
    let rendered: HashMap<Id, &Value> = rendered
        .iter()
        .map(|object| (release.base_id(object), object))
        .collect();
    let as_rendered = |object: &Value| {
        let mut object = object.clone();
        if let Some(new) = object
            .annotation(marks::LEFT)
            .and_then(|_| rendered.get(&release.base_id(&object)))
        {
            leave::restore(&mut object, new, &options.hash_key);
        }
        object
    };
    let mut deployed = HashMap::new();
    for revision in &before.history.0 {
        let relevant = revision
            .objects
            .iter()
            .filter(|object| !object.is_definition() && counts(object));
        let stream = manifest::stream_of(&relevant.map(as_rendered).collect::<Vec<_>>());
        for (id, fingerprint) in filter::fingerprints(&stream, options)? {
            if let Some((_, object)) = before
                .by_id
                .get(&id)
                .filter(|(from, _)| from.number == revision.number)
            {
                deployed.insert(
                    id,
                    DeployedWorkload {
                        object: as_rendered(object),
                        fingerprint,
                    },
                );
            }
        }
    }
    Ok(deployed)
}
