//! Everything that a plan is decided from, arranged for looking things up.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::Id;
use crate::plan::Manifest;
use crate::plan::model::answers::Facts;
use crate::plan::model::current::Current;
use crate::plan::model::diff::{self, FieldChange};
use crate::plan::{Inputs, Intent};
use crate::release::{Baseline, ChartVersion, Release};
use crate::secrets::Redactor;
use crate::settings::{Policy, Requests, Settings};

pub(super) struct Situation<'a> {
    pub baseline: &'a Baseline,
    pub release: &'a Release,
    pub intent: Intent,
    pub settings: &'a Settings,
    pub requests: &'a Requests,
    pub manifest: &'a Manifest,
    pub facts: &'a Facts,
    /// The wanted objects, without hooks.
    pub current: Current<'a>,
    /// The manifest that Helm will compare those with.
    pub stored: HashMap<Id, &'a Value>,
    /// The live version of each wanted or stored object that has one.
    pub live: &'a HashMap<Id, Value>,
    pub redactor: Redactor,
}

impl<'a> Situation<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        manifest: &'a Manifest,
        facts: &'a Facts,
        baseline: &'a Baseline,
    ) -> Self {
        let intent = inputs.intent;
        let every_version = (manifest.objects.iter())
            .chain(intent.stored_with_hooks(baseline))
            .chain(baseline.given())
            .chain(baseline.live.values());
        Self {
            baseline,
            release: &baseline.release,
            intent,
            settings: &inputs.options.settings,
            requests: inputs.requests,
            manifest,
            facts,
            current: Current::new(manifest.without_hooks(), &baseline.release),
            stored: intent.stored(baseline),
            live: &baseline.live,
            redactor: Redactor::new(every_version, &manifest.secrets),
        }
    }

    pub fn policy(&self, object: &Value) -> Policy {
        self.settings.policy(object)
    }

    pub fn deployed_chart(&self) -> ChartVersion {
        let revision = self.intent.compared_revision(self.baseline);
        revision.map(|it| it.chart_version()).unwrap_or_default()
    }

    pub fn is_stored(&self, object: &Value) -> bool {
        self.stored.contains_key(&self.release.id(object))
    }

    pub fn compare(&self, before: &Value, after: &Value) -> Vec<FieldChange> {
        diff::fields(before, after, self.settings, &self.redactor)
    }
}
