//! Gets the chart that a command line names, doing first what Helm would do before it loads one:
//! download, `--verify` and `--dependency-update`.

use std::fs;
use std::path::{Path, PathBuf};

use super::chart::{self, Chart};
use super::command_line::CommandLine;
use super::program::Helm;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::yaml::path::items;

/// Flags that say where a chart comes from.
const SOURCE_FLAGS: [&str; 13] = [
    "repo",
    "version",
    "devel",
    "verify",
    "keyring",
    "username",
    "password",
    "pass-credentials",
    "plain-http",
    "ca-file",
    "cert-file",
    "key-file",
    "insecure-skip-tls-verify",
];
/// Flags that say where Helm keeps its repositories and logins.
const HOME_FLAGS: [&str; 4] = [
    "registry-config",
    "repository-cache",
    "repository-config",
    "content-cache",
];

/// Makes `line` name a chart on this machine that needs nothing more done to it. A remote one is
/// downloaded into `folder`, once for all renders.
pub fn localize(helm: &Helm, line: &mut CommandLine, folder: &Path) -> Result<()> {
    let name = line.chart().unwrap_or_default().to_owned();
    let path = Path::new(&name);
    // Helm takes a name that starts like a path for one, and reports it if there is none.
    let is_local = path.exists() || path.is_absolute() || name.starts_with('.');
    if !is_local || line.value("repo").is_some() {
        let archive = pull(helm, line, &name, folder)?;
        line.set_chart(&archive.display().to_string());
    } else if line.is_on("verify") {
        let verify = line.derive(&["verify", &name], &["keyring"]);
        helm.ask(&verify)?;
    }
    if line.is_on("dependency-update") && path.is_dir() && lacks_a_dependency(path) {
        let flags = [&HOME_FLAGS[..], &["keyring", "plain-http"]].concat();
        let update = line.derive(&["dependency", "update", &name], &flags);
        helm.ask(&update)?;
    }
    // The login flags stay, since Helm may use them for values that it downloads.
    line.remove(&["repo", "version", "devel", "verify"]);
    Ok(())
}

fn pull(helm: &Helm, line: &CommandLine, name: &str, folder: &Path) -> Result<PathBuf> {
    let attempt = "cannot download the chart";
    let destination = folder.join("download");
    fs::create_dir(&destination).context(attempt)?;
    let mut pull = line.derive(&["pull", name], &[&SOURCE_FLAGS[..], &HOME_FLAGS].concat());
    pull.add("destination", &destination.display().to_string());
    helm.ask(&pull)?;
    for entry in fs::read_dir(&destination).context(attempt)? {
        let path = entry.context(attempt)?.path();
        if path.extension().is_none_or(|extension| extension != "prov") {
            return Ok(path);
        }
    }
    Err(Diagnostic::new(attempt))
}

/// Under `--dependency-update`, Helm updates only a chart that lacks one. It reports a chart that
/// cannot be read itself.
pub(super) fn lacks_a_dependency(folder: &Path) -> bool {
    let Ok(chart) = Chart::load(folder) else {
        return false;
    };
    let Ok(charts) = chart.metadata() else {
        return false;
    };
    let is_present = |name: &serde_json::Value| {
        charts
            .iter()
            .any(|(folder, subchart)| folder.matches('/').count() == 2 && subchart["name"] == *name)
    };
    let lists = [chart::METADATA, "requirements.yaml"]
        .into_iter()
        .filter_map(|file| {
            serde_yaml::from_slice::<serde_json::Value>(chart.files.get(file)?).ok()
        });
    for list in lists {
        if items(&list["dependencies"]).any(|dependency| !is_present(&dependency["name"])) {
            return true;
        }
    }
    false
}
