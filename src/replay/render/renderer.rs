//! What replay asks of Helm. `helm.rs` answers with the real one, and the unit tests with a fake.

use std::ops::ControlFlow;
use std::process::Output;
use std::sync::Arc;

use serde_json::Value;

use super::output::Render;
use crate::diagnostic::Result;
use crate::replay::instrument::{ChartCopy, Setup};
use crate::replay::record::Record;

pub trait Renderer {
    /// A render that may be deployed. It takes the place of the candidate before it.
    fn candidate(
        &self,
        copy: &ChartCopy,
        record: &Record,
        setup: &Setup,
    ) -> Result<ControlFlow<NoRender, Render>>;

    fn experiment(&self, experiment: &Experiment) -> Result<Arc<Render>>;

    /// They may run side by side.
    fn experiments(&self, experiments: &[Experiment]) -> Result<Vec<Arc<Render>>> {
        experiments.iter().map(|it| self.experiment(it)).collect()
    }
}

/// Why the chart is rendered. Each render costs the user time, so the log has a line with this for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// It may be deployed or printed.
    Candidate,
    /// The chart itself, and not its copy.
    Plain,
    ReadValuesBack,
    /// Which fields depend on which draw?
    TraceDraws,
    /// Does the chart keep a value by `lookup`?
    TestLookup,
    /// Has anything real changed under a checksum?
    TestChecksums,
    /// Which objects would change with the present time and revision?
    TestMoments,
    /// Has a key among the user's values any effect?
    TestValues,
    /// Which parts does a plan's digest leave out?
    MaskNewValues,
    /// What can be given a constant, where there is no release?
    SteadyOutput,
    /// Which objects does the chart have, where nothing lists them?
    ListObjects,
    /// For `becalm check`.
    Check,
}

/// Why there is no candidate.
pub enum NoRender {
    /// The chart itself does not render, and Helm has said why.
    Ended(Output),
    /// Only the copy does not.
    CopyFailed,
}

/// A render that is only looked at.
#[derive(Clone)]
pub struct Experiment<'a> {
    pub purpose: Purpose,
    pub copy: &'a ChartCopy,
    pub record: Record,
    pub setup: Setup,
    /// In place of all that the command line supplies.
    pub values: Option<&'a Value>,
    /// The values that are to be drawn anew. The same experiment is run only once, and these tell
    /// it from the one that drew them.
    pub unlike: Vec<String>,
}

impl<'a> Experiment<'a> {
    pub fn new(purpose: Purpose, copy: &'a ChartCopy, record: Record) -> Self {
        Self {
            purpose,
            copy,
            record,
            setup: Setup::default(),
            values: None,
            unlike: Vec::new(),
        }
    }
}
