//! `becalm --live helm template`: holds generated values from the cluster, where there is no Helm release.
//!
//! The output has one more Secret, with the memory of the render. Whoever applies the manifest applies that too, and the
//! next render starts from it. Before there is one, the values are read back from the live objects. Nothing here writes.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::{Value, json};

use super::discover::{Discoverer, unreadable};
use crate::apply::Outcome;
use crate::cluster::Cluster;
use crate::commands::Task;
use crate::commands::printer::{Consumer, Printed, Printer, Ready};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::ReleaseKey;
use crate::helm::{CommandLine, Major, Session, chartify, documents};
use crate::k8s::hook::Operation;
use crate::k8s::{Kind, Object, config};
use crate::release::{Baseline, Release, Source};
use crate::replay::{self, Memory};
use crate::settings::{Options, Run};

/// `kubectl apply` copies an object into an annotation, which holds 256 KiB. The memory is in base64 there.
const ROOM: usize = 250 * 1024 / 4 * 3;

/// The Secret as it is in the cluster.
struct Stored {
    memory: Memory,
    packed: Vec<u8>,
    uid: String,
}

pub fn run(task: &Task, mut line: CommandLine, consumer: Consumer) -> Result<Printed> {
    let Some(name) = line.release().map(String::from) else {
        return Err(Diagnostic::new("--live needs the release's name")
            .hint("name it before the chart: `helm template shop ./chart`"));
    };
    let cluster = connect(task, &line)?;
    let release = Release {
        name,
        namespace: cluster.namespace.clone(),
    };
    // With it, Helm prints what it has of a render that fails.
    line.remove(&["debug"]);
    let mut printer = Printer::new(task, line, consumer)?;
    let mut warnings = Vec::new();
    let has_lookups = allow_lookups(&mut printer.session, &mut warnings)?;

    let secret = blank_secret(&release, &printer.line);
    let stored = read_memory(&cluster, &secret, &mut warnings)?;
    let mut earlier = stored
        .as_ref()
        .map(|it| it.memory.as_earlier_render())
        .unwrap_or_default();
    earlier.has_lookups = has_lookups;
    let discoverer = Discoverer {
        cluster: &cluster,
        release: &release,
    };
    let remembered = Baseline::of_render(
        release.clone(),
        Source::Live(earlier.clone()),
        HashMap::new(),
    );
    let newcomers = replay::newcomers(task.request(), &printer.session, &remembered)?;
    let found = discoverer.find(&newcomers, &mut warnings)?;
    let mut live = HashMap::new();
    for secret in live_secrets(&discoverer, &earlier.objects)?
        .into_iter()
        .chain(found.secrets)
    {
        live.insert(release.id(&secret), secret);
    }
    earlier.unrecorded = found.earlier;
    let key = release_key(task.options, stored.as_ref())?;
    let mut baseline = Baseline::of_render(release, Source::Live(earlier), live);
    baseline.key = key;
    let renders = Renders {
        task,
        printer: &printer,
    };
    let (mut ready, run_id) =
        match renders.settle(baseline, stored.as_ref().map(|it| &it.memory))? {
            Continue(settled) => settled,
            Break(outcome) => return Ok(outcome.into()),
        };
    ready.warnings.extend(warnings);
    // An empty render stays empty. Argo CD takes that for a mistake, and prunes nothing.
    if !ready.objects.is_empty() && printer.line.value("show-only").is_none() {
        add_memory(&mut ready, secret, stored, &run_id, key)?;
    }
    if has_lookups
        && task.helm.major()? == Major::Four
        && let Some(helm) = ready.helm.take()
    {
        ready.helm = Some(helm.without_the_cluster(&printer.session)?);
    }
    printer.print(task, ready)
}

/// To a server that is no API server, every object would seem to be missing. Discovery tells.
fn connect(task: &Task, line: &CommandLine) -> Result<Cluster> {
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

/// Only for a chart that needs it, since Helm 4 then passes over `--api-versions` and `--kube-version`.
fn allow_lookups(session: &mut Session, warnings: &mut Vec<Diagnostic>) -> Result<bool> {
    let is_helm_4 = session.helm.major()? == Major::Four;
    if session.line.value("dry-run") == Some("server")
        || is_helm_4 && session.line.is_on("validate")
    {
        return Ok(true);
    }
    if !replay::may_look_up(session) {
        return Ok(false);
    }
    if !session.helm.version()?.has_server_dry_run() {
        warnings.push(Diagnostic::new("`lookup` finds nothing before Helm 3.13"));
        return Ok(false);
    }
    session.line.remove(&["dry-run"]);
    session.line.add("dry-run", "server");
    Ok(true)
}

/// Under helmfile's patches a chart is rendered twice, and each render has a memory of its own.
fn blank_secret(release: &Release, line: &CommandLine) -> Value {
    let purpose = if chartify::is_first_render(line) {
        "unpatched"
    } else {
        "memory"
    };
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": format!("becalm.{}.{purpose}", release.name), "namespace": release.namespace},
    })
}

