//! What every step of replay works with.

use serde_json::Value;

use super::instrument::ChartCopy;
use super::previous::Previous;
use super::record::Record;
use super::render::{Experiment, Influence, Render, Renderer, Variation};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub renderer: &'a Renderer<'a>,
    pub copy: &'a ChartCopy,
    pub previous: &'a Previous<'a>,
}

impl<'a> Context<'a> {
    pub fn experiment(&self, record: Record) -> Experiment<'a> {
        Experiment::new(self.copy, record)
    }

    pub fn influence(&self, render: &'a Render, variation: Variation) -> Influence<'a> {
        Influence {
            renderer: self.renderer,
            base: self.experiment(Record::default()),
            render,
            variation,
        }
    }

    /// The values that the user supplied to the deployed revision; `None` where there is no release.
    pub fn stored_values(&self) -> Option<&'a Value> {
        static NONE: std::sync::LazyLock<Value> =
            std::sync::LazyLock::new(|| serde_json::json!({}));
        let baseline = self.previous.baseline;
        let values = &baseline.history.current()?.values;
        Some(if values.is_object() { values } else { &NONE })
    }
}
