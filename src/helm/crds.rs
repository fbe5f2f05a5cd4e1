//! Reads the CRDs in `crds/`, which Helm shows no post-renderer.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::chart::{self, Chart};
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