fn read_memory(
    cluster: &Cluster,
    secret: &Value,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Stored>> {
    let Some(live) = cluster.get(secret).map_err(unreadable)? else {
        return Ok(None);
    };
    let packed = config::content(&live)
        .remove(Memory::KEY)
        .unwrap_or_default()
        .into_owned();
    match Memory::unpack(&packed) {
        Ok(memory) => Ok(Some(Stored {
            memory,
            packed,
            uid: live.uid().into(),
        })),
        Err(problem) => {
            let warning = Diagnostic::new(format!("cannot use {}: {problem}", secret.id()));
            warnings.push(warning.detail("Generated values are read back from the live objects."));
            Ok(None)
        }
    }
}

/// Once a memory is applied, every render has the same key.
fn release_key(options: &Options, stored: Option<&Stored>) -> Result<ReleaseKey> {
    match stored {
        _ if options.hash_key.is_set() => Ok(ReleaseKey::default()),
        Some(Stored { memory, uid, .. }) => Ok(memory.key.unwrap_or(ReleaseKey::from_uid(uid))),
        None => ReleaseKey::random(),
    }
}

fn live_secrets(discoverer: &Discoverer, objects: &[Value]) -> Result<Vec<Value>> {
    let mut secrets: Vec<&Value> = objects.iter().collect();
    secrets.retain(|object| object.known_kind() == Kind::Secret && !object.is_hook());
    Ok(discoverer
        .get_all(&secrets)?
        .into_iter()
        .flatten()
        .collect())
}

struct Renders<'a> {
    task: &'a Task<'a>,
    printer: &'a Printer<'a>,
}

impl Renders<'_> {
    /// Gives the render with its run id.
    ///
    /// A render is no deploy: Argo CD makes many, and syncs when one differs. So hooks and Jobs with
    /// `becalm/run: always` first keep all that they had. Only if something else has changed do they get the present.
    fn settle(
        &self,
        mut baseline: Baseline,
        memory: Option<&Memory>,
    ) -> Result<ControlFlow<Outcome, (Ready, String)>> {
        let now = jiff::Timestamp::now().as_nanosecond().to_string();
        let Some(memory) = memory else {
            return self.render(&baseline, now);
        };
        let first = self.render(&baseline, memory.run_id.clone())?;
        let Continue((ready, _)) = &first else {
            return Ok(first);
        };
        let runs_on_each_deploy = |object: &Value| {
            let policy = self.task.options.settings.policy(object);
            object.is_hook() && memory.has_values() || policy.run == Run::Always
        };
        if memory.is_of(&ready.objects) || !ready.objects.iter().any(runs_on_each_deploy) {
            return Ok(first);
        }
        drop(first);
        if let Source::Live(earlier) = &mut baseline.source {
            earlier.operations = vec![Operation::Install, Operation::Upgrade];
        }
        self.render(&baseline, now)
    }

    fn render(
        &self,
        baseline: &Baseline,
        run_id: String,
    ) -> Result<ControlFlow<Outcome, (Ready, String)>> {
        let run_id = self.task.options.run_id.clone().unwrap_or(run_id);
        let options = &Options {
            run_id: Some(run_id.clone()),
            ..self.task.options.clone()
        };
        let task = Task {
            options,
            ..*self.task
        };

        Ok(self
            .printer
            .render(&task, baseline)?
            .map_continue(|ready| (ready, run_id)))
    }
}

/// While the objects stay the same, so does the Secret, byte for byte.
fn add_memory(
    ready: &mut Ready,
    mut secret: Value,
    stored: Option<Stored>,
    run_id: &str,
    key: ReleaseKey,
) -> Result<()> {
    let packed = match (stored, ready.record.take()) {
        (Some(stored), _) if stored.memory.is_of(&ready.objects) => Some(stored.packed),
        (_, record) => {
            let mut memory = Memory::new(record.unwrap_or_default(), &ready.objects, run_id);
            memory.key = Some(key);
            memory.pack(ROOM)?
        }
    };
    let Some(packed) = packed else {
        ready.warnings.push(
            Diagnostic::new("the generated values are too large to be stored")
                .detail("Each render reads them back from the live objects."),
        );
        return Ok(());
    };
    secret["data"] = json!({Memory::KEY: config::encode_bytes(&packed)});
    documents::append(&mut ready.stream, "becalm-memory.yaml", &secret)
}
