//! Runs the filter's rules on a render, with what only the helper knows: the deployed objects, and config outside the
//! release. In the result only real changes show.

use std::cell::LazyCell;
use std::collections::HashMap;

use serde_json::Value;

use super::in_use::InUse;
use super::live_values::leave;
use super::needed_restarts::Floating;
use super::outside::{self, LiveConfig, Readings};
use super::{labels, open_hashes};
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::{self, render};
use crate::k8s::hook::runs_after_install;
use crate::k8s::{Id, Object, manifest, marks};
use crate::plan::model::reason::HeldReason;
use crate::plan::{Held, Inputs, Manifest};
use crate::release::Baseline;
use crate::replay::Rendered;
use crate::settings::{DeployedWorkload, Helper, Options};

/// What the rules need to know of the world outside the release.
#[derive(Default)]
pub struct Surroundings {
    /// The answers for [`outside_config`].
    pub config: LiveConfig,
    pub floating: Floating,
    pub warnings: Vec<Diagnostic>,
}

/// The ConfigMaps and Secrets outside the release that the rules need as they are live.
pub fn outside_config(inputs: Inputs, rendered: &Rendered, baseline: &Baseline) -> Vec<Value> {
    let hooks = Rules::new(inputs, baseline).applied_hooks(&rendered.hidden_hooks);
    outside::needed(rendered, &hooks, baseline, &inputs.options.settings)
}

pub fn manifest(
    inputs: Inputs,
    rendered: Rendered,
    baseline: &Baseline,
    outside_config: &LiveConfig,
) -> Result<Manifest> {
    Rules::new(inputs, baseline).run(rendered, outside_config)
}

struct Rules<'a> {
    baseline: &'a Baseline,
    options: &'a Options,
    /// Whether a hook that runs only at the install is rendered anew and never applied.
    hides_install_hooks: bool,
}

impl<'a> Rules<'a> {
    fn new(inputs: Inputs<'a>, baseline: &'a Baseline) -> Self {
        // Whatever applies a render in a cluster applies the hooks of an install again, too.
        let is_upgrade = baseline.render_in_cluster().is_none() && !baseline.batches().is_empty();
        Self {
            baseline,
            options: inputs.options,
            hides_install_hooks: inputs.intent.is_helm_3 && is_upgrade,
        }
    }

    fn run(&self, mut rendered: Rendered, outside_config: &LiveConfig) -> Result<Manifest> {
        let baseline = self.baseline;
        let helper = Helper {
            namespace: baseline.release.namespace.clone(),
            release_key: baseline.key,
            ..Helper::default()
        };
        let with_helper = |helper: Helper| Options {
            helper: Some(helper),
            ..self.options.clone()
        };
        let predecessor = |object: &Value| baseline.predecessor(object);
        let kept_labels = labels::selectors(
            &mut rendered.objects,
            predecessor,
            &with_helper(helper.clone()),
        );

        let hooks = self.applied_hooks(&rendered.hidden_hooks);
        let readings = Readings::take(&rendered, &hooks, outside_config, baseline, self.options);
        readings.annotate(&mut rendered.objects);
        let asking_for_restarts =
            outside::asking_for_restarts(&rendered, baseline, &self.options.settings);

        let options_as_deployed = Options {
            run_id: Some(String::new()),
            ..with_helper(Helper {
                stamped: readings.as_deployed(),
                ..helper.clone()
            })
        };
        let deployed = self.deployed_workloads(&rendered, &options_as_deployed)?;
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
            .map(ToString::to_string)
            .collect();
        let mut stream = result.pieces.concat();
        let mut objects = manifest::objects(&stream)?;
        if open_hashes::keep(&mut objects, baseline) {
            stream = manifest::replace(&stream, objects.iter().cloned().map(Some))?;
        }
        objects.extend(rendered.hidden_hooks);
        let held = kept_labels
            .iter()
            .map(|(id, path)| Held::at(id, path, HeldReason::Selector));
        Ok(Manifest {
            stream,
            objects,
            hooks_at_deployed_time: rendered.hooks_at_deployed_time,
            definitions: rendered.definitions,
            render_digest: rendered.digest,
            skipped_hooks: rendered.skipped_hooks,
            held: held.collect(),
            generated: rendered.generated,
            idle_rotations: rendered.idle_rotations,
            secret_fields: rendered.secret_fields,
            secrets: rendered.secrets,
            mentioned: result.mentioned,
            outside_changes: readings.changes(),
            asking_for_restarts,
            drawn_stamps: rendered.drawn_stamps,
            explanations,
            warnings: [
                rendered.warnings,
                readings.warnings,
                result.notes.warnings,
                result.notes.cautions,
            ]
            .concat(),
            ..Manifest::default()
        })
    }

    /// False for config in a hook that ran only at the install: Helm 3 renders that anew but never applies it.
    fn is_applied(&self, object: &Value) -> bool {
        let is_config_hook = object.is_hook() && object.known_kind().is_config();
        !(self.hides_install_hooks && is_config_hook) || runs_after_install(object)
    }

    fn applied_hooks<'h>(&self, hooks: &'h [Value]) -> Vec<&'h Value> {
        hooks.iter().filter(|hook| self.is_applied(hook)).collect()
    }

    /// Each deployed workload and versioned object, with its fingerprint among the config of its own revision.
    fn deployed_workloads(
        &self,
        rendered: &Rendered,
        options: &Options,
    ) -> Result<HashMap<Id, DeployedWorkload>> {
        let release = &self.baseline.release;
        let (former_stamps, rendered) = (&rendered.former_stamps, &rendered.objects);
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
        // A hash that stands for the chart's value is no change. If the pods restart anyway, they get that value.
        let with_former_stamps = |mut object: Value| {
            let id = release.base_id(&object);
            if let (Some(paths), Some(new)) = (former_stamps.get(&id), rendered.get(&id)) {
                for path in paths {
                    path.copy(new, &mut object);
                }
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
        for batch in self.baseline.batches() {
            let objects: Vec<Value> = (batch.objects.iter())
                .filter(|object| !object.is_definition() && self.is_applied(object))
                .filter(|object| !stays_outside(object))
                .map(as_rendered)
                .map(with_former_stamps)
                .collect();
            for (id, fingerprint) in filter::fingerprints(&manifest::stream_of(&objects), options)?
            {
                if let Some(object) = self.baseline.predecessor_named(&id)
                    && self.baseline.origin(&id).map(|it| it.number)
                        == batch.revision.map(|it| it.number)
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
