//! `becalm --live helm template`: holds generated values from the cluster, where there is no Helm release.
//!
//! The output has one more Secret, with the memory of the render. Whoever applies the manifest applies that too, and the
//! next render starts from it. Before there is one, the values are read back from the live objects. Nothing here writes.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::Value;

use super::discover::{Discoverer, unreadable};
use super::memory_secret::{self, MemorySecret};
use crate::apply::Outcome;
use crate::cluster::Cluster;
use crate::commands::Consumer;
use crate::commands::Task;
use crate::commands::argocd::sync;
use crate::commands::printer::{Printed, Printer, Ready};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::ReleaseKey;
use crate::helm::{CommandLine, Major, Session, documents};
use crate::k8s::Object;
use crate::k8s::hook::Operation;
use crate::release::{Baseline, Release, Source};
use crate::replay::{self, Memory, Newcomer};
use crate::settings::{Options, Requests, Run};

pub fn run(task: &Task, mut line: CommandLine, consumer: Consumer) -> Result<Printed> {
    if line.release().is_none() {
        return Err(Diagnostic::new("--live needs the release's name")
            .hint("name it before the chart: `helm template shop ./chart`"));
    }
    let cluster = connect(task, &line)?;
    // With it, Helm prints what it has of a render that fails.
    line.remove(&["debug"]);
    let mut printer = Printer::new(task, line, consumer)?;
    let mut warnings = Vec::new();
    // Argo CD's own render looks nothing up. It would prune an object that a chart makes only while it is missing.
    if printer.consumer.application().is_none() {
        warnings.extend(allow_lookups(&mut printer.session)?);
    }
    let mut ready = match render(task, &cluster, &printer)? {
        Continue(ready) => ready,
        Break(outcome) => return Ok(outcome.into()),
    };
    ready.warnings.extend(warnings);
    if has_lookups(&printer.session)?
        && task.helm.major()? == Major::Four
        && let Some(helm) = ready.helm.take()
    {
        ready.helm = Some(helm.without_the_cluster(&printer.session)?);
    }
    printer.print(task, ready)
}

/// To a server that is no API server, every object would seem to be missing. Discovery tells.
pub fn connect(task: &Task, line: &CommandLine) -> Result<Cluster> {
    let cluster = Cluster::connect_for(task.helm, line)?;
    let resources = cluster.deletable_resources().map_err(unreadable)?.resources;
    if !resources
        .iter()
        .any(|it| it.api_version == "v1" && it.kind == "Secret")
    {
        return Err(Diagnostic::new(format!(
            "{} does not serve Secrets",
            cluster.server()
        )));
    }
    Ok(cluster)
}

fn has_lookups(session: &Session) -> Result<bool> {
    Ok(session.line.value("dry-run") == Some("server")
        || session.helm.major()? == Major::Four && session.line.is_on("validate"))
}

/// Only for a chart that needs it, since Helm 4 then passes over `--api-versions` and `--kube-version`. Gives a warning.
pub fn allow_lookups(session: &mut Session) -> Result<Option<Diagnostic>> {
    if has_lookups(session)? || !replay::may_look_up(session) {
        return Ok(None);
    }
    if !session.helm.version()?.has_server_dry_run() {
        return Ok(Some(Diagnostic::new(
            "`lookup` finds nothing before Helm 3.13",
        )));
    }
    session.line.remove(&["dry-run"]);
    session.line.add("dry-run", "server");
    Ok(None)
}

