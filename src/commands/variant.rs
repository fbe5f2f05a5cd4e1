//! `becalm variant up`: brings a baseline or a canary up beside a release, or up to date.

use serde_json::Value;

use super::prune::Pruned;
use super::wait::Waiter;
use super::{Task, upgrade, variant_clean};
use crate::cluster::{Answer, CONCURRENCY, Cluster, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Id, Kind, Object};
use crate::parallel;
use crate::plan::variant::{self, Scope, Variant};
use crate::plan::variant_copies::{self, Originals, Wish};
use crate::plan::{Mask, Release};
use crate::release::Deployed;
use crate::yaml::path::{entries, items};

/// The Deployment controller's count of rollouts, which a replacement must not drop.
const REVISION: &str = "deployment.kubernetes.io/revision";

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Created,
    Updated,
    Recreated,
    Unchanged,
}

#[derive(Default)]
pub struct Raised {
    /// For a dry run: the objects, with secrets hidden.
    pub manifests: Vec<Value>,
    pub applied: Vec<(Id, Effect)>,
    /// What an earlier run made and this one does not want.
    pub removed: Vec<Pruned>,
    pub warnings: Vec<Diagnostic>,
    /// Why the variant is not up, although objects may have been applied.
    pub failure: Option<Diagnostic>,
}

/// `line` is a `helm upgrade`. For a baseline it needs no chart.
pub fn up(task: &Task, mut line: CommandLine, name: &str, wish: &Wish) -> Result<Raised> {
    let (waiter, dry_run) = (
        Waiter::new(line.timeout()?, task.progress),
        line.is_on("dry-run"),
    );
    line.remove(&["dry-run"]);
    let (site, rendered, mut warnings) = match wish.variant {
        Variant::Baseline => (
            Deployed::open(task.helm, &line, Some(name))?.fetch_stored()?,
            None,
            Vec::new(),
        ),
        // The plan's refusals are about updating the primary, which is not to happen.
        Variant::Canary => {
            upgrade::plan(task, line).map(|it| (it.site, Some(it.objects), it.plan.warnings))?
        }
    };
    site.require_release()?;
    site.history.refuse_pending(name)?;
    let deployed = site
        .history
        .current()
        .filter(|current| current.status == "deployed")
        .ok_or_else(|| {
            Diagnostic::new(format!(
                "no revision of release {name} was deployed with success, so it has no primary"
            ))
        })?;
    let (release, cluster, deployed) = (&site.release, &site.cluster, &deployed.objects[..]);
    let objects = rendered.as_deref().unwrap_or(deployed);
    let originals = Originals {
        release,
        objects,
        deployed,
        live: &site.live,
        hash_key: &task.options.hash_key,
    };
    let copies = variant_copies::copies(&originals, wish)?;
    warnings.extend(copies.warnings);
    let (wanted, mask) = (
        copies.objects,
        Mask::new(
            objects.iter().chain(deployed).chain(site.live.values()),
            &[],
        ),
    );

    let raiser = Raiser {
        cluster,
        release,
        variant: wish.variant,
        waiter,
    };
    let checks = parallel::map(&wanted, CONCURRENCY, |object| raiser.own(object).map(drop));
    checks
        .into_iter()
        .collect::<Result<()>>()
        .map_err(|error| error.detail("Nothing was changed."))?;
    let (old_config, old_others): (Vec<Value>, Vec<Value>) =
        variant_clean::find_made(cluster, raiser.scope())?
            .into_iter()
            .filter(|live| wanted.iter().all(|object| object.id() != live.id()))
            .partition(|live| live.known_kind().is_config());
    let remove =
        |unwanted: &[Value]| variant_clean::delete(cluster, unwanted, "no longer wanted", dry_run);
    let mut raised = Raised {
        warnings,
        ..Raised::default()
    };
    if dry_run {
        raised.manifests = wanted
            .iter()
            .map(|object| variant_copies::shown(object, &mask))
            .collect();
        raised.removed = remove(&[old_others, old_config].concat());
        return Ok(raised);
    }
    let mut carry_out = || {
        for object in &wanted {
            raised
                .applied
                .push((object.id(), raiser.apply(object, &mask)?));
        }
        raised.removed = remove(&old_others);
        wanted
            .iter()
            .filter(|object| object.known_kind() == Kind::Deployment)
            .try_for_each(|it| raiser.wait_for(it))?;
        // Until now, the pods that were being replaced could need it.
        raised.removed.extend(remove(&old_config));
        Ok(())
    };
    raised.failure = carry_out().err();
    Ok(raised)
}

