//! Reads the CRDs in `crds/`, which Helm shows no post-renderer.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::chart::{self, Chart};
use super::command_line::CommandLine;
use super::process;
use super::program::Helm;
use crate::diagnostic::{Place, Result};
use crate::digest::Digest;
use crate::k8s::{Object, manifest};

/// Of the chart, and of its subcharts' files whose SHA-256 is a key of `enabled`. Of two with one name the first counts,
/// as it does for Helm.
pub fn of(chart: &Chart, enabled: &BTreeMap<String, bool>) -> Result<Vec<Value>> {
    let mut files: Vec<(&String, &Vec<u8>)> = chart.files.iter().collect();
    files.retain(|(path, _)| chart::is_in_crds(path));
    files.sort_by_key(|(path, _)| chart::split_path(path).0.len());
    let (mut definitions, mut names) = (Vec::new(), HashSet::new());
    for (path, bytes) in files {
        let is_own = chart::split_path(path).0.is_empty();
        if !is_own && !enabled.contains_key(&hex::encode(Digest::of_bytes(bytes).as_bytes())) {
            continue;
        }
        let place = Place {
            template: Some(path.clone()),
            ..Place::default()
        };
        let objects =
            manifest::objects(&String::from_utf8_lossy(bytes)).map_err(|error| error.at(place))?;
        for object in objects {
            if object.is_definition() && names.insert(object.name().to_owned()) {
                definitions.push(object);
            }
        }
    }
    Ok(definitions)
}

/// What `helm install` would create before it renders, where there is no render to tell which subcharts are enabled.
/// `template` is a `helm template` of a chart on this machine. Its templates are left out: they may insist on these APIs.
pub fn of_install(helm: &Helm, template: &CommandLine) -> Result<Vec<Value>> {
    let chart = Chart::load(Path::new(template.chart().unwrap_or_default()))?;
    if !chart.files.keys().any(|path| chart::is_in_crds(path)) {
        return Ok(Vec::new());
    }
    let folder = process::private_folder()?;
    let mut line = template.clone();
    line.set_chart(&chart.without_templates().pack_into(folder.path())?);
    line.add("include-crds", "true");
    manifest::objects(&helm.ask(&line)?)
}
