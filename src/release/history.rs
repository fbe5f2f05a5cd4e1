//! What Helm has stored about a release.

use std::collections::HashMap;

use base64::prelude::*;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Kind, Object, config, hook, manifest, marks, placeholder};
use crate::parallel;
use crate::yaml::path::items;

/// For `helm get all`: one call gives everything but the values, with NUL between the fields. Only
/// Helm 4's type has an apply method. Of the chart it gives the templates, last.
const TEMPLATE: &str = r#"{{$next := "\x00"}}{{with .Release}}{{.Version}}{{$next}}{{.Info.Status}}{{$next}}
    {{- .Info.FirstDeployed.UnixNano}}{{$next}}{{.Info.LastDeployed.Unix}}{{$next}}
    {{- .Chart.Metadata.Version}}{{$next}}{{.Chart.Metadata.AppVersion}}{{$next}}
    {{- if ne (printf "%T" .) "*release.Release"}}{{.ApplyMethod}}{{end}}{{$next}}
    {{- .Manifest}}{{range .Hooks}}{{"\n---\n"}}{{.Manifest}}{{end}}{{"\n"}}{{$next}}
    {{- range .Hooks}}{{printf "%s %s/%s %v\n" .LastRun.Phase .Kind .Name .Events}}{{end}}{{$next}}
    {{- range .Chart.Templates}}{{printf "%x %s\n" .Data .Name}}{{end}}{{end}}"#;

#[derive(Clone, Default)]
pub struct Revision {
    pub number: u64,
    pub status: String,
    /// Tells one installation of a release name from the next.
    pub installation: String,
    /// Of the object that Helm stores it in. Empty under the SQL storage driver.
    pub uid: String,
    /// In seconds since the epoch.
    pub deployed_at: i64,
    pub server_side: bool,
    /// With the hooks. A skipped hook and a placeholder are as they were before becalm made them so.
    pub objects: Vec<Value>,
    /// The hooks that this revision started or skipped.
    pub hook_runs: HashMap<HookName, HookRun>,
    /// The chart without its subcharts, in Helm's own JSON.
    pub chart: Value,
    /// The values that the user supplied.
    pub values: Value,
    /// For an earlier render that stands in for a revision, its text.
    pub printed: Option<String>,
}

/// A chart may have one hook for the install and another of the same name for upgrades.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HookName {
    /// KIND/NAME.
    id: String,
    is_for_upgrades: bool,
}

impl HookName {
    fn new(id: String, events: &str) -> Self {
        Self {
            id,
            is_for_upgrades: events.contains("-upgrade"),
        }
    }

    fn of(hook: &Value) -> Self {
        let events = hook.annotation(marks::HOOK).unwrap_or_default();
        Self::new(hook.id().to_string(), events)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookRun {
    Succeeded,
    /// It had succeeded before, and had not changed.
    Skipped,
    /// It failed, or Helm did not see its end.
    Unfinished,
}

/// The kind of object that Helm keeps a revision in. `None` under the SQL driver.
pub fn storage_kind() -> Option<&'static str> {
    match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
        "" | "secret" | "secrets" => Some("Secret"),
        "configmap" | "configmaps" => Some("ConfigMap"),
        _ => None,
    }
}

/// The revisions that the cluster's objects can have come from, oldest first: the deployed one and
/// the failed ones after it. Empty if there is no such release.
#[derive(Clone, Default)]
pub struct History(pub Vec<Revision>);