struct Raiser<'a> {
    cluster: &'a Cluster,
    release: &'a Release,
    variant: Variant,
    waiter: Waiter<'a>,
}

impl Raiser<'_> {
    fn scope(&self) -> Scope<'_> {
        Scope {
            release: self.release,
            variant: Some(self.variant),
        }
    }

    /// The live object of this name. One that is not the variant's is an error.
    fn own(&self, object: &Value) -> Result<Option<Value>> {
        match self.cluster.get(object)? {
            Some(live) if !self.scope().contains(&live) => {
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
    fn apply(&self, object: &Value, mask: &Mask) -> Result<Effect> {
        let (id, mut creation) = (object.id(), Effect::Created);
        let attempt = || {
            let written = match self.own(object)? {
                None => self
                    .cluster
                    .write(object, Write::Create, Sender::Becalm)
                    .map(|_| Some(creation)),
                Some(live) if !live.metadata()["deletionTimestamp"].is_null() => Ok(None),
                Some(live) if variant::needs_recreating(object, &live) => {
                    creation = Effect::Recreated;
                    self.cluster
                        .delete(&live, "Background", false)
                        .map(|()| None)
                }
                Some(live) => self.replace(object, &live).map(Some),
            };
            match written {
                Err(failure) if failure.is_conflict() => Ok(None),
                Err(failure) => Err(Diagnostic::new(format!(
                    "cannot apply {id}: {}",
                    mask.apply(&failure.to_string())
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
        live.annotation(REVISION)
            .into_iter()
            .for_each(|revision| object.annotate(REVISION, revision));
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

    fn wait_for(&self, deployment: &Value) -> Result<()> {
        let (id, mut last) = (deployment.id(), Value::Null);
        let ask = || {
            last = self
                .cluster
                .get(deployment)?
                .ok_or_else(|| Diagnostic::new(format!("{id} was deleted")))?;
            let has_given_up = last["status"]["observedGeneration"]
                == last.metadata()["generation"]
                && items(&last["status"]["conditions"])
                    .any(|it| it["reason"] == "ProgressDeadlineExceeded");
            Ok((variant::has_rolled_out(&last) || has_given_up).then_some(()))
        };
        self.waiter.until(&format!("{id} to be available"), ask)?;
        if variant::has_rolled_out(&last) {
            return Ok(());
        }
        let (variant, release) = (self.variant, &self.release.name);
        Err(Diagnostic::new(format!("{id} did not become available"))
            .detail(self.obstacles(&last).join("\n"))
            .hint(format!("it is left for you to look at; `becalm variant clean {variant} {release}` removes it")))
    }

    /// Why pods cannot be made, and what those that were made are waiting for.
    fn obstacles(&self, live: &Value) -> Vec<String> {
        let labels = entries(&live["spec"]["selector"]["matchLabels"]);
        let labels: Vec<String> = labels
            .map(|(key, it)| format!("{key}={}", it.as_str().unwrap_or_default()))
            .collect();
        let pods = self
            .cluster
            .list("v1", "Pod", live.namespace(), &labels.join(","))
            .unwrap_or_default();
        let waiting = |pod: &Value| {
            let mut containers = ["containerStatuses", "initContainerStatuses"]
                .into_iter()
                .flat_map(|list| items(&pod["status"][list]));
            let reason =
                containers.find_map(|container| container["state"]["waiting"]["reason"].as_str());
            let reason = reason.or_else(|| {
                items(&pod["status"]["conditions"]).find_map(|it| it["reason"].as_str())
            })?;
            Some(format!("{}: {reason}", pod.id()))
        };
        let refusals = items(&live["status"]["conditions"])
            .filter(|condition| condition["type"] == "ReplicaFailure");
        refusals
            .map(|condition| condition.text("message").to_owned())
            .chain(pods.iter().filter_map(waiting))
            .collect()
    }
}
