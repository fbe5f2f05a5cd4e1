//! What Helm has stored about a release, read through Helm, so that every storage driver works.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Object, manifest};
use crate::parallel;
use crate::yaml::path::items;

/// One call gives everything, with NUL between the fields. Only Helm 4's type has an apply method.
const TEMPLATE: &str = r#"{{$next := "\x00"}}{{with .Release}}{{.Version}}{{$next}}{{.Info.Status}}{{$next}}
    {{- .Info.FirstDeployed.UnixNano}}{{$next}}{{.Info.LastDeployed.Unix}}{{$next}}{{.Chart.Metadata.Version}}{{$next}}
    {{- if ne (printf "%T" .) "*release.Release"}}{{.ApplyMethod}}{{end}}{{$next}}
    {{- .Manifest}}{{range .Hooks}}{{"\n---\n"}}{{.Manifest}}{{end}}{{"\n"}}{{end}}"#;

#[derive(Clone, Default)]
pub struct Revision {
    pub number: u64,
    pub status: String,
    /// Tells one installation of a release name from the next.
    pub installation: String,
    /// In seconds since the epoch.
    pub deployed_at: i64,
    pub chart_version: String,
    pub server_side: bool,
    /// With the hooks.
    pub objects: Vec<Value>,
}

/// The revisions that the cluster's objects can have come from, oldest first: the deployed one and the failed ones
/// after it. Empty if there is no such release.
#[derive(Clone, Default)]
pub struct History(pub Vec<Revision>);

impl History {
    pub fn read(
        helm: &Helm,
        line: &CommandLine,
        _cluster: &Cluster,
        release: &str,
    ) -> Result<Self> {
        let latest =
            revision(helm, line, release, None)?.filter(|latest| latest.status != "uninstalled");
        let Some(latest) = latest else {
            return Ok(Self::default());
        };
        if latest.status == "deployed" || latest.is_pending() {
            return Ok(Self(vec![latest]));
        }
        let listing = json(helm, line, &["history", release])?;
        let number = |entry: &Value| entry["revision"].as_u64();
        let deployed = items(&listing)
            .filter(|entry| entry["status"] == "deployed")
            .filter_map(number)
            .max();
        let earlier: Vec<u64> = items(&listing)
            .filter_map(number)
            .filter(|n| (deployed.unwrap_or(0)..latest.number).contains(n))
            .collect();
        let earlier = parallel::map(&earlier, parallel::cores(), |number| {
            revision(helm, line, release, Some(*number))
        });
        let earlier = earlier
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten();
        Ok(Self(
            earlier
                .filter(|earlier| earlier.installation == latest.installation)
                .chain([latest.clone()])
                .collect(),
        ))
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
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
}

/// The latest revision, or the one with this number.
pub fn revision(
    helm: &Helm,
    line: &CommandLine,
    release: &str,
    number: Option<u64>,
) -> Result<Option<Revision>> {
    let number = number.unwrap_or(0).to_string();
    let answer = match helm.ask(&line.on_same_cluster(&[
        "get",
        "all",
        release,
        "--revision",
        &number,
        "--template",
        TEMPLATE,
    ])) {
        Err(error) if error.to_string().contains("release: not found") => return Ok(None),
        answer => answer?,
    };
    let fields: Vec<&str> = answer.splitn(7, '\0').collect();
    let attempt = format!("cannot read release {release}");
    let [
        number,
        status,
        installation,
        deployed_at,
        chart_version,
        method,
        stream,
    ] = fields[..]
    else {
        return Err(Diagnostic::new(attempt));
    };
    Ok(Some(Revision {
        number: number.parse().context(&attempt)?,
        status: status.into(),
        installation: installation.into(),
        deployed_at: deployed_at.parse().context(&attempt)?,
        chart_version: chart_version.into(),
        server_side: method == "ssa",
        objects: manifest::objects(stream).context(&attempt)?,
    }))
}

/// The values that the user supplied to a revision.
pub fn values(helm: &Helm, line: &CommandLine, release: &str, number: u64) -> Result<Value> {
    json(
        helm,
        line,
        &["get", "values", release, "--revision", &number.to_string()],
    )
}

fn json(helm: &Helm, line: &CommandLine, words: &[&str]) -> Result<Value> {
    let mut line = line.on_same_cluster(words);
    line.add("output", "json");
    serde_json::from_str(&helm.ask(&line)?).context("cannot read Helm's answer")
}
