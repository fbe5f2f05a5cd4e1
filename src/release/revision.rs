//! One revision of a release, as Helm stores it.

use std::collections::HashMap;

use serde_json::Value;

use super::undo::Undo;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::storage::{self, RevisionStatus};
use crate::k8s::{Kind, Object, config, hook, manifest, marks, placeholder};
use crate::yaml::path::items;

#[derive(Clone, Default)]
pub struct Revision {
    pub number: u64,
    pub status: RevisionStatus,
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
}

/// Each is empty where the chart does not state it.
#[derive(Clone, Default)]
pub struct ChartVersion {
    pub chart: String,
    pub app: String,
}

impl ChartVersion {
    /// From a `Chart.yaml`, in which a version may be a number.
    pub fn of(metadata: &Value) -> Self {
        let [chart, app] = ["version", "appVersion"].map(|key| match &metadata[key] {
            Value::Number(number) => number.to_string(),
            _ => metadata.text(key).into(),
        });
        Self { chart, app }
    }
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

/// A file of the chart that Helm has stored with a revision. One that is damaged is empty.
pub fn stored_file(chart: &Value, name: &str) -> Option<Vec<u8>> {
    let mut files = items(&chart["templates"]).chain(items(&chart["files"]));
    let file = files.find(|file| file["name"] == name)?;
    Some(config::decode(file.text("data")).unwrap_or_default())
}

impl Revision {
    /// From the Secret or the ConfigMap that Helm stores it in.
    pub(super) fn from_record(record: &Value) -> Result<Self> {
        Self::from_json(storage::unpack(record)?, record.uid())
            .context(format!("cannot read {}", record.id()))
    }

    /// From Helm's own JSON, which `storage::unpack` gives.
    pub(super) fn from_json(mut release: Value, uid: &str) -> Result<Self> {
        Undo::apply_own(&mut release)?;
        let mut stream = release.text("manifest").to_owned();
        for hook in items(&release["hooks"]) {
            stream.extend(["\n---\n", hook.text("manifest")]);
        }
        stream.push('\n');
        // Helm leaves a time empty that it never set.
        let time = |key| {
            release["info"]
                .text(key)
                .parse()
                .unwrap_or(jiff::Timestamp::UNIX_EPOCH)
        };
        let mut revision = Self {
            number: release["version"]
                .as_u64()
                .ok_or_else(|| Diagnostic::new("it has no number"))?,
            status: RevisionStatus::parse(release["info"].text("status")),
            installation: time("first_deployed").as_nanosecond().to_string(),
            uid: uid.into(),
            deployed_at: time("last_deployed").as_second(),
            server_side: release["apply_method"] == "ssa",
            objects: manifest::objects(&stream)?,
            hook_runs: HashMap::new(),
            chart: release["chart"].take(),
            values: release["config"].take(),
        };
        revision.read_runs(&release["hooks"]);
        Ok(revision)
    }

    pub fn chart_version(&self) -> ChartVersion {
        ChartVersion::of(self.chart.metadata())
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

    /// Fills in `hook_runs`, and takes back the edits with which becalm kept a hook or a Job from running.
    fn read_runs(&mut self, hooks: &Value) {
        for object in &mut self.objects {
            placeholder::restore(object);
            if hook::unskip(object) {
                self.hook_runs
                    .insert(HookName::of(object), HookRun::Skipped);
            }
        }
        for hook in items(hooks) {
            let id = format!("{}/{}", hook.kind(), hook.text("name"));
            let name = HookName::new(id, &hook["events"].to_string());
            match hook["last_run"].text("phase") {
                "" => {}
                // Hooks in two namespaces can share a name, and then the worse run stands for both.
                "Succeeded" => {
                    self.hook_runs.entry(name).or_insert(HookRun::Succeeded);
                }
                _ => {
                    self.hook_runs.insert(name, HookRun::Unfinished);
                }
            }
        }
    }
}
