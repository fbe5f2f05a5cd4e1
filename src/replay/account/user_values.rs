//! Renders the experiments with which `values` says what became of the user's values.

use std::collections::HashSet;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::process;
use crate::helm::supplied::Supplied;
use crate::k8s::{Object, config};
use crate::release::Revision;
use crate::replay::context::Context;
use crate::replay::instrument::ChartCopy;
use crate::replay::render::{Experiment, Purpose, Render};
use crate::values::{self, Difference, Inputs};
use crate::yaml::path::items;

/// For a plan, and for a deploy whose values or chart have changed.
pub fn warnings(context: Context, render: &Render, supplied: &Supplied) -> Result<Vec<Diagnostic>> {
    let baseline = context.deploy.baseline;
    let deployed = baseline.history.current();
    let is_as_deployed = |deployed: &Revision| {
        let has_its_values = supplied
            .values
            .as_ref()
            .is_some_and(|it| values::are_same(it, &deployed.values));
        has_its_values && is_stored_chart(context.copy, &deployed.chart)
    };
    if !baseline.is_release() || !context.occasion.is_plan && deployed.is_some_and(is_as_deployed) {
        return Ok(Vec::new());
    }
    let differences = |values: &Value| {
        let experiment = Experiment {
            values: Some(values),
            ..context.experiment(Purpose::TestValues, render.replay())
        };
        match context.renderer.experiment(&experiment) {
            Ok(other) => Ok(compare(render, &other)),
            // To make the chart fail is an effect too.
            Err(_) => process::check_interrupt().map(|()| None),
        }
    };
    let inputs = Inputs {
        chart: &context.copy.original,
        supplied,
        deployed,
        objects: &render.objects,
    };
    values::warnings(&inputs, &differences)
}

/// `None` if they differ in more than some fields.
fn compare(render: &Render, other: &Render) -> Option<Vec<Difference>> {
    if other.objects == render.objects {
        return Some(Vec::new());
    }
    let mut differences = Vec::new();
    for field in render.differences(other) {
        let object = render.object_of(&field).id().to_string();
        differences.push(Difference {
            object,
            field: field.path,
        });
    }
    (!differences.is_empty() && other.objects.len() == render.objects.len()).then_some(differences)
}

/// By its version and its templates, which Helm has stored as they are or as becalm rewrote them.
fn is_stored_chart(copy: &ChartCopy, stored: &Value) -> bool {
    let charts = copy.original.metadata().unwrap_or_default();
    let own = charts.iter().find(|(folder, _)| folder.is_empty());
    let originals = copy.original.files.values().map(Vec::as_slice);
    let files: HashSet<&[u8]> = copy.stored_files().chain(originals).collect();
    own.is_some_and(|(_, own)| own["version"] == stored["metadata"]["version"])
        && items(&stored["templates"]).all(|file| {
            let is_added = file.text("name").contains("becalm");
            is_added
                || config::decode(file.text("data"))
                    .is_some_and(|bytes| bytes.is_empty() || files.contains(&bytes[..]))
        })
}
