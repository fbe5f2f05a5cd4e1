//! Reads a release's revisions from Helm's storage.

use std::collections::HashMap;

use base64::prelude::*;
use serde_json::{Value, json};

use super::baseline::Baseline;
use super::history::{History, Listed};
use super::identity::Release;
use super::revision::Revision;
use crate::cluster::{Answer, Cluster};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::storage::{self, RevisionStatus};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Object, marks};
use crate::parallel;
use crate::yaml::path::items;

/// For `helm get all`, which has no JSON output: one call gives everything but the values, with NUL between the fields.
/// Only Helm 4's type has an apply method. Of the chart it gives the templates, last.
const TEMPLATE: &str = r#"{{$next := "\x00"}}{{$time := "2006-01-02T15:04:05.999999999Z07:00"}}
    {{- with .Release}}{{.Version}}{{$next}}{{.Info.Status}}{{$next}}
    {{- .Info.FirstDeployed.Format $time}}{{$next}}{{.Info.LastDeployed.Format $time}}{{$next}}
    {{- .Chart.Metadata.Version}}{{$next}}{{.Chart.Metadata.AppVersion}}{{$next}}
    {{- if ne (printf "%T" .) "*release.Release"}}{{.ApplyMethod}}{{end}}{{$next}}
    {{- .Manifest}}{{$next}}
    {{- range .Hooks}}{{printf "%s\t%s\t%s\t%v\t%x\n" .LastRun.Phase .Kind .Name .Events .Manifest}}{{end}}{{$next}}
    {{- range .Chart.Templates}}{{printf "%x %s\n" .Data .Name}}{{end}}{{end}}"#;

/// Where one release is stored. Reading Helm's records spares starting Helm, which takes a tenth of a whole upgrade.
/// Only under the SQL driver is Helm itself asked.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub helm: &'a Helm,
    /// It says which cluster.
    pub line: &'a CommandLine,
    pub cluster: &'a Cluster,
    /// Empty if Helm is yet to make one up.
    pub name: &'a str,
}

impl<'a> Store<'a> {
    pub fn new(helm: &'a Helm, line: &'a CommandLine, cluster: &'a Cluster, name: &'a str) -> Self {
        Self {
            helm,
            line,
            cluster,
            name,
        }
    }

    /// Of a release that is in progress, it has only the latest revision.
    pub fn history(&self) -> Result<History> {
        let mut revisions = self.since_deployed()?;
        match revisions.last() {
            Some(latest) if latest.status == RevisionStatus::Uninstalled => revisions.clear(),
            Some(latest) if latest.status.is_in_progress() => {
                drop(revisions.drain(..revisions.len() - 1))
            }
            Some(latest) => {
                let installation = latest.installation.clone();
                revisions.retain(|revision| revision.installation == installation);
            }
            None => {}
        }
        Ok(History(revisions))
    }

    /// The last deployed revision and all later ones.
    pub fn since_deployed(&self) -> Result<Vec<Revision>> {
        match storage::kind() {
            _ if !Release::is_valid_name(self.name) => Ok(Vec::new()),
            Some(kind) => self.history_in_cluster(kind),
            None => self.history_through_helm(),
        }
    }

    /// Every revision, in one small request.
    pub fn list(&self) -> Result<Vec<Listed>> {
        match storage::kind() {
            _ if !Release::is_valid_name(self.name) => Ok(Vec::new()),
            Some(kind) => {
                let labels = storage::selector(self.name);
                let records = self.cluster.list_metadata(kind, &labels)?;
                records.iter().map(as_listed).collect()
            }
            None => self.list_through_helm(),
        }
    }

    /// Without the live objects.
    pub fn release(&self) -> Release {
        Release {
            name: self.name.into(),
            namespace: self.cluster.namespace.clone(),
        }
    }

    pub fn baseline_of(&self, history: History) -> Baseline {
        Baseline::of_release(self.release(), history, HashMap::new())
    }

    /// Any revision that Helm still has.
    pub fn revision(&self, number: u64) -> Result<Option<Revision>> {
        match storage::identity(self.name, number) {
            _ if !Release::is_valid_name(self.name) => Ok(None),
            Some(record) => self
                .cluster
                .get(&record)?
                .as_ref()
                .map(Revision::from_record)
                .transpose(),
            None => self.revision_through_helm(number),
        }
    }

    /// The highest number among the revisions with this status. `None` also under the SQL driver.
    pub fn highest_revision(&self, status: RevisionStatus) -> Answer<Option<u64>> {
        let Some(kind) = storage::kind() else {
            return Ok(None);
        };
        let records = self.records(kind, &format!(",status={status}"))?;
        let number = |record: &Value| record.label("version")?.parse().ok();
        Ok(records.iter().filter_map(number).max())
    }

    /// With the command that frees this very release.
    pub fn refuse_in_progress(&self, history: &History) -> Result<()> {
        let Some(latest) = history.latest().filter(|it| it.status.is_in_progress()) else {
            return Ok(());
        };
        let (name, status) = (self.name, latest.status);
        let command = if status == RevisionStatus::Uninstalling {
            format!("uninstall {name}")
        } else if latest.number == 1 || status == RevisionStatus::PendingInstall {
            // There is nothing earlier to go back to, so this finishes the install.
            format!("rollback {name} {}", latest.number)
        } else {
            // The revision just before the pending one may be a failed one.
            match self.highest_revision(RevisionStatus::Deployed) {
                Ok(Some(good)) => format!("rollback {name} {good}"),
                Ok(None) | Err(_) => format!("rollback {name}"),
            }
        };
        let command = self.cluster.suggest(&format!("becalm helm {command}"));
        let error = Diagnostic::new(format!(
            "release {name} is {status}: another operation is in progress"
        ));
        Err(error.nothing_changed().hint(format!(
            "wait for it; if it was cut off, {command} frees the release"
        )))
    }

