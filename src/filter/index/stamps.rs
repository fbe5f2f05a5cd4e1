//! Which stamps and chart labels the filter may rewrite.
//!
//! Both change between deploys without meaning anything to a pod: `rollme: x7Kq2` on every render, and
//! `helm.sh/chart: shop-1.2.0` with every chart version. The rules that rewrite them and the hashes that leave them
//! out must agree, so both ask here.

use serde_json::Value;

use super::object_info::ObjectInfo;
use super::stream::Index;
use crate::k8s::selector::Selector;
use crate::k8s::{Kind, Object, marks};
use crate::settings::{Options, Restart, Run};
use crate::yaml::path::entries;

/// The two parts of `metadata` that can hold a stamp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Labels,
    Annotations,
}

impl Section {
    pub fn key(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }
}

pub struct Stamp {
    pub section: Section,
    pub key: String,
}

/// The stamps in the metadata of an object or a template.
pub fn all(options: &Options, holder: &Value) -> Vec<Stamp> {
    let mut found = Vec::new();
    for section in [Section::Labels, Section::Annotations] {
        for (key, _) in entries(&holder.metadata()[section.key()]) {
            if options.settings.stamps.contains(key) {
                let key = key.clone();
                found.push(Stamp { section, key });
            }
        }
    }
    found
}

/// The stamps of a pod template that may be given another value.
pub fn rewritable(index: &Index, info: &ObjectInfo, template: &Value) -> Vec<Stamp> {
    let options = index.options;
    if stay_as_rendered(options, info) {
        return Vec::new();
    }
    let mut stamps = all(options, template);
    stamps.retain(|stamp| {
        stamp.section != Section::Labels || !is_selected(index, &stamp.key, template)
    });
    stamps
}

/// Whether the user wants the object's stamps to go on restarting or rerunning it on every deploy.
pub fn stay_as_rendered(options: &Options, info: &ObjectInfo) -> bool {
    let runs_by_stamps =
        info.kind == Kind::Job && info.policy.run == Run::Always && options.run_id.is_none();
    runs_by_stamps || info.policy.restart == Some(Restart::Always)
}

/// The chart labels of a pod template that no selector needs.
pub fn rewritable_chart_labels(index: &Index, template: &Value) -> Vec<&'static str> {
    marks::CHART_LABELS
        .into_iter()
        .filter(|label| template.label(label).is_some() && !is_selected(index, label, template))
        .collect()
}

/// Whether the object's pod templates get the label `skaffold.dev/run-id`.
///
/// When Skaffold runs after the filter it is told to leave pod templates alone, so the filter labels them in its place.
pub fn gets_skaffold_run_id(options: &Options, info: &ObjectInfo) -> bool {
    options.skaffold_images.is_some()
        && options.settings.stamps.contains(marks::SKAFFOLD_RUN_ID)
        && info.kind != Kind::Job
        && !stay_as_rendered(options, info)
}

/// Whether any selector in the stream uses this label of the pod template.
pub fn is_selected(index: &Index, label: &str, template: &Value) -> bool {
    // A selector that asks for a stamp's very value is taken to mean this template. That would not do for a chart
    // label, whose value all workloads of a chart share.
    let is_stamp = !marks::CHART_LABELS.contains(&label);
    let asks_for_value = |selector: &Selector| {
        selector
            .required()
            .any(|(key, value)| key == label && template.label(key) == Some(value))
    };
    index.selectors_using(label).iter().any(|selector| {
        selector.depends_on(label, template) || (is_stamp && asks_for_value(selector))
    })
}