impl History {
    pub fn read(helm: &Helm, line: &CommandLine, cluster: &Cluster, release: &str) -> Result<Self> {
        // Reading Helm's objects spares starting Helm, which takes a tenth of a whole upgrade.
        let mut revisions = match storage_kind() {
            Some(kind) => from_cluster(cluster, kind, release)?,
            None => through_helm(helm, line, release)?,
        };
        match revisions.last() {
            Some(latest) if latest.status == "uninstalled" => revisions.clear(),
            Some(latest) if latest.is_pending() => drop(revisions.drain(..revisions.len() - 1)),
            Some(latest) => {
                let installation = latest.installation.clone();
                revisions.retain(|revision| revision.installation == installation);
            }
            None => {}
        }
        Ok(Self(revisions))
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// For an earlier render that stands in for a revision: adds objects that it lacks.
    pub fn add_objects(&mut self, objects: &[Value]) {
        if self.0.is_empty() && !objects.is_empty() {
            self.0.push(Revision::default());
        }
        if let Some(latest) = self.0.last_mut() {
            latest.objects.extend_from_slice(objects);
        }
    }

    pub fn is_pending(&self) -> bool {
        self.latest().is_some_and(Revision::is_pending)
    }

    pub fn next_number(&self) -> u64 {
        self.latest().map_or(1, |latest| latest.number + 1)
    }

    /// The revision that Helm compares an upgrade with.
    pub fn current(&self) -> Option<&Revision> {
        self.0
            .iter()
            .find(|revision| revision.status == "deployed")
            .or(self.latest())
    }

    /// The objects of every revision, without hooks.
    pub fn objects(&self) -> impl Iterator<Item = &Value> + Clone {
        self.0
            .iter()
            .flat_map(|revision| &revision.objects)
            .filter(|object| !object.is_hook())
    }

    pub fn refuse_pending(&self, release: &str) -> Result<()> {
        let Some(pending) = self.latest().filter(|latest| latest.is_pending()) else {
            return Ok(());
        };
        Err(Diagnostic::new(format!(
            "release {release} is {}: another operation is in progress",
            pending.status
        ))
        .detail("Nothing was changed.")
        .hint(format!(
            "wait for it; if it was cut off, `becalm helm rollback {release}` frees the release"
        )))
    }
}

impl Revision {
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending") || self.status == "uninstalling"
    }

    pub fn run_of(&self, hook: &Value) -> Option<HookRun> {
        self.hook_runs.get(&HookName::of(hook)).copied()
    }

    /// The hook Jobs that Helm started, and did not see succeed.
    pub fn unfinished_hook_jobs(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|job| {
            job.known_kind() == Kind::Job
                && job.is_hook()
                && self.run_of(job) == Some(HookRun::Unfinished)
        })
    }

    /// Fills in `hook_runs`, and takes back the edits with which becalm kept a hook or a Job from running. `phases`
    /// has each hook with the phase of its last run in Helm's words.
    fn with_runs(mut self, phases: Vec<(HookName, &str)>) -> Self {
        for object in &mut self.objects {
            placeholder::restore(object);
            if hook::unskip(object) {
                self.hook_runs
                    .insert(HookName::of(object), HookRun::Skipped);
            }
        }
        for (hook, phase) in phases {
            match phase {
                "" => {}
                // Hooks in two namespaces can share a name, and then the worse run stands for both.
                "Succeeded" => {
                    self.hook_runs.entry(hook).or_insert(HookRun::Succeeded);
                }
                _ => {
                    self.hook_runs.insert(hook, HookRun::Unfinished);
                }
            }
        }
        self
    }
}

/// Of some revisions, each with its status, the numbers from the last deployed one on.
fn since_deployed(listed: &[(u64, &str)]) -> Vec<u64> {
    let deployed = listed.iter().filter(|(_, status)| *status == "deployed");
    let first = deployed.map(|(number, _)| *number).max().unwrap_or(0);
    let mut numbers: Vec<u64> = listed.iter().map(|(number, _)| *number).collect();
    numbers.retain(|number| *number >= first);
    numbers.sort_unstable();
    numbers
}

/// `kind` is what Helm keeps its revisions in.
fn from_cluster(cluster: &Cluster, kind: &str, release: &str) -> Result<Vec<Revision>> {
    // The name goes into a selector. Helm refuses one with other characters itself.
    if !release
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || "-.".contains(it))
    {
        return Ok(Vec::new());
    }
    let list = |labels: &str| cluster.list("v1", kind, &cluster.namespace, labels);
    let own = format!("owner=helm,name={release}");
    let mut stored = list(&format!("{own},status!=superseded"))?;
    if stored
        .iter()
        .all(|it| it.label("status") != Some("deployed"))
    {
        stored = list(&own)?;
    }
    let mut listed = Vec::new();
    for object in &stored {
        let number = object.label("version").unwrap_or_default().parse();
        let number = number.context(format!("cannot read {}", object.id()))?;
        listed.push((number, object.label("status").unwrap_or_default()));
    }
    let mut revisions = Vec::new();
    for number in since_deployed(&listed) {
        if let Some(position) = listed.iter().position(|(other, _)| *other == number) {
            revisions.push(decode(&stored[position])?);
        }
    }
    Ok(revisions)
}

