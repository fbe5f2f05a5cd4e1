//! `helm dependency build` on a machine that has never heard of the chart's repositories.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::chart::{self, Chart};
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
    let mut addresses = repositories(&Chart::load(folder)?);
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

/// Those with an index. A registry or a folder needs no adding.
fn repositories(chart: &Chart) -> Vec<String> {
    let mut addresses = Vec::new();
    for file in [chart::METADATA, "requirements.yaml"] {
        let text = chart.files.get(file).map_or(&[][..], Vec::as_slice);
        let list: Value = serde_yaml::from_slice(text).unwrap_or_default();
        for dependency in items(&list["dependencies"]) {
            let address = dependency.text("repository");
            if address.starts_with("https://") || address.starts_with("http://") {
                addresses.push(address.trim_end_matches('/').to_owned());
            }
        }
    }
    addresses.sort();
    addresses.dedup();
    addresses
}
