//! What every step of replay works with.

use serde_json::Value;

use super::deploy::Deploy;
use super::instrument::ChartCopy;
use super::record::Record;
use super::render::{Experiment, Influence, Purpose, Render, Renderer, Variation};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub renderer: &'a dyn Renderer,
    pub copy: &'a ChartCopy,
    pub deploy: &'a Deploy<'a>,
    pub occasion: Occasion,
}

/// What replay has to know of the command that it renders for.
#[derive(Clone, Copy, Default)]
pub struct Occasion {
    pub is_helm_3: bool,
    pub is_template: bool,
    pub is_plan: bool,
    /// A plan or a dry run does not, so its record need not reach Helm.
    pub stores_revision: bool,
    /// For a plan, and for `--expect`.
    pub needs_digest: bool,
}

impl<'a> Context<'a> {
    pub fn experiment(&self, purpose: Purpose, record: Record) -> Experiment<'a> {
        Experiment::new(purpose, self.copy, record)
    }

    pub fn influence(
        &self,
        purpose: Purpose,
        render: &'a Render,
        variation: Variation,
    ) -> Influence<'a> {
        Influence {
            renderer: self.renderer,
            base: self.experiment(purpose, Record::default()),
            render,
            variation,
        }
    }

    /// The values that the user supplied to the deployed revision; `None` where there is no release.
    pub fn stored_values(&self) -> Option<&'a Value> {
        static NONE: std::sync::LazyLock<Value> =
            std::sync::LazyLock::new(|| serde_json::json!({}));
        let baseline = self.deploy.baseline;
        let values = &baseline.history.current()?.values;
        Some(if values.is_object() { values } else { &NONE })
    }
}