fn decode(stored: &Value) -> Result<Revision> {
    let attempt = format!("cannot read {}", stored.id());
    let text = config::content(stored)
        .remove("release")
        .unwrap_or_default();
    let packed = BASE64_STANDARD.decode(text).context(&attempt)?;
    let text = std::io::read_to_string(GzDecoder::new(&packed[..])).context(&attempt)?;
    let mut release: Value = serde_json::from_str(&text).context(&attempt)?;
    let mut stream = release.text("manifest").to_owned();
    let hooks = release
        .get_mut("hooks")
        .map(Value::take)
        .unwrap_or_default();
    let mut phases = Vec::new();
    for hook in items(&hooks) {
        stream.extend(["\n---\n", hook.text("manifest")]);
        let id = format!("{}/{}", hook.kind(), hook.text("name"));
        let name = HookName::new(id, &hook["events"].to_string());
        phases.push((name, hook["last_run"].text("phase")));
    }
    stream.push('\n');
    // Helm leaves a time empty that it never set.
    let time = |key| {
        release["info"]
            .text(key)
            .parse()
            .unwrap_or(jiff::Timestamp::UNIX_EPOCH)
    };
    let revision = Revision {
        number: release["version"]
            .as_u64()
            .ok_or_else(|| Diagnostic::new(&attempt))?,
        status: release["info"].text("status").into(),
        installation: time("first_deployed").as_nanosecond().to_string(),
        uid: stored.uid().into(),
        deployed_at: time("last_deployed").as_second(),
        server_side: release["apply_method"] == "ssa",
        objects: manifest::objects(&stream).context(&attempt)?,
        chart: release["chart"].take(),
        values: release["config"].take(),
        ..Revision::default()
    };
    Ok(revision.with_runs(phases))
}

/// Works with every storage driver.
fn through_helm(helm: &Helm, line: &CommandLine, release: &str) -> Result<Vec<Revision>> {
    let listing = match json(helm, line, &["history", release]) {
        Err(error) if is_not_found(&error) => return Ok(Vec::new()),
        listing => listing?,
    };
    let listed: Vec<(u64, &str)> = items(&listing)
        .filter_map(|entry| Some((entry["revision"].as_u64()?, entry.text("status"))))
        .collect();
    let with_values = |number: &u64| -> Result<Option<Revision>> {
        let revision_flag = format!("--revision={number}");
        let values = json(helm, line, &["get", "values", release, &revision_flag])?;
        let revision = revision(helm, line, release, Some(*number))?;
        Ok(revision.map(|revision| Revision { values, ..revision }))
    };
    let revisions = parallel::map(&since_deployed(&listed), parallel::cores(), with_values);
    revisions
        .into_iter()
        .filter_map(Result::transpose)
        .collect()
}

/// Helm has no exit status for it.
fn is_not_found(error: &Diagnostic) -> bool {
    error.to_string().contains("release: not found")
}

/// The latest revision, or the one with this number. It lacks its values.
pub fn revision(
    helm: &Helm,
    line: &CommandLine,
    release: &str,
    number: Option<u64>,
) -> Result<Option<Revision>> {
    let revision_flag = format!("--revision={}", number.unwrap_or(0));
    let words = [
        "get",
        "all",
        release,
        &revision_flag,
        "--template",
        TEMPLATE,
    ];
    let answer = match helm.ask(&line.on_same_cluster(&words)) {
        Err(error) if is_not_found(&error) => return Ok(None),
        answer => answer?,
    };
    let fields: Vec<&str> = answer.split('\0').collect();
    let attempt = format!("cannot read release {release}");
    let [
        number,
        status,
        installation,
        deployed_at,
        version,
        app_version,
        method,
        stream,
        hooks,
        files,
    ] = fields[..]
    else {
        return Err(Diagnostic::new(attempt));
    };
    let mut templates = Vec::new();
    for (data, name) in files.lines().filter_map(|file| file.split_once(' ')) {
        let data = BASE64_STANDARD.encode(hex::decode(data).context(&attempt)?);
        templates.push(json!({"name": name, "data": data}));
    }
    let metadata = json!({"version": version, "appVersion": app_version});
    let mut phases = Vec::new();
    for hook in hooks.lines() {
        if let [phase, id, events] = Vec::from_iter(hook.splitn(3, ' '))[..] {
            phases.push((HookName::new(id.into(), events), phase));
        }
    }
    let revision = Revision {
        number: number.parse().context(&attempt)?,
        status: status.into(),
        installation: installation.into(),
        deployed_at: deployed_at.parse().context(&attempt)?,
        server_side: method == "ssa",
        objects: manifest::objects(stream).context(&attempt)?,
        chart: json!({"metadata": metadata, "templates": templates}),
        ..Revision::default()
    };
    Ok(Some(revision.with_runs(phases)))
}

fn json(helm: &Helm, line: &CommandLine, words: &[&str]) -> Result<Value> {
    let mut line = line.on_same_cluster(words);
    line.add("output", "json");
    serde_json::from_str(&helm.ask(&line)?).context("cannot read Helm's answer")
}
