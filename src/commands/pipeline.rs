//! The one way from a command to its effect: baseline, render, manifest, facts, plan, apply.
//!
//! | Command | Baseline | Target | Goes as far as |
//! |---|---|---|---|
//! | `install`, `upgrade` | the release | the chart | apply |
//! | `rollback` | the release | a revision | apply |
//! | `uninstall` | the release | nothing | apply |
//! | `plan`, `helm diff`, a canary | the release | the chart | plan |
//! | `template` | one of `sources/` | the chart | manifest |

use std::env;
use std::process::Output;

use serde_json::Value;

use super::intent::intent;
use super::sources::stored;
use super::{Task, Unmatched, shortcuts};
use crate::apply::{Applier, Ending, Note, Outcome, Waiting};
use crate::cluster::{Cluster, Mirror};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Session};
use crate::k8s::{Kind, Object};
use crate::plan::review::Expectation;
use crate::plan::{self, Floating, Inputs, Manifest, Plan, Surroundings, Target, facts};
use crate::release::{Baseline, Lookups, Store, key};
use crate::replay::{Audience, Generated, Rendered, Replay, Request, Started};
use crate::settings::Options;

/// One command on one release in one cluster.
pub struct Pipeline<'a> {
    pub task: &'a Task<'a>,
    pub line: CommandLine,
    pub cluster: Cluster,
    pub baseline: Baseline,
}

impl<'a> Pipeline<'a> {
    /// Reads the baseline. `name` is `None` if Helm is yet to make one up.
    pub fn open(task: &'a Task<'a>, line: CommandLine, name: Option<&str>) -> Result<Self> {
        let mut pipeline = Self::open_stored(task, line, name)?;
        pipeline.baseline.fetch_stored(&pipeline.cluster)?;
        Ok(pipeline)
    }

    /// The same without the live objects, which [`Self::render`] reads while Helm starts.
    pub fn open_stored(task: &'a Task<'a>, line: CommandLine, name: Option<&str>) -> Result<Self> {
        task.helm.ask_version_early();
        let cluster = Cluster::connect_for(task.helm, &line)?;
        let store = Store {
            helm: task.helm,
            line: &line,
            cluster: &cluster,
            name: name.unwrap_or_default(),
        };
        let baseline = read_baseline(task, store)?;
        Ok(Self {
            task,
            line,
            cluster,
            baseline,
        })
    }

    /// After the release has changed. It is then as after [`Self::open_stored`].
    pub fn read_again(&mut self) -> Result<()> {
        self.baseline = read_baseline(self.task, self.store())?;
        Ok(())
    }

    pub fn store(&self) -> Store<'_> {
        Store {
            helm: self.task.helm,
            line: &self.line,
            cluster: &self.cluster,
            name: &self.baseline.release.name,
        }
    }

    /// Has Helm render the chart of this command, and wait with it.
    pub fn render(&mut self, mut line: CommandLine, audience: Audience) -> Result<Started> {
        let is_deployed = self.baseline.history.latest_if_deployed().is_some();
        let history_max = env::var("HELM_MAX_HISTORY").ok();
        shortcuts::take(&mut line, &self.baseline.history, history_max.as_deref());
        let session = Session::new(self.task.helm, line)?;
        let mirror = Mirror::new(&self.cluster, is_deployed);
        let replay = Replay::new(&session, &self.baseline, audience, Some(&mirror));
        if replay.start_helm_early(&self.baseline)? {
            self.baseline.fetch_stored_beside_helm(&self.cluster)?;
        } else {
            self.baseline.fetch_stored(&self.cluster)?;
        }
        mirror.learn(self.baseline.live.values());
        let lookups = Lookups::new(&self.cluster);
        let request = Request {
            lookups: Some(&lookups),
            ..self.task.request()
        };
        replay.run(request, &self.baseline)
    }

    /// Changes nothing in the cluster. The baseline gains the live objects of the target.
    pub fn plan(&mut self, target: Target) -> Result<Plan> {
        let precedent = match &target {
            Target::Revision(revision) => Some(&**revision),
            Target::Chart(_) | Target::Nothing => self.baseline.history.latest(),
        };
        let (task, cluster) = (self.task, &self.cluster);
        let options = &options_for(task.options, &target);
        let inputs = Inputs {
            intent: intent(&self.line, task.helm.version()?, precedent),
            options,
            requests: task.requests,
        };
        let is_chart = matches!(target, Target::Chart(_));

        let surroundings = facts::surroundings(cluster, inputs, &target, &self.baseline)?;
        let mut manifest = plan::prepare(inputs, target, &self.baseline, surroundings)?;
        explain(task, &manifest);
        if is_chart {
            let complaints = check_requests(task, &manifest, &self.baseline)?;
            manifest.warnings.extend(complaints);
        }
        let autoscalers = facts::live_objects(cluster, inputs, &manifest, &mut self.baseline)?;
        manifest.warnings.extend(autoscalers.gap(
            "replicas that an autoscaler has set may go back to the chart's, as with plain Helm",
        ));
        let manifest =
            plan::keep_live_values(inputs, manifest, &self.baseline, &autoscalers.objects)?;

        let facts = facts::gather(self.store(), inputs, &manifest, &self.baseline)?;
        plan::decide(inputs, manifest, facts, &self.baseline)
    }

    /// For a rollback and an uninstall, whose Helm starts only once the plan has passed. A dry run ends in showing it.
    pub fn carry_out(
        &self,
        plan: Plan,
        run_helm: impl FnOnce(&Plan) -> Result<Output>,
    ) -> Result<Outcome> {
        if let Err(error) = plan.check_against(Expectation::of(self.task.requests)?) {
            return Ok(Outcome::unexpected(plan, error));
        }
        let applier = self.applier()?;
        if !applier.is_dry_run {
            return Ok(applier.carry_out(plan, run_helm));
        }
        if plan.refusals.is_empty() {
            let helm = Outcome::of(&run_helm(&plan)?);
            if helm.code != 0 {
                return Ok(helm);
            }
        }
        Ok(Outcome {
            code: u8::from(!plan.refusals.is_empty()),
            ending: Ending::Previewed(plan),
            ..Outcome::default()
        })
    }

    /// Helm 4 stops waiting as soon as it sees a crashing pod, also one that becalm is about to delete for being in the way
    /// of the fix. So for that one deploy it waits as Helm 3 does. This must come before Helm starts.
    pub fn outwait_stuck_pods(&mut self) -> Result<()> {
        let waiting = Waiting::of(&self.line, self.task.is_helm_3()?);
        let is_stateful = |object: &Value| object.known_kind() == Kind::StatefulSet;
        if !waiting.workloads
            || waiting.is_legacy
            || !self.baseline.history.objects().any(is_stateful)
        {
            return Ok(());
        }
        self.baseline.fetch_stored(&self.cluster)?;
        if let Some(id) = facts::stuck_stateful_set(&self.cluster, &self.baseline) {
            (self.task.progress)(&format!(
                "{id} has a pod that crashes, so Helm gets --wait=legacy"
            ));
            self.line.remove(&["wait"]);
            self.line.add("wait", "legacy");
        }
        Ok(())
    }

    pub fn applier(&self) -> Result<Applier<'_>> {
        Ok(Applier {
            store: self.store(),
            baseline: &self.baseline,
            is_helm_paused: false,
            timeout: self.line.timeout()?,
            is_dry_run: self.line.is_on("dry-run"),
            waiting: Waiting::of(&self.line, self.task.is_helm_3()?),
            is_atomic: false,
            note: Note::open(),
            progress: self.task.progress,
        })
    }
}

