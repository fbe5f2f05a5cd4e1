//! Brings a baseline or a canary up beside a release, or up to date.

use kube::api::DeleteParams;
use serde_json::Value;

use super::clean;
use super::identity::{Variant, VariantSet};
use crate::apply::Waiter;
use crate::apply::prune::Pruned;
use crate::cluster::{Answer, CONCURRENCY, Cluster, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::ReleaseKey;
use crate::k8s::{Id, Kind, Object, deployment, marks, pod, pod_health, readiness, selector};
use crate::parallel;
use crate::plan::{PruneReason, has_same_selector};
use crate::release::Release;
use crate::secrets::Redactor;

/// What happened to one object of the variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Created,
    Updated,
    Recreated,
    Unchanged,
}

#[derive(Default)]
pub struct Launched {
    /// For a dry run: the objects, with secrets hidden.
    pub manifests: Vec<Value>,
    pub applied: Vec<(Id, Effect)>,
    /// What an earlier run made and this one does not want.
    pub removed: Vec<Pruned>,
    pub warnings: Vec<Diagnostic>,
    /// Why the variant is not up, although objects may have been applied.
    pub failure: Option<Diagnostic>,
}

pub struct Launch<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a Release,
    pub variant: Variant,
    pub redactor: Redactor,
    pub key: ReleaseKey,
    pub waiter: Waiter<'a>,
}

/// What an earlier run made and this one does not want.
struct Unwanted {
    config: Vec<Value>,
    others: Vec<Value>,
}