/// The manifest, with its memory in the stream. Breaks if Helm has failed, and has said why.
pub fn render(
    task: &Task,
    cluster: &Cluster,
    printer: &Printer,
) -> Result<ControlFlow<Outcome, Ready>> {
    let release = Release {
        name: printer.line.release().unwrap_or_default().into(),
        namespace: cluster.namespace.clone(),
    };
    let application = printer.consumer.application();
    let discoverer = Discoverer {
        cluster,
        release: &release,
        application,
    };
    let mut warnings = Vec::new();
    let mut secret = memory_secret::identity(&release, &printer.line);
    let mut stored = None;
    if let Some(live) = discoverer.get(&secret)? {
        let fallback = "Generated values are read back from the live objects.";
        match MemorySecret::read(&live) {
            Ok(read) => stored = Some(read),
            Err(problem) => warnings.push(problem.detail(fallback)),
        }
    }

    // A flag is typed for one command. A parameter stays until someone removes it, and must not rotate again and again.
    let standing = match printer.consumer {
        Consumer::Unknown => &[][..],
        Consumer::ArgoCd(_) | Consumer::Terraform => &task.requests.rotate,
    };
    let mut requests = task.requests.clone();
    if let Some(stored) = stored.as_ref().filter(|_| !standing.is_empty()) {
        requests.rotate.retain(|it| !stored.rotated.contains(it));
    }
    let task = &Task {
        requests: &requests,
        ..*task
    };

    let key = match stored.as_ref().and_then(|it| it.memory.key) {
        _ if task.options.hash_key.is_set() => ReleaseKey::default(),
        Some(key) => key,
        None => ReleaseKey::random()?,
    };
    let renders = Renders {
        key,
        task,
        printer,
        discoverer: &discoverer,
    };
    let baseline = renders.baseline(stored.as_ref(), &mut warnings)?;
    let Settled { mut ready, memory } = match renders.settle(baseline, stored)? {
        Continue(settled) => settled,
        Break(outcome) => return Ok(Break(outcome)),
    };
    ready.warnings.extend(warnings);
    if !standing.is_empty() {
        refuse_unmatched(&requests, &ready)?;
    }
    // An empty render stays empty. Argo CD takes that for a mistake, and prunes nothing.
    if let Some(mut memory) = memory
        && !ready.objects.is_empty()
        && printer.line.value("show-only").is_none()
    {
        memory.rotated = standing.to_vec();
        secret["data"] = memory.data();
        if let Some(application) = application {
            application.mark(&mut secret);
        }
        documents::append(&mut ready.stream, "becalm-memory.yaml", &secret)?;
    }
    Ok(Continue(ready))
}

/// Nobody reads the warnings of a render that succeeds, and a mistyped name would leave a leaked password in force.
fn refuse_unmatched(requests: &Requests, ready: &Ready) -> Result<()> {
    if let Some(idle) = ready.idle_rotations.first() {
        return Err(idle.complaint.clone());
    }
    let rotations = Requests {
        rotate: requests.rotate.clone(),
        ..Requests::default()
    };
    match rotations.unmatched(&ready.objects).first() {
        Some(request) => Err(Diagnostic::new(format!(
            "{request} names nothing in the chart"
        ))),
        None => Ok(()),
    }
}

struct Renders<'a> {
    task: &'a Task<'a>,
    printer: &'a Printer<'a>,
    discoverer: &'a Discoverer<'a>,
    key: ReleaseKey,
}

struct Settled {
    ready: Ready,
    /// `None` if it is too large.
    memory: Option<MemorySecret>,
}

/// Why a chart is rendered.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// To compare it with the cluster: hooks keep their names and times, and no pod restarts to pull an image.
    Comparison,
    Deploy,
}

