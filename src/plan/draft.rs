//! The manifest that Helm is to apply: the filtered render, with the last edits, which depend on the live objects.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::filtered::{Filtered, or_nothing, predecessors};
use super::intent::{Intent, Method};
use super::keeper::{Held, Keeper};
use super::reason::HeldReason;
use super::{job_record, leave, tidy};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::{Digest, HashKey};
use crate::k8s::{Id, Object, manifest};
use crate::release::{Before, Release, Snapshot};
use crate::replay::Generated;
use crate::settings::{Options, Requests, Run};
use crate::yaml::path::Pattern;

/// What stands in the place of a field when a whole Job is held back.
const NOT_RUN_AGAIN: &str = "not run again: it succeeded and expired";

/// A manifest that the API server has not yet been asked about.
pub struct Draft {
    pub intent: Intent,
    pub manifest: Manifest,
    /// The CRDs in `crds/`.
    pub definitions: Vec<Value>,
    /// What the cluster was last given, with hooks, by name before versioning.
    pub predecessors: HashMap<Id, Value>,
    pub(super) hooks_at_deployed_time: HashMap<Id, Value>,
    pub(super) render_digest: Option<Digest>,
    pub(super) hash_key: HashKey,
    /// For each object, the fields that Helm may take from another field manager without a real conflict.
    pub left_fields: HashMap<Id, Vec<Pattern>>,
    /// The Jobs that are left out, because they succeeded and their TTL removed them.
    pub(super) expired_jobs: Vec<Value>,
    pub(super) held: Vec<Held>,
    pub(super) generated: Vec<Generated>,
    /// Generated values that no message may show.
    pub(super) secrets: Vec<String>,
    /// For each workload, the config outside the release that changed.
    pub(super) outside_changes: HashMap<Id, Vec<String>>,
    pub(super) warnings: Vec<Diagnostic>,
}

pub struct Manifest {
    /// The text for Helm. Empty for a rollback, whose manifest Helm already has.
    pub stream: String,
    /// Its objects, and every hook.
    pub objects: Vec<Value>,
}

impl Manifest {
    pub fn without_hooks(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|object| !object.is_hook())
    }
}

impl Draft {
    /// For a rollback, which applies the objects of an earlier revision as they are.
    pub fn of_revision(objects: Vec<Value>, intent: Intent, before: &Before) -> Self {
        Self {
            intent,
            manifest: Manifest {
                stream: String::new(),
                objects,
            },
            definitions: Vec::new(),
            predecessors: predecessors(before),
            hooks_at_deployed_time: HashMap::new(),
            render_digest: None,
            hash_key: HashKey::default(),
            left_fields: HashMap::new(),
            expired_jobs: Vec::new(),
            held: Vec::new(),
            generated: Vec::new(),
            secrets: Vec::new(),
            outside_changes: HashMap::new(),
            warnings: Vec::new(),
        }
    }

    /// For a rollback: leaves to other controllers what an upgrade would.
    pub fn with_live_values(
        mut self,
        autoscalers: &[Value],
        deployed: Snapshot,
        options: &Options,
    ) -> Result<Self> {
        let keeper = Keeper::new(
            deployed,
            options,
            self.intent,
            autoscalers,
            &self.manifest.objects,
        );
        for object in &mut self.manifest.objects {
            match predecessor(object, &self.predecessors, deployed.release) {
                Some(old) if deployed.live_of(old).is_some() => {
                    let fields = keeper.keep_live_values(object, old, &mut self.held)?;
                    self.left_fields.insert(deployed.release.id(object), fields);
                }
                _ => leave::forget_filled_in(object, &options.hash_key),
            }
        }
        Ok(self)
    }

    /// For an install or an upgrade. `objects` are those of the filtered stream, and `autoscalers` the live ones in
    /// [`autoscaler_namespaces`].
    pub fn of_render(
        filtered: Filtered,
        mut objects: Vec<Value>,
        autoscalers: &[Value],
        intent: Intent,
        deployed: Snapshot,
        options: &Options,
        requests: &Requests,
    ) -> Result<Self> {
        let mut held = Vec::new();
        for (id, path) in &filtered.kept_labels {
            held.push(Held::at(id, path, HeldReason::Selector));
        }
        let keeper = Keeper::new(deployed, options, intent, autoscalers, &objects);
        let mut left_fields = HashMap::new();
        for object in &mut objects {
            if matches!(intent.method, Method::Apply { .. }) {
                tidy::drop_server_metadata(object);
            }
            if let Some(predecessor) = predecessor(object, &filtered.predecessors, deployed.release)
            {
                let fields = keeper.keep_live_values(object, predecessor, &mut held)?;
                left_fields.insert(deployed.release.id(object), fields);
            }
        }

        let has_expired = |job: &Value| {
            job_record::expires(job)
                && deployed.live_of(job).is_none()
                // Something may wait for the Job by name.
                && !filtered.mentioned.contains(&deployed.release.base_id(job))
                && !requests.reruns(job)
                && options.settings.policy(job).run == Run::OnChange
                && job_record::has_succeeded(job, deployed)
        };
        let remaining = objects
            .iter()
            .map(|object| (!has_expired(object)).then(|| object.clone()));
        let stream = or_nothing(&manifest::replace(&filtered.stream, remaining)?).to_owned();
        let (expired_jobs, mut objects): (Vec<Value>, Vec<Value>) =
            objects.into_iter().partition(has_expired);
        for job in &expired_jobs {
            held.push(Held {
                object: job.base_id(),
                field: NOT_RUN_AGAIN.into(),
                reason: HeldReason::JobExpired,
            });
        }
        for Held {
            object,
            field,
            reason,
        } in &held
        {
            tracing::debug!(%object, %field, %reason, "held");
        }
        objects.extend(filtered.hidden_hooks);
        Ok(Self {
            intent,
            manifest: Manifest { stream, objects },
            definitions: filtered.definitions,
            predecessors: filtered.predecessors,
            hooks_at_deployed_time: filtered.hooks_at_deployed_time,
            render_digest: filtered.render_digest,
            hash_key: options.hash_key.clone(),
            left_fields,
            expired_jobs,
            held,
            generated: filtered.generated,
            secrets: filtered.secrets,
            outside_changes: filtered.outside_changes,
            warnings: filtered.warnings,
        })
    }

    /// With further warnings for the plan.
    pub fn warning_of(mut self, warnings: Vec<Diagnostic>) -> Self {
        self.warnings.extend(warnings);
        self
    }
}

/// A hook is made anew each time, so it has nothing to keep.
fn predecessor<'p>(
    object: &Value,
    predecessors: &'p HashMap<Id, Value>,
    release: &Release,
) -> Option<&'p Value> {
    if object.is_hook() {
        return None;
    }
    predecessors.get(&release.base_id(object))
}

/// The namespaces in which autoscalers matter: those where a workload's live replicas differ from the chart's.
pub fn autoscaler_namespaces(
    objects: &[Value],
    predecessors: &HashMap<Id, Value>,
    deployed: Snapshot,
) -> BTreeSet<String> {
    let mut namespaces = BTreeSet::new();
    for object in objects {
        if let Some(old) = predecessor(object, predecessors, deployed.release)
            && let Some(live) = deployed.live_of(old)
            && [old, object]
                .iter()
                .any(|stated| stated["spec"]["replicas"] != live["spec"]["replicas"])
        {
            namespaces.insert(deployed.release.id(object).namespace);
        }
    }
    namespaces
}