fn read_baseline(task: &Task, store: Store) -> Result<Baseline> {
    let mut baseline = stored::baseline(store)?;
    if !task.options.hash_key.is_set() {
        baseline.key = key::next(&baseline.history)?;
    }
    Ok(baseline)
}

/// For `helm template`, which applies nothing and so needs no facts.
pub(super) fn manifest(
    task: &Task,
    line: &CommandLine,
    rendered: Rendered,
    baseline: &Baseline,
) -> Result<Manifest> {
    let target = Target::Chart(rendered.into());
    let options = &options_for(task.options, &target);
    let inputs = Inputs {
        intent: intent(line, task.helm.version()?, None),
        options,
        requests: task.requests,
    };
    let mut surroundings = Surroundings::default();
    // Only a render whose hooks will run is a deploy. Any other must be the same each time.
    if let Target::Chart(rendered) = &target
        && (baseline.render_in_cluster()).is_some_and(|earlier| !earlier.operations.is_empty())
    {
        surroundings.floating = Floating::find(rendered, baseline, &options.settings);
    }
    let manifest = plan::prepare(inputs, target, baseline, surroundings)?;
    explain(task, &manifest);
    Ok(manifest)
}

fn options_for(options: &Options, target: &Target) -> Options {
    let mut options = options.clone();
    if let Target::Chart(rendered) = target {
        options
            .settings
            .stamps
            .narrow_to(rendered.stamp_keys.clone());
    }
    // `becalm/run: always` needs a token that differs in each deploy.
    options
        .run_id
        .get_or_insert_with(|| jiff::Timestamp::now().as_nanosecond().to_string());
    options
}

/// Refuses an option that names or rotates nothing, or gives it as a warning where it may be meant for another release.
fn check_requests(
    task: &Task,
    manifest: &Manifest,
    baseline: &Baseline,
) -> Result<Vec<Diagnostic>> {
    let mut complaints = Vec::new();
    for request in task.requests.unmatched(&manifest.objects) {
        complaints.push(Diagnostic::new(format!(
            "{request} names nothing in release {}",
            baseline.release.name
        )));
    }
    match task.unmatched {
        Unmatched::Error if let Some(error) = complaints.pop() => Err(error.nothing_changed()),
        Unmatched::Error if let Some(idle) = manifest.idle_rotations.first() => {
            Err(idle.complaint.clone().nothing_changed())
        }
        Unmatched::Error | Unmatched::Warning => Ok(complaints),
        Unmatched::LeftToExec => Ok(Vec::new()),
    }
}

fn explain(task: &Task, manifest: &Manifest) {
    for Generated {
        object,
        field,
        reason,
        ..
    } in &manifest.generated
    {
        let state = if reason.keeps() { "kept" } else { "new" };
        tracing::debug!(%object, %field, %state, %reason, "generated value");
        if task.options.explain {
            (task.progress)(&format!("{object}: {field} is {state}: {reason}"));
        }
    }
    for explanation in &manifest.explanations {
        (task.progress)(explanation);
    }
}
