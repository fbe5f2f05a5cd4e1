//! The files of the chart that a command line names.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

use super::{CommandLine, Helm, process};
use crate::diagnostic::{Context, Diagnostic, Result};

/// Flags that say where a chart comes from.
pub const SOURCE_FLAGS: [&str; 16] = [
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
    "registry-config",
    "repository-cache",
    "repository-config",
];

/// Ends a loop of symbolic links.
const MAX_DEPTH: usize = 24;

pub fn is_folder(line: &CommandLine) -> bool {
    line.chart().is_some_and(|chart| Path::new(chart).is_dir()) && line.value("repo").is_none()
}

/// The path and text of every template and `values.yaml` of the chart and of its subcharts.
pub fn sources(helm: &Helm, line: &CommandLine) -> Result<Vec<(String, String)>> {
    fn collect(path: &Path, depth: usize, found: &mut Vec<(String, String)>) -> io::Result<()> {
        let is_source = |path: &Path| {
            path.ends_with("values.yaml") || path.iter().any(|part| part == "templates")
        };
        if path.is_dir() && depth < MAX_DEPTH {
            fs::read_dir(path)?.try_for_each(|entry| collect(&entry?.path(), depth + 1, found))?;
        } else if path.extension().is_some_and(|extension| extension == "tgz") {
            for entry in tar::Archive::new(GzDecoder::new(File::open(path)?)).entries()? {
                let entry = entry?;
                if is_source(&entry.path()?) {
                    found.push((
                        entry.path()?.display().to_string(),
                        io::read_to_string(entry).unwrap_or_default(),
                    ));
                }
            }
        } else if is_source(path) {
            found.push((
                path.display().to_string(),
                fs::read_to_string(path).unwrap_or_default(),
            ));
        }
        Ok(())
    }
    let folder = process::private_folder()?;
    let (root, mut found) = (unpacked(helm, line, folder.path())?, Vec::new());
    let collected = ["values.yaml", "templates", "charts"]
        .iter()
        .try_for_each(|part| collect(&root.join(part), 0, &mut found));
    collected.context("cannot read the chart").map(|()| found)
}

/// The chart as a folder: its own, or one inside `folder`.
pub(super) fn unpacked(helm: &Helm, line: &CommandLine, folder: &Path) -> Result<PathBuf> {
    let chart = line.chart().unwrap_or_default();
    if is_folder(line) {
        return Ok(chart.into());
    }
    let attempt = "cannot unpack the chart";
    if let Ok(archive) = File::open(chart)
        && line.value("repo").is_none()
    {
        tar::Archive::new(GzDecoder::new(archive))
            .unpack(folder)
            .context(attempt)?;
    } else {
        let mut pull = line.derive(&["pull", chart, "--untar"], &SOURCE_FLAGS);
        pull.add("untardir", &folder.display().to_string());
        helm.ask(&pull)?;
    }
    let mut folders = fs::read_dir(folder)
        .context(attempt)?
        .flatten()
        .map(|entry| entry.path());
    folders
        .find(|folder| folder.join("Chart.yaml").is_file())
        .ok_or_else(|| Diagnostic::new(attempt))
}
