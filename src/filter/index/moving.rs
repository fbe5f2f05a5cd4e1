//! The labels and annotations that move between deploys by themselves, and which of them becalm may steady.

use std::collections::HashMap;

use serde_json::Value;

use super::{Member, Survey};
use crate::k8s::selector::{self, Selector};
use crate::k8s::{Kind, Object, marks};
use crate::settings::{Restart, Run};
use crate::yaml::path::entries;

impl Survey<'_> {
    /// The stamps in an object's or template's metadata, each as its section and key.
    pub fn stamps<'v>(
        &self,
        holder: &'v Value,
    ) -> impl Iterator<Item = (&'static str, &'v String)> {
        let keys =
            |section| entries(&holder.metadata()[section]).map(move |(key, _)| (section, key));
        keys("labels")
            .chain(keys("annotations"))
            .filter(|(_, key)| self.options.settings.stamps.contains(key))
    }

    /// The stamps of a pod template that may be given another value.
    pub fn free_stamps(&self, member: &Member, template: &Value) -> Vec<(&'static str, String)> {
        let free = |(section, key): &(&str, &String)| {
            *section != "labels" || !self.is_selected_by(key, template)
        };
        let stamps = self
            .stamps(template)
            .filter(|_| !self.keeps_stamps(member))
            .filter(free);
        let user_stamps = self
            .options
            .helper
            .as_ref()
            .and_then(|helper| helper.user_stamps.get(&member.id));
        let stamps = stamps.filter(|(_, key)| !user_stamps.is_some_and(|keys| keys.contains(key)));
        stamps
            .map(|(section, key)| (section, key.clone()))
            .collect()
    }

    /// Whether the object's stamps stay as rendered, to restart or rerun it on every deploy.
    pub fn keeps_stamps(&self, member: &Member) -> bool {
        let runs_by_stamps = member.kind == Kind::Job
            && member.policy.run == Run::Always
            && self.options.run_id.is_none();
        runs_by_stamps || member.policy.restart == Some(Restart::Always)
    }

    /// The chart-version labels of a pod template that no selector needs.
    pub fn free_chart_labels(&self, template: &Value) -> Vec<&'static str> {
        let free =
            |label: &&str| template.label(label).is_some() && !self.is_selected_by(label, template);
        marks::CHART_LABELS.into_iter().filter(free).collect()
    }

    /// In Skaffold's chain, becalm labels the pod templates that Skaffold would.
    pub fn gets_run_id(&self, member: &Member) -> bool {
        self.options.skaffold_images.is_some()
            && self
                .options
                .settings
                .stamps
                .contains(marks::SKAFFOLD_RUN_ID)
            && member.kind != Kind::Job
            && !self.keeps_stamps(member)
    }

    /// Whether any selector in the stream uses this template's `label`.
    pub fn is_selected_by(&self, label: &str, template: &Value) -> bool {
        let selectors = self.selectors.get_or_init(|| self.read_selectors());
        // Every workload of a chart shares its chart label, so there an equal value alone says nothing.
        let by_value = !marks::CHART_LABELS.contains(&label);
        let uses = |selector: &Selector| {
            selector.depends_on(label, template)
                || by_value
                    && selector
                        .required()
                        .any(|(key, value)| key == label && template.label(key) == Some(value))
        };
        selectors
            .get(label)
            .is_some_and(|users| users.iter().any(uses))
    }

    /// Only selectors that use a stamp or a chart label are kept.
    fn read_selectors(&self) -> HashMap<String, Vec<Selector>> {
        let moving = |_: &Member, object: &mut Value| {
            let uses = selector::selectors(object)
                .into_iter()
                .flat_map(|selector| {
                    let labels = selector
                        .labels()
                        .filter(|label| self.options.is_moving_label(label));
                    labels
                        .map(|label| (label.to_owned(), selector.clone()))
                        .collect::<Vec<_>>()
                });
            Some(uses.collect::<Vec<_>>())
        };
        // The catalogue has parsed every document, so none can fail here.
        let found = self
            .each_object(|member, _| !member.kind.is_config(), moving)
            .unwrap_or_default();
        let mut by_label: HashMap<String, Vec<Selector>> = HashMap::new();
        for (label, selector) in found.flat_map(|(_, uses)| uses) {
            by_label.entry(label).or_default().push(selector);
        }
        by_label
    }
}