    fn records(&self, kind: &str, more_labels: &str) -> Answer<Vec<Value>> {
        let labels = storage::selector(self.name) + more_labels;
        self.cluster
            .list("v1", kind, &self.cluster.namespace, &labels)
    }

    fn history_in_cluster(&self, kind: &str) -> Result<Vec<Revision>> {
        let mut records = self.records(kind, ",status!=superseded")?;
        if records
            .iter()
            .all(|it| RevisionStatus::of_record(it) != RevisionStatus::Deployed)
        {
            records = self.records(kind, "")?;
        }
        let listed = records.iter().map(as_listed).collect::<Result<Vec<_>>>()?;
        let mut revisions = Vec::new();
        for number in since_deployed(&listed) {
            if let Some(position) = listed.iter().position(|it| it.number == number) {
                revisions.push(Revision::from_record(&records[position])?);
            }
        }
        Ok(revisions)
    }

    fn list_through_helm(&self) -> Result<Vec<Listed>> {
        let Some(listing) = self.ask_for_json(&["history", self.name])? else {
            return Ok(Vec::new());
        };
        let mut listed = Vec::new();
        for entry in items(&listing) {
            let status = RevisionStatus::parse(entry.text("status"));
            listed.extend(entry["revision"].as_u64().map(|number| Listed {
                number,
                status,
                ..Listed::default()
            }));
        }
        Ok(listed)
    }

    fn history_through_helm(&self) -> Result<Vec<Revision>> {
        let listed = self.list_through_helm()?;
        let revisions = parallel::map(&since_deployed(&listed), parallel::cores(), |number| {
            self.revision_through_helm(*number)
        });
        revisions
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }

    /// 0 stands for the latest.
    pub fn revision_through_helm(&self, number: u64) -> Result<Option<Revision>> {
        let flag = format!("--revision={number}");
        let Some(answer) = self.ask(&["get", "all", self.name, &flag, "--template", TEMPLATE])?
        else {
            return Ok(None);
        };
        let attempt = format!("cannot read release {}", self.name);
        let mut release = as_stored(&answer).ok_or_else(|| Diagnostic::new(&attempt))?;
        release["config"] = self
            .ask_for_json(&["get", "values", self.name, &flag])?
            .unwrap_or_default();
        Revision::from_json(release, "").map(Some).context(attempt)
    }

    /// `None` if there is no such release or revision.
    fn ask(&self, words: &[&str]) -> Result<Option<String>> {
        match self.helm.ask(&self.line.on_same_cluster(words)) {
            // Helm has no exit status for it.
            Err(error) if error.to_string().contains("release: not found") => Ok(None),
            answer => answer.map(Some),
        }
    }

    fn ask_for_json(&self, words: &[&str]) -> Result<Option<Value>> {
        let Some(answer) = self.ask(&[words, &["--output=json"]].concat())? else {
            return Ok(None);
        };
        serde_json::from_str(&answer).context("cannot read Helm's answer")
    }
}

/// The numbers from the last deployed revision on.
fn since_deployed(listed: &[Listed]) -> Vec<u64> {
    let deployed = listed
        .iter()
        .filter(|it| it.status == RevisionStatus::Deployed);
    let first = deployed.map(|it| it.number).max().unwrap_or(0);
    let mut numbers: Vec<u64> = listed.iter().map(|it| it.number).collect();
    numbers.retain(|number| *number >= first);
    numbers.sort_unstable();
    numbers
}

fn as_listed(record: &Value) -> Result<Listed> {
    let number = record.label("version").unwrap_or_default().parse();
    Ok(Listed {
        number: number.context(format!("cannot read Helm's record {}", record.name()))?,
        status: RevisionStatus::of_record(record),
        uid: record.uid().into(),
        is_edited: record.annotation(marks::EDITED).is_some(),
    })
}

/// Puts what [`TEMPLATE`] prints into the JSON that Helm stores.
fn as_stored(answer: &str) -> Option<Value> {
    let fields: Vec<&str> = answer.split('\0').collect();
    let [
        number,
        status,
        first,
        last,
        version,
        app_version,
        method,
        manifest,
        hook_lines,
        files,
    ] = fields[..]
    else {
        return None;
    };
    let mut templates = Vec::new();
    for (data, name) in files.lines().filter_map(|file| file.split_once(' ')) {
        templates
            .push(json!({"name": name, "data": BASE64_STANDARD.encode(hex::decode(data).ok()?)}));
    }
    let mut hooks = Vec::new();
    for line in hook_lines.lines() {
        let [phase, kind, name, events, text] = Vec::from_iter(line.split('\t'))[..] else {
            return None;
        };
        let text = String::from_utf8(hex::decode(text).ok()?).ok()?;
        hooks.push(json!({"kind": kind, "name": name, "events": events, "manifest": text, "last_run": {"phase": phase}}));
    }
    Some(json!({
        "version": number.parse::<u64>().ok()?,
        "info": {"status": status, "first_deployed": first, "last_deployed": last},
        "apply_method": method,
        "manifest": manifest,
        "hooks": hooks,
        "chart": {"metadata": {"version": version, "appVersion": app_version}, "templates": templates},
    }))
}
