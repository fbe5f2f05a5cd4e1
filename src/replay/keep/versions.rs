//! The versions that the chart and its subcharts had when they were deployed.

use serde_json::{Map, Value};

use crate::diagnostic::Result;
use crate::k8s::{Object, marks};
use crate::replay::context::Context;
use crate::replay::instrument::Versions;
use crate::replay::render::Render;

/// Only those that differ from the present ones. Helm stores the top chart's. A subchart's are read
/// from the labels of its objects, which is also how they get into a checksum.
pub fn deployed(context: Context, render: &Render) -> Result<Versions> {
    let deploy = context.deploy;
    let charts = context.copy.original.metadata()?;
    let mut versions = Versions::new();
    for (folder, metadata) in &charts {
        let mut old = Map::new();
        for object in &render.objects {
            let Some(deployed) = deploy.partner(object) else {
                continue;
            };
            for label in marks::CHART_LABELS {
                let suffix = format!("-{}", text(&metadata["version"]).replace('+', "_"));
                let Some(name) = object
                    .label(label)
                    .and_then(|label| label.strip_suffix(&suffix))
                else {
                    continue;
                };
                // The label of a subchart with an alias has that for its name.
                let is_own = metadata["name"] == name
                    || charts.iter().all(|(_, other)| other["name"] != name);
                let version = deployed
                    .label(label)
                    .and_then(|label| label.strip_prefix(name)?.strip_prefix('-'));
                if let (true, Some(version)) = (is_own, version) {
                    old.insert("version".into(), version.replace('_', "+").into());
                    if object.label(marks::APP_VERSION) == Some(&text(&metadata["appVersion"])) {
                        old.extend(
                            deployed
                                .label(marks::APP_VERSION)
                                .map(|it| ("appVersion".into(), it.into())),
                        );
                    }
                }
            }
        }
        if let ("", Some(current)) = (*folder, deploy.baseline.history.current()) {
            for key in ["version", "appVersion"] {
                let stored = current.chart["metadata"].text(key);
                if !stored.is_empty() {
                    old.insert(key.into(), stored.into());
                }
            }
        }
        old.retain(|key, version| *version != text(&metadata[key]));
        if !old.is_empty() {
            versions.insert((*folder).into(), old);
        }
    }
    Ok(versions)
}

/// The present versions, which a field may simply repeat.
pub fn present(context: Context) -> Result<Vec<String>> {
    let charts = context.copy.original.metadata()?;
    let both =
        |(_, metadata): &(&str, Value)| ["version", "appVersion"].map(|key| text(&metadata[key]));
    Ok(charts.iter().flat_map(both).collect())
}

/// A version that is not quoted may read as a number.
fn text(version: &Value) -> String {
    match version {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
