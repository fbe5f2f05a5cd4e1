//! The *reference render*: the chart as it was deployed.

use std::sync::Arc;

use serde_json::Value;

use super::starting::StartingRecord;
use super::{fields, values};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::chart::{self, Chart};
use crate::helm::supplied::Supplied;
use crate::k8s::{Object, config};
use crate::release::Revision;
use crate::replay::context::Context;
use crate::replay::instrument::ChartCopy;
use crate::replay::keep::versions;
use crate::replay::record::{self, Record};
use crate::replay::render::{Experiment, Purpose, Render};
use crate::yaml::path::items;

/// The files that tie the top chart to its subcharts, which Helm does not store as they were.
const DEPENDENCY_FILES: [&str; 2] = [chart::METADATA, "requirements.yaml"];

/// `revision` is the one without a record. An earlier render has none.
pub fn adopt(context: Context, revision: Option<&Revision>) -> Result<StartingRecord> {
    let own_values = revision.map(|it| &it.values).filter(|it| it.is_object());
    let values = own_values.or(context.stored_values());
    let stored_copy = revision
        .zip(values)
        .and_then(|(revision, values)| stored_copy(context, revision, values));
    // The stored chart may not fit today's subcharts, nor the stored values today's chart.
    let mut inputs: Vec<(&ChartCopy, Option<&Value>)> = Vec::new();
    inputs.extend(stored_copy.as_ref().map(|copy| (copy, values)));
    inputs.extend(values.map(|values| (context.copy, Some(values))));
    inputs.push((context.copy, None));
    for (copy, values) in inputs {
        let mut base = Experiment {
            values,
            ..Experiment::new(Purpose::ReadValuesBack, copy, Record::default())
        };
        let Ok(first) = context.renderer.experiment(&base) else {
            continue;
        };
        let has_held_checksums = |object| fields::has_held_checksums(context.deploy, object);
        if first.draws().is_empty()
            && first.log.lookups.is_empty()
            && !first.objects.iter().any(has_held_checksums)
        {
            return Ok(StartingRecord::default());
        }
        base.setup.versions = versions::deployed(context, &first)?;
        let (mut earlier, render) = values::read_back(context, &base, first, revision)?;
        fields::pin(context, &base, &render, &mut earlier)?;
        return Ok(earlier);
    }
    Err(Diagnostic::new(
        "cannot render the chart to read the deployed values back",
    ))
}

/// The stored templates, files and defaults, around today's subcharts.
fn stored_copy(context: Context, revision: &Revision, values: &Value) -> Option<ChartCopy> {
    let stored = &revision.chart;
    let files = || items(&stored["templates"]).chain(items(&stored["files"]));
    // A chart that becalm has stored is already a copy. The SQL driver gives only part of one.
    if files().any(|file| file["name"] == record::FILE || file.text("name").contains("_becalm-"))
        || stored.get("values").is_none()
    {
        return None;
    }
    let mut chart = Chart::default();
    for file in files() {
        chart
            .files
            .insert(file.text("name").into(), config::decode(file.text("data"))?);
    }
    let mut defaults = stored["values"].to_string();
    if stored["values"].is_null() {
        defaults.clear();
    }
    chart
        .files
        .insert(chart::VALUES.into(), defaults.into_bytes());
    for (path, bytes) in &context.copy.original.files {
        if path.starts_with("charts/") || DEPENDENCY_FILES.contains(&path.as_str()) {
            chart.files.insert(path.clone(), bytes.clone());
        }
    }
    copy_with(context, chart, values)
}

fn copy_with(context: Context, chart: Chart, values: &Value) -> Option<ChartCopy> {
    let supplied = Supplied {
        texts: vec![values.to_string().into_bytes()],
        is_complete: true,
        ..Supplied::default()
    };
    ChartCopy::new(chart, &supplied, context.copy.wanted_reporting).ok()
}

/// The chart with the values, defaults and versions of the deployed revision, and the draws of `render`.
pub fn with_stored_values(context: Context, render: &Render) -> Result<Option<Arc<Render>>> {
    let (Some(revision), Some(values)) = (
        context.deploy.baseline.history.current(),
        context.stored_values(),
    ) else {
        return Ok(None);
    };
    // Of a copy that becalm has stored, only the defaults are as the chart had them.
    let with_stored_defaults = || {
        let mut chart = context.copy.original.clone();
        let defaults = revision.chart.get("values").filter(|it| it.is_object())?;
        chart
            .files
            .insert(chart::VALUES.into(), defaults.to_string().into_bytes());
        copy_with(context, chart, values)
    };
    let copy = stored_copy(context, revision, values).or_else(with_stored_defaults);
    let mut experiment = Experiment {
        values: Some(values),
        ..Experiment::new(
            Purpose::ReadValuesBack,
            copy.as_ref().unwrap_or(context.copy),
            render.replay(),
        )
    };
    experiment.setup.versions = versions::deployed(context, render)?;
    context.renderer.experiment(&experiment).map(Some)
}
