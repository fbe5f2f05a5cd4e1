//! What every `helm template` shares: a render with its hooks, the filter, and Helm's own way of printing the result.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;

use serde_json::Value;

use super::consumer::Consumer;
use super::sources::{Discoverer, guard};
use super::{Task, argocd, pipeline};
use crate::apply::Outcome;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Major, Session, chartify, output_dir};
use crate::k8s::manifest;
use crate::plan::or_nothing;
use crate::release::Baseline;
use crate::replay::{Audience, IdleRotation, Paused, Record, Replay, Started};

pub struct Printer<'a> {
    pub session: Session<'a>,
    /// The command as it was typed.
    pub line: CommandLine,
    /// Helm 3 shows its post-renderer no hooks, and under `--output-dir` nothing at all. So becalm takes what it would
    /// print, and prints or writes that in its place.
    replaces_output: bool,
    pub consumer: Consumer,
}

/// A finished render that has yet to be printed.
pub struct Ready {
    pub stream: String,
    pub objects: Vec<Value>,
    /// If the next render will need it.
    pub record: Option<Record>,
    /// The fields that nothing holds, each with its object.
    pub rotating: Vec<String>,
    pub idle_rotations: Vec<IdleRotation>,
    pub warnings: Vec<Diagnostic>,
    /// `None` if becalm prints in its place.
    pub helm: Option<Paused>,
}

#[derive(Default)]
pub struct Printed {
    /// What is to go there, beyond what Helm printed itself.
    pub stdout: String,
    pub objects: Vec<Value>,
    pub idle_rotations: Vec<IdleRotation>,
    pub outcome: Outcome,
}

impl From<Outcome> for Printed {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            ..Self::default()
        }
    }
}

impl<'a> Printer<'a> {
    pub fn new(task: &Task<'a>, line: CommandLine, consumer: Consumer) -> Result<Self> {
        let replaces_output = line.subcommand() == "template"
            && line.value("show-only").is_none()
            && task.helm.major()? == Major::Three;
        let mut own_line = line.clone();
        if replaces_output {
            own_line.remove(&["output-dir"]);
        }
        Ok(Self {
            session: Session::new(task.helm, own_line)?,
            line,
            replaces_output,
            consumer,
        })
    }

    /// Breaks if Helm has failed, and has said why. `cluster` is the one that the manifest will be applied to as it is.
    pub fn render(
        &self,
        task: &Task,
        baseline: &Baseline,
        cluster: Option<&Discoverer>,
    ) -> Result<ControlFlow<Outcome, Ready>> {
        let replay = Replay::new(&self.session, baseline, Audience::User, None);
        let (mut rendered, helm) = match replay.run(task.request(), baseline)? {
            Started::Paused(rendered, helm) => (*rendered, helm),
            Started::Ended(helm) => return Ok(Break(Outcome::of(&helm))),
        };
        let helm = if self.replaces_output {
            let validates = self.line.is_on("validate");
            let outcome = Outcome::of(&helm.add_hooks_to(&mut rendered, validates)?);
            if outcome.code != 0 {
                return Ok(Break(outcome));
            }
            None
        } else {
            Some(helm)
        };
        if self.consumer.application().is_some() {
            rendered
                .objects
                .iter_mut()
                .for_each(argocd::sync::before_the_rules);
        }
        guard::check(task, &self.consumer, baseline, &rendered, cluster)?;
        let record = rendered.record_to_print.take();
        let rotating = std::mem::take(&mut rendered.rotating);
        let idle_rotations = std::mem::take(&mut rendered.idle_rotations);

        // A patch finds a Job by the chart's name for it. The rules get their turn on the patched chart.
        let (stream, warnings) = if chartify::is_first_render(&self.line) {
            let objects = rendered.objects.into_iter().map(Some);
            (
                manifest::replace(&rendered.stream, objects)?,
                rendered.warnings,
            )
        } else {
            let manifest = pipeline::manifest(task, &self.line, rendered, baseline)?;
            (manifest.stream, manifest.warnings)
        };
        Ok(Continue(Ready {
            objects: manifest::objects(&stream)?,
            stream,
            record,
            rotating,
            idle_rotations,
            warnings,
            helm,
        }))
    }

    pub fn print(&self, task: &Task, mut ready: Ready) -> Result<Printed> {
        if self.consumer.application().is_some() {
            ready.objects = manifest::objects(&ready.stream)?;
            for object in &mut ready.objects {
                argocd::sync::after_the_rules(object, &task.options.settings);
            }
            ready.stream =
                manifest::replace(&ready.stream, ready.objects.iter().cloned().map(Some))?;
        }
        let mut printed = Printed::default();
        match (ready.helm, self.line.value("output-dir").map(Path::new)) {
            (Some(helm), _) => {
                printed.outcome = Outcome::of(&helm.resume(or_nothing(&ready.stream))?);
            }
            (None, Some(folder)) if self.line.is_on("release-name") => {
                let folder = folder.join(self.line.release().unwrap_or_default());
                printed.stdout = output_dir::write(&ready.stream, &folder)?;
            }
            (None, Some(folder)) => printed.stdout = output_dir::write(&ready.stream, folder)?,
            (None, None) => printed.stdout = ready.stream,
        }
        printed.objects = ready.objects;
        printed.idle_rotations = ready.idle_rotations;
        printed.outcome.warnings = ready.warnings;
        Ok(printed)
    }
}
