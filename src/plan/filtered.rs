//! Runs the filter's rules on a render, with what only the helper knows: the deployed objects, and config outside the
//! release. In the result only real changes show.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::in_use::InUse;
use super::outside::{self, LiveConfig, Readings};
use super::{keep, leave};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::filter::{self, NOTHING, render};
use crate::k8s::hook::runs_after_install;
use crate::k8s::{Id, Object, manifest, marks};
use crate::release::Before;
use crate::replay::{Generated, Rendered};
use crate::settings::{DeployedWorkload, Helper, Options};
use crate::yaml::path::Path;

/// What the rules need besides the render.
pub struct FilterInputs<'a> {
    pub before: &'a Before<'a>,
    /// With a `run_id`.
    pub options: &'a Options,
    pub is_helm_3: bool,
}

/// A render after the filter's rules.
#[cfg_attr(test, derive(Default))]
pub struct Filtered {
    pub stream: String,
    /// The hooks that Helm 3 keeps out of the stream.
    pub hidden_hooks: Vec<Value>,
    pub(super) hooks_at_deployed_time: HashMap<Id, Value>,
    pub(super) definitions: Vec<Value>,
    pub(super) render_digest: Option<Digest>,
    /// What the cluster was last given, by name before versioning.
    pub predecessors: HashMap<Id, Value>,
    /// The labels that keep their deployed value because a selector depends on them.
    pub(super) kept_labels: Vec<(Id, Path)>,
    pub generated: Vec<Generated>,
    pub(super) secrets: Vec<String>,
    /// The versioned objects that another object refers to, or may.
    pub(super) mentioned: HashSet<Id>,
    pub(super) outside_changes: HashMap<Id, Vec<String>>,
    /// Under `--explain`, each edit that a rule made, with its reason.
    pub explanations: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl FilterInputs<'_> {
    /// The ConfigMaps and Secrets outside the release that [`Self::filter`] needs as they are live.
    pub fn outside_config(&self, rendered: &Rendered) -> Vec<Value> {
        let hooks = self.applied_hooks(&rendered.hidden_hooks);
        outside::needed(rendered, &hooks, self.before, &self.options.settings)
    }

    pub fn filter(&self, mut rendered: Rendered, outside_config: &LiveConfig) -> Result<Filtered> {
        let before = self.before;
        let helper = Helper {
            namespace: before.release.namespace.clone(),
            user_stamps: rendered.user_stamps.clone(),
            ..Helper::default()
        };
        let with_helper = |helper: Helper| Options {
            helper: Some(helper),
            ..self.options.clone()
        };
        let predecessor = |object: &Value| before.predecessor(object).map(|(_, deployed)| deployed);
        let kept_labels = keep::selectors(
            &mut rendered.objects,
            predecessor,
            &with_helper(helper.clone()),
        );

        let hooks = self.applied_hooks(&rendered.hidden_hooks);
        let readings = Readings::take(&rendered, &hooks, outside_config, before, self.options);
        readings.annotate(&mut rendered.objects);

        let options_as_deployed = Options {
            run_id: Some(String::new()),
            ..with_helper(Helper {
                stamped: readings.as_deployed(),
                ..helper.clone()
            })
        };
        let deployed = self.deployed_workloads(&rendered.objects, &options_as_deployed)?;
        let options = with_helper(Helper {
            stamped: readings.as_rendered(),
            deployed,
            ..helper
        });

        let stream = manifest::replace(&rendered.stream, rendered.objects.into_iter().map(Some))?;
        let context = manifest::stream_of(hooks);
        let result = render(&stream, &context, &options)?;
        let explanations = result
            .notes
            .changes
            .iter()
            .map(|(id, change)| format!("{id}: {change}"))
            .collect();
        Ok(Filtered {
            stream: result.pieces.concat(),
            hidden_hooks: rendered.hidden_hooks,
            hooks_at_deployed_time: rendered.hooks_at_deployed_time,
            definitions: rendered.definitions,
            render_digest: rendered.digest,
            predecessors: predecessors(before),
            kept_labels,
            generated: rendered.generated,
            secrets: rendered.secrets,
            mentioned: result.mentioned,
            outside_changes: readings.changes(),
            explanations,
            warnings: [
                rendered.warnings,
                readings.warnings,
                result.notes.warnings,
                result.notes.cautions,
            ]
            .concat(),
        })
    }

    /// False for config in a hook that ran only at the install: Helm 3 renders that anew but never applies it.
    fn is_applied(&self, object: &Value) -> bool {
        let is_upgrade_on_helm_3 = self.is_helm_3 && self.before.history.latest().is_some();
        let is_config_hook = object.is_hook() && object.known_kind().is_config();
        !(is_upgrade_on_helm_3 && is_config_hook) || runs_after_install(object)
    }

    fn applied_hooks<'h>(&self, hooks: &'h [Value]) -> Vec<&'h Value> {
        hooks.iter().filter(|hook| self.is_applied(hook)).collect()
    }

    /// Each deployed workload and versioned object, with its fingerprint among the config of its own revision.
    fn deployed_workloads(
        &self,
        rendered: &[Value],
        options: &Options,
    ) -> Result<HashMap<Id, DeployedWorkload>> {
        let release = self.before.release;
        let in_use = LazyCell::new(|| InUse::by(rendered, release));
        let rendered: HashMap<Id, &Value> = rendered
            .iter()
            .map(|object| (release.base_id(object), object))
            .collect();
        // A stored object has the live value in each field that is left to another controller.
        let as_rendered = |stored: &Value| {
            let mut object = stored.clone();
            if stored.annotation(marks::LEFT).is_some()
                && let Some(new) = rendered.get(&release.base_id(stored))
            {
                leave::restore(&mut object, new, &options.hash_key);
            }
            object
        };
        // Config that leaves the manifest and stays in the cluster has not changed. So it counts on neither side.
        let stays_outside = |object: &Value| {
            let id = release.base_id(object);
            let is_leaving =
                object.known_kind().is_config() && !object.is_hook() && !rendered.contains_key(&id);
            is_leaving && (object.is_kept() || in_use.user_of(object).is_some())
        };
        let mut workloads = HashMap::new();
        for revision in &self.before.history.0 {
            let objects: Vec<Value> = (revision.objects.iter())
                .filter(|object| !object.is_definition() && self.is_applied(object))
                .filter(|object| !stays_outside(object))
                .map(as_rendered)
                .collect();
            for (id, fingerprint) in filter::fingerprints(&manifest::stream_of(&objects), options)?
            {
                if let Some((origin, object)) = self.before.by_id.get(&id)
                    && origin.number == revision.number
                {
                    workloads.insert(
                        id,
                        DeployedWorkload {
                            object: as_rendered(object),
                            fingerprint,
                        },
                    );
                }
            }
        }
        Ok(workloads)
    }
}

pub(super) fn predecessors(before: &Before) -> HashMap<Id, Value> {
    before
        .by_id
        .iter()
        .map(|(id, (_, object))| (id.clone(), (*object).clone()))
        .collect()
}

/// The stream, or a document without objects in place of an empty one, which Helm 4 takes for a failure.
pub fn or_nothing(stream: &str) -> &str {
    if stream.trim().is_empty() {
        NOTHING
    } else {
        stream
    }
}