impl Launch<'_> {
    /// `wanted` are the variant's objects, in the order in which to apply them.
    pub fn run(&self, wanted: &[Value], is_dry_run: bool) -> Result<Launched> {
        let wanted = &parallel::map(wanted, CONCURRENCY, |object| self.concealed(object))
            .into_iter()
            .collect::<Result<Vec<Value>>>()
            .map_err(Diagnostic::nothing_changed)?;
        let (config, others) = clean::find_made(self.cluster, self.set())?
            .into_iter()
            .filter(|live| wanted.iter().all(|object| object.id() != live.id()))
            .partition(|live| live.known_kind().is_config());
        let unwanted = Unwanted { config, others };
        let mut launched = Launched::default();
        if is_dry_run {
            launched.manifests = wanted
                .iter()
                .map(|object| self.redactor.object(object))
                .collect();
            let all = [unwanted.others, unwanted.config].concat();
            launched.removed = clean::delete(self.cluster, &all, PruneReason::LeftItsVariant, true);
        } else if let Err(failure) = self.bring_up(wanted, &unwanted, &mut launched) {
            launched.failure = Some(failure);
        }
        Ok(launched)
    }

    /// Notes in `launched` how far it came.
    fn bring_up(
        &self,
        wanted: &[Value],
        unwanted: &Unwanted,
        launched: &mut Launched,
    ) -> Result<()> {
        let remove =
            |objects| clean::delete(self.cluster, objects, PruneReason::LeftItsVariant, false);
        for object in wanted {
            launched.applied.push((object.id(), self.apply(object)?));
        }
        launched.removed = remove(&unwanted.others);
        for object in wanted {
            if object.known_kind() == Kind::Deployment {
                self.wait_for(object)?;
            }
        }
        // Until now, the pods that were being replaced could need it.
        launched.removed.extend(remove(&unwanted.config));
        Ok(())
    }

    fn set(&self) -> VariantSet<'_> {
        VariantSet {
            release: self.release,
            variant: Some(self.variant),
        }
    }

    /// The object with its config hash concealed. One that is live as it is stays open, or the pods would restart.
    fn concealed(&self, object: &Value) -> Result<Value> {
        let live = self.own(object)?.unwrap_or_default();
        let mut concealed = object.clone();
        for path in pod::templates(object) {
            if let Some(hash) = path.get(object).annotation(marks::CONFIG_HASH)
                && path.get(&live).annotation(marks::CONFIG_HASH) != Some(hash)
                && let Some(template) = path.get_mut(&mut concealed)
            {
                template.annotate(marks::CONFIG_HASH, &self.key.conceal(hash));
            }
        }
        Ok(concealed)
    }

    /// The live object of this name. One that is not the variant's is an error.
    fn own(&self, object: &Value) -> Result<Option<Value>> {
        match self.cluster.get(object)? {
            Some(live) if !self.set().contains(&live) => {
                let (id, variant, release) = (live.id(), self.variant, &self.release.name);
                Err(Diagnostic::new(format!(
                    "{id} exists and is not part of the {variant} of release {release}"
                ))
                .hint("rename or delete it, or choose other Deployments with --workload"))
            }
            live => Ok(live),
        }
    }

    /// Each write is conditional on the object that was just seen, so none can land on another's.
    fn apply(&self, object: &Value) -> Result<Effect> {
        let (id, mut creation) = (object.id(), Effect::Created);
        let attempt = || {
            let written = match self.own(object)? {
                None => self
                    .cluster
                    .write(object, Write::Create, Sender::Becalm)
                    .map(|_| Some(creation)),
                Some(live) if live.is_terminating() => Ok(None),
                Some(live) if needs_recreating(object, &live) => {
                    creation = Effect::Recreated;
                    self.cluster
                        .delete(&live, DeleteParams::background())
                        .map(|()| None)
                }
                Some(live) => self.replace(object, &live).map(Some),
            };
            match written {
                Err(failure) if failure.is_conflict() => Ok(None),
                Err(failure) => Err(Diagnostic::new(format!(
                    "cannot apply {id}: {}",
                    self.redactor.apply(&failure.to_string())
                ))),
                Ok(effect) => Ok(effect),
            }
        };
        let effect = self
            .waiter
            .until(&format!("the earlier {id} to give way"), attempt)?;
        effect.ok_or_else(|| {
            Diagnostic::new(format!(
                "cannot apply {id}: the earlier one did not give way in time"
            ))
        })
    }

    fn replace(&self, object: &Value, live: &Value) -> Answer<Effect> {
        let mut object = object.clone();
        for field in ["uid", "resourceVersion", "finalizers"] {
            object["metadata"][field] = live.metadata()[field].clone();
        }
        // A replacement must not drop the controller's count of rollouts.
        if let Some(revision) = live.annotation(deployment::REVISION) {
            object.annotate(deployment::REVISION, revision);
        }
        let result = self
            .cluster
            .write(&object, Write::Replace, Sender::Becalm)?;
        let is_same = result.metadata()["resourceVersion"] == live.metadata()["resourceVersion"];
        Ok(if is_same {
            Effect::Unchanged
        } else {
            Effect::Updated
        })
    }

    fn wait_for(&self, wanted: &Value) -> Result<()> {
        let (id, mut last) = (wanted.id(), Value::Null);
        let ask = || {
            last = self
                .cluster
                .get(wanted)?
                .ok_or_else(|| Diagnostic::new(format!("{id} was deleted")))?;
            Ok(
                (deployment::has_rolled_out(&last) || deployment::has_given_up(&last))
                    .then_some(()),
            )
        };
        self.waiter.until(&format!("{id} to be available"), ask)?;
        if deployment::has_rolled_out(&last) {
            return Ok(());
        }
        let (variant, release) = (self.variant, &self.release.name);
        let clean = self
            .cluster
            .suggest(&format!("becalm variant clean {variant} {release}"));
        Err(Diagnostic::new(format!("{id} did not become available"))
            .detail(self.obstacles(&last).join("\n"))
            .hint(format!("it is left for you to look at; {clean} removes it")))
    }

    /// Why pods cannot be made, and what those that were made are waiting for.
    fn obstacles(&self, live: &Value) -> Vec<String> {
        // This only adds detail to an error that is reported in any case.
        let pods = self
            .cluster
            .list(
                "v1",
                "Pod",
                live.namespace(),
                &selector::query_for_pods(live),
            )
            .unwrap_or_default();
        let mut lines = Vec::from_iter(readiness::complaint(live).map(String::from));
        for pod in &pods {
            if let Some(trouble) = pod_health::obstacles(pod, false).first() {
                lines.push(format!("{}: {}", pod.id(), trouble.reason));
            }
        }
        lines
    }
}

/// Whether the two differ in a field that no update can change.
fn needs_recreating(wanted: &Value, live: &Value) -> bool {
    // `Opaque` is what a Secret without a type gets.
    let secret_type = |object: &Value| object.text("type").replace("Opaque", "");
    match wanted.known_kind() {
        Kind::Deployment => !has_same_selector(wanted, live),
        _ => secret_type(wanted) != secret_type(live),
    }
}
