//! `helm dependency build` on a machine that has never heard of the chart's repositories.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::chart;
use super::command_line::CommandLine;
use super::process;
use super::program::Helm;
use super::source::lacks_a_dependency;
use crate::diagnostic::{Context, Result};
use crate::k8s::Object;
use crate::yaml::path::items;

/// Fetches what the chart in `folder` lacks. Helm builds only from repositories that it was told of, so they are added
/// to a private list. That starts as a copy of `known`, a `repositories.yaml` with the logins for private ones.
pub fn build(helm: &Helm, folder: &Path, known: Option<&Path>) -> Result<()> {
    if !lacks_a_dependency(folder) {
        return Ok(());
    }
    let home = process::private_folder()?;
    let list = home.path().join("repositories.yaml");
    let mut addresses = addresses(folder);
    // A registry or a folder needs no adding.
    addresses.retain(|it| it.starts_with("https://") || it.starts_with("http://"));
    if let Some(known) = known.filter(|file| file.exists()) {
        let attempt = format!("cannot read {}", known.display());
        let text = fs::read(known).context(&attempt)?;
        fs::write(&list, &text).context("cannot copy the list of repositories")?;
        // Helm reports a list that does not parse.
        let parsed: Value = serde_yaml::from_slice(&text).unwrap_or_default();
        for repository in items(&parsed["repositories"]) {
            addresses.retain(|address| address != repository.text("url").trim_end_matches('/'));
        }
    }
    let run = |words: &[&str]| {
        let mut line = CommandLine::parse(words);
        line.add("repository-config", &list.display().to_string());
        line.add(
            "repository-cache",
            &home.path().join("cache").display().to_string(),
        );
        helm.ask(&line)
    };
    for (number, address) in addresses.iter().enumerate() {
        run(&["repo", "add", &format!("becalm-{number}"), address])?;
    }
    run(&["dependency", "build", &folder.display().to_string()]).map(drop)
}

/// The folders that `file://` dependencies name, from the chart's own.
pub fn local_folders(folder: &Path) -> Vec<PathBuf> {
    let addresses = addresses(folder);
    let paths = addresses.iter().filter_map(|it| it.strip_prefix("file://"));
    paths.map(|path| folder.join(path)).collect()
}

/// The `repository` of each dependency. Helm reports a list that cannot be read.
fn addresses(folder: &Path) -> Vec<String> {
    let mut addresses = Vec::new();
    for file in [chart::METADATA, "requirements.yaml"] {
        let text = fs::read(folder.join(file)).unwrap_or_default();
        let list: Value = serde_yaml::from_slice(&text).unwrap_or_default();
        for dependency in items(&list["dependencies"]) {
            addresses.push(
                dependency
                    .text("repository")
                    .trim_end_matches('/')
                    .to_owned(),
            );
        }
    }
    addresses.sort();
    addresses.dedup();
    addresses
}