impl Renders<'_> {
    fn commit(&self) -> Option<String> {
        Some(self.printer.consumer.application()?.commit.clone())
    }

    /// Whether Argo CD's plugin meets the memory of a render in which `lookup` was on.
    fn takes_over(&self, stored: &MemorySecret) -> bool {
        self.commit().is_some() && stored.commit.is_none()
    }

    fn baseline(
        &self,
        stored: Option<&MemorySecret>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Baseline> {
        let (session, discoverer) = (&self.printer.session, self.discoverer);
        let release = discoverer.release;
        let mut earlier = stored
            .map(|it| it.memory.as_earlier_render())
            .unwrap_or_default();
        earlier.has_lookups = has_lookups(session)?;
        let remembered = Baseline::of_render(
            release.clone(),
            Source::Live(earlier.clone()),
            HashMap::new(),
        );
        let newcomers = replay::newcomers(self.task.request(), session, &remembered)?;
        let found = discoverer.find(&newcomers, warnings)?;
        if let Some(application) = discoverer.application
            && stored.is_none()
            && newcomers.iter().any(Newcomer::is_generated)
        {
            application.check_cluster(discoverer.cluster)?;
            warnings.extend(
                application
                    .nothing_found()
                    .filter(|_| found.earlier.is_empty()),
            );
        }
        let mut live = HashMap::new();
        let secrets = discoverer.secrets_among(&earlier.objects, warnings)?;
        for secret in secrets.into_iter().chain(found.secrets) {
            live.insert(release.id(&secret), secret);
        }
        earlier.unrecorded = found.earlier;
        // That record lacks the passwords that the chart looked up, so they are read back.
        if stored.is_some_and(|it| self.takes_over(it)) && replay::may_look_up(session) {
            earlier.unrecorded.append(&mut earlier.objects);
        }
        let mut baseline = Baseline::of_render(release.clone(), Source::Live(earlier), live);
        baseline.key = self.key;
        Ok(baseline)
    }

    /// A render is no deploy: Argo CD makes many, and syncs when one differs. So hooks, Jobs with `becalm/run: always`
    /// and pods on a moving image first keep all that they had. They move on if something else has changed.
    fn settle(
        &self,
        mut baseline: Baseline,
        stored: Option<MemorySecret>,
    ) -> Result<ControlFlow<Outcome, Settled>> {
        let now = jiff::Timestamp::now().as_nanosecond().to_string();
        let Some(stored) = stored else {
            let first = self.render(&mut baseline, Occasion::Comparison, &now)?;
            return self.remember(first, &now);
        };
        // The module renders only when an input has changed.
        if matches!(self.printer.consumer, Consumer::Terraform) {
            let deployed = self.render(&mut baseline, Occasion::Deploy, &now)?;
            return self.remember(deployed, &now);
        }
        let run_id = &stored.memory.run_id;
        let held = match self.render(&mut baseline, Occasion::Comparison, run_id)? {
            Continue(held) if !self.takes_over(&stored) => held,
            other => return self.remember(other, run_id),
        };
        let may_move_on =
            stored.memory.has_values() || held.objects.iter().any(|it| self.runs_always(it));
        if stored.memory.is_of(&held.objects) {
            let mut ready = held;
            // Argo CD's own render draws anew for each commit. It compares no hooks, so for those the memory stays.
            if may_move_on && self.commit().is_some_and(|it| Some(it) != stored.commit) {
                let compared = without_hooks(&ready.objects);
                drop(ready);
                ready = match self.render(&mut baseline, Occasion::Deploy, run_id)? {
                    Continue(ready) if without_hooks(&ready.objects) == compared => ready,
                    other => return self.remember(other, run_id),
                };
            }
            let memory = Some(stored);
            return Ok(Continue(Settled { ready, memory }));
        }
        if !may_move_on {
            return self.remember(Continue(held), run_id);
        }
        drop(held);
        let deployed = self.render(&mut baseline, Occasion::Deploy, &now)?;
        self.remember(deployed, &now)
    }

    fn runs_always(&self, object: &Value) -> bool {
        self.task.options.settings.policy(object).run == Run::Always
    }

    fn render(
        &self,
        baseline: &mut Baseline,
        occasion: Occasion,
        run_id: &str,
    ) -> Result<ControlFlow<Outcome, Ready>> {
        if let Source::Live(earlier) = &mut baseline.source
            && occasion == Occasion::Deploy
        {
            earlier.operations = vec![Operation::Install, Operation::Upgrade];
        }
        let options = &Options {
            run_id: Some(self.run_id(run_id)),
            ..self.task.options.clone()
        };
        let task = Task {
            options,
            ..*self.task
        };
        self.printer.render(&task, baseline, Some(self.discoverer))
    }

    fn run_id(&self, default: &str) -> String {
        self.task.options.run_id.clone().unwrap_or(default.into())
    }

    /// Gives a render a memory of its own.
    fn remember(
        &self,
        render: ControlFlow<Outcome, Ready>,
        run_id: &str,
    ) -> Result<ControlFlow<Outcome, Settled>> {
        let mut ready = match render {
            Continue(ready) => ready,
            Break(outcome) => return Ok(Break(outcome)),
        };
        let record = ready.record.take().unwrap_or_default();
        let mut memory = Memory::new(record, &ready.objects, &self.run_id(run_id));
        memory.key = Some(self.key);
        let memory = MemorySecret::new(memory, self.commit())?;
        if memory.is_none() {
            ready.warnings.push(
                Diagnostic::new("the generated values are too large to be stored")
                    .detail("Each render reads them back from the live objects."),
            );
        }
        Ok(Continue(Settled { ready, memory }))
    }
}

fn without_hooks(objects: &[Value]) -> Vec<Value> {
    let mut others = objects.to_vec();
    others.retain(|it| !it.is_hook() && !sync::is_own_hook(it));
    others
}
